"""Counting the pairs between a query and every set of a segment, from the postings.

Windows rise at both ends, so pairing each in turn with a set's lowest free element in it gives the most pairs.
There are three ways to do that for all sets at once:

- `pair_by_walking` goes through the postings in each window, which suits tokens and narrow windows.
- `pair_by_lines` pairs the 512 sets of a tile with two bit operations a line, which suits wide windows.
- `count_all_pairs` is for a search without inhibition, where no element is ever used up.

Where a window cuts a bucket or a group, the count is an upper bound.
"""

from typing import Any

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.roaring import LONGEST_ARRAY, PLAIN_COOKIE, PLAIN_HEADER, unite_bitmap
from minicolumn.native.simd import fill_words, int32s, int64s, load_words, store_words, uint16s, variable
from minicolumn.native.top_k import is_stopped
from minicolumn.sets.kernels.layout import LINE, MOST_SETS, Counters, Job, Windows, clear, of_tile, wide
from minicolumn.sets.kernels.postings import list_bitmap

_POSTING_BITS = 20  # a mark is the window that last paired a set, above the posting that it used


@inlined
def _add_line(counters: Counters, power: int, carry: Any) -> None:
    """Add 2 ** power for each set of one tile whose bit is set in `carry`."""
    plane, end = counters.planes + LINE * power, counters.planes + LINE * counters.depth
    while plane < end:
        bits = load_words(plane)
        store_words(plane, bits ^ carry)
        carry = bits & carry
        plane += LINE


@inlined
def _add_set(counters: Counters, power: int, position: int) -> None:
    word = of_tile(counters, position >> 9).planes + LINE * power + 8 * (position >> 6 & 7)
    bit = 1 << (position & 63)
    while True:
        int64s(word)[0] ^= bit
        if int64s(word)[0] & bit:
            return
        word += LINE


@inlined
def _size(segment: np.void, posting: int) -> int:
    return int(int64s(segment["listed"])[posting + 1] - int64s(segment["listed"])[posting])


@helper
def _add_union(segment: np.void, first: int, end: int, counters: Counters, power: int, spare: int) -> None:
    """Add 2 ** power to the counter of each set in the postings from `first` to before `end`."""
    bitmap, count = int64s(segment["bitmaps"])[first], _size(segment, first)
    is_one = end == first + 1
    if is_one and count < 2 * segment["tiles"]:
        positions = uint16s(list_bitmap(bitmap, count, spare))
        for entry in range(count):
            if positions[entry] < segment["patterns"]:  # the others repeat one of these
                _add_set(counters, power, wide(positions[entry]))
        return
    bits = bitmap + PLAIN_HEADER
    if not (is_one and count > LONGEST_ARRAY and uint16s(bitmap)[0] == PLAIN_COOKIE):
        bits = spare
        clear(bits, segment["tiles"])
        for posting in range(first, end):
            unite_bitmap(int64s(segment["bitmaps"])[posting], bits)
    for tile in range(segment["tiles"]):
        _add_line(of_tile(counters, tile), power, load_words(bits + LINE * tile))


@helper
def count_all_pairs(job: Job, segment: np.void, windows: Windows, counters: Counters) -> None:
    """Count each posting once for each window of buckets that covers it."""
    low, high, first_posting = int32s(windows.lows), int32s(windows.highs), int32s(segment["first_posting"])
    opened = closed = bucket = 0
    while closed < windows.size and not is_stopped(job.best):
        if opened == closed:
            bucket = wide(low[opened])
        while opened < windows.size and low[opened] <= bucket:
            opened += 1
        for posting in range(first_posting[bucket], wide(first_posting[bucket + 1])):
            for power in range(counters.depth):
                if (opened - closed) >> power & 1:
                    _add_union(segment, posting, posting + 1, counters, power, job.scratch.spare)
        bucket += 1
        while closed < opened and high[closed] <= bucket:
            closed += 1


