"""What a task searches with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from minicolumn.arrays import Integers
from minicolumn.index.reader import Reader
from minicolumn.search.filters import Condition
from minicolumn.search.local import LOCAL, search
from minicolumn.search.measure import AnyMeasure, Sliceable
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.query import Executor, Query

_BATCH_ENTRIES = 2**21  # probes times k, at once


@dataclass(frozen=True)
class Searcher:
    """A reader with what all queries of one call share: the measure, the filter and the executor."""

    reader: Reader
    measure: AnyMeasure
    filter: tuple[Condition, ...] = ()
    executor: Executor = LOCAL

    def among(self, *conditions: Condition) -> "Searcher":
        """Give a searcher that finds only the rows that also meet these conditions."""
        return replace(self, filter=(*self.filter, *conditions))

    def batch_rows(self, k: int) -> int:
        """Tell how many probes to search with at once."""
        return max(min(self.measure.batch_rows, _BATCH_ENTRIES // k), 1)

    def nearest(self, probes: Sliceable, k: int, exclude: Integers | None = None) -> Neighbours:
        """Find the k best rows for each probe, or as many as the index has."""
        return search(self.reader, Query(self.measure, probes, k, self.filter, exclude), self.executor)

    def with_ties(
        self, probes: Sliceable, k: int, exclude: Integers | None = None
    ) -> Iterator[tuple[slice, Neighbours]]:
        """Find the k best rows and all that tie with the last, for one part of the probes after another."""
        first = 0
        for part in self.executor.run(
            self.reader, Query(self.measure, probes, k, self.filter, exclude, ties=True)
        ):
            yield slice(first, first + len(part)), part
            first += len(part)
