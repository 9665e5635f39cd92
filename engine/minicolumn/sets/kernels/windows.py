"""A query's elements as windows of a segment's codes, and the true number of pairs between them and one set."""

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.native.compiler import helper, inlined
from minicolumn.native.simd import float64s, int32s, int64s, variable
from minicolumn.native.top_k import is_stopped
from minicolumn.sets.kernels.layout import Job, exact_windows, length_of, plan_of, wide, wide_windows


@inlined
def _count_below(segment: np.void, first: int, value: float, reach: float, inclusive: bool) -> int:
    """Count the segment's values that lie below a window, or with `inclusive` below or in it."""
    values, size = float64s(segment["values"]), segment["value_count"] - first
    if inclusive:  # most windows are short
        limit, size = size, 1
        while size < limit and values[first + size] - value <= reach:
            size *= 2
        size = min(size, limit)
    while size:
        half = size >> 1
        stored = values[first + half]
        is_below = stored - value <= reach if inclusive else value - stored > reach
        first += (size - half) * is_below
        size = half
    return first


@helper
def find_windows(job: Job, segment: np.void, query: Reals, radius: int, reach: float) -> int:
    """Plan the exact windows that hold a stored value, and give their number."""
    windows = exact_windows(job.scratch, radius)
    lows, highs = int32s(windows.lows), int32s(windows.highs)
    # A window that comes more often than any set is long adds no pair.
    most_repeats = length_of(segment, segment["patterns"] - 1) if job.inhibition else len(query)
    count = low = repeats = variable(0)
    for value in query:
        if is_stopped(job.best):
            break
        low = _count_below(segment, low, value, reach, False)
        high = _count_below(segment, low, value, reach, True)
        is_same = count > 0 and lows[count - 1] == low and highs[count - 1] == high
        repeats = repeats + 1 if is_same else 0
        if low < high and repeats < most_repeats:
            lows[count], highs[count] = low, high
            count += 1
    int64s(plan_of(job.scratch, radius))[0] = count
    return int(count)


@helper
def widen(job: Job, segment: np.void, radius: int, by_lines: bool) -> tuple[bool, int]:
    """Plan the wide windows. Tell whether they cover no more than the exact ones, and the steps to count them."""
    exact, widened = exact_windows(job.scratch, radius), wide_windows(job.scratch, radius)
    bucket_of, first_code = int32s(segment["bucket_of"]), int32s(segment["first_code"])
    listed, first_posting = int64s(segment["listed"]), int32s(segment["first_posting"])
    is_exact, steps = not by_lines or segment["groups"] == segment["value_count"], 0
    for window in range(exact.size):
        start, end = int32s(exact.lows)[window], int32s(exact.highs)[window]
        low, last = bucket_of[start], bucket_of[end - 1]
        if by_lines:
            low, last = int32s(segment["group_of"])[low], int32s(segment["group_of"])[last]
            steps += (last + 2 - low) * segment["tiles"]
        else:
            is_exact &= first_code[low] == start and first_code[last + 1] == end
            steps += listed[first_posting[last + 1]] - listed[first_posting[low]]
        int32s(widened.lows)[window], int32s(widened.highs)[window] = low, last + 1
    return is_exact, steps


@inlined
def _skip(rising: int, first: int, end: int, bound: int) -> int:
    """Find the first place with at least `bound`, in steps that double, so that a huge set costs little."""
    values, step = int32s(rising), 1
    while first + step <= end and values[first + step - 1] < bound:
        first, step = first + step, 2 * step
    while step > 1:
        step >>= 1
        if first + step <= end and values[first + step - 1] < bound:
            first += step
    return first


@helper
def true_pairs(job: Job, segment: np.void, position: int) -> int:
    """Merge the exact windows with one set's codes, and give the pairs, summed over the radii."""
    codes, length = segment["codes"] + 4 * int64s(segment["starts"])[position], length_of(segment, position)
    pairs, code = 0, int32s(codes)
    for radius in range(job.radii):
        if is_stopped(job.best):
            break
        lows, highs, count = exact_windows(job.scratch, radius)
        window = opened = element = variable(0)
        while window < count and element < length:
            if code[element] >= int32s(highs)[window]:
                window = _skip(highs, window + 1, count, code[element] + 1)
            elif code[element] < int32s(lows)[window]:
                element = _skip(codes, element + 1, length, wide(int32s(lows)[window]))
            elif job.inhibition:
                pairs, window, element = pairs + 1, window + 1, element + 1
            else:
                opened = _skip(lows, opened, count, code[element] + 1)
                pairs, element = pairs + opened - window, element + 1
    return pairs
