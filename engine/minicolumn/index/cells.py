"""Cells in the forms that segments hold them: features as float64, and ids, labels and kept cells as text."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from minicolumn.arrays import Codes, Reals
from minicolumn.errors import InputError, Option
from minicolumn.formats.arrays import is_list, whole
from minicolumn.formats.value_text import TEXT as TEXT
from minicolumn.formats.value_text import array_text, is_missing, value_text

Cells: TypeAlias = pa.Array | pa.ChunkedArray

SEPARATOR = "\x1f"  # between the labels of one row
WIDE_INTEGER = pa.decimal256(76, 0)  # for integers that neither int64 nor uint64 holds
_HASH_BITS, _FINITE = ~np.array([1 << 62], np.uint64), np.array([1 << 61], np.uint64)
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMBERS = {kind.id for kind in (pa.float16(), pa.float32(), pa.float64(), pa.timestamp("s"))}
_SCALARS = (int, float, bytes, np.generic, Decimal, UUID, datetime.date, datetime.time, datetime.timedelta)


def kind_of(kind: pa.DataType) -> str | None:
    """Tell whether a feature is a "number" or "text", given the Arrow type that a reader gave it."""
    if kind.id in _NUMBERS:
        return "number"
    if is_list(kind):
        return kind_of(kind.value_type)
    return None if pa.types.is_null(kind) else "text"


def to_numbers(column: Cells) -> Reals:
    """Give a feature as float64: missing cells as NaN, dates as UTC seconds, and text as its hash."""
    kind = column.type
    if pa.types.is_floating(kind):
        return np.asarray(column.to_numpy(zero_copy_only=False), np.float64)
    if pa.types.is_null(kind):
        return np.full(len(column), np.nan)
    if pa.types.is_timestamp(kind):
        seconds, ticks = np.divmod(column.cast(pa.int64()).fill_null(0).to_numpy(), _TICKS[kind.unit])
        return np.where(np.asarray(column.is_valid()), seconds + ticks / _TICKS[kind.unit], np.nan)
    codes, texts = to_codes(column)
    return np.append(hash_texts(texts.cast(pa.large_binary()).to_pylist()), np.nan)[codes]


def hash_texts(texts: list[bytes]) -> Reals:
    """Give 62 bits of each text's hash as an ordinary finite number, so that kernels need no case for text."""
    bits = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(texts))
    return (bits & _HASH_BITS | _FINITE).view(np.float64)


def to_codes(column: Cells) -> tuple[Codes, pa.Array]:
    """Give each cell's place among the distinct texts, -1 where it is missing, and those texts."""
    encoded = whole(column)
    if not pa.types.is_dictionary(encoded.type):
        encoded = encoded.cast(TEXT).dictionary_encode()
    indices = encoded.indices.cast(pa.int32())
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), encoded.dictionary


def to_text(column: Cells, name: str) -> tuple[pa.Array, str | None]:
    """Give a column as it is stored, and the type that gives its values back: int, float, bool or text."""
    column = whole(column)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        raise InputError(
            f"The column {name!r} holds {kind} values, not numbers or text. Leave it out with ",
            Option("ignore", name),
            ".",
        )
    texts = array_text(column)
    if texts.null_count == len(texts):
        return texts, None
    if pa.types.is_integer(kind) or kind == WIDE_INTEGER:
        return texts, "int"
    return texts, "float" if pa.types.is_floating(kind) else "bool" if pa.types.is_boolean(kind) else "text"


def labels_to_text(column: Cells, name: str) -> tuple[pa.Array, str | None]:
    """Do what `to_text` does, and join a row's several labels."""
    column = whole(column)
    several = is_list(column.type)
    texts, kind = to_text(column.flatten() if several else column, name)
    if pc.any(pc.match_substring(texts, SEPARATOR)).as_py():
        raise InputError(f"A label in {name!r} contains the control character U+001F. Remove it.")
    return join_labels(column, texts) if several else texts, kind


def join_labels(lists: pa.Array, labels: pa.Array) -> pa.Array:
    """Deal labels out to rows as `lists` has them, and give each row's distinct ones as one text."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), labels).to_pylist()
    return pa.array([SEPARATOR.join(dict.fromkeys(filter(None, row))) or None for row in rows], TEXT)


def text_of(value: object) -> str:
    """Give an id, a label or a condition's value as it is stored, and refuse what could be none of them."""
    if isinstance(value, str):
        return value
    if isinstance(value, _SCALARS) and (text := value_text(value)) is not None:
        return text
    if isinstance(value, pa.Scalar):
        return text_of(value.as_py())
    raise InputError(f"{value!r:.60} is neither a number nor text.")


def id_key(value: object) -> bytes:
    """Give an id as the table of ids holds it. A missing one gives bytes that are no text, so it finds nothing."""
    return b"\xff" if is_missing(value) else text_of(value).encode(errors="surrogatepass")


def from_text(text: str | None, kind: str | None) -> str | float | None:
    """Give back the value that went in. Text that was never such a value stays text."""
    if text is None or kind in (None, "text"):
        return text
    if kind == "bool":
        return {"true": True, "false": False}.get(text, text)
    try:
        value = int(text) if kind == "int" else float(text)
    except ValueError:
        return text
    return value if text in (str(value), str(value).removesuffix(".0")) or text_of(value) == text else text


def to_array(values: Sequence[object]) -> NDArray[Any]:
    """Give values in their own NumPy type if they share one, and otherwise as objects."""
    if len(types := set(map(type, values))) == 1 and (kind := types.pop()) in (int, float, bool):
        with suppress(OverflowError):
            return np.array(values, np.int64 if kind is int else kind)
    return np.fromiter(values, object, len(values))
