"""Finding values for the missing features of some rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.search import filters
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.fill_line import estimate_numbers
from minicolumn.tasks.cleaning.ruler import as_numbers
from minicolumn.tasks.cleaning.surroundings import Surroundings
from minicolumn.tasks.voting.ballots import group_starts

_DECAY = 0.75  # the row at rank r weighs r to the power of minus this
_FEWEST_DONORS = 0.25  # as a share of k
_SAMPLE = 1000


@dataclass
class Cells:
    """The features of some rows, as (row, feature). Numbers come first, and then texts."""

    numbers: Reals
    texts: NDArray[np.object_]  # the estimates, which count only where a cell is missing

    def copy_from(self, other: "Cells", rows: Integers, feature: int | None = None) -> None:
        """Put the rows of `other` in these places, whole or in one feature."""
        count = self.numbers.shape[1]
        if feature is None:
            self.numbers[rows], self.texts[rows] = other.numbers, other.texts
        elif feature < count:
            self.numbers[rows, feature] = other.numbers[:, feature]
        else:
            self.texts[rows, feature - count] = other.texts[:, feature - count]


class Filler:
    """Fills the rows of one call. `guides` are the features that take part in the match."""

    def __init__(self, searcher: Searcher, guides: list[str], k: int) -> None:
        self._searcher, self._k, schema = searcher, k, searcher.reader.schema
        self.numeric = [name for name in schema.features if schema.kinds.get(name) == "number"]
        self.textual = [name for name in schema.features if schema.kinds.get(name) == "text"]
        self._names = [*self.numeric, *self.textual]
        self._is_guide = np.array(list(map(set(guides).__contains__, self._names)), bool)

    def cells(self, table: pa.Table) -> Cells:
        """Give a table's features with the missing cells filled, as far as stored rows can tell."""
        numbers, missing = self._known(table)
        filled = Cells(numbers.copy(), np.full((len(table), len(self.textual)), None))
        rows = np.flatnonzero(missing.any(axis=1))
        size = findable.batch_rows(self._searcher, self._k)
        probes = self._searcher.measure.probes(table)[rows]
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            filled.copy_from(self._filled(probes[first : first + size], numbers[part], missing[part]), part)
        return filled

    def _filled(self, probes: Reals, numbers: Reals, missing: Flags) -> Cells:
        best = self._searcher.nearest(probes, self._k)
        filled, donors = self._from_best(best, numbers, missing)

        # With nothing to go by, all stored rows are equally near, and the first ones would not be typical.
        if len(blank := np.flatnonzero(missing[:, self._is_guide].all(axis=1) & best.found[:, 0])):
            typical, donors[blank] = self._typical
            filled.numbers[blank] = np.where(np.isnan(numbers[blank]), typical.numbers, numbers[blank])
            filled.texts[blank] = typical.texts

        may_have_more = best.found[:, -1:] & (best.k < self._searcher.reader.row_count)
        scarce = missing & (donors < _FEWEST_DONORS * self._k) & may_have_more
        for feature in np.flatnonzero(scarce.any(axis=0)).tolist():
            again = np.flatnonzero(scarce[:, feature])
            best = self._searcher.among(filters.present(self._names[feature])).nearest(probes[again], self._k)
            filled.copy_from(self._from_best(best, numbers[again], missing[again])[0], again, feature)
        return filled

    def _known(self, table: pa.Table) -> tuple[Reals, Flags]:
        """Give a table's numbers, and which of all its cells are missing."""
        numbers = np.ascontiguousarray(as_numbers(table, self.numeric).T)
        no_text = np.array([np.asarray(table[name].is_null()) for name in self.textual], bool)
        return numbers, np.hstack([np.isnan(numbers), no_text.reshape(len(self.textual), len(table)).T])

    @cached_property
    def _typical(self) -> tuple[Cells, Integers]:
        """The mean or the commonest text of each feature in a sample of the stored rows, as one row."""
        places = findable.sample(self._searcher, _SAMPLE)
        around = Surroundings.read(self._searcher.reader, places, places.size, self._names)
        unknown, missing = np.full((1, len(self.numeric)), np.nan), np.ones((1, len(self._names)), bool)
        return self._estimated(
            around, self._known(around.table)[0], np.ones((1, places.size)), unknown, missing
        )

    def _from_best(self, best: Neighbours, numbers: Reals, missing: Flags) -> tuple[Cells, Integers]:
        """Give the estimates from those best rows that have any of the missing cells."""
        around = Surroundings.read(self._searcher.reader, best.places(), best.k, self._names)
        stored, lacking = self._known(around.table)
        offered = np.packbits(np.vstack([~lacking, np.zeros(len(self._names), bool)]), axis=1)
        is_donor = np.zeros(around.entries.shape, bool)
        for of_stored, wanted in zip(offered.T, np.packbits(missing, axis=1).T, strict=True):
            is_donor |= of_stored[around.entries] & wanted[:, None] != 0
        donors = Surroundings(around.table, np.where(is_donor, around.entries, -1))
        return self._estimated(donors, stored, _weights(best, is_donor), numbers, missing)

    def _estimated(
        self, around: Surroundings, stored: Reals, weights: Reals, numbers: Reals, missing: Flags
    ) -> tuple[Cells, Integers]:
        """Give the estimates from some weighted rows, and for each missing cell how many of those rows had it."""
        count, threads = len(self.numeric), self._searcher.reader.loader.threads
        donors, texts = np.zeros(missing.shape, np.int64), np.full((len(missing), len(self.textual)), None)
        estimates, donors[:, :count] = estimate_numbers(
            numbers, stored, around.entries, weights, self._is_guide[:count], threads
        )
        for place, name in enumerate(self.textual):
            if len(rows := np.flatnonzero(missing[:, count + place])):
                winners, donors[rows, count + place] = around.commonest(name, rows, weights[rows])
                texts[rows, place] = winners.to_numpy(zero_copy_only=False)
        return Cells(estimates, texts), donors


def _weights(neighbours: Neighbours, is_donor: Flags) -> Reals:
    """Weigh donors by their rank among each other. Those that match equally well share their weights."""
    by_rank = np.append(0, np.arange(1, neighbours.k + 1) ** -_DECAY)
    weights: Reals = by_rank[is_donor.cumsum(axis=1) * is_donor]
    if not (starts := group_starts(neighbours)).all():
        runs = np.cumsum(starts) - 1
        shares = np.bincount(runs, weights.ravel()) / np.maximum(np.bincount(runs, is_donor.ravel()), 1)
        weights = shares[runs].reshape(starts.shape) * is_donor
    return weights
