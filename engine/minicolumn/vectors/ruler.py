"""Common units for all features, in which rows are ordered by likeness."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Reals
from minicolumn.vectors.spreads import middles_and_spreads

Singles = NDArray[np.float32]

FAR = 3.0  # in spreads; a wider gap counts no more, so that outliers choose no split
TIE_BREAK = np.float32(1e-3)  # the share that the second best feature has in a split
_FARTHEST = 1e4


class Ruler:
    def __init__(self, sample: Reals, is_text: Flags) -> None:
        """`sample` is (feature, row)."""
        self._sample, self._is_text = sample, is_text
        self._middles, self._spreads = middles_and_spreads(sample)
        self.caps: Singles = np.where(is_text, 1, FAR).astype(
            np.float32
        )  # the widest gap of each that counts

    def standard(self, feature: int, values: Reals) -> Singles:
        """Give cells in spreads from their median. Texts are numbered, and missing cells lie below all others."""
        with np.errstate(all="ignore"):
            if self._is_text[feature]:
                cells = np.searchsorted(np.unique(self._sample[feature]), values).astype(np.float32)
            elif spread := self._spreads[feature]:
                cells = ((values - self._middles[feature]) / spread).astype(np.float32)
                cells.clip(-_FARTHEST, _FARTHEST, out=cells)
            else:
                cells = np.float32(FAR) * (values != self._middles[feature])
        cells[cells != cells] = -2 * FAR
        return cells
