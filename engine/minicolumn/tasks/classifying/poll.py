"""The probability of a class. Ranking by it takes more voters than naming the likeliest class does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index import cells
from minicolumn.search.measure import Sliceable
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classifying.class_sizes import ClassSizes, LabelCounts
from minicolumn.tasks.classifying.election import NOBODY, Absent, Decision, Election
from minicolumn.tasks.classifying.labels import find_class
from minicolumn.tasks.classifying.tally import Tally
from minicolumn.tasks.options import Voting

_MOST_VOTERS = 200
_VOTERS_BY_ROOT = 3  # times the root of the number of rows, so that a small index is not one neighbourhood


class Chances(NamedTuple):
    """The probabilities of all classes for some queries, at one level."""

    tally: Tally
    sizes: LabelCounts  # of the classes, which are all that is known of a query with no voter

    @classmethod
    def of(cls, searcher: Searcher, decision: Decision, steps: int) -> "Chances":
        return cls(decision.tally, ClassSizes.of(searcher.reader, searcher.filter).at(steps))

    def of_class(self, text: str) -> Reals:
        tally = self.tally
        share = self.sizes.of_classes(pa.array([text], cells.TEXT))[0] / max(self.sizes.counts.sum(), 1)
        chances = np.where(np.bincount(tally.queries, minlength=tally.query_count), 0.0, share)
        own = tally.codes == pc.index(tally.classes, text).as_py()
        chances[tally.queries[own]] = tally.scores[own]
        return chances


class Polled(NamedTuple):
    """The outcome for some queries, at each level from the labels up."""

    decisions: list[Decision]
    chances: list[Chances] | None  # if they were asked for, or came at no cost


@dataclass(frozen=True)
class Poll:
    """An election, and on request one for probabilities. They share their search."""

    election: Election
    for_chances: Election | None = None
    level: int = 1
    positive: str | None = None
    threshold: float | None = None

    @classmethod
    def of(cls, searcher: Searcher, voting: Voting, level: int) -> "Poll":
        election, threshold = Election.of(searcher, voting), voting.threshold
        if voting.positive is None:
            if threshold is not None:
                raise ArgumentError(
                    Option("threshold"), " needs a class. Name it with ", Option("positive"), "."
                )
            is_calibrated = election.blender is not None and election.blender.blend.shares is None
            return cls(election, election if is_calibrated else None)
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold <= 1):
            raise ArgumentError(
                f"threshold must be a probability above 0 and at most 1, not {threshold!r:.60}."
            )
        classes = ClassSizes.of(searcher.reader).at(level - 1).texts
        return cls(
            election, widened(election, voting), level, find_class(classes, voting.positive), threshold
        )

    @property
    def voters(self) -> int:
        return max(self.election.voters, (self.for_chances or self.election).voters)

    def hold(
        self, searcher: Searcher, probes: Sliceable, exclude: Integers | None = None, absent: Absent = NOBODY
    ) -> Iterator[tuple[slice, Polled]]:
        """Search and decide, part by part. `searcher` is the election's own, or that with a narrower filter."""
        for part, neighbours in searcher.with_ties(probes, self.voters, exclude):
            arguments = neighbours, probes[part], absent.part(part)
            decisions = replace(self.election, searcher=searcher).decide(*arguments)
            if self.for_chances is None:
                yield part, Polled(decisions, None)
                continue
            is_same = self.for_chances is self.election
            wide = decisions if is_same else replace(self.for_chances, searcher=searcher).decide(*arguments)
            if self.positive is not None and self.threshold is not None:
                steps = self.level - 1
                decisions = [*decisions]
                decisions[steps] = _by_threshold(wide[steps], self.positive, self.threshold)
            chances = [Chances.of(searcher, decision, steps) for steps, decision in enumerate(wide)]
            yield part, Polled(decisions, chances)


def widened(election: Election, voting: Voting) -> Election:
    """Give the election whose scores are the probabilities. The options that the call gave stay in force."""
    if (blender := election.blender) is not None:
        if blender.blend.shares is None:
            return election
        return replace(election, blender=replace(blender, blend=replace(blender.blend, shares=None)))
    if election.only_top:
        return election
    reader, measure = election.searcher.reader, election.searcher.measure
    enough = min(math.ceil(_VOTERS_BY_ROOT * math.sqrt(reader.row_count or 1)), _MOST_VOTERS)
    voters = enough if voting.voters is None else election.voters
    is_refined = voting.vote_by is None and measure.has_distance and bool(reader.segments)
    return replace(election, voters=voters, vote_by=voting.vote_by or "sqrt_rank", is_refined=is_refined)


def _by_threshold(decision: Decision, positive: str, threshold: float) -> Decision:
    """Answer the positive class where it reaches the threshold, and elsewhere the likeliest other one."""
    tally = decision.tally
    is_positive = tally.codes == pc.index(tally.classes, positive).as_py()
    is_reached = tally.scores.round(12) >= threshold
    others = replace(tally, scores=np.where(is_positive, np.where(is_reached, 2.0, -1.0), tally.scores))
    winners = others.winners(np.zeros_like)
    return Decision(tally, np.where(decision.winners < 0, -1, winners))
