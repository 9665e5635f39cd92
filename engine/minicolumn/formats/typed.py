"""Columns that come with a type: from Parquet, JSON, arrays and data frames."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats.arrays import (
    EXACT_INTEGERS,
    Mask,
    blank_out,
    from_numpy,
    from_strings,
    spell,
    to_mask,
    to_numpy,
)
from minicolumn.formats.columns import TIMESTAMP, Conventions, Converted, Flaw, magnitude, present_numbers
from minicolumn.formats.spelled import INFINITE, ROUNDED

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def simplified(array: pa.Array) -> pa.Array:
    """The same values with one type for all strings, and no dictionary or extension around them."""
    if pa.types.is_dictionary(array.type):
        return simplified(array.dictionary).take(array.indices)
    if pa.types.is_large_string(array.type) or pa.types.is_string_view(array.type):
        return array.cast(pa.string())
    if isinstance(array.type, pa.BaseExtensionType):
        return _spelled_out(array)
    return array


def _spelled_out(array: pa.Array) -> pa.Array:
    return from_strings([spell(value) for value in array.to_pylist()])


def as_text(array: pa.Array) -> pa.Array:
    """Canonical text, in which 1 and 1.0 are both "1"."""
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type) or pa.types.is_string(array.type):
        return array.cast(pa.string())
    if pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return _spelled_out(array)


def without_nan(array: pa.Array) -> pa.Array:
    if not pa.types.is_floating(array.type):
        return array
    return blank_out(array, to_mask(pc.is_nan(array.cast(pa.float64()))))


def _flaw(array: pa.Array, bad: Mask, reason: str, fix: str) -> list[Flaw]:
    rows = np.flatnonzero(bad)
    return [Flaw(rows, lambda row: f"{array[row].as_py()} {reason}", fix)] if len(rows) else []


def as_numbers(array: pa.Array, conventions: Conventions, *, infer: bool) -> Converted | None:
    """The column as float64 or timestamps, or None if its type is neither a number nor a time."""
    kind = array.type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return Converted(array.cast(TIMESTAMP, safe=False))
        if pa.types.is_duration(kind) or pa.types.is_time(kind):
            ticks = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
            seconds = present_numbers(ticks.cast(pa.float64(), safe=False)) / _TICKS[kind.unit]
            return Converted(from_numpy(seconds))
        return None
    numbers = array if pa.types.is_float64(kind) else array.cast(pa.float64(), safe=False)
    values = present_numbers(numbers)
    largest = magnitude(values)
    if infer and np.isnan(largest):
        return Converted(pa.nulls(len(array)))
    if not largest >= EXACT_INTEGERS:
        return Converted(numbers)
    if pa.types.is_integer(kind):
        integers = to_numpy(array, np.int64 if pa.types.is_int64(kind) else np.uint64)
        rounded = abs(values) >= EXACT_INTEGERS
        rounded[rounded] = [float(value) != value for value in integers[rounded].tolist()]
        return Converted(numbers, _flaw(array, rounded, *ROUNDED))
    if "inf" in conventions.options.missing:
        return Converted(blank_out(numbers, np.isinf(values)))
    return Converted(numbers, _flaw(array, np.isinf(values), *INFINITE))
