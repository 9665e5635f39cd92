"""The scores by which answers are judged. `evaluate` reports them and `tune` compares settings by them.

Each function gives a term for each tested row. The mean of the terms is the score, and their variance that of
the score (they are its influence function), so one formula gives the standard error of any gain.
"""

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.tasks.options import Metric

OF_CLASSES: tuple[Metric, ...] = ("accuracy", "balanced", "auc")  # higher is better
OF_NUMBERS: tuple[Metric, ...] = ("rmse", "mae")  # lower is better


def balanced_accuracy(classes: Integers, is_right: Reals) -> Reals:
    """Score by the mean of the classes' recalls."""
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    recalls = np.bincount(classes, is_right) / sizes
    return np.asarray(recalls.mean() + (is_right - recalls[classes]) * class_weights(classes))


def class_weights(classes: Integers) -> Reals:
    """Give row weights with a mean of 1, under which all classes weigh the same."""
    sizes = np.bincount(classes)
    return np.asarray(len(classes) / (np.count_nonzero(sizes) * sizes[classes]), np.float64)


def auc(is_positive: Flags, probabilities: Reals) -> Reals:
    """Score by the chance that a positive row gets a higher probability than a negative one. A tie counts half."""
    if is_positive.all() or not is_positive.any():
        return np.full(len(is_positive), np.nan)
    # Sums of the same shares in another order differ in their last bits, and must still tie.
    levels = np.unique(probabilities.round(12), return_inverse=True)[1]
    positives, negatives = (np.bincount(levels, side) / side.sum() for side in (is_positive, ~is_positive))
    negatives_below = negatives.cumsum() - negatives / 2
    positives_above = 1 - positives.cumsum() + positives / 2
    wins = np.where(is_positive, negatives_below[levels], positives_above[levels])
    score = wins[is_positive].mean()
    return np.asarray(score + 2 * (wins - score) * class_weights(is_positive.astype(np.int64)))


def rmse(errors: Reals) -> Reals:
    """Score by the root of the mean squared error."""
    score = np.sqrt(np.mean(errors**2))
    return np.asarray((score + errors**2 / score) / 2 if score else np.zeros(len(errors)))


def mae(errors: Reals) -> Reals:
    """Score by the mean absolute error."""
    return np.abs(errors)


def standard_error(terms: Reals, groups: Integers | None) -> float:
    """Give that of the terms' mean. The rows of a group rise and fall together."""
    deviations = terms - terms.mean()
    variance = float((deviations**2).sum())
    if groups is not None and (count := len(np.unique(groups))) > 1:
        variance = max(variance, (np.bincount(groups, deviations) ** 2).sum() * count / (count - 1))
    return float(np.sqrt(variance) / len(terms))
