"""Results to standard output, and messages to standard error. Users' text is never markup or a control code."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

import minicolumn

Record = Mapping[str, Any]

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_WIDEST_CELL = 60
_TABLE_ROWS = 5000  # that are aligned together


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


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
    style, names = (
        chosen_style(style),
        list(dict.fromkeys([*names, *(name for record in records for name in record)])),
    )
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
    is_formula = _FORMULA.match(value) and not re.fullmatch(r"[-+]?[\d.]+", value)
    return "'" * bool(is_formula) + (printable(value) if sys.stdout.isatty() else value)


def format_table(
    records: Sequence[Record], names: Sequence[str], blanks: Mapping[str, str] | None = None
) -> str:
    from rich.cells import cell_len

    columns = []
    for name in names:
        values = [record.get(name) for record in records]
        numeric = any(isinstance(value, int | float) for value in values)
        texts = [printable(name), *_cells(values, (blanks or {}).get(name, ""))]
        width = max(map(cell_len, texts))
        padded = [(" " * (width - cell_len(text)), text) for text in texts]
        cells = [gap + text if numeric else text + gap for gap, text in padded]
        columns.append([click.style(cells[0], bold=True), "─" * width, *cells[1:]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cells(values: list[Any], blank: str) -> list[str]:
    reals = [value for value in values if isinstance(value, float)]
    # One number of decimals for the column, so that the points line up.
    decimals = next((n for n in range(4) if all(round(value, n) == value for value in reals)), 4)
    extreme = any(value and not 1e-4 <= abs(value) < 1e15 for value in reals)

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.5g}" if extreme else f"{value:.{decimals}f}"
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        text = blank if value is None else printable(str(value))
        return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"

    return list(map(cell, values))
