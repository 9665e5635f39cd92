"""Running a query on this process's threads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.reader import Reader
from minicolumn.native.heaps import Heaps
from minicolumn.search.bundles import ALL_SEGMENTS, Share
from minicolumn.search.itinerary import itinerary
from minicolumn.search.measure import AnyMeasure, Sliceable
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.query import Executor, Query

SLICE = 2048  # probes that a kernel takes at once
_BYTES_A_TIE = 1024  # of the budget; counting a tied voter takes several copies of it
_FEWEST_TIES, _MOST_TIES = 2**16, 2**21  # that are in memory at once, unless a single probe has more


class _Slice(NamedTuple):
    probes: Sliceable
    totals: Integers
    heaps: Heaps


@dataclass(frozen=True)
class LocalExecutor:
    once: bool = False  # no further call is likely, so read no more than this one needs
    share: Share = ALL_SEGMENTS

    def run(self, reader: Reader, query: Query) -> Iterator[Neighbours]:
        count = len(query.probes)
        if not (query.ties and count):
            yield _finished(query, self._searched(reader, query, 0))
            return
        # Nobody knows how many ties there will be, so each part is sized by the one before it.
        most = min(max(reader.loader.cache.budget // _BYTES_A_TIE, _FEWEST_TIES), _MOST_TIES)
        first, size, room = 0, SLICE, min(1024 + 512 * count, most)
        while first < count:
            part = query.part(first, first + size)
            slices = self._searched(reader, part, room)
            needed = max(each.heaps.ties_needed() for each in slices)
            if needed <= room:
                yield _finished(part, slices)
                first += len(part.probes)
            size = max(most * len(slices[0].probes) // (2 * needed + SLICE), 1)
            room = max(most // -(-size // SLICE), 2 * needed if size == 1 else 0)

    def _searched(self, reader: Reader, query: Query, tie_room: int) -> list[_Slice]:
        """Search each bundle with all slices, so that a segment is read once even if it cannot stay cached."""
        measure, k, slices = query.measure, max(min(query.k, reader.row_count), 1), []
        for first in range(0, max(len(query.probes), 1), SLICE):
            part = query.part(first, first + SLICE)
            totals = measure.totals(part.probes)
            heaps = Heaps(len(totals), k, tie_room, measure.bars(totals), part.exclude, measure.minor_limit)
            slices.append(_Slice(part.probes, totals, heaps))
        promising = partial(_promising, measure, slices)
        bundles = itinerary(reader, measure.form, query.filter, self.share, promising, self.once)
        for bundle in bundles if len(query.probes) else ():
            for each in slices:
                measure.run(reader.loader, bundle, each.probes, each.heaps, self.once)
        return slices


LOCAL = LocalExecutor()


def search(reader: Reader, query: Query, executor: Executor = LOCAL) -> Neighbours:
    """Find the neighbours of all of a query's probes."""
    return Neighbours.joined(list(executor.run(reader, query)))


def _promising(measure: AnyMeasure, slices: list[_Slice], boxes: Reals, most: int) -> Flags:
    """Tell which boxes can still win, and are among the `most` best for some probe."""
    wanted = np.zeros(len(boxes), bool)
    for each in slices:
        keys = measure.box_keys(boxes, each.probes)
        is_open = keys <= each.heaps.bars()[:, None]
        if most >= len(boxes) or not is_open.any():
            wanted |= is_open.any(axis=0)
        else:
            best = np.argpartition(keys, most, axis=1)[:, :most]
            wanted[best[np.take_along_axis(is_open, best, axis=1)]] = True
    return wanted


def _finished(query: Query, slices: list[_Slice]) -> Neighbours:
    return Neighbours.joined(
        [
            Neighbours.of(heaps.finish(), heaps.ties() if query.ties else None, totals)
            for _, totals, heaps in slices
        ]
    )
