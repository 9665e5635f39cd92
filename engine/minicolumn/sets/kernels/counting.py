"""Counting the pairs between a query and every set of a segment, from the postings.

The counters are bit-sliced: a tile of 512 sets has `depth` lines, one for each bit. A query's element is
a window of codes. Windows rise at both ends, so pairing each in turn with a set's lowest free element in it
gives the most pairs. Where a window cuts a bucket, the count is an upper bound.
"""

from typing import Any

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.roaring import LONGEST_ARRAY, PLAIN_COOKIE, PLAIN_HEADER, unite_bitmap
from minicolumn.native.simd import fill_words, int32s, int64s, load_words, store_words, uint16s, variable
from minicolumn.native.top_k import MEMBER_FIELDS
from minicolumn.sets.kernels.postings import list_bitmap, wide

TILE = 512
LINE = 64  # bytes of one tile's bits

# A segment as the search sees it: numbers and addresses. `sets.loading` says what the arrays hold.
SEGMENT = np.dtype(
    [
        *((name, np.int64) for name in MEMBER_FIELDS),
        *((name, np.int64) for name in ("tiles", "starts", "codes", "crowded", "values", "value_count")),
        *((name, np.int64) for name in ("bucket_of", "first_code", "first_posting", "bitmaps", "listed")),
        *((name, np.int64) for name in ("groups", "group_of", "slots", "lines", "most_lines")),
        ("group_width", np.float64),
    ]
)

MARKS = 65_536  # one for each position
_POSTING_BITS = 20  # a mark is the window that last paired a set, above the posting that it used


@inlined
def clear(address: int, lines: int) -> None:
    for line in range(lines):
        store_words(address + LINE * line, fill_words(0))


@inlined
def _add_line(plane: int, end: int, carry: Any) -> None:
    while plane < end:
        bits = load_words(plane)
        store_words(plane, bits ^ carry)
        carry = bits & carry
        plane += LINE


@inlined
def _add_set(planes: int, depth: int, position: int) -> None:
    word, bit = planes + LINE * depth * (position >> 9) + 8 * (position >> 6 & 7), 1 << (position & 63)
    while True:
        int64s(word)[0] ^= bit
        if int64s(word)[0] & bit:
            return
        word += LINE


@inlined
def _size(segment: np.void, posting: int) -> int:
    return int(int64s(segment["listed"])[posting + 1] - int64s(segment["listed"])[posting])


@helper
def _add_union(
    segment: np.void, first: int, end: int, planes: int, depth: int, power: int, scratch: int
) -> None:
    """Add 2 ** power to the counter of each set in some postings."""
    bitmap, count = int64s(segment["bitmaps"])[first], _size(segment, first)
    is_one = end == first + 1
    if is_one and count < 2 * segment["tiles"]:
        positions = uint16s(list_bitmap(bitmap, count, scratch))
        for entry in range(count):
            if positions[entry] < segment["patterns"]:  # the others repeat one of these
                _add_set(planes + LINE * power, depth, wide(positions[entry]))
        return
    bits = bitmap + PLAIN_HEADER
    if not (is_one and count > LONGEST_ARRAY and uint16s(bitmap)[0] == PLAIN_COOKIE):
        bits = scratch
        clear(bits, segment["tiles"])
        for posting in range(first, end):
            unite_bitmap(int64s(segment["bitmaps"])[posting], bits)
    for tile in range(segment["tiles"]):
        counters = planes + LINE * depth * tile
        _add_line(counters + LINE * power, counters + LINE * depth, load_words(bits + LINE * tile))


@helper
def count_all_pairs(
    segment: np.void, lows: int, highs: int, count: int, planes: int, depth: int, scratch: int
) -> None:
    """Without inhibition, a posting counts once for each window that covers it. Windows are of buckets."""
    first_posting = int32s(segment["first_posting"])
    opened = closed = bucket = 0
    while closed < count:
        if opened == closed:
            bucket = wide(int32s(lows)[opened])
        while opened < count and int32s(lows)[opened] <= bucket:
            opened += 1
        for posting in range(first_posting[bucket], wide(first_posting[bucket + 1])):
            for power in range(depth):
                if (opened - closed) >> power & 1:
                    _add_union(segment, posting, posting + 1, planes, depth, power, scratch)
        bucket += 1
        while closed < opened and int32s(highs)[closed] <= bucket:
            closed += 1


@helper
def pair_by_walking(
    segment: np.void, lows: int, highs: int, count: int, planes: int, depth: int, scratch: int, marks: int
) -> None:
    """Pair along the postings of windows of buckets. `marks` has a clock, then a mark for each set."""
    low, high, first_posting = int32s(lows), int32s(highs), int32s(segment["first_posting"])
    clock, mark_of = int64s(marks), int64s(marks + 8)
    window = 0
    while window < count:
        # Only windows that overlap compete for elements.
        end = window + 1
        while end < count and low[end] < high[end - 1]:
            end += 1
        first, last = wide(first_posting[low[window]]), wide(first_posting[high[end - 1]])
        is_one_bucket = high[end - 1] == low[window] + 1
        if is_one_bucket or end == window + 1:
            # In one bucket, the n-th window pairs with each set's n-th element. A lone window pairs with any.
            for posting in range(first, min(first + end - window, last)):
                stop = posting + 1 if is_one_bucket else last
                _add_union(segment, posting, stop, planes, depth, variable(0), scratch)
            window = end
            continue
        if not clock[0]:  # most queries of tokens never need the marks
            clear(marks + 8, variable(MARKS // 8))
        begun = clock[0] + 1 << _POSTING_BITS
        while window < end:
            clock[0] += 1
            now = clock[0] << _POSTING_BITS
            for posting in range(first_posting[low[window]], wide(first_posting[high[window]])):
                size = _size(segment, posting)
                positions = uint16s(list_bitmap(int64s(segment["bitmaps"])[posting], size, scratch))
                for entry in range(size):
                    position = wide(positions[entry])
                    if position >= segment["patterns"]:
                        break
                    mark = mark_of[position]
                    if mark < begun or (mark < now and mark & ((1 << _POSTING_BITS) - 1) < posting):
                        mark_of[position] = now | posting
                        _add_set(planes, depth, position)
            window += 1


@helper
def pair_by_lines(
    segment: np.void, tile: int, lows: int, highs: int, count: int, planes: int, depth: int, free: int
) -> None:
    """Pair the 512 sets of a tile at once, for windows of groups. `free` is room for the tile's lines."""
    low, high = int32s(lows), int32s(highs)
    slots = int32s(segment["slots"] + 4 * tile * segment["groups"])
    free -= LINE * wide(slots[0])
    copied = 0
    ones, twos, fours = load_words(planes), load_words(planes + LINE), load_words(planes + 2 * LINE)
    eights = fill_words(0)
    for window in range(count):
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
        if window & 7 == 7 or window == count - 1:  # a set carries out of `fours` once in eight at most
            _add_line(planes + 3 * LINE, planes + LINE * depth, eights)
            eights = fill_words(0)
    store_words(planes, ones)
    store_words(planes + LINE, twos)
    store_words(planes + 2 * LINE, fours)
