"""Upper bounds on votes for 512 rows at a time, by counting unions of postings.

A tile holds, for each feature, the running unions of its buckets' postings. The rows in any range of
buckets are the XOR of two of them, and a plan lists those two for each of a query's features.
"""

from typing import Any

import numpy as np

from minicolumn.kernels.best import MEMBER_FIELDS
from minicolumn.kernels.compiler import helper, inlined
from minicolumn.kernels.simd import (
    LANES,
    bit_length,
    count_true,
    fill_reals,
    fill_words,
    float64s,
    int32s,
    load_float64,
    load_words,
    occupied,
    store_words,
)

TILE = 512
GROUP = 16  # tiles
LINE = 64  # bytes of one tile's bits
NO_ROWS, ALL_ROWS = 0, LINE  # offsets of two shared slots
MOST_PLANES = 24

# A segment as the search sees it: numbers and addresses.
SEGMENT = np.dtype(
    [
        (name, np.int64)
        for name in [
            *MEMBER_FIELDS,
            *("row_count", "tiles", "first_group", "unions", "tile_bytes"),
            *("bucket_starts", "edge_starts", "edges", "slots"),
            *("tile_boxes", "group_boxes", "values", "value_type", "row_bytes", "loaded", "wanted"),
        ]
    ]
)

# How features are compared: a float64 array of these rows, each padded to whole vectors.
REACH, SCALE, WEIGHT = range(3)

# A plan is int32: these, then a pair of slot offsets for each entry.
ENTRIES, SURE_MISSES = range(2)
PLAN_HEADER = 2


@helper
def make_plan(
    segment: np.void,
    query: int,
    metric: int,
    width: int,
    features: int,
    distance: float,
    plan: int,
    room: int,
) -> None:
    """List the unions in which a row must be to get each vote, the most selective first.

    A finite `distance` narrows the windows, for when a winner needs every vote and no more than that distance.
    """
    out, slots = int32s(plan + 4 * PLAN_HEADER), int32s(segment["slots"])
    front, back, sure = 0, room, 0
    for feature in range(features):
        value, weight = float64s(query)[feature], int(float64s(metric)[WEIGHT * width + feature])
        if value != value or weight == 0:
            continue
        reach = float64s(metric)[REACH * width + feature]
        narrowed = (distance + 1e-300) / float64s(metric)[SCALE * width + feature] * (1 + 1e-9)
        values, reaches = fill_reals(value), fill_reals(narrowed if narrowed < reach else reach)
        below = within = 0
        for block in range(
            int32s(segment["edge_starts"])[feature], int32s(segment["edge_starts"])[feature + 1]
        ):
            lows = segment["edges"] + 16 * LANES * block
            within += count_true(load_float64(lows) - values <= reaches)
            below += count_true(values - load_float64(lows + 8 * LANES) > reaches)
        if below >= within:
            sure += weight
            continue
        # Each slot is its offset in a tile, then the number of rows in it.
        first = int32s(segment["bucket_starts"])[feature]
        low, high = slots[2 * (first + below)], slots[2 * (first + within)]
        rows = slots[2 * (first + within) + 1] - slots[2 * (first + below) + 1]
        if rows == segment["row_count"]:
            continue
        selective = 2 * rows < segment["row_count"]
        for _ in range(weight):
            back -= not selective
            entry = front if selective else back
            front += selective
            out[2 * entry], out[2 * entry + 1] = low, high
    for entry in range(back, room):
        out[2 * front], out[2 * front + 1] = out[2 * entry], out[2 * entry + 1]
        front += 1
    int32s(plan)[ENTRIES], int32s(plan)[SURE_MISSES] = front, sure
    while front % 8:
        out[2 * front], out[2 * front + 1] = NO_ROWS, ALL_ROWS
        front += 1


@inlined
def _missed(tile: int, entry: int) -> Any:
    return ~(load_words(tile + int32s(entry)[0]) ^ load_words(tile + int32s(entry)[1]))


@inlined
def _add_two(counter: Any, tile: int, entry: int) -> Any:
    return _carry_save(counter, _missed(tile, entry), _missed(tile, entry + 8))


@inlined
def _carry_save(a: Any, b: Any, c: Any) -> Any:
    """The sum and the carry of three bits."""
    return a ^ b ^ c, (a & b) | ((a ^ b) & c)


@inlined
def count_misses(tile: int, plan: int, alive: Any, allowed: int, planes: int) -> Any:
    """Of the rows in `alive`, give those that miss at most `allowed` of the plan's entries.

    Each row's counter starts `allowed` below its top, so a row is out when its counter overflows, and the
    tile is left once all are out. Also gives the number of counter planes, which are left at `planes`.
    """
    depth = max(bit_length(allowed), 3)
    start = ~allowed
    ones, twos, fours = fill_words(-(start & 1)), fill_words(-(start >> 1 & 1)), fill_words(-(start >> 2 & 1))
    for plane in range(3, depth):
        store_words(planes + LINE * plane, fill_words(-(start >> plane & 1)))
    entry = plan + 4 * PLAN_HEADER
    end = entry + 8 * int32s(plan)[ENTRIES]
    while entry < end:
        ones, first_twos = _add_two(ones, tile, entry)
        ones, second_twos = _add_two(ones, tile, entry + 16)
        twos, first_fours = _carry_save(twos, first_twos, second_twos)
        ones, first_twos = _add_two(ones, tile, entry + 32)
        ones, second_twos = _add_two(ones, tile, entry + 48)
        twos, second_fours = _carry_save(twos, first_twos, second_twos)
        fours, carry = _carry_save(fours, first_fours, second_fours)
        for plane in range(3, depth):
            bits = load_words(planes + LINE * plane)
            store_words(planes + LINE * plane, bits ^ carry)
            carry = bits & carry
        alive = alive & ~carry
        if not occupied(alive):
            return alive, depth
        entry += 64
    store_words(planes, ones)
    store_words(planes + LINE, twos)
    store_words(planes + 2 * LINE, fours)
    return alive, depth


@inlined
def fewest_misses(alive: Any, allowed: int, planes: int, depth: int) -> Any:
    """Those rows of `alive` that `count_misses` found to miss least, and how often they do."""
    count = 0
    for plane in range(depth - 1, -1, -1):
        clear = alive & ~load_words(planes + LINE * plane)
        some = occupied(clear) != 0
        alive = alive & (clear | fill_words(some - 1))
        count = 2 * count + (not some)
    return alive, count - ((1 << depth) - 1 - allowed)
