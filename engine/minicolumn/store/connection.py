"""Transactions on one database, its format version, and its errors as ours."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, Call, NewerFormatError, NotFoundError, Option, StorageError
from minicolumn.store import forks
from minicolumn.store.addresses import backend_for
from minicolumn.store.tables import REVISIONS, VERSION_TABLE
from minicolumn.store.watchers import Watchers

VACUUM_PATIENCE = 60  # seconds that `compact` waits for a reader to finish

_writers: set[tuple[int, int, str, str]] = set()  # the process, thread, database and lock of each open write


class Store:
    """This gives transactions on one database. A call waits `lock_timeout` seconds for a lock, or for ever."""

    def __init__(self, target: str, lock_timeout: float | None = None) -> None:
        self.backend = backend_for(target, None if lock_timeout is None else _seconds(lock_timeout))
        self.label = self.backend.label
        # A database in memory has one connection, so its transactions take turns.
        self._turn = threading.RLock()
        self._current: sa.Connection | None = None
        self._revision: str | None = None
        self._prepared = False
        self._watchers = Watchers(self.backend)
        self._stamps: dict[str, int] = {}  # of a database in memory, as they were read since the last write
        # The pool would outlive a forgotten database until the next collection, and hold up a fork.
        closer = weakref.finalize(self, self._watchers.release, inherited=False)
        # The program's own exit handlers may still need the rows of a database in memory.
        closer.atexit = not self.backend.in_memory
        if not self.backend.in_memory:
            forks.holders.add(self._watchers)

    def revision(self) -> str | None:
        """Give the stored format, or None where the database has none of our tables."""
        if not self.backend.exists():
            return None
        with self._transaction(None) as connection:
            return self._read_revision(connection)

    @contextmanager
    def reading(self, shared: str | None = None) -> Iterator[sa.Connection]:
        """Open one committed state: the latest, or another reader's `shared` one. Nothing is created."""
        if not self.backend.exists():
            raise NotFoundError(f"There is no database at {self.label}. ", Call("ingest"), " creates one.")
        with self._transaction(None) as connection:
            if shared is not None:
                self.backend.import_snapshot(connection, shared)
            if self._read_revision(connection) is None:
                raise NotFoundError(f"{self.label} is not a minicolumn database: it has none of our tables.")
            yield connection

    @contextmanager
    def visiting(self) -> Iterator[sa.Connection]:
        """Open one committed state in order to read the user's own tables. Ours need not be there."""
        if not self.backend.exists():
            raise NotFoundError(f"There is no database at {self.label}.")
        with self._transaction(None) as connection:
            yield connection

    @contextmanager
    def writing(self, index: str) -> Iterator[sa.Connection]:
        """Take the right to change one index, after any other writer of it. All is committed, or nothing."""
        if not self._prepared:
            with self._translated():
                self.backend.prepare()
            self._prepared = True
        with self._not_nested(index), self._transaction(index) as connection:
            if (revision := self._read_revision(connection)) != REVISIONS[-1]:
                self.backend.lock_schema(connection)
                is_new = revision is None and self._read_revision(connection) is None  # after the wait, too
                _migrate(connection)
                if is_new:
                    self.backend.prepare_tables(connection)
            try:
                yield connection
            finally:
                self._stamps.clear()

    def note_stamp(self, index: str, stamp: int) -> None:
        """Remember what a transaction has read, if nobody but this object can change it."""
        if self.backend.in_memory:
            self._stamps[index] = stamp

    def stamp(self, index: str) -> int | None:
        """Give a number that changes with each commit to the index, or None if there is no quick answer."""
        if self.backend.in_memory:
            return self._stamps.get(index)
        try:  # `_translated` would add to the time of every query
            return self._watchers.stamp(index)
        except (sa.exc.DBAPIError, self.backend.driver_error) as error:
            raise self.backend.explain(getattr(error, "orig", error)) from error

    def vacuum(self) -> None:
        """Erase deleted values from the disk, and give free space back."""
        from minicolumn.store.segments import remove_staged  # it brings NumPy, which `info` does not need

        with self.writing("") as connection:
            remove_staged(connection)
        with self._turn, self._translated():
            if not self.backend.vacuum(VACUUM_PATIENCE):
                others = (
                    "" if self.backend.is_local else " Any old transaction or replication slot counts as one."
                )
                raise StorageError(
                    f"A long query is reading {self.label}, so deleted rows are still on the disk.{others} "
                    "Run compact again when it has finished."
                )

    def close(self) -> None:
        """Close idle connections. Later calls open new ones."""
        self._watchers.release(inherited=False)

    @contextmanager
    def _not_nested(self, index: str) -> Iterator[None]:
        """Refuse a write that would wait for ever for one that this thread has open."""
        database = str(id(self)) if self.backend.in_memory else self.backend.address
        writer = (os.getpid(), threading.get_ident(), database, "" if self.backend.is_local else index)
        if writer in _writers:
            raise ArgumentError(
                f"Cannot change {self.label} from within another change to it. Finish that first."
            )
        try:
            _writers.add(writer)
            yield
        finally:
            _writers.discard(writer)

    @contextmanager
    def _transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        begin = self._in_turn if self.backend.in_memory else self.backend.transaction
        with self._translated(), begin(lock) as connection:
            yield connection

    @contextmanager
    def _in_turn(self, lock: str | None) -> Iterator[sa.Connection]:
        timeout = self.backend.lock_timeout
        with forks.postponed():
            if not self._turn.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX)):
                raise self.backend.timed_out()
            try:
                if self._current is None:
                    try:
                        with self.backend.transaction(lock) as self._current:
                            yield self._current
                    finally:
                        self._current = None
                elif lock is None:
                    yield self._current  # such as `len(index)` in a loop over batches
                else:
                    raise ArgumentError(
                        "A database in memory cannot change while it is being read. Finish the batches first."
                    )
            finally:
                self._turn.release()

    def _read_revision(self, connection: sa.Connection) -> str | None:
        if self._revision is None and not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        revision: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if revision not in REVISIONS:
            raise NewerFormatError(
                f"{self.label} has format {revision}, from a newer release of minicolumn; this one reads up "
                f"to {REVISIONS[-1]}. Upgrade minicolumn. The database was not changed."
            )
        self._revision = revision
        return revision

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, self.backend.driver_error) as error:
            raise self.backend.explain(getattr(error, "orig", error)) from error


def _seconds(given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not float(given) >= 0:
        raise ArgumentError(Option("lock_timeout"), f" takes a number of seconds from 0 up, not {given!r}.")
    return float(given)


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    options = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    options.set_main_option("script_location", "minicolumn_migrations:")
    with forks.migration:
        command.upgrade(options, REVISIONS[-1])
