"""Segments with their postings and blocks. Whatever is read here has passed its checksum."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.errors import DamageError
from minicolumn.store.bulk import fetch_plain, fetch_rows, insert_rows, placeholder
from minicolumn.store.checksums import checksum, verify
from minicolumn.store.indexes import Json
from minicolumn.store.tables import blocks, postings, segments

BUCKET = np.dtype([("feature", "<i4"), ("bucket", "<i4"), ("low", "<f8"), ("high", "<f8"), ("count", "<i4")])


@dataclass(frozen=True)
class Postings:
    """All of a segment's postings, by feature and then by bucket."""

    buckets: NDArray[Any]  # of BUCKET
    starts: NDArray[np.int64]  # bitmap i is bitmaps[starts[i] : starts[i + 1]]
    bitmaps: NDArray[np.uint8]

    def checksum(self) -> int:
        return checksum(self.buckets.view(np.uint8), self.starts, self.bitmaps)


class Content(NamedTuple):
    """The bulk of a segment."""

    postings: Postings
    blocks: Mapping[str, Sequence[bytes]]  # by name, and then numbered from 0


@dataclass(frozen=True)
class SegmentMeta:
    """What is known of a segment's content without reading it."""

    token: str  # what caches know it by, since its id could come again after a rollback or a restore
    distinct: int  # rows that repeat no other one's features and label
    postings: int
    cells: int  # positions in all its postings
    details: Json  # that only its kind's codec understands
    run: str  # shared by the segments whose rows were put in order together
    span: int  # no row's number is further than this from the first row's
    # Format 1 did not record the following.
    size: int | None = None  # about the bytes that its rows take as a table
    pages: Mapping[str, int] | None = None  # the cells in a page of each id, label and kept column
    box: Reals | None = field(
        default=None, compare=False
    )  # each feature's lowest value, and then its highest

    @classmethod
    def load(cls, text: str, most_span: int) -> "SegmentMeta":
        fields = json.loads(text)
        token, box = fields.pop("token"), fields.pop("box", None)
        return cls(
            token,
            distinct=fields.pop("patterns"),
            postings=fields.pop("postings"),
            cells=fields.pop("cells"),
            run=fields.pop("run", token),
            span=fields.pop("span", most_span),
            size=fields.pop("size", None),
            pages=fields.pop("pages", None),
            box=None if box is None else np.frombuffer(b64decode(box), "<f8").reshape(2, -1),
            details=fields,
        )

    def dump(self) -> str:
        own: Json = vars(self) | {
            "box": None if self.box is None else b64encode(self.box.astype("<f8").tobytes()).decode()
        }
        details, own["patterns"] = own.pop("details"), own.pop("distinct")
        return json.dumps(details | own)


@dataclass(frozen=True)
class Segment:
    """The record of a segment. Only `live` ever changes."""

    id: int
    first_row: int  # row numbers are stored relative to it
    row_count: int
    postings_checksum: int
    meta: SegmentMeta
    live: BitMap  # positions

    @property
    def last_row(self) -> int:
        """No row has a higher number."""
        return self.first_row + self.meta.span

    @property
    def live_bytes(self) -> float | None:
        return None if self.meta.size is None else self.meta.size * len(self.live) / self.row_count

    @cached_property
    def live_digest(self) -> int:
        """What caches know this state of `live` by."""
        return 0 if len(self.live) == self.row_count else checksum(self.live.serialize())

    def live_positions(self) -> Integers:
        return np.asarray(self.live.to_array(), np.int64)

    def live_flags(self) -> Flags:
        flags = np.full(self.row_count, len(self.live) == self.row_count)
        if len(self.live) < self.row_count:
            flags[self.live_positions()] = True
        return flags

    def page_rows(self, column: str) -> int:
        """Tell how many cells of an id, label or kept column are stored together."""
        return (self.meta.pages or {}).get(column, self.row_count)


def _row(record: Segment) -> dict[str, Any]:
    live = record.live.copy()
    live.run_optimize()
    row = {
        "first_row": record.first_row,
        "row_count": record.row_count,
        "postings_checksum": record.postings_checksum,
        "layout": record.meta.dump(),
        "live": live.serialize(),
    }
    return {**row, "checksum": checksum(*_covered(row))}


def _covered(row: Any) -> tuple[Any, ...]:
    return f"{row['first_row']} {row['row_count']} {row['postings_checksum']}", row["layout"], row["live"]


