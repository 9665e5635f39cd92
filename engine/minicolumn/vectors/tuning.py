"""Choosing the radius, the voters and the weights, and measuring the gain on rows that had no say in them.

The rows are dealt into three folds. Each fold is tested with weights from the other two, and is scored with the
radius and voters that did best on the other two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arguments import require_count
from minicolumn.arrays import Integers, Reals
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.progress import Progress, Report
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.copies import Copies
from minicolumn.tasks.deciding import Election, Voting
from minicolumn.tasks.holdout import Holdout
from minicolumn.tasks.questions import Questions
from minicolumn.vectors.trials import VOTE_BY, Setting, Trials
from minicolumn.vectors.weighting import propose_weights, whole_weights

# Each radius, and the radius that its weights are made for.
_RADII = {0.25: 0.5, 0.5: 0.5, 1.0: 0.5, 2.0: 4.0, 4.0: 4.0, 16.0: 4.0}
_VOTERS = (1, 7, 15, 50)
_FOLDS = 3
_GROUP_FOLDS = 9  # each is a search with its own filter
_STANDARD_ERRORS = 2  # that a gain must exceed
_FEWEST_ROWS, _MOST_ROWS, _MOST_WEIGHING_ROWS = 1000, 16_000, 4000
_WORK = 5e10  # sampled rows times stored cells


@dataclass(frozen=True)
class Tuning:
    """What `tune` measured, and the defaults that follow: the plain ones unless `improved`."""

    protocol: str
    rows: int  # that were tested
    duplicates: float  # the share of those that equal another stored row
    plain_accuracy: float
    tuned_accuracy: float  # with settings that were chosen without the tested row
    standard_error: float  # of the difference
    improved: bool
    radius: float
    voters: int
    vote_by: VoteBy
    weights: dict[str, int]

    def defaults(self) -> Defaults:
        """Give the settings as an index saves them."""
        weights = {name: weight for name, weight in self.weights.items() if weight != 1}
        return Defaults(self.radius, self.voters, self.vote_by, weights)


def tune(searcher: Searcher, questions: Questions, group: str | None, sample: int | None) -> Tuning:
    """Tune on the labelled rows that a searcher can find."""
    return Tuner(Election.of(searcher, Voting()).searcher, group, sample, questions.progress).run()


class Tuner:
    def __init__(
        self, searcher: Searcher, group: str | None, sample: int | None, progress: Report | None
    ) -> None:
        self._holdout = holdout = Holdout(searcher, group, _GROUP_FOLDS)
        self._trials, self._searcher, self._progress = Trials(holdout, searcher), searcher, progress
        affordable = int(_WORK / (len(holdout) * len(self._trials.spreads)))
        wanted = (
            min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)
            if sample is None
            else require_count(sample, "sample")
        )
        shuffled = holdout.sample(len(holdout))
        self._groups: Integers | None = None
        folds = np.argsort(shuffled)
        if group is not None:
            self._groups, folds = holdout.groups_and_folds(holdout.places)
        self._folds = folds % _FOLDS
        self._shuffled, self._rows = shuffled, shuffled[:wanted]
        self._proposals: dict[float, list[Reals]] = {radius: [] for radius in _RADII.values()}
        self._steps = 0

    def run(self) -> Tuning:
        rows, setting = self._rows, Setting()
        plain = tuned = self._trials.correct(setting, rows, [setting.voters])[0, 0]
        if (~plain).sum() > _STANDARD_ERRORS**2:  # else not even a perfect score would be beyond noise
            correct, tuned = self._try_all(), plain.copy()
            for fold in range(_FOLDS):
                own = self._folds[rows] == fold
                tuned[own] = correct[_best(correct[..., ~own])][own]
            setting = self._setting(*_best(correct))
        gains = tuned.astype(np.int64) - plain
        error = _standard_error(gains, None if self._groups is None else self._groups[rows])
        improved = bool(gains.mean() > _STANDARD_ERRORS * error)
        setting = setting if improved else Setting()
        duplicates = Copies(self._searcher).among_stored(self._holdout.places.pick(rows))
        weights = dict.fromkeys(self._searcher.reader.schema.features, 1) | self._trials.named(
            setting.weights
        )
        return Tuning(
            self._holdout.protocol, len(rows), duplicates / len(rows), float(plain.mean()), float(tuned.mean()),
            error, improved, setting.radius, setting.voters, setting.vote_by, weights,
        )  # fmt: skip

    def _try_all(self) -> NDArray[np.bool_]:
        """Whether each row gets its label, as (weighted or not, radius, VOTE_BY, voters, row)."""
        trials, rows = self._trials, self._rows
        correct = np.zeros((2, len(_RADII), len(VOTE_BY), len(_VOTERS), len(rows)), bool)
        for number, radius in enumerate(_RADII):
            correct[0, number] = trials.correct(Setting(radius), rows, _VOTERS)
            self._report()
        for fold in range(_FOLDS):
            unseen, own = self._folds == fold, self._folds[rows] == fold
            others = self._shuffled[~unseen[self._shuffled]][: min(len(rows), _MOST_WEIGHING_ROWS)]
            weights = {}
            for radius, proposed in zip(
                self._proposals, propose_weights(trials, others, unseen, list(self._proposals)), strict=True
            ):
                self._proposals[radius].append(proposed)
                weights[radius] = whole_weights(trials, proposed)
                self._report()
            for number, (radius, made_for) in enumerate(_RADII.items()):
                setting = Setting(radius, weights=weights[made_for])
                correct[1, number][..., own] = trials.correct(setting, rows[own], _VOTERS)
                self._report()
        return correct

    def _setting(self, weighted: int, radius_number: int, rule: int, voters_number: int) -> Setting:
        radius, weights = list(_RADII)[radius_number], None
        if weighted:
            weights = whole_weights(self._trials, np.mean(self._proposals[_RADII[radius]], axis=0))
        return Setting(radius, _VOTERS[voters_number], VOTE_BY[rule], weights)

    def _report(self) -> None:
        self._steps += 1
        if self._progress:
            steps = len(_RADII) + _FOLDS * (len(self._proposals) + len(_RADII))
            self._progress(Progress("tune", self._steps, self._steps / steps))


def _best(correct: NDArray[np.bool_]) -> tuple[Any, ...]:
    """The best setting, with some credit for its neighbours in the grid, since a lone peak is likely luck."""
    scores = np.pad(correct.sum(axis=-1), [(0, 0), (1, 1), (0, 0), (1, 1)], mode="edge")
    by_radius, by_voters = scores[..., 1:-1], scores[:, 1:-1]
    around = by_radius[:, :-2] + by_radius[:, 2:] + by_voters[..., :-2] + by_voters[..., 2:]
    smoothed = 8 * by_radius[:, 1:-1] + around
    return np.unravel_index(smoothed.argmax(), smoothed.shape)


def _standard_error(gains: Integers, groups: Integers | None) -> float:
    """Of the mean gain. The rows of a group rise and fall together."""
    variance = float(np.abs(gains).sum())
    if groups is not None and (count := len(np.unique(groups))) > 1:
        variance = max(variance, (np.bincount(groups, gains - gains.mean()) ** 2).sum() * count / (count - 1))
    return float(np.sqrt(variance) / len(gains))
