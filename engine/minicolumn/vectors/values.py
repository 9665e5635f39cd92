"""The blocks in which a segment keeps the values of its distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import packing
from minicolumn.index.loader import Loader
from minicolumn.index.places import groups
from minicolumn.native.simd import aligned
from minicolumn.store.segments import Segment

_USUAL_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 512, 128
_SHORT_BLOCKS = range(
    32, 257
)  # features. Narrower blocks are small anyway, and wider ones pay for each column.


def block_rows_for(features: int) -> int:
    """Tell how many rows a new block gets. A search with no values in memory reads a whole one for each candidate."""
    return _FEWEST_BLOCK_ROWS if features in _SHORT_BLOCKS else _USUAL_BLOCK_ROWS


@dataclass(frozen=True)
class StoredValues:
    segment: Segment

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds all the values."""
        return np.dtype(str(self.segment.meta.details["type"]))

    @property
    def block_rows(self) -> int:
        return int(self.segment.meta.details.get("block_rows", _USUAL_BLOCK_ROWS))

    def read(self, loader: Loader, numbers: Integers | None = None) -> list[bytes]:
        """Read some blocks, or all."""
        every = range(-(-self.segment.meta.distinct // self.block_rows))
        return loader.blocks(self.segment, "values", every if numbers is None else numbers.tolist())

    def picked(self, loader: Loader, distinct: Integers, features: Integers) -> Reals:
        """Give some features of the rows at some positions as (feature, row). Only one block is unpacked at a time."""
        by_block = dict(groups(distinct // self.block_rows))
        columns, order = np.empty((len(features), len(distinct))), np.empty(len(distinct), np.int64)
        first = 0
        for block, own in zip(self.read(loader, np.array(list(by_block))), by_block.values(), strict=True):
            end = first + len(own)
            columns[:, first:end] = packing.unpack(block)[features].take(
                distinct[own] % self.block_rows, axis=1
            )
            order[own], first = np.arange(first, end), end
        return columns if (np.diff(order) > 0).all() else columns.take(order, axis=1)

    def unpacked(self, blocks: Sequence[bytes], features: int) -> NDArray[Any]:
        """Give all blocks as one array of (row, feature)."""
        values, first = aligned((self.segment.meta.distinct, features), self.dtype), 0
        for block in map(packing.unpack, blocks):
            values[first : first + block.shape[1]] = block.T
            first += block.shape[1]
        return values


class HoldsValues:
    """A segment in the cache, whose values a reader may take in place of reading blocks."""

    values: NDArray[Any] | None = None  # the distinct rows as (row, feature), if they are in memory
