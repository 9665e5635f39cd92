"""Rows that may win, but whose values are not in memory. They are read in rounds, the most promising first."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import packing
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import Heaps
from minicolumn.native.records import LINE, dtype_of
from minicolumn.store.segments import Segment
from minicolumn.vectors.kernels.layout import MOST_WAITING, STRIP, TEAM, WITNESSES, Candidate
from minicolumn.vectors.values import StoredValues

Candidates = NDArray[np.void]
Check = Callable[[Integers], None]  # offers the candidates in a backlog's state, which have their values

_CANDIDATE, _HEADER = dtype_of(Candidate), LINE // 8
_ROOM_A_QUERY, _MOST_ROOM = 256, 2**20
_QUERY_SHIFT = 48  # leaves enough of a key to put the promising first
_BLOCK_BITS = 9  # for the number of a block in its segment
_GROWTH = 3  # of a round over the one before
_PIECE_CELLS = 2**20  # of blocks, and of candidates' values, that a thread has at once


def _state(room: int, witnesses: int = 0) -> tuple[Integers, Candidates, Integers]:
    """Make a backlog as the kernel sees it, a header and room for candidates, and give that room apart too.

    The room for witnesses follows in the same array, so whoever holds the backlog keeps it alive.
    """
    end = _HEADER + room * _CANDIDATE.itemsize // 8
    whole = np.empty(end + witnesses, np.int64)
    whole[:_HEADER] = 0
    return whole[:end], whole[_HEADER:end].view(_CANDIDATE), whole[end:]


NO_BACKLOG, *_ = _state(0)


class Backlog:
    """Takes the kernel's candidates whenever it pauses."""

    def __init__(self, loader: Loader, segments: list[Segment], queries: Reals, heaps: Heaps) -> None:
        self._loader, self._heaps, self._width = loader, heaps, queries.shape[1]
        self._stored = [StoredValues(segment) for segment in segments]
        self._block_rows = np.array([stored.block_rows for stored in self._stored])
        # Between two looks at the backlog, a thread takes 64 strips for one query, or one strip for a team.
        added = (STRIP * min(max(len(queries), 64), TEAM) + MOST_WAITING) * loader.threads.count
        room = min(_ROOM_A_QUERY * len(queries), _MOST_ROOM) + 2 * added
        # A candidate that may be beyond a cut-off proves nothing about the bar.
        witnesses = 0 if heaps.has_cut_off else len(queries) * (heaps.k + 2)
        self.state, self._candidates, self._witnesses = _state(room, witnesses)
        self._checked = np.empty(0, np.int64)
        self._forget_witnesses()

    def work_off(self, check: Check, is_repeated: bool = False) -> bool:
        """Check the candidates that can still win, and tell whether there were enough for the kernel to pause.

        If they will be found again, they are noted, since no row may be offered or bear witness twice.
        """
        count, self.state[0] = int(self.state[0]), 0
        waiting = self._candidates[: min(count, len(self._candidates))]
        names = waiting["query"] << 40 | waiting["segment"] << 16 | waiting["row"]
        if is_repeated:
            self._checked = np.sort(names)
            self._forget_witnesses()
        elif len(self._checked):
            waiting = waiting.compress(
                self._checked.take(np.searchsorted(self._checked, names), mode="clip") != names
            )
        self._read(waiting, check)
        return 2 * count > len(self._candidates)

    def _forget_witnesses(self) -> None:
        if len(self._witnesses):
            self._witnesses[:] = self._heaps.witnesses().ravel()
            self.state[WITNESSES] = self._witnesses.ctypes.data

    def _read(self, waiting: Candidates, check: Check) -> None:
        """Check the candidates that can still win, in rounds, the most promising first."""
        waiting = waiting.take(
            np.argsort(waiting["query"] << _QUERY_SHIFT | waiting["key"] >> 62 - _QUERY_SHIFT)
        )
        queries, keys = waiting["query"].copy(), waiting["key"].copy()
        blocks = waiting["segment"] << _BLOCK_BITS | waiting["row"] // self._block_rows[waiting["segment"]]
        left, wanted = np.arange(len(waiting)), self._heaps.k
        while len(left := left[keys[left] <= self._heaps.bars()[queries[left]]]):
            counts = np.bincount(queries[left])
            ranks = np.arange(len(left)) - np.repeat(np.cumsum(counts) - counts, counts)
            # A block that is read for one candidate serves all.
            is_read = np.zeros(len(self._stored) << _BLOCK_BITS, bool)
            is_read[blocks[left[ranks < wanted]]] = True
            is_now = is_read[blocks[left]]
            now = left[is_now][np.argsort(blocks[left[is_now]])]
            for _ in self._loader.threads.map(
                lambda job: job(), self._jobs(waiting.take(now), blocks[now], check)
            ):
                pass
            left, wanted = left[~is_now], _GROWTH * wanted

    def _jobs(self, candidates: Candidates, blocks: Integers, check: Check) -> Iterator[Callable[[], None]]:
        """Read the candidates' blocks piece by piece, and yield the work that any thread can do on them."""
        starts = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1))
        numbers, piece = blocks[starts[:-1]], 0
        while piece < len(numbers):
            place = int(numbers[piece]) >> _BLOCK_BITS
            stored = self._stored[place]
            most = max(_PIECE_CELLS // (stored.block_rows * self._width), 1)
            end = min(piece + most, int(np.searchsorted(numbers, place + 1 << _BLOCK_BITS)))
            read = stored.read(self._loader, numbers[piece:end] - (place << _BLOCK_BITS))
            places = np.repeat(np.arange(end - piece), np.diff(starts[piece : end + 1]))
            yield partial(self._check_blocks, read, places, candidates[starts[piece] : starts[end]], check)
            piece = end

    def _check_blocks(self, blocks: list[bytes], places: Integers, waiting: Candidates, check: Check) -> None:
        rows = waiting["row"] % self._block_rows[waiting["segment"]]
        values, (state, candidates, _) = (
            packing.pick_rows(blocks, places, rows, self._width),
            _state(len(rows)),
        )
        state[0], candidates[:] = len(rows), waiting
        candidates["values"] = values.ctypes.data + values.strides[0] * np.arange(len(rows))
        check(state)
