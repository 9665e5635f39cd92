"""Driving the search kernels: sharing the work among threads, and loading values on demand."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import Heaps
from minicolumn.native.simd import aligned
from minicolumn.search.bundles import Bundle
from minicolumn.vectors.kernels import recognition, wide
from minicolumn.vectors.kernels.counting import GROUP, WEIGHT
from minicolumn.vectors.kernels.recognition import SEED, SWEEP

# Waking a thread takes about as long as counting this many features of tiles.
_WORTH_A_THREAD = 70_000
_SLICE_BYTES = 2**22  # of queries and their plans, which a sweep goes through for each tile
_FEW_QUERIES = 4  # take so little time that Ctrl-C can wait for them


class Driver:
    def __init__(self, metric: Reals, features: int, by_distance: bool) -> None:
        self.metric, self.by_distance = metric, by_distance
        self._is_wide, self._entries = features > wide.WIDE, int(metric[WEIGHT].sum())

    def run(self, loader: Loader, bundle: Bundle, queries: Reals, heaps: Heaps, once: bool) -> None:
        """Offer the bundle's best rows to the heaps. With `once`, load no more than these queries need."""
        if not len(bundle.table):
            return
        if not bundle.ready:
            groups = -(-bundle.table["tiles"] // GROUP)
            bundle.table["first_group"], bundle.groups = np.cumsum(groups) - groups, int(groups.sum())
            few = once and 16 * len(queries) < bundle.table["tiles"].sum()
            if self._is_wide or (bundle.kept and not few):
                _load_values(
                    loader, bundle, [np.flatnonzero(loaded.present == 0) for loaded in bundle.loaded]
                )
                bundle.ready = True
        (self._run_wide if self._is_wide else self._run_tiles)(loader, bundle, queries, heaps)

    def _run_wide(self, loader: Loader, bundle: Bundle, queries: Reals, heaps: Heaps) -> None:
        room = wide.plan_room(int(self.metric[WEIGHT].max()))
        size = -(-len(queries) // loader.threads.count)

        def work() -> None:
            scratch = aligned((wide.scratch_size(size, bundle.table["tiles"].max(), room),), np.uint8)
            wide.search(
                bundle.table, queries, self.metric, self.by_distance, heaps.state, size, scratch, room
            )

        heaps.rewind()
        loader.threads.together(work, heaps.stop, brief=len(queries) <= _FEW_QUERIES)

    def _run_tiles(self, loader: Loader, bundle: Bundle, queries: Reals, heaps: Heaps) -> None:
        table, wanted, threads, entries = bundle.table, None, loader.threads, self._entries
        if not bundle.ready:
            table, wanted = table.copy(), np.zeros((len(table), table["tiles"].max()), np.int64)
            table["wanted"] = wanted.ctypes.data + wanted.strides[0] * np.arange(len(table))
        marks = np.zeros((len(queries), bundle.groups, 2), np.int64)
        # Few segments would not keep all threads busy to the end, so each takes a share of the queries.
        slices = 1 if len(table) >= 6 * threads.count else threads.count
        size = min(-(-len(queries) // slices), _SLICE_BYTES // (8 * entries + 64))
        arguments = table, queries, self.metric, entries, self.by_distance, heaps.state, marks, size

        def search(step: int, owners: object = (bundle, wanted)) -> int:
            """`owners` keeps the arrays behind the table's addresses alive."""
            return recognition.search(step, *arguments)

        def take(step: int, tiles: int) -> int:
            heaps.rewind()
            if tiles * (entries + 32) < _WORTH_A_THREAD:
                return search(step)
            threads.together(partial(search, step), heaps.stop, brief=len(queries) <= _FEW_QUERIES)
            return _WORTH_A_THREAD

        left, allowance = take(SEED, 32 * (len(queries) - 1)), 8 * len(queries)
        if wanted is not None and _load_wanted(loader, bundle, wanted, allowance):
            left = take(SEED, 32 * (len(queries) - 1))
        while left:
            take(SWEEP, left)
            if wanted is None or not _load_wanted(loader, bundle, wanted, allowance):
                break
            allowance *= 2


def _load_wanted(loader: Loader, bundle: Bundle, wanted: Integers, most: int) -> bool:
    """Load the values of the most promising tiles that a search had to pass over. False if there were none."""
    passed_over = np.flatnonzero(wanted)
    chosen = np.zeros(wanted.size, bool)
    chosen[passed_over[np.argsort(-wanted.ravel()[passed_over])[:most]]] = True
    _load_values(loader, bundle, map(np.flatnonzero, chosen.reshape(wanted.shape)))
    wanted[:] = 0
    return len(passed_over) > 0


def _load_values(loader: Loader, bundle: Bundle, tiles: Iterable[Integers]) -> None:
    fills = (
        partial(loaded.fill, part, loader.blocks(segment, "values", part))
        for segment, loaded, numbers in zip(bundle.segments, bundle.loaded, tiles, strict=True)
        for part in (numbers[first : first + 32].tolist() for first in range(0, len(numbers), 32))
    )
    for _ in loader.threads.map(lambda fill: fill(), fills):
        pass
