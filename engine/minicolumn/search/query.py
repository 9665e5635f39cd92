"""What to search for. How and where that runs is up to an executor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from minicolumn.arrays import Integers
from minicolumn.index.reader import Reader
from minicolumn.search.filters import Condition
from minicolumn.search.measure import AnyMeasure, Sliceable
from minicolumn.search.neighbours import Neighbours


@dataclass(frozen=True)
class Query:
    """Asks for the k best stored rows for each of some probes."""

    measure: AnyMeasure
    probes: Sliceable  # from `measure.probes`
    k: int
    filter: tuple[Condition, ...] = ()  # a stored row must meet all of these
    exclude: Integers | None = None  # for each probe, the number of a row that it must not find
    ties: bool = False  # also find all rows that rank as the k-th does

    def part(self, first: int, end: int) -> "Query":
        """Give the same query for some of the probes."""
        if first == 0 and end >= len(self.probes):
            return self
        exclude = None if self.exclude is None else self.exclude[first:end]
        return replace(self, probes=self.probes[first:end], exclude=exclude)


class Executor(Protocol):
    def run(self, reader: Reader, query: Query) -> Iterator[Neighbours]:
        """Yield the neighbours of consecutive parts of the probes. There is at least one part.

        Parts are small enough for their ties to fit in memory. They have fewer than k entries for each probe
        if the index has fewer rows.
        """
