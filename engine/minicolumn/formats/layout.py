"""What the first lines of delimited text show: the delimiter, a title, a header.

csv.Sniffer is not used: it takes a title or decimal commas for the dialect, and needs minutes for a
very wide table. Instead the csv module tries each delimiter, and the most regular table wins.
"""

import csv
import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from minicolumn.formats.names import folded, is_place
from minicolumn.formats.records import Record, split_cells
from minicolumn.formats.spelling import MISSING, is_no_number, is_number, is_value, plain_number
from minicolumn.limits import MOST_COLUMNS

_DELIMITERS = "\t;|,"  # in the order that breaks ties
_JUDGED_COLUMNS = 200
_JUDGED_CELLS = 2000
_MOST_CELLS = 10 * MOST_COLUMNS


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


def sample_rows(records: Sequence[Record], delimiter: str) -> list[Row]:
    """The records that are not blank, as cells. Very wide ones are fewer."""
    rows: list[Row] = []
    size = 0
    for record in records:
        text = record.text
        if len(text) > _MOST_CELLS and text.count(delimiter) > _MOST_CELLS:  # far too wide to look at whole
            text = delimiter.join(text.split(delimiter, _MOST_CELLS)[:-1])
        try:
            cells = split_cells(text, delimiter)
        except csv.Error:
            cells = [record.text]
        if any(cells) or len(cells) > MOST_COLUMNS:
            rows.append(Row(record.line, record.line + record.text.count("\n"), cells))
        size += len(cells)
        if len(cells) > MOST_COLUMNS or (size > 20_000 and len(rows) >= 4):
            break
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def _regularity(rows: Sequence[Row]) -> float:
    """The share of rows that have the usual number of cells, or 0 if this is no table."""
    count = _usual_width(rows)[1]
    is_split = count > 1 or 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)
    return count / len(rows) if count and is_split else 0


def find_delimiter(records: Sequence[Record]) -> str:
    records = [record for record in records[:60] if record.text.strip()]
    records = [record for record in records if not record.text.startswith("#")] or records
    present = [mark for mark in _DELIMITERS if any(mark in record.text for record in records)]
    shares = {mark: _regularity(sample_rows(records, mark)) for mark in present}
    best = max(present, key=shares.__getitem__, default=",")
    share = shares.get(best, 0)
    if best == "," or share < 0.5:
        # Names and timestamps have spaces too, so a space needs more than regularity.
        rows = sample_rows(records, " ")
        spaced = _regularity(rows)
        last = rows[-1].cells[:_JUDGED_COLUMNS] if rows else []
        numbers = sum(is_no_number(cell) or (is_number(cell) and cell[-1] != ",") for cell in last)
        has_decimal_commas = numbers == len(last) and spaced >= share
        is_table = 2 * numbers > len(last) or (spaced == 1 and numbers) or (spaced > 0.8 and len(last) > 2)
        if spaced and (has_decimal_commas or (is_table and spaced > 2 * share)):
            return " "
    return best if share else ","


