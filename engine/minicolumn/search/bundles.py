"""Segments in memory together, in the form that a kernel searches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags
from minicolumn.index.cache import Key
from minicolumn.index.loader import Loader
from minicolumn.index.reader import Reader
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.store.segments import Segment

SEARCH_PART = "search"  # what the cache calls a loaded segment
_MASK_BYTES = 64  # masks are read in whole vectors


class Loaded(Protocol):
    """A segment in the form that a kernel searches. It owns the arrays whose addresses it gives."""

    fields: dict[str, Any]  # numbers and addresses for its record in a bundle's table


class SegmentForm(ABC):
    """Loads segments for one kind's kernel."""

    record_type: ClassVar[np.dtype[np.void]]  # starts with `top_k.MEMBER_FIELDS`

    @abstractmethod
    def size(self, segment: Segment) -> int:
        """Tell how many bytes a segment takes once it is loaded."""

    @abstractmethod
    def fetch(self, loader: Loader, segment: Segment) -> Callable[[], Loaded]:
        """Read a segment, and give the function that decodes it, which may run on any thread."""

    def made(self, loaded: object) -> bool:
        """Tell whether a segment in the cache has this form."""
        return loaded is not None

    def smaller(self) -> "SegmentForm | None":
        """Give the form to fall back on where this one does not fit the budget."""
        return None


class Share(NamedTuple):
    """One of several workers' parts of the segments."""

    number: int = 0
    of: int = 1


ALL_SEGMENTS = Share()


@dataclass
class Masks:
    """Which of a segment's rows a search may find. It owns the arrays whose addresses it gives."""

    fields: dict[str, int]
    arrays: tuple[NDArray[Any] | None, ...]
    nbytes: int
    is_empty: bool

    def searchable(self, distinct: int) -> Flags:
        """Tell for each distinct row whether it or any of its repeats may be found."""
        return np.unpackbits(
            cast(NDArray[np.uint8], self.arrays[-1]), count=distinct, bitorder="little"
        ).view(bool)


@dataclass
class Bundle:
    """Segments that one call of a kernel searches."""

    table: NDArray[np.void]  # a record for each, of the form's `record_type`
    segments: list[Segment]
    loaded: list[Any]  # what the form's `fetch` decoded
    masks: list[Masks]
    kept: bool  # whether the segments stay in the cache afterwards
    parts: int = 0  # for the measure's own note on how much of them it has loaded

    def keys(self) -> list[Key]:
        """Give what the cache calls its segments."""
        return list(map(_key, self.segments))


@dataclass(frozen=True)
class Bundler:
    """Bundles segments, which it knows by their places in the snapshot."""

    reader: Reader
    form: SegmentForm
    conditions: tuple[Condition, ...]

    def is_at_hand(self, number: int) -> bool:
        """Tell whether a segment is in memory, or is known to have no row that meets the conditions."""
        segment, cache = self.reader.segments[number], self.reader.loader.cache
        masks = cache.get((segment.meta.token, _masks_part(segment, self.conditions)))
        return self.form.made(cache.get(_key(segment))) or (isinstance(masks, Masks) and masks.is_empty)

    def bundle(self, numbers: Sequence[int], keep: bool) -> Bundle:
        """Bundle those of some segments that have rows to find. With `keep`, they stay in the cache."""
        form, loader, stored = self.form, self.reader.loader, self.reader.segments
        masks = {number: _masks(self.reader, stored[number], self.conditions) for number in numbers}
        masks = {number: mask for number, mask in masks.items() if not mask.is_empty}
        loaded = {number: cast(Loaded, loader.cache.get(_key(stored[number]))) for number in masks}
        absent = [number for number in masks if not form.made(loaded[number])]
        decoders = (form.fetch(loader, stored[number]) for number in absent)
        for number, decoded in zip(
            absent, loader.threads.map(lambda decode: decode(), decoders), strict=True
        ):
            loaded[number] = decoded
            if keep:
                loader.cache.put(_key(stored[number]), decoded, form.size(stored[number]))
        records = [
            {"number": number, "first_row": stored[number].first_row}
            | masks[number].fields
            | loaded[number].fields
            for number in masks
        ]
        names = form.record_type.names or ()
        table = np.array(
            [tuple(record.get(name, 0) for name in names) for record in records], form.record_type
        )
        return Bundle(
            table, [stored[number] for number in masks], list(loaded.values()), list(masks.values()), keep
        )


def _key(segment: Segment) -> Key:
    return segment.meta.token, SEARCH_PART


def _masks_part(segment: Segment, conditions: tuple[Condition, ...]) -> Hashable:
    return "masks", segment.live_digest, *(condition.digest for condition in conditions)


def _masks(reader: Reader, segment: Segment, conditions: tuple[Condition, ...]) -> Masks:
    def make() -> Masks:
        allowed = filters.passing(reader, segment, conditions)
        if not allowed.any():
            return Masks({}, (), 0, is_empty=True)
        numbering, distinct = reader.loader.numbering(segment), segment.meta.distinct
        # A distinct row is searched if it or any of its repeats is allowed.
        searchable = allowed[:distinct].copy()
        searchable[numbering.distinct(distinct + np.flatnonzero(allowed[distinct:]))] = True
        arrays = {
            "rows": numbering.rows,
            "runs": numbering.runs,
            "allowed": _packed(allowed),
            "searchable": _packed(searchable),
        }
        fields = {name: 0 if array is None else array.ctypes.data for name, array in arrays.items()}
        return Masks(fields | {"patterns": distinct}, tuple(arrays.values()), segment.row_count // 4, False)

    return reader.loader.cached(segment, _masks_part(segment, conditions), make)


def _packed(flags: Flags) -> NDArray[np.uint8]:
    bits = np.zeros(-(-len(flags) // (8 * _MASK_BYTES)) * _MASK_BYTES, np.uint8)
    bits[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return bits
