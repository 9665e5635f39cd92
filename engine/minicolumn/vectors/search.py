"""Driving the search kernel: preparing queries, sharing the work among threads, and loading values on demand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index.reader import View
from minicolumn.native import top_k
from minicolumn.native.heaps import Heaps
from minicolumn.search.results import Hits
from minicolumn.search.search import Bundle, Request, Searcher
from minicolumn.store import segments
from minicolumn.store.segments import SegmentRecord
from minicolumn.vectors.codec import VectorLayout
from minicolumn.vectors.driver import Driver
from minicolumn.vectors.kernels.comparing import weigh_present
from minicolumn.vectors.kernels.counting import SEGMENT
from minicolumn.vectors.loading import LoadedSegment, loaded_size
from minicolumn.vectors.shortcuts import Shortcuts

_BATCH_CELLS = 2**24


class VectorHits(Hits):
    @property
    def votes(self) -> NDArray[np.int64]:
        """The weight of the features that matched; 0 beyond `found`."""
        return np.where(self.rows >= 0, self._matches.totals[:, None] - self._entries[:, :, top_k.MAJOR], 0)

    @property
    def distances(self) -> Reals:
        """In spreads, summed over the query's present features; infinite beyond `found`."""
        return np.where(self.rows >= 0, self._entries[:, :, top_k.MINOR].view(np.float64), np.inf)

    def _measures(self) -> dict[str, NDArray[Any]]:
        return {"votes": self.votes, "distance": self.distances}


class VectorSearcher(Searcher):
    """Queries are (query, feature), padded with NaN."""

    record_type = SEGMENT
    hits_type = VectorHits
    counts_misses = True

    def __init__(self, layout: VectorLayout, metric: Reals) -> None:
        self.layout, self.metric = layout, metric
        self._features = len(layout.order)
        self.batch_rows = min(self.batch_rows, max(_BATCH_CELLS // max(self._features, 1), 1))
        self._shortcuts = Shortcuts(layout)

    def direct(self, data: Any, most: int) -> Reals | None:
        return self._shortcuts.queries(data, most)

    def queries(self, table: Any) -> Reals:
        queries = np.full((len(table), self.metric.shape[1]), np.nan)
        queries[:, : self._features] = self.layout.columns(table).T
        return queries

    def totals(self, queries: Reals) -> Integers:
        totals = np.empty(len(queries), np.int64)
        weigh_present(queries, self.metric, totals)
        return totals

    def size(self, segment: SegmentRecord) -> int:
        return loaded_size(segment, self._features)

    def fetch(self, view: View, segment: SegmentRecord) -> Callable[[], LoadedSegment]:
        postings, boxes = segments.read_postings(view.connection, segment), view.blocks(segment, "boxes")[0]
        return partial(LoadedSegment, segment, self._features, postings, boxes)

    def run(self, view: View, bundle: Bundle, queries: Reals, heaps: Heaps, request: Request) -> None:
        Driver(self.metric, self._features, request.ranks_distance).run(
            view, bundle, queries, heaps, request.once
        )
