"""The rows that `tune` works with: which are tested, their folds, and the real search among the others."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minicolumn.arguments import require_count
from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.settings import Defaults
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.evaluating.holdout import Held, Holdout
from minicolumn.tasks.options import Holding
from minicolumn.tasks.voting.features import features_of

_GROUP_FOLDS = 9  # each is a search with its own filter
_FEWEST_ROWS, _MOST_ROWS = 1000, 8000
_WORK = 1e11  # tested rows times stored cells
_SMALL = 1000  # rows, below which a third of them is too much to withhold
_BATCH_ROWS = 2048


class Searched(NamedTuple):
    """Some held-out rows with their best others."""

    fold: int
    at: Integers  # their places among the tested rows
    held: Held
    searcher: Searcher
    probes: Reals
    neighbours: Neighbours  # with their ties


class Study:
    """Knows rows by their places in the holdout's `rows`. What is fitted for a fold has not seen its answers."""

    def __init__(self, searcher: Searcher, holding: Holding) -> None:
        self.searcher, self.features = searcher, features_of(searcher)
        self.holdout = holdout = Holdout(searcher, holding, _GROUP_FOLDS)
        affordable = int(_WORK / (len(holdout.rows) * len(self.features.names)))
        wanted = min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)
        self._testable = holdout.sample(len(holdout))
        wanted = wanted if holding.sample is None else require_count(holding.sample, "sample")
        self.tested = self._testable[:wanted]
        self.groups = holdout.groups(holdout.places.pick(self.tested))
        count = 5 if len(holdout) < _SMALL else 3
        self._fold_of = np.full(len(holdout.rows), -1)  # which stays for the rows before a split in time
        self._fold_of[self._testable] = np.arange(len(holdout)) % count
        if holding.group is not None:
            self._fold_of = holdout.folds(holdout.places) % count
        self.folds: list[int] = np.unique(self._fold_of[self.tested]).tolist()
        self._shuffled = np.random.default_rng(0).permutation(len(holdout.rows))

    def in_fold(self, fold: int, rows: Integers) -> Flags:
        return np.asarray(self._fold_of[rows] == fold)

    def to_learn_from(self, fold: int | None) -> Integers:
        """Give in random order the rows that a fold's curves may see. With no fold, they see all."""
        if fold is None:
            return self._shuffled
        folds = self._fold_of[self._shuffled]
        return self._shuffled[folds < 0 if self.holdout.earlier else folds != fold]

    def sharing_curves(self, fold: int | None) -> int | None:
        """Give the first fold that learns from the same rows as this one."""
        return self.folds[0] if self.holdout.earlier and fold is not None else fold

    def to_practise_on(self, fold: int) -> Integers:
        """Give in random order the rows that may be held out to fit a fold's weights."""
        return self._testable[~self.in_fold(fold, self._testable)]

    def values(self, rows: Integers, features: Integers | None = None) -> Reals:
        """Give some rows, in any order, as (row, feature)."""
        return self.features.values(self.searcher.reader, self.holdout.places.pick(rows), features)

    def search(self, matching: Mapping[int, Defaults], k: int) -> Iterator[Searched]:
        """Find each tested row's k best others and their ties, under the defaults of its fold."""
        for fold, defaults in matching.items():
            own = np.flatnonzero(self.in_fold(fold, self.tested))
            for at, held, searcher, probes in self._batches(defaults, self.tested[own]):
                for part, neighbours in searcher.with_ties(probes, k, held.exclude):
                    some = replace(held, places=held.places.pick(part))
                    yield Searched(fold, own[at[part]], some, searcher, probes[part], neighbours)

    def neighbours(self, defaults: Defaults, rows: Integers, k: int) -> Integers:
        """Give each row's k best others, or -1."""
        found = np.full((len(rows), k), -1)
        for at, held, searcher, probes in self._batches(defaults, rows):
            numbers = searcher.nearest(probes, k, held.exclude).best.rows
            found[at, : numbers.shape[1]] = np.where(
                numbers >= 0, np.searchsorted(self.holdout.rows, numbers), -1
            )
        return found

    def _batches(
        self, defaults: Defaults, rows: Integers
    ) -> Iterator[tuple[Integers, Held, Searcher, Reals]]:
        reader, numbers = self.searcher.reader, self.holdout.rows[rows]
        searcher = replace(self.searcher, measure=self.features.under(reader, defaults))
        order = np.argsort(numbers)
        for held in self.holdout.batches(numbers, min(searcher.measure.batch_rows, _BATCH_ROWS)):
            at = order[np.searchsorted(numbers, held.places.rows, sorter=order)]
            probes = self.features.probes_of(self.features.values(reader, held.places))
            yield at, held, searcher.among(*held.others), probes
