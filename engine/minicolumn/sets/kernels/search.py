"""The exact best sets of each query: count pairs from the postings, and check the sets whose count is a bound."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import (
    address_of,
    bit_length,
    bits_of,
    fill_words,
    float64s,
    int32s,
    int64s,
    load_words,
    lowest_bit,
    occupied,
    real_of,
    store_words,
    variable,
)
from minicolumn.native.top_k import MINOR_BITS, NO_BAR, bar_of, key_of, next_item, offer, state_of
from minicolumn.sets.kernels.counting import (
    LINE,
    MARKS,
    TILE,
    clear,
    count_all_pairs,
    pair_by_lines,
    pair_by_walking,
)
from minicolumn.sets.kernels.postings import wide

# A set's minor rank is this less the bits of its score, which may pass 1 without inhibition.
TOP = int(np.float64(np.inf).view(np.int64))

# For each radius a plan has the lower and upper ends of its windows in codes, the same in buckets or groups,
# and their number.
LOWS, HIGHS, WIDE_LOWS, WIDE_HIGHS, COUNT = range(5)
_MOST_DEPTH = 52  # bits of the most pairs that two sets within the limits can have
_CHECK_STEPS = 4  # checking an element takes about as long as walking this many entries of a posting


@inlined
def _skip(rising: int, first: int, end: int, bound: int) -> int:
    """The first place with at least `bound`, in steps that double, so that a huge set costs little."""
    values, step = int32s(rising), 1
    while first + step <= end and values[first + step - 1] < bound:
        first, step = first + step, 2 * step
    while step > 1:
        step >>= 1
        if first + step <= end and values[first + step - 1] < bound:
            first += step
    return first


@inlined
def _count_below(segment: np.void, first: int, value: float, reach: float, inclusive: bool) -> int:
    """How many of the segment's values lie below a window, or with `inclusive` below or in it."""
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
def _find_windows(
    segment: np.void, query: Reals, reach: float, most_repeats: int, plan: NDArray[np.int32]
) -> int:
    """List the windows that hold a stored value. One that comes more often than any set is long adds no pair."""
    count = low = repeats = variable(0)
    for value in query:
        low = _count_below(segment, low, value, reach, False)
        high = _count_below(segment, low, value, reach, True)
        is_same = count > 0 and plan[LOWS, count - 1] == low and plan[HIGHS, count - 1] == high
        repeats = repeats + 1 if is_same else 0
        if low < high and repeats < most_repeats:
            plan[LOWS, count], plan[HIGHS, count] = low, high
            count += 1
    plan[COUNT, 0] = count
    return int(count)


@helper
def _widen(segment: np.void, plan: NDArray[np.int32], by_lines: bool) -> tuple[bool, int]:
    """Widen windows to whole buckets or groups. Gives whether that changed nothing, and the steps to count them."""
    bucket_of, first_code = int32s(segment["bucket_of"]), int32s(segment["first_code"])
    listed, first_posting = int64s(segment["listed"]), int32s(segment["first_posting"])
    is_exact, steps = not by_lines or segment["groups"] == segment["value_count"], 0
    for window in range(plan[COUNT, 0]):
        low, last = bucket_of[plan[LOWS, window]], bucket_of[plan[HIGHS, window] - 1]
        if by_lines:
            low, last = int32s(segment["group_of"])[low], int32s(segment["group_of"])[last]
            steps += (last + 2 - low) * segment["tiles"]
        else:
            is_exact &= first_code[low] == plan[LOWS, window] and first_code[last + 1] == plan[HIGHS, window]
            steps += listed[first_posting[last + 1]] - listed[first_posting[low]]
        plan[WIDE_LOWS, window], plan[WIDE_HIGHS, window] = low, last + 1
    return is_exact, steps


@helper
def _check(codes: int, length: int, plans: int, radii: int, room: int, inhibition: bool) -> int:
    """The true number of pairs with one set, summed over the radii."""
    pairs, code = 0, int32s(codes)
    for radius in range(radii):
        lows = plans + 4 * room * (COUNT + 1) * radius
        highs, count = lows + 4 * room * HIGHS, wide(int32s(lows)[room * COUNT])
        window = opened = element = variable(0)
        while window < count and element < length:
            if code[element] >= int32s(highs)[window]:
                window = _skip(highs, window + 1, count, code[element] + 1)
            elif code[element] < int32s(lows)[window]:
                element = _skip(codes, element + 1, length, wide(int32s(lows)[window]))
            elif inhibition:
                pairs, window, element = pairs + 1, window + 1, element + 1
            else:
                opened = _skip(lows, opened, count, code[element] + 1)
                pairs, element = pairs + opened - window, element + 1
    return pairs


@inlined
def _rank(pairs: int, sizes: int, inhibition: bool) -> int:
    return int(TOP - bits_of(pairs / (sizes - pairs * inhibition)))


@inlined
def _pairs_needed(state: int, sizes: int, inhibition: bool) -> int:
    """With fewer pairs, two sets of these sizes in all score below the query's k-th best."""
    bar = bar_of(state)
    if bar == NO_BAR:
        return 1
    score = real_of(TOP - (bar + 1 << 63 - MINOR_BITS))
    return int(score * sizes / (1 + score * inhibition) * (1 - 1e-12)) + 1


@inlined
def _length(segment: np.void, position: int) -> int:
    return int(int64s(segment["starts"])[position + 1] - int64s(segment["starts"])[position])


@inlined
def _most_pairs(size: int, length: int, inhibition: bool) -> int:
    return min(size, length) if inhibition else size * length


