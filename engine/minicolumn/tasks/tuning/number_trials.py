"""Trying ways of estimating a number."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.index.adjustments import Estimation
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.tasks.evaluating import metrics
from minicolumn.tasks.options import Metric
from minicolumn.tasks.predicting import error_ranges
from minicolumn.tasks.predicting.estimating import Appraisal, Appraiser, Estimator
from minicolumn.tasks.tuning import curve_fitting, weighting
from minicolumn.tasks.tuning.curve_fitting import Design, Fitted, Squares
from minicolumn.tasks.tuning.study import Study
from minicolumn.tasks.tuning.trials import CurveKind, FoldDefaults, Outcome, Recipe, Trials
from minicolumn.tasks.voting.curves import Curves

_PLAIN = Defaults.for_numbers()
_PLAIN_RECIPE = Recipe(_PLAIN.voters, _PLAIN.vote_by, ridge=Estimation().ridge)
_VOTES: dict[tuple[int, VoteBy], tuple[float | None, ...]] = {  # and the ridges to try with each
    (8, "rank"): (None, 0.03),
    (24, "rank"): (0.01, 0.1),
    (24, "distance"): (0.1,),
    (64, "sqrt_rank"): (None, 0.01, 0.1, 0.5),
}
_BANDS = 8  # of amounts, which stand in for classes when a wide table is cut down


class NumberTrials(Trials):
    def __init__(self, study: Study, estimator: Estimator, metric: Metric, adjust: bool) -> None:
        self.study, self.metric, self._estimator = study, metric, estimator
        self._amounts = estimator.column.at(study.searcher.reader, study.holdout.places)
        self._truth = self._amounts[study.tested]
        self._bands = np.searchsorted(
            np.quantile(self._amounts, np.arange(1, _BANDS) / _BANDS), self._amounts
        )
        self._kinds: list[CurveKind] = ["sums", "ratios"] if self._amounts.min() > 0 else ["sums"]
        self._models: dict[int | None, dict[CurveKind, Fitted]] = {}
        kinds = [None, *self._kinds] if adjust else [None]
        self.weightings = ["importance", "amounts", "residuals"][: 3 if adjust else 2]
        self.first_recipes = [replace(_PLAIN_RECIPE, curves=kind) for kind in kinds]
        self.later_recipes = [
            Recipe(*vote, kind, ridge)
            for vote, ridges in _VOTES.items()
            for kind in kinds
            for ridge in ridges
        ]

    def weights(self, fold: int) -> dict[str, Reals]:
        study, amounts = self.study, self._amounts
        curves = {kind: self._curves(fold, kind) for kind in self._kinds}

        def residuals(kind: CurveKind, rows: Integers) -> Reals:
            cells = study.values(rows, curves[kind].features)
            sums = (
                curves[kind].effects_of_cells(cells, summed=True)[:, 0, 0] + self._fitted(fold)[kind].offsets
            )
            return np.asarray(amounts[rows] - (np.exp(np.minimum(sums, 700)) if kind == "ratios" else sums))

        best = min(self._kinds, key=lambda kind: residuals(kind, study.to_learn_from(fold)[:2048]).std())
        start = weighting.by_importance(
            study, fold, weighting.telling_features(study, fold, self._bands), curves[best]
        )
        answers: dict[str, Callable[[Integers], Reals]] = {
            "amounts": amounts.take,
            "residuals": partial(residuals, best),
        }
        return {"importance": start} | {
            name: weighting.learnt(study, fold, start, answers[name], weighting.to_own_amount)
            for name in self.weightings[1:]
        }

    def plain(self) -> Outcome:
        return self.outcomes(dict.fromkeys(self.study.folds, _PLAIN), [_PLAIN_RECIPE])[0]

    def outcomes(self, matching: FoldDefaults, recipes: Sequence[Recipe]) -> list[Outcome]:
        study, found = self.study, {recipe: Outcome.blank(len(self._truth)) for recipe in recipes}
        curves = cache(self._curves)
        most_voters = max(recipe.voters for recipe in recipes)
        for fold, at, held, searcher, probes, neighbours in study.search(matching, most_voters):
            for (voters, vote_by), alike in groupby(recipes, lambda recipe: (recipe.voters, recipe.vote_by)):
                estimator = replace(self._estimator, searcher=searcher, voters=voters, vote_by=vote_by)
                parts: dict[Recipe, list[Appraisal]] = {recipe: [] for recipe in alike}
                for comparables in estimator.comparables(probes, neighbours, held.own):
                    for recipe, appraisals in parts.items():
                        appraiser = Appraiser(curves(fold, recipe.curves), _estimation(recipe))
                        appraisals.append(appraiser.appraise(comparables))
                for recipe, appraisals in parts.items():
                    found[recipe].answers[at], found[recipe].doubts[at], _ = Appraisal.joined(appraisals)
        return [self._judged(outcome.answers, outcome.doubts) for outcome in found.values()]

    def scores(self, outcome: Outcome) -> Reals:
        return (metrics.mae if self.metric == "mae" else metrics.rmse)(self._errors(outcome.answers))

    def blind(self) -> Outcome:
        guess = (np.median if self.metric == "mae" else np.mean)(self._truth)
        return self._judged(np.full(len(self._truth), guess), np.zeros(len(self._truth)))

    def finished(self, defaults: Defaults, recipe: Recipe, outcome: Outcome) -> Defaults:
        errors = error_ranges.measured(self._truth, outcome.answers, outcome.doubts)
        return replace(
            defaults,
            voters=recipe.voters,
            vote_by=recipe.vote_by,
            curves=self._fitted(None)[recipe.curves].curves if recipe.curves else (),
            estimation=replace(_estimation(recipe), errors=errors),
        )

    def _errors(self, values: Reals) -> Reals:
        """Give the errors, where a row with no voter is taken to get the mean."""
        return self._truth - np.where(np.isnan(values), self._amounts.mean(), values)

    def _judged(self, values: Reals, scatter: Reals) -> Outcome:
        return Outcome(np.abs(self._errors(values)) ** (1 if self.metric == "mae" else 2), values, scatter)

    def _curves(self, fold: int, kind: CurveKind | None) -> Curves:
        return Curves(self._fitted(fold)[kind].curves if kind else (), self.study.features, 1)

    def _fitted(self, fold: int | None) -> dict[CurveKind, Fitted]:
        study, fold = self.study, self.study.sharing_curves(fold)
        if fold not in self._models:
            rows = study.to_learn_from(fold)[: curve_fitting.MOST_ROWS]
            features = weighting.telling_features(study, fold, self._bands, curve_fitting.MOST_CURVES)
            design = Design(study.features, features, study.values(rows, features), 1)
            amounts = self._amounts[rows]
            self._models[fold] = {
                kind: _fit(design, np.log(amounts) if kind == "ratios" else amounts) for kind in self._kinds
            }
        return self._models[fold]


def _fit(design: Design, amounts: Reals) -> Fitted:
    mean, deviation = amounts.mean(), float(amounts.std())
    fitted = design.fit(Squares((amounts - mean) / (deviation or 1))).scaled(deviation)
    return replace(fitted, offsets=fitted.offsets + mean)


def _estimation(recipe: Recipe) -> Estimation:
    return Estimation(recipe.ridge, recipe.curves == "ratios")
