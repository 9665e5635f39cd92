"""What differs between SQLite and PostgreSQL: opening, beginning, locking and giving disk back."""

import os
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, NotFoundError, StorageError, import_extra
from minicolumn.store import tables
from minicolumn.store.checksums import checksum


class Backend(ABC):
    address: str  # opens the same database from another process; may hold a password
    label: str  # safe to print
    engine: sa.Engine
    driver_error: type[Exception]
    placeholder: str
    in_memory = False

    def exists(self) -> bool:
        return True

    def keeps_connections(self) -> bool:
        """Whether an idle connection goes on seeing other processes' commits."""
        return True

    @abstractmethod
    def transaction(self, lock: str | None) -> AbstractContextManager[sa.Connection]:
        """A snapshot to read, or with a lock's name the right to write."""

    def prepare(self) -> None:  # noqa: B027
        """Set a database up before its tables are made."""

    def lock_schema(self, connection: sa.Connection) -> None:  # noqa: B027
        """Wait for others who may be migrating."""

    @abstractmethod
    def vacuum(self) -> None: ...


class SQLite(Backend):
    driver_error = sqlite3.Error
    placeholder = "?"

    def __init__(self, path: str) -> None:
        self.in_memory = path == ":memory:"
        self.label = path
        self.address = path if self.in_memory else os.path.realpath(os.path.expanduser(path))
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
        connection = sqlite3.connect(uri, uri=True, timeout=1, isolation_level=None, check_same_thread=False)
        # Pages that deleted values leave are overwritten by `compact`, not on every merge.
        for pragma in ("synchronous=FULL", "secure_delete=FAST", "journal_size_limit=67108864"):
            _patiently(connection, f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        unguarded = not self.keeps_connections() and not os.path.exists(f"{self.address}-wal")
        before = os.stat(self.address).st_mtime_ns if unguarded else None
        with self.engine.connect() as connection, connection.begin():
            driver: Any = connection.connection.driver_connection
            _patiently(driver, "BEGIN" if lock is None else "BEGIN IMMEDIATE")
            _patiently(driver, "PRAGMA schema_version").fetchall()  # takes the snapshot
            yield connection
        if unguarded and before != os.stat(self.address).st_mtime_ns:
            raise StorageError(f"{self.label} changed while it was read without write access. Try again.")

    def prepare(self) -> None:
        if not self.in_memory and not os.path.isdir(os.path.dirname(self.address)):
            raise NotFoundError(f"Cannot create {self.label}: its folder does not exist.")
        # The log lets readers go on beside a writer. Both settings stay with the file.
        self._run("PRAGMA page_size=16384", "PRAGMA journal_mode=WAL")

    def vacuum(self) -> None:
        self._run("VACUUM")
        # The log holds old pages, deleted values among them, until the readers that need it are done.
        while self._run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            pass

    def _run(self, *statements: str) -> Any:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            return [_patiently(driver, statement).fetchall() for statement in statements][-1]


def _patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """Queue for a lock however long it takes, in short waits so that Ctrl-C still works."""
    while True:
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.001)  # some conflicts are reported at once, whatever the timeout


class PostgreSQL(Backend):
    placeholder = "%s"

    def __init__(self, url: sa.URL) -> None:
        self.driver_error = import_extra("psycopg", "postgres").Error
        url = url.set(drivername="postgresql+psycopg")
        self.address = url.render_as_string(hide_password=False)
        self.label = sa.URL.create(
            "postgresql", url.username, None, url.host, url.port, url.database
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

    def lock_schema(self, connection: sa.Connection) -> None:
        self._lock(connection, "schema")

    def _lock(self, connection: sa.Connection, name: str) -> None:
        key = sa.literal(checksum(f"minicolumn {name}"), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def vacuum(self) -> None:
        # VACUUM FULL would give back more, but it locks out readers.
        with self.engine.connect() as connection:
            connection.exec_driver_sql(f"VACUUM {', '.join(tables.metadata.tables)}")


def backend_for(target: str) -> Backend:
    if "://" not in target:
        if not target:
            raise ArgumentError("The database's path is empty.")
        return SQLite(target)
    try:
        url = sa.make_url(target)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password would put the rest of it into the host name, and so into messages.
    if url is None or "@" in (url.host or ""):
        raise ArgumentError(
            "The database URL is malformed. Write postgresql://user:password@host:port/name, "
            "with special characters of the password percent-encoded (@ as %40)."
        )
    if url.get_backend_name() == "sqlite":
        return SQLite(url.database or ":memory:")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url)
    raise ArgumentError(
        f"Cannot use a {url.get_backend_name()} database; give a SQLite path or a PostgreSQL URL."
    )
