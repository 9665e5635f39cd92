"""What stands above the rows of delimited text: comments, titles, a header, and a rule or units under it."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from minicolumn.formats.dialect import Dialect, Record
from minicolumn.formats.names import folded, is_place
from minicolumn.formats.notation import is_no_number, is_number, is_value, plain_number
from minicolumn.formats.sniffing import usual_width
from minicolumn.limits import MOST_COLUMNS

PROSE_COMMENT = re.compile(r"[#%](?:[\s#%=*-]|$)")  # unlike a cell such as #12 or #ff0000
_JUDGED_COLUMNS = 200
_JUDGED_CELLS = 2000
_MOST_CELLS = 10 * MOST_COLUMNS
_PLAIN_CELLS = re.compile(r"(?:[-+.\d\n]++|(?<=\d)[eE](?=[-+\d]))*+(?<=\d)")
_UNIT = (
    r"(?:[nu\u00b5\u03bcmcdhkMG]?(?:m|g|s|[lL]|Hz|Pa|W|Wh|J|N|V|A|K|B|mol|bar|cal|S)|min|sec|hr?"
    r"|d|days?|years?|yr|in|ft|mi|lbs?|oz|t|ha|mph|rpm|bpm|psi|pp[mb]|mmHg|dB|rad|deg ?[CF]?|\u00b0[CF]?|[CF%]"
    r"|[$\u20ac\u00a3]|USD|EUR|GBP|CHF|JPY|UTC|count|units?)(?:\^?-?[123]|[\u00b2\u00b3])?"
)
_UNITS = re.compile(rf"\(\D.*\)|\[\D.*\]|{_UNIT}(?:[/ *\u00b7]{_UNIT})*")


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]

    @property
    def lines(self) -> range:
        return range(self.line, self.line + 1 + len(re.findall("\r\n?|\n", self.text)))


def sample_rows(records: Sequence[Record], dialect: Dialect) -> list[Row]:
    """Split the records that are not blank into cells. Very wide ones are fewer."""
    rows: list[Row] = []
    size = 0
    for line, text in records:
        if (
            len(text) > _MOST_CELLS and text.count(dialect.delimiter) > _MOST_CELLS
        ):  # far too wide to look at whole
            text = dialect.delimiter.join(text.split(dialect.delimiter, _MOST_CELLS)[:-1])
        cells = dialect.split(text) or text.partition("\n")[0].split(dialect.delimiter)
        if any(cells) or len(cells) > MOST_COLUMNS:
            rows.append(Row(line, text, cells))
            size += len(cells)
        if len(cells) > MOST_COLUMNS or (
            size > 2 * _JUDGED_CELLS and len(rows) >= (40 if size < 20_000 else 4)
        ):
            break
    return rows


def width_of(rows: Sequence[Row]) -> int:
    return usual_width([len(row.cells) for row in rows])[0]


def sample_columns(rows: Sequence[Row]) -> list[Sequence[str]]:
    """Give some of the cells of the first columns."""
    width = min(width_of(rows), _JUDGED_COLUMNS)
    rows = rows[: max(10, _JUDGED_CELLS // width)]
    return list(zip(*[row.cells[:width] for row in rows if len(row.cells) >= width], strict=True)) or [()]


def _holds_values(column: Sequence[str]) -> bool:
    if _PLAIN_CELLS.fullmatch("\n".join(column[:20])) and is_number(column[0]):
        return True
    present = [cell for cell in column[:20] if not is_no_number(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def _may_be_value(cell: str) -> bool:
    """Tell whether a cell may stand in a column of numbers or dates, as <5 does for a trace."""
    return is_no_number(cell) or is_value(cell.lstrip("<>=~\u2264\u2265 "))


@dataclass(frozen=True)
class Shape:
    """What the rows of a table look like."""

    width: int
    value_places: tuple[int, ...]  # of the first columns that hold numbers or dates

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Shape":
        columns = sample_columns(rows[:20])[:width]
        return cls(width, tuple(place for place, column in enumerate(columns) if _holds_values(column)))

    def fits(self, cells: Sequence[str]) -> bool:
        """Tell whether these cells could be a row."""
        is_as_wide = len(cells) >= self.width and not any(cells[self.width :])
        return is_as_wide and all(_may_be_value(cells[place]) for place in self.value_places)


def _counts_up(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row's numbers are names, such as 0, 1, 2 or years."""
    if len(first) > 2 and first == ["", *map(str, range(len(first) - 1))] and all(below[0]):
        return True  # as pandas writes a frame with no names
    places = [place for place, cell in enumerate(first) if is_number(cell)]
    if len(places) < 3 or not all(first[place].isdecimal() and len(first[place]) < 9 for place in places):
        return False
    if any(int(first[right]) - int(first[left]) != 1 for left, right in pairwise(places)):
        return False
    if all(
        2 * sum(cell.lstrip("-").isdecimal() for cell in below[place]) < len(below[place]) for place in places
    ):
        return True
    return len(places) >= 8 and all(first[place] not in below[place] for place in places[-3:])


def header_evidence(rows: Sequence[Row], expect: Collection[str]) -> bool | None:
    """Tell whether the first row is a header, or give None if neither its names nor its types show it."""
    below = sample_columns(rows[1:])
    first = rows[0].cells[: len(below)]
    recurring = {cell for cell, column in zip(first, below, strict=False) if cell in column}
    names = [cell for cell in rows[0].cells if cell not in recurring and not is_place(cell)]
    known = {folded(name) for name in expect}
    if known and any(folded(cell) in known and not is_number(cell) for cell in names):
        return True
    if len(rows) == 1:
        return False if any(map(is_value, rows[0].cells)) else None
    if _counts_up(first, below):
        return True
    pairs = zip(first, below, strict=False)
    are_values = [
        _may_be_value(cell) for cell, column in pairs if not is_no_number(cell) and _holds_values(column)
    ]
    return 2 * sum(are_values) <= len(are_values) if are_values else None


