"""From a search's best rows to the winning class of each level."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError
from minicolumn.index import cells
from minicolumn.index.reader import View, live_positions
from minicolumn.search import filters
from minicolumn.search.filters import Where
from minicolumn.search.matches import Matches
from minicolumn.search.results import query_names
from minicolumn.search.search import Request, Searcher
from minicolumn.tasks.index import require_count
from minicolumn.tasks.levels import Levels
from minicolumn.tasks.tally import Ballots, Tally, cast_ballots, count_ballots

Voters = int | Literal["top"] | None
VoteBy = Literal["rank", "distance"] | None

PLAIN_VOTE: dict[str, Any] = {"voters": 15, "vote_by": "rank"}


@dataclass
class Decision:
    """One batch of queries, at one level."""

    names: Any  # of the queries, as an Arrow array
    tally: Tally
    winners: Integers  # entries of the tally; -1 for unknown

    @property
    def texts(self) -> Any:
        return self.tally.classes.take(
            pa.array(np.append(self.tally.codes, 0)[self.winners], mask=self.winners < 0)
        )


@dataclass(frozen=True)
class Absent:
    """The labels of stored rows that a search left out, which must not count for the size of their class."""

    shared: Counter[str] = field(default_factory=Counter)  # left out for all queries
    own: Any = None  # one for each query, as an Arrow array


@dataclass(frozen=True)
class Election(Request):
    """The search for a query's voters, and how they vote."""

    by_distance: bool = False
    min_votes: float = 0


def plan_election(
    view: View, voters: Voters, vote_by: VoteBy, min_votes: float | None, where: Where
) -> Election:
    """Options overrule saved defaults."""
    snapshot = view.snapshot
    label, defaults = snapshot.schema.roles.label, PLAIN_VOTE | snapshot.record.settings.get("defaults", {})
    if label is None and snapshot.segments:
        raise ArgumentError(
            f"The index {snapshot.record.name!r} has no labels to classify by. Ingest with --label COL."
        )
    voters = defaults["voters"] if voters is None else voters
    is_top = isinstance(voters, str) and voters == "top"
    if vote_by not in (None, "rank", "distance"):
        raise ArgumentError(f'vote_by must be "rank" or "distance", not {vote_by!r}.')
    if vote_by == "distance" and (is_top or snapshot.record.kind != "vectors"):
        raise ArgumentError("Sets and --voters top know no distance to vote by. Leave out --vote-by.")
    if min_votes is not None and not (isinstance(min_votes, Real) and 0 <= float(min_votes) < math.inf):
        raise ArgumentError(f"min_votes must be a finite number of at least 0, not {min_votes!r}.")
    labelled = (filters.present(label),) if label else ()
    return Election(
        1 if is_top else require_count(voters, "voters"),
        labelled + filters.resolve(where, view),
        ties=True,
        ranks_distance=not is_top,
        by_distance=(vote_by or defaults["vote_by"]) == "distance",
        min_votes=min_votes or 0,
    )


def decide(
    searcher: Searcher, election: Election, matches: Matches, absent: Absent | None = None
) -> list[Decision]:
    """The decision of each level, from the labels up."""
    assert matches.ties is not None
    schema, levels = matches.snapshot.schema, Levels.of(matches.snapshot)
    names = query_names(matches.names, len(matches.entries))
    measures = (
        searcher.hits_type(matches, 1)._measures() if election.by_distance or election.min_votes else {}
    )
    ballots = cast_ballots(
        matches.entries, matches.ties, measures["distance"] if election.by_distance else None
    )
    labels = matches.texts(schema.roles.label or "", ballots.places)
    decisions: list[Decision] = []
    for steps in range(levels.count):
        if steps and not election.ranks_distance:
            ballots, labels = _winners_ballots(decisions[-1].tally)
        labels = levels.raised(labels) if steps else labels
        tally = count_ballots(ballots, labels, schema.several_labels or steps > 0)
        winners = tally.winners(partial(_class_sizes, matches, tally, steps, absent))
        if election.min_votes:
            winners[next(iter(measures.values()))[:, 0] < election.min_votes] = -1
        decisions.append(Decision(names, tally, winners))
    return decisions


def _winners_ballots(tally: Tally) -> tuple[Ballots, Any]:
    """The paper's rule: only the classes tied at the top vote for the next level, one vote each."""
    top = tally.leading()
    top = top[np.lexsort([tally.first_place[top], tally.first_row[top]])]
    queries, ones = tally.queries[top], np.ones(len(top), np.int64)
    totals = np.bincount(queries, minlength=tally.query_count).astype(np.float64)
    # Their order stands in for row numbers, since classes may share their first row.
    ballots = Ballots(
        queries, tally.nearest[top], np.ones(len(top)), ones, np.arange(len(top)), -ones, totals
    )
    return ballots, tally.classes.take(tally.codes[top])


def _class_sizes(
    matches: Matches, tally: Tally, steps: int, absent: Absent | None, entries: Integers
) -> Integers:
    memo, levels, absent = matches.snapshot.memo, Levels.of(matches.snapshot), absent or Absent()
    if ("class sizes", steps) not in memo:
        memo["class sizes", steps] = levels.sizes(_label_counts(matches), steps)
    stored, gone = memo["class sizes", steps], levels.sizes(absent.shared, steps)
    labels = tally.classes.take(tally.codes[entries]).to_pylist()
    sizes = np.array([stored[label] - gone[label] for label in labels])
    if absent.own is not None:
        own = absent.own.take(tally.queries[entries]).fill_null("").to_pylist()
        sizes -= [label in levels.above(text, steps) for label, text in zip(labels, own, strict=True)]
    return sizes


def _label_counts(matches: Matches) -> Counter[str]:
    snapshot = matches.snapshot
    counts: Counter[str] = Counter()
    for number, members in matches.members.items():
        live = live_positions(snapshot.segments[number])
        counts += count_texts(members.column(snapshot.schema.roles.label or "").take(live))
    return counts


def count_texts(column: Any) -> Counter[str]:
    codes, texts = cells.to_codes(column)
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    return Counter(dict(zip(texts.to_pylist(), counts.tolist(), strict=True)))
