"""Transactions on one database, its format version, and its errors as ours."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, DamageError, NewerFormatError, NotFoundError, StorageError
from minicolumn.store import forks
from minicolumn.store.addresses import backend_for
from minicolumn.store.segments import remove_staged
from minicolumn.store.sqlite import not_ours
from minicolumn.store.tables import REVISIONS, VERSION_TABLE

VACUUM_PATIENCE = 60  # seconds that `compact` waits for a reader to finish
_FIXES = {
    "password": "Check the user and the password; PGPASSWORD or ~/.pgpass can give it.",
    "does not exist": "Check the URL; `createdb` makes a new database.",
    "connection": "Check that the server is running at that host and port.",
    "disk": "Free some space, and run the command again.",
    "readonly": "This needs write access to the file and its folder.",
    "permission denied": "This needs a role with more rights.",
}


class Store:
    def __init__(self, target: str) -> None:
        self.backend = backend_for(target)
        self.label = self.backend.label
        # A database in memory has one connection, so its transactions take turns.
        self._turn = threading.RLock()
        self._current: sa.Connection | None = None
        self._revision: str | None = None
        self._prepared = False
        self._watchers: list[Any] = []
        self._stamp_query = f"SELECT stamp FROM minicolumn_indexes WHERE name = {self.backend.placeholder}"
        self._watchable = self.backend.keeps_connections() and not self.backend.in_memory
        if not self.backend.in_memory:
            forks.holders.add(self)

    def __del__(self) -> None:
        # The pool would outlive a forgotten database until the next collection, and hold up a fork.
        with suppress(Exception):
            self.close()

    def revision(self) -> str | None:
        """The stored format, or None where the database has none of our tables."""
        if not self.backend.exists():
            return None
        with self._transaction(None) as connection:
            return self._read_revision(connection)

    @contextmanager
    def reading(self, shared: str | None = None) -> Iterator[sa.Connection]:
        """One committed state: the latest, or another reader's `shared` one. Nothing is created."""
        if not self.backend.exists():
            raise NotFoundError(f"There is no database at {self.label}. `minicolumn ingest` creates one.")
        with self._transaction(None) as connection:
            if shared is not None:
                self.backend.import_snapshot(connection, shared)
            if self._read_revision(connection) is None:
                raise NotFoundError(f"{self.label} is not a minicolumn database: it has none of our tables.")
            yield connection

    @contextmanager
    def writing(self, index: str) -> Iterator[sa.Connection]:
        """The right to change one index, after any other writer of it. All is committed, or nothing."""
        if not self._prepared:
            with self._translated():
                self.backend.prepare()
            self._prepared = True
        with self._transaction(index) as connection:
            if self._read_revision(connection) != REVISIONS[-1]:
                self.backend.lock_schema(connection)
                _migrate(connection)
            yield connection

    def stamp(self, index: str) -> int | None:
        """A number that changes with each commit to the index, or None if there is no quick answer.

        Every query asks, so this goes straight to the driver: SQLAlchemy would take longer than the search.
        """
        if not self._watchable or forks.under_way.locked():
            return None
        try:
            watcher, cursor = self._watchers.pop()
        except IndexError:
            if not self.backend.exists():
                return None
            with self._translated():
                watcher = self.backend.engine.raw_connection()
                cursor = watcher.cursor()
        try:
            found = cursor.execute(self._stamp_query, (index,)).fetchall()
        except self.backend.driver_error:
            watcher.invalidate()
            return None
        self._watchers.append((watcher, cursor))
        return int(found[0][0]) if found else None

    def vacuum(self) -> None:
        with self.writing("") as connection:
            remove_staged(connection)
        with self._turn, self._translated():
            if not self.backend.vacuum(time.monotonic() + VACUUM_PATIENCE):
                raise StorageError(
                    f"A long query is reading {self.label}, so deleted rows are still on the disk. "
                    "Run compact again when it has finished."
                )

    def close(self) -> None:
        """Close idle connections. Later calls open new ones."""
        self.release(inherited=False)

    def release(self, inherited: bool) -> None:
        with suppress(IndexError):
            while True:
                watcher, cursor = self._watchers.pop()
                if not inherited:
                    cursor.close()
                    watcher.close()
        if inherited:
            self.backend.engine.dispose(close=False)
        else:
            self.backend.engine.pool.dispose()  # in place, so that busy connections come back to it

    @contextmanager
    def _transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        with forks.under_way:
            pass
        begin = self._in_turn if self.backend.in_memory else self.backend.transaction
        with self._translated(), begin(lock) as connection:
            yield connection

    @contextmanager
    def _in_turn(self, lock: str | None) -> Iterator[sa.Connection]:
        with self._turn:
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
            cause = getattr(error, "orig", error)
            reason = str(cause).strip().split("\n")[0]
            code = getattr(cause, "sqlite_errorname", "")
            if code == "SQLITE_NOTADB":
                raise not_ours(self.label) from error
            if code.startswith("SQLITE_CORRUPT") or reason.startswith("Could not decode"):
                raise DamageError(f"SQLite cannot read {self.label} ({reason[:80]})") from error
            fix = next((f" {fix}" for words, fix in _FIXES.items() if words in reason.lower()), "")
            raise StorageError(f"Cannot use the database {self.label}: {reason.rstrip('.')}.{fix}") from error


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    options = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    options.set_main_option("script_location", "minicolumn_migrations:")
    with _migration:  # Alembic keeps the running migration in a global
        command.upgrade(options, REVISIONS[-1])


_migration = threading.Lock()
