"""Conditions that are ready to be judged. They can be hashed and pickled.

Each `not` has been moved down to a single column's test. So a row either passes a test or does not, and here
UNKNOWN means only that its cell has not been read yet.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from minicolumn.arrays import Reals
from minicolumn.conditions.criteria import FALSE, TRUE, Criterion, OneOf, Pattern, Verdicts, verdicts_of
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

    def combine(self, judge: Callable[["ColumnTest"], Verdicts]) -> Verdicts:
        """Tell which rows pass, given which pass each test."""
        return judge(self)

    def on_column(self, column: cells.Cells, several: bool = False) -> Verdicts:
        """Tell which cells pass. One that has `several` labels meets the criterion if any of them does."""
        if pa.types.is_floating(column.type):
            return self.on_numbers(cells.to_numbers(column))
        codes, texts = cells.to_codes(column)
        if several:
            labels = pc.split_pattern(texts, cells.SEPARATOR)
            met = np.maximum.reduceat(
                self.criterion.on_texts(labels.flatten()), labels.offsets.to_numpy()[:-1]
            )
        else:
            met = self.criterion.on_texts(texts)
        # SQL lets no row pass for which the answer is unknown, be the test negated or not.
        passed = verdicts_of(met == (FALSE if self.negated else TRUE))
        return np.append(passed, self.on_missing).take(codes)

    def on_numbers(self, numbers: Reals) -> Verdicts:
        """Tell which numbers pass. NaN is missing."""
        verdicts = self.on_ranges(numbers, numbers)
        verdicts[np.isnan(numbers)] = self.on_missing
        return verdicts

    def on_ranges(self, lows: Reals, highs: Reals) -> Verdicts:
        """Tell for each range whether all numbers in it pass, or none, or perhaps some."""
        assert not isinstance(self.criterion, Pattern)
        verdicts = self.criterion.on_ranges(lows, highs)
        return TRUE - verdicts if self.negated else verdicts

    @property
    def on_missing(self) -> np.int8:
        """Tell whether a missing cell passes."""
        return TRUE if self.passes_missing else FALSE


@dataclass(frozen=True)
class Junction(_Digested):
    """Conditions of which all must hold, or any."""

    needs_all: bool
    parts: tuple["Condition", ...]

    def tests(self) -> Iterator[ColumnTest]:
        """Yield the tests that this condition is made of."""
        return (test for part in self.parts for test in part.tests())

    def combine(self, judge: Callable[[ColumnTest], Verdicts]) -> Verdicts:
        """Tell which rows pass, given which pass each test."""
        join = np.minimum if self.needs_all else np.maximum
        return reduce(join, (part.combine(judge) for part in self.parts))


Condition = ColumnTest | Junction


def present(column: str) -> Condition:
    """Give the condition that a column's cell is not missing."""
    return outside(column, ())


def outside(column: str, texts: tuple[str, ...]) -> Condition:
    """Give the condition that a cell is present and none of these, which are spelled as `cells.to_text` does."""
    return ColumnTest(column, OneOf(tuple(texts)), negated=True)
