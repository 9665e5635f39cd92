"""Columns of text that may spell numbers or dates.

Arrow converts a clean column in one call. Any other is read one distinct cell at a time.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats import spelling
from minicolumn.formats.arrays import EXACT_INTEGERS, from_numpy, to_mask, to_numpy
from minicolumn.formats.columns import (
    TIMESTAMP,
    Conventions,
    Converted,
    Flaw,
    has_fractions,
    magnitude,
    matching,
    present_numbers,
    shown,
    without,
)

AS_TEXT = "Pass --text {column} to compare the column as text"
_AS_TEXT_OR_MISSING = AS_TEXT + ", or --missing TEXT if such a cell stands for no value"
ROUNDED = "has more digits than a float64 holds", AS_TEXT + ", or --id or --ignore if it is no feature"
INFINITE = "is not a finite number", "Correct the cell, or pass --missing inf to read it as no value"
_ISO_DATE = r"^\d{4}-\d\d-\d\d"


class _Distinct:
    """The distinct cells of a column, leaving out those that stand for no number."""

    def __init__(self, texts: pa.Array) -> None:
        encoded = texts.dictionary_encode()
        self.cells: list[str] = encoded.dictionary.to_pylist()
        self._codes = encoded.indices
        counts = np.bincount(to_numpy(self._codes.drop_null(), np.int32), minlength=len(self.cells))
        self.counts = {
            cell: count
            for cell, count in zip(self.cells, counts.tolist(), strict=True)
            if not spelling.is_no_number(cell)
        }

    def mostly(self, cells: Sequence[str]) -> bool:
        """Whether these make up the column, but for a few cells or a placeholder such as "unknown"."""
        if len(cells) > 10 and len(self.counts) - len(cells) <= 2:
            return True
        return bool(cells) and 2 * sum(self.counts[cell] for cell in cells) >= sum(self.counts.values())

    def spread(self, values: dict[str, float] | dict[str, int], dtype: type[np.generic]) -> pa.Array:
        """The value of each row's cell, or null."""
        table = np.array([values.get(cell, 0) for cell in self.cells], dtype)
        return from_numpy(table, np.array([cell in values for cell in self.cells], bool)).take(self._codes)

    def flaw(
        self, is_bad: Callable[[str], bool], reason: str, fix: str, *, text: bool = False, doubt: bool = False
    ) -> list[Flaw]:
        """The cells that are bad, if any. `text` marks words among numbers, and `doubt` an ambiguity."""
        bad = np.array([cell in self.counts and is_bad(cell) for cell in self.cells], bool)
        if not bad.any():
            return []
        rows = np.flatnonzero(to_mask(from_numpy(bad).take(self._codes)))
        codes = to_numpy(self._codes, np.int32)
        return [Flaw(rows, lambda row: f"{shown(self.cells[codes[row]])} {reason}", fix, text, not doubt)]


def _may_group(mark: str, conventions: Conventions) -> bool:
    """Whether 1,234 or 1.234 is in doubt. Semicolons are a sign of a locale in which points group digits."""
    return conventions.decimal is None and (mark == "," or conventions.options.delimiter == ";")


def _clean_numbers(texts: pa.Array, conventions: Conventions) -> pa.Array | None:
    if conventions.decimal == ",":
        if matching(texts, r"\.").any():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        texts.slice(0, 16).cast(pa.float64())  # a failing cast is slow, so let it fail early
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = present_numbers(numbers)
    if not magnitude(values) < EXACT_INTEGERS:
        return None
    if has_fractions(values):
        if _may_group(".", conventions):
            return None
        conventions.choices.setdefault("decimal", conventions.decimal or ".")
    elif matching(texts.filter(pc.starts_with(texts, "0")), r"^0\d+$").any():
        return None
    return numbers


def _clean_dates(texts: pa.Array) -> pa.Array | None:
    """The column as timestamps, if all of it is ISO 8601 in one style."""
    if matching(texts.drop_null().slice(0, 1), _ISO_DATE).any():
        for kind in (pa.timestamp("us"), TIMESTAMP):
            with contextlib.suppress(pa.ArrowInvalid):
                return texts.cast(kind).view(TIMESTAMP)
    return None


def _is_rounded(plain: str) -> bool:
    value = float(plain)
    is_integer = plain.lstrip("+-").removesuffix(".0").isdecimal()
    return EXACT_INTEGERS <= abs(value) < math.inf and is_integer and Decimal(plain) != Decimal(value)