@helper
def _offer_tile(
    segment: np.void,
    tile: int,
    flags: int,
    counts: tuple[int, int, int, bool],
    size: int,
    plans: NDArray[np.int32],
    inhibition: bool,
    best: int,
    number: int,
) -> None:
    """Offer a tile's candidates. `flags` has a line of those, then a line of the sets that were not counted."""
    counters, depth, most, is_exact = counts
    state, radii = state_of(best, number), len(plans)
    for word in range(LINE // 8):
        left = int64s(flags)[word]
        while left:
            bit = lowest_bit(left)
            left &= left - 1
            position, pairs = TILE * tile + 64 * word + bit, variable(0)
            length, is_uncounted = _length(segment, position), int64s(flags + LINE)[word] >> bit & 1
            for plane in range(depth):
                pairs |= (int64s(counters + LINE * plane)[word] >> bit & 1) << plane
            if is_uncounted:
                pairs = min(most, radii * _most_pairs(size, length, inhibition))
            sizes = radii * (size + length)
            if key_of(variable(0), _rank(pairs, sizes, inhibition)) > bar_of(state):
                continue
            if is_uncounted or not is_exact:
                codes = segment["codes"] + 4 * int64s(segment["starts"])[position]
                pairs = _check(codes, length, address_of(plans), radii, plans.shape[2], inhibition)
            rank = _rank(pairs, sizes, inhibition)
            if pairs and key_of(variable(0), rank) <= bar_of(state):
                offer(best, number, segment, position, variable(0), rank)


@helper
def _search_segment(
    segment: np.void,
    number: int,
    query: Reals,
    reaches: Reals,
    inhibition: bool,
    best: int,
    plans: NDArray[np.int32],
    planes: int,
    scratch: int,
    marks: int,
) -> None:
    size, radii, room, rows = len(query), len(reaches), plans.shape[2], segment["patterns"]
    longest = _length(segment, rows - 1)
    by_lines = inhibition and reaches[radii - 1] >= segment["group_width"]
    is_exact, most, steps = True, 0, 0
    for radius in range(radii):
        plan = plans[radius]
        count = _find_windows(segment, query, reaches[radius], longest if inhibition else size, plan)
        is_whole, more = _widen(segment, plan, by_lines)
        is_exact, most, steps = (
            is_exact and is_whole,
            most + _most_pairs(count, longest, inhibition),
            steps + more,
        )
    if not most:
        return
    # A query far longer than the stored sets is quicker to check against each.
    checks_all = inhibition and segment["codes"] and steps > _CHECK_STEPS * int64s(segment["starts"])[rows]
    depth = max(bit_length(most), 3)
    clear(planes, segment["tiles"] * depth)
    for radius in range(0 if by_lines or checks_all else radii):
        lows, count = address_of(plans[radius, WIDE_LOWS]), wide(plans[radius, COUNT, 0])
        if inhibition:
            pair_by_walking(segment, lows, lows + 4 * room, count, planes, depth, scratch, marks)
        else:
            count_all_pairs(segment, lows, lows + 4 * room, count, planes, depth, scratch)

    # Sets lie in order of length. Those about as long as the query can score highest, so they come first.
    state, nearest = state_of(best, number), 0
    while TILE * (nearest + 1) < rows and _length(segment, TILE * (nearest + 1) - 1) < size:
        nearest += 1
    for step in range(segment["tiles"]):
        tile = nearest - step if step <= nearest else step
        needed = _pairs_needed(state, radii * (size + _length(segment, TILE * tile)), inhibition)
        possible = radii * _most_pairs(size, _length(segment, min(TILE * (tile + 1), rows) - 1), inhibition)
        searchable = load_words(segment["searchable"] + LINE * tile)
        if needed > min(most, possible) or not occupied(searchable):
            continue
        counters = planes + LINE * depth * tile
        for radius in range(radii if by_lines and not checks_all else 0):
            lows, count = address_of(plans[radius, WIDE_LOWS]), wide(plans[radius, COUNT, 0])
            pair_by_lines(segment, tile, lows, lows + 4 * room, count, counters, depth, scratch)
        enough = fill_words(-1)
        for plane in range(depth):
            bits = load_words(counters + LINE * plane)
            enough = enough & bits if needed >> plane & 1 else enough | bits
        uncounted = fill_words(-1) if checks_all else load_words(segment["crowded"] + LINE * tile)
        if occupied((enough | uncounted) & searchable):
            store_words(scratch, (enough | uncounted) & searchable)
            store_words(scratch + LINE, uncounted)
            counts = counters, depth, most, is_exact
            _offer_tile(segment, tile, scratch, counts, size, plans, inhibition, best, number)


@kernel
def search(
    segments: NDArray[np.void],
    values: Reals,
    starts: Integers,
    reaches: Reals,
    inhibition: bool,
    state: Integers,
    plans: NDArray[np.int32],
    work: Integers,
) -> None:
    """Offer each segment's best sets to each query. All threads may call it, each with its own `plans` and `work`.

    Query q is `values[starts[q] : starts[q + 1]]`, rising, as do the `reaches`. `work` is as long as `work_size` says.
    """
    best, queries = address_of(state), len(starts) - 1
    marks = address_of(work)
    work[0] = 0
    planes = (marks + 8 * MARKS + 2 * LINE) & -LINE
    scratch = planes + LINE * _MOST_DEPTH * (MARKS // TILE)
    while True:
        item = next_item(best)
        if item >= queries * len(segments):
            return
        number = item % queries
        query = values[starts[number] : starts[number + 1]]
        segment = segments[item // queries]
        _search_segment(segment, number, query, reaches, inhibition, best, plans, planes, scratch, marks)


def work_size(most_lines: int) -> int:
    """The int64s for marks, counters and scratch. Only the pages that a search touches take memory."""
    return MARKS + LINE // 8 * (2 + _MOST_DEPTH * (MARKS // TILE) + max(most_lines, 2 * MARKS // LINE))
