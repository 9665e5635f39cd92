"""What differs between SQLite and PostgreSQL: opening, beginning, locking, failing and giving disk back."""

import math
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import sqlalchemy as sa

from minicolumn.errors import Option, StorageError


class Backend(ABC):
    """This is one database, with the rules of its kind."""

    address: str  # opens the same database from another process; may hold a password
    label: str  # safe to print
    engine: sa.Engine
    driver_error: type[Exception]
    lock_timeout: float | None
    in_memory = False
    is_local = True  # only processes of one host can share it

    def exists(self) -> bool:
        return True

    @abstractmethod
    def transaction(self, lock: str | None) -> AbstractContextManager[sa.Connection]:
        """Open a snapshot to read, or with a lock's name the right to write."""

    def watcher(self) -> sa.PoolProxiedConnection | None:
        """Give a connection that goes on seeing other processes' commits, or None if there can be none."""
        return self.engine.raw_connection()

    def export_snapshot(self, connection: sa.Connection) -> str | None:
        """Give a name by which other connections can see what this reader sees, where the database has that."""
        return None

    def import_snapshot(self, connection: sa.Connection, name: str) -> None:  # noqa: B027
        """Take over an exported snapshot, first thing in a transaction."""

    def prepare(self) -> None:  # noqa: B027
        """Set a database up for writing, whether it is new or a restored copy."""

    def lock_schema(self, connection: sa.Connection) -> None:  # noqa: B027
        """Wait for others who may be migrating."""

    def prepare_tables(self, connection: sa.Connection) -> None:  # noqa: B027
        """Set up tables that this transaction has just created."""

    @abstractmethod
    def vacuum(self, patience: float) -> bool:
        """Erase deleted values and give free space back. Give False if others stay in the way for too long."""

    @abstractmethod
    def explain(self, error: BaseException) -> StorageError:
        """Turn an error of the driver into one of ours."""

    def failure(self, error: BaseException, fix: str) -> StorageError:
        reason = str(error).strip().split("\n")[0].rstrip(".")
        return StorageError(f"Cannot use the database {self.label}: {reason}. {fix}".rstrip())

    def timed_out(self) -> StorageError:
        return StorageError(
            f"{self.label} stayed locked by another connection for longer than ",
            Option("lock_timeout", self.lock_timeout),
            " allows. Try again, or allow more seconds.",
        )

    def deadline(self, patience: float = math.inf) -> float:
        """Give the `time.monotonic` at which a wait that begins now must end."""
        return time.monotonic() + (patience if self.lock_timeout is None else self.lock_timeout)
