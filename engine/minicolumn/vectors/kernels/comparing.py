"""A query against real values: one row, or the nearest corner of a box of rows.

Both go through the same operations in the same order. Each of those is monotonic, so a box's result is
an exact lower bound for its rows, with no allowance for rounding.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.simd import (
    LANES,
    address_of,
    bits_of,
    choose,
    fill_reals,
    load_float32,
    load_float64,
    load_int16,
    load_uint8,
    total,
    variable,
)
from minicolumn.native.top_k import key_of
from minicolumn.vectors.kernels.counting import REACH, SCALE, WEIGHT

VALUE_TYPES = [np.dtype(name) for name in ("uint8", "int16", "float32", "float64")]
VALUE_BYTES = tuple(kind.itemsize for kind in VALUE_TYPES)


@inlined
def _compare(stored: Any, query: Any, metric: int, width: int, misses: Any, distance: Any) -> Any:
    zero = fill_reals(0.0)
    weight = choose(query == query, load_float64(metric + 8 * WEIGHT * width), zero)
    gap = abs(query - stored)
    term = gap * load_float64(metric + 8 * SCALE * width)
    # NaN comes from a missing cell, or from the scale of a feature that is compared like text.
    term = choose(term == term, term, choose(gap == zero, zero, weight))
    return misses + choose(gap <= load_float64(metric + 8 * REACH * width), zero, weight), distance + term


@inlined
def _load(row: int, value_type: int, i: int) -> Any:
    if value_type == 0:
        return load_uint8(row + i)
    if value_type == 1:
        return load_int16(row + 2 * i)
    return load_float32(row + 4 * i) if value_type == 2 else load_float64(row + 8 * i)


@inlined
def compare_span(
    row: int, value_type: int, query: int, metric: int, width: int, span: tuple[int, int], sums: Any
) -> Any:
    """Add some of a row's features to the lanes of its misses and of its distance."""
    misses, distance = sums
    for i in range(span[0], span[1], LANES):
        stored, values = _load(row, value_type, i), load_float64(query + 8 * i)
        misses, distance = _compare(stored, values, metric + 8 * i, width, misses, distance)
    return misses, distance


@inlined
def compare_row(row: int, value_type: int, query: int, metric: int, width: int) -> tuple[int, float]:
    """The weight of the votes that a row misses, and its distance."""
    zero = fill_reals(0.0)
    misses, distance = compare_span(row, value_type, query, metric, width, (variable(0), width), (zero, zero))
    return int(total(misses)), total(distance)


@inlined
def least_distance(row: int, value_type: int, query: int, metric: int, width: int) -> float:
    """A row's distance without text and missing cells, which takes a third of the operations."""
    distance = zero = fill_reals(0.0)
    for i in range(0, width, LANES):
        term = abs(load_float64(query + 8 * i) - _load(row, value_type, i))
        term = term * load_float64(metric + 8 * (SCALE * width + i))
        distance = distance + choose(term > zero, term, zero)
    return float(total(distance))


@kernel
def weigh_present(
    queries: NDArray[np.float64], metric: NDArray[np.float64], totals: NDArray[np.int64]
) -> None:
    """The most votes that each query can give."""
    width = queries.shape[1]
    for query in range(len(queries)):
        weights = zero = fill_reals(0.0)
        for i in range(0, width, LANES):
            values = load_float64(address_of(queries) + 8 * (width * query + i))
            weights = weights + choose(
                values == values, load_float64(address_of(metric) + 8 * (WEIGHT * width + i)), zero
            )
        totals[query] = total(weights)


@inlined
def compare_box(box: int, query: int, metric: int, width: int) -> int:
    """The lowest key that a row in the box can have. A box is its lowest values, then its highest."""
    misses = distance = fill_reals(0.0)
    for i in range(0, width, LANES):
        values, low, high = (
            load_float64(query + 8 * i),
            load_float64(box + 8 * i),
            load_float64(box + 8 * (width + i)),
        )
        nearest = choose(values > low, values, low)
        nearest = choose(nearest > high, high, nearest)
        misses, distance = _compare(nearest, values, metric + 8 * i, width, misses, distance)
    return key_of(int(total(misses)), bits_of(total(distance)))
