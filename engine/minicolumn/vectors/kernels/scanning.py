"""The search of few rows with many features, where finding each feature's buckets would cost more than it saves.

Rows and queries are **sketched**: for votes a cell becomes a byte on a scale that is fine near the feature's
middle, and for distances a float32 in the measure's units. `scan` compares all sketches, as a matrix product
would, which bounds every row. The few rows whose bounds reach the bar are checked by their real values. All
goes one run of features at a time, so that what many queries share stays in the processor's cache.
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
    bits_of,
    int64s,
    least,
    load_float64,
    prefetch,
    store_float64,
    total,
    variable,
)
from minicolumn.native.singles import add_size, add_square, gap_between, gap_or, total_of_singles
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
MISSES, SIZES, SQUARES, SIZES_OR_PENALTIES, SQUARES_OR_PENALTIES = range(5)
ROWS_AT_ONCE, QUERIES_AT_ONCE = 4, 2
_MISSING = 255
_MIDDLE = np.float32(127)
_WIDER = 1 + 1e-12  # on a reach, for the rounding of a gap
_LARGEST = 1e15  # in a sketch of distances, so that sums of squares stay finite
_CACHED_BYTES = 2**19  # of queries
_CHECKED_FEATURES = 128  # at once


@inlined
def _byte_of(value: float, middle: float, unit: float) -> int:
    """Give a byte that rises with a number, or one that comes from the bits of a text's hash."""
    ratio = np.float32((value - middle) * unit)
    size = _MIDDLE - _MIDDLE / (np.float32(1) + abs(ratio))
    number = np.int32(_MIDDLE + size if ratio > 0 else _MIDDLE - size if ratio < 0 else _MIDDLE)
    return int(number if unit == unit else np.int32(bits_of(value) >> 30 & 254))


@kernel
def sketch_bytes(values: NDArray[Any], middles: Reals, units: Reals, out: NDArray[np.uint8]) -> None:
    """Sketch rows for votes. A text's unit is NaN."""
    for row in range(len(values)):
        cells, sketch = values[row], out[row]
        for i in range(len(middles)):
            value = np.float64(cells[i])
            sketch[i] = _byte_of(value, middles[i], units[i]) if value == value else _MISSING


@kernel
def sketch_windows(
    queries: Reals, middles: Reals, units: Reals, reaches: Reals, out: NDArray[np.uint8]
) -> None:
    """Sketch queries for votes: each feature's lowest byte that may vote, and how far above it the highest is."""
    for query in range(len(queries)):
        cells, lows, spans = queries[query], out[query, 0], out[query, 1]
        for i in range(len(middles)):
            value, reach = cells[i], reaches[i] * _WIDER
            low, high = (
                _byte_of(value - reach, middles[i], units[i]),
                _byte_of(value + reach, middles[i], units[i]),
            )
            lows[i], spans[i] = low, high - low if value == value else _MISSING


@kernel
def sketch_singles(
    values: NDArray[Any], middles: Reals, factors: Reals, penalties: Reals, out: NDArray[np.float32]
) -> None:
    """Sketch rows or queries for distances. Where a factor is NaN, half of all mismatches cost the penalty."""
    for row in range(len(values)):
        cells, sketch = values[row], out[row, 0]
        for i in range(len(middles)):
            value, factor = np.float64(cells[i]), factors[i]
            size = (value * 0.5 - middles[i] * 0.5) * factor * 2
            size = size if factor == factor else penalties[i] if bits_of(value) & 2**30 else 0.0
            size = _LARGEST if size > _LARGEST else -_LARGEST if size < -_LARGEST else size
            sketch[i] = size if value == value else np.nan


