"""Columns of text that may stand for numbers or dates.

Arrow converts a clean column in one call. Any other is read one distinct cell at a time.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats import notation
from minicolumn.formats.arrays import EXACT_INTEGERS, has_fractions, magnitude, matching, to_mask, to_numpy
from minicolumn.formats.base import Advice, NotANumberError
from minicolumn.formats.conventions import (
    AS_TEXT,
    INFINITE,
    ROUNDED,
    THIS_CELL,
    TIMESTAMP,
    Conventions,
    Converted,
    Flaw,
    flawed,
    without,
)

_TEXT_OR_MISSING = (
    *AS_TEXT,
    ", or ",
    ReadOption("missing", THIS_CELL),
    " if such a cell stands for no value",
)
_ISO_DATE = r"^\d{4}-\d\d-\d\d"


class _Distinct:
    """The distinct cells of a column, leaving out those that stand for no number."""

    def __init__(self, texts: pa.Array) -> None:
        self._texts, self._encoded = texts, texts.dictionary_encode()
        self._cells: list[str] = self._encoded.dictionary.to_pylist()
        counts = np.bincount(to_numpy(self._encoded.indices.drop_null()), minlength=len(self._cells)).tolist()
        pairs = zip(self._cells, counts, strict=True)
        self.counts = {cell: count for cell, count in pairs if not notation.is_no_number(cell)}

    def mostly(self, cells: Sequence[str]) -> bool:
        """Tell whether these make up the column, but for a few cells or a placeholder such as "unknown"."""
        if len(cells) > 10 and len(self.counts) - len(cells) <= 2:
            return True
        return bool(cells) and 2 * sum(self.counts[cell] for cell in cells) >= sum(self.counts.values())

    def spread(self, values: Mapping[str, float], kind: pa.DataType) -> pa.Array:
        """Give the value of each row's cell, or null."""
        return pa.array(list(map(values.get, self._cells)), kind).take(self._encoded.indices)

    def flaw(self, bad: Collection[str], problem: str, advice: Advice, *, doubt: bool = False) -> list[Flaw]:
        """Give the flaw of these cells. A `doubt` concerns the whole column."""
        if not bad:
            return []
        rows = to_mask(self.spread(dict.fromkeys(bad, True), pa.bool_()))
        error = NotANumberError if AS_TEXT[1] in advice and not doubt else InputError
        return flawed(self._texts, rows, problem, advice, error, rejectable=not doubt)


def _may_group(mark: str, conventions: Conventions) -> bool:
    """Tell whether 1,234 or 1.234 is in doubt. Semicolons suggest a locale in which points group digits."""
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
    values = to_numpy(numbers)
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
    """Give the column as timestamps, if all of it is ISO 8601 in one style."""
    if matching(texts.drop_null().slice(0, 1), _ISO_DATE).any():
        for kind in (pa.timestamp("us"), TIMESTAMP):
            with contextlib.suppress(pa.ArrowInvalid):
                return texts.cast(kind).view(TIMESTAMP)
    return None


def _is_rounded(plain: str) -> bool:
    """Tell whether a number that is written out in full would lose digits before its decimal mark."""
    value = float(plain)
    return (
        EXACT_INTEGERS <= abs(value) < math.inf
        and "e" not in plain.lower()
        and Decimal(plain) != Decimal(value)
    )


def _numbers(
    column: _Distinct, numbers: list[str], conventions: Conventions, infer: bool
) -> Converted | None:
    mark = conventions.decimal or "."
    plain = {cell: text for cell in numbers if (text := notation.plain_number(cell, mark))}
    values = {cell: float(text) for cell, text in plain.items()}
    codes = list(filter(notation.is_code, numbers)) if all(map(float.is_integer, values.values())) else []
    if codes and infer:
        return None
    flaws = column.flaw(codes, "is a code with a leading zero", AS_TEXT)
    flaws += column.flaw(
        [cell for sign in ".," if _may_group(sign, conventions) for cell in values if sign in cell],
        "is ambiguous, as no cell shows whether such a mark is for decimals or thousands",
        (
            "Name the file's decimal mark with ",
            ReadOption("decimal", ","),
            " or ",
            ReadOption("decimal", "."),
        ),
        doubt=True,
    )
    values |= {cell: notation.TRUTH[cell.lower()] for cell in column.counts if cell.lower() in notation.TRUTH}
    other_mark = set(numbers) - values.keys()
    problem = f"is not a number where the decimal mark is '{mark}'"
    flaws += column.flaw(other_mark, problem, ("Correct the cell. ", *AS_TEXT))
    problem = "is not a number, unlike other cells of this column" if infer else "is not a number"
    flaws += column.flaw(column.counts.keys() - values.keys() - other_mark, problem, _TEXT_OR_MISSING)
    if "inf" in conventions.options.missing:
        values = {cell: value for cell, value in values.items() if math.isfinite(value)}
    flaws += column.flaw([cell for cell, value in values.items() if math.isinf(value)], *INFINITE)
    flaws += column.flaw([cell for cell, text in plain.items() if _is_rounded(text)], *ROUNDED)
    return Converted(column.spread(values, pa.float64()), flaws)


