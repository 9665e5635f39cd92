"""Building a segment from a table. This needs no database, so threads and cluster workers can do it."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyroaring import BitMap

from minicolumn.arrays import Integers
from minicolumn.errors import InputError, LimitError, Option, StaleError
from minicolumn.formats import whole
from minicolumn.index import cells, packing
from minicolumn.index.codec import Codec
from minicolumn.index.tables import Mapper, joined_tables, parts_of, rows_of
from minicolumn.limits import MOST_ID_BYTES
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


_SEGMENT_TEXT_BYTES = 2**26
_PAGE_BYTES = 2**21
_COPIED_CELLS = 2**22  # that are copied out of a run's table together


def new_name() -> str:
    """Give a name for a segment or a run that no other has."""
    return secrets.token_hex(8)


def build_all(
    codec: Codec,
    tables: Sequence[pa.Table],
    mapper: Mapper,
    rows: Integers | None = None,
    run: str | None = None,
) -> Iterator[Built]:
    """Build one run of segments from the rows of some tables, which have these numbers or else those from 0."""
    table, run = joined_tables(tables), run or new_name()
    most_rows = min(codec.capacity, max(len(table) * _SEGMENT_TEXT_BYTES // max(_text_bytes(table), 1), 1))

    def taken() -> Iterator[tuple[pa.Table | None, Integers]]:
        """Yield each part with its rows, unless they are so wide that only the thread that builds should hold them."""
        parts = codec.parts(table, most_rows)
        at_once = _COPIED_CELLS // (most_rows * table.num_columns)
        while some := list(islice(parts, max(at_once, 1))):
            yield from zip(parts_of(table, some, mapper) if len(some) > 1 else [None], some, strict=True)

    def build_part(given: tuple[pa.Table | None, Integers]) -> Built:
        own, part = given
        own, numbers = rows_of(table, part) if own is None else own, part if rows is None else rows[part]
        if (np.diff(numbers) < 0).any():
            order = np.argsort(numbers, kind="stable")
            own, numbers = own.take(order), numbers[order]
        return _build(codec, own, numbers, run)

    return map(build_part, taken()) if len(table) <= most_rows else mapper(build_part, taken())


def _build(codec: Codec, table: pa.Table, rows: Integers, run: str) -> Built:
    """Build a segment from a table whose rows have these rising numbers."""
    schema, present = codec.schema, set(table.column_names)
    carried = {name: whole(table[name]) for name in schema.carried if name in present}
    labels = np.zeros(len(table), np.int32)
    if schema.roles.label in carried:
        labels = cells.to_codes(carried[schema.roles.label])[0]
    encoded = codec.encode(table, labels)
    order, blocks, pages = encoded.order, dict(encoded.blocks), {}
    blocks["rows"] = [packing.pack(rows[order] - rows[0])]
    if encoded.runs is not None:
        blocks["rows"].append(packing.pack(np.diff(encoded.runs)))
    for number, (name, column) in enumerate(carried.items()):
        pages[name] = size = min(max(len(table) * _PAGE_BYTES // max(column.nbytes, 1), 1), len(table))
        parts = (order[first : first + size] for first in range(0, len(table), size))
        blocks[f"cells {number}"] = [packing.pack_texts({"": column}, part) for part in parts]
    meta = SegmentMeta(
        token=new_name(),
        distinct=len(table) if encoded.runs is None else len(encoded.runs) - 1,
        postings=len(encoded.postings.buckets),
        cells=int(encoded.postings.buckets["count"].sum()),
        details=encoded.details,
        run=run,
        span=int(rows[-1] - rows[0]),
        size=8 * len(table) * table.num_columns + _text_bytes(table),
        pages=pages,
        box=encoded.box,
    )
    segment = Segment(
        0, int(rows[0]), len(table), encoded.postings.checksum(), meta, BitMap(range(len(table)))
    )
    return Built(segment, Content(encoded.postings, blocks), encoded.digest)


def _text_bytes(table: pa.Table) -> int:
    """Count the bytes of texts and lists, which the number of cells does not bound."""
    return sum(
        table[number].nbytes
        for number, kind in enumerate(table.schema.types)
        if not pa.types.is_primitive(kind)
    )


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
