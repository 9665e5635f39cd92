"""How well the probabilities of one class rank some rows, and how true they are."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags, Reals
from minicolumn.tasks.evaluating import metrics

_BANDS = 10


class RiskScores:
    """Its arrays go by the distinct probabilities, from the highest. Each is taken as a threshold."""

    def __init__(self, is_positive: Flags, probabilities: Reals) -> None:
        """Both positive and negative rows must occur."""
        self.auc = float(metrics.auc(is_positive, probabilities).mean())
        falling, levels = np.unique(-probabilities.round(12), return_inverse=True)
        self.thresholds = -falling + 0.0
        self._flagged, self._found = np.bincount(levels).cumsum(), np.bincount(levels, is_positive).cumsum()
        self.precision, self.recall = self._found / self._flagged, self._found / self._found[-1]
        self.false_alarms = (self._flagged - self._found) / (self._flagged[-1] - self._found[-1])
        self.average_precision = float(np.diff(self.recall, prepend=0) @ self.precision)
        self.share = float(self.precision[-1])

    @cached_property
    def bands(self) -> pa.Table:
        """A record for each tenth of the rows, from the likeliest. Rows of equal probability stay together."""
        ends = np.unique(
            np.searchsorted(self._flagged, np.arange(1, _BANDS + 1) * self._flagged[-1] // _BANDS)
        )
        expected = (np.diff(self._flagged, prepend=0) * self.thresholds).cumsum()
        rows, found, expected = (
            np.diff(sums[ends], prepend=0) for sums in (self._flagged, self._found, expected)
        )
        return pa.table(
            {
                "threshold": self.thresholds[ends],
                "rows": rows,
                "probability": expected / rows,
                "observed": found / rows,
                "precision": self.precision[ends],
                "recall": self.recall[ends],
            }
        )
