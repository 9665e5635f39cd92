"""Which rows have the very same features as a stored row. Those make any accuracy look better."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from minicolumn.arrays import Hashes, Integers
from minicolumn.formats.arrays import is_list, whole
from minicolumn.index import cells
from minicolumn.index.reader import View
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.store.segments import SegmentRecord


class Duplicates:
    """The hashes of the stored rows that meet some conditions."""

    def __init__(self, view: View, conditions: Sequence[Condition]) -> None:
        self._features = view.snapshot.schema.features
        self._by_segment = [
            view.cached(segment, "row hashes", partial(self._of_segment, view, segment))
            for segment in view.snapshot.segments
        ]
        passing = (
            hashes[filters.passing(view, segment, conditions)]
            for hashes, segment in zip(self._by_segment, view.snapshot.segments, strict=True)
        )
        self._sorted = np.sort(np.concatenate([np.empty(0, np.uint64), *passing]))

    def among_stored(self, places: Integers) -> int:
        """How many of the rows at these places equal another."""
        starts = np.cumsum([0, *map(len, self._by_segment)])
        return self._count(np.concatenate(self._by_segment)[starts[places >> 32] + (places & 0xFFFF)], 2)

    def among_new(self, table: Any) -> int:
        return self._count(self._hashes(table), 1)

    def _count(self, hashes: Hashes, least: int) -> int:
        copies = np.searchsorted(self._sorted, hashes, "right") - np.searchsorted(self._sorted, hashes)
        return int((copies >= least).sum())

    def _of_segment(self, view: View, segment: SegmentRecord) -> Hashes:
        return self._hashes(view.table(segment, np.arange(segment.row_count), self._features))

    def _hashes(self, table: Any) -> Hashes:
        hashes = np.zeros(len(table), np.uint64)
        for name in self._features:
            hashes = _mixed(hashes + _cell_hashes(whole(table[name])))
        return hashes


def _cell_hashes(column: Any) -> Hashes:
    if not is_list(column.type):
        numbers = cells.to_numbers(column)
        return np.where(numbers == numbers, numbers + 0.0, np.inf).view(np.uint64)
    # A sum, because a set has no order. Repeated text counts once.
    items = column.flatten()
    owners, hashes = pc.list_parent_indices(column).to_numpy(), _mixed(_cell_hashes(items) + np.uint64(1))
    if cells.kind_of(items.type) == "text":
        distinct = np.unique(hashes + owners.astype(np.uint64), return_index=True)[1]
        owners, hashes = owners[distinct], hashes[distinct]
    sums = np.zeros(len(column), np.uint64)
    np.add.at(sums, owners, hashes)
    return sums


def _mixed(bits: Hashes) -> Hashes:
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
