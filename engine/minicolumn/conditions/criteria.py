"""What a present cell may be asked: whether it is one of some values, lies in a span, or fits a pattern."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Reals
from minicolumn.conditions.scales import Scale
from minicolumn.errors import ArgumentError
from minicolumn.index.cells import TEXT

Verdicts = NDArray[np.int8]  # three truth values, so ordered that `and` is the minimum and `or` the maximum
FALSE, UNKNOWN, TRUE = np.int8(0), np.int8(1), np.int8(2)

_CODE = re.compile(r"\s*[-+]?0\d+(\.\d*)?\s*")


def is_code(text: str) -> bool:
    """Tell whether a number has a leading zero, as 007 has. It then equals no other spelling."""
    return _CODE.fullmatch(text) is not None


@dataclass(frozen=True)
class OneOf:
    """Asks whether a cell is one of these texts or, read on a scale, one of these amounts."""

    texts: tuple[str, ...]  # for a column of numbers, as they are stored
    scale: Scale | None = None
    amounts: tuple[Decimal, ...] = ()

    def on_texts(self, texts: pa.Array) -> Verdicts:
        """Judge cells that are stored as text."""
        met = np.array(pc.is_in(texts, self._listed), bool)
        if self.scale is not None and self.amounts:
            amounts = set(self.amounts)
            tied = np.flatnonzero(
                np.isin(self.scale.rough(texts), list(map(self.scale.rounded, amounts))) & ~met
            )
            met[tied] = [
                not is_code(text) and self.scale.exact(text) in amounts
                for text in texts.take(tied).to_pylist()
            ]
        return verdicts_of(met)

    def on_ranges(self, lows: Reals, highs: Reals) -> Verdicts:
        """Judge numbers of which only the bounds are known."""
        if len(self._numbers) == 1:  # far quicker than a search
            inside = (lows <= self._numbers[0]) & (self._numbers[0] <= highs)
        else:
            inside = self._numbers.searchsorted(highs, "right") > self._numbers.searchsorted(lows, "left")
        return np.asarray(np.add(inside, inside & (lows == highs), dtype=np.int8))

    @cached_property
    def _listed(self) -> pa.Array:
        return pa.array(self.texts, TEXT)

    @cached_property
    def _numbers(self) -> Reals:
        return np.sort(np.array(self.texts, np.float64))


class Bound(NamedTuple):
    """One end of a span."""

    value: Decimal | str
    is_low: bool
    closed: bool

    def admits(self, cell: Decimal | str) -> bool:
        """Tell whether a cell, of the same type as the value, is on the inner side."""
        return self.closed if cell == self.value else (cell > self.value) == self.is_low  # type: ignore[operator]

    def admits_numbers(self, numbers: Reals, value: float) -> Flags:
        """Do the same for floats, given the value as one."""
        inside = numbers > value if self.is_low else numbers < value
        return inside | (numbers == value) if self.closed else inside


@dataclass(frozen=True)
class Span:
    """Asks whether a cell lies within one or two bounds: on a scale, or else by code point."""

    bounds: tuple[Bound, ...]
    scale: Scale | None

    def on_texts(self, texts: pa.Array) -> Verdicts:
        """Judge cells that are stored as text. One that is not on the scale is unknown."""
        met = np.ones(len(texts), bool)
        if self.scale is None:
            for bound in self.bounds:
                function = ("greater" if bound.is_low else "less") + ("_equal" if bound.closed else "")
                met &= np.array(pc.call_function(function, [texts, pa.scalar(bound.value, texts.type)]), bool)
            return verdicts_of(met)
        rough = self.scale.rough(texts)
        for bound in self.bounds:
            value = self.scale.rounded(Decimal(bound.value))
            inside, tied = bound.admits_numbers(rough, value), np.flatnonzero(rough == value)
            exact = map(self.scale.exact, texts.take(tied).to_pylist())
            inside[tied] = [bound.admits(Decimal(value) if cell is None else cell) for cell in exact]
            met &= inside
        return np.where(np.isnan(rough), UNKNOWN, verdicts_of(met))

    def on_ranges(self, lows: Reals, highs: Reals) -> Verdicts:
        """Judge numbers of which only the bounds are known."""
        verdicts = np.full(len(lows), TRUE)
        for bound in self.bounds:
            # The sum is TRUE if both ends are inside, and FALSE if neither is.
            ends = (bound.admits_numbers(end, float(bound.value)).view(np.int8) for end in (lows, highs))
            verdicts = np.minimum(verdicts, np.add(*ends))
        return verdicts


@dataclass(frozen=True)
class Pattern:
    """Asks whether a cell fits a pattern of `like`. As in SQLite, the case of A to Z does not count."""

    regex: str

    @classmethod
    def of(cls, pattern: str, escape: str | None = None) -> "Pattern":
        """Read a pattern, in which `escape` makes the next character stand for itself."""
        if escape is not None and len(escape) != 1:
            raise ArgumentError(f"`escape` takes one character, not {escape!r:.60}.")
        parts, characters = [], iter(pattern)
        for character in characters:
            if character == escape:
                if not (character := next(characters, "")):
                    raise ArgumentError(f"The pattern {pattern!r:.60} ends in its escape character.")
            elif character in "%_":
                parts.append(".*" if character == "%" else ".")
                continue
            parts.append(rf"\x{{{ord(character.lower() if character.isascii() else character):x}}}")
        return cls(rf"(?s)\A{''.join(parts)}\z")

    def on_texts(self, texts: pa.Array) -> Verdicts:
        """Judge cells that are stored as text."""
        return verdicts_of(np.array(pc.match_substring_regex(pc.ascii_lower(texts), self.regex), bool))


Criterion = OneOf | Span | Pattern


def verdicts_of(met: Flags) -> Verdicts:
    """Give TRUE or FALSE for each flag."""
    return met.view(np.int8) * TRUE