def of_index(connection: sa.Connection, index_id: int) -> list[Segment]:
    query = sa.select(segments).where(segments.c.index_id == index_id).order_by(segments.c.first_row)
    records, end = [], 2**62
    for row in reversed(connection.execute(query).all()):
        verify(f"{segments.name} row {row.id}", row.checksum, *_covered(row._mapping))
        meta, live = SegmentMeta.load(row.layout, end - 1 - row.first_row), BitMap.deserialize(row.live)
        records.append(Segment(row.id, row.first_row, row.row_count, row.postings_checksum, meta, live))
        end = row.first_row if meta.size is None else end  # those of format 1 do not overlap
    return records[::-1]


def add(
    connection: sa.Connection,
    index_id: int,
    record: Segment,
    content: Content,
) -> Segment:
    """Store a segment under a new id."""
    inserted = connection.execute(segments.insert(), {"index_id": index_id, **_row(record)})
    key: Any = inserted.inserted_primary_key
    bitmaps = content.postings.bitmaps.data
    fields = (content.postings.buckets[name].tolist() for name in BUCKET.names or ())
    pieces = (bitmaps[start:end] for start, end in pairwise(content.postings.starts.tolist()))
    insert_rows(connection, postings, zip(repeat(key[0]), *fields, pieces, strict=False))
    rows = (
        (key[0], name, number, checksum(f"{name} {number}", block), block)
        for name, numbered in content.blocks.items()
        for number, block in enumerate(numbered)
    )
    insert_rows(connection, blocks, rows)
    return replace(record, id=key[0])


def update(connection: sa.Connection, record: Segment) -> None:
    connection.execute(segments.update().where(segments.c.id == record.id), _row(record))


def claim(connection: sa.Connection, index_id: int, record: Segment) -> bool:
    """Give an index a staged segment: one that was added under a negative owner. False if it is gone."""
    staged = segments.update().where(segments.c.id == record.id, segments.c.index_id < 0)
    return connection.execute(staged, {"index_id": index_id, **_row(record)}).rowcount == 1


def remove_staged(connection: sa.Connection, owner: int | None = None) -> None:
    """Remove the unclaimed segments of one owner, or of all."""
    staged = segments.c.index_id < 0 if owner is None else segments.c.index_id == owner
    # The rows are locked, so that a claim at the same moment either wins or fails. SQLite has one writer anyway.
    found = sa.select(segments.c.id).where(staged).order_by(segments.c.id).with_for_update()
    for segment_id in connection.scalars(found).all():
        remove(connection, segment_id)


def remove(connection: sa.Connection, segment_id: int) -> None:
    for table in (postings, blocks):
        connection.execute(table.delete().where(table.c.segment_id == segment_id))
    connection.execute(segments.delete().where(segments.c.id == segment_id))


def read_postings(connection: sa.Connection, record: Segment) -> Postings:
    query = sa.select(*postings.c[1:]).where(postings.c.segment_id == record.id)
    rows = fetch_rows(connection, query.order_by(postings.c.feature, postings.c.bucket))
    what = f"{postings.name} of segment {record.id}"
    try:
        buckets = np.array([row[:5] for row in rows], BUCKET)
        bitmaps = [row[5] for row in rows]
        starts = np.cumsum([0, *map(len, bitmaps)], dtype=np.int64)
        content = Postings(buckets, starts, np.frombuffer(b"".join(bitmaps), np.uint8))
    except (TypeError, ValueError, OverflowError) as error:  # SQLite lets any value into any column
        raise DamageError(f"{what} holds a value of the wrong type") from error
    if (actual := content.checksum()) != record.postings_checksum:
        raise DamageError(f"{what} should have checksum {record.postings_checksum} but has {actual}")
    return content


def posting_sizes(connection: sa.Connection, index_id: int) -> list[tuple[Any, ...]]:
    """For the density plot: a segment's rows, a posting's count, and how many postings have both."""
    sizes = segments.c.row_count, postings.c["count"]
    query = sa.select(*sizes, sa.func.count()).join(postings, postings.c.segment_id == segments.c.id)
    return fetch_rows(connection, query.where(segments.c.index_id == index_id).group_by(*sizes))


def read_blocks(connection: sa.Connection, segment_id: int, name: str, numbers: Sequence[int]) -> list[bytes]:
    # A search may ask this hundreds of times, and SQLAlchemy takes longer to write it than the database to answer.
    listed = ", ".join(f"{number:d}" for number in numbers) or "NULL"
    query = (
        f"SELECT number, checksum, data FROM {blocks.name} WHERE segment_id = {segment_id:d} "
        f"AND name = {placeholder(connection.dialect)} AND number IN ({listed})"
    )
    found = {row[0]: row[1:] for row in fetch_plain(connection, query, [name])}
    for number in numbers:
        what = f"{blocks.name} row {name!r} {number} of segment {segment_id}"
        if number not in found:
            raise DamageError(f"{what} is missing")
        verify(what, found[number][0], f"{name} {number}", found[number][1])
    return [found[number][1] for number in numbers]
