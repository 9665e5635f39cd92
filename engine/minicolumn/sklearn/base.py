"""What all estimators share: the index that holds their rows, its pickling, and the search for neighbours."""

import os
import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from joblib.externals.loky.backend import reduction
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from minicolumn.arguments import require_count
from minicolumn.database import connect
from minicolumn.errors import ArgumentError
from minicolumn.passwords import SecretAddress, without_passwords
from minicolumn.store.addresses import backend_for
from minicolumn.vectors.index import Vectors
from minicolumn.vectors.matching import MatchingOptions

ByFeature = Mapping[str, float] | Mapping[int, float] | Sequence[float] | NDArray[np.number]

# joblib's worker processes need the password. Only the pickles that go through its pipes use this rule.
reduction.register(SecretAddress, lambda address: (SecretAddress, (str(address),)))


class IndexEstimator(BaseEstimator):  # type: ignore[misc]
    """Keeps the fitted rows in an index. A subclass sets the parameters below in its `__init__`."""

    radius: float | None
    weights: ByFeature | None
    within: float | ByFeature | None
    database: str | os.PathLike[str] | None
    index: str | None
    threads: int | None

    index_: Vectors
    _role: ClassVar[str | None] = None  # that `y` has in the index, if it is stored
    _name: str
    _label: str  # the name of the column that holds `y`
    _address: str | None

    def kneighbors(self, X: Any = None, n_neighbors: int = 15, return_distance: bool = True) -> Any:
        """Give the distances and numbers of the best rows, most votes first, and inf and -1 where too few match.

        Without `X`, it gives those of each stored row, apart from itself.
        """
        check_is_fitted(self)
        k = require_count(n_neighbors, "n_neighbors")
        if X is None:
            own = np.arange(len(self.index_))
            hits = self.index_.query(like=own, k=k + 1, **self._matching())
            order = np.argsort(hits.rows == own[:, None], axis=1, kind="stable")[:, :k]
            found = np.take_along_axis(hits.distances, order, 1), np.take_along_axis(hits.rows, order, 1)
        else:
            hits = self.index_.query(self._rows(X, first=False), k, **self._matching())
            found = hits.distances, np.array(hits.rows)
        return found if return_distance else found[1]

    def __sklearn_tags__(self) -> Tags:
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
            state["_tuned"] = index.dump_defaults()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored, tuned = state.pop("_stored", None), state.pop("_tuned", None)
        super().__setstate__(state)
        self.database = self.database  # an older pickle may hold a password as plain text
        if stored is not None:
            db = connect(":memory:", threads=self.threads)
            text = [field.name for field in stored.schema if "string" in str(field.type)]
            self.index_ = db.create_vectors(
                self._name, text=set(text) - {self._label}, **self._roles(self._label)
            )
            self.index_.add(stored)
            if tuned:
                self.index_.load_defaults(tuned)
        elif "_name" in state:
            self.index_ = connect(self._address or "", threads=self.threads).index(self._name, kind="vectors")

    def _roles(self, column: str) -> dict[str, str]:
        return {} if self._role is None else {self._role: column}

    def _start(self, rows: Any, **answers: Any) -> None:
        """Make a new index of these rows. `answers` are the keywords with which `add` takes `y`."""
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
        index = db.create_vectors(name, **self._roles(label))
        try:
            index.add(rows, **answers)
        except BaseException:
            db.drop(name)
            raise
        self.index_, self._name, self._label = index, name, label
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

    def _matching(self) -> MatchingOptions:
        within = self._by_name(self.within) if np.iterable(self.within) else self.within
        weights = None if self.weights is None else self._by_name(self.weights)
        return {"radius": self.radius, "within": within, "weights": weights}

    def _matching_anything(self) -> MatchingOptions:
        """Give the options under which every number is near enough for a vote."""
        return {**self._matching(), "radius": None, "within": sys.float_info.max / 2}

    def _tune(self, adjust: bool) -> None:
        """Tune the index. A radius or a tolerance is for votes, so either keeps the measure to those."""
        is_by_votes = self.radius is not None or self.within is not None
        self.index_.tune(measure="votes" if is_by_votes else None, adjust=adjust)

    def _by_name(self, given: Any) -> dict[str, float]:
        names = [feature.name for feature in self.index_.features]
        if isinstance(given, Mapping):
            places = dict(enumerate(names))
            return {str(places.get(key, key)): value for key, value in given.items()}
        if np.shape(given) != (len(names),):
            raise ArgumentError(
                f"Give one value for each of the {len(names)} features, or a dict by feature."
            )
        return dict(zip(names, given, strict=True))
