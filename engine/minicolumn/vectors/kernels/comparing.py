"""A query against real values: those of a row, or of the nearest point of a box of rows.

Every distance that a user sees comes from `measure_distance`, in the order of operations that
docs/meanings.md gives. A box's point goes through the same monotonic operations, so it bounds the box's rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import (
    LANES,
    address_of,
    bits_of,
    choose,
    count_true,
    fill_reals,
    int64s,
    least,
    load_float32,
    load_float64,
    load_int16,
    load_uint8,
    most,
    prefetch,
    real_of,
    square_root,
    store_float64,
    total,
    variable,
)
from minicolumn.native.top_k import (
    MINOR_BITS,
    MINOR_LIMIT,
    NO_BAR,
    K,
    bar_of,
    key_of,
    offer,
    state_of,
)
from minicolumn.vectors.kernels.layout import (
    FLOAT32,
    FLOAT64,
    INT16,
    JOB_ROOMS,
    L1,
    L2,
    REACH,
    SCALE,
    VOTES_ALONE,
    WEIGHT,
    Job,
    bundled_at,
    job_at,
)

Stream = tuple[int, int]  # an address, and how many bytes from there to fetch with each step
NO_MATCH = NO_BAR + 1  # a key above every bar
INFINITY_BITS = 0x7FF << 52
_RESCUE = 2.0**600  # a factor on gaps whose squares would leave the range of float64
_FAINT = 2.0**-800  # a sum of squares below this may have lost some of them
_BOX_SLACK = 4096  # in last places of a distance; a box and its rows may differ in whether they were rescued


@inlined
def open_job(scratch: int, queries: int, metric: int, width: int, ranking: int) -> Job:
    address = (scratch + LINE - 1) & -LINE
    furnish(address, JOB_ROOMS, width)
    job = job_at(address)
    job.queries, job.metric, job.width, job.ranking, job.farthest = queries, metric, width, ranking, np.inf
    return job


@inlined
def use_heaps(job: Job, best: int) -> None:
    job.best, job.k = best, int64s(best)[K]
    job.farthest = real_of(least(int64s(best)[MINOR_LIMIT], INFINITY_BITS))


@inlined
def widen_cells(row: int, value_type: int, first: int, end: int, out: int) -> None:
    """Copy some of a row's cells to their places in a row of float64."""
    if value_type == FLOAT64:
        for i in range(first, end, LANES):
            store_float64(out + 8 * i, load_float64(row + 8 * i))
    elif value_type == FLOAT32:
        for i in range(first, end, LANES):
            store_float64(out + 8 * i, load_float32(row + 4 * i))
    elif value_type == INT16:
        for i in range(first, end, LANES):
            store_float64(out + 8 * i, load_int16(row + 2 * i))
    else:
        for i in range(first, end, LANES):
            store_float64(out + 8 * i, load_uint8(row + i))


@helper
def widen_within(row: int, value_type: int, first: int, end: int, out: int) -> None:
    """Do the same, but read nothing beyond the `end` of a row that fills a vector. A user's array may end there."""
    widen_cells(row, value_type, first, end & -LANES, out)
    widen_cells(row, value_type, most(end - LANES, 0), end, out)


@inlined
def as_reals(job: Job, row: int, value_type: int) -> int:
    """Give the address of a row's cells as float64."""
    if value_type == FLOAT64:
        return row
    widen_cells(row, value_type, variable(0), job.width, job.row)
    return job.row


@inlined
def _metric(job: Job, i: int) -> tuple[Any, Any, Any]:
    """Give the reaches, scales and weights of a vector of features, `i` bytes into their rows."""
    at, size = job.metric + i, 8 * job.width
    return load_float64(at + REACH * size), load_float64(at + SCALE * size), load_float64(at + WEIGHT * size)


@inlined
def _present(asked: Any, weight: Any) -> Any:
    return choose(asked == asked, weight, fill_reals(0.0))


@inlined
def _mended(term: Any, gap: Any, penalty: Any) -> Any:
    """Replace the NaN that comes from a missing cell, or from the scale of a feature that is compared like text."""
    return choose(term == term, term, choose(gap == fill_reals(0.0), gap, penalty))


@inlined
def _count_missed(job: Job, query: int, row: int) -> int:
    missed = zero = fill_reals(0.0)
    for i in range(0, 8 * job.width, LINE):
        asked, (reach, _, weight) = load_float64(query + i), _metric(job, i)
        missed = missed + choose(abs(asked - load_float64(row + i)) <= reach, zero, _present(asked, weight))
    return int(total(missed))


@inlined
def _sum_terms(job: Job, query: int, row: int, factor: float) -> float:
    """Add up the terms of a distance. Under L2, each gap counts `factor` times."""
    is_squared, factors, terms = job.ranking == L2, fill_reals(factor), fill_reals(0.0)
    for i in range(0, 8 * job.width, LINE):
        asked, (_, scale, weight) = load_float64(query + i), _metric(job, i)
        gap, penalty = abs(asked - load_float64(row + i)), _present(asked, weight)
        term = gap * scale
        if is_squared:
            if factor != 1:
                term, penalty = term * factors, penalty * factors * factors
            term = weight * term * term
        terms = terms + _mended(term, gap, penalty)
    return float(total(terms))


