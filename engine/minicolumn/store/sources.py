"""How far each file has been ingested."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from minicolumn.store.checksums import checksum, verify
from minicolumn.store.tables import sources

_INSERT = sources.insert()


@dataclass(frozen=True)
class SourceRecord:
    id: int
    path: str
    fingerprint: str
    progress: dict[str, Any]


def every(connection: sa.Connection, index_id: int) -> list[SourceRecord]:
    return _select(connection, sources.c.index_id == index_id)


def files(connection: sa.Connection) -> list[tuple[str, str]]:
    """Give the path and fingerprint of each file of any index. Damage there must not stop an export."""
    return [
        (path, content)
        for path, content in connection.execute(sa.select(sources.c.path, sources.c.fingerprint))
    ]


def related(
    connection: sa.Connection, index_id: int, keys: Sequence[str], ids: Sequence[int] = ()
) -> list[SourceRecord]:
    """Give the records that have one of these paths, fingerprints or ids, oldest first."""
    either = sa.or_(sources.c.path.in_(keys), sources.c.fingerprint.in_(keys), sources.c.id.in_(ids))
    return _select(connection, sa.and_(sources.c.index_id == index_id, either))


def _select(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[SourceRecord]:
    rows = connection.execute(sa.select(sources).where(condition).order_by(sources.c.id)).all()
    for row in rows:
        verify(f"{sources.name} row {row.id}", row.checksum, row.path, row.fingerprint, row.progress)
    return [SourceRecord(row.id, row.path, row.fingerprint, json.loads(row.progress)) for row in rows]


def add(
    connection: sa.Connection, index_id: int, path: str, fingerprint: str, progress: dict[str, Any]
) -> SourceRecord:
    texts = {"path": path, "fingerprint": fingerprint, "progress": json.dumps(progress)}
    row = {"index_id": index_id, "checksum": checksum(*texts.values()), **texts}
    key: Any = connection.execute(_INSERT, row).inserted_primary_key
    return SourceRecord(key[0], path, fingerprint, json.loads(texts["progress"]))


def remove(connection: sa.Connection, records: list[SourceRecord]) -> None:
    for record in records:
        connection.execute(sources.delete().where(sources.c.id == record.id))
