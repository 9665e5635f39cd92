"""Fitting an additive model: a curve for each feature of numbers, and an effect for each common text.

A curve is a straight line, plus one that is straight in the ranks, plus a step between each two knots. All have
a ridge penalty. Each feature's own penalty follows from the evidence (MacKay's rule), so the curves of features
that say nothing stay flat, and no search over penalties is needed.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index.adjustments import Curve
from minicolumn.tasks.classifying.blending import softmax
from minicolumn.tasks.voting.curves import Curves
from minicolumn.tasks.voting.features import Features

MOST_ROWS, MOST_CURVES = 32_768, 192
_MOST_COLUMNS, _MOST_EFFECTS = 576, 2**14  # the second bounds what an index has to save
_MOST_KNOTS, _MOST_TEXTS = 32, 160
_FEWEST_CELLS = 3  # that make a text, or a missing cell, worth an effect
_LEVEL, _LINE = 0.7, 0.5  # the expected sizes of a text's effect and of a line, beside 1 for all steps
_ROUNDS, _SHARED_ROUNDS, _STEPS = 5, 2, 6
_DIGITS = 5

Singles = NDArray[np.float32]


class Loss(Protocol):
    """The negative log likelihood of the rows' answers, as a function of the model's sums, which are (row, width)."""

    start: Reals  # the sums that know nothing of the features
    freedom: int  # the number of a row's sums that can vary

    def at(self, sums: Reals) -> tuple[float, Reals]:
        """Give the loss and its slopes."""

    def curvatures(self, sums: Reals) -> Reals:
        """Give each row's second derivative, as the mean over the directions in which its sums can vary."""

    def curvature_along(self, sums: Reals, change: Reals) -> float: ...

    def review(self, sums: Reals, parameters: float) -> None:
        """Hear how well so many effective parameters fit."""


class Squares:
    """The loss for numbers with a mean of 0 and a variance of 1."""

    def __init__(self, amounts: Reals) -> None:
        self.start, self.freedom, self._amounts, self._noise = np.zeros(1), 1, amounts[:, None], 0.5

    def at(self, sums: Reals) -> tuple[float, Reals]:
        errors = sums - self._amounts
        return float((errors**2).sum()) / (2 * self._noise), errors / self._noise

    def curvatures(self, sums: Reals) -> Reals:
        return np.full(len(sums), 1 / self._noise)

    def curvature_along(self, sums: Reals, change: Reals) -> float:
        return float((change**2).sum()) / self._noise

    def review(self, sums: Reals, parameters: float) -> None:
        self._noise = max(float(((sums - self._amounts) ** 2).sum()) / max(len(sums) - parameters, 1), 1e-6)


class Logits:
    """The loss for classes, whose log odds the sums are."""

    def __init__(self, classes: Integers, count: int) -> None:
        self.start, self.freedom = np.log(np.bincount(classes, minlength=count) + 0.5), count - 1
        self._own = np.arange(len(classes)), classes
        self._latest: tuple[Reals, Reals] | None = None

    def at(self, sums: Reals) -> tuple[float, Reals]:
        slopes = self._chances(sums).copy()
        loss = -float(np.log(slopes[self._own] + 1e-300).sum())
        slopes[self._own] -= 1
        return loss, slopes

    def curvatures(self, sums: Reals) -> Reals:
        chances = self._chances(sums)
        return np.asarray(np.maximum(1 - np.einsum("rc,rc->r", chances, chances), 0) / self.freedom)

    def curvature_along(self, sums: Reals, change: Reals) -> float:
        weighted = self._chances(sums) * change
        return float((weighted * change).sum() - (weighted.sum(axis=1) ** 2).sum())

    def review(self, sums: Reals, parameters: float) -> None:
        """Classes have no noise level to adapt."""

    def _chances(self, sums: Reals) -> Reals:
        if self._latest is None or self._latest[0] is not sums:
            self._latest = sums, softmax(sums)
        return self._latest[1]


@dataclass(frozen=True)
class Fitted:
    """An additive model."""

    curves: list[Curve]
    offsets: Reals

    def scaled(self, factor: float) -> "Fitted":
        """Give the model times a factor, with no more digits than are worth saving."""
        curves = [
            replace(
                curve,
                effects=[_rounded(factor * np.array(effects)) for effects in curve.effects],
                missing=curve.missing and _rounded(factor * np.array(curve.missing)),
            )
            for curve in self.curves
        ]
        return Fitted(curves, factor * self.offsets)


