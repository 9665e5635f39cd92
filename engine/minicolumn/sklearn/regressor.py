"""The scikit-learn regressor."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from minicolumn.arrays import Reals
from minicolumn.index.settings import VoteBy
from minicolumn.sklearn.base import ByFeature, IndexEstimator
from minicolumn.vectors.matching import MatchingOptions


class MinicolumnRegressor(RegressorMixin, IndexEstimator):  # type: ignore[misc]
    """Estimates a number from the best stored rows. It needs no scaling, one-hot encoding or imputing.

    `voters`, `vote_by` and `adjust` are those of `Vectors.predict`. The other parameters are those of
    `MinicolumnClassifier`.
    """

    _role = "target"
    _total: float  # of all targets
    _count: int

    def __init__(
        self,
        radius: float | None = None,
        voters: int | None = None,
        *,
        vote_by: VoteBy | None = None,
        adjust: bool = True,
        weights: ByFeature | None = None,
        within: float | ByFeature | None = None,
        tune: bool = False,
        database: str | os.PathLike[str] | None = None,
        index: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.radius, self.voters, self.vote_by, self.adjust = radius, voters, vote_by, adjust
        self.weights, self.within = weights, within
        self.tune, self.database, self.index, self.threads = tune, database, index, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Store these rows in place of any that this object stored before."""
        self._learn(X, y, first=True)
        if self.tune:
            self._tune(adjust=self.adjust)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Store more rows. They count at once."""
        self._learn(X, y, first=not hasattr(self, "index_"))
        return self

    def predict(self, X: Any) -> Reals:
        """Give each row's estimate. Rows that match nothing go by distance alone, or else get the mean."""
        return np.array(self._estimates(X, ranges=False)[:, 0])

    def predict_interval(self, X: Any) -> Reals:
        """Give the low and the high end of the range that holds four of five true values, as (rows, 2)."""
        return self._estimates(X, ranges=True)[:, 1:]

    def _learn(self, X: Any, y: Any, first: bool) -> None:
        # On the object itself, it would forget the features' names.
        y = np.asarray(validate_data(clone(self), y=y, y_numeric=True), np.float64)
        check_consistent_length(X, y)
        rows = self._rows(X, first)
        if first:
            self._start(rows, targets=y)
            self._total, self._count = 0.0, 0
        else:
            self.index_.add(rows, targets=y)
        self._total, self._count = self._total + float(y.sum()), self._count + len(y)

    def _estimates(self, X: Any, ranges: bool) -> Reals:
        check_is_fitted(self)

        def estimated(rows: Any, matching: MatchingOptions) -> Reals:
            guess = self.index_.predict(
                rows, voters=self.voters, vote_by=self.vote_by, adjust=self.adjust, ranges=ranges, **matching
            )
            return np.column_stack([guess.values, guess.low, guess.high])

        found = estimated(rows := self._rows(X, first=False), self._matching())
        if len(unknown := np.flatnonzero(np.isnan(found[:, 0]))):
            found[unknown] = estimated(_safe_indexing(rows, unknown), self._matching_anything())
            found[np.isnan(found[:, 0]), 0] = self._total / self._count
        return found
