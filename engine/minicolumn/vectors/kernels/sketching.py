"""Sketches of rows and queries, which `scanning` compares.

Each kernel takes rows as bytes, and a `guide` whose rows are padded to whole vectors: every feature's middle,
its factor, and its reach or penalty. A feature whose factor is NaN is compared like text.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.octets import store_as_octets
from minicolumn.native.simd import (
    LANES,
    address_of,
    choose,
    fill_reals,
    load_float64,
    some_bits,
    store_float32,
    total,
)
from minicolumn.vectors.kernels.comparing import load_values

LARGEST = 1e15  # in a sketch of distances, so that sums of squares stay finite
_WIDER = 1 + 1e-12  # on a reach, for the rounding of a gap


@inlined
def _guided(guide: Reals, i: int) -> tuple[Any, Any, Any]:
    at, row = address_of(guide) + 8 * i, guide.strides[0]
    return load_float64(at), load_float64(at + row), load_float64(at + 2 * row)


@inlined
def _byte_of(value: Any, middle: Any, factor: Any) -> Any:
    """Give a number from 0 to 254 that rises with the value, most steeply near the middle."""
    ratio, half = (value - middle) * factor, fill_reals(127.0)
    size = half - half / (fill_reals(1.0) + abs(ratio))
    return choose(
        factor == factor, choose(ratio > fill_reals(0.0), half + size, half - size), some_bits(value)
    )


@kernel
def sketch_bytes(rows: NDArray[np.uint8], value_type: int, guide: Reals, out: NDArray[np.uint8]) -> None:
    """Sketch for votes. A row's cell gets a byte, and a query's the lowest and the highest byte that may vote."""
    is_query, missing = out.shape[1] == 2, fill_reals(255.0)
    for row in range(len(rows)):
        cells, sketch = address_of(rows) + rows.strides[0] * row, address_of(out) + out.strides[0] * row
        for i in range(0, guide.shape[1], LANES):
            value, (middle, factor, reach) = load_values(cells, value_type, i), _guided(guide, i)
            reach = reach * fill_reals(_WIDER) if is_query else fill_reals(0.0)
            high = choose(value == value, _byte_of(value + reach, middle, factor), missing)
            store_as_octets(sketch + out.strides[1] * is_query + i, high)
            if is_query:
                low = choose(value == value, _byte_of(value - reach, middle, factor), fill_reals(0.0))
                store_as_octets(sketch + i, low)


@kernel
def sketch_singles(
    rows: NDArray[np.uint8], value_type: int, guide: Reals, out: NDArray[np.float32], squares: Reals
) -> None:
    """Sketch for distances, and note each sketch's squared length before rounding.

    A text becomes its penalty or 0, so half of all mismatches show. If `out` has a second half, that gets the
    penalties of the present cells.
    """
    zero, half, top = fill_reals(0.0), fill_reals(0.5), fill_reals(LARGEST)
    for row in range(len(rows)):
        cells, sketch = address_of(rows) + rows.strides[0] * row, address_of(out) + out.strides[0] * row
        sums = zero
        for i in range(0, guide.shape[1], LANES):
            value, (middle, factor, penalty) = load_values(cells, value_type, i), _guided(guide, i)
            size = (value * half - middle * half) * factor  # halves cannot overflow
            size = choose(
                factor == factor, size + size, choose(some_bits(value) > fill_reals(63.0), penalty, zero)
            )
            size = choose(size > top, top, choose(zero - top > size, zero - top, size))
            size = choose(
                value == value, choose(size == size, size, zero), choose(penalty > zero, value, zero)
            )
            sums = sums + size * size
            store_float32(sketch + 4 * i, size)
            if out.shape[1] == 2:
                store_float32(sketch + out.strides[1] + 4 * i, choose(value == value, penalty, zero))
        squares[row] = total(sums)
