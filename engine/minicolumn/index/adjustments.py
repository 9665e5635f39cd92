"""What `tune` has fitted, as an index saves it. Each part corrects what the voters say, and none replaces them."""

from collections.abc import Sequence
from dataclasses import dataclass

from minicolumn.store.indexes import Json


@dataclass(frozen=True)
class Curve:
    """What one feature adds to a number, or to the log odds of each class."""

    feature: str
    knots: Sequence[float]  # rising; for text, the hashes of the texts that have an effect
    effects: Sequence[Sequence[float]]  # at each knot, with one value for a number or for each class
    missing: Sequence[float] | None  # the effect of a missing cell, if there were enough to learn it from


@dataclass(frozen=True)
class Blend:
    """How the voters' support and the curves add up to the log odds of each class."""

    classes: Sequence[str]
    offsets: Sequence[float]  # by class
    strengths: Sequence[float]  # of each of the ways in which support is counted
    shares: Sequence[float] | None = None  # of the classes, if rare ones are to win as often as common ones


@dataclass(frozen=True)
class ErrorRange:
    """How far the truth lay from held-out estimates, in units of their voters' scatter plus `floor`."""

    below: float
    above: float
    floor: float
    is_signed: bool  # whether any true value was negative


@dataclass(frozen=True)
class Estimation:
    """How the voters' values are adjusted before their mean is taken."""

    ridge: float | None = 0.1  # holds back the trend among the voters; None for no trend
    by_ratio: bool = False  # the curves are logarithms of factors
    errors: ErrorRange | None = None  # measured by `tune`, on rows that the curves had not seen

    @classmethod
    def load(cls, stored: Json) -> "Estimation":
        return cls(stored["ridge"], stored["by_ratio"], stored["errors"] and ErrorRange(**stored["errors"]))
