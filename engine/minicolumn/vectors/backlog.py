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
from minicolumn.vectors.values import StoredValues

Candidates = NDArray[np.void]
Check = Callable[[Integers], None]  # offers the candidates in a backlog's state, which have their values

_CANDIDATE, _HEADER = dtype_of(Candidate), LINE // 8
_ROOM_A_QUERY, _MOST_ROOM = 1024, 2**20
_ROOM_A_THREAD = 2 * 64 * STRIP  # twice what a thread adds between two looks at the backlog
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
        self._block_rows = np.array([stored.block_rows for stored in self._stored])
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
        waiting = waiting[np.lexsort([waiting["key"], waiting["query"]])]
        while len(waiting := waiting[waiting["key"] <= self._heaps.bars()[waiting["query"]]]):
            ranks = np.arange(len(waiting)) - np.searchsorted(waiting["query"], waiting["query"])
            blocks = waiting["segment"] << 16 | waiting["row"] // self._block_rows[waiting["segment"]]
            # A block that is read for one candidate serves all.
            now = np.flatnonzero(np.isin(blocks, blocks[ranks < wanted]))
            now = now[np.argsort(blocks[now])]
            for _ in self._loader.threads.map(
                lambda job: job(), self._jobs(waiting[now], blocks[now], check)
            ):
                pass
            waiting, wanted = np.delete(waiting, now), 4 * wanted
        return 2 * count > len(self._candidates)

    def _jobs(self, candidates: Candidates, blocks: Integers, check: Check) -> Iterator[Callable[[], None]]:
        """Read the candidates' blocks piece by piece, and yield the work that any thread can do on them."""
        starts = np.flatnonzero(np.diff(blocks, prepend=-1, append=-1))
        numbers, piece = blocks[starts[:-1]], 0
        while piece < len(numbers):
            place = int(numbers[piece]) >> 16
            stored = self._stored[place]
            most = max(_PIECE_CELLS // (stored.block_rows * self._width), 1)
            end = min(piece + most, int(np.searchsorted(numbers, place + 1 << 16)))
            read = stored.read(self._loader, numbers[piece:end] & 0xFFFF)
            groups = [candidates[starts[n] : starts[n + 1]] for n in range(piece, end)]
            yield partial(self._check_blocks, read, groups, stored.block_rows, check)
            piece = end

    def _check_blocks(
        self, blocks: list[bytes], groups: list[Candidates], block_rows: int, check: Check
    ) -> None:
        state, candidates = _state(sum(map(len, groups)))
        values, first = np.zeros((len(blocks), block_rows, self._width)), 0
        for number, (block, group) in enumerate(zip(blocks, groups, strict=True)):
            columns, rows = packing.unpack(block), group["row"] % block_rows
            values[number, rows, : len(columns)] = columns[:, rows].T
            candidates[first : first + len(group)] = group
            candidates["values"][first : first + len(group)] = values.strides[1] * (
                block_rows * number + rows
            )
            first += len(group)
        candidates["values"] += values.ctypes.data
        state[0] = len(candidates)
        check(state)
