"""The best k rows of each query, which all threads add to.

A candidate is ranked by two non-negative integers, lower being better, and then by row number. Vectors
use the votes that they missed and the bits of their distance. All state is one int64 array:

    header    k, the number of queries, the room for ties and their number, the next work item, the stop flag,
              and the highest minor rank that may enter
    queries   for each: its bar, its lock, its number of entries, the row to leave out, then a heap with the
              worst on top
    ties      rows beyond the k-th that tied with it when they were seen
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import (
    address_of,
    atomic_add,
    atomic_load,
    atomic_store,
    atomic_swap,
    count_bits,
    int32s,
    int64s,
    lowest_bit,
    prefetch,
    variable,
)

K, QUERIES, TIE_ROOM, TIE_COUNT, NEXT_ITEM, STOP, MINOR_LIMIT = range(7)
HEADER = 8
BAR, LOCK, SIZE, LEFT_OUT = range(4)  # the last is a row number plus 1, so that 0 stands for none
QUERY_HEADER = 4
MAJOR, MINOR, ROW, PLACE = range(4)  # a place is segment << 32 | position
ENTRY = 4
TIE_QUERY, TIE_ROWS = 4, 5  # a tie is an entry, its query, and how many identical rows it stands for
TIE = 6

MINOR_BITS = 40
NO_BAR = 2**62
_NO_ITEM = 2**62

# How a segment's rows are known to `offer`; the start of each kind's own record of a segment.
MEMBER_FIELDS = ["number", "first_row", "rows", "patterns", "runs", "allowed", "searchable"]


@inlined
def key_of(major: int, minor: int) -> int:
    """Both ranks in one integer, at the price of the minor's last bits: a higher key is surely worse."""
    return major << MINOR_BITS | minor >> (63 - MINOR_BITS)


@inlined
def state_of(best: int, query: int) -> int:
    return best + 8 * (HEADER + query * (QUERY_HEADER + ENTRY * int(int64s(best)[K])))


@inlined
def bar_of(state: int) -> int:
    """The key of the k-th best so far. Nothing with a higher key can enter."""
    return NO_BAR - int(atomic_load(state + 8 * BAR))  # stored so that zeroed memory means no bar


@inlined
def is_stopped(best: int) -> bool:
    """Tell whether the caller was interrupted. A work item that can take long asks between its steps."""
    return bool(atomic_load(best + 8 * STOP))


@inlined
def next_item(best: int) -> int:
    """Take the number of a work item. Once the search is stopped, it is beyond all items."""
    return _NO_ITEM if is_stopped(best) else int(atomic_add(best + 8 * NEXT_ITEM, 1))


@inlined
def _worse(entry: int, major: int, minor: int, row: int) -> bool:
    fields = int64s(entry)
    if fields[MAJOR] != major:
        return bool(fields[MAJOR] > major)
    if fields[MINOR] != minor:
        return bool(fields[MINOR] > minor)
    return bool(fields[ROW] > row)


@inlined
def _read(entry: int) -> tuple[int, int, int, int]:
    fields = int64s(entry)
    return fields[MAJOR], fields[MINOR], fields[ROW], fields[PLACE]


@inlined
def _write(entry: int, values: tuple[int, int, int, int]) -> None:
    fields = int64s(entry)
    fields[MAJOR], fields[MINOR], fields[ROW], fields[PLACE] = values


@helper
def _sink(heap: int, size: int, hole: int, values: tuple[int, int, int, int]) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        major, minor, row, _ = _read(heap + 8 * ENTRY * child)
        if child + 1 < size and _worse(heap + 8 * ENTRY * (child + 1), major, minor, row):
            child += 1
        if not _worse(heap + 8 * ENTRY * child, values[0], values[1], values[2]):
            break
        _write(heap + 8 * ENTRY * hole, _read(heap + 8 * ENTRY * child))
        hole = child
    _write(heap + 8 * ENTRY * hole, values)


