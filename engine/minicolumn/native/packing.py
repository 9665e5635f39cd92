"""Columns of float64 as the narrowest integers that give them back exactly, split into byte planes."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.simd import address_of, bit_length, bits_of, int64s, least, real_of, rounded, uint8s

# A column's mode is its number of decimals, or one of these.
SINGLE, DOUBLE = 16, 17
COLUMN_HEADER = 10  # mode, width in bytes, base
FRACTIONAL, NEEDS_DOUBLE = 1, 2
_POWERS = 10.0 ** np.arange(SINGLE)
_SPARE_BITS = 29  # of a float64's fraction, beyond a float32's
_MISSING = -(2**63)  # the bits of -0.0, which is stored as 0.0


@inlined
def _is_decimal(value: float, power: float) -> bool:
    scaled = rounded(value * power)
    return bool((value != value) | ((scaled / power == value) & (abs(scaled) < 2.0**53)))


@kernel
def pack_columns(
    columns: Reals, first: int, rows: int, out: NDArray[np.uint8], keys: NDArray[np.int64]
) -> tuple[int, int]:
    """Pack `rows` cells of each column. Gives the size, and flags for what a type must be able to hold."""
    size, needs = COLUMN_HEADER * len(columns), 0
    for number in range(len(columns)):
        column = columns[number][first : first + rows]
        wide = absent = 0
        for i in range(rows):
            absent += column[i] != column[i]
            wide += (column[i] == column[i]) & (np.float32(column[i]) != column[i])
        mode = 0
        while mode < SINGLE:
            # Most tries fail within a few cells; the loop over all of them has no exit, so it vectorises.
            wrong = 0
            for i in range(min(rows, 4)):
                wrong += not _is_decimal(column[i], _POWERS[mode])
            for i in range(0 if wrong else rows):
                wrong += not _is_decimal(column[i], _POWERS[mode])
            if not wrong:
                break
            mode += 1
        if mode > 6 and not wide:
            mode = SINGLE
        elif mode == SINGLE:
            mode = DOUBLE
        needs |= (FRACTIONAL if mode or absent else 0) | (NEEDS_DOUBLE if wide else 0)
        power, shift = _POWERS[min(mode, SINGLE - 1)], _SPARE_BITS if mode == SINGLE else 0
        lowest, highest = 2**63 - 1, _MISSING
        for i in range(rows):
            present = column[i] == column[i]
            value = column[i] + 0.0 if present else 0.0
            key = int(rounded(value * power)) if mode < SINGLE else bits_of(value) >> shift
            keys[i] = key if present else _MISSING
            lowest, highest = (
                min(lowest, key if present else 2**63 - 1),
                max(highest, key if present else _MISSING),
            )
        # A cell is stored as its key less the base, so a missing cell can be 0. With no planes, all are 1.
        base = lowest - 1
        width = (bit_length(highest - base) + 7) // 8 if absent or highest > lowest else 0
        header = COLUMN_HEADER * number
        out[header], out[header + 1] = mode, width
        int64s(address_of(out) + header + 2)[0] = base
        for byte in range(width):
            plane = out[size : size + rows]
            for i in range(rows):
                plane[i] = (keys[i] - base) >> (8 * byte) if keys[i] != _MISSING else 0
            size += rows
    return size, needs


@inlined
def _value_of(code: int, mode: int, base: int) -> float:
    key, power = base + code, _POWERS[least(mode, SINGLE - 1)]
    value = key / power if mode < SINGLE else real_of(key << (_SPARE_BITS if mode == SINGLE else 0))
    return float(value) if code else np.nan


@kernel
def unpack_columns(packed: NDArray[np.uint8], columns: Reals, codes: NDArray[np.int64]) -> None:
    size, rows = COLUMN_HEADER * len(columns), columns.shape[1]
    for number in range(len(columns)):
        header, column = COLUMN_HEADER * number, columns[number]
        mode, width = packed[header], packed[header + 1]
        base = int64s(address_of(packed) + header + 2)[0]
        for i in range(rows):
            codes[i] = 0 if width else 1
        for byte in range(width):
            plane = packed[size : size + rows]
            for i in range(rows):
                codes[i] |= np.int64(plane[i]) << (8 * np.int64(byte))
            size += rows
        for i in range(rows):
            column[i] = _value_of(codes[i], mode, base)


@kernel
def unpack_rows(packed: NDArray[np.uint8], picks: NDArray[np.int64], columns: int, out: Reals) -> None:
    """Unpack single rows. A pick is the start of its block in `packed`, that block's rows, and its own place."""
    for number in range(len(picks)):
        block, rows = address_of(packed) + picks[number, 0], picks[number, 1]
        cell = block + COLUMN_HEADER * columns + picks[number, 2]
        for column in range(columns):
            header = block + COLUMN_HEADER * column
            mode, width = uint8s(header)[0], uint8s(header)[1] + 0
            code = 0 if width else 1
            for byte in range(width):
                code, cell = code | (uint8s(cell)[0] + 0) << 8 * byte, cell + rows
            out[number, column] = _value_of(code, mode, int64s(header + 2)[0])
