"""Plain queries straight into the kernel's form. A reader would take far longer than one search does.

Whatever needs judgement or a message, such as text among numbers or an infinity, is left to the reader.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.native.simd import aligned
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.kernels.layout import VALUE_TYPES
from minicolumn.vectors.loading import padded
from minicolumn.vectors.postings import WIDE

_WORTH_ALIGNING = 512  # cells
_PIECE_CELLS = 2**15  # whose flags stay in the processor's cache
_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, type(None)}


@dataclass(frozen=True)
class Borrowed:
    """A user's own array of long rows with no gaps, as probes. A copy would cost half as much as their scan."""

    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice, /) -> "Borrowed":
        return Borrowed(self.values[part])


class Shortcuts:
    def __init__(self, codec: VectorCodec) -> None:
        schema = codec.schema
        self._features = list(schema.features)
        self._settled = len(schema.kinds) == len(self._features) > 0
        self._texts = [place for place, name in enumerate(self._features) if schema.kinds.get(name) == "text"]
        places = np.array([codec.numbers[name] for name in self._features], np.int64)
        is_in_order = bool((places == np.arange(len(places))).all())
        self._places: slice | Integers = slice(0, len(places)) if is_in_order else places
        self._may_borrow = is_in_order and self._settled and not self._texts and len(places) > WIDE

    def queries(self, data: Any, most: int) -> Reals | None:
        """Give an array, or lists of cells in the order of the features, as (query, feature) padded with NaN."""
        if type(data) is np.ndarray:
            return None if self._texts or data.size > most * len(self._features) else self._from_array(data)
        return self._from_cells([list(row) for row in data]) if len(data) <= most else None

    def borrowed(self, data: NDArray[Any]) -> Borrowed | None:
        count = len(self._features)
        if not (
            self._may_borrow
            and data.dtype in VALUE_TYPES
            and data.flags.carray
            and data.shape[1:] == (count,)
        ):
            return None
        cells = data.ravel()
        pieces = (cells[first : first + _PIECE_CELLS] for first in range(0, len(cells), _PIECE_CELLS))
        return Borrowed(data) if all(np.isfinite(piece).all() for piece in pieces) else None

    def _from_cells(self, rows: list[list[Any]]) -> Reals | None:
        for row in rows if self._texts else ():
            present = [place for place in self._texts if row[place] is not None]
            if not all(type(row[p]) is str and row[p] and row[p].isprintable() for p in present):
                return None
            for place, hashed in zip(
                present, cells.hash_texts([row[p].encode() for p in present]), strict=True
            ):
                row[place] = hashed
        if not all(_NUMBERS.issuperset(map(type, row)) for row in rows):
            return None
        try:
            return self._from_array(np.array(rows, np.float64), largest=2.0**53)
        except OverflowError:
            return None

    def _from_array(self, data: NDArray[Any], largest: float = np.inf) -> Reals | None:
        count = len(self._features)
        is_real = data.dtype.kind in "fiub" and data.itemsize <= 8
        if not (self._settled and is_real and data.ndim in (1, 2) and data.shape[-1] == count and data.size):
            return None
        shape = data.size // count, padded(count)
        queries = np.empty(shape) if data.size < _WORTH_ALIGNING else aligned(shape, np.float64)
        queries[:, count:] = np.nan
        queries[:, self._places] = data
        if data.dtype.kind != "f":
            if data.itemsize < 8:
                return queries
            largest = 2.0**53  # beyond it, float64 rounds integers
        if largest == np.inf:
            return None if np.count_nonzero(np.isinf(queries)) else queries
        return None if np.count_nonzero(np.abs(queries) >= largest) else queries
