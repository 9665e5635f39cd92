"""Common units for all features, in which rows are ordered by likeness."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.vectors.spreads import middles_and_spreads

Singles = NDArray[np.float32]

FAR = 3.0  # in spreads; a wider gap counts no more, so that outliers choose no split
TIE_BREAK = np.float32(1e-3)  # the share that the second best feature has in a split
_FARTHEST, _NO_SPREAD = 1e4, 1e-300


class StandardUnits:
    def __init__(self, sample: Reals, is_text: Flags) -> None:
        """`sample` is (feature, row)."""
        self._texts = {int(feature): np.unique(sample[feature]) for feature in np.flatnonzero(is_text)}
        self._middles, spreads = middles_and_spreads(sample)
        self._spreads, self._limits = (
            np.where(spreads, spreads, _NO_SPREAD),
            np.where(spreads, _FARTHEST, FAR),
        )
        self.caps: Singles = np.where(is_text, 1, FAR).astype(np.float32)  # the widest gap that counts

    def standard(self, features: Integers, values: Reals) -> Reals:
        """Give cells in spreads from their median. Texts are numbered, and missing cells lie below all others.

        `values[i]` are cells of the feature `features[i]`.
        """
        with np.errstate(all="ignore"):
            cells: Reals = values - self._middles[features, None]
            cells /= self._spreads[features, None]
        cells.clip(-self._limits[features, None], self._limits[features, None], out=cells)
        for feature in self._texts.keys() & features.tolist() if self._texts else ():
            cells[features == feature] = np.searchsorted(self._texts[feature], values[features == feature])
        cells[cells != cells] = -2 * FAR
        return cells
