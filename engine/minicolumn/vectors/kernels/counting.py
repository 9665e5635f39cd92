"""Upper bounds on votes for 512 rows at a time, by counting unions of postings.

A tile holds, for each feature, the running unions of its buckets' postings. The rows in any range of
buckets are the XOR of two of them, and a plan lists those two for each of a query's features.
"""

from typing import Any

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.simd import (
    LANES,
    bit_length,
    choose,
    fill_reals,
    fill_words,
    int32s,
    int64s,
    load_float64,
    load_words,
    occupied,
    prefetch,
    store_words,
    tally,
    whole_numbers,
)
from minicolumn.native.top_k import MEMBER_FIELDS

TILE = 512
GROUP = 16  # tiles
LINE = 64  # bytes of one tile's bits
NO_ROWS, ALL_ROWS = 0, LINE  # offsets of two shared slots
REGISTER_PLANES, MOST_PLANES = 8, 24  # bits of a counter

# A segment as the search sees it: numbers and addresses.
SEGMENT = np.dtype(
    [
        (name, np.int64)
        for name in [
            *MEMBER_FIELDS,
            *("row_count", "tiles", "first_group", "unions", "tile_bytes"),
            *("slot_starts", "edge_starts", "edges", "slots"),
            *("tile_boxes", "group_boxes", "values", "value_type", "row_bytes", "loaded", "wanted"),
        ]
    ]
)

# How features are compared: a float64 array of these rows, each padded to whole vectors.
REACH, SCALE, WEIGHT = range(3)

# A plan is int32: these, then a pair of slot offsets for each entry. It is filled from both ends.
ENTRIES, BACK, SURE_MISSES = range(3)
PLAN_HEADER = 4
PLAN_STEP = 64  # features that are planned at once
ENTRY_STEP = 16  # entries that are counted at once
LOOKAHEAD = 32  # entries


@inlined
def begin_plan(plan: int, room: int) -> None:
    header = int32s(plan)
    header[ENTRIES], header[BACK], header[SURE_MISSES] = 0, room, 0