@inlined
def add_run(
    job: Job, query: int, first: int, end: int, sums: int, row_ahead: Stream, query_ahead: Stream
) -> None:
    """Add a run of a long row's features, from `job.row`, to the vectors of misses and of terms at `sums`.

    Meanwhile it fetches the next row and the next query.
    """
    missed, terms, row, is_squared = load_float64(sums), load_float64(sums + LINE), job.row, job.ranking == L2
    for step in range((end - first + LANES - 1) // LANES):
        prefetch(row_ahead[0] + step * row_ahead[1])
        prefetch(query_ahead[0] + step * query_ahead[1])
        i = 8 * first + LINE * step
        asked, (reach, scale, weight) = load_float64(query + i), _metric(job, i)
        gap = abs(asked - load_float64(row + i))
        term = gap * scale
        term = weight * term * term if is_squared else term
        if count_true(term == term) < LANES:
            weight = _present(asked, weight)
            term = _mended(term, gap, weight)
        terms = terms + term
        if not is_squared:
            missed = choose(gap <= reach, missed, missed + weight)
    store_float64(sums, missed)
    store_float64(sums + LINE, terms)


@helper
def _rescued_root(job: Job, query: int, row: int, factor: float) -> float:
    return float(square_root(_sum_terms(job, query, row, factor)) / factor)


@inlined
def needs_rescue(job: Job, terms: float) -> bool:
    """Tell whether a sum of squares has left the range in which float64 can be trusted."""
    return job.ranking == L2 and not _FAINT <= terms < np.inf


@inlined
def finish_distance(job: Job, query: int, row: int, terms: float) -> float:
    """Give a row's distance from the sum of its terms."""
    if needs_rescue(job, terms):
        return _rescued_root(job, query, row, _RESCUE if terms < _FAINT else 1 / _RESCUE)
    return float(square_root(terms)) if job.ranking == L2 else terms


@helper
def measure_distance(job: Job, query: int, row: int) -> float:
    return finish_distance(job, query, row, _sum_terms(job, query, row, 1.0))


@inlined
def offer_row(job: Job, query: int, number: int, missed: int, distance: float) -> None:
    """Offer a distinct row of the current segment, if it can enter."""
    minor = 0 if job.ranking == VOTES_ALONE else bits_of(distance)
    if distance <= job.farthest and key_of(missed, minor) <= bar_of(state_of(job.best, query)):
        offer(job.best, query, bundled_at(job.bundled), number, missed, minor)


@helper
def check_row(job: Job, query: int, number: int, row: int) -> None:
    """Measure a distinct row whose values are float64s at `row`, and offer it."""
    values = job.queries + 8 * job.width * query
    missed = _count_missed(job, values, row) if job.ranking < L1 else variable(0)
    if missed <= bar_of(state_of(job.best, query)) >> MINOR_BITS:
        needs_distance = job.ranking != VOTES_ALONE or job.farthest < np.inf
        offer_row(job, query, number, missed, measure_distance(job, values, row) if needs_distance else 0.0)


@inlined
def nearest_in(asked: Any, low: Any, high: Any) -> Any:
    nearest = choose(asked > low, asked, low)
    return choose(nearest > high, high, nearest)


@helper
def point_key(job: Job, query: int) -> int:
    """Give the lowest key of the rows in a box whose nearest point to the query is at `job.point`."""
    missed = _count_missed(job, query, job.point) if job.ranking < L1 else variable(0)
    minor = most(bits_of(measure_distance(job, query, job.point)) - _BOX_SLACK, 0)
    if real_of(minor) > job.farthest:
        return NO_MATCH
    return key_of(missed, 0 if job.ranking == VOTES_ALONE else minor)


@inlined
def box_key(job: Job, query: int, box: int) -> int:
    """Give the lowest key that a row in a box can have. A box is its lowest values, then its highest."""
    for i in range(0, 8 * job.width, 8 * LANES):
        low, high = load_float64(box + i), load_float64(box + 8 * job.width + i)
        store_float64(job.point + i, nearest_in(load_float64(query + i), low, high))
    return point_key(job, query)


@inlined
def worst_key(job: Job, query: int, box: int) -> int:
    """Give a key that no row in a box exceeds. Each feature must be missing in all of its rows or in none."""
    for i in range(0, 8 * job.width, 8 * LANES):
        asked, low, high = (
            load_float64(query + i),
            load_float64(box + i),
            load_float64(box + 8 * job.width + i),
        )
        store_float64(job.point + i, choose(asked - low > high - asked, low, high))
    return point_key(job, query) + 2  # for its slack, and for rounding


@kernel
def key_boxes(
    boxes: Reals,
    queries: Reals,
    metric: Reals,
    ranking: int,
    farthest: float,
    scratch: NDArray[np.uint8],
    keys: Integers,
) -> None:
    """Fill `keys[query, box]` from boxes of the shape (boxes, 2, width)."""
    count, width = queries.shape
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), width, ranking)
    job.farthest = farthest
    for query in range(count):
        for box in range(len(boxes)):
            keys[query, box] = box_key(
                job, job.queries + 8 * width * query, address_of(boxes) + 16 * width * box
            )


@kernel
def weigh_present(queries: Reals, metric: Reals, totals: Integers) -> None:
    """Give the most votes that each query can give."""
    count, width = queries.shape
    for query in range(count):
        weights = zero = fill_reals(0.0)
        for i in range(0, width, LANES):
            values = load_float64(address_of(queries) + 8 * (width * query + i))
            weight = load_float64(address_of(metric) + 8 * (WEIGHT * width + i))
            weights = weights + choose(values == values, weight, zero)
        totals[query] = total(weights)
