"""Reading the parts of segments from the database, through the cache."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar, cast

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.index import cells, packing
from minicolumn.index.cache import Cache
from minicolumn.native.threads import Threads
from minicolumn.store import segments
from minicolumn.store.segments import Postings, Segment

_ENTRY_BYTES = 512  # of Python objects around a cached value, which outweigh those of a small segment


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)


class NotCachedError(Exception):
    """A loader that has no transaction needs the database."""


@dataclass
class Numbering:
    """Which row has each position of a segment."""

    rows: Integers  # by position, less the segment's first row
    runs: NDArray[np.int32] | None  # distinct row d is repeated at the positions from runs[d] to runs[d + 1]

    def distinct(self, positions: Integers) -> Integers:
        """Give the position of the distinct row that each of these is or repeats."""
        return positions if self.runs is None else self._distinct[positions].astype(np.int64)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + (0 if self.runs is None else self.runs.nbytes + 2 * len(self.rows))

    @cached_property
    def _distinct(self) -> NDArray[np.uint16]:
        assert self.runs is not None
        firsts = np.arange(len(self.runs) - 1, dtype=np.uint16)
        return np.concatenate([firsts, np.repeat(firsts, np.diff(self.runs))])


class Loader:
    """Reads within one transaction. Without one, it can give only what is cached."""

    def __init__(self, cache: Cache, threads: Threads, connection: sa.Connection | None) -> None:
        self.cache, self.threads, self._connection = cache, threads, connection

    @property
    def connection(self) -> sa.Connection:
        if self._connection is None:
            raise NotCachedError
        return self._connection

    def cached(self, segment: Segment, part: Hashable, load: Callable[[], Value]) -> Value:
        """Give something that follows from a segment alone, and call `load` only if it is not in the cache."""
        key = segment.meta.token, part
        if (value := cast("Value | None", self.cache.get(key))) is None:
            value = load()
            self.cache.put(key, value, value.nbytes + _ENTRY_BYTES)
        return value

    def blocks(self, segment: Segment, name: str, numbers: Iterable[int] = (0,)) -> list[bytes]:
        return segments.read_blocks(self.connection, segment.id, name, list(numbers))

    def postings(self, segment: Segment) -> Postings:
        return segments.read_postings(self.connection, segment)

    def numbering(self, segment: Segment) -> Numbering:
        def load() -> Numbering:
            distinct = segment.meta.distinct
            name, numbers = ("members", (0, 2)) if segment.meta.pages is None else ("rows", (0, 1))
            rows, *repeats = self.blocks(
                segment, name, numbers if distinct < segment.row_count else numbers[:1]
            )
            runs = None
            if repeats:
                runs = np.cumsum(np.append(distinct, packing.unpack(repeats[0]))).astype(np.int32)
            return Numbering(packing.unpack(rows)[0].astype(np.int64), runs)

        return self.cached(segment, "numbering", load)

    def page(self, segment: Segment, column: str, number: int) -> pa.DictionaryArray:
        """Give the cells of an id, label or kept column at `segment.page_rows(column)` consecutive positions."""

        def load() -> pa.DictionaryArray:
            pages, found = segment.meta.pages, None
            if pages is None:  # format 1 has all such columns in one block
                found = packing.unpack_texts(self.blocks(segment, "members", [1])[0]).get(column)
            elif column in pages:
                found = packing.unpack_texts(
                    self.blocks(segment, f"cells {list(pages).index(column)}", [number])[0]
                )[""]
            # A column that came to the index after this segment is all missing.
            return (
                pa.nulls(segment.row_count, pa.dictionary(pa.int32(), cells.TEXT)) if found is None else found
            )

        return self.cached(segment, ("page", column, number), load)