def _numbers(
    column: _Distinct, numbers: list[str], conventions: Conventions, *, infer: bool
) -> Converted | None:
    mark = conventions.decimal
    plain = {cell: text for cell in numbers if (text := spelling.plain_number(cell, mark or "."))}
    values = {cell: float(text) for cell, text in plain.items()}
    flaws = []
    if any(map(spelling.is_code, numbers)) and all(value.is_integer() for value in values.values()):
        if infer:
            return None
        flaws += column.flaw(spelling.is_code, "is a code with a leading zero", AS_TEXT, text=True)
    flaws += column.flaw(
        lambda cell: cell in values and any(sign in cell and _may_group(sign, conventions) for sign in ".,"),
        "is ambiguous, as no cell shows whether such a mark is for decimals or thousands",
        "Pass --decimal , or --decimal . with the file's decimal mark",
        doubt=True,
    )
    values |= {cell: spelling.TRUTH[cell.lower()] for cell in column.counts if cell.lower() in spelling.TRUTH}
    other_mark = set(numbers) - values.keys()
    flaws += column.flaw(
        other_mark.__contains__,
        f"is not a number where the decimal mark is '{mark or '.'}'",
        "Correct the cell, or pass --decimal with the right mark. " + AS_TEXT,
        text=True,
    )
    flaws += column.flaw(
        lambda cell: cell not in values and cell not in other_mark,
        "is not a number, unlike other cells of this column" if infer else "is not a number",
        _AS_TEXT_OR_MISSING,
        text=True,
    )
    if "inf" in conventions.options.missing:
        values = {cell: value for cell, value in values.items() if math.isfinite(value)}
    flaws += column.flaw(lambda cell: math.isinf(values.get(cell, 0)), *INFINITE)
    flaws += column.flaw(lambda cell: cell in plain and _is_rounded(plain[cell]), *ROUNDED, text=True)
    return Converted(column.spread(values, np.float64), flaws)


def _dates(column: _Distinct, dates: list[str], conventions: Conventions) -> Converted:
    readings = {
        order: {cell: moment for cell in dates if (moment := spelling.microseconds(cell, order)) is not None}
        for order in ("dmy", "mdy")
    }
    dmy, mdy = readings.values()
    if conventions.dates is None and len(dmy) != len(mdy):
        conventions.choices["dates"] = "dmy" if len(dmy) > len(mdy) else "mdy"
    moments = readings[conventions.dates or "dmy"]
    flaws = []
    if conventions.dates is None:
        flaws += column.flaw(
            lambda cell: dmy.get(cell) != mdy.get(cell),
            "is ambiguous, as the column does not show whether the day or the month comes first",
            "Pass --dates dmy or --dates mdy",
            doubt=True,
        )
    reason = "is not a date" + (f" in the order {conventions.dates}" if dmy != mdy else "")
    flaws += column.flaw(lambda cell: cell not in moments, reason, _AS_TEXT_OR_MISSING, text=True)
    return Converted(column.spread(moments, np.int64).view(TIMESTAMP), flaws)


def _with_unit(column: _Distinct) -> list[Flaw]:
    """Measurements such as "12 kg" must not become categories unasked. "36 months" or "60 months" may."""
    units = {cell: unit for cell in column.counts if (unit := spelling.unit_of(cell))}
    if not units:
        return []
    commonest = Counter(units.values()).most_common(1)[0][0]
    cells = [cell for cell, unit in units.items() if unit == commonest]
    if len(cells) < 4 or 10 * len(cells) < 9 * len(column.counts):
        return []
    fix = "Move the unit to the column's name. " + AS_TEXT
    return column.flaw(units.__contains__, "is a number with a unit", fix, doubt=True)


def read_numbers(texts: pa.Array, conventions: Conventions, *, infer: bool) -> Converted | None:
    """Trimmed cells as numbers or dates. With `infer`, None if they are text."""
    texts = without(texts, spelling.MISSING.union(conventions.options.missing))
    if texts.null_count == len(texts):
        return Converted(pa.nulls(len(texts), pa.null() if infer else pa.float64()))
    if (array := _clean_numbers(texts, conventions)) is not None or (
        array := _clean_dates(texts)
    ) is not None:
        return Converted(array)
    column = _Distinct(texts)
    numbers = [cell for cell in column.counts if spelling.is_number(cell)]
    dates = [] if column.mostly(numbers) else [cell for cell in column.counts if spelling.is_date(cell)]
    if column.mostly(dates):
        return _dates(column, dates, conventions)
    is_truth = bool(column.counts) and all(cell.lower() in spelling.TRUTH for cell in column.counts)
    if not infer or is_truth or column.mostly(numbers):
        return _numbers(column, numbers, conventions, infer=infer)
    flaws = _with_unit(column)
    return Converted(texts, flaws) if flaws else None


def read_iso_dates(texts: pa.Array, conventions: Conventions) -> Converted | None:
    """Timestamps if every cell is an ISO 8601 date, and otherwise None."""
    if not matching(texts.drop_null(), _ISO_DATE).all():
        return None
    dates = read_numbers(texts, conventions, infer=True)
    return None if dates is None or dates.flaws else dates
