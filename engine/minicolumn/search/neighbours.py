"""The outcome of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minicolumn.arrays import Flags, Integers
from minicolumn.index.places import Places
from minicolumn.native.heaps import Candidates, Ties


@dataclass
class Neighbours:
    """The best stored rows for each of some queries."""

    best: Candidates  # as (query, rank)
    ties: Ties | None  # the further rows that rank as a query's last does, if they were asked for
    totals: Integers  # for each query, what its measure needs to turn ranks into scores

    def __len__(self) -> int:
        return len(self.totals)

    @classmethod
    def of(cls, best: Candidates, ties: Ties | None, totals: Integers) -> "Neighbours":
        """Keep those of the ties that rank as their query's last row does."""
        if ties is not None:
            tied = ties.candidates
            same = (tied.major == best.major[ties.queries, -1]) & (tied.minor == best.minor[ties.queries, -1])
            ties = Ties(ties.queries[same], ties.counts[same], _picked(tied, same))
        return cls(best, ties, totals)

    @classmethod
    def joined(cls, parts: Sequence["Neighbours"]) -> "Neighbours":
        """Join the neighbours of consecutive queries."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *map(len, parts)]).tolist()
        ties = [
            part.ties._replace(queries=part.ties.queries + first)
            for part, first in zip(parts, firsts, strict=False)
            if part.ties is not None
        ]
        best = _concatenated([part.best for part in parts], axis=0)
        return cls(best, _all_ties(ties), np.concatenate([part.totals for part in parts]))

    @classmethod
    def merged(cls, shares: Sequence["Neighbours"]) -> "Neighbours":
        """Merge the neighbours that the same queries have in separate shares of the segments."""
        best = _concatenated([share.best for share in shares], axis=1)
        # Unsigned, so that the -1 of empty entries goes last.
        order = np.lexsort([field.view(np.uint64) for field in (best.rows, best.minor, best.major)])
        best = Candidates(*(np.take_along_axis(field, order, axis=1) for field in best))
        ties = _all_ties([share.ties for share in shares if share.ties is not None])
        return cls(best, ties, shares[0].totals).resized(shares[0].k)

    @property
    def k(self) -> int:
        return int(self.best.rows.shape[1])

    @property
    def found(self) -> Flags:
        """Whether each (query, rank) is a row."""
        return self.best.rows >= 0

    def places(self) -> Places:
        """Give the rows query by query, with the empty entries."""
        return places_of(self.best)

    def at_most(self, k: int) -> "Neighbours":
        """Give what a search for at most k rows would have found."""
        return self if k >= self.k else self.resized(k)

    def resized(self, k: int) -> "Neighbours":
        """Give what a search for a smaller k would have found, or add empty entries up to a larger k."""
        if k >= self.k:
            widths = [(0, 0), (0, k - self.k)]
            fields = self.best if k == self.k else (np.pad(f, widths, constant_values=-1) for f in self.best)
            return Neighbours(Candidates(*fields), self.ties, self.totals)
        best, ties = Candidates(*(field[:, :k] for field in self.best)), None
        if self.ties is not None:
            spilled = self.found & (np.arange(self.k) >= k)
            queries = np.nonzero(spilled)[0]
            ties = _all_ties([Ties(queries, np.ones_like(queries), _picked(self.best, spilled)), self.ties])
        return Neighbours.of(best, ties, self.totals)


def places_of(candidates: Candidates) -> Places:
    return Places(candidates.rows.ravel(), candidates.segments.ravel(), candidates.positions.ravel())


def _picked(candidates: Candidates, chosen: Flags) -> Candidates:
    return Candidates(*(field[chosen] for field in candidates))


def _concatenated(parts: Sequence[Candidates], axis: int) -> Candidates:
    return Candidates(*(np.concatenate(field, axis=axis) for field in zip(*parts, strict=True)))


def _all_ties(parts: Sequence[Ties]) -> Ties | None:
    if not parts:
        return None
    queries, counts, candidates = zip(*parts, strict=True)
    return Ties(np.concatenate(queries), np.concatenate(counts), _concatenated(candidates, axis=0))
