"""The row number of each live id. Ids are bytes, because PostgreSQL refuses NUL in text."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from minicolumn.store.bulk import fetch_plain, insert_rows
from minicolumn.store.tables import ids

_BATCH = 500


def find(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> dict[bytes, int]:
    return dict(_for_keys(connection, f"SELECT id, row_number FROM {ids.name} WHERE {{}}", index_id, keys))


def count(connection: sa.Connection, index_id: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(ids.c.index_id == index_id)) or 0


def add(connection: sa.Connection, index_id: int, rows: Mapping[bytes, int]) -> None:
    # In key order, each page of the table is visited once.
    insert_rows(connection, ids, ((index_id, key, rows[key]) for key in sorted(rows)))


def remove(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> None:
    _for_keys(connection, f"DELETE FROM {ids.name} WHERE {{}}", index_id, keys)


def _for_keys(connection: sa.Connection, statement: str, index_id: int, keys: Sequence[bytes]) -> list[Any]:
    """Written by hand, since SQLAlchemy takes longer to bind a key than the database takes to find it."""
    keys = sorted(keys)
    if connection.dialect.name != "sqlite":
        condition = "index_id = %s AND id = ANY(%b)"
        return fetch_plain(connection, statement.format(condition), (index_id, keys)) if keys else []
    rows = []
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        condition = f"index_id = ? AND id IN ({','.join('?' * len(batch))})"
        rows += fetch_plain(connection, statement.format(condition), (index_id, *batch))
    return rows


def clear(connection: sa.Connection, index_id: int) -> None:
    connection.execute(ids.delete().where(ids.c.index_id == index_id))
