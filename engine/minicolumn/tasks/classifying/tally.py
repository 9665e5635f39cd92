"""Adding up the voters' ballots by class, and finding the winner."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.tasks.classifying.labels import split_labels
from minicolumn.tasks.voting.ballots import Ballots

_DIGITS = 12  # scores that agree this far are a tie, as 1/2 is with 1/3 + 1/6
_PLACES = 2**16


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
            tied = tied[_run_starts(self.queries[tied])]
            winners[self.queries[tied]] = tied
        return winners


def count_ballots(ballots: Ballots, labels: pa.Array, several: bool) -> Tally:
    """Add up ballots that have these labels. A row with several gives each its full weight."""
    voters, places = np.arange(len(labels)), np.zeros(len(labels), np.int64)
    if several:
        voters, labels = split_labels(labels)
        places = np.minimum(np.arange(len(voters)) - np.searchsorted(voters, voters), _PLACES - 1)
    codes, classes = cells.to_codes(labels)
    queries, groups = ballots.queries[voters], ballots.groups[voters]
    pairs = queries * max(len(classes), 1) + codes
    keys = pairs * (int(groups.max(initial=0)) + 1) + groups
    order = np.argsort(keys)
    # Whole counts are added first and weights in the order of rank, so that rounding is always the same.
    starts = _run_starts(keys[order])
    heads = order[starts]
    votes = np.add.reduceat(ballots.counts[voters][order], starts) * ballots.weights[voters][heads]
    firsts = np.minimum.reduceat((ballots.places.rows[voters] * _PLACES + places)[order], starts)
    opens = _run_starts(pairs[heads])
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


def _run_starts(keys: Integers) -> Integers:
    """Give the places at which a run of equal keys starts. `np.diff` would slow a single query noticeably."""
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    return is_new.nonzero()[0]
