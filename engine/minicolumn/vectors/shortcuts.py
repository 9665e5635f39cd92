"""Plain queries straight into the kernel's form. A reader would take far longer than one search does.

Whatever needs judgement or a message, such as text among numbers or an infinity, is left to the reader.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.index import cells
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.loading import padded

_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, type(None)}


class Shortcuts:
    def __init__(self, codec: VectorCodec) -> None:
        schema = codec.schema
        self._features = list(schema.features)
        self._settled = len(schema.kinds) == len(self._features) > 0
        self._texts = [place for place, name in enumerate(self._features) if schema.kinds.get(name) == "text"]
        places = np.array([codec.numbers[name] for name in self._features], np.int64)
        self._places: Any = slice(0, len(places)) if (places == np.arange(len(places))).all() else places

    def queries(self, data: Any, most: int) -> Reals | None:
        """Give an array, or lists of cells in the order of the features, as (query, feature) padded with NaN."""
        if type(data) is np.ndarray:
            return None if self._texts or data.size > most * len(self._features) else self._from_array(data)
        return self._from_cells([list(row) for row in data]) if len(data) <= most else None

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
        queries = np.empty((data.size // count, padded(count)))
        queries[:, count:] = np.nan
        queries[:, self._places] = data
        largest = largest if data.dtype.kind == "f" else 2.0**53  # beyond it, float64 rounds integers
        if largest == np.inf:
            return None if np.isinf(queries).any() else queries
        fits = np.fmax.reduce(queries, None) < largest and np.fmin.reduce(queries, None) > -largest
        return queries if fits else None
