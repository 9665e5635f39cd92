"""PostgreSQL: readers take a snapshot, and the writers of one index queue on an advisory lock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from minicolumn.errors import StorageError, import_extra
from minicolumn.store import tables
from minicolumn.store.backends import Backend
from minicolumn.store.checksums import checksum

_LOCK_NOT_AVAILABLE = "55P03"


class PostgreSQL(Backend):
    placeholder = "%s"
    is_local = False

    def __init__(self, url: sa.URL) -> None:
        self.driver_error = import_extra("psycopg", "postgres").Error
        url = url.set(drivername="postgresql+psycopg")
        self.address = url.render_as_string(hide_password=False)
        public = {
            name: value for name, value in url.query.items() if name in ("host", "port", "sslmode", "options")
        }
        self.label = sa.URL.create(
            "postgresql", url.username, None, url.host, url.port, url.database, public
        ).render_as_string()
        timeout = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
        self.engine = sa.create_engine(
            url,
            isolation_level="AUTOCOMMIT",  # transactions are begun by hand, below
            connect_args={"client_encoding": "utf8", **timeout},
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection, connection.begin():
            if lock is None:
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            else:
                # A writer that waited must see what the one before it committed.
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
                self._lock(connection, f"index {lock}")
            yield connection

    def export_snapshot(self, connection: sa.Connection) -> str:
        return str(connection.scalar(sa.select(sa.func.pg_export_snapshot())))

    def import_snapshot(self, connection: sa.Connection, name: str) -> None:
        connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{name}'")  # it takes no parameters

    def lock_schema(self, connection: sa.Connection) -> None:
        self._lock(connection, "schema")

    def _lock(self, connection: sa.Connection, name: str) -> None:
        key = sa.literal(checksum(f"minicolumn {name}"), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def vacuum(self, deadline: float) -> bool:
        with self.engine.connect() as connection:
            present = set(sa.inspect(connection).get_table_names()).intersection(tables.metadata.tables)
            driver: Any = connection.connection.driver_connection
            notices: list[tuple[str, str]] = []
            driver.add_notice_handler(lambda n: notices.append((n.severity_nonlocalized, n.message_primary)))
            try:
                # Only FULL shrinks the files. It needs a table to itself, and new readers queue behind it
                # while it waits for an old one, so it waits only briefly each time.
                connection.exec_driver_sql("SET lock_timeout = '500ms'")
                for table in sorted(present):
                    while not _rewrite(connection, table):
                        if time.monotonic() > deadline:
                            return False
            finally:
                connection.invalidate()  # the setting must not go back into the pool
        # The server skips tables of another owner with a mere warning.
        if warning := dict(notices).get("WARNING"):
            raise StorageError(f"Cannot compact {self.label}: {warning}. Connect as the tables' owner.")
        return True


def _rewrite(connection: sa.Connection, table: str) -> bool:
    try:
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
    except sa.exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return False
    return True
