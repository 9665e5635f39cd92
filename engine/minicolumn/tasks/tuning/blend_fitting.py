"""Fitting how much each kind of evidence counts toward a class's log odds."""

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.tasks.tuning.curve_fitting import Logits

_RIDGE = 0.5
_MOST_STEPS = 20


def fit_strengths(evidence: Reals, classes: Integers, start: Reals | None = None) -> Reals:
    """Give the likeliest strengths for evidence that is (row, class, kind), by Newton's method.

    Only the first kind may count against a class. A held-out row is missing from its own class, and a negative
    strength of support could tell its class from that alone.
    """
    _, count, kinds = evidence.shape
    loss = Logits(classes, count)
    flat = evidence.reshape(-1, kinds)
    least = np.append(-np.inf, np.zeros(kinds - 1))

    def at(strengths: Reals) -> tuple[float, Reals]:
        value, slopes = loss.at((flat @ strengths).reshape(-1, count))
        return value + _RIDGE * float(strengths @ strengths) / 2, slopes

    strengths = np.append(0, np.full(kinds - 1, 0.3)) if start is None else start
    value, slopes = at(strengths)
    for _ in range(_MOST_STEPS):
        gradient, chances = slopes.ravel() @ flat + _RIDGE * strengths, slopes
        chances[np.arange(len(classes)), classes] += 1
        means = (chances[:, None] @ evidence)[:, 0]
        curvature = (flat * chances.reshape(-1, 1)).T @ flat - means.T @ means + _RIDGE * np.eye(kinds)
        step, free = np.zeros(kinds), (strengths > least) | (gradient < 0)
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        for _ in range(12):
            new_value, slopes = at(tried := np.maximum(strengths + step, least))
            if new_value <= value:
                break
            step /= 2
        gain, strengths, value = value - new_value, tried, new_value
        if gain < 0.01 + 1e-4 * value:
            break
    return strengths
