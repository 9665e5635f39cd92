"""The row of each index, and its named parts."""

import json
import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from minicolumn.store.checksums import checksum, verify
from minicolumn.store.tables import blocks, indexes, metadata, parts, postings, segments

Json = dict[str, Any]  # as stored; the layers above turn it into typed records


@dataclass
class IndexRecord:
    id: int
    name: str
    kind: str
    stamp: int  # new at each commit; random, so that a restored or re-created index never repeats one
    summary: Json  # what `info` shows
    settings: Json


def kinds(connection: sa.Connection, most: int | None = None) -> dict[str, str]:
    """Give the kind of each index by name, oldest first."""
    rows = connection.execute(sa.select(indexes.c.name, indexes.c.kind).order_by(indexes.c.id).limit(most))
    return {row.name: row.kind for row in rows}


def kind_of(connection: sa.Connection, name: str) -> str | None:
    kind: str | None = connection.scalar(sa.select(indexes.c.kind).where(indexes.c.name == name))
    return kind


def find(connection: sa.Connection, name: str) -> IndexRecord | None:
    row = connection.execute(sa.select(indexes).where(indexes.c.name == name)).first()
    if row is None:
        return None
    verify(f"{indexes.name} row {name!r}", row.checksum, row.kind, row.summary, row.settings)
    return IndexRecord(row.id, name, row.kind, row.stamp, json.loads(row.summary), json.loads(row.settings))


def create(connection: sa.Connection, name: str, kind: str) -> int:
    """Add a row, which `save` must fill before the commit."""
    row = {"name": name, "kind": kind, "stamp": 0, "checksum": 0, "summary": "", "settings": ""}
    key = connection.execute(indexes.insert(), row).inserted_primary_key
    assert key is not None
    return int(key[0])


def save(connection: sa.Connection, record: IndexRecord) -> None:
    record.stamp = secrets.randbits(63)
    texts = {"summary": json.dumps(record.summary), "settings": json.dumps(record.settings)}
    values = {"stamp": record.stamp, "checksum": checksum(record.kind, *texts.values()), **texts}
    connection.execute(indexes.update().where(indexes.c.id == record.id), values)


def drop(connection: sa.Connection, name: str) -> None:
    """Remove an index and all it owns, damaged or not."""
    index_id = connection.scalar(sa.select(indexes.c.id).where(indexes.c.name == name))
    if index_id is None:
        return
    owned = sa.select(segments.c.id).where(segments.c.index_id == index_id)
    for table in (postings, blocks):
        connection.execute(table.delete().where(table.c.segment_id.in_(owned)))
    for table in metadata.tables.values():
        if "index_id" in table.c:
            connection.execute(table.delete().where(table.c.index_id == index_id))
    connection.execute(indexes.delete().where(indexes.c.id == index_id))


def read_part(connection: sa.Connection, index_id: int, name: str) -> bytes | None:
    query = sa.select(parts).where(parts.c.index_id == index_id, parts.c.name == name)
    row = connection.execute(query).first()
    if row is None:
        return None
    verify(f"{parts.name} row {name!r}", row.checksum, row.data)
    return bytes(row.data)


def write_part(connection: sa.Connection, index_id: int, name: str, data: bytes) -> None:
    connection.execute(parts.delete().where(parts.c.index_id == index_id, parts.c.name == name))
    row = {"index_id": index_id, "name": name, "checksum": checksum(data), "data": data}
    connection.execute(parts.insert(), row)
