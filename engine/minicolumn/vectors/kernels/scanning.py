"""The search of few rows with many features, where finding each feature's buckets would cost more than it saves.

Rows and queries are **sketched** by `sketching`: for votes a cell becomes a byte on a scale that is fine near the
feature's middle, and for distances a float32 in the measure's units. `scan` compares all sketches, as a matrix
product would, which bounds every row. The few rows whose bounds reach the bar are checked by their real values.
All goes one run of features at a time, so that what many queries share stays in the processor's cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.octets import add_where_above, fill_octets, load_octets, total_of_octets
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    address_of,
    float64s,
    int64s,
    least,
    load_float64,
    prefetch,
    store_float64,
    total,
    variable,
)
from minicolumn.native.singles import add_product, add_size, gap_between, gap_or, total_of_singles
from minicolumn.native.top_k import is_stopped
from minicolumn.vectors.kernels.comparing import (
    add_misses,
    add_terms,
    check_row,
    finish_distance,
    offer_row,
    open_job,
    use_heaps,
)
from minicolumn.vectors.kernels.layout import L1

# What `scan` adds up. The last two are for missing cells.
MISSES, PRODUCTS, SIZES, SIZES_OR_PENALTIES, SQUARES_OR_PENALTIES = range(5)
ROWS_AT_ONCE, QUERIES_AT_ONCE = 4, 3
_CACHED_BYTES = 2**19  # of queries
_FETCHED_BYTES = 256  # of each of the next rows, with each tile
_CHECKED_FEATURES = 256  # at once


@inlined
def _add(kind: int, sums: Any, asked: int, second: int, weights: Any, cells: Any) -> Any:
    """Add the costs of one vector of features. A query's sketch may have a second half, `second` bytes on."""
    cell = load_octets(asked)
    if kind == MISSES:
        return add_where_above(sums, weights, cells - cell, load_octets(asked + second) - cell)
    if kind == PRODUCTS:
        return add_product(sums, cell, cells)
    gaps = gap_between(cell, cells)
    if kind != SIZES:
        gaps = gap_or(gaps, load_octets(asked + second))
    return add_product(sums, gaps, gaps) if kind == SQUARES_OR_PENALTIES else add_size(sums, gaps)


@inlined
def _add_four(kind: int, sums: Any, asked: int, second: int, weights: Any, cells: Any) -> Any:
    a, b = (
        _add(kind, sums[0], asked, second, weights, cells[0]),
        _add(kind, sums[1], asked, second, weights, cells[1]),
    )
    c, d = (
        _add(kind, sums[2], asked, second, weights, cells[2]),
        _add(kind, sums[3], asked, second, weights, cells[3]),
    )
    return a, b, c, d


@inlined
def _note(kind: int, sums: Any, out: int) -> None:
    for row in range(ROWS_AT_ONCE):
        float64s(out)[row] += total_of_octets(sums[row]) if kind == MISSES else total_of_singles(sums[row])


@inlined
def _scan_tile(
    kind: int, rows: int, asked: int, width: int, step: int, weights: int, size: int, out: int, down: int
) -> None:
    """Add a run of features to the sums of four rows with three queries, which are `step` bytes apart."""
    zero = fill_octets(0)
    first = second = third = zero, zero, zero, zero
    for i in range(0, size, LINE):
        at, weight = rows + i, load_octets(weights + i)
        cells = (
            load_octets(at),
            load_octets(at + width),
            load_octets(at + 2 * width),
            load_octets(at + 3 * width),
        )
        first = _add_four(kind, first, asked + i, width, weight, cells)
        second = _add_four(kind, second, asked + step + i, width, weight, cells)
        third = _add_four(kind, third, asked + 2 * step + i, width, weight, cells)
    _note(kind, first, out)
    _note(kind, second, out + down)
    _note(kind, third, out + 2 * down)


