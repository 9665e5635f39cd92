"""The one way from a value to text, in which equal values look alike: 1 and 1.0 are both "1".

Ids, labels and kept cells are stored and looked up in this spelling, so it is part of the stored format.
"""

import datetime
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_HAVE_NAN = (float, np.floating, np.datetime64, np.timedelta64)
_SPARE_ZEROS = r"(?:(\.\d*[1-9])|\.)0*([-+Z]|$)"  # at the end of a time's fraction of a second


def is_missing(value: object) -> bool:
    """Tell whether a value is None, NaN, or one of the missing values of NumPy and pandas."""
    if isinstance(value, _HAVE_NAN):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def value_text(value: object) -> str | None:
    """Give one Python or NumPy value as text, or None if it is missing."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return _float_text(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _microseconds_text(value)
    if isinstance(value, datetime.datetime | datetime.time | np.datetime64):
        return str(array_text(_time_array(value))[0].as_py())
    return str(value)


def array_text(array: pa.Array) -> pa.Array:
    """Give an Arrow array as large strings, with nulls for its missing cells."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return array_text(array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        return _floats_text(array.cast(pa.float64()))
    if pa.types.is_timestamp(kind):
        # A moment has one spelling, whether it came in seconds or in nanoseconds.
        return pc.replace_substring_regex(array.cast(TEXT), _SPARE_ZEROS, r"\1\2")
    if not isinstance(kind, pa.BaseExtensionType):
        try:
            return array.cast(TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # Arrow has no text for records, nor for bytes that are not UTF-8
    return pa.array([value_text(value) for value in array.to_pylist()], TEXT)


def _float_text(number: float) -> str:
    if number.is_integer() and abs(number) < 2.0**63:
        return str(int(number))
    if 1e-4 <= abs(number) < 1e9:  # here Python spells as Arrow does, and far more quickly
        return repr(number)
    return str(_wrapped(pa.float64(), np.array([number])).cast(TEXT)[0].as_py())


def _floats_text(array: pa.Array) -> pa.Array:
    fits = pc.less(pc.abs(array), _wrapped(pa.float64(), np.array([2.0**63]))[0])
    is_whole = pc.and_(fits, pc.equal(pc.floor(array), array))
    integers = array.cast(pa.int64(), safe=False).cast(TEXT)
    if pc.all(is_whole).as_py():
        return integers
    others = pc.if_else(pc.is_nan(array), pa.nulls(len(array), TEXT), array.cast(TEXT))
    return pc.if_else(is_whole, integers, others)


def _wrapped(kind: pa.DataType, values: np.ndarray) -> pa.Array:
    """Wrap values without `pa.array`, which would import pandas."""
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _time_array(value: datetime.datetime | datetime.time | np.datetime64) -> pa.Array:
    if isinstance(value, np.datetime64):
        unit = "ns" if np.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as") else "us"
        return _wrapped(pa.timestamp(unit), np.array([value], f"datetime64[{unit}]").view(np.int64))
    array = pa.array([value])
    # Arrow would cut a pandas Timestamp down to microseconds.
    return pa.array([value], pa.timestamp("ns", array.type.tz)) if getattr(value, "nanosecond", 0) else array


def _microseconds_text(value: datetime.timedelta | np.timedelta64) -> str:
    exact = value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)
    whole, rest = divmod(exact, np.timedelta64(1, "us"))
    return str(int(whole) + Decimal(int(rest // np.timedelta64(1, "ns"))) / 1000)
