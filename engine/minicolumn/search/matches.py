"""The raw outcome of a search: for each query, the places of its best rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.index import cells
from minicolumn.index.reader import Members, Snapshot
from minicolumn.native import top_k
from minicolumn.native.heaps import Heaps


class Best(Heaps):
    def entries(self) -> Integers:
        """End the search, and give (query, rank, field)."""
        top_k.sort_entries(self.state)
        per_query = self.state[top_k.HEADER : self._end].reshape(-1, self._stride)
        return per_query[:, top_k.QUERY_HEADER :].reshape(len(per_query), -1, top_k.ENTRY)

    def tied_with(self, entries: Integers) -> Integers:
        """The rows beyond the last entry that still tie with it."""
        ties = self.state[self._end :].reshape(-1, top_k.TIE)[: self.ties_needed()]
        return _still_tied(ties, entries)


def _still_tied(ties: Integers, entries: Integers) -> Integers:
    last = entries[ties[:, top_k.TIE_QUERY], -1]
    return ties.compress((ties[:, : top_k.ROW] == last[:, : top_k.ROW]).all(axis=1), axis=0)


@dataclass
class Matches:
    snapshot: Snapshot
    members: Mapping[int, Members]  # by the place of their segment in it
    entries: Integers  # (query, rank, field of `kernels.best`); all -1 where fewer rows matched
    ties: Integers | None
    totals: Integers  # for each query, a number that its searcher needs to turn ranks into scores
    names: Any = 0  # of the queries: their ids as an Arrow array, or the number of the first

    @staticmethod
    def joined(parts: Sequence["Matches"]) -> "Matches":
        """Consecutive batches of one search, without their ties."""
        first = parts[0]
        if len(parts) == 1:
            return first
        names = (
            first.names if isinstance(first.names, int) else pa.concat_arrays([part.names for part in parts])
        )
        entries = np.concatenate([part.entries for part in parts])
        totals = np.concatenate([part.totals for part in parts])
        members = {number: found for part in parts for number, found in part.members.items()}
        return replace(first, members=members, entries=entries, ties=None, totals=totals, names=names)

    def shortened(self, k: int) -> "Matches":
        """What a search for a smaller k would have found."""
        entries, rest = self.entries[:, :k], self.entries[:, k:]
        if self.ties is None:
            return replace(self, entries=entries)
        last = entries[:, -1, : top_k.ROW]
        tied = (rest[:, :, : top_k.ROW] == last[:, None]).all(axis=2) & (rest[:, :, top_k.ROW] >= 0)
        spilled = np.ones((np.count_nonzero(tied), top_k.TIE), np.int64)
        spilled[:, : top_k.ENTRY], spilled[:, top_k.TIE_QUERY] = rest[tied], np.nonzero(tied)[0]
        return replace(self, entries=entries, ties=np.concatenate([spilled, _still_tied(self.ties, entries)]))

    def by_label(self, ties: Integers) -> Integers:
        """One tie for each query and label, which is all that a vote needs: its lowest row, standing for all."""
        label = self.snapshot.schema.roles.label
        if label is None:
            return ties
        codes, labels = cells.to_codes(self.texts(label, ties[:, top_k.PLACE]))
        keys = pa.array(ties[:, top_k.TIE_QUERY] * (len(labels) + 1) + codes).dictionary_encode()
        groups, rows = keys.indices.to_numpy(), ties[:, top_k.ROW]
        lowest = np.full(len(keys.dictionary), rows.max())
        np.minimum.at(lowest, groups, rows)
        heads = np.flatnonzero(rows == lowest[groups])
        folded = ties[heads]
        folded[:, top_k.TIE_ROWS] = np.bincount(groups, ties[:, top_k.TIE_ROWS])[groups[heads]]
        return folded

    def texts(self, column: str, places: Integers) -> Any:
        """The cells of an id, label or kept column at some places, as an Arrow array. -1 gives null."""
        if len(places) <= 32:  # a call for each segment would take longer than a single search
            found = (
                self.members[p >> 32].column(column)[p & 0xFFFF].as_py() if p >= 0 else None
                for p in places.tolist()
            )
            return pa.array(found, cells.TEXT)
        numbers = places >> 32
        order = np.argsort(
            numbers.astype(np.int16 if len(self.snapshot.segments) < 2**15 else np.int64), kind="stable"
        )
        pieces = []
        for group in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            number = numbers[group[0]]
            taken = (
                pa.nulls(len(group))
                if number < 0
                else self.members[number].column(column).take(places[group] & 0xFFFF)
            )
            pieces.append(taken.cast(cells.TEXT))
        inverse = np.empty_like(order)
        inverse[order] = np.arange(len(order))
        return pa.concat_arrays(pieces).take(inverse)
