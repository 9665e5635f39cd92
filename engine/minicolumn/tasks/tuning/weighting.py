"""Proposing feature weights under which a row's best rows have its answer.

Each row picks one of its neighbours by a softmax of their distances, and gradient descent makes a neighbour with
the right answer likely (neighbourhood components analysis). The tuner judges the outcome.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.settings import Defaults
from minicolumn.limits import MOST_WEIGHT
from minicolumn.tasks.tuning.study import Study
from minicolumn.tasks.voting.curves import Curves

Costs = NDArray[np.float32]
# From the chance of each neighbour, the neighbours' answers and the rows' own: how much nearer each should come.
Pulls = Callable[[Reals, Reals, Reals], Reals]

_NEIGHBOURS = 64
_FEWEST_FEATURES, _MOST_FEATURES = 16, 512  # of a wide table, whose others are switched off at once
_MOST_ROWS, _MOST_CELLS = 3000, 2**23  # rows times neighbours times features
_BATCH, _STEPS, _RATE = 256, 60, 0.15
_WIDEST_GAP = 8.0  # in spreads
_PRIOR = 2.0  # pulls the logarithms back to their start, as strongly as so many rows would
_FLOOR = 0.05  # under a row's likelihood, so that hopeless rows do not steer
_TYPICAL_VOTES = 12  # near the highest weight, so that rounding leaves light features a part
_MOST_TIES = 8  # rows that a query may expect to become indistinguishable from


def to_own_class(chances: Reals, theirs: Reals, own: Reals) -> Reals:
    """Pull so that the log likelihood of a row's class rises."""
    is_same = theirs == own
    right = (chances * is_same).sum(axis=1, keepdims=True)
    return np.asarray(chances * (is_same - right) / (right + _FLOOR))


def to_own_amount(chances: Reals, theirs: Reals, own: Reals) -> Reals:
    """Pull so that the logarithm of the mean squared error falls."""
    means = (chances * theirs).sum(axis=1, keepdims=True)
    errors = (own - means) * chances.any(axis=1, keepdims=True)
    return np.asarray(chances * (theirs - means) * errors / ((errors**2).mean() + 1e-300))


