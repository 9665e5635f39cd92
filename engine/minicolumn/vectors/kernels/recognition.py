"""The exact search of vectors: bound groups and tiles by their boxes, count postings, check what is left.

`seed` visits each query's most promising tiles to get a high bar early. `sweep` then takes the other
tiles in turn, with the queries in the inner loop so that a tile stays in the processor's cache.
Any number of threads may run either at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import (
    LANES,
    address_of,
    bits_of,
    count_bits,
    int32s,
    int64s,
    load_words,
    lowest_bit,
    occupied,
    prefetch,
    real_of,
    store_words,
    uint8s,
    variable,
)
from minicolumn.native.top_k import MINOR_BITS, NO_BAR, bar_of, is_stopped, key_of, next_item, offer, state_of
from minicolumn.vectors.kernels.comparing import compare_box, compare_row, least_distance
from minicolumn.vectors.kernels.counting import (
    ENTRIES,
    GROUP,
    LINE,
    LOOKAHEAD,
    MOST_PLANES,
    PLAN_HEADER,
    PLAN_STEP,
    SURE_MISSES,
    TILE,
    begin_count,
    begin_plan,
    count_misses,
    end_plan,
    extend_plan,
    fewest_misses,
)

SEED, SWEEP = 1, 2
SEED_GROUPS = 8
# A sweep's visits cost less, as queries share its tiles. A seed goes on longer only if boxes may end the search.
SEED_TILES, LONG_SEED = 3, 24
MINOR_MASK = (1 << MINOR_BITS) - 1
ALL_TILES = 2**GROUP - 1

# A query's slot of scratch memory: the segment and bar that its plan was made for, then the plan.
PLANNED_SEGMENT, PLANNED_BAR = range(2)
SLOT_HEADER = 16

# What a visit prefetches. The processor would wait for the lines of a cold tile almost one by one.
NOTHING, THIS_TILE, NEXT_TILE = range(3)
MANY_QUERIES = 24
CACHED_TILE_BYTES = 400_000
PREFETCHED_ROW_BYTES = 576


class Job(NamedTuple):
    best: int
    queries: int
    metric: int
    width: int  # features, padded
    room: int  # entries in a plan
    slot_bytes: int
    ranks_distance: int  # all ones, or zero to rank by votes alone
    marks: int  # for each query and group: its box's key, and a bit for each tile that is dealt with
    groups: int
    planes: int


@inlined
def _box_key(job: Job, boxes: int, number: int, query: int) -> int:
    box = boxes + 16 * job.width * number
    key = compare_box(box, job.queries + 8 * job.width * query, job.metric, job.width)
    return key & (job.ranks_distance | ~MINOR_MASK)


@inlined
def _distance_at(bar: int) -> float:
    """The greatest distance that a key may stand for."""
    dropped = 63 - MINOR_BITS
    return float(real_of(min((bar & MINOR_MASK) + 1, bits_of(np.inf) >> dropped) << dropped))


@helper
def _plan(job: Job, segment: np.void, first: int, end: int, slots: int) -> None:
    """Plan some queries, a few features at a time so that their edges are read from memory once."""
    for step in range(0, job.width, PLAN_STEP):
        for query in range(first, end):
            slot = slots + job.slot_bytes * (query - first)
            planned, plan = int64s(slot), slot + SLOT_HEADER
            if step == 0:
                planned[PLANNED_SEGMENT] = segment["number"]
                planned[PLANNED_BAR] = bar_of(state_of(job.best, query))
                begin_plan(plan, job.room)
            distance = _distance_at(planned[PLANNED_BAR]) if _narrows(job, planned[PLANNED_BAR]) else np.inf
            values = job.queries + 8 * job.width * query
            extend_plan(segment, values, job.metric, job.width, step, distance, plan, job.planes)
            if step + PLAN_STEP >= job.width:
                end_plan(plan, job.room)


@inlined
def _narrows(job: Job, bar: int) -> bool:
    return bar <= MINOR_MASK and job.ranks_distance != 0


@inlined
def _list_rows(level: Any, scratch: int, rows: int, row_bytes: int) -> int:
    """Write the numbers of a tile's set bits after one line of `scratch`, and begin to fetch their values."""
    store_words(scratch, level)
    count, words, found = 0, occupied(level), int32s(scratch + LINE)
    while words:
        word = lowest_bit(words)
        bits, words = int64s(scratch)[word], words & (words - 1)
        while bits:
            found[count] = 64 * word + lowest_bit(bits)
            prefetch(rows + row_bytes * found[count])
            line = LINE
            while line < min(row_bytes + LINE - 16, PREFETCHED_ROW_BYTES):
                prefetch(rows + row_bytes * found[count] + line)
                line += LINE
            bits, count = bits & (bits - 1), count + 1
    return count


