"""What every kind of index has: a named record in a database, which is read and changed in transactions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, ExistsError, NotFoundError, Option
from minicolumn.index.cache import Cache
from minicolumn.native.threads import Threads
from minicolumn.store import indexes, sources
from minicolumn.store.connection import Store
from minicolumn.store.indexes import IndexRecord, Json
from minicolumn.store.sources import SourceRecord

if TYPE_CHECKING:
    from minicolumn.formats.outputs import Protected


@dataclass(frozen=True)
class Resources:
    """What the indexes of one open database share."""

    store: Store
    cache: Cache
    threads: Threads


class IndexHandle:
    """Leads to the record of one index, which need not exist yet."""

    def __init__(self, resources: Resources, name: str, kind: str, blank: IndexRecord | None = None) -> None:
        """With a `blank` record the first commit creates the index, so that a failed start leaves nothing."""
        self.resources, self.store = resources, resources.store
        self.name, self.kind = name, kind
        self._blank = blank

    def __repr__(self) -> str:
        return f"<minicolumn {self.kind} {self.name!r} in {self.store.label}>"

    def create(self) -> None:
        """Commit the blank record. The name must be free."""
        with self.writing(must_create=True):
            pass

    def stamp(self) -> int | None:
        """Give a number that changes with each commit, or None if there is no quick answer."""
        return self.store.stamp(self.name)

    def record(self) -> IndexRecord:
        """Give the committed record, or the one that the first commit will start from. That one has the id 0."""
        if self._blank is not None and self.store.revision() is None:
            return deepcopy(self._blank)
        with self.reading() as (_, record):
            return record

    def sources(self) -> list[SourceRecord]:
        """Give the records of the files that the index was read from, in the order of their latest commits."""
        if not self.record().id:
            return []
        with self.reading() as (connection, record):
            return sources.every(connection, record.id)

    def protected(self, inputs: Sequence[str] = ()) -> "Protected":
        """Tell what no output may replace: the database, the files of all its indexes and these `inputs`."""
        from minicolumn.formats.outputs import Protected  # it brings pyarrow, which `info` does not need

        files = []
        if self.store.revision() is not None:
            with self.store.reading() as connection:
                files = sources.files(connection)
        return Protected(self.store.backend.address, (*files, *((path, "") for path in inputs)))

    @contextmanager
    def reading(self) -> Iterator[tuple[sa.Connection, IndexRecord]]:
        with self.store.reading() as connection:
            record = self._find(connection)
            self.store.note_stamp(self.name, record.stamp)
            yield connection, record

    @contextmanager
    def writing(self, *, must_create: bool = False) -> Iterator[tuple[sa.Connection, IndexRecord]]:
        """Open a transaction that also saves the caller's changes to the record's settings and summary."""
        with self.store.writing(self.name) as connection:
            if must_create and indexes.kind_of(connection, self.name):
                raise ExistsError(f"The index {self.name!r} exists already. Open it with db[{self.name!r}].")
            record = self._find(connection)
            record.id = record.id or indexes.create(connection, self.name, self.kind)
            yield connection, record
            indexes.save(connection, record)
        self._blank = None

    def _find(self, connection: sa.Connection) -> IndexRecord:
        record = indexes.find(connection, self.name) or deepcopy(self._blank)
        if record is None:
            raise NotFoundError(f"The index {self.name!r} is no longer in {self.store.label}.")
        if record.kind != self.kind:
            raise ArgumentError(
                f"The index {self.name!r} holds {record.kind}, not {self.kind}. Pick another with ",
                Option("name"),
                ".",
            )
        return record


def describe(record: IndexRecord) -> Json:
    """Give what `info` shows of an index."""
    return {"name": record.name, "kind": record.kind, **record.summary}
