"""Conditions that are ready to be judged. They can be hashed and pickled.

Each `not` has been moved down to a single column's test. Above the tests, a row therefore either passes or does
not, and SQL's third truth value needs no more care.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from minicolumn.arrays import Flags, Reals
from minicolumn.conditions.criteria import FALSE, TRUE, Criterion, OneOf, Pattern, Verdicts
from minicolumn.index import cells


class _Digested:
    @cached_property
    def digest(self) -> bytes:
        """Give a short key for caches. A long list of values would take more room there than its result."""
        return xxhash.xxh3_128_digest(ascii(self).encode())


@dataclass(frozen=True)
class ColumnTest(_Digested):
    """A condition on one column."""

    column: str | None  # None for the row number
    criterion: Criterion
    negated: bool = False
    passes_missing: bool = False

    def tests(self) -> Iterator["ColumnTest"]:
        """Yield the tests that this condition is made of."""
        yield self

    def combine(self, passing: Callable[["ColumnTest"], Flags]) -> Flags:
        """Tell which rows pass, given which pass each test."""
        return passing(self)

    def on_column(self, column: cells.Cells, several: bool = False) -> Flags:
        """Tell which cells pass. One that has `several` labels is judged true if any of them is."""
        if pa.types.is_floating(column.type):
            return self.on_numbers(cells.to_numbers(column))
        codes, texts = cells.to_codes(column)
        if several:
            labels = pc.split_pattern(texts, cells.SEPARATOR)
            verdicts = np.maximum.reduceat(
                self.criterion.on_texts(labels.flatten()), labels.offsets.to_numpy()[:-1]
            )
        else:
            verdicts = self.criterion.on_texts(texts)
        return np.append(self.passed(verdicts), self.passes_missing)[codes]

    def on_numbers(self, numbers: Reals) -> Flags:
        """Tell which numbers pass. NaN is missing."""
        return np.where(np.isnan(numbers), self.passes_missing, self.passed(self.on_ranges(numbers, numbers)))

    def on_ranges(self, lows: Reals, highs: Reals) -> Verdicts:
        """Judge numbers of which only the bounds are known, before any negation."""
        assert not isinstance(self.criterion, Pattern)
        return self.criterion.on_ranges(lows, highs)

    def passed(self, verdicts: Verdicts) -> Flags:
        """Tell which of the criterion's verdicts let a row pass."""
        return np.equal(verdicts, FALSE if self.negated else TRUE)


@dataclass(frozen=True)
class Junction(_Digested):
    """Conditions of which all must hold, or any."""

    needs_all: bool
    parts: tuple["Condition", ...]

    def tests(self) -> Iterator[ColumnTest]:
        """Yield the tests that this condition is made of."""
        return (test for part in self.parts for test in part.tests())

    def combine(self, passing: Callable[[ColumnTest], Flags]) -> Flags:
        """Tell which rows pass, given which pass each test."""
        join = np.logical_and if self.needs_all else np.logical_or
        return reduce(join, (part.combine(passing) for part in self.parts))


Condition = ColumnTest | Junction


def present(column: str) -> Condition:
    """Give the condition that a column's cell is not missing."""
    return outside(column, ())


def outside(column: str, texts: tuple[str, ...]) -> Condition:
    """Give the condition that a cell is present and none of these, which are spelled as `cells.to_text` does."""
    return ColumnTest(column, OneOf(tuple(texts)), negated=True)