@helper
def extend_plan(
    segment: np.void,
    query: int,
    metric: int,
    width: int,
    first: int,
    distance: float,
    plan: int,
    scratch: int,
) -> None:
    """List the unions in which a row must be to get the votes of PLAN_STEP features, selective ones in front.

    A finite `distance` narrows the windows, for when a winner needs every vote and no more than that distance.
    """
    end, edge_starts, edges = min(first + PLAN_STEP, width), int32s(segment["edge_starts"]), segment["edges"]
    farthest = fill_reals((distance + 1e-300) * (1 + 1e-9))
    for block in range(first, end, LANES):
        values, reach = load_float64(query + 8 * block), load_float64(metric + 8 * (REACH * width + block))
        if distance < np.inf:
            narrowed = farthest / load_float64(metric + 8 * (SCALE * width + block))
            reach = choose(reach > narrowed, narrowed, reach)
        # A hair wider than the rounding of `abs(query - stored) <= reach` could make the window.
        reach = reach + (reach + abs(values)) * fill_reals(2.0**-51)
        lowest, highest = values - reach, values + reach
        below = within = fill_words(0)
        for bucket in range(edge_starts[block // LANES], edge_starts[block // LANES + 1]):
            within = tally(within, load_float64(edges + 2 * LINE * bucket) <= highest)
            below = tally(below, lowest > load_float64(edges + 2 * LINE * bucket + LINE))
        weights = choose(
            values == values, load_float64(metric + 8 * (WEIGHT * width + block)), fill_reals(0.0)
        )
        store_words(scratch + 8 * (block - first), below)
        store_words(scratch + 8 * (block - first + PLAN_STEP), within)
        store_words(scratch + 8 * (block - first + 2 * PLAN_STEP), whole_numbers(weights))

    header, out, found = int32s(plan), int64s(plan + 4 * PLAN_HEADER), int64s(scratch)
    front, back, sure = header[ENTRIES] + 0, header[BACK] + 0, header[SURE_MISSES] + 0
    slot_starts, slots = int32s(segment["slot_starts"] + 4 * first), int64s(segment["slots"])
    all_rows = segment["row_count"]
    for i in range(end - first):
        # A slot is the number of rows in it, then 32 bits of its offset in a tile.
        low, high = slots[slot_starts[i] + found[i]], slots[slot_starts[i] + found[PLAN_STEP + i]]
        rows, weight = (high >> 32) - (low >> 32), found[2 * PLAN_STEP + i]
        entry = high << 32 | low & 0xFFFFFFFF
        # Without branches, which would follow no pattern.
        sure += weight * (rows <= 0)
        copies = weight * ((rows > 0) & (rows < all_rows))
        selective = 2 * rows < all_rows
        out[front] = out[back - 1] = entry
        copy = 1
        while copy < weight:
            out[front + copy] = out[back - 1 - copy] = entry
            copy += 1
        front, back = front + copies * selective, back - copies * (not selective)
    header[ENTRIES], header[BACK], header[SURE_MISSES] = front, back, sure


@inlined
def end_plan(plan: int, room: int) -> None:
    header, out = int32s(plan), int64s(plan + 4 * PLAN_HEADER)
    front, back = header[ENTRIES], header[BACK]
    for entry in range(room - back):
        out[front + entry] = out[back + entry]
    header[ENTRIES] = front = front + room - back
    for entry in range(ENTRY_STEP):
        out[front + entry] = ALL_ROWS << 32 | NO_ROWS


@inlined
def _missed(tile: int, entry: int) -> Any:
    return ~(load_words(tile + int32s(entry)[0]) ^ load_words(tile + int32s(entry)[1]))


@inlined
def _carry_save(a: Any, b: Any, c: Any) -> Any:
    """The sum and the carry of three bits, in a form that AVX-512 does in one operation each."""
    return a ^ (b ^ c), (b & c) | (a & (b | c))


@inlined
def _add_four(ones: Any, twos: Any, tile: int, entry: int) -> Any:
    ones, first = _carry_save(ones, _missed(tile, entry), _missed(tile, entry + 8))
    ones, second = _carry_save(ones, _missed(tile, entry + 16), _missed(tile, entry + 24))
    twos, carry = _carry_save(twos, first, second)
    return ones, twos, carry


@inlined
def _add_eight(ones: Any, twos: Any, fours: Any, tile: int, entry: int) -> Any:
    ones, twos, first = _add_four(ones, twos, tile, entry)
    ones, twos, second = _add_four(ones, twos, tile, entry + 32)
    fours, carry = _carry_save(fours, first, second)
    return ones, twos, fours, carry


@inlined
def _prefetch_entries(tile: int, entry: int, count: int) -> None:
    for i in range(2 * count):
        prefetch(tile + int32s(entry)[i])


@inlined
def begin_count(allowed: int, planes: int) -> None:
    """Start each row's counter `allowed` below its top, so that a row is out when its counter overflows."""
    for plane in range(max(bit_length(allowed), REGISTER_PLANES)):
        store_words(planes + LINE * plane, fill_words(-(~allowed >> plane & 1)))


@inlined
def _carry_on(carry: Any, planes: int, depth: int) -> Any:
    plane = REGISTER_PLANES
    while plane < depth and occupied(carry):
        bits = load_words(planes + LINE * plane)
        store_words(planes + LINE * plane, bits ^ carry)
        carry, plane = bits & carry, plane + 1
    return carry


@inlined
def count_misses(
    tile: int, plan: int, alive: Any, allowed: int, planes: int, next_tile: int, ahead: int
) -> Any:
    """Add the plan's misses to the counters at `planes`, and give the rows of `alive` that are not out.

    The tile is left once all are out. Unless `next_tile` is 0, its lines for the entries that lie `ahead`
    are fetched meanwhile.
    """
    entry = plan + 4 * PLAN_HEADER
    end = entry + 8 * int32s(plan)[ENTRIES]
    if allowed == 0:
        while entry < end and occupied(alive):
            if next_tile:
                _prefetch_entries(next_tile, entry + 8 * ahead, 4)
            first, second = (
                _missed(tile, entry) | _missed(tile, entry + 8),
                _missed(tile, entry + 16) | _missed(tile, entry + 24),
            )
            alive = alive & ~(first | second)
            entry += 32
        return alive
    ones, twos, fours = load_words(planes), load_words(planes + LINE), load_words(planes + 2 * LINE)
    eights, p4, p5 = (
        load_words(planes + 3 * LINE),
        load_words(planes + 4 * LINE),
        load_words(planes + 5 * LINE),
    )
    p6, p7, depth = load_words(planes + 6 * LINE), load_words(planes + 7 * LINE), bit_length(allowed)
    pending = fill_words(0)
    while entry < end:
        if next_tile:
            _prefetch_entries(next_tile, entry + 8 * ahead, ENTRY_STEP)
        ones, twos, fours, first = _add_eight(ones, twos, fours, tile, entry)
        ones, twos, fours, second = _add_eight(ones, twos, fours, tile, entry + 64)
        eights, carry = _carry_save(eights, first, second)
        p4, carry = p4 ^ carry, p4 & carry
        p5, carry = p5 ^ carry, p5 & carry
        p6, carry = p6 ^ carry, p6 & carry
        p7, carry = p7 ^ carry, p7 & carry
        entry += 8 * ENTRY_STEP
        if depth > REGISTER_PLANES:
            # The registers overflow at most once in 256 entries, so the planes in memory can wait that long.
            pending, carry = pending | carry, fill_words(0)
            if entry >= end or (end - entry) % (8 * 256) < 8 * ENTRY_STEP:
                pending, carry = carry, _carry_on(pending, planes, depth)
        alive = alive & ~carry
        if not occupied(alive):
            return alive
    for plane, bits in enumerate((ones, twos, fours, eights, p4, p5, p6, p7)):
        store_words(planes + LINE * plane, bits)
    return alive


@inlined
def fewest_misses(alive: Any, allowed: int, planes: int) -> Any:
    """Those rows of `alive` that `count_misses` found to miss least, and how often they do."""
    count, depth = 0, bit_length(allowed)
    for plane in range(depth - 1, -1, -1):
        clear = alive & ~load_words(planes + LINE * plane)
        some = occupied(clear) != 0
        alive = alive & (clear | fill_words(some - 1))
        count = 2 * count + (not some)
    return alive, count - ((1 << depth) - 1 - allowed)
