"""Columns that come with a type: from Parquet, JSON, arrays and data frames."""

import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError
from minicolumn.formats.arrays import (
    EXACT_INTEGERS,
    Column,
    blank_out,
    from_lengths,
    magnitude,
    matching,
    to_mask,
    to_numpy,
    whole,
)
from minicolumn.formats.conventions import INFINITE, ROUNDED, TIMESTAMP, Conventions, Converted, flawed
from minicolumn.formats.value_text import array_text

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def plain_column(field: pa.Field, cells: pa.ChunkedArray, untyped: bool = False) -> Column:
    """Give a column of an Arrow table in one piece, and in one of Arrow's basic types."""
    notes = field.metadata or {}  # they describe an extension whose library is not imported
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return _periods(whole(cells).storage, field.type.freq)
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return _periods(whole(cells), json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    parts = [decoded(part) for part in cells.chunks or [pa.nulls(0, cells.type)]]
    return Column(parts[0] if len(parts) == 1 else pa.concat_arrays(parts), untyped)


def _periods(ordinals: pa.Array, frequency: str) -> Column:
    """Write pandas periods as its CSV files have them, such as 2026-04 or 2026Q2."""
    try:
        import pandas as pd
    except ImportError:
        raise InputError("A column holds pandas periods, which only pandas can read. Install it.") from None
    periods = pd.PeriodIndex.from_ordinals(to_numpy(ordinals.fill_null(0)), freq=frequency)
    return Column(
        pa.array(list(map(str, periods)), pa.string(), mask=to_mask(ordinals.is_null())), untyped=True
    )


def decoded(array: pa.Array) -> pa.Array:
    """Give the same values with one type for all strings, and no encoding or extension around them."""
    kind = array.type
    if isinstance(kind, pa.DictionaryType):
        return plain_column(pa.field("", kind.value_type), pa.chunked_array([array.dictionary])).array.take(
            array.indices
        )
    if isinstance(kind, pa.RunEndEncodedType):
        rows = np.arange(array.offset, array.offset + len(array))
        return decoded(array.values).take(to_numpy(array.run_ends).searchsorted(rows, "right"))
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return array_text(array).cast(pa.string())
        return (
            array.storage.cast(pa.bool_()) if kind.extension_name == "arrow.bool8" else decoded(array.storage)
        )
    if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
        return from_lengths(to_numpy(array.value_lengths().fill_null(0)), array.flatten())
    return (
        array.cast(pa.string()) if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) else array
    )


def as_text(array: pa.Array) -> pa.Array:
    """Give the text by which a feature is compared, in which 1 and 1.0 are both "1"."""
    kind = array.type
    if pa.types.is_string(kind):
        return array
    if pa.types.is_temporal(kind):  # as Python prints them, which is what text features hold
        return pa.array([None if time is None else str(time) for time in array.to_pylist()], pa.string())
    if pa.types.is_float32(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return array_text(array).cast(pa.string())


def without_nan(array: pa.Array) -> pa.Array:
    return blank_out(array, to_mask(pc.is_nan(array))) if pa.types.is_floating(array.type) else array


def as_numbers(array: pa.Array, conventions: Conventions, *, infer: bool) -> Converted | None:
    """Give the column as floats or timestamps, or None if its type is neither a number nor a time."""
    kind = array.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _plain_numbers(array, conventions, infer)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Converted(array.cast(TIMESTAMP, safe=False))
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        ticks = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
        return Converted(pa.array(to_numpy(ticks) / _TICKS[kind.unit]))
    return _decimals(array) if pa.types.is_decimal(kind) else None


def _plain_numbers(array: pa.Array, conventions: Conventions, infer: bool) -> Converted:
    numbers = array if array.type in (pa.float32(), pa.float64()) else array.cast(pa.float64(), safe=False)
    values = to_numpy(numbers)
    largest = magnitude(values)
    if infer and np.isnan(largest):
        return Converted(pa.nulls(len(array)))
    if not largest >= EXACT_INTEGERS:
        return Converted(numbers)
    if pa.types.is_integer(array.type):
        rounded = abs(values) >= EXACT_INTEGERS
        rounded[rounded] = [float(value) != value for value in array.filter(rounded).to_pylist()]
        return Converted(numbers, flawed(array, rounded, *ROUNDED))
    if "inf" in conventions.options.missing:
        return Converted(blank_out(numbers, np.isinf(values)))
    return Converted(numbers, flawed(array, np.isinf(values), *INFINITE))


def _decimals(array: pa.Array) -> Converted:
    texts = array.cast(pa.string())  # Arrow's direct cast does not always give the nearest float
    rounded = matching(texts, r"[1-9](\.?\d){15}").copy()  # up to 15 digits always survive
    long = array.filter(rounded).to_pylist()
    rounded[rounded] = [value not in (float(value), Decimal(repr(float(value)))) for value in long]
    return Converted(texts.cast(pa.float64()), flawed(array, rounded, *ROUNDED))
