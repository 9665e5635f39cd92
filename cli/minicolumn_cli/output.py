"""Results to standard output, and messages to standard error."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

import minicolumn
from minicolumn_cli.terminal import Record, format_table, printable

_TABLE_ROWS = 5000  # that are aligned together


def say(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chosen_style(style: str | None) -> str:
    return style or ("table" if sys.stdout.isatty() else "csv")


def show_tables(tables: Iterable[Any], style: str | None, blanks: Mapping[str, str] | None = None) -> None:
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
        click.echo("\n".join(map(printable, buffer.getvalue().decode().split("\n"))), nl=False)
    else:
        minicolumn.write_tables(tables, sys.stdout.buffer, style)
        sys.stdout.buffer.flush()


def show_records(records: Sequence[Record], style: str | None, names: Sequence[str] = ()) -> None:
    """Print a few records, without the cost of importing pyarrow."""
    style = chosen_style(style)
    names = list(dict.fromkeys([*names, *(name for record in records for name in record)]))
    if style == "table":
        click.echo(format_table(records, names))
    elif style == "jsonl":
        click.echo("".join(f"{json.dumps(record)}\n" for record in records), nl=False)
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([names, *([_csv_cell(record.get(name)) for name in names] for record in records)])


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, list | dict) else value
    text = minicolumn.escape_formula(value)
    return printable(text) if sys.stdout.isatty() else text