def first_file(rows: Sequence[Row]) -> Sequence[Row]:
    """Give the rows before the first one recurs, as a header does in files that were joined end to end."""
    repeats = (n for n, row in enumerate(rows) if n and row.text.lstrip("\ufeff") == rows[0].text)
    end = next(repeats, len(rows))
    return rows[:end] if end > 3 else rows  # so soon, it is more likely a row of data


def has_header(rows: Sequence[Row], expect: Collection[str]) -> bool:
    if is_ruled(rows):
        return True
    if (evidence := header_evidence(rows, expect)) is not None:
        return evidence
    first = rows[0].cells
    if len(expect) >= len(first) > 1:
        return False  # all columns are known, and the row names none of them
    columns = zip(first, sample_columns(first_file(rows)[1:]), strict=False)
    is_repeated = 2 * len(set(first)) <= len(first)
    return not is_repeated and not any(cell and cell in column for cell, column in columns)


def is_ruled(rows: Sequence[Row]) -> bool:
    """Tell whether the second row is the line that SQL shells and Markdown draw under a header."""
    is_rule = (
        len(rows) > 1 and "---" in rows[1].text and not any(cell.strip("-+: ") for cell in rows[1].cells)
    )
    return is_rule and not any(map(is_value, rows[0].cells))


def has_units(rows: Sequence[Row]) -> bool:
    """Tell whether the row under the header names several units, all of them above numbers."""
    if len(rows) < 4 or not all(_UNITS.fullmatch(cell) or cell in ("", "-") for cell in rows[1].cells):
        return False
    pairs = list(zip(rows[1].cells, sample_columns(rows[2:]), strict=False))
    # A dash stands for "no unit", unless it may stand for no value.
    is_dash_unit = "" in rows[1].cells and not any("-" in below for _, below in pairs)
    units = [(cell, below) for cell, below in pairs if cell and (cell != "-" or is_dash_unit)]
    return len(units) > 1 and all(cell not in below and _holds_values(below) for cell, below in units)


def is_sum(rows: Sequence[Row]) -> bool:
    """Tell whether the last row has gaps or holds a column's sum."""

    def number(cell: str) -> float:
        return float(plain_number(cell, ".") or plain_number(cell, ",") or 0)

    sums = (sum(map(number, column)) for column in sample_columns(rows[:-1]))
    pairs = zip(sums, rows[-1].cells, strict=False)
    return not all(rows[-1].cells) or any(
        total and math.isclose(total, number(cell), rel_tol=1e-3) for total, cell in pairs
    )


def uncommented(
    marked: Sequence[Row], rows: Sequence[Row], header: bool | None, expect: Collection[str]
) -> Sequence[Row]:
    """Give those of the lines that start with # above a table that are its header or its first rows."""
    width = width_of(rows)
    evidence = header_evidence(rows, expect) if header is not False else False
    if not marked or evidence or (header and evidence is None):
        return []
    shape = Shape.of(rows, width)
    is_plain = not shape.value_places
    data = [
        row for row in marked if shape.fits(row.cells) and not (is_plain and PROSE_COMMENT.match(row.text))
    ]
    if data:
        first = marked.index(data[0])
        return marked[first - (first > 0 and not is_plain and len(marked[first - 1].cells) == width) :]
    last = marked[-1]
    is_prose = PROSE_COMMENT.match(last.text) and (width == 1 or last.cells[0] + " " == last.text[:2])
    may_be_header = header is not False and len(last.cells) == width and not is_prose
    return [last] if may_be_header and not has_header(rows, expect) else []


def count_titles(rows: Sequence[Row], expect: Collection[str]) -> int:
    """Count the rows that stand above the table. A row that may be data is never taken for a title."""
    width = width_of(rows)
    filled = [len(row.cells) - row.cells.count("") for row in rows]
    usual = sorted(filled)[len(filled) // 2]

    def is_remark(place: int) -> bool:
        cells = rows[place].cells
        if width < 3 or filled[place] > 1 or is_no_number(cells[0]) or is_value(cells[0]):
            return False
        # A spreadsheet pads a title with delimiters, as it does a row with one cell.
        return len(cells) == 1 or is_value(rows[-1].cells[0])

    def is_under_titles(place: int) -> bool:
        evidence = header_evidence(rows[place:], expect)
        if evidence is None:
            return max(filled[:place]) == 1 and width > 2 and has_header(rows[place:], expect)
        # One word among numbers may be a bad cell, so it cannot turn the rows above it into titles.
        shape = Shape.of(rows[place + 1 :], width)
        is_lone = len(shape.value_places) == 1
        return evidence and not (
            is_lone
            and any(
                shape.fits(row.cells) and is_value(row.cells[shape.value_places[0]]) for row in rows[:place]
            )
        )

    def first_filled(least: float) -> int:
        places = (place for place, row in enumerate(rows[:30]) if len(row.cells) >= width - 1)
        return next((place for place in places if filled[place] >= least and not is_remark(place)), 0)

    # The table starts at its first full row, or at a header that lacks a name.
    start, full = first_filled(max(2, usual - 1, 0.6 * usual)), first_filled(usual)
    is_open = len(rows[start].cells) < width or not rows[start].cells[-1]
    if full > start and is_open and header_evidence(rows[full:], expect):
        start = full  # below lines such as "Exported, 2026-01-01" above three columns
    if start and is_under_titles(start):
        return start
    return next((place for place in range(len(rows)) if not is_remark(place)), 0)
