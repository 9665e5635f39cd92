"""Driving the search of `kernels.scanning`, which needs a segment's values and none of its postings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import Heaps
from minicolumn.native.simd import LANES
from minicolumn.native.threads import Threads
from minicolumn.native.top_k import MINOR_BITS, NO_BAR
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.store.segments import Segment
from minicolumn.vectors.kernels import layout, scanning
from minicolumn.vectors.kernels.layout import L1, VALUE_TYPES, VOTES
from minicolumn.vectors.postings import WIDE
from minicolumn.vectors.sketches import Sketches, Work
from minicolumn.vectors.values import HoldsValues, StoredValues

_MANY_FEATURES = 256  # from which an index is scanned if it has no more rows than features
_TINY_CELLS = 12_000  # in an index whose rows are all checked
_ROW_CELLS = 16  # take as long to check as a row takes to begin
_SKETCH_BYTES = 5  # of a cell
_MOST_QUERIES, _MOST_PAIRS = 512, 2**20  # that a thread takes at once
_FEW_QUERIES = 12  # take so little time in a segment that Ctrl-C can wait for them
_WORTH_A_THREAD = 2**22  # cells
_ONE_THREAD = Threads(1)
_MOST_CHECKS = 2**15  # at once
_CROWD = 8  # rows are told apart by distance too if one in so many is left after their misses
_DONE = 2 * NO_BAR - 1


def is_scanned(rows: int, features: int) -> bool:
    """Tell whether scanning suits an index better than postings do."""
    return features > WIDE or max(rows, _MANY_FEATURES) <= features or _is_tiny(rows, features)


def _is_tiny(rows: int, features: int) -> bool:
    return rows * (features + _ROW_CELLS) <= _TINY_CELLS


class ScannedSegment(HoldsValues):
    def __init__(self, stored: StoredValues, blocks: list[bytes], features: int) -> None:
        self.values = values = stored.unpacked(blocks, features)
        self.sketches = Sketches(values)
        self.fields = {
            "values": values.ctypes.data,
            "value_type": VALUE_TYPES.index(values.dtype),
            "row_bytes": features * values.itemsize,
        }


@dataclass(frozen=True)
class ScannedForm(SegmentForm):
    features: int
    record_type = layout.SCANNED

    def made(self, loaded: object) -> bool:
        return isinstance(loaded, ScannedSegment)

    def size(self, segment: Segment) -> int:
        cell_bytes = StoredValues(segment).dtype.itemsize + _SKETCH_BYTES
        return (segment.meta.distinct + 16) * self.features * cell_bytes

    def fetch(self, loader: Loader, segment: Segment) -> Callable[[], ScannedSegment]:
        stored = StoredValues(segment)
        return partial(ScannedSegment, stored, stored.read(loader), self.features)


@dataclass(frozen=True)
class Scanner:
    is_text: Flags
    metric: Reals
    ranking: int

    @property
    def form(self) -> SegmentForm:
        return ScannedForm(len(self.is_text))

    def run(self, loader: Loader, bundle: Bundle, queries: Reals, heaps: Heaps, once: bool) -> None:
        """Offer the bundle's best rows to the heaps."""
        count, threads, rows = len(queries), loader.threads, bundle.table["patterns"].tolist()
        is_tiny, is_few = _is_tiny(sum(rows), len(self.is_text)), count <= _FEW_QUERIES
        size = min(-(-count // threads.count), _MOST_QUERIES, _MOST_PAIRS // max(rows, default=1))
        size = max(size, _FEW_QUERIES)
        parts = [slice(first, min(first + size, count)) for first in range(0, count, size)]
        # Threads share the rows for a few queries, and else the queries.
        work = Work(
            heaps,
            threads if is_few and max(rows, default=0) * len(self.is_text) > _WORTH_A_THREAD else _ONE_THREAD,
        )
        if is_tiny:
            jobs = [
                partial(self._check_all, bundle.table, list(bundle.loaded), queries, part, heaps)
                for part in parts
            ]
        else:
            jobs = [
                partial(self._scan, bundle, place, loaded, queries, part, work)
                for place, loaded in enumerate(bundle.loaded)
                for part in parts
            ]
        waiting = iter(jobs)

        def take_jobs() -> None:
            for job in waiting:
                if not heaps.is_stopped:
                    job()

        if is_few:
            take_jobs()
        else:
            threads.together(take_jobs, heaps.stop, brief=False)

    def _check_all(
        self, table: NDArray[np.void], owners: object, queries: Reals, part: slice, heaps: Heaps
    ) -> None:
        """`owners` keeps the arrays behind the table's addresses alive."""
        scratch = np.empty(layout.scratch_size(queries.shape[1], 0), np.uint8)
        scanning.check_all(
            table, queries, part.start, part.stop, self.metric, self.ranking, heaps.state, scratch
        )

    def _scan(
        self, bundle: Bundle, place: int, loaded: ScannedSegment, queries: Reals, part: slice, work: Work
    ) -> None:
        """Bound all rows of a segment for some queries, and check them in rounds, the lowest bounds first."""
        asked, sketches, heaps = queries[part], loaded.sketches, work.heaps

        def distance_keys() -> Integers:
            bits = sketches.distances(asked, self.metric, self.ranking, work).view(np.int64)
            return np.where(bits > heaps.minor_limit, _DONE, bits >> 63 - MINOR_BITS)

        if self.ranking >= L1:
            keys = distance_keys()
        else:
            keys = sketches.misses(asked, self.metric, self.is_text, work) << MINOR_BITS
        keys[:, ~bundle.masks[place].searchable(keys.shape[1])] = _DONE
        wanted, may_crowd = heaps.k + 2, False
        while (is_open := keys <= heaps.bars()[part, None]).any() and not heaps.is_stopped:
            if may_crowd and _CROWD * np.count_nonzero(is_open) > keys.size:
                keys, may_crowd = keys | distance_keys(), False
                continue
            chosen = _lowest(keys, is_open, wanted)
            keys[chosen] = _DONE
            self._check(
                bundle.table[place : place + 1],
                np.argwhere(chosen) + np.array([part.start, 0]),
                queries,
                heaps,
            )
            wanted, may_crowd = 8 * wanted, self.ranking == VOTES and wanted == heaps.k + 2

    def _check(self, record: NDArray[np.void], pairs: NDArray[Any], queries: Reals, heaps: Heaps) -> None:
        scratch = np.empty(layout.scratch_size(queries.shape[1], 0), np.uint8)
        for first in range(0, len(pairs), _MOST_CHECKS):
            some = np.ascontiguousarray(pairs[first : first + _MOST_CHECKS])
            sums = np.zeros((len(some), 2, LANES))
            scanning.check_pairs(record, some, queries, self.metric, self.ranking, heaps.state, sums, scratch)


def _lowest(keys: Integers, is_open: Flags, wanted: int) -> Flags:
    """Choose each query's open rows with the `wanted` lowest keys, and a few that tie with them."""
    if wanted >= keys.shape[1]:
        return is_open
    chosen: Flags = is_open & (keys <= np.partition(keys, wanted - 1, axis=1)[:, wanted - 1, None])
    if np.count_nonzero(chosen) > 2 * wanted * len(keys):
        chosen &= chosen.cumsum(axis=1) <= 2 * wanted
    return chosen
