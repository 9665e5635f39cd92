"""minicolumn as a scikit-learn classifier."""

import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from minicolumn.arguments import require_count
from minicolumn.database import connect
from minicolumn.errors import ArgumentError, InputError, import_extra
from minicolumn.index.cells import text_of
from minicolumn.passwords import SecretAddress, without_passwords
from minicolumn.store.addresses import backend_for

import_extra("sklearn", "sklearn")

from joblib.externals.loky.backend import reduction  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, clone  # noqa: E402
from sklearn.utils import _safe_indexing, check_array, check_consistent_length  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, unique_labels  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["MinicolumnClassifier", "SecretAddress"]

# joblib's worker processes need the password. Only the pickles that go through its pipes use this rule.
reduction.register(SecretAddress, lambda address: (SecretAddress, (str(address),)))


class MinicolumnClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies by a vote of the best stored rows. It needs no scaling, one-hot encoding or imputing.

    `radius`, `within`, `voters` and `vote_by` are those of `Vectors.classify`. `weights` has one for each
    feature, or maps names or positions to them. With `tune`, `fit` picks what is not given.

    The rows live in memory, or in a new index of `database`, a path or URL. `index` is its name; by default
    each fit makes one up, so that clones never meet. Once fitted, `index_` is the index.
    """

    index_: Any
    classes_: NDArray[Any]
    class_count_: NDArray[np.int64]
    _name: str
    _label: str
    _address: str | None
    _tuned: dict[str, Any]

    def __init__(
        self,
        radius: float | None = None,
        voters: int | str | None = None,
        *,
        vote_by: str | None = None,
        weights: Any = None,
        within: Any = None,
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
            self.index_.tune()
            self._tuned = self.index_.defaults()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Store more rows. The answers equal those of one `fit` on all, and new classes may come at any time."""
        self._learn(X, y, classes, first=not hasattr(self, "index_"))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of the vote. Rows that match nothing go by distance alone, or else by class size."""
        check_is_fitted(self)
        rows = self._rows(X, first=False)
        shares = self._shares(rows, self._matching())
        if len(unknown := np.flatnonzero(~shares.any(axis=1))):
            anywhere = self._matching() | {"radius": None, "within": sys.float_info.max / 2}
            shares[unknown] = self._shares(_safe_indexing(rows, unknown), anywhere)
            shares[~shares.any(axis=1)] = self.class_count_ / self.class_count_.sum()
        return shares

    def kneighbors(self, X: Any = None, n_neighbors: int = 15, return_distance: bool = True) -> Any:
        """The distances and numbers of the best rows, by most votes first; inf and -1 where too few match.

        Without `X`, those of each stored row, apart from itself.
        """
        check_is_fitted(self)
        k = require_count(n_neighbors, "n_neighbors")
        if X is None:
            own = np.arange(len(self.index_))
            hits = self.index_.query(like=own, k=k + 1, **self._matching())
            order = np.argsort(hits.rows == own[:, None], axis=1, kind="stable")[:, :k]
            found = tuple(np.take_along_axis(part, order, axis=1) for part in (hits.distances, hits.rows))
        else:
            hits = self.index_.query(self._rows(X, first=False), k, **self._matching())
            found = hits.distances, np.array(hits.rows)
        return found if return_distance else found[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "index_")

    def __setattr__(self, name: str, value: object) -> None:
        # Pipelines and searches print and pickle the parameters themselves, so the value has to hide its password.
        if name in ("database", "_address") and isinstance(value, str | os.PathLike):
            address = os.fspath(value)
            if not isinstance(value, SecretAddress) and without_passwords(address) != address:
                value = SecretAddress(address)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Rows in memory go into the pickle. Of a database, only its address does, with no password."""
        state = dict(super().__getstate__())
        if (index := state.pop("index_", None)) is None:
            return state
        if self._address is None:
            state["_stored"] = index.get(np.arange(len(index))).remove_column(0)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = state.pop("_stored", None)
        super().__setstate__(state)
        self.database = self.database  # an older pickle may hold a password as plain text
        if stored is not None:
            db = connect(":memory:", threads=self.threads)
            text = [field.name for field in stored.schema if "string" in str(field.type)]
            self.index_ = db.create_vectors(self._name, label=self._label, text=set(text) - {self._label})
            self.index_.add(stored)
        elif "_name" in state:
            self.index_ = connect(self._address or "", threads=self.threads)[self._name]

    def _learn(self, X: Any, y: Any, classes: Any, first: bool) -> None:
        y = validate_data(clone(self), y=y)  # on the object itself, it would forget the features' names
        check_classification_targets(y)
        check_consistent_length(X, y)
        rows, (labels, codes) = self._rows(X, first), np.unique(y, return_inverse=True)
        known = [labels, *([] if first else [self.classes_]), *([] if classes is None else [classes])]
        classes = unique_labels(*known) if len(known) > 1 else labels
        counts = np.bincount(np.searchsorted(classes, labels)[codes], minlength=len(classes))
        if first:
            self._start(rows, y)
        else:
            self.index_.add(rows, labels=y)
            counts[np.searchsorted(classes, self.classes_)] += self.class_count_
        self.classes_, self.class_count_ = classes, counts

    def _start(self, rows: Any, y: Any) -> None:
        address = None if self.database in (None, ":memory:") else os.fspath(self.database or "")
        if address and "://" not in address:
            address = backend_for(address).address  # a pickle may be opened from another folder
        name, label = self.index or f"sklearn-{secrets.token_hex(6)}", "label"
        while label in {name.strip().casefold() for name in getattr(self, "feature_names_in_", ())}:
            label += "_"
        db = connect(address or ":memory:", threads=self.threads)
        if (
            self.__dict__.pop("index_", None)
            and (address, name) == (self._address, self._name)
            and name in db
        ):
            db.drop(name)
        index = db.create_vectors(name, label=label)
        try:
            index.add(rows, labels=y)
        except BaseException:
            db.drop(name)
            raise
        self.index_, self._name, self._label, self._tuned = index, name, label, {}
        self._address = address

    def _rows(self, X: Any, first: bool) -> Any:
        """Frames keep their columns' types, and arrays of objects may hold text."""
        if hasattr(X, "columns") and all(X.shape):
            validate_data(self, X, reset=first, skip_check_array=True)
            is_named = all(isinstance(name, str) for name in X.columns)
            return X if is_named and hasattr(self, "feature_names_in_") else np.asarray(X)
        rows = check_array(X, dtype=None, ensure_all_finite="allow-nan", estimator=self, input_name="X")
        validate_data(self, X, reset=first, skip_check_array=True)
        if rows.dtype == object and not any(isinstance(cell, str) for cell in rows.flat):
            with suppress(ValueError):
                return rows.astype(np.float64)
        return rows

    def _matching(self) -> dict[str, Any]:
        radius = self._tuned.get("radius") if self.radius is None else self.radius
        within = self._by_name(self.within) if np.iterable(self.within) else self.within
        if not isinstance(within, Mapping | None):
            radius = self.radius  # a tuned one would have no effect
        weights = self._tuned.get("weights", {}) | (
            {} if self.weights is None else self._by_name(self.weights)
        )
        return {"radius": radius, "within": within, "weights": weights}

    def _by_name(self, given: Any) -> dict[str, Any]:
        names = [feature.name for feature in self.index_.features]
        if isinstance(given, Mapping):
            places = dict(enumerate(names))
            return {str(places.get(key, key)): value for key, value in given.items()}
        if np.shape(given) != (len(names),):
            raise ArgumentError(
                f"Give one value for each of the {len(names)} features, or a dict by feature."
            )
        return dict(zip(names, given, strict=True))

    def _shares(self, rows: Any, matching: dict[str, Any]) -> NDArray[np.float64]:
        voters = self._tuned.get("voters") if self.voters is None else self.voters
        vote_by = self.vote_by or (None if voters == "top" else self._tuned.get("vote_by"))
        answer = self.index_.classify(rows, voters=voters, vote_by=vote_by, **matching)
        columns = {text_of(label): number for number, label in enumerate(self.classes_.tolist())}
        if new := [label for label in answer.classes.tolist() if text_of(label) not in columns]:
            raise InputError(f"The index has gained the class {new[0]!r} from elsewhere. Use partial_fit.")
        shares = np.zeros((len(answer), len(columns)))
        shares[:, [columns[text_of(label)] for label in answer.classes.tolist()]] = answer.scores
        # The winner of a tied vote gets the last bit, so that the highest share is always the prediction.
        top = shares.max(axis=1)
        for query in np.flatnonzero((top > 0) & ((shares >= top[:, None] - 1e-11).sum(axis=1) > 1)):
            shares[query, columns[text_of(answer.labels[query])]] = np.nextafter(top[query], 1)
        return shares
