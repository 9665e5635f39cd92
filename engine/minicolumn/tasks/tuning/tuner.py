"""Choosing among settings, and measuring the gain on rows that had no say in the choice.

The tested rows are dealt into folds. Each fold is answered with weights and curves that were fitted without it,
and is scored with the setting that did best on the other folds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Flags, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.settings import Defaults, MeasureName
from minicolumn.progress import Progress, Report
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classifying.election import Election
from minicolumn.tasks.evaluating import metrics
from minicolumn.tasks.evaluating.copies import Copies
from minicolumn.tasks.options import Estimating, Holding, Metric, Voting
from minicolumn.tasks.predicting.estimating import Estimator
from minicolumn.tasks.tuning import weighting
from minicolumn.tasks.tuning.class_trials import ClassTrials
from minicolumn.tasks.tuning.number_trials import NumberTrials
from minicolumn.tasks.tuning.report import Tuning
from minicolumn.tasks.tuning.study import Study
from minicolumn.tasks.tuning.trials import FoldDefaults, Outcome, Recipe, Trials

_STANDARD_ERRORS = 2  # that make a gain more than noise
# The shares by which its loss must be lower for a setting to be worth its time.
_PRICE_OF_CURVES, _PRICE_OF_A_VOTER = 0.002, 0.00005


@dataclass(frozen=True)
class Aim:
    """A call's options for what `tune` may try, and by what it judges."""

    metric: Metric | None = None
    measure: MeasureName | None = None
    adjust: bool = True


class Way(NamedTuple):
    """A way of matching."""

    measure: MeasureName
    weighting: str | None = None
    radius: float = Defaults().radius


def tune(searcher: Searcher, holding: Holding, aim: Aim, progress: Report | None) -> tuple[Tuning, Defaults]:
    """Tune on the rows with an answer that a searcher can find. Give the report, and the defaults to save."""
    has_target = searcher.reader.schema.roles.target is not None
    allowed = metrics.OF_NUMBERS if has_target else metrics.OF_CLASSES
    if aim.metric not in (None, *allowed):
        raise ArgumentError(
            Option("metric"), f" takes {' or '.join(allowed)} for {'a target' if has_target else 'classes'}, "
            f"not {aim.metric!r:.60}.",
        )  # fmt: skip
    trials: Trials
    if has_target:
        estimator = Estimator.of(searcher, Voting(), Estimating())
        trials = NumberTrials(Study(estimator.searcher, holding), estimator, aim.metric or "rmse", aim.adjust)
    else:
        trials = ClassTrials(Study(Election.of(searcher, Voting()).searcher, holding), aim.metric, aim.adjust)
    return Tuner(trials, aim.measure, progress).run()


def _ways(trials: Trials, measure: MeasureName | None) -> list[Way]:
    """Give the ways of matching to try. An index of labels keeps to votes, which its queries' users rely on."""
    first, *_, last = trials.weightings
    if measure == "votes" or (measure is None and trials.metric in metrics.OF_CLASSES):
        weighted = [Way("votes", last, radius) for radius in (0.5, 2.0, 16.0)]
        return [Way("votes"), Way("votes", None, 16.0), Way("votes", first, 4.0), *weighted]
    by_distance = [Way(measure or "l1", weighting) for weighting in (None, *trials.weightings)]
    return by_distance if measure else [Way("votes"), *by_distance]


