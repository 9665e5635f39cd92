"""SQLite: a write-ahead log lets readers go on beside the one writer, and other writers queue."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import cast

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, DamageError, NotFoundError, StorageError
from minicolumn.store import forks
from minicolumn.store.backends import Backend
from minicolumn.store.sqlite_erasing import erase_in_place, vacuum_is_harmless

_LOG_BYTES = 2**24  # a longer log is copied into the file, and then cut back to this
_SETTINGS = (
    "synchronous=FULL",
    "fullfsync=ON",  # without it, macOS leaves a commit in the drive's cache
    "secure_delete=FAST",  # pages that deleted values leave are overwritten by `compact`, not on every merge
    "wal_autocheckpoint=0",  # see `_checkpoint`
    f"journal_size_limit={_LOG_BYTES}",
)
_ONE_WAIT = 0.25  # seconds that SQLite waits for a lock by itself, deaf to Ctrl-C
_SWITCH_PATIENCE = 60  # seconds that the first write to a file without a log waits for its readers
_FIXES = {
    "disk": "Free some space, and run the command again.",
    "readonly": "This needs write access to the file and its folder.",
    "unable to open": "Check your rights to the file and its folder.",
}


class SQLite(Backend):
    """This is a database in a file or in memory."""

    driver_error = sqlite3.Error

    def __init__(self, path: str, lock_timeout: float | None = None, *, read_only: bool = False) -> None:
        if not path or "\0" in path:
            raise ArgumentError(f"{path!r} cannot be the path of a database.")
        self.in_memory = path == ":memory:"
        self.label, self.lock_timeout, self._read_only = path, lock_timeout, read_only
        self.address = path if self.in_memory else os.path.realpath(os.path.expanduser(path))
        self._log = f"{self.address}-wal"
        if not self.in_memory and self.exists() and not os.path.isfile(self.address):
            raise self._not_ours()
        pool = (
            {"poolclass": sa.StaticPool}
            if self.in_memory
            else {"poolclass": sa.QueuePool, "max_overflow": -1}
        )
        self.engine = sa.create_engine("sqlite://", creator=self._open, hide_parameters=True, **pool)

    def exists(self) -> bool:
        return self.in_memory or os.path.exists(self.address)

    def watcher(self) -> sa.PoolProxiedConnection | None:
        if not self.exists() or not self._is_writable():
            return None
        with forks.postponed():
            connection = self.engine.raw_connection()
        if cast(forks.Connection, connection.driver_connection).lasting:
            return connection
        connection.invalidate()
        return None

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        with self._unchanged(), self._connected() as (connection, driver):
            with connection.begin():
                self._begin(driver, "BEGIN" if lock is None else "BEGIN IMMEDIATE")
                yield connection
            if lock is not None and not self.in_memory:
                self._checkpoint(driver)

    def prepare(self) -> None:
        if self._read_only:
            raise StorageError(
                f"{self.label} was opened with mode=ro. To change it, remove that from the URL."
            )
        if self.in_memory:
            return
        if not os.path.isdir(os.path.dirname(self.address)):
            raise NotFoundError(f"Cannot create {self.label}: its folder does not exist.")
        with self._connected() as (_, driver):  # these settings stay with the file
            if self._run(driver, "PRAGMA page_count") == (0,):
                self._run(driver, "PRAGMA page_size=16384")
                self._run(driver, "PRAGMA auto_vacuum=INCREMENTAL")
            if self._run(driver, "PRAGMA journal_mode") != ("wal",):
                with ExitStack() as pauses:
                    for other in forks.connections():
                        if (other.path, other.thread) == (
                            self.address,
                            driver.thread,
                        ) and other.in_transaction:
                            pauses.enter_context(self._paused(other))
                    self._run(driver, "PRAGMA journal_mode=WAL", self.deadline(_SWITCH_PATIENCE))

    def vacuum(self, patience: float) -> bool:
        with self._connected() as (connection, driver):
            if vacuum_is_harmless(driver):
                self._run(driver, "VACUUM")
            else:
                with connection.begin():
                    self._begin(driver, "BEGIN IMMEDIATE")
                    erase_in_place(driver)
            deadline = self.deadline(patience)
            # The log holds old pages, deleted values among them, until the readers that need it are done.
            while True:
                self._run(
                    driver, "BEGIN IMMEDIATE"
                )  # beside a writer, the next step would go on without the lock
                driver.rollback()
                if not self._run(driver, "PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                    return True
                if time.monotonic() > deadline:
                    return False
                time.sleep(_ONE_WAIT)  # writers get their turn

    def explain(self, error: BaseException) -> StorageError:
        code, reason = getattr(error, "sqlite_errorname", ""), str(error).strip().split("\n")[0]
        if code == "SQLITE_NOTADB":
            return self._not_ours()
        if code.startswith("SQLITE_CORRUPT") or reason.startswith("Could not decode"):
            return DamageError(f"SQLite cannot read {self.label} ({reason[:80]})")
        if code.startswith("SQLITE_BUSY"):
            waited_for_readers = self.failure(error, "Try again when its other users have finished.")
            return waited_for_readers if self.lock_timeout is None else self.timed_out()
        return self.failure(error, next((fix for words, fix in _FIXES.items() if words in reason), ""))

    def _not_ours(self) -> StorageError:
        return StorageError(
            f"{self.label} is not a minicolumn database. The database comes first, then the files."
        )

    def _is_writable(self) -> bool:
        if self.in_memory or not self.exists():
            return True
        return os.access(self.address, os.W_OK) and os.access(os.path.dirname(self.address), os.W_OK)

    def _open(self) -> sqlite3.Connection:
        uri, writable = (
            "file::memory:" if self.in_memory else Path(self.address).as_uri(),
            self._is_writable(),
        )
        if not writable and not os.path.exists(self._log):
            uri += (
                "?immutable=1"  # with no log beside it the file is whole, and this reader may not create one
            )
        elif not writable or self._read_only:
            uri += "?mode=ro"
        connection = sqlite3.connect(
            uri,
            uri=True,
            timeout=_ONE_WAIT,
            isolation_level=None,
            check_same_thread=False,
            factory=forks.Connection,
        )
        connection.lasting = writable
        if not self.in_memory:
            connection.track(self.address)
        try:
            for setting in _SETTINGS:
                self._run(connection, f"PRAGMA {setting}")
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _connected(self) -> Iterator[tuple[sa.Connection, forks.Connection]]:
        with forks.postponed(), self.engine.connect() as connection:
            driver = cast(forks.Connection, connection.connection.driver_connection)
            driver.thread = threading.get_ident()
            try:
                yield connection, driver
            finally:
                driver.thread = None
                if not driver.lasting:
                    connection.invalidate()

    def _begin(self, driver: sqlite3.Connection, statement: str) -> None:
        self._run(driver, statement)
        self._run(driver, "PRAGMA schema_version")  # takes the snapshot

    def _run(
        self, driver: sqlite3.Connection, statement: str, deadline: float | None = None
    ) -> tuple[object, ...]:
        """Give a statement's first row. It queues for its lock in short waits, so that Ctrl-C still works."""
        deadline = deadline or self.deadline()
        while True:
            try:
                return next(iter(driver.execute(statement).fetchall()), ())
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.001)  # some conflicts are reported at once, whatever the timeout

    def _checkpoint(self, driver: sqlite3.Connection) -> None:
        """Copy a long log into the file, while a second connection keeps writers out.

        SQLite's automatic checkpoint runs beside the next writer. Before 3.51.3 that can lose commits, which
        its documentation calls the WAL-reset bug. If this fails, the next commit tries again.
        """
        with suppress(OSError, sqlite3.Error):
            if os.path.getsize(self._log) > _LOG_BYTES:
                with closing(self._open()) as guard:
                    guard.execute("BEGIN IMMEDIATE")
                    driver.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    @contextmanager
    def _paused(self, reader: sqlite3.Connection) -> Iterator[None]:
        """Lift the lock of this thread's own reader, which a file without a log would wait for in vain."""
        stamps = "SELECT id, stamp FROM minicolumn_indexes ORDER BY id"
        before = reader.execute(stamps).fetchall()
        reader.rollback()
        try:
            yield
        finally:
            self._begin(reader, "BEGIN")
            if reader.execute(stamps).fetchall() != before:
                reader.close()  # it must not go on in another state
                raise StorageError(f"{self.label} changed while it was being read. Try again.")

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Check afterwards on a reader that holds no lock, because it has no write access and there is no log."""
        if self._is_writable() or os.path.exists(self._log):
            yield
            return
        before = os.stat(self.address).st_mtime_ns
        try:
            yield
        finally:
            if before != os.stat(self.address).st_mtime_ns:
                raise StorageError(f"{self.label} changed while it was read without write access. Try again.")
