"""Proposing feature weights under which a row's best rows share its label.

Each row picks one of its neighbours by a softmax of a smooth stand-in for the ranking, and gradient descent
makes a neighbour of its own class likely (neighbourhood components analysis). `tuning` judges the outcome.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.limits import MOST_WEIGHT
from minicolumn.vectors.trials import Setting, Trials

Costs = NDArray[np.float32]

_NEIGHBOURS = 64
_FEWEST_FEATURES, _MOST_FEATURES = 16, 512  # of a wide table, whose others are switched off at once
_MOST_CELLS = 2**24  # rows times neighbours times features
_BATCH, _STEPS, _RATE = 512, 60, 0.15
_PRIOR = 2.0  # pulls the logarithms together, as strongly as so many rows would
_FLOOR = 0.05  # under a row's likelihood, so that hopeless rows do not steer
_TYPICAL_WEIGHT = 6  # higher is finer, but a search takes longer with the sum of the weights
_MOST_TIES = 8  # rows that a query may expect to become indistinguishable from


def propose_weights(
    trials: Trials, rows: Integers, unseen: NDArray[np.bool_], radii: Sequence[float]
) -> Iterator[Reals]:
    """Real weights for each radius, from `rows` in random order. No label of an `unseen` row is used."""
    features = _telling_features(trials, rows)
    rows = rows[: _MOST_CELLS // (_NEIGHBOURS * len(features))]
    plain = trials.neighbours(Setting(), rows, _NEIGHBOURS)
    for radius in radii:
        neighbours, logs, weights = plain, None, np.zeros(len(trials.spreads))
        for again in (True, False):
            usable = (neighbours >= 0) & ~unseen[neighbours]
            costs = _neighbour_costs(trials, rows, neighbours, features, radius)
            logs = _descend(costs, usable, trials.classes[neighbours] == trials.classes[rows, None], logs)
            found = np.exp(logs[:-1])
            # Typical is the weight of the features that make up most of the differences between neighbours.
            shares = (found * costs.mean(axis=(0, 1))) ** 2 + 1e-12
            weights[features] = found * _TYPICAL_WEIGHT / np.exp(np.average(logs[:-1], weights=shares))
            if again:  # new weights bring new neighbours
                setting = Setting(radius, weights=whole_weights(trials, weights))
                neighbours = trials.neighbours(setting, rows, _NEIGHBOURS)
        yield weights


def whole_weights(trials: Trials, weights: Reals) -> tuple[int, ...]:
    """Features stay on where crowds of rows would otherwise tie, since all of those would have to vote."""
    whole = np.minimum(np.rint(weights), MOST_WEIGHT).astype(np.int64)
    if (weights[whole == 0] > 0).any():
        features, rows = np.flatnonzero(weights), trials.holdout.sample(2048)
        values = trials.values(rows, features)
        distinct = values[np.unique(_row_bytes(values), return_index=True)[1]]
        counts = np.unique(_row_bytes(distinct[:, whole[features] > 0]), return_counts=True)[1]
        if (counts * (counts - 1)).sum() * len(trials.holdout) > _MOST_TIES * len(distinct) * len(rows):
            whole = np.maximum(whole, weights > 0)
    return tuple((whole // np.gcd.reduce(whole)).tolist())


def _row_bytes(values: Reals) -> NDArray[np.void]:
    return np.ascontiguousarray(values).view(f"V{8 * values.shape[1]}").ravel()


def _costs(asked: Reals, stored: Reals, spreads: Reals, radius: float) -> Costs:
    """A smooth form of a missed vote, plus the distance, which counts for more under a wide radius."""
    slope = min(radius / 4, 1)
    with np.errstate(all="ignore"):
        gaps = np.abs(asked - stored)
        scaled = (gaps / np.where(spreads > 0, spreads, np.nan)).astype(np.float32)
    costs = np.minimum(scaled / (2 * radius), 1) + slope * np.minimum(scaled, 8)
    unlike = ((gaps != 0) & (asked == asked)) * np.float32(1 + slope)
    return np.asarray(np.where(costs == costs, costs, unlike), np.float32)


def _neighbour_costs(
    trials: Trials, rows: Integers, neighbours: Integers, features: Integers, radius: float
) -> Costs:
    """As (row, neighbour, feature)."""
    distinct, places = np.unique(np.maximum(neighbours, 0), return_inverse=True)
    asked, stored = trials.values(rows, features), trials.values(distinct, features)
    costs = np.empty((*neighbours.shape, len(features)), np.float32)
    size = 1 + 1024 // len(features)
    for first in range(0, len(rows), size):
        part = slice(first, first + size)
        costs[part] = _costs(asked[part, None], stored[places[part]], trials.spreads[features], radius)
    return costs


def _descend(costs: Costs, usable: NDArray[np.bool_], same: NDArray[np.bool_], start: Reals | None) -> Reals:
    """The logarithm of each weight, and last that of their common scale. The optimiser is Adam."""
    count, _, width = costs.shape
    logs = np.zeros(width + 1) if start is None else start.copy()
    if start is None:
        logs[-1] = np.log(2 / max(float(np.median(costs.sum(axis=2).std(axis=1))), 1e-3))
    batch, mean, square = min(count, _BATCH), np.zeros(width + 1), np.zeros(width + 1)
    for step in range(1, _STEPS + 1):
        part = slice(first := step * batch % (count - batch + 1), first + batch)
        weights = np.exp(logs[:-1] + logs[-1])
        totals = np.where(usable[part], np.einsum("qnf,f->qn", costs[part], weights.astype(np.float32)), 1e30)
        chances = np.exp(totals.min(axis=1, keepdims=True) - totals) * usable[part]
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1)
        right = (chances * same[part]).sum(axis=1, keepdims=True)
        pulls = chances * (same[part] - right) / (right + _FLOOR)
        slopes = np.einsum("qn,qnf->f", pulls, costs[part]) * weights / batch
        slopes = np.append(slopes + _PRIOR * logs[:-1] / count, slopes.sum())
        mean, square = 0.8 * mean + 0.2 * slopes, 0.95 * square + 0.05 * slopes**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-6)
        logs -= _RATE * (1 - step / (_STEPS + 1)) * direction
    return logs


def _telling_features(trials: Trials, rows: Integers) -> Integers:
    """Of a wide table, those in which rows of one class are nearer than random rows are, beyond chance."""
    width = len(trials.spreads)
    if width <= _MOST_FEATURES:
        return np.arange(width)
    rows = rows[: _MOST_CELLS // 2 // width]
    values, generator = trials.values(rows), np.random.default_rng(0)
    nearer, variance = np.zeros(width), np.full(width, 1e-12)
    for _ in range(8):
        shuffled = generator.permutation(len(rows))
        by_class = shuffled[np.argsort(trials.classes[rows[shuffled]], kind="stable")]
        for first in range(0, len(rows) - 1, 2):
            any_two, alike = (
                _costs(values[order[first]], values[order[first + 1]], trials.spreads, 1)
                for order in (shuffled, by_class)
            )
            nearer += any_two - alike
            variance += (any_two - alike) ** 2
    scores = nearer / np.sqrt(variance)
    count = np.clip((scores > np.sqrt(2 * np.log(width))).sum(), _FEWEST_FEATURES, _MOST_FEATURES)
    return np.sort(np.argsort(-scores, kind="stable")[:count])
