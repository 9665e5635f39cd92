"""The blocks in which a segment keeps the values of its distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.index import packing
from minicolumn.index.loader import Loader
from minicolumn.native.simd import aligned
from minicolumn.store.segments import Segment

BLOCK_ROWS = 512


@dataclass(frozen=True)
class StoredValues:
    segment: Segment

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds all the values."""
        return np.dtype(str(self.segment.meta.details["type"]))

    def read(self, loader: Loader, numbers: Integers | None = None) -> list[bytes]:
        """Read some blocks, or all."""
        every = range(-(-self.segment.meta.distinct // BLOCK_ROWS))
        return loader.blocks(self.segment, "values", every if numbers is None else numbers.tolist())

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
