"""Cells in the forms that segments hold them: features as float64, and ids, labels and kept cells as text."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.formats.arrays import is_list, spell, whole

TEXT = pa.large_string()
SEPARATOR = "\x1f"  # between the labels of one row
ARROW_TYPES = {"text": TEXT, "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def kind_of(kind: Any) -> str | None:
    """What a feature is, given the Arrow type that a reader gave it."""
    if is_list(kind):
        return kind_of(kind.value_type)
    if pa.types.is_null(kind):
        return None
    return "number" if pa.types.is_floating(kind) or pa.types.is_timestamp(kind) else "text"


def to_numbers(column: Any) -> NDArray[np.float64]:
    """A feature as float64: missing cells as NaN, dates as UTC seconds, and text as its hash."""
    kind = column.type
    if kind == ARROW_TYPES["float"]:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_null(kind):
        return np.full(len(column), np.nan)
    if pa.types.is_timestamp(kind):
        seconds, ticks = np.divmod(column.cast(pa.int64()).fill_null(0).to_numpy(), _TICKS[kind.unit])
        return np.where(np.asarray(column.is_valid()), seconds + ticks / _TICKS[kind.unit], np.nan)
    codes, texts = to_codes(column)
    return np.append(hash_texts(texts.cast(pa.large_binary()).to_pylist()), np.nan)[codes]


def hash_texts(texts: list[bytes]) -> NDArray[np.float64]:
    """62 bits of hash, as ordinary finite numbers, so that the kernels need no case for text."""
    bits = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(texts))
    return (bits & ~np.uint64(1 << 62) | np.uint64(1 << 61)).view(np.float64)


def to_codes(column: Any) -> tuple[NDArray[np.int32], Any]:
    """Each cell's place among the distinct texts, -1 where it is missing, and those texts."""
    encoded = whole(column)
    if not pa.types.is_dictionary(encoded.type):
        encoded = encoded.cast(TEXT).dictionary_encode()
    indices = encoded.indices.cast(pa.int32())
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), encoded.dictionary


def to_text(column: Any, name: str) -> tuple[Any, str | None]:
    """A column as text in which equal values look alike, and the type that gives the values back."""
    column = whole(column)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_floating(kind):
        numbers = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        integral = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(integral, numbers, 0).astype(np.int64)).cast(TEXT)
        return pc.if_else(integral, integers, pa.array(numbers, mask=np.isnan(numbers)).cast(TEXT)), "float"
    try:
        texts = column.cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"The column {name!r} holds {kind} values, not numbers or text. Use --ignore."
        ) from error
    if texts.null_count == len(texts):
        return texts, None
    if pa.types.is_integer(kind):
        return texts, "int"
    if pa.types.is_timestamp(kind):
        # One spelling for a moment, whether it came in seconds or nanoseconds.
        texts = pc.replace_substring_regex(texts, r"(?:(\.\d*[1-9])|\.)0*([-+Z]|$)", r"\1\2")
    return texts, "bool" if pa.types.is_boolean(kind) else "text"


def exceeds_int64(column: Any) -> bool:
    values = whole(column).flatten() if is_list(column.type) else column
    return bool(pa.types.is_uint64(values.type) and (pc.max(values).as_py() or 0) >= 2**63)


def labels_to_text(column: Any, name: str) -> tuple[Any, str | None]:
    """Like `to_text`, with a row's several labels joined."""
    column = whole(column)
    several = is_list(column.type)
    texts, kind = to_text(column.flatten() if several else column, name)
    if pc.any(pc.match_substring(texts, SEPARATOR)).as_py():
        raise InputError(f"A label in {name!r} contains the control character U+001F. Remove it.")
    if not several:
        return texts, kind
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    rows = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), texts).to_pylist()
    joined = [SEPARATOR.join(dict.fromkeys(filter(None, row))) or None for row in rows]
    return pa.array(joined, TEXT), kind


def text_of(value: Any) -> str:
    """One value as `to_text` writes it."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer | bytes | UUID):
        return str(spell(value))
    if isinstance(value, float) and (
        1e-4 <= abs(value) < 1e9 or value == 0
    ):  # where Python spells as Arrow does
        return str(spell(float(value)))
    if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] not in _TICKS:
        value = value.astype("datetime64[s]")
    try:
        return str(to_text(pa.array([value]), "")[0][0].as_py())
    except (pa.ArrowException, InputError) as error:
        raise InputError(f"{value!r:.60} is neither a number nor text.") from error


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def id_key(value: Any) -> bytes:
    """An id as the table of ids holds it. A missing one gives bytes that are no text, and so finds nothing."""
    return b"\xff" if is_missing(value) else text_of(value).encode(errors="surrogatepass")


def from_text(text: str | None, kind: str | None) -> Any:
    """The value that went in. Text that was never such a value stays text."""
    if text is None or kind in (None, "text"):
        return text
    if kind == "bool":
        return {"true": True, "false": False}.get(text, text)
    try:
        value = int(text) if kind == "int" else float(text)
    except ValueError:
        return text
    return value if text in (str(value), str(value).removesuffix(".0")) or text_of(value) == text else text


def to_array(values: list[Any]) -> NDArray[Any]:
    """Values in their own NumPy type if they share one, else as objects."""
    if len(types := set(map(type, values))) == 1 and (kind := types.pop()) in (int, float, bool):
        with suppress(OverflowError):
            return np.array(values, np.int64 if kind is int else kind)
    return np.fromiter(values, object, len(values))
