"""The scikit-learn classifier."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from minicolumn.arrays import Integers, Reals
from minicolumn.errors import InputError
from minicolumn.index.cells import text_of
from minicolumn.index.settings import VoteBy
from minicolumn.sklearn.base import ByFeature, IndexEstimator
from minicolumn.tasks.options import Voters
from minicolumn.vectors.matching import MatchingOptions


class MinicolumnClassifier(ClassifierMixin, IndexEstimator):  # type: ignore[misc]
    """Chooses a class among the best stored rows. It needs no scaling, one-hot encoding or imputing.

    `radius`, `within`, `voters` and `vote_by` are those of `Vectors.classify`. `weights` has one for each
    feature, or maps names or positions to them. With `tune`, `fit` picks what is not given.

    The rows live in memory, or in a new index of `database`, a path or URL. `index` is its name; by default
    each fit makes one up, so that clones never meet. Once fitted, `index_` is the index.
    """

    classes_: NDArray[Any]
    class_count_: Integers
    _role = "label"

    def __init__(
        self,
        radius: float | None = None,
        voters: Voters | None = None,
        *,
        vote_by: VoteBy | None = None,
        weights: ByFeature | None = None,
        within: float | ByFeature | None = None,
        tune: bool = False,
        database: str | os.PathLike[str] | None = None,
        index: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.radius, self.voters, self.vote_by = radius, voters, vote_by
        self.weights, self.within = weights, within
        self.tune, self.database, self.index, self.threads = tune, database, index, threads

    def fit(self, X: Any, y: Any) -> Self:
        """Store these rows in place of any that this object stored before."""
        self._learn(X, y, None, first=True)
        if self.tune:
            self._tune(adjust=self.voters is None and self.vote_by is None)  # either would set a blend aside
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Store more rows. The answers equal those of one `fit` on all, and new classes may come at any time."""
        self._learn(X, y, classes, first=not hasattr(self, "index_"))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row the class with the highest probability."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Reals:
        """Give each class's probability. Rows that match nothing go by distance alone, or else by class size."""
        check_is_fitted(self)
        rows = self._rows(X, first=False)
        shares = self._shares(rows, self._matching())
        if len(unknown := np.flatnonzero(~shares.any(axis=1))):
            shares[unknown] = self._shares(_safe_indexing(rows, unknown), self._matching_anything())
            shares[~shares.any(axis=1)] = self.class_count_ / self.class_count_.sum()
        return shares

    def _learn(self, X: Any, y: Any, classes: Any, first: bool) -> None:
        y = validate_data(clone(self), y=y)  # on the object itself, it would forget the features' names
        check_classification_targets(y)
        check_consistent_length(X, y)
        rows, (labels, codes) = self._rows(X, first), np.unique(y, return_inverse=True)
        known = [labels, *([] if first else [self.classes_]), *([] if classes is None else [classes])]
        classes = unique_labels(*known) if len(known) > 1 else labels
        counts = np.bincount(np.searchsorted(classes, labels)[codes], minlength=len(classes))
        if first:
            self._start(rows, labels=y)
        else:
            self.index_.add(rows, labels=y)
            counts[np.searchsorted(classes, self.classes_)] += self.class_count_
        self.classes_, self.class_count_ = classes, counts

    def _shares(self, rows: Any, matching: MatchingOptions) -> Reals:
        answer = self.index_.classify(rows, voters=self.voters, vote_by=self.vote_by, **matching)
        columns = {text_of(label): number for number, label in enumerate(self.classes_.tolist())}
        if new := [label for label in answer.classes.tolist() if text_of(label) not in columns]:
            raise InputError(f"The index has gained the class {new[0]!r} from elsewhere. Use partial_fit.")
        shares = np.zeros((len(answer), len(columns)))
        shares[:, [columns[text_of(label)] for label in answer.classes.tolist()]] = answer.scores
        # The winner of a tie gets the last bit, so that the highest share is always the prediction.
        top = shares.max(axis=1)
        for query in np.flatnonzero((top > 0) & ((shares >= top[:, None] - 1e-11).sum(axis=1) > 1)):
            shares[query, columns[text_of(answer.labels[query])]] = np.nextafter(top[query], 1)
        return shares
