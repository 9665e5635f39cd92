"""Driving the search kernel: preparing queries, sharing the work among threads, and loading values on demand."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.kernels import best, recognition, wide
from minicolumn.kernels.comparing import weigh_present
from minicolumn.kernels.counting import GROUP, SEGMENT, WEIGHT
from minicolumn.kernels.recognition import SEED, SWEEP
from minicolumn.kernels.simd import aligned
from minicolumn.segments.searching.matches import Integers
from minicolumn.segments.searching.results import Hits
from minicolumn.segments.searching.search import Bundle, Request, Searcher
from minicolumn.segments.view import View
from minicolumn.store import segments
from minicolumn.store.segments import SegmentRecord
from minicolumn.vectors.layout import VectorLayout
from minicolumn.vectors.loading import LoadedSegment, loaded_size
from minicolumn.vectors.shortcuts import Shortcuts

Reals = NDArray[np.float64]

# Waking a thread takes about as long as counting this many features of tiles.
_WORTH_A_THREAD = 70_000
_SLICE_BYTES = 2**22  # of queries and their plans, which a sweep goes through for each tile
_BATCH_CELLS = 2**24


class VectorHits(Hits):
    @property
    def votes(self) -> NDArray[np.int64]:
        """The weight of the features that matched; 0 beyond `found`."""
        return np.where(self.rows >= 0, self._matches.totals[:, None] - self._entries[:, :, best.MAJOR], 0)

    @property
    def distances(self) -> Reals:
        """In spreads, summed over the query's present features; infinite beyond `found`."""
        return np.where(self.rows >= 0, self._entries[:, :, best.MINOR].view(np.float64), np.inf)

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
        self._entries = int(metric[WEIGHT].sum())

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

    def run(self, view: View, bundle: Bundle, queries: Reals, state: Integers, request: Request) -> None:
        if not len(bundle.table):
            return
        is_wide = self._features > wide.WIDE
        if not bundle.ready:
            groups = -(-bundle.table["tiles"] // GROUP)
            bundle.table["first_group"], bundle.groups = np.cumsum(groups) - groups, int(groups.sum())
            few = request.once and 16 * len(queries) < bundle.table["tiles"].sum()
            if is_wide or (bundle.kept and not few):
                _load_values(view, bundle, [np.flatnonzero(loaded.present == 0) for loaded in bundle.loaded])
                bundle.ready = True
        (self._run_wide if is_wide else self._run_tiles)(view, bundle, queries, state, request.ranks_distance)

    def _run_wide(
        self, view: View, bundle: Bundle, queries: Reals, state: Integers, by_distance: bool
    ) -> None:
        table, room = bundle.table, wide.plan_room(int(self.metric[WEIGHT].max()))
        size = -(-len(queries) // view.threads.count)

        def work() -> None:
            scratch = aligned((wide.scratch_size(size, table["tiles"].max(), room),), np.uint8)
            wide.search(table, queries, self.metric, by_distance, state, size, scratch, room)

        state[best.NEXT_ITEM] = 0
        view.threads.together(work)

    def _run_tiles(
        self, view: View, bundle: Bundle, queries: Reals, state: Integers, by_distance: bool
    ) -> None:
        table, wanted, threads, entries = bundle.table, None, view.threads, self._entries
        if not bundle.ready:
            table, wanted = table.copy(), np.zeros((len(table), table["tiles"].max()), np.int64)
            table["wanted"] = wanted.ctypes.data + wanted.strides[0] * np.arange(len(table))
        marks = np.zeros((len(queries), bundle.groups, 2), np.int64)
        # Few segments would not keep all threads busy to the end, so each takes a share of the queries.
        slices = 1 if len(table) >= 6 * threads.count else threads.count
        size = min(-(-len(queries) // slices), _SLICE_BYTES // (8 * entries + 64))
        arguments = table, queries, self.metric, entries, by_distance, state, marks, size

        def take(step: int, tiles: int) -> int:
            state[best.NEXT_ITEM] = 0
            if tiles * (entries + 32) < _WORTH_A_THREAD:
                return recognition.search(step, *arguments)
            threads.together(recognition.search, step, *arguments)
            return _WORTH_A_THREAD

        left, allowance = take(SEED, 32 * (len(queries) - 1)), 8 * len(queries)
        if wanted is not None and _load_wanted(view, bundle, wanted, allowance):
            left = take(SEED, 32 * (len(queries) - 1))
        while left:
            take(SWEEP, left)
            if wanted is None or not _load_wanted(view, bundle, wanted, allowance):
                break
            allowance *= 2


def _load_wanted(view: View, bundle: Bundle, wanted: Integers, most: int) -> bool:
    """Load the values of the most promising tiles that a search had to pass over. False if there were none."""
    passed_over = np.flatnonzero(wanted)
    chosen = np.zeros(wanted.size, bool)
    chosen[passed_over[np.argsort(-wanted.ravel()[passed_over])[:most]]] = True
    _load_values(view, bundle, map(np.flatnonzero, chosen.reshape(wanted.shape)))
    wanted[:] = 0
    return len(passed_over) > 0


def _load_values(view: View, bundle: Bundle, tiles: Iterable[Integers]) -> None:
    fills = (
        partial(loaded.fill, part, view.blocks(segment, "values", part))
        for segment, loaded, numbers in zip(bundle.segments, bundle.loaded, tiles, strict=True)
        for part in (numbers[first : first + 32].tolist() for first in range(0, len(numbers), 32))
    )
    for _ in view.threads.map(lambda fill: fill(), fills):
        pass
