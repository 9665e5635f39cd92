"""Driving the search of `kernels.scanning`, which needs a segment's values and none of its postings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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
from minicolumn.vectors.scratch import SCRATCH
from minicolumn.vectors.sketches import Sketches, Values, Work
from minicolumn.vectors.values import HoldsValues, StoredValues

_MANY_FEATURES = 256  # from which an index is scanned if it has no more rows than features
_TINY_CELLS = 12_000  # in an index whose rows are all checked
_ROW_CELLS = 16  # take as long to check as a row takes to begin
_SKETCH_BYTES = 7  # of a cell
_MOST_QUERIES, _MOST_PAIRS = 512, 2**20  # that a thread takes at once
_FEW_QUERIES = 12  # take so little time in a segment that Ctrl-C can wait for them
_SKETCHED_CELLS = 2**22  # of queries at once, so that their memory is used again and needs no fresh pages
_ONE_THREAD = Threads(1)
_MOST_CHECKS = 2**15  # at once
_SPARE_ROWS = 4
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
        count, threads, features = len(queries), loader.threads, len(self.is_text)
        rows = bundle.table["patterns"].tolist()
        size = max(
            min(-(-count // threads.count), _MOST_QUERIES, _MOST_PAIRS // max(rows, default=1)), _FEW_QUERIES
        )
        shares_rows = count <= _FEW_QUERIES  # and else threads share the queries
        parts = [slice(first, min(first + size, count)) for first in range(0, count, size)]
        if _is_tiny(sum(rows), features):
            jobs = [
                partial(self._check_all, bundle.table, list(bundle.loaded), queries, part, heaps)
                for part in parts
            ]
        else:
            work = Work(heaps, threads if shares_rows else _ONE_THREAD)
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

        if shares_rows:
            take_jobs()
        else:
            threads.together(take_jobs, heaps.stop, brief=False)

    def _check_all(
        self, table: NDArray[np.void], owners: object, queries: Reals, part: slice, heaps: Heaps
    ) -> None:
        """`owners` keeps the arrays behind the table's addresses alive."""
        scanning.check_all(
            table,
            queries,
            part.start,
            part.stop,
            self.metric,
            self.ranking,
            heaps.state,
            SCRATCH.for_rows(queries.shape[1]),
        )

    def _scan(
        self, bundle: Bundle, place: int, loaded: ScannedSegment, queries: Values, part: slice, work: Work
    ) -> None:
        """Bound all rows of a segment for some queries, and check them in rounds, the lowest bounds first."""
        sketches, heaps = loaded.sketches, work.heaps
        count = -(-queries[part].size // _SKETCHED_CELLS)
        pieces = np.array_split(queries[part], count) if count > 1 else [queries[part]]

        def distance_keys() -> Integers:
            bounds = [sketches.distances(piece, self.metric, self.ranking, work) for piece in pieces]
            bits = np.concatenate(bounds).view(np.int64)
            return np.where(bits > heaps.minor_limit, _DONE, bits >> 63 - MINOR_BITS)

        if self.ranking >= L1:
            keys = distance_keys()
        else:
            keys = np.concatenate(
                [sketches.misses(piece, self.metric, self.is_text, work) for piece in pieces]
            )
            keys <<= MINOR_BITS
        keys[:, ~bundle.masks[place].searchable(keys.shape[1])] = _DONE
        # For a few queries, another round costs more than some further rows do.
        wanted = first = heaps.k + (_SPARE_ROWS if len(keys) <= _FEW_QUERIES else 1)
        may_crowd = False
        while (is_open := keys <= heaps.bars()[part, None]).any() and not heaps.is_stopped:
            if may_crowd and _CROWD * np.count_nonzero(is_open) > keys.size:
                keys, may_crowd = keys | distance_keys(), False
                continue
            chosen = _lowest(keys, is_open, wanted)
            keys[chosen] = _DONE
            self._check(
                bundle.table[place : place + 1],
                np.argwhere(chosen.T) + np.array([0, part.start]),
                queries,
                work,
            )
            wanted, may_crowd = 8 * wanted, self.ranking == VOTES and wanted == first

    def _check(self, record: NDArray[np.void], pairs: Integers, queries: Values, work: Work) -> None:
        cells, kind = queries.view(np.uint8), VALUE_TYPES.index(queries.dtype)

        def check(share: slice) -> None:
            scratch = SCRATCH.for_rows(self.metric.shape[1])
            for first in range(share.start, share.stop, _MOST_CHECKS):
                some = np.ascontiguousarray(pairs[first : min(first + _MOST_CHECKS, share.stop)])
                sums = np.zeros((len(some), 2, LANES))
                scanning.check_pairs(
                    record, some, cells, kind, self.metric, self.ranking, work.heaps.state, sums, scratch
                )

        work.share(check, len(pairs), queries.shape[1])


def _lowest(keys: Integers, is_open: Flags, wanted: int) -> Flags:
    """Choose each query's open rows with the `wanted` lowest keys, and a few that tie with them."""
    if wanted >= keys.shape[1]:
        return is_open
    chosen: Flags = is_open & (keys <= np.partition(keys, wanted - 1, axis=1)[:, wanted - 1, None])
    if np.count_nonzero(chosen) > 2 * wanted * len(keys):
        chosen &= chosen.cumsum(axis=1) <= 2 * wanted
    return chosen
