"""Users' text and tables as a terminal shows them. The text is never markup or a control code."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

Record = Mapping[str, Any]  # users' cells, of any type

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_CELL = 60
_GAP = "  "


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_table(
    records: Sequence[Record], names: Sequence[str], blanks: Mapping[str, str] | None = None
) -> str:
    from rich.cells import cell_len

    columns, widths = [], []
    for name in names:
        values = [record.get(name) for record in records]
        numeric = any(isinstance(value, int | float) for value in values)
        texts = [printable(name), *_cells(values, (blanks or {}).get(name, ""))]
        width = max(map(cell_len, texts))
        padded = [(" " * (width - cell_len(text)), text) for text in texts]
        cells = [gap + text if numeric else text + gap for gap, text in padded]
        columns.append([click.style(cells[0], bold=True), "─" * width, *cells[1:]])
        widths.append(width)
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    blocks = (zip(*(columns[place] for place in block), strict=True) for block in _blocks(widths, room))
    return "\n\n".join("\n".join(_GAP.join(line).rstrip() for line in block) for block in blocks)


def _blocks(widths: Sequence[int], room: int) -> Iterator[list[int]]:
    """Groups of columns that fit side by side. Each starts with the first column, which names the rows."""
    block = [0] if widths else []
    for place in range(1, len(widths)):
        if len(block) > 1 and sum(widths[each] + len(_GAP) for each in block) + widths[place] > room:
            yield block
            block = [0]
        block.append(place)
    yield block


def _cells(values: Sequence[object], blank: str) -> list[str]:
    reals = [value for value in values if isinstance(value, float)]
    # One number of decimals for the column, so that the points line up.
    decimals = next((n for n in range(4) if all(round(value, n) == value for value in reals)), 4)
    extreme = any(value and not 1e-4 <= abs(value) < 1e15 for value in reals)

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.5g}" if extreme else f"{value:.{decimals}f}"
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        text = blank if value is None else printable(str(value))
        return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"

    return list(map(cell, values))
