"""The second level of voting: the best rows are the voters, and each gets a weight.

Rank r has weight 1/r, or on request 1/sqrt(r) or the inverse square of its distance. Rows that tie share their
ranks' weights, and all that tie with the last voter take part, so no order of the stored rows changes a score.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.errors import ArgumentError
from minicolumn.index.places import Places
from minicolumn.index.settings import VoteBy
from minicolumn.search.measure import AnyMeasure
from minicolumn.search.neighbours import Neighbours, places_of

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


class Electorate:
    """The best rows of some queries, and then those that tie with the last of them."""

    def __init__(self, measure: AnyMeasure, neighbours: Neighbours) -> None:
        ties, real = neighbours.ties, neighbours.found
        assert ties is not None
        self._measure, self._neighbours, self._real = measure, neighbours, real
        self.query_count, k = real.shape
        groups = np.maximum.accumulate(np.where(group_starts(neighbours), np.arange(k), 0), axis=1)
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


def require_vote_by(vote_by: VoteBy | None) -> VoteBy | None:
    if vote_by not in (None, *get_args(VoteBy)):
        raise ArgumentError(f'vote_by must be "rank", "sqrt_rank" or "distance", not {vote_by!r:.60}.')
    return vote_by


def group_starts(neighbours: Neighbours) -> Flags:
    """Tell for each (query, rank) whether it is the first of the rows that it ties with."""
    major, minor = neighbours.best.major, neighbours.best.minor
    starts = np.ones(major.shape, bool)
    starts[:, 1:] = (major[:, 1:] != major[:, :-1]) | (minor[:, 1:] != minor[:, :-1])
    return starts
