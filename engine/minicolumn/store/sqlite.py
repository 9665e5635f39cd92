"""SQLite: a write-ahead log lets readers go on beside the one writer, and other writers queue."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, NotFoundError, StorageError
from minicolumn.store import forks
from minicolumn.store.backends import Backend


class SQLite(Backend):
    driver_error = sqlite3.Error
    placeholder = "?"

    def __init__(self, path: str) -> None:
        if not path or "\0" in path:
            raise ArgumentError(f"{path!r} cannot be the path of a database.")
        self.in_memory = path == ":memory:"
        self.label = path
        self.address = path if self.in_memory else os.path.realpath(os.path.expanduser(path))
        if not self.in_memory and self.exists() and not os.path.isfile(self.address):
            raise not_ours(path)
        pool: dict[str, Any] = {"poolclass": sa.QueuePool, "max_overflow": -1}
        if self.in_memory or not self.keeps_connections():
            pool = {"poolclass": sa.StaticPool if self.in_memory else sa.NullPool}
        self.engine = sa.create_engine("sqlite://", creator=self._open, hide_parameters=True, **pool)

    def exists(self) -> bool:
        return self.in_memory or os.path.exists(self.address)

    def keeps_connections(self) -> bool:
        if self.in_memory or not self.exists():
            return True
        return os.access(self.address, os.W_OK) and os.access(os.path.dirname(self.address), os.W_OK)

    def _open(self) -> sqlite3.Connection:
        uri = "file::memory:" if self.in_memory else Path(self.address).as_uri()
        if not self.keeps_connections():
            # With no log beside it the file is whole, and this reader may not create a log.
            uri += "?mode=ro" if os.path.exists(f"{self.address}-wal") else "?immutable=1"
        connection = sqlite3.connect(
            uri, uri=True, timeout=1, isolation_level=None, check_same_thread=False, factory=forks.Connection
        )
        if not self.in_memory:
            connection.track(self.address)
        # Pages that deleted values leave are overwritten by `compact`, not on every merge.
        for pragma in ("synchronous=FULL", "secure_delete=FAST", "journal_size_limit=67108864"):
            _patiently(connection, f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        with self._unchanged(), self.engine.connect() as connection, connection.begin():
            driver: Any = connection.connection.driver_connection
            driver.thread = threading.get_ident()
            try:
                _patiently(driver, "BEGIN" if lock is None else "BEGIN IMMEDIATE")
                _patiently(driver, "PRAGMA schema_version").fetchall()  # takes the snapshot
                yield connection
            finally:
                driver.thread = None

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """A reader without write access and without a log holds no lock, so it checks afterwards."""
        if self.keeps_connections() or os.path.exists(f"{self.address}-wal"):
            yield
            return
        before = os.stat(self.address).st_mtime_ns
        try:
            yield
        finally:
            if before != os.stat(self.address).st_mtime_ns:
                raise StorageError(f"{self.label} changed while it was read without write access. Try again.")

    def prepare(self) -> None:
        if self.in_memory:
            return
        if not os.path.isdir(os.path.dirname(self.address)):
            raise NotFoundError(f"Cannot create {self.label}: its folder does not exist.")
        self._run("PRAGMA page_size=16384", "PRAGMA journal_mode=WAL")  # both stay with the file

    def vacuum(self, deadline: float) -> bool:
        self._run("VACUUM")
        # The log holds old pages, deleted values among them, until the readers that need it are done.
        while self._run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                return False
        return True

    def _run(self, *statements: str) -> Any:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            return [_patiently(driver, statement).fetchall() for statement in statements][-1]


def not_ours(path: str) -> StorageError:
    return StorageError(f"{path} is not a minicolumn database. The database comes first, then the files.")


def _patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """Queue for a lock however long it takes, in short waits so that Ctrl-C still works."""
    while True:
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.001)  # some conflicts are reported at once, whatever the timeout
