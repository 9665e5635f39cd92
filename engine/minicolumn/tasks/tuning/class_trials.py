"""Trying ways of choosing a class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index import cells
from minicolumn.index.adjustments import Blend
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.tasks.classifying import blending
from minicolumn.tasks.classifying.election import Election
from minicolumn.tasks.classifying.labels import has_label
from minicolumn.tasks.classifying.poll import Chances, widened
from minicolumn.tasks.evaluating import metrics
from minicolumn.tasks.evaluating.of_classes import Absences
from minicolumn.tasks.options import Metric, Voting
from minicolumn.tasks.tuning import curve_fitting, weighting
from minicolumn.tasks.tuning.blend_fitting import fit_strengths
from minicolumn.tasks.tuning.curve_fitting import Design, Fitted, Logits
from minicolumn.tasks.tuning.study import Searched, Study
from minicolumn.tasks.tuning.trials import FoldDefaults, Outcome, Recipe, Trials
from minicolumn.tasks.voting.ballots import Electorate
from minicolumn.tasks.voting.curves import Curves

_PLAIN = Defaults()
_PLAIN_RECIPE = Recipe(_PLAIN.voters, _PLAIN.vote_by)
_VOTE_BY: tuple[VoteBy, ...] = ("rank", "distance")
_MOST_BLENDED_CLASSES = 64
_RARE = 0.25  # the share of a class below which accuracy says little of how well it is found
_FEWEST_MISTAKES = 5  # that a gain could be told from noise with


class ClassTrials(Trials):
    weightings = ("importance", "classes")

    def __init__(self, study: Study, metric: Metric | None, adjust: bool) -> None:
        self.study, reader = study, study.searcher.reader
        self._labels = reader.texts(study.holdout.places, reader.schema.roles.label or "")
        codes, self._classes = cells.to_codes(self._labels)
        self._codes, self._truth = codes.astype(np.int64), codes[study.tested].astype(np.int64)
        self._shares, self._absences = np.bincount(codes) / len(codes), Absences(study.holdout)
        self._rarest, has_one_each = int(self._shares.argmin()), not reader.schema.several_labels
        has_two = has_one_each and len(np.unique(self._truth)) == len(self._classes) == 2
        self.metric = metric or ("auc" if has_two and self._shares.min() < _RARE else "accuracy")
        if self.metric == "auc" and not has_two:
            raise ArgumentError(
                Option("metric", "auc"),
                " needs two classes among the tested rows. Use ",
                Option("metric", "balanced"),
                ".",
            )
        self._row_weights = metrics.class_weights(self._truth) if self.metric == "balanced" else 1.0
        self._has_curves = has_one_each and 2 <= len(self._classes) <= _MOST_BLENDED_CLASSES
        self._models: dict[int | None, Fitted] = {}
        if adjust and self._has_curves:
            self.first_recipes = [Recipe(64, "rank", "sums", is_blended=True)]
            self.later_recipes = [
                Recipe(voters, "rank", curves, is_blended=True)
                for voters in (16, 64)
                for curves in (None, "sums")
            ]
        elif self.metric == "auc":  # probabilities have voters of their own
            self.first_recipes = self.later_recipes = [_PLAIN_RECIPE]
        else:
            self.first_recipes = [_PLAIN_RECIPE, Recipe(7, "distance")]
            self.later_recipes = [
                Recipe(voters, vote_by) for voters in (1, 7, 15, 50) for vote_by in _VOTE_BY
            ]

    def weights(self, fold: int) -> dict[str, Reals]:
        study = self.study
        features = weighting.telling_features(study, fold, self._codes)
        start = weighting.by_importance(study, fold, features, self._curves(fold))
        learnt = weighting.learnt(
            study, fold, start, self._codes.astype(np.float64).take, weighting.to_own_class
        )
        return {"importance": start, "classes": learnt}

    def plain(self) -> Outcome:
        return self._voted(dict.fromkeys(self.study.folds, _PLAIN), [_PLAIN_RECIPE])[0]

    def outcomes(self, matching: FoldDefaults, recipes: Sequence[Recipe]) -> list[Outcome]:
        return (self._blended if recipes[0].is_blended else self._voted)(matching, recipes)

    def scores(self, outcome: Outcome) -> Reals:
        if self.metric == "auc":
            return metrics.auc(self._truth == self._rarest, outcome.doubts)
        if self.metric == "balanced":
            return metrics.balanced_accuracy(self._truth, outcome.answers)
        return outcome.answers

    def blind(self) -> Outcome:
        is_right = self._truth == np.bincount(self._truth).argmax()
        return Outcome.blank(len(is_right))._replace(answers=is_right * 1.0)

    def is_beyond_doubt(self, plain: Outcome) -> bool:
        is_flawless = plain.answers.all() and self.scores(plain).mean() > 1 - 1e-9
        return bool(
            is_flawless or (self.metric == "accuracy" and (plain.answers == 0).sum() < _FEWEST_MISTAKES)
        )

    def finished(self, defaults: Defaults, recipe: Recipe, outcome: Outcome) -> Defaults:
        defaults = replace(defaults, voters=recipe.voters, vote_by=recipe.vote_by)
        if not recipe.is_blended:
            return defaults
        of_shares, of_curves, *of_support = outcome.strengths
        model = (
            self._fitted(None).scaled(of_curves) if of_curves else Fitted([], np.zeros(len(self._classes)))
        )
        offsets = model.offsets + of_shares * np.log(self._shares)
        shares = self._shares.tolist() if self.metric == "balanced" else None
        blend = Blend(self._classes.to_pylist(), offsets.tolist(), of_support, shares)
        return replace(defaults, curves=model.curves, blend=blend)

    def _voted(self, matching: FoldDefaults, recipes: Sequence[Recipe]) -> list[Outcome]:
        """Try plain votes, with the very code that answers users."""
        study, outcomes = self.study, [Outcome.blank(len(self._truth)) for _ in recipes]
        elections = [Election(study.searcher, recipe.voters, recipe.vote_by) for recipe in recipes]
        wide = widened(elections[0], Voting()) if self.metric == "auc" else None
        most = max(election.voters for election in [*elections, wide] if election)
        for searched in study.search(matching, most):
            at = searched.at
            for election, (losses, answers, doubts, _) in zip(elections, outcomes, strict=True):
                answers[at], confidence = self._held(election, searched, study.tested[at])
                losses[at] = 1 - answers[at] + 0.1 * (answers[at] - confidence) ** 2
                if wide is not None:
                    doubts[at] = self._chances(wide, searched)
                    losses[at] = ((self._truth[at] == self._rarest) - doubts[at]) ** 2
        return [outcome._replace(losses=outcome.losses * self._row_weights) for outcome in outcomes]

    def _held(self, election: Election, searched: Searched, rows: Integers) -> tuple[Flags, Reals]:
        """Tell whether each row gets one of its labels, and the confidence in its answer."""
        labels = self._labels.take(rows)
        absent = self._absences.of(searched.held, labels)
        election = replace(election, searcher=searched.searcher)
        decision = election.decide(searched.neighbours, searched.probes, absent)[0]
        return has_label(labels, decision.texts), decision.confidence

    def _chances(self, wide: Election, searched: Searched) -> Reals:
        decision = replace(wide, searcher=searched.searcher).decide(searched.neighbours, searched.probes)[0]
        return Chances.of(searched.searcher, decision, 0).of_class(self._classes[self._rarest].as_py())

    def _blended(self, matching: FoldDefaults, recipes: Sequence[Recipe]) -> list[Outcome]:
        study, count = self.study, len(self._classes)
        shape = len(self._truth), count, 2 + blending.WAYS  # the classes' shares, the curves, and the support
        evidence = {recipe.voters: np.zeros(shape) for recipe in recipes}
        has_voters = np.zeros(shape[0], bool)
        for _, at, _, searcher, _, neighbours in study.search(matching, max(evidence)):
            has_voters[at] = neighbours.found[:, 0]
            for voters, kinds in evidence.items():
                electorate = Electorate(searcher.measure, neighbours.at_most(voters))
                codes = self._codes[np.searchsorted(study.holdout.rows, electorate.places.rows)]
                kinds[at, :, 2:] = blending.support(electorate, codes, count)
        outcomes = []
        for recipe in recipes:
            kinds = evidence[recipe.voters]
            kinds[:, :, 0], kinds[:, :, 1] = np.log(self._shares), self._by_curves if recipe.curves else 0
            outcomes.append(self._stacked(kinds, has_voters))
        return outcomes

    def _stacked(self, evidence: Reals, has_voters: Flags) -> Outcome:
        study, truth, logs = self.study, self._truth, np.zeros(evidence.shape[:2])
        strengths = fit_strengths(evidence[has_voters], truth[has_voters])
        for fold in study.folds:
            own = study.in_fold(fold, study.tested)
            logs[own] = evidence[own] @ fit_strengths(
                evidence[has_voters & ~own], truth[has_voters & ~own], strengths
            )
        logs[~has_voters] = np.log(self._shares)
        chances = blending.softmax(logs)
        scores = blending.softmax(logs - np.log(self._shares)) if self.metric == "balanced" else chances
        of_own = scores[np.arange(len(truth)), truth]
        losses = -np.log(of_own + 1e-6) if self.metric == "auc" else (scores**2).sum(axis=1) - 2 * of_own + 1
        is_right = (scores.argmax(axis=1) == truth) & has_voters
        return Outcome(
            losses * self._row_weights, is_right * 1.0, chances[:, self._rarest], strengths.tolist()
        )

    @cached_property
    def _by_curves(self) -> Reals:
        """The log odds of the tested rows, by curves that have not seen them."""
        study, logs = self.study, np.zeros((len(self._truth), len(self._classes)))
        for fold in study.folds:
            own, curves = study.in_fold(fold, study.tested), self._curves(fold)
            cells = study.values(study.tested[own], curves.features)
            logs[own] = curves.effects_of_cells(cells, summed=True)[:, 0] + self._fitted(fold).offsets
        return np.asarray(logs - logs.max(axis=1, keepdims=True))

    def _curves(self, fold: int) -> Curves:
        curves = self._fitted(fold).curves if self._has_curves else ()
        return Curves(curves, self.study.features, len(self._classes) if curves else 1)

    def _fitted(self, fold: int | None) -> Fitted:
        study, fold, count = self.study, self.study.sharing_curves(fold), len(self._classes)
        if fold not in self._models:
            rows = study.to_learn_from(fold)[: curve_fitting.MOST_ROWS]
            features = weighting.telling_features(study, fold, self._codes, curve_fitting.MOST_CURVES)
            design = Design(study.features, features, study.values(rows, features), count)
            self._models[fold] = design.fit(Logits(self._codes[rows], count))
        return self._models[fold]