@kernel
def scan(
    kind: int,
    rows: NDArray[np.uint8],
    asked: NDArray[np.uint8],
    weights: NDArray[np.uint8],
    run: int,
    best: Integers,
    out: Reals,
) -> None:
    """Add up the costs of each (query, row) of two sketches, `run` bytes of features at a time."""
    width, step = rows.shape[1], asked.strides[0]
    group = (_CACHED_BYTES * width // (step * run * QUERIES_AT_ONCE) + 1) * QUERIES_AT_ONCE
    for first in range(0, width, run):
        size, weight, down = least(run, width - first), address_of(weights) + first, out.strides[0]
        for start in range(0, len(asked), group):
            for row in range(0, 0 if is_stopped(address_of(best)) else len(rows), ROWS_AT_ONCE):
                cells = ahead = address_of(rows) + width * row + first
                for query in range(start, least(start + group, len(asked)), QUERIES_AT_ONCE):
                    for other in range(ROWS_AT_ONCE, 2 * ROWS_AT_ONCE if ahead < cells + size else 0):
                        for line in range(0, _FETCHED_BYTES, LINE):
                            prefetch(ahead + width * other + line)
                    ahead, at = ahead + _FETCHED_BYTES, address_of(asked) + step * query + first
                    sums = address_of(out) + down * query + 8 * row
                    # A constant for each, so that each gets a loop of its own.
                    if kind == MISSES:
                        _scan_tile(variable(MISSES), cells, at, width, step, weight, size, sums, down)
                    elif kind == PRODUCTS:
                        _scan_tile(variable(PRODUCTS), cells, at, width, step, weight, size, sums, down)
                    elif kind == SIZES:
                        _scan_tile(variable(SIZES), cells, at, width, step, weight, size, sums, down)
                    elif kind == SIZES_OR_PENALTIES:
                        _scan_tile(
                            variable(SIZES_OR_PENALTIES), cells, at, width, step, weight, size, sums, down
                        )
                    elif kind == SQUARES_OR_PENALTIES:
                        _scan_tile(
                            variable(SQUARES_OR_PENALTIES), cells, at, width, step, weight, size, sums, down
                        )


@inlined
def _fetch(row: int, first: int, end: int, value_bytes: int) -> None:
    for line in range(row + first * value_bytes, row + end * value_bytes, LINE):
        prefetch(line)


@kernel
def check_pairs(
    record: NDArray[np.void],
    pairs: Integers,
    queries: Reals,
    metric: Reals,
    ranking: int,
    best: Integers,
    sums: Reals,
    scratch: NDArray[np.uint8],
) -> None:
    """Offer each (query, row) of one segment. `sums` has two vectors of zeros for each."""
    width, segment = queries.shape[1], record[0]
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), width, ranking)
    use_heaps(job, address_of(best))
    job.bundled, value_type = address_of(record), segment["value_type"]
    value_bytes = 1 << value_type
    for first in range(0, width, _CHECKED_FEATURES):
        end = least(first + _CHECKED_FEATURES, width)
        for pair in range(0 if is_stopped(job.best) else len(pairs)):
            query, row = (
                job.queries + 8 * width * pairs[pair, 0],
                segment["values"] + segment["row_bytes"] * pairs[pair, 1],
            )
            at = address_of(sums) + 2 * LINE * pair
            ahead = least(pair + 2, len(pairs) - 1)
            _fetch(segment["values"] + segment["row_bytes"] * pairs[ahead, 1], first, end, value_bytes)
            if pairs[ahead, 0] != pairs[ahead - 1, 0]:
                _fetch(job.queries + 8 * width * pairs[ahead, 0], first, end, variable(8))
            if ranking < L1:
                store_float64(at, add_misses(job, query, row, value_type, first, end, load_float64(at)))
            store_float64(
                at + LINE, add_terms(job, query, row, value_type, first, end, 1.0, load_float64(at + LINE))
            )
    for pair in range(len(pairs)):
        query, row = (
            job.queries + 8 * width * pairs[pair, 0],
            segment["values"] + segment["row_bytes"] * pairs[pair, 1],
        )
        at = address_of(sums) + 2 * LINE * pair
        distance = finish_distance(job, query, row, value_type, total(load_float64(at + LINE)))
        offer_row(job, pairs[pair, 0], pairs[pair, 1], int(total(load_float64(at))), distance)


@kernel
def check_all(
    table: NDArray[np.void],
    queries: Reals,
    first: int,
    end: int,
    metric: Reals,
    ranking: int,
    best: Integers,
    scratch: NDArray[np.uint8],
) -> None:
    """Offer every row to some queries. For a few hundred short rows, any bound would cost more."""
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), queries.shape[1], ranking)
    use_heaps(job, address_of(best))
    for place in range(len(table)):
        segment = table[place]
        job.bundled = address_of(table) + table.strides[0] * place
        for query in range(first, end):
            for row in range(segment["patterns"]):
                if int64s(segment["searchable"])[row >> 6] >> (row & 63) & 1:
                    check_row(
                        job, query, row, segment["values"] + segment["row_bytes"] * row, segment["value_type"]
                    )
