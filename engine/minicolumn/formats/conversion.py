"""From a column as its format gives it to the column that was asked for."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import LimitError
from minicolumn.formats import notation, text_columns, typed_columns
from minicolumn.formats.arrays import Column, blank_out, from_lengths, is_list, to_mask, to_numpy
from minicolumn.formats.base import NUMERIC, Want
from minicolumn.formats.conventions import IGNORE, Conventions, Converted, flawed, without
from minicolumn.limits import MOST_CELL_BYTES

_NO_FEATURE = (
    "is a list, and only lists of numbers that all have one length can be features",
    ("Use ", IGNORE, ", or index the lists as sets"),
)
_TOO_LONG = f"is longer than the limit of {MOST_CELL_BYTES:,} bytes", ("Shorten it, or use ", IGNORE)


def convert(column: Column, want: Want, conventions: Conventions) -> Converted:
    """Convert a column of single cells."""
    if column.checked:
        return Converted(conventions.without_missing_numbers(column.array))
    if want != "id":
        return _convert(column, want, conventions, notation.MISSING)
    ids = _convert(column, "verbatim", conventions, notation.MISSING)
    ids.flaws += flawed(ids.array, to_mask(ids.array.is_null()), "is empty", ("Give each row an id",))
    return ids


def convert_lists(column: Column, want: Want, conventions: Conventions) -> Converted:
    """Convert the elements of lists, and leave out the missing ones."""
    array = (
        column.array if is_list(column.array.type) else from_lengths([1] * len(column.array), column.array)
    )
    owners = np.repeat(np.arange(len(array)), to_numpy(array.value_lengths().fill_null(0)))
    cells = Column(typed_columns.decoded(array.flatten()), column.untyped)
    if is_list(cells.array.type):
        inner = convert_lists(cells, want, conventions)
    else:
        inner = _convert(cells, want, conventions, frozenset())  # "NA" and "None" are tokens like any other
    elements = typed_columns.without_nan(inner.array)
    if want != "verbatim" and pa.types.is_float32(elements.type):
        elements = elements.cast(pa.float64())
    kept = owners[to_mask(elements.is_valid())] if elements.null_count else owners
    lists = from_lengths(np.bincount(kept, minlength=len(array)), elements.drop_null())
    return Converted(lists, [replace(flaw, rows=owners[flaw.rows]) for flaw in inner.flaws])


def _convert(
    column: Column, want: Want, conventions: Conventions, missing_words: frozenset[str]
) -> Converted:
    array = column.array
    if want == "verbatim" and not pa.types.is_string(array.type):
        return Converted(typed_columns.without_nan(array))
    if array.null_count == len(array):
        return Converted(
            pa.nulls(len(array), {"number": pa.float64(), "infer": pa.null()}.get(want, pa.string()))
        )
    if is_list(array.type):
        return Converted(array, flawed(array, to_mask(array.is_valid()), *_NO_FEATURE, rejectable=False))
    is_numeric = want in NUMERIC
    converted = typed_columns.as_numbers(array, conventions, infer=want == "infer") if is_numeric else None
    if converted is None:
        texts, flaws = typed_columns.as_text(array), []
        if texts.nbytes > MOST_CELL_BYTES:
            is_long = to_numpy(pc.binary_length(texts)) > MOST_CELL_BYTES
            texts, flaws = blank_out(texts, is_long), flawed(texts, is_long, *_TOO_LONG, LimitError)
        converted = _convert_text(Column(texts, column.untyped), want, conventions, missing_words)
        converted.flaws += flaws
    return Converted(conventions.without_missing_numbers(converted.array), converted.flaws)


def _trimmed(texts: pa.Array) -> pa.Array:
    # One look at all bytes is far quicker than one at each cell. As signed bytes, those beyond ASCII are negative.
    may_be_padded = np.frombuffer(texts.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" ")
    return pc.utf8_trim_whitespace(texts) if may_be_padded else texts


def _convert_text(
    column: Column, want: Want, conventions: Conventions, missing_words: frozenset[str]
) -> Converted:
    texts, untyped = column.array, column.untyped
    if untyped or want == "number":
        texts = _trimmed(texts)
    numbers = None
    if want == "number" or (want == "infer" and untyped):
        numbers = text_columns.read_numbers(texts, conventions, infer=want == "infer")
    elif want == "infer" and texts.null_count < len(texts):
        numbers = text_columns.read_typed_strings(texts, conventions)
    if numbers is not None:
        return numbers
    absent = frozenset(["", "\\N"] if untyped else [])  # \N is how databases write NULL
    if want != "verbatim":
        absent = absent.union(conventions.options.missing, missing_words if untyped else ())
    return Converted(without(texts, absent) if absent else texts)
