"""From columns of values to buckets and their postings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import helper, kernel
from minicolumn.native.roaring import write_bitmap
from minicolumn.native.simd import (
    LANES,
    address_of,
    count_true,
    fill_reals,
    float64s,
    int64s,
    load_float64,
    real_of,
    uint8s,
    uint16s,
)

MOST_CUTS = 2 * LANES * LANES  # a bucket of one value takes two
MISSING = MOST_CUTS + 1  # the code of a missing cell
_GROUP = MOST_CUTS // LANES
SCRATCH_A_ROW = 11  # bytes: a value, a position and a code
SCRATCH = 8 * (
    MOST_CUTS + LANES + MISSING + 1
)  # the cuts, the last of each group of them, and a count for each code
_TINY = 5e-324


@helper
def _choose_cuts(sample_at: int, size: int, wanted: int, cuts_at: int) -> int:
    """Write the highest value that each bucket may hold. The sample is sorted, with NaN last."""
    sample, cuts = float64s(sample_at), float64s(cuts_at)
    while size and sample[size - 1] != sample[size - 1]:
        size -= 1
    distinct = 0
    for i in range(size):
        distinct += i == 0 or sample[i] != sample[i - 1]
    count = first = filled = 0
    left, room = wanted, (2 * wanted + 7) // 8 * 8
    for i in range(size):
        if i + 1 < size and sample[i + 1] == sample[i]:
            continue
        share = (size - first + filled) // max(left, 1)
        alone = distinct <= wanted or i + 1 - first >= share
        if count + 2 > room:
            break
        if alone:
            # A cut just below keeps out values that the sample missed.
            cuts[count] = sample[i] - max(abs(sample[i]) * 2.0**-52, _TINY)
            count += 1
        filled += i + 1 - first
        if alone or (filled >= share and i + 1 < size):
            cuts[count] = sample[i]
            count, left, filled = count + 1, left - 1, 0
        first = i + 1
    return count


@kernel
def index_columns(
    columns: Reals,
    order: Integers,
    kept: int,
    samples: Reals,
    wanted: int,
    buckets: NDArray[Any],
    starts: Integers,
    bitmaps: NDArray[np.uint8],
    scratch: NDArray[np.uint8],
) -> int:
    """Write the buckets that have cells, and their bitmaps, in which row `order[p]` has position p. Count them.

    The cells at the first `kept` positions of each column replace the start of `columns`, one column after another.
    All is done for one column while it is in the processor's cache.
    """
    rows, posting = len(order), 0
    columns_at, cuts_at = address_of(columns), address_of(scratch)
    lasts_at, copy_at = cuts_at + 8 * MOST_CUTS, cuts_at + SCRATCH
    ends, copy = int64s(lasts_at + 8 * LANES), float64s(copy_at)
    positions_at = copy_at + 8 * rows
    positions, codes = uint16s(positions_at), uint8s(positions_at + 2 * rows)
    for feature in range(len(columns)):
        used = _choose_cuts(
            address_of(samples) + 8 * feature * samples.shape[1], samples.shape[1], wanted, cuts_at
        )
        for cut in range(used, MOST_CUTS):
            float64s(cuts_at)[cut] = real_of(-1)
        for group in range(LANES):
            float64s(lasts_at)[group] = float64s(cuts_at)[_GROUP * group + _GROUP - 1]
        float64s(lasts_at)[LANES - 1] = real_of(-1)
        for code in range(MISSING + 1):
            ends[code] = 0
        lasts = load_float64(lasts_at)
        column, values = float64s(columns_at + 8 * feature * rows), float64s(columns_at + 8 * feature * kept)
        for row in range(rows):
            copy[row] = column[row]
        for position in range(rows):
            values[position] = value = copy[order[position]]
            filled = fill_reals(value)
            code = _GROUP * count_true(filled > lasts)
            lower, upper = load_float64(cuts_at + 8 * code), load_float64(cuts_at + 8 * (code + LANES))
            code = (
                code + count_true(filled > lower) + count_true(filled > upper) if value == value else MISSING
            )
            codes[position] = code
            ends[code] += 1
        first = 0
        for code in range(MISSING + 1):
            ends[code], first = first, first + ends[code]
        for position in range(rows):
            code = codes[position] + 0
            positions[ends[code]] = position
            ends[code] += 1
        first = number = 0
        for code in range(used + 1):
            if ends[code] > first:
                low = high = values[positions[first]]
                for place in range(first, ends[code]):
                    value = values[positions[place]]
                    low, high = value if value < low else low, value if value > high else high
                bucket = buckets[posting]
                bucket.feature, bucket.bucket, bucket.count = feature, number, ends[code] - first
                bucket.low, bucket.high = low + 0.0, high + 0.0  # SQLite would give -0.0 back as 0.0
                out = address_of(bitmaps) + starts[posting]
                starts[posting + 1] = starts[posting] + write_bitmap(
                    positions_at + 2 * first, ends[code] - first, out
                )
                first, number, posting = ends[code], number + 1, posting + 1
    return posting
