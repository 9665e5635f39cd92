"""What the tuner needs of a task: weights to try, ways of answering, and how each does on the tested rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from minicolumn.arrays import Flags, Reals
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.tasks.options import Metric
from minicolumn.tasks.tuning.study import Study

CurveKind = Literal["sums", "ratios"]
FoldDefaults = dict[int, Defaults]  # what each fold is searched with


@dataclass(frozen=True)
class Recipe:
    """A way to get an answer from a search's best rows."""

    voters: int
    vote_by: VoteBy
    curves: CurveKind | None = None
    ridge: float | None = None  # of the trend, for numbers
    is_blended: bool = False  # for classes


class Outcome(NamedTuple):
    """How one setting did on each tested row."""

    losses: Reals  # by which settings are chosen, as they are less noisy than most metrics
    answers: Reals  # the estimate, or whether the class was right
    doubts: Reals  # the voters' scatter, or the probability of the rarest class
    strengths: Sequence[float] = ()  # of a blend, as fitted to all tested rows

    @classmethod
    def blank(cls, count: int) -> "Outcome":
        return cls(np.zeros(count), np.zeros(count), np.zeros(count))

    def with_rows_of(self, other: "Outcome", rows: Flags) -> "Outcome":
        losses, answers, doubts = np.where(rows, other[:3], self[:3])
        return Outcome(losses, answers, doubts)


class Trials(ABC):
    """Tries settings on a study's tested rows. Each row is answered with what was fitted without its fold."""

    study: Study
    metric: Metric
    weightings: Sequence[str]  # the names of what `weights` proposes. The last is the likeliest to be good.
    first_recipes: Sequence[Recipe]  # by which ways of matching are compared
    later_recipes: Sequence[Recipe]  # which only the best of those gets to try

    @abstractmethod
    def weights(self, fold: int) -> dict[str, Reals]:
        """Propose weights for the L1 distance."""

    @abstractmethod
    def plain(self) -> Outcome:
        """Try the plain defaults."""

    @abstractmethod
    def outcomes(self, matching: FoldDefaults, recipes: Sequence[Recipe]) -> list[Outcome]:
        """Try some recipes. One search serves them all."""

    @abstractmethod
    def scores(self, outcome: Outcome) -> Reals:
        """Give the terms of the metric."""

    @abstractmethod
    def blind(self) -> Outcome:
        """Give the outcome of the best answer that ignores the features."""

    @abstractmethod
    def finished(self, defaults: Defaults, recipe: Recipe, outcome: Outcome) -> Defaults:
        """Give defaults for matching with a recipe's settings, and its adjustments fitted to all rows."""

    def is_beyond_doubt(self, plain: Outcome) -> bool:
        """Tell whether the plain defaults do so well that no gain could be told from noise."""
        return False
