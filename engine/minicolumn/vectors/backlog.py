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
from minicolumn.vectors.kernels.layout import STRIP, Candidate
from minicolumn.vectors.values import BLOCK_ROWS, StoredValues

Candidates = NDArray[np.void]
Check = Callable[[Integers], None]  # offers the candidates in a backlog's state, which have their values

_CANDIDATE, _HEADER = dtype_of(Candidate), LINE // 8
_ROOM_A_QUERY, _MOST_ROOM = 1024, 2**20
_ROOM_A_THREAD = 2 * 64 * STRIP  # twice what a thread adds between two looks at the backlog
_QUERY_SHIFT = 48  # leaves enough of a key to put the promising first
_PIECE_CELLS = 2**20  # of blocks, and of candidates' values, that a thread has at once


def _state(room: int) -> tuple[Integers, Candidates]:
    """Make a backlog as the kernel sees it: the number of candidates, and then room for them."""
    state = np.empty(_HEADER + room * _CANDIDATE.itemsize // 8, np.int64)
    state[0] = 0
    return state, state[_HEADER:].view(_CANDIDATE)


NO_BACKLOG, _ = _state(0)


class Backlog:
    def __init__(self, loader: Loader, segments: list[Segment], queries: Reals, heaps: Heaps) -> None:
        self._loader, self._heaps, self._width = loader, heaps, queries.shape[1]
        self._stored = [StoredValues(segment) for segment in segments]
        room = min(_ROOM_A_QUERY * len(queries), _MOST_ROOM) + _ROOM_A_THREAD * loader.threads.count
        self.state, self._candidates = _state(room)
        self._checked = np.empty(0, np.int64)

    def work_off(self, check: Check, is_repeated: bool = False) -> bool:
        """Check the candidates that can still win, and tell whether there were enough for the kernel to pause.

        If they will be found again, they are noted, since no row may be offered twice.
        """
        count, self.state[0] = int(self.state[0]), 0
        waiting = self._candidates[: min(count, len(self._candidates))]
        names = waiting["query"] << 40 | waiting["segment"] << 16 | waiting["row"]
        if is_repeated:
            self._checked = names
        else:
            waiting = waiting[~np.isin(names, self._checked)]
        wanted = self._heaps.k
        waiting = waiting[np.argsort(waiting["query"] << _QUERY_SHIFT | waiting["key"] >> 62 - _QUERY_SHIFT)]
        while len(waiting := waiting[waiting["key"] <= self._heaps.bars()[waiting["query"]]]):
            ranks = np.arange(len(waiting)) - np.searchsorted(waiting["query"], waiting["query"])
            blocks = waiting["segment"] << 16 | waiting["row"] // BLOCK_ROWS
            # A block that is read for one candidate serves all.
            now = np.flatnonzero(np.isin(blocks, blocks[ranks < wanted]))
            now = now[np.argsort(blocks[now])]
            for _ in self._loader.threads.map(
                lambda job: job(), self._jobs(waiting[now], blocks[now], check)
            ):
                pass
            waiting, wanted = np.delete(waiting, now), 16 * wanted
        return 2 * count > len(self._candidates)

    def _jobs(self, candidates: Candidates, blocks: Integers, check: Check) -> Iterator[Callable[[], None]]:
        """Read the candidates' blocks piece by piece, and yield the work that any thread can do on them."""
        starts = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1))
        numbers, piece = blocks[starts[:-1]], 0
        while piece < len(numbers):
            place = int(numbers[piece]) >> 16
            stored = self._stored[place]
            most = max(_PIECE_CELLS // (BLOCK_ROWS * self._width), 1)
            end = min(piece + most, int(np.searchsorted(numbers, place + 1 << 16)))
            read = stored.read(self._loader, numbers[piece:end] & 0xFFFF)
            places = np.repeat(np.arange(end - piece), np.diff(starts[piece : end + 1]))
            yield partial(self._check_blocks, read, places, candidates[starts[piece] : starts[end]], check)
            piece = end

    def _check_blocks(self, blocks: list[bytes], places: Integers, waiting: Candidates, check: Check) -> None:
        rows = waiting["row"] % BLOCK_ROWS
        values, (state, candidates) = packing.pick_rows(blocks, places, rows, self._width), _state(len(rows))
        state[0], candidates[:] = len(rows), waiting
        candidates["values"] = values.ctypes.data + values.strides[0] * np.arange(len(rows))
        check(state)