@inlined
def _visit(job: Job, segment: np.void, tile: int, query: int, box_key: int, slot: int, fetch: int) -> bool:
    """Offer the tile's rows that beat the bar. False if that takes values which are not loaded yet."""
    state, values, plan = state_of(job.best, query), job.queries + 8 * job.width * query, slot + SLOT_HEADER
    bar, planned = bar_of(state), int64s(slot)
    # Narrowing pays once the distance has shrunk by about a quarter, and only where plans are cheap.
    stale = (
        _narrows(job, bar) and job.width <= LANES and bar < planned[PLANNED_BAR] - (1 << (MINOR_BITS - 13))
    )
    if planned[PLANNED_SEGMENT] != segment["number"] or stale:
        _plan(job, segment, query, query + 1, slot)
    sure, nearest = int32s(plan)[SURE_MISSES], box_key & MINOR_MASK
    # Where the box is farther than the bar, a row needs more votes than the bar, not as many.
    allowed = min(((bar - nearest) >> MINOR_BITS) - sure, int32s(plan)[ENTRIES])
    if allowed < 0:
        return True
    alive = load_words(segment["searchable"] + LINE * tile)
    unions = segment["unions"] + segment["tile_bytes"] * tile
    fetched = unions + segment["tile_bytes"] if fetch == NEXT_TILE else unions if fetch == THIS_TILE else 0
    if allowed:
        begin_count(allowed, job.planes)
    alive = count_misses(unions, plan, alive, allowed, job.planes, fetched, LOOKAHEAD * (fetch == THIS_TILE))
    chosen, row_bytes = job.planes + LINE * MOST_PLANES, segment["row_bytes"]
    rows = segment["values"] + row_bytes * TILE * tile
    while occupied(alive):
        level, misses = fewest_misses(alive, allowed, job.planes)
        promise = (misses + sure) << MINOR_BITS | nearest
        if promise > bar_of(state):
            break
        if not uint8s(segment["loaded"])[tile]:
            int64s(segment["wanted"])[tile] = max(int64s(segment["wanted"])[tile], NO_BAR - promise)
            return False
        alive = alive & ~level
        count, found = _list_rows(level, chosen, rows, row_bytes), int32s(chosen + LINE)
        for i in range(count):
            row, bar = rows + row_bytes * found[i], bar_of(state)
            # Most rows can win only by their distance, and a cheap part of it shows that they do not.
            if job.ranks_distance != 0 and misses + sure >= bar >> MINOR_BITS:
                least = least_distance(row, segment["value_type"], values, job.metric, job.width)
                if key_of(0, bits_of(least)) > bar & MINOR_MASK:
                    continue
            missed, distance = compare_row(row, segment["value_type"], values, job.metric, job.width)
            minor = bits_of(distance) & job.ranks_distance
            if key_of(missed, minor) <= bar_of(state):
                offer(job.best, query, segment, TILE * tile + found[i], missed, minor)
    return True


@inlined
def _is_empty(segment: np.void, tile: int) -> bool:
    return tile >= segment["tiles"] or not occupied(load_words(segment["searchable"] + LINE * tile))


