"""Many sets as flat arrays."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arrays import Codes, Flags, Integers, Reals
from minicolumn.errors import InputError, LimitError
from minicolumn.formats.arrays import is_list, whole
from minicolumn.index import cells
from minicolumn.limits import MOST_ELEMENTS
from minicolumn.ragged import places_of, starts_of
from minicolumn.sets.kernels.postings import mark_firsts

Item = TypeVar("Item", bound=np.generic)

_SAMPLE = 4096


def sorted_within(codes: Codes, starts: Integers) -> Codes:
    """Give each set's codes in rising order."""
    keys = np.repeat(np.arange(len(starts) - 1) << 32, np.diff(starts))
    keys |= codes
    keys.sort()
    return keys.astype(np.int32)


def list_lengths(column: pa.Array | pa.ChunkedArray) -> Integers:
    """Give the length of each list, which must be within the limit. A missing list is empty."""
    if not is_list(column.type):
        return np.zeros(len(column), np.int64)
    if is_list(column.type.value_type):
        raise InputError("A set holds lists. Its elements must be numbers or text, so flatten it.")
    lengths = np.asarray(pc.list_value_length(column).fill_null(0), np.int64)
    if (longest := lengths.max(initial=0)) > MOST_ELEMENTS:
        raise LimitError(f"A set has {longest:,} elements; the limit is {MOST_ELEMENTS:,}. Split it.")
    return lengths


@dataclass
class Elements:
    """Set s is `values[codes[starts[s] : starts[s + 1]]]`, in the order that it was given in."""

    starts: Integers
    codes: Codes
    values: Reals  # distinct and rising; hashes where the elements are text
    texts: pa.Array | None  # the token of each value, or None for numbers

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Elements":
        """Read an Arrow column of lists. Missing elements are dropped, and so is repeated text."""
        column = whole(column)
        starts = starts_of(list_lengths(column))
        if cells.kind_of(column.type) is None or column.flatten().null_count == starts[-1]:
            return cls(np.zeros_like(starts), np.empty(0, np.int32), np.empty(0), None)
        if cells.kind_of(column.type) == "number":
            numbers = cells.to_numbers(column.flatten()) + 0.0  # -0.0 is 0.0
            numbers, starts = _keep(numbers, starts, numbers == numbers)
            return cls(starts, *_code_numbers(numbers), None)
        codes, texts = cells.to_codes(column.flatten().cast(cells.TEXT))
        codes, starts = _keep(codes, starts, codes >= 0)
        firsts = np.empty(len(codes), np.bool_)
        mark_firsts(np.require(codes, requirements="W"), starts, np.full(len(texts), -1), firsts)
        codes, starts = _keep(codes, starts, firsts)
        hashes = cells.hash_texts(texts.cast(pa.large_binary()).to_pylist())
        order = np.argsort(hashes)
        return cls(starts, _ranks(order).take(codes), hashes[order], texts.take(order))

    def first_equal(self, labels: Codes) -> Integers:
        """Give for each set the first with the same label and the same elements in the same order."""
        buffers = [None, pa.py_buffer(self.starts * self.codes.itemsize), pa.py_buffer(self.codes)]
        contents = pa.Array.from_buffers(pa.large_binary(), len(labels), buffers).dictionary_encode().indices
        keys = np.asarray(contents, np.int64) << 32 | labels + 1
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return firsts[groups]

    def take(self, sets: Integers) -> "Elements":
        places, starts = places_of(self.starts, sets)
        return Elements(starts, self.codes[places], self.values, self.texts)


def _keep(items: NDArray[Item], starts: Integers, kept: Flags) -> tuple[NDArray[Item], Integers]:
    """Give the flagged items, and where each set starts among them."""
    return (items, starts) if kept.all() else (items[kept], starts_of(kept)[starts])


def _ranks(order: Integers) -> Codes:
    """Give the place that each item takes in this order."""
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return ranks


def _code_numbers(numbers: Reals) -> tuple[Codes, Reals]:
    """Give each number's code, and the distinct values in rising order."""
    # Hashing is quicker than sorting while the distinct values fit a cache, which a sample's repeats show.
    sample = numbers[:: 1 + len(numbers) // _SAMPLE]
    if len(numbers) < _SAMPLE or len(np.unique(sample)) > 0.99 * len(sample):
        values, codes = np.unique(numbers, return_inverse=True)
        return codes.astype(np.int32), values
    encoded = pa.array(numbers).dictionary_encode()
    values = encoded.dictionary.to_numpy()
    order = np.argsort(values)
    return _ranks(order).take(encoded.indices.to_numpy()), values[order]
