"""The heaps of `top_k` as Python sees them. Their layout is known to these two files alone."""

from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.native import top_k

ANY_MINOR = 2**63 - 1
_ANY_DISTANCE = int(np.float64(np.inf).view(np.int64))


class Candidates(NamedTuple):
    """Stored rows with their ranks, in arrays of one shape. Every field is -1 where there is no row."""

    major: Integers  # a measure ranks by this, lower being better
    minor: Integers  # then by this
    rows: Integers  # and then by the row's number
    segments: Integers  # the place of the row's segment in the snapshot
    positions: Integers  # the place of the row in its segment


class Ties(NamedTuple):
    """The rows beyond the k-th that rank as it does. One entry may stand for several identical rows."""

    queries: Integers
    counts: Integers
    candidates: Candidates  # of several rows, the one with the lowest number


class Heaps:
    """The best k rows so far of some queries. Kernels on any number of threads add to `state`."""

    def __init__(
        self,
        queries: int,
        k: int,
        tie_room: int,
        bars: Integers | None,
        left_out: Integers | None,
        minor_limit: int = ANY_MINOR,
    ) -> None:
        """No row enters whose key is above its query's entry in `bars`, whose number is its query's entry in
        `left_out`, or whose minor rank is above `minor_limit`.
        """
        self._stride = top_k.QUERY_HEADER + top_k.ENTRY * k
        self._end = top_k.HEADER + queries * self._stride
        self.state = np.zeros(self._end + top_k.TIE * tie_room, np.int64)
        self.state[: top_k.TIE_ROOM + 1] = k, queries, tie_room
        self.state[top_k.MINOR_LIMIT] = minor_limit
        self._queries, self.k, self.minor_limit = queries, k, minor_limit
        if bars is not None:
            np.subtract(top_k.NO_BAR, bars, out=self._of_each_query(top_k.BAR))
        if left_out is not None:
            np.add(left_out, 1, out=self._of_each_query(top_k.LEFT_OUT))

    def bars(self) -> Integers:
        """Give each query's highest key that can still enter."""
        return top_k.NO_BAR - self._of_each_query(top_k.BAR)

    def witnesses(self) -> Integers:
        """Give each query's room for `top_k.witness`. It takes k + 1 rows, since one may be left out."""
        room = np.full((self._queries, self.k + 2), top_k.NO_BAR)
        room[:, 0] = 0
        return room

    def rewind(self) -> None:
        """Hand out work items from 0 again, for the next call of a kernel."""
        self.state[top_k.NEXT_ITEM] = 0

    def stop(self) -> None:
        """Tell the running kernels to return. The heaps are useless afterwards."""
        self.state[top_k.STOP] = 1

    @property
    def is_stopped(self) -> bool:
        return bool(self.state[top_k.STOP])

    @property
    def has_cut_off(self) -> bool:
        """Whether a minor rank that is the bits of a distance can be too high to enter."""
        return self.minor_limit < _ANY_DISTANCE

    def ties_needed(self) -> int:
        """Give the room that the ties would have taken. If there was less, some are lost."""
        return int(self.state[top_k.TIE_COUNT])

    def finish(self) -> Candidates:
        """End the search, and give the rows as (query, rank)."""
        fields = np.empty((len(Candidates._fields), self._queries, self.k), np.int64)
        top_k.list_entries(self.state, fields)
        return Candidates(fields[0], fields[1], fields[2], fields[3], fields[4])

    def ties(self) -> Ties:
        """Give the rows that tied with the k-th best when they were seen. Better rows may have come since."""
        major, minor, rows, places, queries, counts = (
            self.state[self._end :].reshape(-1, top_k.TIE)[: self.ties_needed()].T
        )
        return Ties(queries, counts, Candidates(major, minor, rows, places >> 32, places & 2**32 - 1))

    def _of_each_query(self, field: int) -> Integers:
        return self.state[top_k.HEADER + field : self._end : self._stride]