@helper
def _seed(job: Job, segments: NDArray[Any], query: int, slots: int, opened: int, budget: int) -> int:
    """Visit tiles best first, within a budget. Gives the number of tiles that may still hold a winner."""
    state, marks = state_of(job.best, query), int64s(job.marks + 16 * job.groups * query)
    for segment in segments:
        for group in range((segment["tiles"] + GROUP - 1) // GROUP):
            marks[2 * (segment["first_group"] + group)] = _box_key(job, segment["group_boxes"], group, query)
    keys, owners = int64s(opened), int64s(opened + 8 * GROUP * SEED_GROUPS)
    for i in range(SEED_GROUPS):
        int64s(slots + job.slot_bytes * i)[PLANNED_SEGMENT] = -1
    open_count = visits = 0
    group_key = last_group = -1
    next_group = -1
    while True:
        if next_group < 0:
            # The group that follows the last one in the order of (key, number).
            lowest = NO_BAR
            next_group = job.groups
            for group in range(job.groups):
                key = marks[2 * group]
                if key < lowest and (key > group_key or (key == group_key and group > last_group)):
                    lowest, next_group = key, group
            group_key, last_group = lowest, next_group
        tile_key, choice = NO_BAR, 0
        for i in range(GROUP * open_count):
            if keys[i] < tile_key:
                tile_key, choice = keys[i], i
        bar = bar_of(state)
        if min(group_key, tile_key) > bar:
            break
        if group_key < tile_key and open_count < SEED_GROUPS:
            number = 0
            while number + 1 < len(segments) and segments[number + 1]["first_group"] <= next_group:
                number += 1
            segment = segments[number]
            for i in range(GROUP):
                tile = GROUP * (next_group - segment["first_group"]) + i
                skipped = _is_empty(segment, tile) or marks[2 * next_group + 1] >> i & 1
                keys[GROUP * open_count + i] = (
                    NO_BAR if skipped else _box_key(job, segment["tile_boxes"], tile, query)
                )
            owners[2 * open_count], owners[2 * open_count + 1] = number, next_group
            open_count, next_group = open_count + 1, -1
            continue
        if tile_key > bar or visits >= (budget if bar <= MINOR_MASK else SEED_TILES):
            break
        segment, group = segments[owners[2 * (choice // GROUP)]], owners[2 * (choice // GROUP) + 1]
        tile = GROUP * (group - segment["first_group"]) + choice % GROUP
        slot = slots + job.slot_bytes * (segment["number"] % SEED_GROUPS)
        done = _visit(job, segment, tile, query, tile_key, slot, variable(THIS_TILE))
        marks[2 * group + 1] |= done << choice % GROUP
        keys[choice] = NO_BAR + 1  # neither to be chosen again nor marked below
        visits += 1
    bar = bar_of(state)
    for i in range(GROUP * open_count):
        if bar < keys[i] <= NO_BAR:
            marks[2 * owners[2 * (i // GROUP) + 1] + 1] |= 1 << i % GROUP
    left = 0
    for group in range(job.groups):
        left += GROUP - count_bits(marks[2 * group + 1]) if marks[2 * group] <= bar else 0
    return left


@helper
def _sweep(job: Job, segment: np.void, first: int, end: int, slots: int, active: int) -> None:
    for query in range(first, end):
        int64s(slots + job.slot_bytes * (query - first))[PLANNED_SEGMENT] = -1
    if job.width > 4 * PLAN_STEP:
        _plan(job, segment, first, end, slots)
    tile_bytes, listed = segment["tile_bytes"], int64s(active)
    for group in range((segment["tiles"] + GROUP - 1) // GROUP):
        # The queries that the group's box leaves in, each with its marks.
        group_marks, count = job.marks + 16 * (segment["first_group"] + group), 0
        for query in range(first, end):
            marks = int64s(group_marks + 16 * job.groups * query)
            listed[3 * count], listed[3 * count + 1], listed[3 * count + 2] = query, marks[0], marks[1]
            count += marks[1] != ALL_TILES and marks[0] <= bar_of(state_of(job.best, query))
        # Many queries read all of a tile, so each fetches a share of the next. Few fetch just their own lines.
        share = tile_bytes // LINE // max(count, 1) + 1 if count >= MANY_QUERIES else 0
        fetch = THIS_TILE if tile_bytes > CACHED_TILE_BYTES else NOTHING if share else NEXT_TILE
        for i in range(GROUP if count else 0):
            tile = GROUP * group + i
            if _is_empty(segment, tile) or is_stopped(job.best):
                continue
            ahead = segment["unions"] + tile_bytes * (tile + 1)
            for number in range(count):
                for _ in range(share if fetch == NOTHING else 0):
                    prefetch(ahead)
                    ahead += LINE
                query, key, done = listed[3 * number], listed[3 * number + 1], listed[3 * number + 2]
                if done >> i & 1:
                    continue
                bar = bar_of(state_of(job.best, query))
                # Where the best rows miss far more votes than the group's box does, no box will help.
                if bar >> MINOR_BITS <= 2 + 2 * (key >> MINOR_BITS):
                    key = _box_key(job, segment["tile_boxes"], tile, query)
                slot = slots + job.slot_bytes * (query - first)
                if key > bar or _visit(job, segment, tile, query, key, slot, fetch):
                    listed[3 * number + 2] = done | 1 << i
        for number in range(count):
            int64s(group_marks + 16 * job.groups * listed[3 * number])[1] = listed[3 * number + 2]


@kernel
def search(
    step: int,
    segments: NDArray[Any],
    queries: NDArray[np.float64],
    metric: NDArray[np.float64],
    entries: int,
    ranks_distance: bool,
    best: NDArray[np.int64],
    marks: NDArray[np.int64],
    slice_size: int,
) -> int:
    """Take work items until none is left: queries to seed, or slices of queries to sweep a segment with.

    `entries` is the sum of the weights. After seeding, gives the number of tiles that this thread's
    queries have left.
    """
    count, width = queries.shape
    room = entries + 2 * LOOKAHEAD
    budget = SEED_TILES if count >= MANY_QUERIES and width > LANES else LONG_SEED
    slot_bytes = SLOT_HEADER + 4 * PLAN_HEADER + 8 * room
    lists = LINE * (MOST_PLANES + 1) + 4 * TILE
    slots = lists + 8 * max(3 * slice_size, (GROUP + 2) * SEED_GROUPS)
    scratch = np.empty(LINE + slots + slot_bytes * max(slice_size, SEED_GROUPS), np.uint8)
    memory = (address_of(scratch) + LINE - 1) // LINE * LINE
    job = Job(
        address_of(best), address_of(queries), address_of(metric), width, room, slot_bytes,
        -1 if ranks_distance else 0, address_of(marks), marks.shape[1], memory,
    )  # fmt: skip
    slices, left = (count + slice_size - 1) // slice_size, 0
    while True:
        item = next_item(job.best)
        if step == SEED and item < count:
            left += _seed(job, segments, item, memory + slots, memory + lists, budget)
        elif step == SWEEP and item < slices * len(segments):
            first = item % slices * slice_size
            end = min(first + slice_size, count)
            _sweep(job, segments[item // slices], first, end, memory + slots, memory + lists)
        else:
            scratch[0] = 0  # keeps the scratch memory alive up to here
            return left