class Design:
    """The shapes that curves are made of, and their values in some rows."""

    def __init__(self, features: Features, chosen: Integers, values: Reals, width: int) -> None:
        """`values` has the `chosen` features, and `width` is the number of effects at a knot."""
        columns = [np.unique(cells[cells == cells], return_counts=True) for cells in values.T]
        is_text, most_knots = features.is_text[chosen], min(max(int(len(values) ** 0.5 / 3), 6), _MOST_KNOTS)
        needs = np.minimum(
            [len(distinct) for distinct, _ in columns], np.where(is_text, _MOST_TEXTS, most_knots)
        )
        room = min(_MOST_COLUMNS, _MOST_EFFECTS // width)
        most = next((most for most in range(_MOST_TEXTS, 2, -1) if np.minimum(needs, most).sum() <= room), 2)
        self._shapes: list[Curve] = []
        blocks: list[Singles] = [np.ones((len(values), 1), np.float32)]
        for feature, cells, column, need in zip(
            chosen, values.T, columns, np.minimum(needs, most), strict=True
        ):
            knots, shapes = (_levels if features.is_text[feature] else _steps)(*column, need)
            is_often_missing = len(cells) - column[1].sum() >= _FEWEST_CELLS
            if len(knots) and (len(column[0]) > 1 or is_often_missing):
                missing = [*np.zeros(shapes.shape[1]), _LEVEL] if is_often_missing else None
                shapes = np.pad(shapes, [(0, 0), (0, int(is_often_missing))])
                self._shapes.append(Curve(features.names[feature], knots.tolist(), shapes.tolist(), missing))
                basis = Curves(self._shapes[-1:], features, shapes.shape[1])
                blocks.append(basis.effects_of_cells(cells[:, None])[:, 0].astype(np.float32))
        self._matrix: Singles = np.concatenate(blocks, axis=1)
        widths = [block.shape[1] for block in blocks]
        self._owners = np.repeat(np.arange(len(blocks)), widths)  # 0 is the offset

    def fit(self, loss: Loss) -> Fitted:
        matrix, owners = self._matrix, self._owners
        penalties, sizes = np.where(owners > 0, 5.0, 0.1), np.zeros((len(owners), len(loss.start)))
        sums = np.tile(loss.start, (len(matrix), 1))
        for number in range(_ROUNDS):
            weighted = matrix * np.sqrt(loss.curvatures(sums), dtype=np.float32)[:, None]
            curvature = (weighted.T @ weighted).astype(np.float64)
            penalties = np.maximum(penalties, 1e-5 * curvature.diagonal())  # above the rounding of float32
            inverse = np.linalg.inv(curvature + np.diag(penalties))
            sizes, sums = _descend(matrix, loss, penalties, inverse, sizes, sums)
            effective = np.maximum(1 - penalties * inverse.diagonal(), 0) * loss.freedom
            loss.review(sums, float(effective.sum()))
            penalties = _by_evidence(owners, effective, (sizes**2).sum(axis=1), number < _SHARED_ROUNDS)
        curves = [
            replace(
                shape,
                effects=(shape.effects @ sizes[owners == owner]).tolist(),
                missing=shape.missing and (shape.missing @ sizes[owners == owner]).tolist(),
            )
            for owner, shape in enumerate(self._shapes, 1)
        ]
        return Fitted(curves, loss.start + sizes[0])


def _levels(texts: Reals, counts: Integers, most: int) -> tuple[Reals, Reals]:
    """Give the commonest texts, and a shape for each."""
    common = np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts >= _FEWEST_CELLS).sum())])
    return texts[common], _LEVEL * (np.eye(len(common)) - counts[common] / max(counts.sum(), 1))


def _steps(numbers: Reals, counts: Integers, most: int) -> tuple[Reals, Reals]:
    """Give knots and their shapes. Half of the knots go by the distinct numbers, since one may fill most rows."""
    knots = numbers
    if len(numbers) > most:
        by_rows = np.searchsorted(counts.cumsum(), np.linspace(1, counts.sum(), most - most // 2 + 1))
        by_numbers = np.linspace(0, len(numbers) - 1, most // 2 + 1).round().astype(np.int64)
        knots = numbers[np.union1d(by_rows, by_numbers)]
    if len(knots) < 2:
        return knots, np.zeros((len(knots), 0))
    ranks = np.arange(len(knots))
    places, shares = np.interp(numbers, knots, ranks), counts / counts.sum()
    lower = np.minimum(places.astype(np.int64), len(knots) - 2)
    masses = np.bincount(
        np.append(lower, lower + 1), np.append(shares * (lower + 1 - places), shares * (places - lower))
    )
    steps = (ranks[:, None] > ranks[:-1]) / np.sqrt(len(knots) - 1)
    lines = np.column_stack([knots / np.abs(knots).max(), ranks])
    steps, lines = steps - masses @ steps, lines - masses @ lines
    lines *= _LINE / np.maximum(np.sqrt(masses @ lines**2), 1e-300)
    return knots, steps if len(knots) == 2 else np.column_stack([steps, lines])


def _descend(
    matrix: Singles, loss: Loss, penalties: Reals, inverse: Reals, sizes: Reals, sums: Reals
) -> tuple[Reals, Reals]:
    """Take some steps of conjugate gradients. `inverse` is near that of the curvature, so few are needed."""
    (value, slopes), penalties = loss.at(sums), penalties[:, None]
    direction, earlier = np.zeros_like(sizes), np.inf
    for _ in range(_STEPS):
        gradient = matrix.T @ slopes.astype(np.float32) + penalties * sizes
        newton = inverse @ gradient
        if (promise := float((gradient * newton).sum())) < 0.05:
            break
        direction, earlier = direction * promise / earlier - newton, promise
        change = (matrix @ direction.astype(np.float32)).astype(np.float64)
        step = -(gradient * direction).sum() / (
            loss.curvature_along(sums, change) + (penalties * direction**2).sum()
        )
        before = value + (penalties * sizes**2).sum() / 2
        for _ in range(20):
            new_sizes, new_sums = sizes + step * direction, sums + step * change
            value, slopes = loss.at(new_sums)
            if value + (penalties * new_sizes**2).sum() / 2 <= before:
                break
            step /= 2
        sizes, sums = new_sizes, new_sums
    return sizes, sums


def _by_evidence(owners: Integers, effective: Reals, squares: Reals, is_shared: bool) -> Reals:
    """Give the penalties under which the fitted sizes are typical: one for all, or one for each feature."""
    variance = (squares[1:].sum() + 1e-6) / (effective[1:].sum() + 1e-3)
    own = (np.bincount(owners, effective) + 0.3) / (np.bincount(owners, squares) + 0.03 * variance)
    return np.where(owners > 0, np.clip(1 / variance if is_shared else own[owners], 0.05, 1e7), 0.1)


def _rounded(numbers: Reals) -> list[float]:
    return [float(f"{number:.{_DIGITS}g}") for number in numbers.tolist()]
