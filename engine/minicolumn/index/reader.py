"""One committed state of an index, and reading from its segments through the cache."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from minicolumn.index import cells, packing
from minicolumn.index.cache import Cache
from minicolumn.index.codec import Layout, Positions
from minicolumn.index.schema import Schema
from minicolumn.native.threads import Threads
from minicolumn.store import ids, segments
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.segments import SegmentRecord

Value = TypeVar("Value")

_ENTRY_BYTES = 512  # of Python objects around a cached value, which outweigh those of a small segment


class NotCachedError(Exception):
    """A view that has no transaction needs the database."""


@dataclass
class Snapshot:
    record: IndexRecord
    layout: Layout
    segments: list[SegmentRecord]  # by row number
    memo: dict[Hashable, Any] = field(default_factory=dict)  # small things derived from this state

    @property
    def schema(self) -> Schema:
        return self.layout.schema


@dataclass
class Members:
    """What a segment knows of each row, by position."""

    rows: Positions  # less the segment's first row
    runs: NDArray[np.int32] | None
    columns: dict[str, Any]  # ids, labels and kept cells, as dictionary arrays

    @cached_property
    def patterns(self) -> Positions:
        if self.runs is None:
            return np.arange(len(self.rows))
        firsts = np.arange(len(self.runs) - 1)
        return np.concatenate([firsts, np.repeat(firsts, np.diff(self.runs))])

    def column(self, name: str) -> Any:
        """A column that came to the index after this segment is all missing."""
        found = self.columns.get(name)
        return pa.nulls(len(self.rows), pa.dictionary(pa.int32(), cells.TEXT)) if found is None else found

    @property
    def nbytes(self) -> int:
        return 3 * self.rows.nbytes + sum(int(column.nbytes) for column in self.columns.values())


def token(segment: SegmentRecord) -> str:
    """What the cache knows a segment by. Its id could come again after a rollback or a restore."""
    return str(segment.layout["token"])


def live_positions(segment: SegmentRecord) -> Positions:
    return np.asarray(segment.live.to_array(), np.int64)


class View:
    def __init__(
        self, snapshot: Snapshot, cache: Cache, threads: Threads, connection: sa.Connection | None
    ) -> None:
        self.snapshot, self.cache, self.threads = snapshot, cache, threads
        self._connection = connection

    @property
    def connection(self) -> sa.Connection:
        if self._connection is None:
            raise NotCachedError
        return self._connection

    def cached(self, segment: SegmentRecord, part: Hashable, load: Callable[[], Value]) -> Value:
        """`load` gives something with `nbytes`."""
        value: Any = self.cache.get((token(segment), part))
        if value is None:
            value = load()
            self.cache.put((token(segment), part), value, value.nbytes + _ENTRY_BYTES)
        return value  # type: ignore[no-any-return]

    def blocks(self, segment: SegmentRecord, name: str, numbers: Iterable[int] = (0,)) -> list[bytes]:
        return segments.read_blocks(self.connection, segment.id, name, list(numbers))

    def members(self, segment: SegmentRecord) -> Members:
        def load() -> Members:
            patterns = segment.layout["patterns"]
            numbers = range(3 if patterns < segment.row_count else 2)
            rows, columns, *repeats = self.blocks(segment, "members", numbers)
            runs = None
            if repeats:
                runs = np.cumsum(np.append(patterns, packing.unpack(repeats[0]))).astype(np.int32)
            return Members(packing.unpack(rows)[0].astype(np.int64), runs, packing.unpack_texts(columns))

        return self.cached(segment, "members", load)

    def table(self, segment: SegmentRecord, positions: Positions, names: Sequence[str] | None = None) -> Any:
        """Stored rows in the form that they were built from: all columns, or the named ones."""
        schema, members = self.snapshot.schema, self.members(segment)
        names = [*schema.features, *schema.carried] if names is None else names
        columns = {
            name: members.column(name).take(positions).cast(cells.TEXT)
            for name in names
            if name in schema.carried
        }
        if features := [name for name in names if name not in columns]:
            decoded = self.snapshot.layout.decode(self, segment, members.patterns[positions], features)
            columns.update(zip(features, decoded, strict=True))
        return pa.Table.from_arrays([columns[name] for name in names], list(names))

    def in_row_order(self, segment: SegmentRecord, positions: Positions) -> tuple[Positions, Positions]:
        """The positions sorted by row number, and those numbers."""
        rows = self.members(segment).rows[positions]
        order = np.argsort(rows)
        return positions[order], rows[order] + segment.first_row

    def row_numbers(self, keys: Iterable[Any]) -> Positions:
        """The row that each id stands for, or -1. The row may be deleted."""
        encoded = [cells.id_key(key) for key in keys]
        if self.snapshot.schema.roles.id is None:
            return np.array(
                [int(key) if key.isdigit() and len(key) < 19 else -1 for key in encoded], np.int64
            )
        found = ids.find(self.connection, self.snapshot.record.id, encoded)
        return np.array([found.get(key, -1) for key in encoded], np.int64)

    def locate(self, rows: Positions) -> Iterator[tuple[SegmentRecord, Positions]]:
        """The live ones among some row numbers, segment by segment."""
        rows, stored = np.unique(rows), list(self.snapshot.segments)
        firsts = [segment.first_row for segment in stored]
        start = int(np.searchsorted(rows, firsts[0])) if stored else len(rows)
        while start < len(rows):
            number = bisect_right(firsts, rows[start]) - 1
            end = int(np.searchsorted(rows, firsts[number + 1])) if number + 1 < len(stored) else len(rows)
            segment, live = stored[number], live_positions(stored[number])
            positions = live[np.isin(self.members(segment).rows[live], rows[start:end] - segment.first_row)]
            if len(positions):
                yield segment, positions
            start = end
