"""The trend among a query's voters: how their amounts change with each feature. It needs no training.

It is a weighted ridge regression on the gaps to the query. Conjugate gradients solve it, since they form no
matrix of features by features, and so stay cheap in a wide table.
"""

import math

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import helper, kernel
from minicolumn.tasks.voting.features import Features

_WIDEST_GAP = 4.0  # in spreads, so that a wild cell cannot tilt the trend
_FARTHEST = 3.0  # that the trend moves an estimate, in standard deviations of the voters' amounts
_TOLERANCE = 1e-12  # of the squared residual, relative to the first


def gaps(features: Features, asked: Reals, stored: Reals, queries: Integers, rows: Integers) -> Reals:
    """Give how far each stored cell lies above its query's: 1 for another text, and 0 if either is missing.

    Features of more weight get longer gaps, so the ridge holds their slopes back less.
    """
    weights, found = features.weights, np.empty((len(queries), asked.shape[1]))
    typical = (weights**2).sum() / weights.sum() if weights.any() else 1
    asked = np.ascontiguousarray(asked)
    _gaps(asked, stored, queries, rows, features.spreads, np.sqrt(weights / typical), found)
    return found


def slopes(
    gaps: Reals, queries: Integers, shares: Reals, amounts: Reals, scatter: Reals, ridge: float
) -> Reals:
    """Give each query's slopes, as (query, feature). `scatter` is the standard deviation of its voters' amounts."""
    found = np.zeros((len(scatter), gaps.shape[1]))
    starts = np.searchsorted(queries, np.arange(len(scatter) + 1))
    _fit(gaps, starts, shares, amounts, scatter, ridge, np.empty((4, gaps.shape[1])), found)
    return found


def tilts(gaps: Reals, queries: Integers, shares: Reals, count: int, ridge: float) -> Reals:
    """Give the part of its share that each voter gains if the trend is followed, whatever the amounts are."""
    found, starts = np.empty(len(queries)), np.searchsorted(queries, np.arange(count + 1))
    _tilt(gaps, starts, shares, ridge, np.empty((5, gaps.shape[1])), found)
    return found


@kernel
def _gaps(
    asked: Reals,
    stored: Reals,
    queries: Integers,
    rows: Integers,
    spreads: Reals,
    scales: Reals,
    found: Reals,
) -> None:
    for entry in range(len(queries)):
        query, row, gaps = asked[queries[entry]], stored[rows[entry]], found[entry]
        for feature in range(len(gaps)):
            gap = row[feature] - query[feature]
            if spreads[feature] > 0:
                size = min(max(gap / spreads[feature], -_WIDEST_GAP), _WIDEST_GAP)
            else:
                size = 1.0 if gap != 0 else 0.0
            gaps[feature] = size * scales[feature] if gap == gap else 0.0


@kernel
def _fit(
    gaps: Reals,
    starts: Integers,
    shares: Reals,
    amounts: Reals,
    scatter: Reals,
    ridge: float,
    scratch: Reals,
    found: Reals,
) -> None:
    centre, residual = scratch[0], scratch[1]
    for query in range(len(found)):
        if not 0 < scatter[query] < math.inf:
            continue
        first, end, slopes = starts[query], starts[query + 1], found[query]
        mean = _dot(shares[first:end], amounts[first:end])
        _begin(gaps[first:end], shares[first:end], scratch)
        for entry in range(first, end):
            _add(residual, shares[entry] * (amounts[entry] - mean) / scatter[query], gaps[entry])
        _solve(gaps[first:end], shares[first:end], ridge, scratch, slopes)
        factor = scatter[query] / max(abs(_dot(centre, slopes)) / _FARTHEST, 1.0)
        for feature in range(len(slopes)):
            slopes[feature] *= factor


@kernel
def _tilt(gaps: Reals, starts: Integers, shares: Reals, ridge: float, scratch: Reals, found: Reals) -> None:
    centre, residual, solution = scratch[0], scratch[1], scratch[4]
    for query in range(len(starts) - 1):
        first, end = starts[query], starts[query + 1]
        _begin(gaps[first:end], shares[first:end], scratch)
        _add(residual, 1.0, centre)
        _solve(gaps[first:end], shares[first:end], ridge, scratch, solution)
        middle = _dot(centre, solution)
        for entry in range(first, end):
            found[entry] = middle - _dot(gaps[entry], solution)


@helper
def _begin(gaps: Reals, shares: Reals, scratch: Reals) -> None:
    """Clear the scratch, and put the voters' mean gap in its first row."""
    for row in range(len(scratch)):
        for feature in range(scratch.shape[1]):
            scratch[row, feature] = 0.0
    for entry in range(len(shares)):
        _add(scratch[0], shares[entry], gaps[entry])


@helper
def _solve(gaps: Reals, shares: Reals, ridge: float, scratch: Reals, solution: Reals) -> None:
    """Add to `solution` the vector that the gaps' covariance plus the ridge turns into the scratch's second row."""
    centre, residual, direction, image = scratch[0], scratch[1], scratch[2], scratch[3]
    left = earlier = _dot(residual, residual)
    enough = _TOLERANCE * left + 1e-24
    for _ in range(2 * len(solution) + 8):
        if left <= enough:
            break
        for feature in range(len(solution)):
            direction[feature] = residual[feature] + left / earlier * direction[feature]
            image[feature] = ridge * direction[feature]
        middle = _dot(centre, direction)
        for entry in range(len(shares)):
            _add(image, shares[entry] * (_dot(gaps[entry], direction) - middle), gaps[entry])
        step = left / _dot(direction, image)
        _add(solution, step, direction)
        _add(residual, -step, image)
        earlier, left = left, _dot(residual, residual)


@helper
def _dot(one: Reals, other: Reals) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * other[place]
    return total


@helper
def _add(total: Reals, factor: float, vector: Reals) -> None:
    for place in range(len(total)):
        total[place] += factor * vector[place]
