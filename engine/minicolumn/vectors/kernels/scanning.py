"""The search of few rows with many features, where finding each feature's buckets would cost more than it saves.

Rows and queries are **sketched** by `sketching`: for votes a cell becomes a byte on a scale that is fine near the
feature's middle, and for distances a float32 in the measure's units, which L2 shortens to 16 bits. A scan compares
all sketches, as a matrix product would, which bounds every row. The few rows whose bounds reach the bar are checked
by their real values. All goes one run of features at a time, so that what many queries share stays
in the processor's cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.octets import add_where_above, fill_octets, load_octets, total_of_octets
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    LANES,
    address_of,
    float64s,
    int64s,
    least,
    load_float64,
    total,
    variable,
)
from minicolumn.native.singles import (
    add_short_products,
    add_size,
    add_square,
    gap_between,
    gap_or,
    total_of_integers,
    total_of_singles,
)
from minicolumn.native.top_k import is_stopped
from minicolumn.vectors.kernels.comparing import (
    add_run,
    as_reals,
    check_row,
    finish_distance,
    needs_rescue,
    offer_row,
    open_job,
    use_heaps,
    widen_within,
)
from minicolumn.vectors.kernels.layout import FLOAT64, L1

# What a scan adds up. The last two are for missing cells.
MISSES, PRODUCTS, SIZES, SIZES_OR_PENALTIES, SQUARES_OR_PENALTIES = range(5)
Bytes = NDArray[np.uint8]
Scan = Callable[[Bytes, Bytes, Bytes, int, Integers, Reals], None]
AT_ONCE = 4  # rows, and queries
_CACHED_BYTES = 2**19  # of rows
_CHECKED_FEATURES = 512  # at once


@inlined
def _add(kind: int, sums: Any, asked: int, second: int, weights: Any, cells: Any) -> Any:
    """Add the costs of one vector of features. A query's sketch may have a second half, `second` bytes on."""
    cell = load_octets(asked)
    if kind == MISSES:
        return add_where_above(sums, weights, cells - cell, load_octets(asked + second))
    if kind == PRODUCTS:
        return add_short_products(sums, cell, cells)
    gaps = gap_between(cell, cells)
    if kind != SIZES:
        gaps = gap_or(gaps, load_octets(asked + second))
    return add_square(sums, gaps) if kind == SQUARES_OR_PENALTIES else add_size(sums, gaps)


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
    for row in range(AT_ONCE):
        if kind == MISSES:
            float64s(out)[row] += total_of_octets(sums[row])
        elif kind == PRODUCTS:
            float64s(out)[row] += total_of_integers(sums[row])
        else:
            float64s(out)[row] += total_of_singles(sums[row])


@inlined
def _scan_tile(
    kind: int, rows: int, asked: int, width: int, step: int, weights: int, size: int, out: int, down: int
) -> None:
    """Add a run of features to the sums of four rows with four queries, which are `step` bytes apart.

    With no `step` there is only one query.
    """
    zero = fill_octets(0)
    first = second = third = fourth = zero, zero, zero, zero
    for i in range(0, size, LINE):
        at, weight = rows + i, load_octets(weights + i)
        cells = (
            load_octets(at),
            load_octets(at + width),
            load_octets(at + 2 * width),
            load_octets(at + 3 * width),
        )
        first = _add_four(kind, first, asked + i, width, weight, cells)
        if step:
            second = _add_four(kind, second, asked + step + i, width, weight, cells)
            third = _add_four(kind, third, asked + 2 * step + i, width, weight, cells)
            fourth = _add_four(kind, fourth, asked + 3 * step + i, width, weight, cells)
    for sums in (first, second, third, fourth):
        _note(kind, sums, out)
        if not step:
            break
        out += down


