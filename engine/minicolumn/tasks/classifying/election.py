"""From a search's best rows to the winning class of each level."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

from minicolumn.arguments import require_count, require_size
from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError, Call, Option
from minicolumn.index.places import NOWHERE
from minicolumn.index.settings import VoteBy
from minicolumn.search import filters
from minicolumn.search.measure import Sliceable
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classifying.blending import Blender
from minicolumn.tasks.classifying.class_sizes import ClassSizes, LabelCounts
from minicolumn.tasks.classifying.levels import Levels
from minicolumn.tasks.classifying.refining import refined
from minicolumn.tasks.classifying.tally import Tally, count_ballots
from minicolumn.tasks.options import Voting
from minicolumn.tasks.voting.ballots import Ballots, Electorate, require_vote_by


@dataclass
class Decision:
    """The outcome for some queries at one level."""

    tally: Tally
    winners: Integers  # entries of the tally; -1 for unknown

    @property
    def texts(self) -> pa.Array:
        """The label of each query's winner."""
        return self.tally.classes.take(
            pa.array(np.append(self.tally.codes, 0)[self.winners], mask=self.winners < 0)
        )

    @property
    def confidence(self) -> Reals:
        """The score of each query's winner, or 0."""
        return np.append(self.tally.scores, 0.0)[self.winners]


@dataclass(frozen=True)
class Absent:
    """The labels of stored rows that a search left out, which must not count for the size of their class."""

    shared: LabelCounts | None = None  # left out for all queries
    own: pa.Array | None = None  # one for each query

    def part(self, queries: slice) -> "Absent":
        return self if self.own is None else replace(self, own=self.own[queries])


NOBODY = Absent()


@dataclass(frozen=True)
class Election:
    """The search for a query's voters, and how they are weighed."""

    searcher: Searcher  # finds labelled rows only
    voters: int
    vote_by: VoteBy = "rank"
    only_top: bool = False  # the paper's rule: just the rows tied for the most votes take part
    min_votes: float = 0
    blender: Blender | None = None  # which takes the place of `vote_by`
    is_refined: bool = False  # so does this, for probabilities

    @classmethod
    def of(cls, searcher: Searcher, voting: Voting) -> "Election":
        reader = searcher.reader
        label = reader.schema.roles.label
        defaults = reader.settings.defaults
        vote_by = require_vote_by(voting.vote_by)
        if (target := reader.schema.roles.target) is not None:
            raise ArgumentError(
                f"The index {reader.name!r} has the target {target!r} and no labels. Use ",
                Call("predict"),
                ".",
            )
        if label is None and reader.segments:
            raise ArgumentError(
                f"The index {reader.name!r} has no labels to classify by. Ingest with ",
                Option("label", "COL"),
                ".",
            )
        voters = defaults.voters if voting.voters is None else voting.voters
        only_top = isinstance(voters, str) and voters == "top"
        if vote_by == "distance" and (only_top or not searcher.measure.has_distance):
            raise ArgumentError(
                "Sets and ",
                Option("voters", "top"),
                " know no distance to weigh voters by. Leave out ",
                Option("vote_by"),
                ".",
            )
        if only_top and vote_by == "sqrt_rank":
            raise ArgumentError(
                "With ",
                Option("voters", "top"),
                ", all voters have the same rank. Leave out ",
                Option("vote_by"),
                ".",
            )
        measure = searcher.measure.without_tie_break() if only_top else searcher.measure
        labelled = (filters.present(label),) if label else ()
        return cls(
            Searcher(reader, measure, labelled + searcher.filter, searcher.executor),
            1 if only_top else require_count(voters, "voters"),
            "rank" if only_top else vote_by or defaults.vote_by,
            only_top,
            0 if voting.min_votes is None else require_size(voting.min_votes, "min_votes"),
            # A blend was fitted to its own vote, and to one label a row.
            None if vote_by or voting.voters or reader.schema.several_labels else Blender.saved(searcher),
        )

    def decide(self, neighbours: Neighbours, probes: Sliceable, absent: Absent = NOBODY) -> list[Decision]:
        """Give the decision of each level, from the labels up. The neighbours include their ties."""
        reader, measure, levels = self.searcher.reader, self.searcher.measure, Levels.of(self.searcher.reader)
        electorate = Electorate(measure, neighbours.at_most(self.voters))
        labels = reader.texts(electorate.places, reader.schema.roles.label or "")
        if self.is_refined:
            ballots = refined(self.searcher, cast(Reals, probes), electorate, labels)
        elif self.blender is None:
            ballots = electorate.ballots(self.vote_by)
        else:
            ballots, labels = self.blender.ballots(self.searcher, cast(Reals, probes), electorate, labels)
        decisions: list[Decision] = []
        for steps in range(levels.count):
            if steps and self.only_top:
                ballots, labels = _winners_ballots(decisions[-1].tally)
            labels = levels.raised(labels) if steps else labels
            tally = count_ballots(ballots, labels, reader.schema.several_labels or steps > 0)
            winners = tally.winners(partial(self._class_sizes, tally, steps, absent))
            if self.min_votes:
                winners[next(iter(measure.scores(neighbours).values()))[:, 0] < self.min_votes] = -1
            decisions.append(Decision(tally, winners))
        return decisions

    def _class_sizes(self, tally: Tally, steps: int, absent: Absent, entries: Integers) -> Integers:
        reader, levels = self.searcher.reader, Levels.of(self.searcher.reader)
        of_class = ClassSizes.of(reader).at(steps).of_classes(tally.classes)
        if absent.shared is not None:
            of_class -= absent.shared.raised(levels, steps).of_classes(tally.classes)
        sizes = of_class[tally.codes[entries]]
        if absent.own is not None:
            labels = tally.classes.take(tally.codes[entries]).to_pylist()
            own = absent.own.take(tally.queries[entries]).fill_null("").to_pylist()
            sizes -= [label in levels.above(text, steps) for label, text in zip(labels, own, strict=True)]
        return sizes


def _winners_ballots(tally: Tally) -> tuple[Ballots, pa.Array]:
    """Apply the paper's rule: only the classes tied at the top count for the next level, once each."""
    top = tally.leading()
    top = top[np.lexsort([tally.first_place[top], tally.first_row[top]])]
    queries, ones = tally.queries[top], np.ones(len(top), np.int64)
    totals = np.bincount(queries, minlength=tally.query_count).astype(np.float64)
    # Their order stands in for row numbers, since classes may share their first row.
    places = NOWHERE._replace(rows=np.arange(len(top)))
    ballots = Ballots(queries, tally.nearest[top], np.ones(len(top)), ones, places, totals)
    return ballots, tally.classes.take(tally.codes[top])
