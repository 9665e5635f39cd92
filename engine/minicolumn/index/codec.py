"""What a kind of pattern supplies to be kept in segments, and the building of a segment from it."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.errors import InputError, LimitError
from minicolumn.index import cells, packing
from minicolumn.index.schema import Schema
from minicolumn.ingest.learner import StaleError
from minicolumn.limits import MOST_ID_BYTES
from minicolumn.store import segments
from minicolumn.store.segments import Postings, SegmentRecord

if TYPE_CHECKING:
    from minicolumn.index.reader import View

Positions = NDArray[np.int64]

SEGMENT_ROWS = 65_536  # positions must fit one roaring container


@dataclass
class Encoded:
    """A segment's rows in their positions: first one row of each stored pattern, then any rows that repeat one."""

    order: Positions  # the input row at each position
    runs: Positions | None  # pattern p is repeated at positions runs[p] to runs[p + 1], by rising row number
    postings: Postings
    blocks: dict[str, list[bytes]]
    notes: dict[str, Any]  # JSON for the segment's `layout`
    digest: Any = None  # for `Statistics.add`


def with_repeats(placed: Positions, leaders: Positions) -> tuple[Positions, Positions | None]:
    """`Encoded.order` and `Encoded.runs`, given each row's first equal row, and those firsts by position."""
    repeats = np.flatnonzero(leaders != np.arange(len(leaders)))
    if not len(repeats):
        return placed, None
    position = np.empty(len(leaders), np.uint16)
    position[placed] = np.arange(len(placed))
    patterns = position[leaders[repeats]]
    runs = np.cumsum(np.append(len(placed), np.bincount(patterns, minlength=len(placed))))
    return np.concatenate([placed, repeats[np.argsort(patterns, kind="stable")]]), runs


class Statistics:
    """Whatever a kind derives from all live rows. It hears of each change within one transaction."""

    def add(self, digest: Any) -> None:
        pass

    def remove(self, segment: SegmentRecord, positions: Positions) -> None:
        pass

    def save(self, rebuild: bool) -> None:
        pass

    def problems(self) -> Iterator[str]:
        return iter(())


class Layout(ABC):
    """Picklable and free of any database, so that any process can build a segment."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @property
    def capacity(self) -> int:
        """The most rows that a new segment takes."""
        return SEGMENT_ROWS

    def pieces(self, rows: Any) -> Iterator[Any]:
        """Cut a table into those that one segment each takes."""
        return (rows.slice(first, self.capacity) for first in range(0, len(rows), self.capacity))

    def fill(self, segment: SegmentRecord) -> tuple[int, int]:
        """How much of the capacity a segment's stored rows take, and its live rows."""
        return segment.row_count, len(segment.live)

    @abstractmethod
    def encode(self, rows: Any, labels: NDArray[np.int32]) -> Encoded:
        """Index a table's features. Only rows with equal label codes may share a pattern."""

    @abstractmethod
    def decode(
        self, view: "View", segment: SegmentRecord, patterns: Positions, names: Sequence[str]
    ) -> list[Any]:
        """The named features of some stored patterns, as Arrow arrays."""

    @abstractmethod
    def problems(self, view: "View", segment: SegmentRecord) -> Iterator[str]:
        """Where the postings, and all else derived from the values, disagree with them."""

    def statistics(self, view: "View") -> Statistics:
        return Statistics()


@dataclass
class Built:
    """A segment with row numbers of its own, which gets its place in the index when it is committed."""

    encoded: Encoded
    rows: Positions  # by position
    ids: list[bytes] | None  # in input order
    staged: SegmentRecord | None = None  # set once its postings and blocks are in the database

    def stored(self, connection: sa.Connection, index_id: int, first_row: int) -> SegmentRecord:
        if self.staged is not None:
            if not segments.claim(connection, index_id, record := replace(self.staged, first_row=first_row)):
                raise StaleError
            return record
        encoded, count = self.encoded, len(self.rows)
        record = SegmentRecord(
            0, first_row, count, encoded.postings.checksum(), encoded.notes, BitMap(range(count))
        )
        return segments.add(connection, index_id, record, encoded.postings, encoded.blocks)

    def stage(self, connection: sa.Connection, owner: int) -> None:
        """Write the bulk of the segment now, under a negative owner, so that its commit is small."""
        self.staged = self.stored(connection, owner, 0)
        self.encoded = replace(self.encoded, postings=None, blocks={})  # type: ignore[arg-type]


def build(layout: Layout, table: Any, rows: Positions | None = None) -> Built:
    """Build a segment from rows in the order of their numbers, which are `rows` or count from 0."""
    roles, present = layout.schema.roles, set(table.column_names)
    carried = {name: table[name] for name in layout.schema.carried if name in present}
    ids = None if roles.id is None or rows is not None else _ids(carried[roles.id], roles.id)
    labels = np.zeros(len(table), np.int32)
    if roles.label in carried:
        labels = cells.to_codes(carried[roles.label])[0]
    encoded = layout.encode(table, labels)
    numbers = encoded.order if rows is None else rows[encoded.order]
    patterns = len(table) if encoded.runs is None else len(encoded.runs) - 1
    runs = [] if encoded.runs is None else [packing.pack(np.diff(encoded.runs))]
    encoded.blocks["members"] = [packing.pack(numbers), packing.pack_texts(carried, encoded.order), *runs]
    encoded.notes.update(token=secrets.token_hex(8), patterns=patterns)
    return Built(encoded, numbers, ids)


def _ids(column: Any, name: str) -> list[bytes]:
    if column.null_count:
        raise InputError(
            f"The id column {name!r} has an empty cell. Give each row an id, or use --keep for it."
        )
    ids: list[bytes] = column.cast(pa.large_binary()).to_pylist()
    if max(map(len, ids)) > MOST_ID_BYTES:
        raise LimitError(
            f"An id in {name!r} is longer than {MOST_ID_BYTES:,} bytes. Use --keep for long text."
        )
    return ids
