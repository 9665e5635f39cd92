"""From a search's best rows to a number, as an appraiser does it.

Each voter's amount is adjusted for how it differs from the query: by the curves, if `tune` saved any, and then by
the trend among the voters. The estimate is the weighted mean of the adjusted amounts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minicolumn.arguments import refuse_given, require_count
from minicolumn.arrays import Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.adjustments import Estimation
from minicolumn.index.places import Places
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.options import Estimating, Voting
from minicolumn.tasks.voting import trend
from minicolumn.tasks.voting.amounts import Amounts
from minicolumn.tasks.voting.ballots import Ballots, Electorate, require_vote_by
from minicolumn.tasks.voting.comparables import Comparables, gather
from minicolumn.tasks.voting.curves import Curves
from minicolumn.tasks.voting.features import features_of

_LARGEST_LOG_FACTOR = 20.0


class Appraisal(NamedTuple):
    """The outcome for some queries. It is NaN for one that has no voter."""

    values: Reals
    scatter: Reals  # the standard deviation of the voters' adjusted amounts
    slopes: Reals  # of the trend, as (query, feature)

    @classmethod
    def joined(cls, parts: list["Appraisal"]) -> "Appraisal":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Appraiser:
    """Adjusts comparables and takes their mean."""

    curves: Curves
    estimation: Estimation

    def appraise(self, comparables: Comparables) -> Appraisal:
        queries, effects = comparables.queries, self._effects(comparables).sum(axis=1)
        amounts, variances = comparables.amounts + effects, comparables.variances
        if self.estimation.by_ratio:
            factors = _factors(effects)
            amounts, variances = comparables.amounts * factors, variances * factors**2

        def summed_up(amounts: Reals) -> tuple[Reals, Reals]:
            means = comparables.means(amounts)
            return means, np.sqrt(comparables.means((amounts - means[queries]) ** 2 + variances))

        (values, scatter), slopes = summed_up(amounts), np.zeros(comparables.asked.shape)
        if (ridge := self.estimation.ridge) is not None:
            slopes = trend.slopes(comparables.gaps, queries, comparables.shares, amounts, scatter, ridge)
            values, scatter = summed_up(amounts - np.einsum("ef,ef->e", comparables.gaps, slopes[queries]))
        # Prices and sizes must not be adjusted to below 0.
        is_signed = np.bincount(queries, comparables.amounts < 0, len(values)) > 0
        return Appraisal(np.where(is_signed, values, np.maximum(values, 0)), scatter, slopes)

    def adjustments(self, comparables: Comparables, slopes: Reals) -> Reals:
        """Give what each feature adds to each comparable's amount, as (entry, feature)."""
        adjustments, effects = -comparables.gaps * slopes[comparables.queries], self._effects(comparables)
        if self.estimation.by_ratio:  # the whole change is shared out as the logarithms of the factors are
            sums = effects.sum(axis=1)
            per_unit = np.divide(_factors(sums) - 1, sums, out=np.ones(len(sums)), where=abs(sums) > 1e-9)
            effects *= (comparables.amounts * per_unit)[:, None]
        adjustments[:, self.curves.features] += effects
        return adjustments + 0.0  # which turns -0 into 0

    def _effects(self, comparables: Comparables) -> Reals:
        """Give the curves' effects for each entry's query less those for its row, as (entry, curve)."""
        curves, queries = self.curves, comparables.queries
        asked, stored = (curves.effects(rows)[:, :, 0] for rows in (comparables.asked, comparables.stored))
        effects = asked[queries] - stored[comparables.rows]
        if (unknown := np.isnan(comparables.asked[:, curves.features]) & ~curves.knows_missing).any():
            effects[unknown[queries]] = 0
        return effects


@dataclass(frozen=True)
class Estimator:
    """The search for a query's voters, and how their amounts become an estimate."""

    searcher: Searcher  # finds only rows that have an amount
    column: Amounts
    voters: int
    vote_by: VoteBy
    appraiser: Appraiser

    @classmethod
    def of(cls, searcher: Searcher, voting: Voting, options: Estimating) -> "Estimator":
        reader = searcher.reader
        target = reader.schema.roles.target
        if options.target is None and target is None:
            raise ArgumentError(
                f"The index {reader.name!r} has no target. Name a stored column of numbers with ",
                Option("target", "COL"), ", or ingest with that.",
            )  # fmt: skip
        if not reader.schema.features:
            raise ArgumentError(f"The index {reader.name!r} has no rows to estimate from. Ingest some first.")
        refuse_given(
            "on numbers", min_votes=voting.min_votes, positive=voting.positive, threshold=voting.threshold
        )
        column = Amounts.of(reader, str(target if options.target is None else options.target))
        is_tuned = column.name == target  # what was saved serves no other column
        defaults = reader.settings.defaults.in_force(reader.schema) if is_tuned else Defaults.for_numbers()
        curves = (
            Curves.saved(searcher, 1) if is_tuned and options.adjust else Curves((), features_of(searcher), 1)
        )
        estimation = defaults.estimation if defaults.estimation and options.adjust else Estimation(ridge=None)
        return cls(
            replace(searcher, filter=(column.present, *searcher.filter)),
            column,
            require_count(defaults.voters if voting.voters is None else voting.voters, "voters"),
            require_vote_by(voting.vote_by) or defaults.vote_by,
            Appraiser(curves, estimation),
        )

    @property
    def batch_rows(self) -> int:
        return self.searcher.batch_rows(8 * self.voters)

    def asked(self, questions: Questions) -> Questions:
        """Give questions that need not have the column that is asked for."""
        return replace(questions, optional=self.column.name)

    def blinded(self, probes: Reals) -> Reals:
        """Give probes in which the column that is asked for is missing, so that it plays no part."""
        if self.column.scale is not None:
            return probes
        probes = probes.copy()
        probes[:, list(features_of(self.searcher).names).index(self.column.name)] = np.nan
        return probes

    def estimate(self, probes: Reals, own: Places | None = None) -> Appraisal:
        """Search and appraise. Each probe's `own` stored row is left out."""
        probes = self.blinded(probes)
        appraisals: list[Appraisal] = []
        exclude = None if own is None else own.rows
        for part, neighbours in self.searcher.with_ties(probes, self.voters, exclude):
            found = self.comparables(probes[part], neighbours, None if own is None else own.pick(part))
            appraisals += map(self.appraiser.appraise, found)
        return Appraisal.joined(appraisals)

    def comparables(self, probes: Reals, neighbours: Neighbours, own: Places | None) -> Iterator[Comparables]:
        """Yield the voters of consecutive probes, from neighbours that include their ties."""
        return gather(self.searcher, self.column, probes, self.ballots(neighbours), own)

    def ballots(self, neighbours: Neighbours) -> Ballots:
        return Electorate(self.searcher.measure, neighbours.at_most(self.voters)).ballots(self.vote_by)


def _factors(logs: Reals) -> Reals:
    return np.asarray(np.exp(logs.clip(-_LARGEST_LOG_FACTOR, _LARGEST_LOG_FACTOR)))
