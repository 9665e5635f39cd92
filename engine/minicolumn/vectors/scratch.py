"""The scratch memory of the kernels that search."""

import threading

import numpy as np
from numpy.typing import NDArray

from minicolumn.vectors.kernels.layout import scratch_size

_BYTES = 2**24  # far more than one pair needs in the widest table with postings; few searches touch it all


class _Scratch(threading.local):
    """Each thread keeps its own, since fresh pages can cost as much as a batch of queries does."""

    def __init__(self) -> None:
        self.memory = np.empty(_BYTES, np.uint8)

    def for_rows(self, width: int) -> NDArray[np.uint8]:
        """Give memory for checking rows, which may be far longer than those that have postings."""
        size = scratch_size(width, 0)
        return self.memory if size <= _BYTES else np.empty(size, np.uint8)


SCRATCH = _Scratch()
