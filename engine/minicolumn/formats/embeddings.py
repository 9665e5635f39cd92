"""Lists and tensors of one length, such as embeddings, as that many number columns: `emb.0`, `emb.1`, ..."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.formats.arrays import Column, from_matrix, is_list, to_numpy
from minicolumn.formats.conventions import Flaw, flawed
from minicolumn.formats.typed_columns import decoded


def _elements(lists: pa.Array) -> tuple[pa.Array, NDArray[np.intp]]:
    """Give the innermost elements of lists, and how many of them each row has."""
    ends = np.arange(len(lists) + 1)
    while is_list(lists.type):
        ends = np.append(0, np.cumsum(to_numpy(lists.value_lengths().fill_null(0))))[ends]
        lists = decoded(lists.flatten())
    return lists, np.diff(ends)


def common_length(sample: pa.Array) -> int:
    """Give the length of these lists if nearly all have the same one and they hold numbers, and otherwise 0."""
    elements, lengths = _elements(sample)
    kind = elements.type
    is_numeric = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    if not is_numeric or not lengths.any():
        return 0
    sizes, counts = np.unique(lengths[lengths > 0], return_counts=True)
    return int(sizes[counts.argmax()]) if 10 * counts.max() >= 9 * counts.sum() else 0


def element_names(name: str, length: int) -> list[str]:
    return [f"{name}.{place}" for place in range(length)]


def spread(lists: Column, length: int, places: Sequence[int]) -> tuple[list[Column], list[Flaw]]:
    """Give the columns at these places of the lists. A missing or empty list has missing cells."""
    elements, lengths = _elements(lists.array)
    fits = lengths == length
    problem = f"is not a list of {length:,} numbers, as the first cells of this column are"
    is_given = lengths > 0 if is_list(lists.array.type) else to_numpy(lists.array.is_valid())
    flaws = flawed(lists.array, is_given & ~fits, problem, ("Correct the cell",))
    if fits.all() and pa.types.is_primitive(elements.type) and not elements.null_count:
        return from_matrix(to_numpy(elements).reshape(-1, length), places), flaws
    starts = np.cumsum(lengths) - lengths
    return [
        Column(elements.take(pa.array(starts + place, mask=~fits)), lists.untyped) for place in places
    ], flaws
