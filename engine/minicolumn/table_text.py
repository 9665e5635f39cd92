"""Users' text and tables as a person reads them. The text is never markup or a control code."""

import html
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

Record = Mapping[str, object]  # users' cells, of any type

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_CELL = 60
_GAP = "  "
_STYLES = {True: "text-align: right", False: "text-align: left; white-space: pre"}  # by whether it is numeric


class _Column(NamedTuple):
    texts: list[str]  # its name, and then its cells
    is_numeric: bool


def printable(text: str) -> str:
    """Give text with its control characters spelled out, so that a terminal shows them and does not obey them."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_table(
    records: Sequence[Record],
    names: Sequence[str],
    blanks: Mapping[str, str] | None = None,
    width: int | None = None,
    heading: Callable[[str], str] = str,
) -> str:
    """Give the named fields of some records as aligned text, in several blocks if it is wider than `width`.

    `blanks` is what to show for a field's missing values, and `heading` styles the name of each field.
    """
    from rich.cells import cell_len

    columns, widths = [], []
    for texts, is_numeric in _columns(records, names, blanks or {}):
        widest = max(map(cell_len, texts))
        padded = [(" " * (widest - cell_len(text)), text) for text in texts]
        cells = [gap + text if is_numeric else text + gap for gap, text in padded]
        columns.append([heading(cells[0]), "─" * widest, *cells[1:]])
        widths.append(widest)
    groups = _blocks(widths, width or sys.maxsize, keys=2 if "rank" in names[1:2] else 1)
    blocks = (zip(*(columns[place] for place in group), strict=True) for group in groups)
    return "\n\n".join("\n".join(_GAP.join(line).rstrip() for line in block) for block in blocks)


def html_table(records: Sequence[Record], names: Sequence[str], blanks: Mapping[str, str]) -> str:
    """Give the same cells as an HTML table."""
    columns = [
        [
            f'<{tag} style="{_STYLES[is_numeric]}">{html_text(text)}</{tag}>'
            for tag, text in zip(["th", *["td"] * len(records)], texts, strict=True)
        ]
        for texts, is_numeric in _columns(records, names, blanks)
    ]
    head, *body = (f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"


def html_text(text: str) -> str:
    """Give HTML that shows this text. Notebooks typeset what stands between two $ or after a backslash."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _columns(records: Sequence[Record], names: Sequence[str], blanks: Mapping[str, str]) -> Iterator[_Column]:
    for name in names:
        values = [record.get(name) for record in records]
        is_numeric = any(isinstance(value, int | float) for value in values)
        yield _Column([printable(name), *_cells(values, blanks.get(name, ""))], is_numeric)


def _blocks(widths: Sequence[int], room: int, keys: int) -> Iterator[list[int]]:
    """Yield groups of columns that fit side by side. Each starts with the `keys` columns that name the rows."""
    block = list(range(min(keys, len(widths))))
    for place in range(keys, len(widths)):
        if len(block) > keys and sum(widths[each] + len(_GAP) for each in block) + widths[place] > room:
            yield block
            block = block[:keys]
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