@helper
def pair_by_walking(job: Job, segment: np.void, windows: Windows, counters: Counters) -> None:
    """Pair along the postings of windows of buckets."""
    low, high, first_posting = int32s(windows.lows), int32s(windows.highs), int32s(segment["first_posting"])
    window = variable(0)
    while window < windows.size and not is_stopped(job.best):
        # Only windows that overlap compete for elements.
        end = window + 1
        while end < windows.size and low[end] < high[end - 1]:
            end += 1
        first, last = wide(first_posting[low[window]]), wide(first_posting[high[end - 1]])
        is_one_bucket = high[end - 1] == low[window] + 1
        if is_one_bucket or end == window + 1:
            # In one bucket, the n-th window pairs with each set's n-th element. A lone window pairs with any.
            for posting in range(first, min(first + end - window, last)):
                stop = posting + 1 if is_one_bucket else last
                _add_union(segment, posting, stop, counters, variable(0), job.scratch.spare)
        else:
            rivals = Windows(windows.lows + 4 * window, windows.highs + 4 * window, end - window)
            _pair_rivals(job, segment, rivals, counters)
        window = end


@inlined
def _pair_rivals(job: Job, segment: np.void, windows: Windows, counters: Counters) -> None:
    """Pair windows that overlap. A set's mark shows which of its elements the earlier ones have used up."""
    low, high, first_posting = int32s(windows.lows), int32s(windows.highs), int32s(segment["first_posting"])
    clock, mark_of = int64s(job.scratch.marks), int64s(job.scratch.marks + LINE)
    if not clock[0]:  # most queries of tokens never need the marks
        clear(job.scratch.marks + LINE, variable(8 * MOST_SETS // LINE))
    begun = clock[0] + 1 << _POSTING_BITS
    for window in range(windows.size):
        if is_stopped(job.best):
            return
        clock[0] += 1
        now = clock[0] << _POSTING_BITS
        for posting in range(first_posting[low[window]], wide(first_posting[high[window]])):
            size = _size(segment, posting)
            positions = uint16s(list_bitmap(int64s(segment["bitmaps"])[posting], size, job.scratch.spare))
            for entry in range(size):
                position = wide(positions[entry])
                if position >= segment["patterns"]:
                    break
                mark = mark_of[position]
                if mark < begun or (mark < now and mark & ((1 << _POSTING_BITS) - 1) < posting):
                    mark_of[position] = now | posting
                    _add_set(counters, variable(0), position)


@helper
def pair_by_lines(job: Job, segment: np.void, tile: int, windows: Windows, counters: Counters) -> None:
    """Pair the sets of one tile, whose `counters` these are, for windows of groups."""
    low, high, planes = int32s(windows.lows), int32s(windows.highs), counters.planes
    slots = int32s(segment["slots"] + 4 * tile * segment["groups"])
    free = job.scratch.spare - LINE * wide(slots[0])  # a copy of the lines, less the elements that are paired
    copied = 0
    ones, twos, fours = load_words(planes), load_words(planes + LINE), load_words(planes + 2 * LINE)
    eights = fill_words(0)
    for window in range(windows.size):
        first, end = LINE * wide(slots[low[window]]), LINE * wide(slots[high[window]])
        unpaired = fill_words(-1)
        # Earlier windows have taken from the lines below `copied`.
        for line in range(first, copied, LINE):
            bits = load_words(free + line)
            store_words(free + line, bits & ~unpaired)
            unpaired = unpaired & ~bits
        for line in range(max(first, copied), end, LINE):
            bits = load_words(segment["lines"] + line)
            store_words(free + line, bits & ~unpaired)
            unpaired = unpaired & ~bits
        copied = end
        carry = ~unpaired
        ones, carry = ones ^ carry, ones & carry
        twos, carry = twos ^ carry, twos & carry
        fours, eights = fours ^ carry, eights | (fours & carry)
        # A set carries out of `fours` at most once in eight windows.
        if window & 7 == 7 or window == windows.size - 1:
            _add_line(counters, variable(3), eights)
            eights = fill_words(0)
            if is_stopped(job.best):
                return
    store_words(planes, ones)
    store_words(planes + LINE, twos)
    store_words(planes + 2 * LINE, fours)
