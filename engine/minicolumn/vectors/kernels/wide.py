"""The search of tables so wide that not even one tile, or a few rows, fit the processor's cache.

The steps are those of `recognition`: count postings, then check the rows that could win. But each takes a
few features at a time through all queries, so that the segment is read from memory once and not once a query.
Such a segment has only a few tiles, so boxes are not used.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.compiler import helper, kernel
from minicolumn.native.simd import (
    address_of,
    bits_of,
    fill_reals,
    fill_words,
    int32s,
    int64s,
    load_float64,
    load_words,
    lowest_bit,
    occupied,
    prefetch,
    store_float64,
    store_words,
    total,
    variable,
)
from minicolumn.native.top_k import MINOR_BITS, K, bar_of, key_of, next_item, offer, state_of
from minicolumn.vectors.kernels.comparing import VALUE_BYTES, compare_span
from minicolumn.vectors.kernels.counting import (
    LINE,
    LOOKAHEAD,
    MOST_PLANES,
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
from minicolumn.vectors.kernels.recognition import Job

WIDE = 2048  # features
_ANY_MISSES = 2**21 - 1  # more than the weights of the widest table
_COUNTER = LINE * (MOST_PLANES + 1)  # for a query and a tile: the rows still to check, then their counters
_ROUND = 32  # the most rows that a query checks at once
_PAIR = 3 * LINE  # a query and a position, then their partial misses and distance
_SPAN = 64  # features


@helper
def _count(job: Job, segment: np.void, first: int, end: int, counters: int, sure: int, plan: int) -> None:
    tiles = segment["tiles"]
    for counter in range((end - first) * tiles):
        store_words(
            counters + _COUNTER * counter, load_words(segment["searchable"] + LINE * (counter % tiles))
        )
        begin_count(_ANY_MISSES, counters + _COUNTER * counter + LINE)
        int64s(sure)[counter // tiles] = 0
    for step in range(0, job.width, PLAN_STEP):
        for query in range(first, end):
            values = job.queries + 8 * job.width * query
            for line in range(0, 8 * PLAN_STEP, LINE):
                prefetch(values + 8 * (job.width + step) + line)
            begin_plan(plan, job.room)
            extend_plan(segment, values, job.metric, job.width, step, np.inf, plan, job.planes)
            end_plan(plan, job.room)
            int64s(sure)[query - first] += int32s(plan)[SURE_MISSES]
            for tile in range(tiles):
                unions = segment["unions"] + segment["tile_bytes"] * tile
                planes = counters + _COUNTER * ((query - first) * tiles + tile) + LINE
                cold = unions + PLAN_STEP * segment["tile_bytes"] // job.width if query - first < 24 else 0
                count_misses(unions, plan, fill_words(-1), variable(_ANY_MISSES), planes, cold, variable(0))


@helper
def _take_best(job: Job, counters: int, tiles: int, most: int) -> int:
    """The position of an unchecked row with the fewest misses, if those are at most `most`; else -1."""
    position = -1
    for tile in range(tiles):
        alive = load_words(counters + _COUNTER * tile)
        level, misses = fewest_misses(alive, _ANY_MISSES, counters + _COUNTER * tile + LINE)
        if occupied(alive) and misses <= most:
            store_words(job.planes, level)
            word = lowest_bit(occupied(level))
            position, most = TILE * tile + 64 * word + lowest_bit(int64s(job.planes)[word]), misses
    if position >= 0:
        int64s(counters + _COUNTER * (position // TILE))[position % TILE >> 6] ^= 1 << (position & 63)
    return position


@helper
def _pair_up(
    job: Job, tiles: int, first: int, end: int, counters: int, sure: int, pairs: int, quota: int
) -> int:
    """List each query's next rows to check, and give the number of pairs."""
    pair = pairs
    for query in range(first, end):
        most = (bar_of(state_of(job.best, query)) >> MINOR_BITS) - int64s(sure)[query - first]
        for _ in range(quota):
            position = _take_best(job, counters + _COUNTER * tiles * (query - first), tiles, most)
            if position < 0:
                break
            int64s(pair)[0], int64s(pair)[1] = query, position
            store_float64(pair + LINE, fill_reals(0.0))
            store_float64(pair + 2 * LINE, fill_reals(0.0))
            pair += _PAIR
    return (pair - pairs) // _PAIR


@helper
def _check(job: Job, segment: np.void, pairs: int, count: int) -> None:
    row_bytes, item = segment["row_bytes"], VALUE_BYTES[segment["value_type"]]
    for first in range(0, job.width, _SPAN):
        for pair in range(pairs, pairs + _PAIR * count, _PAIR):
            if pair + 2 * _PAIR < pairs + _PAIR * count:
                for line in range(0, item * _SPAN, LINE):
                    prefetch(
                        segment["values"] + row_bytes * int64s(pair + 2 * _PAIR)[1] + item * first + line
                    )
            row, query = (
                segment["values"] + row_bytes * int64s(pair)[1],
                job.queries + 8 * job.width * int64s(pair)[0],
            )
            sums = load_float64(pair + LINE), load_float64(pair + 2 * LINE)
            span = first, min(first + _SPAN, job.width)
            misses, distance = compare_span(
                row, segment["value_type"], query, job.metric, job.width, span, sums
            )
            store_float64(pair + LINE, misses)
            store_float64(pair + 2 * LINE, distance)
    for pair in range(pairs, pairs + _PAIR * count, _PAIR):
        missed = int(total(load_float64(pair + LINE)))
        minor = bits_of(total(load_float64(pair + 2 * LINE))) & job.ranks_distance
        if key_of(missed, minor) <= bar_of(state_of(job.best, int64s(pair)[0])):
            offer(job.best, int64s(pair)[0], segment, int64s(pair)[1], missed, minor)


@kernel
def search(
    segments: NDArray[Any],
    queries: NDArray[np.float64],
    metric: NDArray[np.float64],
    ranks_distance: bool,
    best: NDArray[np.int64],
    slice_size: int,
    scratch: NDArray[np.uint8],
    room: int,
) -> None:
    """Take work items, each a slice of queries and a segment, until none is left."""
    count, width = queries.shape
    pairs = address_of(scratch)
    planes = pairs + _PAIR * _ROUND * slice_size
    sure = planes + 32 * PLAN_STEP
    plan = sure + LINE * slice_size
    counters = plan + LINE + LINE * (room // 8 + 1)
    by_distance = -1 if ranks_distance else 0
    job = Job(
        address_of(best), address_of(queries), address_of(metric), width, room, 0, by_distance, 0, 0, planes
    )
    slices = (count + slice_size - 1) // slice_size
    item = next_item(job.best)
    while item < slices * len(segments):
        segment, first = segments[item // slices], item % slices * slice_size
        end, tiles = min(first + slice_size, count), segment["tiles"]
        _count(job, segment, first, end, counters, sure, plan)
        # A first round of about k rows sets the bar, which leaves few for the next.
        taken = _pair_up(job, tiles, first, end, counters, sure, pairs, min(best[K] + 2, _ROUND))
        while taken:
            _check(job, segment, pairs, taken)
            taken = _pair_up(job, tiles, first, end, counters, sure, pairs, variable(_ROUND))
        item = next_item(job.best)


def plan_room(heaviest: int) -> int:
    return PLAN_STEP * heaviest + 2 * LOOKAHEAD


def scratch_size(slice_size: int, tiles: int, room: int) -> int:
    return slice_size * (_PAIR * _ROUND + LINE + _COUNTER * tiles) + 32 * PLAN_STEP + 8 * room + 4 * LINE
