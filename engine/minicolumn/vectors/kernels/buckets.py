"""From columns of values to buckets and their postings."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.native.compiler import helper, kernel
from minicolumn.native.roaring import write_bitmap
from minicolumn.native.simd import (
    LANES,
    address_of,
    count_true,
    fill_reals,
    load_float64,
    real_of,
)

_TINY = 5e-324


@helper
def _choose_cuts(sample: Reals, wanted: int, cuts: Reals) -> int:
    """Write the highest value that each bucket may hold. The sample is sorted, with NaN last."""
    size = len(sample)
    while size and sample[size - 1] != sample[size - 1]:
        size -= 1
    distinct = 0
    for i in range(size):
        distinct += i == 0 or sample[i] != sample[i - 1]
    count = first = filled = 0
    left = wanted
    for i in range(size):
        if i + 1 < size and sample[i + 1] == sample[i]:
            continue
        share = (size - first + filled) // max(left, 1)
        alone = distinct <= wanted or i + 1 - first >= share
        if count + 2 > len(cuts):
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
def assign_buckets(
    columns: Reals,
    samples: Reals,
    wanted: int,
    codes: NDArray[np.uint8],
    lows: Reals,
    highs: Reals,
    counts: NDArray[np.int64],
    cuts: Reals,
) -> None:
    """Give each cell a bucket, and note each bucket's range and size. The last bucket takes missing cells."""
    missing = counts.shape[1] - 1
    for feature in range(len(columns)):
        for i in range(len(cuts)):
            cuts[i] = real_of(-1)
        used = _choose_cuts(samples[feature], wanted, cuts)
        column, code_of = columns[feature], codes[feature]
        low, high, count = lows[feature], highs[feature], counts[feature]
        for row in range(len(column)):
            value = column[row]
            code = 0
            for cut in range(0, used, LANES):
                code += count_true(fill_reals(value) > load_float64(address_of(cuts) + 8 * cut))
            code = code if value == value else missing
            code_of[row] = code
            count[code] += 1
            if value < low[code]:
                low[code] = value
            if value > high[code]:
                high[code] = value


@kernel
def write_postings(
    codes: NDArray[np.uint8],
    order: NDArray[np.int64],
    counts: NDArray[np.int64],
    starts: NDArray[np.int64],
    bitmaps: NDArray[np.uint8],
    positions: NDArray[np.uint16],
    ends: NDArray[np.int64],
) -> None:
    """Write a bitmap for each bucket that has cells. Row `order[p]` takes position p."""
    posting = 0
    for feature in range(len(codes)):
        count, code_of = counts[feature], codes[feature]
        filled = 0
        for code in range(len(count)):
            ends[code] = filled
            filled += count[code]
        for position in range(len(order)):
            code = code_of[order[position]]
            positions[ends[code]] = position
            ends[code] += 1
        for code in range(len(count) - 1):
            if count[code]:
                first = address_of(positions) + 2 * (ends[code] - count[code])
                size = write_bitmap(first, count[code], address_of(bitmaps) + starts[posting])
                starts[posting + 1] = starts[posting] + size
                posting += 1
