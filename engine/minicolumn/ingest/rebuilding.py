"""The way out when a column proves to be text after its numbers were committed."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import count
from typing import Any

from minicolumn.formats import NotANumberError, ReadOptions, find_column
from minicolumn.index.index import Stored
from minicolumn.ingest.history import ingested_files
from minicolumn.store import indexes


def with_rebuild_command(
    error: NotANumberError, index: Stored, paths: list[str], read: ReadOptions, settings: Mapping[str, Any]
) -> NotANumberError:
    """The error, with the command that ingests the index's files again with the column as text."""
    schema = index._schema()
    column = find_column(schema.features, error.column) if schema.features else None
    if column is None or schema.kinds.get(column) != "number":
        return error
    with index._handle.reading() as (connection, _):
        taken = indexes.kinds(connection)
    name = next(name for number in count(2) if (name := f"{index.name}_{number}") not in taken)
    records = sorted(ingested_files(index._handle), key=lambda record: record.progress["rows"][:1])
    given = [path if path == "-" else os.path.realpath(path) for path in paths]
    roles = replace(schema.roles, text=(*schema.roles.text, column))
    words = ["minicolumn", "ingest", index._store.label]
    words += dict.fromkeys([*(record.path for record in records), *given])
    words += _flags(
        {"index": name, "sets": index.kind == "sets" or None, **vars(roles), **asdict(read), **settings}
    )
    return NotANumberError(
        *error.parts,
        f"\nNumbers of {column!r} are stored already. If it is text, rebuild the index from its files, "
        f"and then drop {index.name!r}:\n  {shlex.join(words)}",
        column=error.column,
    )


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "input-format" if name == "file_format" else name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif value is not None:
            for each in value if isinstance(value, tuple) else [value]:
                yield from (f"--{flag}", str(each))
