"""Results to standard output, and messages to standard error."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

import minicolumn
from minicolumn import format_records, hide_passwords
from minicolumn_cli.terminal import Record, format_table, printable

if TYPE_CHECKING:
    import pyarrow as pa

_TABLE_ROWS = 5000  # that are aligned together


@dataclass(frozen=True)
class Into:
    """A table of the database that takes the records in place of standard output."""

    db: "minicolumn.Database"
    index: str | None
    table: str
    replace: bool

    def write(self, tables: Iterable["pa.Table"]) -> None:
        count = self.db.write_table(self.table, tables, replace=self.replace, index=self.index)
        say(f"Wrote {counted(count)} to the table {self.table!r}.")


Style = str | Into | None  # where records go, or else the format that they are printed in


def say(message: str) -> None:
    """Print a message on standard error, with no password and no control character in it."""
    click.echo(_printable_lines(hide_passwords(message)), err=True)


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chosen_style(style: Style) -> str:
    """Give "table", "csv" or "jsonl" for records that are printed, and "sql" for those that are not."""
    if isinstance(style, Into):
        return "sql"
    return style or ("table" if sys.stdout.isatty() else "csv")


def show_tables(tables: Iterable["pa.Table"], style: Style, blanks: Mapping[str, str] | None = None) -> None:
    """Print Arrow tables of one schema as they come. `blanks` is what a terminal shows for a field's nulls."""
    if isinstance(style, Into):
        style.write(tables)
        return
    style = chosen_style(style)
    if style == "table":
        for number, table in enumerate(tables):
            for first in range(0, max(len(table), number == 0), _TABLE_ROWS):
                click.echo(
                    format_table(table.slice(first, _TABLE_ROWS).to_pylist(), table.column_names, blanks)
                )
    else:
        minicolumn.write_tables(tables, _Screen() if sys.stdout.isatty() else sys.stdout.buffer, style)


class _Screen(io.BytesIO):
    """Shows what was written at each flush, with its control characters spelled out."""

    def flush(self) -> None:
        _show_lines(self.getvalue().decode())
        self.truncate(self.seek(0))


def show_records(records: Sequence[Record], style: Style, names: Sequence[str] = ()) -> None:
    """Print a few records, without the cost of importing pyarrow."""
    names = list(dict.fromkeys([*names, *(name for record in records for name in record)]))
    if isinstance(style, Into):
        import pyarrow as pa

        style.write([pa.table({name: [record.get(name) for record in records] for name in names})])
    elif (style := chosen_style(style)) == "table":
        click.echo(format_table(records, names))
    else:
        _show_lines(format_records(records, names, style))


def _show_lines(text: str) -> None:
    """Print CSV or JSON Lines, which are UTF-8 in a pipe whatever the locale."""
    click.echo(_printable_lines(text) if sys.stdout.isatty() else text.encode(), nl=False)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
