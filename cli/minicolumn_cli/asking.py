"""The argument that holds the rows to ask about: a file, standard input, or one row as COL=VALUE."""

import os
from collections.abc import Sequence
from functools import wraps
from typing import Any

import click

import minicolumn
from minicolumn_cli import options
from minicolumn_cli.indexes import rows_index
from minicolumn_cli.options import Command, Decorator
from minicolumn_cli.reports import listed

Rows = str | dict[str, str | None]  # a path, "-", or one row

_FOR_FILES = set(options.READING) - {"decimal", "dates", "missing"}


def rows_argument(required: bool) -> Decorator:
    """Add the argument, below `options.database`. The command gets `rows`, which is None if it is left out.

    A command that has --like takes either that or the argument.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(db: "minicolumn.Database", name: str | None, rows: tuple[str, ...], **others: Any) -> None:
            if "like" in others:
                options.require_one("FILE, COL=VALUE or --like ID", bool(rows), bool(others["like"]))
            options.refuse_reading_without(rows or None)
            command(db=db, name=name, rows=_rows(rows, db, name), **others)

        metavar = "FILE | COL=VALUE..." if required else "[FILE | COL=VALUE...]"
        return click.argument("rows", metavar=metavar, nargs=-1, required=required, type=options.File)(run)

    return decorate


def _rows(words: Sequence[str], db: "minicolumn.Database", name: str | None) -> Rows | None:
    if not words:
        return None
    if len(words) == 1 and ("=" not in words[0] or os.path.exists(words[0])):
        return words[0]
    if stray := [word for word in words if "=" not in word]:
        raise click.UsageError(
            f"{stray[0]!r} is not written as COL=VALUE. Give one file or folder, or else one row, with quotes "
            "around any pair that has a space."
        )
    options.refuse(*_FOR_FILES, reason="on a row that is written as COL=VALUE")
    index = rows_index(db, name)
    if index.kind != "vectors":
        raise click.UsageError(f"There is no file {words[0]}. To ask about one set, pipe it in and give -.")
    row: dict[str, str | None] = {}
    for word in words:
        column, text = _cell(word, index.columns)
        if row.setdefault(column, text or None) != (text or None):
            raise click.UsageError(f"{column!r} is given two different values.")
    return row


def _cell(word: str, columns: Sequence["minicolumn.Column"]) -> tuple[str, str]:
    """Split COL=VALUE after the longest name of a column, since a name or a value may contain = too."""
    ends = [place for place, mark in enumerate(word) if mark == "="]
    for name, text in ((word[:end], word[end + 1 :]) for end in reversed(ends)):
        alike = [column for column in columns if column.name.casefold() == name.casefold()]
        named = [column for column in alike if column.name == name] or alike
        if len(named) != 1:
            continue
        column = named[0]
        if column.role not in ("feature", "id"):
            advice = "Leave it out." if column.role == "ignored" else "To pick rows by it, use --where."
            raise click.UsageError(f"{column.name!r} is not a feature, so it is not compared. {advice}")
        return column.name, text
    features = listed([column.name for column in columns if column.role == "feature"], 12)
    raise click.UsageError(
        f"{word!r} names neither a file nor a feature. The features are {features or 'not known yet'}."
    )
