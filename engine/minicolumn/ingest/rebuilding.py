"""The way out when a column proves to be text after its numbers were committed."""

import os
from dataclasses import asdict, replace
from itertools import count

from minicolumn.errors import Call, InputError, Option, ReadOption
from minicolumn.formats import NotANumberError, ReadOptions, find_column, match_columns
from minicolumn.index.index import Index
from minicolumn.roles import Roles
from minicolumn.store import indexes


def with_rebuild_advice(
    error: NotANumberError,
    index: Index,
    asked: Roles,
    paths: list[str],
    read: ReadOptions,
    options: tuple[Option, ...],
) -> InputError:
    """Give the error with the call that ingests the index's files again, with the column as text."""
    handle, schema = index.handle, index.settings().schema
    if (target := schema.roles.target or asked.target) and match_columns([error.column], [target]):
        return InputError(
            error.parts[0], "A target has to hold numbers. Correct the cell, or use ", ReadOption("missing"),
            " or ", Option("rejects"), ". For a column of classes, use ", Option("label"), ".",
        )  # fmt: skip
    column = find_column(schema.features, error.column) if schema.features else None
    if column is None or schema.kinds.get(column) != "number":
        return error
    with handle.reading() as (connection, _):
        taken = indexes.kinds(connection)
    name = next(name for number in count(2) if (name := f"{handle.name}_{number}") not in taken)
    records = sorted(handle.sources(), key=lambda record: record.progress["rows"][:1])
    given = [path if path == "-" else os.path.realpath(path) for path in paths]
    files = tuple(dict.fromkeys([*(record.path for record in records), *given]))
    roles = replace(schema.roles, text=(*schema.roles.text, column))
    options = (
        Option("name", name),
        *(Option(role, value) for role, value in vars(roles).items() if value),
        *(ReadOption(field, value) for field, value in asdict(read).items() if value not in (None, ())),
        *options,
    )
    return InputError(
        *error.parts,
        f"\nNumbers of {column!r} are stored already. If it is text, rebuild the index from its files, "
        f"and then drop {handle.name!r}:\n  ",
        Call("ingest", files, options),
    )
