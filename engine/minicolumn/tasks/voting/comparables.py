"""A query's voters with their amounts and features, from which a number is estimated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.index.places import Places, groups
from minicolumn.search import filters
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.voting import trend
from minicolumn.tasks.voting.amounts import Amounts
from minicolumn.tasks.voting.ballots import Ballots
from minicolumn.tasks.voting.features import Features, features_of

_MOST_CELLS = 2**19  # comparables times features, at once


@dataclass
class Comparables:
    """Some stored rows for each of some queries. There is an entry for each query and row, by query."""

    features: Features
    asked: Reals  # as (query, feature)
    stored: Reals  # as (row, feature), with each row once
    queries: Integers
    rows: Integers  # into `stored`
    shares: Reals  # of the weight of its query's voters
    amounts: Reals
    variances: Reals  # among the identical rows that an entry stands for

    @cached_property
    def gaps(self) -> Reals:
        """How each entry differs from its query, as (entry, feature), in the units of the trend."""
        return trend.gaps(self.features, self.asked, self.stored, self.queries, self.rows)

    def means(self, values: Reals) -> Reals:
        """Give each query's weighted mean of a value for each entry, or NaN if it has no entry."""
        totals = np.bincount(self.queries, self.shares, len(self.asked))
        return np.where(totals > 0, np.bincount(self.queries, self.shares * values, len(self.asked)), np.nan)


class Featured(NamedTuple):
    """The voters of some consecutive queries."""

    asked: Reals  # as (query, feature)
    stored: Reals  # as (row, feature), with each row once
    entries: Integers  # of the ballots, by query
    queries: Integers  # of each entry, into `asked`
    rows: Integers  # of each entry, into `stored`


def with_features(searcher: Searcher, probes: Reals, ballots: Ballots) -> Iterator[Featured]:
    """Yield the voters with their features, in parts of bounded size."""
    order, features = np.argsort(ballots.queries, kind="stable"), features_of(searcher)
    width, starts = len(features.names), np.searchsorted(ballots.queries[order], np.arange(len(probes) + 1))
    cuts = np.flatnonzero(np.diff(starts[:-1] * width // _MOST_CELLS)) + 1
    for first, end in zip([0, *cuts], [*cuts, len(probes)], strict=True):
        entries = order[starts[first] : starts[end]]
        _, firsts, rows = np.unique(ballots.places.rows[entries], return_index=True, return_inverse=True)
        stored = features.values(searcher.reader, ballots.places.pick(entries[firsts]))
        yield Featured(probes[first:end, :width], stored, entries, ballots.queries[entries] - first, rows)


def gather(
    searcher: Searcher, column: Amounts, probes: Reals, ballots: Ballots, own: Places | None
) -> Iterator[Comparables]:
    """Yield the voters of consecutive queries with their amounts. `own` rows were left out of the search."""
    left_out, shares = None if own is None else own.pick(ballots.queries), ballots.shares
    amounts, variances = _pooled(searcher, column, ballots.places, left_out)
    for asked, stored, entries, queries, rows in with_features(searcher, probes, ballots):
        numbers = shares[entries], amounts[entries], variances[entries]
        yield Comparables(features_of(searcher), asked, stored, queries, rows, *numbers)


def _pooled(searcher: Searcher, column: Amounts, places: Places, own: Places | None) -> tuple[Reals, Reals]:
    """Give the mean and the variance of the amounts of the rows that are identical to each of these.

    A search lists a crowd of identical rows as one entry. They tie, so their mean can stand for each of them.
    """
    reader, means, variances = searcher.reader, np.empty(places.size), np.zeros(places.size)
    digests = tuple(condition.digest for condition in searcher.filter)
    for number, group in groups(places.segments):
        segment, positions = reader.segments[number], places.positions[group]
        amounts = reader.loader.cached(segment, column, partial(_of_segment, searcher, column, number))
        numbering = reader.loader.numbering(segment)
        if numbering.runs is None:
            means[group] = amounts[positions]
            continue
        key, distinct = (column, segment.live_digest, digests), numbering.distinct(positions)
        pools = reader.loader.cached(segment, key, partial(_pools, searcher, number, amounts))
        count, mean, squares = pools[:, distinct]
        if own is not None:
            here = np.flatnonzero(own.segments[group] == number)
            theirs = own.positions[group][here]
            is_pooled = filters.passing(reader, segment, searcher.filter)[theirs]
            is_pooled &= numbering.distinct(theirs) == distinct[here]
            here, excess = here[is_pooled], (amounts[theirs] - mean[here])[is_pooled]
            count[here] -= 1
            mean[here] -= excess / count[here]
            squares[here] -= excess**2 * (1 + 1 / count[here])
        means[group], variances[group] = mean, np.maximum(squares, 0) / count
    return means, variances


def _of_segment(searcher: Searcher, column: Amounts, number: int) -> Reals:
    reader = searcher.reader
    return column.at(reader, reader.places(number, np.arange(reader.segments[number].row_count)))


def _pools(searcher: Searcher, number: int, amounts: Reals) -> Reals:
    """Give for each distinct row the count, the mean and the squared deviations of those that can be found."""
    reader, segment = searcher.reader, searcher.reader.segments[number]
    positions = np.flatnonzero(filters.passing(reader, segment, searcher.filter))
    distinct, amounts = reader.loader.numbering(segment).distinct(positions), amounts[positions]
    counts = np.bincount(distinct, minlength=segment.meta.distinct)
    means = np.bincount(distinct, amounts, len(counts)) / np.maximum(counts, 1)
    return np.array([counts, means, np.bincount(distinct, (amounts - means[distinct]) ** 2, len(counts))])
