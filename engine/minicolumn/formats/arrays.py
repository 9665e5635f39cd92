"""Arrow arrays to and from NumPy and Python values.

pa.array, pa.scalar and to_numpy import pandas where it is installed, which would triple the cost of
a small query. These go through the buffers.
"""

import datetime
import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.errors import LimitError
from minicolumn.limits import MOST_NESTING

Mask = NDArray[np.bool_]
LIST_VALUES = (list, tuple, set, frozenset, range, np.ndarray)
EXACT_INTEGERS = 2**53  # float64 holds every integer up to here


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def from_numpy(values: NDArray[Any], present: Mask | None = None) -> pa.Array:
    """An array of numbers or booleans, null where not `present`."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    data = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    validity = None if present is None or present.all() else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def from_matrix(names: Sequence[str], values: NDArray[np.float64], chosen: Mask) -> dict[str, pa.Array]:
    """The chosen rows of a matrix as named arrays, without a copy."""
    kind, length = pa.float64(), values.shape[1]
    return {
        names[row]: pa.Array.from_buffers(kind, length, [None, pa.py_buffer(values[row])])
        for row in np.flatnonzero(chosen).tolist()
    }


def to_numpy(array: pa.Array, dtype: type[np.generic]) -> NDArray[Any]:
    """A view of a fixed-width array. What it shows for a null is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def to_mask(flags: pa.Array) -> Mask:
    """Where a boolean array is true. A null is not."""
    mask: Mask = to_numpy(flags.cast(pa.uint8()), np.uint8) == 1
    return mask & to_mask(flags.is_valid()) if flags.null_count else mask


def blank_out(array: pa.Array, where: Mask) -> pa.Array:
    """The array with nulls at `where`."""
    return array.take(from_numpy(np.arange(len(array)), ~where)) if where.any() else array


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Give a column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def _offsets(lengths: Sequence[int] | NDArray[Any]) -> NDArray[np.int32]:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def from_strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [text.encode(errors="backslashreplace") if text else b"" for text in texts]
    buffers = [
        _bits(np.array([text is not None for text in texts], bool)),
        pa.py_buffer(_offsets(list(map(len, encoded)))),
        pa.py_buffer(b"".join(encoded)),
    ]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def from_lengths(lengths: Sequence[int] | NDArray[Any], elements: pa.Array) -> pa.Array:
    """Lists that take these numbers of elements in turn."""
    return pa.ListArray.from_arrays(from_numpy(_offsets(lengths)), elements)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def spell(value: Any) -> str | None:
    """A Python value as a text file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if value != value:
            return None
        return str(int(value)) if value.is_integer() and abs(value) <= EXACT_INTEGERS else repr(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _plain(value: Any) -> Any:
    """A NumPy scalar as a Python one, and the missing values of NumPy and pandas as None."""
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.generic):
        return float(value) if isinstance(value, np.floating) else value.item()
    return None if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant") else value


def _lists_from_values(values: Sequence[Any], depth: int) -> tuple[pa.Array, bool]:
    def elements_of(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value, key=str)  # a set's own order changes from run to run
        if isinstance(value, np.ndarray):
            return np.atleast_1d(value).tolist()
        return value if isinstance(value, LIST_VALUES) else () if value is None else (value,)

    if all(type(v) is np.ndarray and v.ndim == 1 and v.dtype == values[0].dtype for v in values):
        elements, spelled = from_vector(np.concatenate(values))
    else:
        values = [elements_of(value) for value in values]
        elements, spelled = from_values(list(chain.from_iterable(values)), depth + 1)
    return from_lengths(list(map(len, values)), elements), spelled


def from_values(values: Sequence[Any], depth: int = 0) -> tuple[pa.Array, bool]:
    """Python values as an array, and whether they had no common type and were spelled out as text."""
    kinds = set(map(type, values))
    if not kinds <= {int, float, bool, str, list, type(None)}:
        values = [_plain(value) for value in values]
        kinds = set(map(type, values))
    if float in kinds and not kinds <= {int, float, type(None)}:
        values = [None if type(value) is float and value != value else value for value in values]
        kinds = set(map(type, values))
    has_nulls = type(None) in kinds
    kinds.discard(type(None))
    if not kinds:
        return pa.nulls(len(values)), False
    if any(issubclass(kind, LIST_VALUES) for kind in kinds):
        if depth >= MOST_NESTING:
            raise LimitError(
                f"A cell holds lists nested more than {MOST_NESTING} deep, which is the limit. Flatten them."
            )
        return _lists_from_values(values, depth)
    if kinds <= {int, float, bool}:
        present = np.array([value is not None for value in values]) if has_nulls else None
        filled = [False if value is None else value for value in values] if has_nulls else values
        numbers = np.array(filled)
        is_rounded = int in kinds and numbers.dtype.kind == "f" and (abs(numbers) >= EXACT_INTEGERS).any()
        if numbers.dtype != object and not is_rounded:
            return from_numpy(numbers, present), False
    elif kinds in ({datetime.datetime}, {datetime.date}, {datetime.timedelta}):
        return pa.array(values), False
    return from_strings([spell(value) for value in values]), not all(issubclass(k, str) for k in kinds)


def from_vector(values: NDArray[Any]) -> tuple[pa.Array, bool]:
    """Any NumPy column as an array, and whether it is spelled out as text."""
    data, absent = np.ma.getdata(values), np.ma.getmaskarray(values)
    kind = data.dtype.kind
    if data.ndim == 1 and kind in "biuf":
        return from_numpy(data.astype(np.float64) if data.dtype.char in "eg" else data, ~absent), False
    if data.ndim == 1 and kind in "Mm":
        ticks = from_numpy(data.astype(f"{kind}8[us]").view(np.int64), ~absent & ~np.isnat(data))
        return ticks.view(pa.timestamp("us") if kind == "M" else pa.duration("us")), False
    array, spelled = from_values(values.tolist())
    # NumPy turns every cell to text when one is, so these may well be numbers.
    return array, spelled or kind in "US"
