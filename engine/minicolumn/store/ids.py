"""The row number of each live id. Ids are bytes, because PostgreSQL refuses NUL in text."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from minicolumn.store.bulk import fetch_plain, insert_rows
from minicolumn.store.tables import ids

_BATCH = 500
# Given `id = ANY(...)`, PostgreSQL walks all of an index's ids whenever its statistics predate that index.
# The LIMIT keeps it to one look-up for each key.
_LOOKED_UP = (
    "FROM unnest(%b) AS wanted, "
    f"LATERAL (SELECT ctid, id, row_number FROM {ids.name} WHERE index_id = %s AND id = wanted LIMIT 1) AS found"
)


def find(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> dict[bytes, int]:
    if len(keys) > _BATCH and not _any_between(connection, index_id, min(keys), max(keys)):
        return {}
    if connection.dialect.name == "sqlite":
        return dict(_in_batches(connection, "SELECT id, row_number", index_id, keys))
    return dict(_at_once(connection, f"SELECT id, row_number {_LOOKED_UP}", index_id, keys))


def count(connection: sa.Connection, index_id: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(ids.c.index_id == index_id)) or 0


def add(connection: sa.Connection, index_id: int, rows: Mapping[bytes, int]) -> None:
    # In key order, each page of the table is visited once.
    insert_rows(
        connection, ids, ((index_id, key, row) for key, row in sorted(rows.items(), key=itemgetter(0)))
    )


def remove(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> None:
    if connection.dialect.name == "sqlite":
        _in_batches(connection, "DELETE", index_id, keys)
    else:
        _at_once(
            connection,
            f"DELETE FROM {ids.name} WHERE ctid = ANY(ARRAY(SELECT ctid {_LOOKED_UP}))",
            index_id,
            keys,
        )


def _any_between(connection: sa.Connection, index_id: int, low: bytes, high: bytes) -> bool:
    query = sa.select(ids.c.id).where(ids.c.index_id == index_id, ids.c.id.between(low, high))
    return connection.scalar(query.order_by(ids.c.id).limit(1)) is not None


def _at_once(connection: sa.Connection, statement: str, index_id: int, keys: Sequence[bytes]) -> list[Any]:
    return fetch_plain(connection, statement, (sorted(keys), index_id)) if keys else []


def _in_batches(connection: sa.Connection, action: str, index_id: int, keys: Sequence[bytes]) -> list[Any]:
    """This is written by hand, since SQLAlchemy takes longer to bind a key than SQLite takes to find it."""
    keys, rows = sorted(keys), []
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        statement = f"{action} FROM {ids.name} WHERE index_id = ? AND id IN ({','.join('?' * len(batch))})"
        rows += fetch_plain(connection, statement, (index_id, *batch))
    return rows


def clear(connection: sa.Connection, index_id: int) -> None:
    connection.execute(ids.delete().where(ids.c.index_id == index_id))