@inlined
def _add(kind: int, sums: Any, asked: int, second: int, weights: Any, cells: Any) -> Any:
    """Add the costs of one vector of features. A query's sketch has a second half, `second` bytes on."""
    if kind == MISSES:
        return add_where_above(sums, weights, cells - load_octets(asked), load_octets(asked + second))
    gaps = gap_between(load_octets(asked), cells)
    if kind >= SIZES_OR_PENALTIES:
        gaps = gap_or(gaps, load_octets(asked + second))
    return add_size(sums, gaps) if kind % 2 else add_square(sums, gaps)


@inlined
def _total(kind: int, sums: Any) -> float:
    return float(total_of_octets(sums)) if kind == MISSES else float(total_of_singles(sums))


@inlined
def _scan_tile(
    kind: int,
    rows: int,
    asked: int,
    width: int,
    step: int,
    weights: int,
    size: int,
    out: Reals,
    query: int,
    row: int,
) -> None:
    """Add a run of features to the sums of four rows with two queries, which are `step` bytes apart."""
    a = b = c = d = e = f = g = h = fill_octets(0)
    for i in range(0, size, LINE):
        one, other, weight = asked + i, asked + step + i, load_octets(weights + i)
        cells = load_octets(rows + i)
        a, e = _add(kind, a, one, width, weight, cells), _add(kind, e, other, width, weight, cells)
        cells = load_octets(rows + width + i)
        b, f = _add(kind, b, one, width, weight, cells), _add(kind, f, other, width, weight, cells)
        cells = load_octets(rows + 2 * width + i)
        c, g = _add(kind, c, one, width, weight, cells), _add(kind, g, other, width, weight, cells)
        cells = load_octets(rows + 3 * width + i)
        d, h = _add(kind, d, one, width, weight, cells), _add(kind, h, other, width, weight, cells)
    for place, (first, second) in enumerate(((a, e), (b, f), (c, g), (d, h))):
        out[query, row + place] += _total(kind, first)
        out[query + 1, row + place] += _total(kind, second)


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
    group = (_CACHED_BYTES * width // (step * run) + QUERIES_AT_ONCE) & -QUERIES_AT_ONCE
    for first in range(0, width, run):
        size, weight = least(run, width - first), address_of(weights) + first
        for start in range(0, len(asked), group):
            for row in range(0, 0 if is_stopped(address_of(best)) else len(rows), ROWS_AT_ONCE):
                cells = ahead = address_of(rows) + width * row + first
                for query in range(start, least(start + group, len(asked)), QUERIES_AT_ONCE):
                    for other in range(ROWS_AT_ONCE, 2 * ROWS_AT_ONCE if ahead < cells + size else 0):
                        prefetch(ahead + width * other)
                        prefetch(ahead + width * other + LINE)
                    ahead, at = ahead + 2 * LINE, address_of(asked) + step * query + first
                    # A constant for each, so that each gets a loop of its own.
                    if kind == MISSES:
                        _scan_tile(variable(MISSES), cells, at, width, step, weight, size, out, query, row)
                    elif kind == SIZES:
                        _scan_tile(variable(SIZES), cells, at, width, step, weight, size, out, query, row)
                    elif kind == SQUARES:
                        _scan_tile(variable(SQUARES), cells, at, width, step, weight, size, out, query, row)
                    elif kind == SIZES_OR_PENALTIES:
                        _scan_tile(
                            variable(SIZES_OR_PENALTIES),
                            cells,
                            at,
                            width,
                            step,
                            weight,
                            size,
                            out,
                            query,
                            row,
                        )
                    else:
                        _scan_tile(
                            variable(SQUARES_OR_PENALTIES),
                            cells,
                            at,
                            width,
                            step,
                            weight,
                            size,
                            out,
                            query,
                            row,
                        )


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
    for first in range(0, width, _CHECKED_FEATURES):
        end = least(first + _CHECKED_FEATURES, width)
        for pair in range(0 if is_stopped(job.best) else len(pairs)):
            query, row = (
                job.queries + 8 * width * pairs[pair, 0],
                segment["values"] + segment["row_bytes"] * pairs[pair, 1],
            )
            at = address_of(sums) + 2 * LINE * pair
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
