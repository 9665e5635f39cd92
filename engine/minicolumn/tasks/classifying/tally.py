"""The second level of voting: the best rows, which are the voters, give their support to their labels.

Rank r has weight 1/r, or on request 1/sqrt(r) or the inverse square of its distance. Rows that tie share their
ranks' weights, and all that tie with the last voter take part, so no order of the stored rows changes a score.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.index.places import Places
from minicolumn.index.settings import VoteBy
from minicolumn.search.measure import AnyMeasure
from minicolumn.search.neighbours import Neighbours, places_of

_DIGITS = 12  # scores that agree this far are a tie, as 1/2 is with 1/3 + 1/6
_PLACES = 2**16
_DISTANCES = 1e-9, 1e100  # keep weights finite and above 0


@dataclass
class Ballots:
    """One entry for each voter, or for several identical ones."""

    queries: Integers
    groups: Integers  # the first rank among the rows that it ties with, from 0
    weights: Reals  # of each row that it stands for
    counts: Integers
    places: Places
    totals: Reals  # for each query, the weight of all its voters

    @property
    def shares(self) -> Reals:
        """Each entry's share of its query's weight."""
        return np.asarray(self.weights * self.counts / self.totals[self.queries])


@dataclass
class Tally:
    """One entry for each query and class that has a voter, by query."""

    query_count: int
    classes: pa.Array  # their labels, as text
    queries: Integers
    codes: Integers  # into `classes`
    scores: Reals  # the class's share of the voters' weight
    nearest: Integers  # the group of its best voter
    first_row: Integers  # the lowest row number in that group
    first_place: Integers  # of the class among that row's labels

    def leading(self) -> Integers:
        """Give the entries that have their query's highest score."""
        scores, top = np.round(self.scores, _DIGITS), np.zeros(self.query_count)
        np.maximum.at(top, self.queries, scores)
        return np.flatnonzero(scores == top[self.queries])

    def winners(self, class_sizes: Callable[[Integers], Integers]) -> Integers:
        """Give each query's winning entry, or -1. A tie goes to the closest row's class, then to the larger class.

        `class_sizes` gives the size of the class of some entries.
        """
        winners, leading = np.full(self.query_count, -1), self.leading()
        queries = self.queries[leading]
        winners[queries] = leading
        if len(tied := leading[np.bincount(queries)[queries] > 1]):
            keys = [self.first_place[tied], self.first_row[tied], -class_sizes(tied), self.nearest[tied]]
            tied = tied[np.lexsort([*keys, self.queries[tied]])]
            tied = tied[np.diff(self.queries[tied], prepend=-1) != 0]
            winners[self.queries[tied]] = tied
        return winners


class Electorate:
    """The best rows of some queries, and then those that tie with the last of them."""

    def __init__(self, measure: AnyMeasure, neighbours: Neighbours) -> None:
        best, ties, real = neighbours.best, neighbours.ties, neighbours.found
        assert ties is not None
        self._measure, self._neighbours, self._real = measure, neighbours, real
        self.query_count, k = real.shape
        opens = np.ones(real.shape, bool)
        opens[:, 1:] = (best.major[:, 1:] != best.major[:, :-1]) | (best.minor[:, 1:] != best.minor[:, :-1])
        groups = np.maximum.accumulate(np.where(opens, np.arange(k), 0), axis=1)
        queries, self._ranks = np.nonzero(real)
        self._queries = np.concatenate([queries, ties.queries])
        self._groups = np.concatenate([groups[real], groups[ties.queries, -1]])
        self._counts = np.concatenate([np.ones(len(queries), np.int64), ties.counts])
        self._keys = self._queries * k + self._groups
        self._group_sizes = np.bincount(self._keys, self._counts, real.size)[self._keys]
        self.places = Places.joined([neighbours.places().pick(real.ravel()), places_of(ties.candidates)])

    def ballots(self, vote_by: VoteBy) -> Ballots:
        if vote_by != "distance":
            return self.by_rank(1 if vote_by == "rank" else 0.5)
        distances = np.asarray(self._measure.scores(self._neighbours)["distance"], np.float64)
        return self._shared(distances[self._real].clip(*_DISTANCES) ** -2)

    def by_rank(self, power: float) -> Ballots:
        """Give ballots whose weight falls with this power of the rank."""
        return self._shared((1 / np.arange(1.0, self._neighbours.k + 1) ** power)[self._ranks])

    def _shared(self, own: Reals) -> Ballots:
        """Give the ballots for a weight of each of the best rows."""
        shared = np.bincount(self._keys[: len(own)], own, self._real.size)
        weights, totals = shared[self._keys] / self._group_sizes, shared.reshape(self._real.shape).sum(axis=1)
        return Ballots(self._queries, self._groups, weights, self._counts, self.places, totals)


def count_ballots(ballots: Ballots, labels: pa.Array, several: bool) -> Tally:
    """Add up ballots that have these labels. A row with several gives each its full weight."""
    voters, places = np.arange(len(labels)), np.zeros(len(labels), np.int64)
    if several:
        lists = pc.split_pattern(labels, cells.SEPARATOR)
        voters, labels = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
        places = np.minimum(np.arange(len(voters)) - np.searchsorted(voters, voters), _PLACES - 1)
    codes, classes = cells.to_codes(labels)
    queries, groups = ballots.queries[voters], ballots.groups[voters]
    pairs = queries * max(len(classes), 1) + codes
    keys = pairs * (int(groups.max(initial=0)) + 1) + groups
    order = np.argsort(keys)
    # Whole counts are added first and weights in the order of rank, so that rounding is always the same.
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    heads = order[starts]
    votes = np.add.reduceat(ballots.counts[voters][order], starts) * ballots.weights[voters][heads]
    firsts = np.minimum.reduceat((ballots.places.rows[voters] * _PLACES + places)[order], starts)
    opens = np.flatnonzero(np.diff(pairs[heads], prepend=-1))
    heads = heads[opens]
    scores = np.minimum(np.add.reduceat(votes, opens) / ballots.totals[queries[heads]], 1)
    return Tally(
        len(ballots.totals),
        classes,
        queries[heads],
        codes[heads].astype(np.int64),
        scores,
        groups[heads],
        *np.divmod(firsts[opens], _PLACES),
    )
