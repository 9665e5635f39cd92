"""Which rows have the very same features as a stored row. Those make any accuracy look better."""

from functools import partial

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Hashes
from minicolumn.index.places import Places, groups
from minicolumn.search import filters
from minicolumn.search.searcher import Searcher


class Copies:
    """Holds the hashes of the stored rows that a searcher can find."""

    def __init__(self, searcher: Searcher) -> None:
        self._reader = reader = searcher.reader
        passing = (
            self._of_segment(number)[filters.passing(reader, segment, searcher.filter)]
            for number, segment in enumerate(reader.segments)
        )
        self._sorted = np.concatenate([np.empty(0, np.uint64), *passing])
        self._sorted.sort()

    def among_stored(self, places: Places) -> int:
        """Count the rows at these places that equal another."""
        return sum(
            self._count(self._of_segment(number)[places.positions[group]], 2)
            for number, group in groups(places.segments)
        )

    def among_new(self, table: pa.Table) -> int:
        """Count the rows of a table that equal a stored one."""
        return self._count(self._reader.codec.hashes(table), 1)

    def _count(self, hashes: Hashes, least: int) -> int:
        copies = np.searchsorted(self._sorted, hashes, "right") - np.searchsorted(self._sorted, hashes)
        return int((copies >= least).sum())

    def _of_segment(self, number: int) -> Hashes:
        return self._reader.loader.cached(
            self._reader.segments[number], "row hashes", partial(self._hashed, number)
        )

    def _hashed(self, number: int) -> Hashes:
        reader = self._reader
        places = reader.places(number, np.arange(reader.segments[number].row_count))
        return reader.codec.hashes(reader.take(places, reader.schema.features))