def sample_columns(rows: Sequence[Row]) -> list[list[str]]:
    """Some of the cells of the first columns."""
    width = min(_usual_width(rows)[0], _JUDGED_COLUMNS)
    rows = rows[: max(10, _JUDGED_CELLS // width)]
    return [[row.cells[place] for row in rows if place < len(row.cells)] for place in range(width)]


def _holds_values(column: Sequence[str]) -> bool:
    present = [cell for cell in column[:20] if not is_no_number(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def _counts_up(first: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether a row's numbers are names, such as 0, 1, 2 or years."""
    places = [place for place, cell in enumerate(first) if is_number(cell)]
    if len(first) > 2 and first == ["", *map(str, range(len(first) - 1))] and all(below[0]):
        return True  # as pandas writes a frame with no names
    if len(places) < 3 or not all(first[place].isdecimal() and len(first[place]) < 9 for place in places):
        return False
    if any(int(first[right]) - int(first[left]) != 1 for left, right in pairwise(places)):
        return False
    if all(any(not cell.lstrip("-").isdecimal() for cell in below[place]) for place in places):
        return all(2 * sum(cell.isdecimal() for cell in below[place]) < len(below[place]) for place in places)
    return len(places) >= 8 and all(first[place] not in below[place] for place in places[-3:])


def header_evidence(rows: Sequence[Row], expect: Collection[str]) -> bool | None:
    """Whether the first row is a header, or None if neither its names nor its types tell."""
    below = sample_columns(rows[1:])
    first = rows[0].cells[: len(below)]
    known = {folded(name) for name in expect if not is_place(name) and not is_number(name)}
    recurring = {cell for cell, column in zip(first, below, strict=False) if cell in column}
    if known and any(folded(cell) in known and cell not in recurring for cell in rows[0].cells):
        return True
    if len(rows) == 1:
        return False if any(map(is_value, rows[0].cells)) else None
    if _counts_up(first, below):
        return True
    names = values = 0
    for cell, column in zip(first, below, strict=False):
        if not is_no_number(cell) and _holds_values(column):
            values += is_value(cell)
            names += not is_value(cell)
    return names >= values if names or values else None


def names_numbers(rows: Sequence[Row]) -> bool:
    """Whether the first row is all words, above a column that is all numbers."""
    is_numeric = (all(map(is_number, column)) for column in sample_columns(rows[1:]))
    return not any(map(is_value, rows[0].cells)) and any(is_numeric)


def first_file(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows before the first one recurs, as a header does in files that were joined end to end."""
    first = rows[0].cells
    repeats = (
        n for n, row in enumerate(rows) if n and [row.cells[0].lstrip("\ufeff"), *row.cells[1:]] == first
    )
    end = next(repeats, len(rows))
    return rows[:end] if end > 3 else rows  # so soon, it is more likely a row of data


def has_header(rows: Sequence[Row], expect: Collection[str]) -> bool:
    evidence = header_evidence(rows, expect)
    if evidence is not None:
        return evidence
    first = rows[0].cells
    if len(expect) >= len(first) > 1:
        return False  # all columns are known, and the row names none of them
    columns = zip(first, sample_columns(first_file(rows)[1:]), strict=False)
    is_repeated = 2 * len(set(first)) <= len(first)
    return not is_repeated and not any(cell and cell in column for cell, column in columns)


def is_rule(row: Row) -> bool:
    """Whether this is the line that SQL shells and Markdown draw under a header."""
    return all(not cell.strip("-+: ") for cell in row.cells) and any("---" in cell for cell in row.cells)


def has_units(rows: Sequence[Row]) -> bool:
    """Whether the row under the header gives units: several words, all of them above numbers."""
    if len(rows) < 4:
        return False
    filled = [
        (cell, below) for cell, below in zip(rows[1].cells, sample_columns(rows[2:]), strict=False) if cell
    ]
    return len(filled) > 1 and all(
        cell not in MISSING and not cell[0].isdigit() and not is_value(cell) and _holds_values(below)
        for cell, below in filled
    )


def is_sum(rows: Sequence[Row]) -> bool:
    """Whether the last row has gaps or holds a column's sum."""

    def number(cell: str) -> float:
        return float(plain_number(cell, ".") or plain_number(cell, ",") or 0)

    sums = [sum(map(number, column)) for column in sample_columns(rows[:-1])]
    last = rows[-1].cells
    return not all(last) or any(
        total and math.isclose(total, number(cell), rel_tol=1e-3)
        for total, cell in zip(sums, last, strict=False)
    )


def count_titles(rows: Sequence[Row], expect: Collection[str]) -> int:
    """How many rows stand above the table. A row that may be data is never taken for a title."""
    width, _ = _usual_width(rows)
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]

    def is_remark(place: int) -> bool:
        cells = rows[place].cells
        if (cells[0].startswith("#") and len(cells) != width) or cells[0].lower().startswith("sep="):
            return True
        if width < 3 or filled[place] > 1 or is_no_number(cells[0]) or is_value(cells[0]):
            return False
        # A spreadsheet pads a title with delimiters, as it does a row with one cell.
        return len(cells) == 1 or is_value(rows[-1].cells[0])

    for place, row in enumerate(rows[:30]):
        is_wide_enough = width - 1 <= len(row.cells) and filled[place] >= max(2, usual - 1, 0.6 * usual)
        if not is_wide_enough or is_remark(place):
            continue
        evidence = header_evidence(rows[place:], expect)
        follows = place + 1 < len(rows) and filled[place + 1] > filled[place]
        if follows and header_evidence(rows[place + 1 :], expect):
            continue  # such as "Exported, 2026-01-01" above three columns
        if evidence or (evidence is None and max(filled[:place], default=1) == 1 and width > 2):
            return place
        break
    return next((place for place in range(len(rows)) if not is_remark(place)), 0)
