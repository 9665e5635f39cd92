"""What differs between SQLite and PostgreSQL: opening, beginning, locking and giving disk back."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import sqlalchemy as sa


class Backend(ABC):
    address: str  # opens the same database from another process; may hold a password
    label: str  # safe to print
    engine: sa.Engine
    driver_error: type[Exception]
    placeholder: str
    in_memory = False
    is_local = True  # only processes of one host can share it

    def exists(self) -> bool:
        return True

    def keeps_connections(self) -> bool:
        """Whether an idle connection goes on seeing other processes' commits."""
        return True

    @abstractmethod
    def transaction(self, lock: str | None) -> AbstractContextManager[sa.Connection]:
        """A snapshot to read, or with a lock's name the right to write."""

    def export_snapshot(self, connection: sa.Connection) -> str | None:
        """A name by which other connections can see what this reader sees, where the database has that."""
        return None

    def import_snapshot(self, connection: sa.Connection, name: str) -> None:  # noqa: B027
        """Take over an exported snapshot, first thing in a transaction."""

    def prepare(self) -> None:  # noqa: B027
        """Set a database up for writing, whether it is new or a restored copy."""

    def lock_schema(self, connection: sa.Connection) -> None:  # noqa: B027
        """Wait for others who may be migrating."""

    @abstractmethod
    def vacuum(self, deadline: float) -> bool:
        """Give free space back. False if a reader was still in the way at `deadline`, a `time.monotonic`."""
