"""From a segment's postings to the forms that are searched: codes, the boxes of strips, and running unions."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.native.compiler import kernel
from minicolumn.native.octets import fill_octets, load_octets, octets_below, store_octets
from minicolumn.native.records import LINE
from minicolumn.native.roaring import mark_bitmap
from minicolumn.native.simd import address_of, count_bits, int32s, int64s, least, uint8s
from minicolumn.vectors.kernels.counting import ALL_ROWS, NO_ROWS
from minicolumn.vectors.kernels.layout import FEATURE_BYTES, MISSING, STRIP, feature_at, segment_at


@kernel
def decode_postings(
    address: int,
    firsts: Integers,
    codes: Integers,
    starts: Integers,
    bitmaps: NDArray[np.uint8],
    column: NDArray[np.uint8],
) -> None:
    """Write a segment's codes, its strips' boxes and centres, and the number of rows with each code.

    Feature f has the postings from `firsts[f]` to `firsts[f + 1]`, and posting p gets the code `codes[p]`.
    """
    segment, cells = segment_at(address), address_of(column)
    for number in range(len(firsts) - 1):
        for strip in range(segment.strips):
            store_octets(cells + STRIP * strip, fill_octets(MISSING))
        slots = int32s(feature_at(segment.features + FEATURE_BYTES * number).slots)
        for posting in range(firsts[number], firsts[number + 1]):
            count = mark_bitmap(address_of(bitmaps) + starts[posting], segment.rows, cells, codes[posting])
            slots[2 * codes[posting] + 3] += count
        for strip in range(segment.strips):
            at = cells + STRIP * strip
            store_octets(segment.codes + segment.stride * strip + STRIP * number, load_octets(at))
            present = count_bits(octets_below(load_octets(at), MISSING))
            low, high, total = np.uint8(MISSING), np.uint8(0), np.uint16(0)
            for row in range(STRIP):
                code = uint8s(at)[row]
                known = np.uint8(0) if code == MISSING else code
                low, high, total = (
                    code if code < low else low,
                    known if known > high else high,
                    np.uint16(total + known),
                )
            place = segment.stride * (strip // STRIP) + STRIP * number + strip % STRIP
            uint8s(segment.lows)[place], uint8s(segment.highs)[place] = low, high if present else MISSING
            uint8s(segment.centres)[place] = (total + present // 2) // present if present else MISSING


@kernel
def unite_codes(address: int, unions: NDArray[np.int64]) -> None:
    """Fill each tile's running unions: for each feature and code, the rows that have a lower code."""
    segment = segment_at(address)
    for strip in range(8 * len(unions)):
        words = address_of(unions) + segment.tile_bytes * (strip // 8) + 8 * (strip % 8)
        int64s(words + NO_ROWS)[0], int64s(words + ALL_ROWS)[0] = 0, -1
        for number in range(segment.stride // STRIP):
            feature = feature_at(segment.features + FEATURE_BYTES * number)
            cells = load_octets(
                segment.codes + segment.stride * least(strip, segment.strips - 1) + STRIP * number
            )
            first = words + int32s(feature.slots)[2] - LINE
            for code in range(1, feature.codes + feature.has_missing):
                int64s(first + LINE * code)[0] = octets_below(cells, code)