class Tuner:
    def __init__(self, trials: Trials, measure: MeasureName | None, progress: Report | None) -> None:
        self._trials, self._study, self._progress = trials, trials.study, progress
        self._ways = _ways(trials, measure)
        self._proposals: dict[int, dict[str, Reals]] = {}
        self._first: dict[Way, dict[Recipe, Outcome]] = {}
        self._later: dict[Way, dict[Recipe, Outcome]] = {}
        self._steps = 0

    def run(self) -> tuple[Tuning, Defaults]:
        trials, study, defaults = self._trials, self._study, Defaults()
        plain = tuned = trials.plain()
        if not trials.is_beyond_doubt(plain):
            self._try_all_ways()
            for fold in study.folds:
                own = study.in_fold(fold, study.tested)
                tuned = tuned.with_rows_of(self._best(~own)[2], own)
        gain, error = self._gain(tuned, plain)
        over_blind, blind_error = self._gain(tuned, trials.blind())
        # Where the features plainly tell something, any gain is likelier to be real than not.
        improved = gain > 0 and over_blind > _STANDARD_ERRORS * blind_error
        if improved:
            way, recipe, outcome = self._best(np.ones(len(study.tested), bool))
            defaults = trials.finished(self._defaults(way, None), recipe, outcome)
        self._report(is_done=True)
        reader, is_of_classes = study.searcher.reader, trials.metric in metrics.OF_CLASSES
        copies = Copies(study.searcher).among_stored(study.holdout.places.pick(study.tested))
        tuning = Tuning(
            protocol=study.holdout.protocol,
            rows=len(study.tested),
            duplicates=copies / len(study.tested),
            plain_accuracy=float(plain.answers.mean()) if is_of_classes else None,
            tuned_accuracy=float(tuned.answers.mean()) if is_of_classes else None,
            standard_error=error,
            improved=improved,
            **defaults.shown(reader.schema),
            metric=trials.metric,
            plain_score=float(trials.scores(plain).mean()),
            tuned_score=float(trials.scores(tuned).mean()),
        )
        return tuning, defaults

    def _gain(self, outcome: Outcome, other: Outcome) -> tuple[float, float]:
        """Give by how much one outcome is better than another, and the standard error of that."""
        gains = self._trials.scores(outcome) - self._trials.scores(other)
        sign = 1 if self._trials.metric in metrics.OF_CLASSES else -1
        return sign * float(gains.mean()), metrics.standard_error(gains, self._study.groups)

    def _try_all_ways(self) -> None:
        for fold in self._study.folds:
            self._proposals[fold] = self._trials.weights(fold)
            self._report()
        for way in self._ways:
            self._first[way] = self._tried(way, is_later=False)
            self._report()

    def _tried(self, way: Way, is_later: bool) -> dict[Recipe, Outcome]:
        recipes = self._trials.later_recipes if is_later else self._trials.first_recipes
        matching: FoldDefaults = {fold: self._defaults(way, fold) for fold in self._study.folds}
        return dict(zip(recipes, self._trials.outcomes(matching, recipes), strict=True))

    def _best(self, rows: Flags) -> tuple[Way, Recipe, Outcome]:
        """Choose by some of the tested rows: first the way of matching, and then the recipe."""

        def cost(tried: tuple[Recipe, Outcome]) -> float:
            recipe, outcome = tried
            price = _PRICE_OF_CURVES * (recipe.curves is not None) + _PRICE_OF_A_VOTER * recipe.voters
            return float(outcome.losses[rows].sum()) * (1 + price)

        way = min(self._ways, key=lambda way: min(map(cost, self._first[way].items())))
        if way not in self._later:
            self._later[way] = self._tried(way, is_later=True)
        return way, *min(self._later[way].items(), key=cost)

    def _defaults(self, way: Way, fold: int | None) -> Defaults:
        """Give the options for matching in a fold. With no fold, they have the mean of all folds' weights."""
        if way.weighting is None:
            return Defaults(way.radius, measure=way.measure)
        proposed = [
            self._proposals[each][way.weighting] for each in (self._proposals if fold is None else [fold])
        ]
        weights = np.mean([each / each.sum() for each in proposed], axis=0)
        if way.measure == "votes":
            weights = weighting.as_votes(self._study, weights)
        else:
            weights = weighting.tidied(weights**2 if way.measure == "l2" else weights)
        return Defaults(way.radius, weights=weighting.named(self._study, weights), measure=way.measure)

    def _report(self, is_done: bool = False) -> None:
        self._steps += 1
        if self._progress:
            steps = len(self._study.folds) + len(self._ways) + 2
            self._progress(Progress("tune", self._steps, 1 if is_done else self._steps / steps))
