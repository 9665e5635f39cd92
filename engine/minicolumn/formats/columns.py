"""What converting one column takes and gives."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.formats.arrays import Mask, blank_out, from_strings, to_mask, to_numpy
from minicolumn.formats.spelling import PLAIN_NUMBER
from minicolumn.read_options import ReadOptions

TIMESTAMP = pa.timestamp("us", "UTC")


def shown(cell: object) -> str:
    """A cell for a message: short, quoted and free of control characters."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass
class Flaw:
    """Cells of a column that cannot be read as wanted."""

    rows: NDArray[np.intp]
    reason: Callable[[int], str]  # of one of these rows
    fix: str  # "{column}" stands for the column's name
    not_a_number: bool = False
    rejectable: bool = True  # False where the doubt is about the column, and leaving rows out is no answer


@dataclass
class Converted:
    array: pa.Array
    flaws: list[Flaw] = field(default_factory=list)


class Conventions:
    """The flags, and what cells have settled that the flags left open."""

    def __init__(self, options: ReadOptions, choices: Mapping[str, Any]) -> None:
        self.options = options
        self.choices = dict(choices)

    @property
    def decimal(self) -> str | None:
        return self.options.decimal or self.choices.get("decimal")

    @property
    def dates(self) -> str | None:
        return self.options.dates or self.choices.get("dates")

    @functools.cached_property
    def missing_numbers(self) -> list[float]:
        """So that --missing -999 also covers -999.0, and typed sources."""
        spellings = (spelling.replace(",", ".") for spelling in self.options.missing)
        return [float(spelling) for spelling in spellings if PLAIN_NUMBER["."].fullmatch(spelling)]

    def without_missing_numbers(self, numbers: pa.Array) -> pa.Array:
        if not self.missing_numbers:
            return numbers
        return blank_out(numbers, np.isin(to_numpy(numbers, np.float64), self.missing_numbers))


@functools.lru_cache(maxsize=16)
def _value_set(spellings: frozenset[str]) -> pa.Array:
    return from_strings(sorted(spellings))


def without(texts: pa.Array, spellings: frozenset[str]) -> pa.Array:
    """The strings with nulls in place of these."""
    return blank_out(texts, to_mask(pc.is_in(texts, value_set=_value_set(spellings))))


def matching(texts: pa.Array, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(texts, pattern))


def may_contain(texts: pa.Array, character: str) -> bool:
    """A quick look at the bytes behind the strings, which may hold more than these."""
    data = texts.buffers()[2]
    return data is not None and bool((np.frombuffer(data, np.uint8) == ord(character)).any())


def present_numbers(numbers: pa.Array) -> NDArray[np.float64]:
    """A float64 array with NaN for null."""
    values = to_numpy(numbers, np.float64)
    return np.where(to_mask(numbers.is_valid()), values, np.nan) if numbers.null_count else values


def magnitude(values: NDArray[np.float64]) -> Any:
    """The greatest absolute value along the last axis, or NaN where every value is NaN."""
    return np.maximum(np.fmax.reduce(values, -1, initial=np.nan), -np.fmin.reduce(values, -1, initial=np.nan))


def has_fractions(values: NDArray[np.float64]) -> Any:
    """Whether any value along the last axis is not whole."""
    found = np.zeros(values.shape[:-1], bool)
    step = max(32, 2**15 // max(found.size, 1))  # in parts that stay in the cache
    for start in range(0, values.shape[-1], step):
        part = values[..., start : start + step]
        found |= (part > np.floor(part)).any(axis=-1)
        if found.all():
            break
    return found
