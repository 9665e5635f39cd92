"""minicolumn in the place of scikit-learn's search for neighbours."""

import os
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from minicolumn.arguments import require_count, require_size
from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError
from minicolumn.index.settings import MeasureName
from minicolumn.sklearn.base import ByFeature, IndexEstimator
from minicolumn.vectors.matching import MatchingOptions

Graph: TypeAlias = sparse.csr_matrix | sparse.csr_array

_MEASURES: dict[str, MeasureName] = {
    "euclidean": "l2",
    "l2": "l2",
    "manhattan": "l1",
    "cityblock": "l1",
    "l1": "l1",
}
_FIRST_K, _FIRST_QUERIES = 32, 256  # of a search by radius
_ENTRIES = 2**20  # queries times k, at once


class MinicolumnNeighbors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, IndexEstimator):  # type: ignore[misc]
    """Stands in for `NearestNeighbors` and `KNeighborsTransformer`, and finds the same neighbours.

    `n_neighbors`, `radius`, `mode`, `metric` and `p` mean what they do there. The metric is Euclidean or
    Manhattan. With `n_neighbors=None`, `transform` goes by `radius`, as `RadiusNeighborsTransformer` does.
    Of equally near rows, the first comes first.

    Rows may hold text and missing cells. `scale=True` measures each feature in its spreads. `weights`,
    `database`, `index` and `threads` are as in `MinicolumnClassifier`.
    """

    n_samples_fit_: int

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        radius: float = 1.0,
        mode: str = "distance",
        metric: str = "minkowski",
        p: float = 2,
        scale: bool = False,
        weights: ByFeature | None = None,
        database: str | os.PathLike[str] | None = None,
        index: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors, self.radius, self.mode = n_neighbors, radius, mode
        self.metric, self.p, self.scale, self.weights = metric, p, scale, weights
        self.database, self.index, self.threads = database, index, threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store these rows in place of any that this object stored before. `y` is not used."""
        self._measure()
        _is_distance(self.mode)
        self._start(self._rows(X, first=True))
        self.n_samples_fit_ = len(self.index_)
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Give the distances and numbers of each row's nearest stored rows.

        Without `X`, it gives those of each stored row, apart from itself.
        """
        check_is_fitted(self)
        k = require_count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k > (available := self.n_samples_fit_ - (X is None)):
            raise ArgumentError(
                f"n_neighbors is {k:,}, but there are only {available:,} rows to find "
                f"(n_samples_fit = {self.n_samples_fit_})."
            )
        return super().kneighbors(X, k, return_distance)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Give for each row an array of the distances, and one of the numbers, of the stored rows within `radius`.

        The nearest always come first. Without `X`, it asks about each stored row, apart from itself.
        """
        distances, rows, starts = self._within(X, radius)
        return (_split(distances, starts), _split(rows, starts)) if return_distance else _split(rows, starts)

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Graph:
        """Give what `kneighbors` finds as a sparse matrix, of ones or with `mode="distance"` of distances."""
        is_distance, (distances, rows) = _is_distance(mode), self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(is_distance, distances.ravel(), rows.ravel(), starts)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Graph:
        """Give what `radius_neighbors` finds as a sparse matrix, of ones or of distances."""
        return self._graph(_is_distance(mode), *self._within(X, radius))

    def transform(self, X: Any) -> Graph:
        """Give the graph of neighbours for an estimator with `metric="precomputed"`.

        A graph of distances has one more neighbour for each row, since a stored row finds itself.
        """
        if self.n_neighbors is None:
            return self.radius_neighbors_graph(X, mode=self.mode)
        k = require_count(self.n_neighbors, "n_neighbors") + _is_distance(self.mode)
        return self.kneighbors_graph(X, k, self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def _measure(self) -> MeasureName:
        if self.metric == "minkowski" and self.p in (1, 2):
            return "l1" if self.p == 1 else "l2"
        if self.metric == "minkowski" or not (isinstance(self.metric, str) and self.metric in _MEASURES):
            raise ArgumentError(
                f'metric must be "euclidean", "manhattan", or "minkowski" with p 1 or 2, not {self.metric!r:.60} '
                f"with p={self.p!r:.20}. For cosine distance, normalise the rows and use Euclidean."
            )
        return _MEASURES[self.metric]

    def _matching(self) -> MatchingOptions:
        weights = None if self.weights is None else self._by_name(self.weights)
        return {"measure": self._measure(), "scale": self.scale, "weights": weights}

    def _graph(self, is_distance: bool, distances: Reals, rows: Integers, starts: Integers) -> Graph:
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        values = distances if is_distance else np.ones(len(rows))
        return kind((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _within(self, X: Any, radius: float | None) -> tuple[Reals, Integers, Integers]:
        """Give the distances and numbers of the rows within a radius, and where those of each query start."""
        check_is_fitted(self)
        radius = require_size(self.radius if radius is None else radius, "radius")
        asked = None if X is None else self._rows(X, first=False)
        count = self.n_samples_fit_ if asked is None else len(asked)
        parts, starts = list(self._complete_answers(asked, count, radius)), np.zeros(count + 1, np.int64)
        for queries, sizes, _, _ in parts:
            starts[queries + 1] = sizes
        starts = np.cumsum(starts)
        distances, rows = np.empty(starts[-1]), np.empty(starts[-1], np.int64)
        for queries, sizes, their_distances, their_rows in parts:
            places = np.repeat(starts[queries + 1] - np.cumsum(sizes), sizes) + np.arange(len(their_rows))
            distances[places], rows[places] = their_distances, their_rows
        return distances, rows, starts

    def _complete_answers(
        self, asked: Any, count: int, radius: float
    ) -> Iterator[tuple[Integers, Integers, Reals, Integers]]:
        """Yield some queries, how many rows each has within the radius, and their distances and numbers.

        A search needs a k. Queries that fill it are asked again with a larger one, and each part of the queries
        starts with a k that would have done for most of the part before.
        """
        options, first, k = self._matching(), 0, _FIRST_K
        while first < count:
            queries = np.arange(
                first, min(first + (max(_ENTRIES // k, 1) if first else _FIRST_QUERIES), count)
            )
            first, sizes = first + len(queries), []
            while len(queries):
                k, unfinished = min(k, self.n_samples_fit_), []
                for part in np.array_split(queries, -(-len(queries) // max(_ENTRIES // k, 1))):
                    rows, like = (None, part) if asked is None else (_safe_indexing(asked, part), None)
                    hits = self.index_.query(rows, k, like=like, max_distance=radius, **options)
                    is_done = (hits.found < k) | (k == self.n_samples_fit_)
                    kept = (hits.rows >= 0) & is_done[:, None]
                    if asked is None:
                        kept &= hits.rows != part[:, None]
                    sizes.append(kept.sum(axis=1)[is_done])
                    unfinished.append(part[~is_done])
                    yield part[is_done], sizes[-1], hits.distances[kept], hits.rows[kept]
                queries, k = np.concatenate(unfinished), 4 * k
            k = max(int(1.25 * np.quantile(np.concatenate(sizes), 0.9)) + 2, _FIRST_K)


def _is_distance(mode: str) -> bool:
    if mode not in ("distance", "connectivity"):
        raise ArgumentError(f'mode must be "distance" or "connectivity", not {mode!r:.60}.')
    return mode == "distance"


def _split(values: Reals | Integers, starts: Integers) -> NDArray[np.object_]:
    bounds = starts.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, bounds, bounds[1:])), object, len(bounds) - 1)