def _dates(column: _Distinct, dates: list[str], conventions: Conventions) -> Converted:
    dmy, mdy = (
        {cell: moment for cell in dates if (moment := notation.microseconds(cell, order)) is not None}
        for order in ("dmy", "mdy")
    )
    if conventions.dates is None and len(dmy) != len(mdy):
        conventions.choices["dates"] = "dmy" if len(dmy) > len(mdy) else "mdy"
    moments = mdy if conventions.dates == "mdy" else dmy
    flaws = column.flaw(
        [] if conventions.dates else [cell for cell in dates if dmy.get(cell) != mdy.get(cell)],
        "is ambiguous, as the column does not show whether the day or the month comes first",
        ("Use ", ReadOption("dates", "dmy"), " or ", ReadOption("dates", "mdy")),
        doubt=True,
    )
    problem = "is not a date" + (f" in the order {conventions.dates}" if dmy != mdy else "")
    flaws += column.flaw(column.counts.keys() - moments.keys(), problem, _TEXT_OR_MISSING)
    return Converted(column.spread(moments, TIMESTAMP), flaws)


def _with_unit(column: _Distinct) -> list[Flaw]:
    """Keep measurements such as "12 kg" from becoming categories unasked. "36 months" or "60 months" may."""
    units = {cell: unit for cell in column.counts if (unit := notation.unit_of(cell))}
    alike = max(Counter(units.values()).values(), default=0)
    if alike < 4 or 10 * alike < 9 * len(column.counts):
        return []
    advice = ("Move the unit to the column's name. ", *AS_TEXT)
    return column.flaw(units, "is a number with a unit", advice, doubt=True)


def read_numbers(texts: pa.Array, conventions: Conventions, *, infer: bool) -> Converted | None:
    """Read trimmed cells as numbers or dates. With `infer`, give None if they are text."""
    texts = without(texts, notation.MISSING.union(conventions.options.missing))
    if texts.null_count == len(texts):
        return Converted(pa.nulls(len(texts), pa.null() if infer else pa.float64()))
    if array := _clean_numbers(texts, conventions) or _clean_dates(texts):
        return Converted(array)
    column = _Distinct(texts)
    numbers = list(filter(notation.is_number, column.counts))
    dates = [] if column.mostly(numbers) else list(filter(notation.is_date, column.counts))
    if column.mostly(dates):
        return _dates(column, dates, conventions)
    is_truth = bool(column.counts) and all(cell.lower() in notation.TRUTH for cell in column.counts)
    if not infer or is_truth or column.mostly(numbers):
        return _numbers(column, numbers, conventions, infer)
    flaws = _with_unit(column)
    return Converted(texts, flaws) if flaws else None


def read_typed_strings(texts: pa.Array, conventions: Conventions) -> Converted | None:
    """Give dates or measurements if every string is one, and JSON or an option makes that likely."""
    options, present = conventions.options, texts.drop_null()
    is_json = options.file_format in ("jsonl", "json")  # which has no dates, and often quotes numbers
    if (is_json or options.dates) and notation.is_date(present[0].as_py()):
        are_values = _clean_dates(texts) or all(map(notation.is_date, present.unique().to_pylist()))
    elif (is_json or options.decimal) and notation.is_number(present[0].as_py()):
        mark = options.decimal or "."
        are_numbers = matching(present, rf"^-?(0|[1-9]\d*)([{mark}]\d+)?([eE][-+]?\d+)?$").all()
        are_values = are_numbers and matching(present, f"[-{mark}]").any()  # digits alone may be codes
    else:
        return None
    return read_numbers(texts, conventions, infer=True) if are_values else None


def marked_cells(array: pa.Array) -> list[str]:
    """Give enough of the cells with a point or a comma to tell which is the decimal mark."""
    if not pa.types.is_string(array.type) or not len(array):
        return []
    content = np.frombuffer(array.buffers()[2], np.uint8)
    if not any((content == mark).any() for mark in b".,"):  # far quicker than asking each cell
        return []
    marked = array.filter(matching(array, "[.,]"))
    telling = marked.filter(~matching(marked, r"^\s*-?[1-9]\d?\d?[.,]\d{3}\s*$"))  # 1,234 settles nothing
    return [cell.strip() for cell in telling.unique().slice(0, 200).to_pylist()]
