"""A query against real values: one row, or the nearest corner of a box of rows.

Both go through the same operations in the same order. Each of those is monotonic, so a box's result is
an exact lower bound for its rows, with no allowance for rounding.
"""

from typing import Any

import numpy as np

from minicolumn.kernels.best import key_of
from minicolumn.kernels.compiler import inlined
from minicolumn.kernels.counting import REACH, SCALE, WEIGHT
from minicolumn.kernels.simd import (
    LANES,
    bits_of,
    choose,
    fill_reals,
    load_float32,
    load_float64,
    load_int16,
    load_uint8,
    total,
)

VALUE_TYPES = [np.dtype(name) for name in ("uint8", "int16", "float32", "float64")]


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
def compare_row(row: int, value_type: int, query: int, metric: int, width: int) -> tuple[int, float]:
    """The weight of the votes that a row misses, and its distance."""
    misses = distance = fill_reals(0.0)
    for i in range(0, width, LANES):
        if value_type == 0:
            stored = load_uint8(row + i)
        elif value_type == 1:
            stored = load_int16(row + 2 * i)
        elif value_type == 2:
            stored = load_float32(row + 4 * i)
        else:
            stored = load_float64(row + 8 * i)
        misses, distance = _compare(
            stored, load_float64(query + 8 * i), metric + 8 * i, width, misses, distance
        )
    return int(total(misses)), total(distance)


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
