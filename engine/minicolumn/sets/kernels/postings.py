"""Making a segment of sets' postings, reading them back, and laying them out by tile.

An element is a code: its place among the segment's distinct values in rising order. A set's first element
in a bucket is listed under feature 0, its second under feature 1, and so on, so that pairing can use each once.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Codes, Integers
from minicolumn.native.compiler import helper, kernel
from minicolumn.native.roaring import (
    BITSET_WORDS,
    LONGEST_ARRAY,
    PLAIN_HEADER,
    RUN_COOKIE,
    write_bitmap,
)
from minicolumn.native.simd import address_of, int64s, lowest_bit, uint16s
from minicolumn.sets.kernels.layout import wide

LAYERS = 16  # features. The last stands for that many elements or more: its sets are crowded.


@kernel
def mark_firsts(codes: Codes, starts: Integers, last_set: Integers, firsts: NDArray[np.bool_]) -> None:
    """Flag the elements that do not repeat an earlier one of their set. `last_set` starts at -1."""
    for row in range(len(starts) - 1):
        for element in range(starts[row], starts[row + 1]):
            firsts[element] = last_set[codes[element]] != row
            last_set[codes[element]] = row


@kernel
def deal_elements(
    buckets: Codes, starts: Integers, seen: Integers, ends: Integers, positions: NDArray[np.uint16]
) -> None:
    """Append each set to its postings, whose ends are (feature, bucket). With no `positions`, only count."""
    for row in range(len(starts) - 1):
        for element in range(starts[row], starts[row + 1]):
            bucket = buckets[element]
            layer = max(seen[bucket] - row * LAYERS, 0)
            if layer < LAYERS:
                seen[bucket] = row * LAYERS + layer + 1
                if len(positions):
                    positions[ends[layer, bucket]] = row
                ends[layer, bucket] += 1


@kernel
def write_bitmaps(
    positions: NDArray[np.uint16], counts: Integers, starts: Integers, bitmaps: NDArray[np.uint8]
) -> None:
    first = address_of(positions)
    for posting in range(len(counts)):
        size = write_bitmap(first, counts[posting], address_of(bitmaps) + starts[posting])
        starts[posting + 1] = starts[posting] + size
        first += 2 * counts[posting]


@helper
def list_bitmap(bitmap: int, count: int, scratch: int) -> int:
    """Give the address of a bitmap's positions as uint16. An array holds them itself; others go to `scratch`."""
    out, size = uint16s(scratch), 0
    if uint16s(bitmap)[0] == RUN_COOKIE:
        fields = uint16s(bitmap + 9)
        for run in range(fields[0]):
            for step in range(fields[2 + 2 * run] + 1):
                out[size] = fields[1 + 2 * run] + step
                size += 1
    elif count <= LONGEST_ARRAY:
        return bitmap + PLAIN_HEADER
    else:
        for number in range(BITSET_WORDS):
            word = int64s(bitmap + PLAIN_HEADER)[number]
            while word:
                out[size] = 64 * number + lowest_bit(word)
                word &= word - 1
                size += 1
    return scratch


@kernel
def stack_postings(
    bitmaps: Integers,
    counts: Integers,
    firsts: Codes,
    heights: Codes,
    slots: Codes,
    lines: Integers,
    scratch: NDArray[np.uint16],
) -> None:
    """Lay out groups of postings as lines of 512 bits, one bit for each set of a tile.

    Group g has postings `firsts[g]` to `firsts[g + 1]`, and its line j the sets with over j elements in them.
    With no `lines`, put each (tile, group)'s number of lines in `slots`; else `slots` says where they start.
    Sets whose height is negative are left out.
    """
    for group in range(len(firsts) - 1):
        for posting in range(firsts[group], firsts[group + 1]):
            positions = uint16s(list_bitmap(bitmaps[posting], counts[posting], address_of(scratch)))
            for entry in range(counts[posting]):
                position = wide(positions[entry])
                height, tile = heights[position], position >> 9
                if height < 0:
                    continue
                heights[position] = height + 1
                if len(lines):
                    lines[slots[tile, group] + height, position >> 6 & 7] |= 1 << (position & 63)
                elif height == slots[tile, group]:
                    slots[tile, group] = height + 1
        for position in range(len(heights)):
            heights[position] = min(heights[position], 0)
