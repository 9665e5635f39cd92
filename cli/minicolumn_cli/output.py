"""Results to standard output, and messages to standard error."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

import minicolumn
from minicolumn import format_records, hide_passwords
from minicolumn_cli.terminal import Record, format_table, printable

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROWS = 5000  # that are aligned together


def say(message: str) -> None:
    click.echo(_printable_lines(hide_passwords(message)), err=True)


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chosen_style(style: str | None) -> str:
    return style or ("table" if sys.stdout.isatty() else "csv")


def show_tables(
    tables: Iterable["pa.Table"], style: str | None, blanks: Mapping[str, str] | None = None
) -> None:
    """Print Arrow tables of one schema as they come. `blanks` is what a terminal shows for a field's nulls."""
    style = chosen_style(style)
    if style == "table":
        for number, table in enumerate(tables):
            for first in range(0, max(len(table), number == 0), _TABLE_ROWS):
                click.echo(
                    format_table(table.slice(first, _TABLE_ROWS).to_pylist(), table.column_names, blanks)
                )
    elif sys.stdout.isatty():
        minicolumn.write_tables(tables, buffer := io.BytesIO(), style)
        _show_lines(buffer.getvalue().decode())
    else:
        minicolumn.write_tables(tables, sys.stdout.buffer, style)
        sys.stdout.buffer.flush()


def show_records(records: Sequence[Record], style: str | None, names: Sequence[str] = ()) -> None:
    """Print a few records, without the cost of importing pyarrow."""
    style = chosen_style(style)
    names = list(dict.fromkeys([*names, *(name for record in records for name in record)]))
    if style == "table":
        click.echo(format_table(records, names))
    else:
        _show_lines(format_records(records, names, style))


def _show_lines(text: str) -> None:
    """Print CSV or JSON Lines, which are UTF-8 in a pipe whatever the locale."""
    click.echo(_printable_lines(text) if sys.stdout.isatty() else text.encode(), nl=False)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
