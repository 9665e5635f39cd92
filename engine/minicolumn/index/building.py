"""Building a segment from a table. This needs no database, so threads and cluster workers can do it."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyroaring import BitMap

from minicolumn.arrays import Integers
from minicolumn.errors import InputError, LimitError, Option, StaleError
from minicolumn.index import cells, packing
from minicolumn.index.codec import Codec
from minicolumn.limits import MOST_ID_BYTES
from minicolumn.ragged import starts_of
from minicolumn.store import segments
from minicolumn.store.segments import Content, Segment, SegmentMeta


@dataclass
class Built:
    """A segment that no index owns yet. Its rows are numbered from some first row that its commit will choose."""

    segment: Segment
    content: Content | None  # None once it is staged
    digest: object  # for `Statistics.add`

    def store(self, connection: sa.Connection, index_id: int, first_row: int) -> Segment:
        segment = replace(self.segment, first_row=first_row + self.segment.first_row)
        if self.content is not None:
            return segments.add(connection, index_id, segment, self.content)
        if not segments.claim(connection, index_id, segment):
            raise StaleError
        return segment

    def stage(self, connection: sa.Connection, owner: int) -> None:
        """Write the bulk of the segment now, under a negative owner, so that its commit is small."""
        self.segment, self.content = self.store(connection, owner, 0), None


Mapper = Callable[[Callable[[Integers], Built], Iterable[Integers]], Iterator[Built]]


def build_all(
    codec: Codec, tables: Sequence[pa.Table], mapper: Mapper, rows: Integers | None = None
) -> Iterator[Built]:
    """Build the segments for the rows of some tables, which have these rising numbers or else those from 0."""
    table = joined_tables(tables)

    def build_part(part: Integers) -> Built:
        return build(codec, _rows_of(table, part), part if rows is None else rows[part])

    return (map if len(table) <= codec.capacity else mapper)(build_part, codec.parts(table))


def joined_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of rows. A column may be absent from some, or have no type where all its cells are missing."""
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")


def _rows_of(table: pa.Table, part: Integers) -> pa.Table:
    if part[-1] - part[0] + 1 == len(part):
        return table.slice(part[0], len(part))
    # Arrow would first copy the whole table into one piece.
    batches = table.to_batches()
    starts = starts_of([len(batch) for batch in batches])
    pieces = np.split(part, np.searchsorted(part, starts[1:-1]))
    taken = [
        batch.take(piece - start)
        for batch, piece, start in zip(batches, pieces, starts, strict=False)
        if len(piece)
    ]
    return pa.Table.from_batches(taken)


def build(codec: Codec, table: pa.Table, rows: Integers) -> Built:
    """Build a segment from a table whose rows have these rising numbers."""
    schema, present = codec.schema, set(table.column_names)
    carried = {name: table[name] for name in schema.carried if name in present}
    labels = np.zeros(len(table), np.int32)
    if schema.roles.label in carried:
        labels = cells.to_codes(carried[schema.roles.label])[0]
    encoded = codec.encode(table, labels)
    repeats = [] if encoded.runs is None else [packing.pack(np.diff(encoded.runs))]
    members = [
        packing.pack(rows[encoded.order] - rows[0]),
        packing.pack_texts(carried, encoded.order),
        *repeats,
    ]
    meta = SegmentMeta(
        token=secrets.token_hex(8),
        distinct=len(table) if encoded.runs is None else len(encoded.runs) - 1,
        postings=len(encoded.postings.buckets),
        cells=int(encoded.postings.buckets["count"].sum()),
        details=encoded.details,
    )
    segment = Segment(
        0, int(rows[0]), len(table), encoded.postings.checksum(), meta, BitMap(range(len(table)))
    )
    return Built(segment, Content(encoded.postings, encoded.blocks | {"members": members}), encoded.digest)


def checked_ids(column: pa.ChunkedArray, name: str) -> list[bytes]:
    """Give a column of text as the table of ids holds it."""
    if column.null_count:
        raise InputError(
            f"The id column {name!r} has an empty cell. Give each row an id, or use ",
            Option("keep", name),
            ".",
        )
    ids: list[bytes] = column.cast(pa.large_binary()).to_pylist()
    if max(map(len, ids), default=0) > MOST_ID_BYTES:
        raise LimitError(
            f"An id in {name!r} is longer than {MOST_ID_BYTES:,} bytes. For long text, use ",
            Option("keep", name),
            ".",
        )
    return ids
