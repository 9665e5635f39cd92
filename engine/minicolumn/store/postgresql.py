"""PostgreSQL: readers take a snapshot, and the writers of one index queue on an advisory lock."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from minicolumn.errors import StorageError, import_extra
from minicolumn.store import tables
from minicolumn.store.backends import Backend
from minicolumn.store.checksums import checksum
from minicolumn.store.postgresql_erasing import outwait_snapshots, rewrite, stop_sampling

_LOCK_NOT_AVAILABLE = "55P03"
_MOST_MILLISECONDS = 2**31 - 1
# Behind a pooler the next transaction may be a stranger's, so every setting is LOCAL.
_SETTINGS = (
    "SET LOCAL row_security = off",  # a policy that would hide rows is then an error
    "SET LOCAL enable_seqscan = off",  # all our statements go by a key, of which the planner has no samples
    "SET LOCAL jit = off",  # the setting above inflates the costs that would start it
)
_LONGER = "Raise it for this role with ALTER ROLE, and run the command again."
_FIXES_BY_STATE = {
    "57014": f"The server's statement_timeout or an administrator stopped it. {_LONGER}",
    _LOCK_NOT_AVAILABLE: f"The server's lock_timeout ran out while another connection held a lock. {_LONGER}",
    "25P03": f"The server's idle_in_transaction_session_timeout ran out while minicolumn computed. {_LONGER}",
    "25P04": f"The server's transaction_timeout ran out. {_LONGER}",
    "53100": "Free some space, and run the command again.",
    "2BP01": "It would get other columns, so drop what depends on it first, or choose another name.",
    "3F000": "Create the schema that search_path names.",
}
_FIXES_BY_WORDS = {
    "row-level security": "minicolumn must see all its rows. Use a role with BYPASSRLS, or disable that security.",
    "must be owner": "Connect as the tables' owner.",
    "permission denied": "This needs a role with more rights.",
    "unsupported startup parameter": "A pooler refuses it. Remove it from the URL, and set it with ALTER ROLE.",
    "invalid connection option": "Correct it in the URL, or remove it.",
    "password": "Check the user and the password; PGPASSWORD or ~/.pgpass can give it.",
    "does not exist": "Check the URL; `createdb` makes a new database.",
    "connection failed": "Check that the server is running at that host and port.",
    "connection timeout": "Check that the server is running at that host and port.",
    "connection": "Check that the server is running, and that its idle_in_transaction_session_timeout is long enough.",
}


class PostgreSQL(Backend):
    """This is a database on a server, which may be behind a pooler such as PgBouncer."""

    is_local = False

    def __init__(self, url: sa.URL, lock_timeout: float | None = None) -> None:
        self.lock_timeout = lock_timeout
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
            # A prepared statement would outlive its transaction.
            connect_args={"client_encoding": "utf8", "prepare_threshold": None, **timeout},
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[sa.Connection]:
        # A writer that waited must see what the one before it committed.
        level = "REPEATABLE READ READ ONLY" if lock is None else "READ COMMITTED"
        with self._begun(level, self.lock_timeout) as connection:
            if lock is not None:
                self._lock(connection, f"index {lock}")
            yield connection

    def export_snapshot(self, connection: sa.Connection) -> str:
        return str(connection.scalar(sa.select(sa.func.pg_export_snapshot())))

    def import_snapshot(self, connection: sa.Connection, name: str) -> None:
        connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{name}'")  # it takes no parameters

    def lock_schema(self, connection: sa.Connection) -> None:
        self._lock(connection, "schema")

    def prepare_tables(self, connection: sa.Connection) -> None:
        for table in tables.metadata.tables:
            stop_sampling(connection, table)

    def vacuum(self, patience: float) -> bool:
        with self.engine.connect() as connection:
            if not outwait_snapshots(connection, self.deadline(patience)):
                return False
        return all(self._rewrite(table, self.deadline(patience)) for table in tables.metadata.tables)

    def explain(self, error: BaseException) -> StorageError:
        state, reason = getattr(error, "sqlstate", ""), str(error).lower()
        if state == _LOCK_NOT_AVAILABLE and self.lock_timeout is not None:
            return self.timed_out()
        by_words = next((fix for words, fix in _FIXES_BY_WORDS.items() if words in reason), "")
        return self.failure(error, _FIXES_BY_STATE.get(state, by_words))

    @contextmanager
    def _begun(self, level: str, lock_timeout: float | None) -> Iterator[sa.Connection]:
        statements = [f"BEGIN ISOLATION LEVEL {level}", *_SETTINGS]
        if lock_timeout is not None:  # to the server, 0 means no limit
            milliseconds = math.ceil(min(max(lock_timeout * 1000, 1), _MOST_MILLISECONDS))
            statements.append(f"SET LOCAL lock_timeout = {milliseconds}")
        with self.engine.connect() as connection, connection.begin():
            connection.exec_driver_sql("; ".join(statements))
            yield connection

    def _lock(self, connection: sa.Connection, name: str) -> None:
        key = sa.literal(checksum(f"minicolumn {name}"), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def _rewrite(self, table: str, deadline: float) -> bool:
        while True:
            try:
                # This needs the table to itself, and new readers queue behind it, so each wait is brief.
                with self._begun("READ COMMITTED", 0.5) as connection:
                    rewrite(connection, table)
                return True
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                    raise
                if time.monotonic() > deadline:
                    return False
