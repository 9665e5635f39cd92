"""Python values and NumPy columns as Arrow arrays, with no value changed on the way."""

import contextlib
import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from minicolumn.errors import LimitError
from minicolumn.formats.value_text import is_missing, value_text
from minicolumn.limits import MOST_NESTING

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]
Reals = NDArray[np.floating[Any]]
LIST_VALUES = (list, tuple, set, frozenset, range, np.ndarray)
EXACT_INTEGERS = 2**53  # float64 holds every integer up to here
_INTEGER_TYPES = (pa.int64(), pa.uint64(), pa.decimal256(76, 0))
# Arrow would bend values of one family to fit another: a time to a date, or a number to a time.
_FAMILIES = (
    (datetime.timedelta, np.timedelta64),
    np.datetime64,
    datetime.datetime,
    datetime.date,
    datetime.time,
    Decimal,
    (int, float, np.integer, np.floating, np.bool_),
    str,
)


class Column(NamedTuple):
    """The cells of one column, as a format gives them."""

    array: pa.Array
    untyped: bool = False  # it is text that may stand for numbers or dates, as in a CSV file
    checked: bool = False  # it is numbers that need no further look


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Give a column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Give an array's values, with NaN for a null among numbers."""
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return values


def to_matrix(table: pa.Table) -> NDArray[np.float64]:
    """Give a row of floats for each column of 64-bit numbers, with NaN for a null. The table must have rows."""
    batch = table.combine_chunks().to_batches()[0]
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False), np.float64).T


def omitted_keys(records: Sequence[Mapping[Any, Any]], keys: Mapping[str, Any]) -> dict[str, Mask]:
    """Tell which records lack the key of each column, where any does."""
    masks = {name: np.array([key not in record for record in records], bool) for name, key in keys.items()}
    return {name: mask for name, mask in masks.items() if mask.any()}


def to_mask(flags: pa.Array) -> Mask:
    """Tell where a boolean array is true. A null is not."""
    return to_numpy(flags.fill_null(False) if flags.null_count else flags)


def matching(texts: pa.Array, pattern: str | bytes) -> Mask:
    return to_mask(pc.match_substring_regex(texts, pattern))


def blank_out(array: pa.Array, where: Mask) -> pa.Array:
    """Give the array with nulls at `where`."""
    return array.take(pa.array(np.arange(len(array)), mask=where)) if where.any() else array


def from_lengths(lengths: ArrayLike, elements: pa.Array) -> pa.Array:
    """Make lists that take these numbers of elements in turn."""
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), elements)


def magnitude(values: Reals) -> Reals:
    """Give the greatest absolute value along the last axis, or NaN where every value is NaN."""
    highest, lowest = np.fmax.reduce(values, -1, initial=np.nan), np.fmin.reduce(values, -1, initial=np.nan)
    largest: Reals = np.maximum(highest, -lowest)
    return largest


def has_fractions(values: Reals) -> Mask:
    """Tell whether any value along the last axis is not whole."""
    return np.asarray((values > np.floor(values)).any(axis=-1))


def from_matrix(matrix: NDArray[Any], places: Sequence[int]) -> list[Column]:
    """Give some columns of a two-dimensional array."""
    if matrix.dtype.kind not in "biuf" or np.ma.is_masked(matrix) or not places:
        return [from_numpy(matrix[:, place]) for place in places]
    chosen = slice(None) if list(places) == list(range(matrix.shape[1])) else places
    values = np.empty((len(places), len(matrix)), np.float32 if matrix.dtype.char == "f" else np.float64)
    step = max(16, 2**16 // len(places))  # transposing is fast only within the cache
    for start in range(0, len(matrix), step):
        values[:, start : start + step] = matrix[start : start + step, chosen].T
    return [
        Column(pa.array(row), checked=True) if is_exact else from_numpy(matrix[:, place])
        for row, place, is_exact in zip(values, places, magnitude(values) < EXACT_INTEGERS, strict=True)
    ]


def from_numpy(values: NDArray[Any]) -> Column:
    """Give a NumPy column. Further dimensions make its cells lists."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in (np.int64, np.float64):
        return Column(pa.array(values))
    if values.ndim > 1:
        inner = from_numpy(values.reshape(len(values) * values.shape[1], *values.shape[2:]))
        return inner._replace(array=from_lengths(np.full(len(values), values.shape[1]), inner.array))
    data, kind = np.ma.getdata(values), values.dtype.kind
    if kind not in "biufMm":
        column = from_values(values.tolist())
        # NumPy turns every cell to text when one is, so these may well be numbers.
        return Column(column.array, column.untyped or kind in "US")
    data = data.astype(np.float64 if data.dtype.char in "eg" else data.dtype.newbyteorder("="), copy=False)
    if kind in "Mm":
        coarse = data.astype(f"{kind}8[us]")
        is_fine = np.datetime_data(data.dtype)[0] == "ns"
        data = data if is_fine and (kind == "M" or (coarse < data).any()) else coarse
    absent = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    return Column(pa.array(data, mask=absent))


def from_values(values: Sequence[Any], depth: int = 0) -> Column:
    """Give Python values as a column. Values with no common type become untyped text."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds != {int, float}:
        values = [None if is_missing(value) else _without_numpy(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if not kinds or (len(kinds) == 1 and all(map(is_missing, values))):
        return Column(pa.nulls(len(values)))
    if any(issubclass(kind, LIST_VALUES) for kind in kinds):
        return _from_lists(values, depth)
    families = {next((family for family in _FAMILIES if issubclass(kind, family)), None) for kind in kinds}
    if families == {_FAMILIES[0]}:
        exact = [value.to_timedelta64() if hasattr(value, "to_timedelta64") else value for value in values]
        return from_numpy(np.array(exact, "m8"))
    if families == {np.datetime64}:
        return from_numpy(np.array(values, "M8"))
    if len(families) == 1 and None not in families:
        for kind in _INTEGER_TYPES if kinds == {int} else [None]:
            with contextlib.suppress(
                pa.ArrowInvalid, TypeError, NotImplementedError, OverflowError, UnicodeError
            ):
                array = pa.array(values, kind)
                if families == {datetime.datetime} and any(getattr(time, "nanosecond", 0) for time in values):
                    array = pa.array(values, pa.timestamp("ns", array.type.tz))
                return Column(array)
    texts = (text and text.encode(errors="backslashreplace") for text in map(value_text, values))
    return Column(pa.array(texts, pa.string()), untyped=families != {str})


def _without_numpy(value: object) -> object:
    if isinstance(value, np.floating):
        return float(value)
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "Mm" else value


def _from_lists(values: Sequence[Any], depth: int) -> Column:
    def elements_of(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value, key=str)  # a set's own order changes from run to run
        if isinstance(value, np.ndarray):
            return np.atleast_1d(value)
        return value if isinstance(value, LIST_VALUES) else () if value is None else (value,)

    if depth >= MOST_NESTING:
        raise LimitError(
            f"A cell holds lists nested more than {MOST_NESTING} deep, which is the limit. Flatten them."
        )
    lists = [elements_of(value) for value in values]
    if all(type(each) is np.ndarray and each.ndim == 1 and each.dtype == lists[0].dtype for each in lists):
        elements = from_numpy(np.concatenate(lists))
    else:
        elements = from_values(list(chain.from_iterable(lists)), depth + 1)
    return elements._replace(array=from_lengths(list(map(len, lists)), whole(elements.array)))
