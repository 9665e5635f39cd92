"""Trying settings on held-out stored rows, with the real search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index import cells
from minicolumn.index.places import Places, groups
from minicolumn.index.settings import Defaults, VoteBy
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.deciding import Absent, Election
from minicolumn.tasks.evaluate import held_out
from minicolumn.tasks.holdout import Held, Holdout
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.measure import VectorMeasure

VOTE_BY: tuple[VoteBy, ...] = ("rank", "distance")
_BATCH_ROWS = 4096
_PLAIN = Defaults()


@dataclass(frozen=True)
class Setting:
    radius: float = _PLAIN.radius
    voters: int = _PLAIN.voters
    vote_by: VoteBy = _PLAIN.vote_by
    weights: tuple[int, ...] | None = None  # in the codec's order; None for all ones


class Trials:
    """Knows rows by their places in the holdout's `rows`."""

    def __init__(self, holdout: Holdout, searcher: Searcher) -> None:
        self.holdout, self._searcher, self._reader = holdout, searcher, searcher.reader
        schema, self.codec = self._reader.schema, cast(VectorCodec, self._reader.codec)
        self._settings = replace(self._reader.settings, defaults=_PLAIN)
        is_number = [schema.kinds.get(name) == "number" for name in self.codec.order]
        self.spreads = np.array(self._settings.spreads) * is_number
        self.classes = cells.to_codes(self._reader.texts(holdout.places, schema.roles.label or ""))[0]

    def named(self, weights: Sequence[int] | None) -> dict[str, int]:
        """Give the weights other than 1, by feature."""
        return {name: n for name, n in zip(self.codec.order, weights or (), strict=False) if n != 1}

    def values(self, rows: Integers, features: Integers | slice = slice(None)) -> Reals:
        """Give some rows, in any order, as (row, feature)."""
        return self._values(self.holdout.places.pick(rows), features)

    def neighbours(self, setting: Setting, rows: Integers, k: int) -> Integers:
        """Find each row's k best others, or -1."""
        found = np.full((len(rows), k), -1)
        for at, held, _, _, searcher, probes in self._batches(setting, rows):
            numbers = searcher.nearest(probes, k, held.exclude).best.rows
            found[at, : numbers.shape[1]] = np.where(
                numbers >= 0, np.searchsorted(self.holdout.rows, numbers), -1
            )
        return found

    def correct(self, setting: Setting, rows: Integers, voters: Sequence[int]) -> Flags:
        """Tell whether each row gets its label, as (VOTE_BY, number of voters, row). One search serves all."""
        correct = np.zeros((len(VOTE_BY), len(voters), len(rows)), bool)
        for at, held, texts, absent, searcher, probes in self._batches(setting, rows):
            for part, neighbours in searcher.with_ties(probes, max(voters), held.exclude):
                labels = pc.split_pattern(texts[part], cells.SEPARATOR)
                owners = pc.list_parent_indices(labels).to_numpy()
                for number, k in enumerate(voters):
                    fewer = neighbours.resized(min(k, neighbours.k))
                    for rule, vote_by in enumerate(VOTE_BY):
                        election = Election(searcher, k, by_distance=vote_by == "distance")
                        answers = election.decide(fewer, absent.part(part))[0].texts
                        right = np.asarray(pc.equal(answers.take(owners), labels.flatten()).fill_null(False))
                        correct[rule, number, at[part][owners[right]]] = True
        return correct

    def _values(self, places: Places, features: Integers | slice) -> Reals:
        loader = self._reader.loader
        if len(self.spreads[features]) == len(self.spreads):
            features = slice(None)  # spares a copy of each segment
        values = np.empty((places.size, len(self.spreads[features])))
        for number, group in groups(places.segments):
            segment = self._reader.segments[number]
            distinct = loader.numbering(segment).distinct(places.positions[group])
            values[group] = self.codec.values(loader, segment, distinct, features).T
        return values

    def _batches(
        self, setting: Setting, rows: Integers
    ) -> Iterator[tuple[Integers, Held, pa.Array, Absent, Searcher, Reals]]:
        """Yield what `held_out` does, after the places of its rows in `rows`, and with what to search."""
        measure = VectorMeasure(
            self._reader, Matching.of(setting.radius, None, self.named(setting.weights)), self._settings
        )
        searcher, numbers = replace(self._searcher, measure=measure), self.holdout.rows[rows]
        order = np.argsort(numbers)
        for held, labels, absent in held_out(self.holdout, numbers, min(measure.batch_rows, _BATCH_ROWS)):
            at = order[np.searchsorted(numbers, held.places.rows, sorter=order)]
            probes = measure.probes_of(self._values(held.places, slice(None)))
            yield at, held, labels, absent, searcher.among(*held.others), probes