@inlined
def _rise(heap: int, hole: int, values: tuple[int, int, int, int]) -> None:
    while hole and not _worse(heap + 8 * ENTRY * ((hole - 1) // 2), values[0], values[1], values[2]):
        _write(heap + 8 * ENTRY * hole, _read(heap + 8 * ENTRY * ((hole - 1) // 2)))
        hole = (hole - 1) // 2
    _write(heap + 8 * ENTRY * hole, values)


@inlined
def _next_allowed(allowed: int, position: int, end: int) -> int:
    while position < end:
        word = int64s(allowed)[position >> 6] >> (position & 63)
        if word:
            return position + int(lowest_bit(word))
        position = (position | 63) + 1
    return end


@inlined
def _count_allowed(allowed: int, position: int, end: int) -> int:
    count = 0
    while position < end:
        stop = min((position | 63) + 1, end)
        count += count_bits(int64s(allowed)[position >> 6] >> (position & 63) << (64 - stop + position))
        position = stop
    return count


@inlined
def _rest_of_run(segment: np.void, position: int, end: int, left_out: int) -> int:
    """Count the allowed rows from a position to the end of its run, apart from the row that is left out."""
    rows, low, high = int64s(segment["rows"]), position, end
    while low < high:
        middle = (low + high) >> 1
        if segment["first_row"] + rows[middle] < left_out:
            low = middle + 1
        else:
            high = middle
    count = _count_allowed(segment["allowed"], position, end)
    if low < end and segment["first_row"] + rows[low] == left_out:
        count -= int64s(segment["allowed"])[low >> 6] >> (low & 63) & 1
    return count


@inlined
def prefetch_member(segment: np.void, pattern: int) -> None:
    """Start to fetch what `offer` reads of a distinct row."""
    prefetch(segment["rows"] + 8 * pattern)
    prefetch(segment["allowed"] + (pattern >> 3))
    if segment["runs"]:
        prefetch(segment["runs"] + 4 * pattern)


@helper
def offer(best: int, query: int, segment: np.void, pattern: int, major: int, minor: int) -> None:
    """Offer the allowed rows that equal one distinct row. Call it when their key is within the bar."""
    header, address = int64s(best), state_of(best, query)
    state, heap, k = int64s(address), address + 8 * QUERY_HEADER, header[K]
    if minor > header[MINOR_LIMIT]:
        return
    following = end = 0
    if segment["runs"]:
        following, end = int32s(segment["runs"])[pattern], int32s(segment["runs"])[pattern + 1]
    while atomic_swap(address + 8 * LOCK, 1):
        pass
    position, left_out = pattern, state[LEFT_OUT] - 1
    while True:
        row = segment["first_row"] + int64s(segment["rows"])[position]
        if int64s(segment["allowed"])[position >> 6] >> (position & 63) & 1 and row != left_out:
            loser = values = (major, minor, row, segment["number"] << 32 | position)
            entered = full = state[SIZE] == k
            if not full:
                _rise(heap, state[SIZE], values)
                state[SIZE] += 1
            elif _worse(heap, major, minor, row):
                loser = _read(heap)
                _sink(heap, k, variable(0), values)
            else:
                entered = False
            top = _read(heap)
            if full and header[TIE_ROOM] and top[0] == loser[0] and top[1] == loser[1]:
                number = atomic_add(best + 8 * TIE_COUNT, 1)
                if number < header[TIE_ROOM]:
                    tie = state_of(best, header[QUERIES]) + 8 * TIE * number
                    _write(tie, loser)
                    int64s(tie)[TIE_QUERY] = query
                    int64s(tie)[TIE_ROWS] = (
                        1 if entered else 1 + _rest_of_run(segment, following, end, left_out)
                    )
            if full and not entered:
                break  # the rest of the run has higher row numbers
        position = _next_allowed(segment["allowed"], following, end)
        if position >= end:
            break
        following = position + 1
    if state[SIZE] == k:
        atomic_store(address + 8 * BAR, NO_BAR - key_of(int64s(heap)[MAJOR], int64s(heap)[MINOR]))
    atomic_store(address + 8 * LOCK, 0)


@helper
def witness(state: int, room: int, count: int, key: int) -> None:
    """Note a row that is not offered yet, but whose key is at most `key`. So many of them lower the query's bar.

    `room` is a lock and then `count` keys in falling order, which start as NO_BAR.
    """
    keys = int64s(room + 8)
    if key < bar_of(state):
        while atomic_swap(room, 1):
            pass
        if key < keys[0]:
            place = variable(0)
            while place + 1 < count and keys[place + 1] > key:
                keys[place] = keys[place + 1]
                place += 1
            keys[place] = key
            if keys[0] < bar_of(state):
                atomic_store(state + 8 * BAR, NO_BAR - keys[0])
        atomic_store(room, 0)


@kernel
def list_entries(state: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    """Empty the heaps into (field, query, rank), best first. The place takes two fields, and an empty entry has -1."""
    best = address_of(state)
    for query in range(state[QUERIES]):
        address = state_of(best, query)
        heap, size = address + 8 * QUERY_HEADER, int64s(address)[SIZE]
        for rank in range(state[K] - 1, -1, -1):
            major = minor = row = place = -1
            if rank < size:
                major, minor, row, place = _read(heap)
                _sink(heap, rank, variable(0), _read(heap + 8 * ENTRY * rank))
            out[MAJOR, query, rank], out[MINOR, query, rank], out[ROW, query, rank] = major, minor, row
            out[PLACE, query, rank], out[PLACE + 1, query, rank] = place >> 32, place << 32 >> 32
