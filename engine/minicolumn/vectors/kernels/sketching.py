"""Sketches of rows and queries, which `scanning` compares.

The first two kernels take rows as bytes, and a `guide` whose rows are padded to whole vectors: every feature's middle
and its factor. A feature whose factor is NaN is compared like text.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.octets import fill_octets, load_octets, store_as_octets, store_octets
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    LANES,
    address_of,
    choose,
    count_true,
    fill_reals,
    least,
    load_float64,
    some_bits,
    square_root,
    store_float32,
    total,
    variable,
)
from minicolumn.native.singles import add_square, total_of_singles
from minicolumn.vectors.kernels.comparing import widen_within

LARGEST = 1e15  # in a sketch of distances, so that sums of squares stay finite
_SHORT_LENGTH, _SHORTEST = 32_000, 1e-9  # of a run in 16 bits, and of one whose squares float32 still holds
_WIDER = 1 + 1e-12  # on a reach, for the rounding of a gap


@inlined
def _cells(rows: NDArray[np.uint8], row: int, value_type: int, scratch: Reals) -> int:
    widen_within(
        address_of(rows) + rows.strides[0] * row,
        value_type,
        variable(0),
        rows.shape[1] >> value_type,
        address_of(scratch),
    )
    return int(address_of(scratch))


@inlined
def _guided(guide: Reals, third: Reals, i: int) -> tuple[Any, Any, Any]:
    at, row = address_of(guide) + 8 * i, guide.strides[0]
    return load_float64(at), load_float64(at + row), load_float64(address_of(third) + 8 * i)


@inlined
def _byte_of(value: Any, middle: Any, factor: Any) -> Any:
    """Give a number from 0 to 254 that rises with the value, most steeply near the middle."""
    ratio, half = (value - middle) * factor, fill_reals(127.0)
    size = half - half / (fill_reals(1.0) + abs(ratio))
    byte = choose(ratio > fill_reals(0.0), half + size, half - size)
    return byte if count_true(factor == factor) == LANES else choose(factor == factor, byte, some_bits(value))


@kernel
def sketch_bytes(
    rows: NDArray[np.uint8],
    value_type: int,
    guide: Reals,
    reaches: Reals,
    out: NDArray[np.uint8],
    scratch: Reals,
) -> None:
    """Sketch for votes. A row's cell gets a byte. A query's gets the lowest that may vote, and how many more may."""
    is_query, missing, zero = out.shape[1] == 2, fill_reals(255.0), fill_reals(0.0)
    for row in range(len(rows)):
        cells, sketch = _cells(rows, row, value_type, scratch), address_of(out) + out.strides[0] * row
        for i in range(0, guide.shape[1], LANES):
            value, (middle, factor, reach) = load_float64(cells + 8 * i), _guided(guide, reaches, i)
            reach = reach * fill_reals(_WIDER) if is_query else zero
            high = choose(value == value, _byte_of(value + reach, middle, factor), missing)
            store_as_octets(sketch + out.strides[1] * is_query + i, high)
            if is_query:
                store_as_octets(
                    sketch + i, choose(value == value, _byte_of(value - reach, middle, factor), zero)
                )
        for at in range(sketch, sketch + out.shape[2] * is_query, LINE):
            store_octets(at + out.strides[1], load_octets(at + out.strides[1]) - load_octets(at))


@kernel
def sketch_singles(
    rows: NDArray[np.uint8],
    value_type: int,
    guide: Reals,
    penalties: Reals,
    out: NDArray[np.float32],
    scratch: Reals,
    squares: Reals,
) -> None:
    """Sketch for distances, and note each sketch's squared length before rounding.

    A text becomes its penalty or 0, so half of all mismatches show. If `out` has a second half, that gets the
    penalties of the present cells.
    """
    zero, half, top = fill_reals(0.0), fill_reals(0.5), fill_reals(LARGEST)
    for row in range(len(rows)):
        cells, sketch = _cells(rows, row, value_type, scratch), address_of(out) + out.strides[0] * row
        sums = zero
        for i in range(0, guide.shape[1], LANES):
            value, (middle, factor, penalty) = load_float64(cells + 8 * i), _guided(guide, penalties, i)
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


@kernel
def shorten(
    singles: NDArray[np.float32], run: int, out: NDArray[np.int16], units: Reals, squares: Reals
) -> None:
    """Round each sketch to 16 bits, in units so small that a run's sum of products just stays within 32 bits.

    Notes each one's unit, and its squared length in them.
    """
    count = least(singles.shape[2], out.shape[2])
    for row in range(len(units)):
        cells, shorts, longest = singles[row, 0], out[row, 0], _SHORTEST
        for first in range(0, count, run):
            sums = fill_octets(0)
            for at in range(4 * first, 4 * least(first + run, count), LINE):
                sums = add_square(sums, load_octets(address_of(cells) + at))
            length = square_root(total_of_singles(sums))
            longest = length if length > longest else longest
        gain, square = np.float32(_SHORT_LENGTH / longest), 0
        for i in range(count):
            short = np.int32(np.rint(cells[i] * gain))
            shorts[i], square = short, square + int(short) * int(short)
        units[row], squares[row] = 1.0 / gain, square