def telling_features(
    study: Study, fold: int | None, classes: Integers, most: int = _MOST_FEATURES
) -> Integers:
    """Give all features, or of a wide table those in which rows of one class are nearer than random rows are."""
    width = len(study.features.names)
    if width <= most:
        return np.arange(width)
    rows = study.to_learn_from(fold)[: min(_MOST_ROWS, _MOST_CELLS // width + 2)]
    values, generator = study.values(rows), np.random.default_rng(0)
    nearer, variance = np.zeros(width), np.full(width, 1e-12)
    for _ in range(8):
        shuffled = generator.permutation(len(rows))
        by_class = shuffled[np.argsort(classes[rows[shuffled]], kind="stable")]
        for first in range(0, len(rows) - 1, 2):
            any_two, alike = (
                np.minimum(_costs(values[order[first]], values[order[first + 1]], study.features.spreads), 2)
                for order in (shuffled, by_class)
            )
            nearer += any_two - alike
            variance += (any_two - alike) ** 2
    scores = nearer / np.sqrt(variance)
    count = np.clip((scores > np.sqrt(2 * np.log(width))).sum(), _FEWEST_FEATURES, most)
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def by_importance(study: Study, fold: int, features: Integers, curves: Curves) -> Reals:
    """Give weights that grow with how much a feature's curve changes over a typical gap."""
    values = study.values(study.to_learn_from(fold)[:512], curves.features)
    gaps = _typical_costs(values, study.features.spreads[curves.features])
    changes, weights = np.zeros((2, len(study.features.names)))
    deviations = np.sqrt(curves.effects_of_cells(values).var(axis=0).sum(axis=1))
    changes[curves.features] = deviations / np.maximum(gaps, 0.01)
    weights[features] = np.sqrt(changes[features] / (changes[features].mean() or 1) + 0.1)
    return weights


def learnt(
    study: Study, fold: int, start: Reals, answers: Callable[[Integers], Reals], pulls: Pulls
) -> Reals:
    """Improve on some weights, of which those that are 0 stay so. No answer of the fold's rows is used."""
    features, weights = np.flatnonzero(start), start.copy()
    count = min(_MOST_ROWS, len(study.tested), _MOST_CELLS // (_NEIGHBOURS * len(features)))
    rows = study.to_practise_on(fold)[:count]
    home = np.log(start[features]) - np.log(start[features]).mean()
    logs = np.append(home, np.nan)
    for _ in range(2 if len(rows) else 0):  # new weights bring new neighbours
        neighbours = study.neighbours(
            Defaults(measure="l1", weights=named(study, weights)), rows, _NEIGHBOURS
        )
        usable = (neighbours >= 0) & ~study.in_fold(fold, neighbours)
        distinct, places = np.unique(np.maximum(neighbours, 0), return_inverse=True)
        asked, stored = study.values(rows, features), study.values(distinct, features)
        costs = _neighbour_costs(asked, stored, places, study.features.spreads[features])
        if np.isnan(logs[-1]):
            logs[-1] = np.log(2 / max(float(np.median((costs @ np.exp(home)).std(axis=1))), 1e-3))
        logs = _descend(costs, usable, answers(distinct)[places], answers(rows)[:, None], pulls, logs, home)
        weights[features] = np.exp(logs[:-1])
    return weights


def named(study: Study, weights: Reals) -> dict[str, float]:
    """Give the weights other than 1 by feature, with whole ones as integers."""
    pairs = zip(study.features.names, weights.tolist(), strict=True)
    return {name: int(weight) if weight.is_integer() else weight for name, weight in pairs if weight != 1}


def tidied(weights: Reals) -> Reals:
    """Give weights with three digits, scaled so that those above 0 have a mean of about 1."""
    return np.array([float(f"{weight:.3g}") for weight in weights / weights[weights > 0].mean()])


def as_votes(study: Study, weights: Reals) -> Reals:
    """Give whole weights. Features stay on where crowds of rows would otherwise tie, since all of those vote."""
    features, rows = np.flatnonzero(weights), study.to_learn_from(None)[:2048]
    values = study.values(rows, features)
    # Typical is the weight of the features that make up most of the differences between rows.
    shares = weights[features] * _typical_costs(values, study.features.spreads[features])
    typical = np.exp(np.average(np.log(weights[features]), weights=shares**2 + 1e-300))
    whole = np.minimum(np.rint(weights * _TYPICAL_VOTES / typical), MOST_WEIGHT).astype(np.int64)
    distinct = values[np.unique(_row_bytes(values), return_index=True)[1]]
    counts = np.unique(_row_bytes(distinct[:, whole[features] > 0]), return_counts=True)[1]
    if (counts * (counts - 1)).sum() * len(study.holdout.rows) > _MOST_TIES * len(distinct) * len(rows):
        whole = np.maximum(whole, weights > 0)
    return np.asarray(whole // np.gcd.reduce(whole), np.float64)


def _row_bytes(values: Reals) -> NDArray[np.void]:
    return np.ascontiguousarray(values).view(f"V{8 * values.shape[1]}").ravel()


def _costs(asked: Reals, stored: Reals, spreads: Reals) -> Costs:
    """Give what each cell adds to the L1 distance, up to a limit."""
    with np.errstate(all="ignore"):
        gaps = np.abs(asked - stored)
        costs = np.minimum(gaps * np.where(spreads > 0, 1 / spreads, np.nan), _WIDEST_GAP).astype(np.float32)
    return np.asarray(np.where(costs == costs, costs, (gaps != 0) & (asked == asked)), np.float32)


def _typical_costs(values: Reals, spreads: Reals) -> Costs:
    """Give the mean cost of each feature between rows that are in random order."""
    return np.asarray(_costs(values, np.roll(values, 1, axis=0), spreads).mean(axis=0))


def _neighbour_costs(asked: Reals, stored: Reals, neighbours: Integers, spreads: Reals) -> Costs:
    """Give the costs as (row, neighbour, feature)."""
    costs, size = np.empty((*neighbours.shape, len(spreads)), np.float32), 1 + 512 // len(spreads)
    for first in range(0, len(asked), size):
        part = slice(first, first + size)
        costs[part] = _costs(asked[part, None], stored[neighbours[part]], spreads)
    return costs


def _descend(
    costs: Costs, usable: Flags, theirs: Reals, own: Reals, pulls: Pulls, logs: Reals, home: Reals
) -> Reals:
    """Improve the logarithm of each weight, and last that of their common scale. The optimiser is Adam."""
    count, _, width = costs.shape
    batch, mean, square = min(count, _BATCH), np.zeros(width + 1), np.zeros(width + 1)
    for step in range(1, _STEPS + 1):
        part = slice(first := step * batch % (count - batch + 1), first + batch)
        weights, flat = np.exp(logs[:-1] + logs[-1]), costs[part].reshape(-1, width)
        totals = np.where(
            usable[part], (flat @ weights.astype(np.float32)).reshape(batch, -1), np.float32(1e30)
        )
        # The limit keeps the chances above the tiny numbers with which processors are slow.
        chances = np.exp(np.maximum(totals.min(axis=1, keepdims=True) - totals, -30)) * usable[part]
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1)
        slopes = pulls(chances, theirs[part], own[part]).astype(np.float32).ravel() @ flat * weights / batch
        slopes = np.append(slopes + _PRIOR * (logs[:-1] - home) / count, slopes.sum())
        mean, square = 0.8 * mean + 0.2 * slopes, 0.95 * square + 0.05 * slopes**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-6)
        logs = logs - _RATE * (1 - step / (_STEPS + 1)) * direction
    return logs
