"""Building a segment from a table. This needs no database, so threads and cluster workers can do it."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyroaring import BitMap

from minicolumn.arrays import Integers
from minicolumn.errors import InputError, LimitError, Option, StaleError
from minicolumn.formats import whole
from minicolumn.index import cells, packing
from minicolumn.index.codec import Codec, Dealer, Encoded
from minicolumn.index.tables import Mapper, joined_tables, rows_of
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
_LARGE_CELLS = 2**21


def new_name() -> str:
    """Give a name for a segment or a run that no other has."""
    return secrets.token_hex(8)


def build_all(
    codec: Codec,
    tables: Sequence[pa.Table],
    mapper: Mapper,
    rows: Integers | None = None,
    run: str | None = None,
    dealer: Dealer | None = None,
) -> Iterator[Built]:
    """Build segments from the rows of some tables, which have these numbers or else those from 0.

    They make one run, or with a `dealer`, one for each of its groups.
    """
    table, run = joined_tables(tables), run or new_name()
    most_rows = min(codec.capacity, max(len(table) * _SEGMENT_TEXT_BYTES // max(_text_bytes(table), 1), 1))
    encode, present = codec.encoder(table), set(table.column_names)
    carried = table.select([name for name in codec.schema.carried if name in present])

    def build_part(given: tuple[str, Integers]) -> Built:
        name, part = given
        if len(part) * table.num_columns > _LARGE_CELLS:
            pa.default_memory_pool().release_unused()  # what this thread took for parsing, and cannot build in
        if rows is not None:
            part = part[np.argsort(rows[part], kind="stable")]
        own = rows_of(carried, part)
        label = codec.schema.roles.label
        labels = cells.to_codes(own[label])[0] if label in present else np.zeros(len(part), np.int32)
        return _built(
            encode(part, labels), own, part if rows is None else rows[part], name, table.num_columns
        )

    if dealer is None:
        parts = ((run, part) for part in codec.parts(table, most_rows))
    else:
        groups = ((f"{run} {number}", group) for number, group in enumerate(dealer(table)) if len(group))
        parts = (
            (name, part)
            for name, group in groups
            for part in np.array_split(group, -(-len(group) // most_rows))
        )
    return (map if len(table) <= most_rows else mapper)(build_part, parts)


def _built(encoded: Encoded, carried: pa.Table, rows: Integers, run: str, columns: int) -> Built:
    """Make a segment of the features and the other cells of rows that have these rising numbers."""
    order, count, blocks, pages = encoded.order, len(rows), dict(encoded.blocks), {}
    blocks["rows"] = [packing.pack(rows[order] - rows[0])]
    if encoded.runs is not None:
        blocks["rows"].append(packing.pack(np.diff(encoded.runs)))
    for number, name in enumerate(carried.column_names):
        column = whole(carried[number])
        pages[name] = size = min(max(count * _PAGE_BYTES // max(column.nbytes, 1), 1), count)
        parts = (order[first : first + size] for first in range(0, count, size))
        blocks[f"cells {number}"] = [packing.pack_texts({"": column}, part) for part in parts]
    meta = SegmentMeta(
        token=new_name(),
        distinct=count if encoded.runs is None else len(encoded.runs) - 1,
        postings=len(encoded.postings.buckets),
        cells=int(encoded.postings.buckets["count"].sum()),
        details=encoded.details,
        run=run,
        span=int(rows[-1] - rows[0]),
        size=8 * count * columns + encoded.text_bytes + _text_bytes(carried),
        pages=pages,
        box=encoded.box,
    )
    segment = Segment(0, int(rows[0]), count, encoded.postings.checksum(), meta, BitMap(range(count)))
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