def _scanner(kind: int) -> Scan:
    """Make the kernel for one kind of sum, so that a search compiles only those that it uses."""

    def scan(rows: Bytes, asked: Bytes, weights: Bytes, run: int, best: Integers, out: Reals) -> None:
        width, step, down = rows.shape[1], asked.strides[0] * (len(asked) > 1), 8 * len(rows)
        # A few queries stay in the nearest cache, and a block of rows in the next.
        block = AT_ONCE * (1 if len(asked) <= AT_ONCE else _CACHED_BYTES // (AT_ONCE * run))
        for start in range(0, len(rows), block):
            for first in range(0, 0 if is_stopped(address_of(best)) else width, run):
                size, weight = least(run, width - first), address_of(weights) + first
                for query in range(0, len(asked), AT_ONCE):
                    at, sums = address_of(asked) + step * query + first, address_of(out) + down * query
                    for row in range(start, least(start + block, len(rows)), AT_ONCE):
                        cells = address_of(rows) + width * row + first
                        _scan_tile(variable(kind), cells, at, width, step, weight, size, sums + 8 * row, down)

    scan.__qualname__ = f"scan_{kind}"  # numba names the machine code by this
    return kernel(scan)


# Each adds up the costs of every (query, row) of two sketches, `run` bytes of features at a time.
SCANS = [_scanner(kind) for kind in range(SQUARES_OR_PENALTIES + 1)]


@kernel
def check_pairs(
    record: NDArray[np.void],
    pairs: Integers,
    queries: Bytes,
    query_type: int,
    metric: Reals,
    ranking: int,
    best: Integers,
    sums: Reals,
    scratch: Bytes,
) -> None:
    """Offer each (row, query) of one segment. They are sorted by row, and `sums` has two vectors of zeros for each."""
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), metric.shape[1], ranking)
    use_heaps(job, address_of(best))
    job.bundled, segment, query_bytes = address_of(record), record[0], queries.shape[1]
    values, value_type, row_bytes = segment["values"], segment["value_type"], segment["row_bytes"]
    features, last = row_bytes >> value_type, len(pairs) - 1
    for first in range(0, features, _CHECKED_FEATURES):
        end, start, following = least(first + _CHECKED_FEATURES, features), 0, 0
        while start <= last and not is_stopped(job.best):
            while following <= last and pairs[following, 0] == pairs[start, 0]:
                following += 1
            widen_within(values + row_bytes * pairs[start, 0], value_type, first, end, job.row)
            # Each of the row's pairs fetches a share of the next row.
            ahead = values + row_bytes * pairs[least(following, last), 0] + (first << value_type)
            pace = (LANES << value_type) // (following - start) + 1
            for pair in range(start, following):
                query = job.queries + query_bytes * pairs[pair, 1]
                if query_type != FLOAT64 or end == features:
                    widen_within(query, query_type, first, end, job.point)
                    query = job.point
                next_query = (
                    job.queries + query_bytes * pairs[least(pair + 1, last), 1] + (first << query_type)
                )
                at = address_of(sums) + 2 * LINE * pair
                add_run(job, query, first, end, at, (ahead, pace), (next_query, LANES << query_type))
                ahead += pace * (end - first) // LANES
            start = following
    for pair in range(len(pairs)):
        row, query, at = pairs[pair, 0], pairs[pair, 1], address_of(sums) + 2 * LINE * pair
        terms = total(load_float64(at + LINE))
        if needs_rescue(job, terms):
            widen_within(values + row_bytes * row, value_type, variable(0), features, job.row)
            widen_within(job.queries + query_bytes * query, query_type, variable(0), features, job.point)
        missed = int(total(load_float64(at))) if ranking < L1 else 0
        offer_row(job, query, row, missed, finish_distance(job, job.point, job.row, terms))


@kernel
def check_all(
    table: NDArray[np.void],
    queries: Reals,
    first: int,
    end: int,
    metric: Reals,
    ranking: int,
    best: Integers,
    scratch: Bytes,
) -> None:
    """Offer every row to some queries. For a few hundred short rows, any bound would cost more."""
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), queries.shape[1], ranking)
    use_heaps(job, address_of(best))
    for place in range(len(table)):
        segment = table[place]
        job.bundled = address_of(table) + table.strides[0] * place
        for row in range(segment["patterns"]):
            if int64s(segment["searchable"])[row >> 6] >> (row & 63) & 1:
                values = as_reals(job, segment["values"] + segment["row_bytes"] * row, segment["value_type"])
                for query in range(first, end):
                    check_row(job, query, row, values)
