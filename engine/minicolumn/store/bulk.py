"""Many rows at once, by each driver's fastest way."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

_POSTGRES_TYPES = {"BIGINT": "int8", "INTEGER": "int4", "DOUBLE": "float8", "TEXT": "text", "BLOB": "bytea"}


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Insert tuples of plain Python values, one for each of the table's columns."""
    driver: Any = connection.connection.driver_connection
    target = f"{table.name} ({', '.join(table.columns.keys())})"
    if connection.dialect.name == "sqlite":
        driver.cursor().executemany(
            f"INSERT INTO {target} VALUES ({', '.join('?' * len(table.columns))})", rows
        )
        return
    with driver.cursor().copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types([_POSTGRES_TYPES[str(column.type)] for column in table.columns])
        for row in rows:
            copy.write_row(row)


def fetch_rows(connection: sa.Connection, query: sa.ClauseElement) -> list[tuple[Any, ...]]:
    """Run a query whose parameters are plain values. Blobs travel as bytes, not as hexadecimal text."""
    compiled: Any = query.compile(connection, compile_kwargs={"render_postcompile": True})
    given = compiled.params  # built anew at each use
    values = [given[name] for name in compiled.positiontup or ()] if compiled.positional else given
    return fetch_plain(connection, str(compiled), values)


def placeholder(dialect: sa.Dialect) -> str:
    return "?" if dialect.name == "sqlite" else "%s"


def fetch_plain(connection: sa.Connection, statement: str, values: Any) -> list[tuple[Any, ...]]:
    """The same for a statement in the driver's own words."""
    driver: Any = connection.connection.driver_connection
    options = {} if connection.dialect.name == "sqlite" else {"binary": True}
    cursor = driver.execute(statement, values, **options)
    return list(cursor.fetchall()) if cursor.description else []


def among(
    connection: sa.Connection, column: sa.Column[Any], values: Sequence[Any]
) -> Iterable[sa.ColumnElement[bool]]:
    """Conditions that together select the values, each within the database's limit on parameters."""
    if connection.dialect.name == "sqlite":
        return (column.in_(values[start : start + 10_000]) for start in range(0, len(values), 10_000))
    return [column == sa.any_(sa.literal(list(values), sa.ARRAY(column.type)))] if values else []
