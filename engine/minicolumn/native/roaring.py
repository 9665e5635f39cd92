"""Portable roaring bitmaps of positions below 65,536, so with exactly one container.

Other roaring libraries read and write the same bytes. Going through one would cost a Python call and
the GIL for each of a segment's thousands of postings.
"""

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.simd import int32s, int64s, least, lowest_bit, uint8s, uint16s

PLAIN_COOKIE, RUN_COOKIE = 12346, 12347
PLAIN_HEADER, RUN_HEADER = 16, 11
LONGEST_ARRAY = 4096
BITSET_WORDS = 1024


@helper
def write_bitmap(positions: int, count: int, out: int) -> int:
    """Write rising uint16 positions in their smallest form, which is at most 16 + 2 * count bytes."""
    rising = uint16s(positions)
    runs = 1
    for i in range(1, count):
        runs += rising[i] != rising[i - 1] + 1
    plain = 2 * count if count <= LONGEST_ARRAY else 8 * BITSET_WORDS
    if RUN_HEADER + 4 * runs < PLAIN_HEADER + plain:
        int32s(out)[0], uint8s(out)[4] = RUN_COOKIE, 1
        fields = uint16s(out + 5)
        fields[0], fields[1], fields[2] = 0, count - 1, runs
        field, first = 3, 0
        for i in range(1, count + 1):
            if i == count or rising[i] != rising[i - 1] + 1:
                fields[field], fields[field + 1] = rising[first], i - 1 - first
                field, first = field + 2, i
        return RUN_HEADER + 4 * runs
    header = int32s(out)
    header[0], header[1], header[2], header[3] = PLAIN_COOKIE, 1, (count - 1) << 16, PLAIN_HEADER
    if count <= LONGEST_ARRAY:
        for i in range(count):
            uint16s(out + PLAIN_HEADER)[i] = rising[i]
    else:
        bits = int64s(out + PLAIN_HEADER)
        for i in range(BITSET_WORDS):
            bits[i] = 0
        for i in range(count):
            bits[rising[i] >> 6] |= 1 << (rising[i] & 63)
    return PLAIN_HEADER + plain


@inlined
def unite_bitmap(bitmap: int, out: int) -> None:
    """Set a bitmap's positions in the 1,024 words at `out`."""
    bits = int64s(out)
    if uint16s(bitmap)[0] == RUN_COOKIE:
        fields = uint16s(bitmap + 9)
        for run in range(fields[0]):
            first = 0 + fields[1 + 2 * run]
            last = first + fields[2 + 2 * run]
            mask = -1 << (first & 63)
            for word in range(first >> 6, last >> 6):
                bits[word] |= mask
                mask = -1
            bits[last >> 6] |= mask & ~(-2 << (last & 63))
        return
    count = uint16s(bitmap)[5] + 1
    if count <= LONGEST_ARRAY:
        rising = uint16s(bitmap + PLAIN_HEADER)
        # Neighbours fall into the same word, and each would wait for the store before it.
        half = count // 2
        for i in range(half):
            bits[rising[i] >> 6] |= 1 << (rising[i] & 63)
            bits[rising[half + i] >> 6] |= 1 << (rising[half + i] & 63)
        bits[rising[count - 1] >> 6] |= 1 << (rising[count - 1] & 63)
    else:
        for word in range(BITSET_WORDS):
            bits[word] |= int64s(bitmap + PLAIN_HEADER)[word]


@inlined
def mark_bitmap(bitmap: int, end: int, out: int, mark: int) -> int:
    """Write `mark` to the byte at each of a bitmap's positions below `end`, and count them."""
    marks, count = uint8s(out), 0
    if uint16s(bitmap)[0] == RUN_COOKIE:
        fields = uint16s(bitmap + 9)
        for run in range(fields[0]):
            first = 0 + fields[1 + 2 * run]
            for position in range(first, least(first + fields[2 + 2 * run] + 1, end)):
                marks[position] = mark
                count += 1
    elif uint16s(bitmap)[5] < LONGEST_ARRAY:
        rising, size = uint16s(bitmap + PLAIN_HEADER), uint16s(bitmap)[5] + 1
        while count < size and rising[count] < end:
            marks[rising[count]] = mark
            count += 1
    else:
        for word in range((end + 63) >> 6):
            bits = int64s(bitmap + PLAIN_HEADER)[word] & ~(-2 << least(end - 1 - 64 * word, 63))
            while bits:
                marks[64 * word + lowest_bit(bits)] = mark
                bits, count = bits & (bits - 1), count + 1
    return count
