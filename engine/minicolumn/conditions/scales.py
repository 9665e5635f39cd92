"""Numbers and dates that are written as text, read as amounts that can be ordered.

Floats would confuse long ids, and times a nanosecond apart. So all cells are first read roughly, by Arrow, and
only those that tie with a condition's value are then read exactly.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Reals
from minicolumn.errors import ArgumentError
from minicolumn.formats import notation
from minicolumn.index.cells import to_numbers

Reading = TypeVar("Reading")

_FIRST_CELLS = 16
_NUMBER = re.compile(r"^[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?|inf)$", re.ASCII)
_ISO_START = re.compile(r"^\d{4}-\d\d-\d\d([T ]|$)")  # Python would also take codes such as 20200101-07
_FRACTION = re.compile(r"(:\d\d:\d\d)[.,](\d+)", re.ASCII)
_DAY, _CLOCK = r"^\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d)?"
_ARROW_READS = {
    rf"{_DAY}({_CLOCK})?$": pa.timestamp("s"),
    rf"{_DAY}{_CLOCK}(Z|[-+]\d\d:?\d\d)$": pa.timestamp("s", "UTC"),
}


@dataclass(frozen=True)
class Numbers:
    """Reads plain numbers. Given the decimal marks that a column may have, it also reads such as `$1,234.50`."""

    marks: tuple[str, ...] = ()

    def exact(self, text: str) -> Decimal | None:
        """Give the number in one text, or None if it has none."""
        text = text.strip()
        if self.marks == (",",) or (self.marks and not _NUMBER.match(text)):
            plain = _only_reading(text, {notation.plain_number(text, mark) for mark in self.marks})
            text = str(notation.TRUTH.get(text.lower(), plain))
        return Decimal(text) if _NUMBER.match(text) else None

    def rounded(self, amount: Decimal) -> float:
        """Give what `rough` gives for this amount."""
        return float(amount)

    def rough(self, texts: pa.Array) -> Reals:
        """Give the nearest float for each text, or NaN."""
        if "." in self.marks and (amounts := _cast_whole(texts, pa.float64())) is not None:
            return amounts
        texts = pc.utf8_trim_whitespace(texts)
        is_plain = pc.match_substring_regex(texts, r"^-?\d+$" if self.marks == (",",) else _NUMBER.pattern)
        amounts = to_numbers(pc.if_else(is_plain, texts, None).cast(pa.float64()))
        return _completed(self, amounts, texts, r"\d|^(?i:true|false)$") if self.marks else amounts


@dataclass(frozen=True)
class Moments:
    """Reads ISO dates as UTC seconds. Given the orders of day and month that a column may have, it reads others."""

    orders: tuple[str, ...] = ()

    def exact(self, text: str) -> Decimal | None:
        """Give the moment in one text, or None if it has none."""
        if not (self.orders or _ISO_START.match(text)):
            return None
        fraction = _FRACTION.search(text)
        seconds = self._seconds(_FRACTION.sub(r"\1", text.strip()))
        return None if seconds is None else seconds + Decimal(f"0.{fraction[2] if fraction else 0}")

    def rounded(self, amount: Decimal) -> float:
        """Give what `rough` gives for this amount."""
        return float(math.floor(amount))

    def rough(self, texts: pa.Array) -> Reals:
        """Give the whole seconds for each text, or NaN."""
        if (amounts := _cast_whole(texts, pa.timestamp("s"))) is not None:
            return amounts
        whole = pc.replace_substring_regex(texts, _FRACTION.pattern, r"\1")
        amounts = np.full(len(texts), np.nan)
        for pattern, kind in _ARROW_READS.items():
            with suppress(pa.ArrowInvalid):  # for a day that does not exist
                chosen = pc.if_else(pc.match_substring_regex(whole, pattern), whole, None)
                amounts = np.fmax(amounts, to_numbers(chosen.cast(kind)))
        return _completed(self, amounts, texts, r"\d" if self.orders else _ISO_START.pattern)

    def _seconds(self, text: str) -> int | None:
        if _ISO_START.match(text):
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                return math.floor(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        microseconds = _only_reading(text, {notation.microseconds(text, order) for order in self.orders})
        return None if microseconds is None else microseconds // 10**6


Scale = Numbers | Moments


def _cast_whole(texts: pa.Array, kind: pa.DataType) -> Reals | None:
    """Read a column that needs no regex, as most do. Give None if it has a cell in another form."""
    try:
        texts[:_FIRST_CELLS].cast(kind)  # Arrow takes long to fail on many cells
        return to_numbers(texts.cast(kind))
    except pa.ArrowInvalid:
        return None


def _only_reading(cell: str, readings: set[Reading | None]) -> Reading | None:
    readings.discard(None)
    if len(readings) > 1:
        raise ArgumentError(
            f"The cell {cell!r} can be read in two ways, and its column does not show which is meant. "
            "Compare it with text in quotes, or ingest the column as a feature."
        )
    return next(iter(readings), None)


def _completed(scale: Scale, amounts: Reals, texts: pa.Array, pattern: str) -> Reals:
    """Read, one by one, those texts that Arrow could not read and that match a pattern."""
    unread = np.flatnonzero(np.isnan(amounts))
    places = unread[np.array(pc.match_substring_regex(texts.take(unread), pattern), bool)]
    exact = map(scale.exact, texts.take(places).to_pylist())
    amounts = amounts.copy()
    amounts[places] = [np.nan if amount is None else scale.rounded(amount) for amount in exact]
    return amounts
