"""What every kind of index is: a named row of settings, read and changed in transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, ExistsError, NotFoundError
from minicolumn.kernels.threads import Threads
from minicolumn.progress import Report
from minicolumn.segments.cache import Cache
from minicolumn.store import indexes
from minicolumn.store.connection import Store
from minicolumn.store.indexes import IndexRecord


class Memory:
    kind: ClassVar[str]

    def __init__(
        self, store: Store, cache: Cache, threads: Threads, name: str, settings: dict[str, Any] | None = None
    ) -> None:
        """Open an index. With `settings`, its first commit creates it, so that a failed start leaves nothing."""
        self.name = name
        self._store = store
        self._cache = cache
        self._threads = threads
        self._unsaved = settings

    def __repr__(self) -> str:
        return f"<minicolumn {self.kind} {self.name!r} in {self._store.label}>"

    def info(self) -> dict[str, Any]:
        """The index's name, kind, size and more."""
        return describe(self._record())

    def compact(self, progress: Report | None = None) -> None:
        """Merge segments, remove all traces of deleted rows, and give free space back to the disk."""
        self._merge_all(progress)
        self._store.vacuum()

    def _merge_all(self, progress: Report | None) -> None:
        """Nothing to do for a kind that has no segments."""

    def _create(self) -> None:
        with self._writing(must_create=True):
            pass

    def _blank(self) -> IndexRecord:
        return IndexRecord(
            0, self.name, self.kind, 0, {"rows": 0, "segments": 0}, deepcopy(self._unsaved or {})
        )

    def _record(self) -> IndexRecord:
        """The committed record, or the one that the first commit will start from."""
        if self._unsaved is not None and self._store.revision() is None:
            return self._blank()
        with self._reading() as (_, record):
            return record

    @contextmanager
    def _reading(self) -> Iterator[tuple[sa.Connection, IndexRecord]]:
        with self._store.reading() as connection:
            yield connection, self._find(connection)

    @contextmanager
    def _writing(self, *, must_create: bool = False) -> Iterator[tuple[sa.Connection, IndexRecord]]:
        """A transaction that also saves the caller's changes to the record's settings and summary."""
        with self._store.writing(self.name) as connection:
            if must_create and self.name in indexes.kinds(connection):
                raise ExistsError(f"The index {self.name!r} exists already. Open it with db[{self.name!r}].")
            record = self._find(connection)
            record.id = record.id or indexes.create(connection, self.name, self.kind)
            yield connection, record
            indexes.save(connection, record)
        self._unsaved = None

    def _find(self, connection: sa.Connection) -> IndexRecord:
        record = indexes.find(connection, self.name)
        if record is None and self._unsaved is None:
            raise NotFoundError(f"The index {self.name!r} is no longer in {self._store.label}.")
        if record is not None and record.kind != self.kind:
            raise ArgumentError(
                f"The index {self.name!r} holds {record.kind}, not {self.kind}. Pick another --index."
            )
        return record or self._blank()


def describe(record: IndexRecord) -> dict[str, Any]:
    return {"name": record.name, "kind": record.kind, **record.summary}
