"""The row number of each live id. Ids are bytes, because PostgreSQL refuses NUL in text."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from minicolumn.store.bulk import among, fetch_rows, insert_rows
from minicolumn.store.tables import ids


def find(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> dict[bytes, int]:
    query = sa.select(ids.c.id, ids.c.row_number).where(ids.c.index_id == index_id)
    conditions = among(connection, ids.c.id, keys)
    return {
        key: row for condition in conditions for key, row in fetch_rows(connection, query.where(condition))
    }


def count(connection: sa.Connection, index_id: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(ids.c.index_id == index_id)) or 0


def add(connection: sa.Connection, index_id: int, rows: Mapping[bytes, int]) -> None:
    # In key order, each page of the table is visited once.
    insert_rows(connection, ids, ((index_id, key, rows[key]) for key in sorted(rows)))


def remove(connection: sa.Connection, index_id: int, keys: Sequence[bytes]) -> None:
    for condition in among(connection, ids.c.id, keys):
        connection.execute(ids.delete().where(ids.c.index_id == index_id, condition))


def clear(connection: sa.Connection, index_id: int) -> None:
    connection.execute(ids.delete().where(ids.c.index_id == index_id))
