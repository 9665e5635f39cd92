"""An index of rows in segments, which hands out readers and writers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sa

from minicolumn.errors import DamageError
from minicolumn.index.cache import Cache
from minicolumn.index.codec import Codec
from minicolumn.index.connectivity import connectivity_of
from minicolumn.index.handle import IndexHandle
from minicolumn.index.loader import Loader, NotCachedError
from minicolumn.index.reader import Reader, Snapshot
from minicolumn.index.settings import Settings
from minicolumn.index.writer import Writer, summarise
from minicolumn.store import segments
from minicolumn.store.indexes import IndexRecord

Result = TypeVar("Result")

_FRESH_CACHE_BYTES = 2**26


def blank_record(name: str, kind: str, settings: Settings) -> IndexRecord:
    """Give the record that a new index starts from."""
    return IndexRecord(0, name, kind, 0, summarise([]) | connectivity_of([])._asdict(), settings.dump())


class Index:
    """Remembers the latest snapshot that it has seen, so that a call with no commit before it reads nothing."""

    def __init__(self, handle: IndexHandle, codec_type: type[Codec]) -> None:
        self.handle, self.codec_type = handle, codec_type
        self.cache, self.threads = handle.resources.cache, handle.resources.threads
        self.latest: Snapshot | None = None
        self._offline = Loader(self.cache, self.threads, None)

    def settings(self) -> Settings:
        known = self._current()
        return Settings.load(self.handle.record().settings) if known is None else known.settings

    def read(self, work: Callable[[Reader], Result]) -> Result:
        """Do repeatable work on the committed state, with no transaction if all that it needs is cached."""
        if (known := self._current()) is not None:
            try:
                return work(Reader(known, self._offline))
            except NotCachedError:
                pass
        with self.reader() as reader:
            return work(reader)

    @contextmanager
    def reader(self, fresh: bool = False) -> Iterator[Reader]:
        """Open the latest committed state. A `fresh` reader trusts nothing that was read before."""
        with self.handle.reading() as (connection, record):
            snapshot = self.latest
            if fresh or snapshot is None or snapshot.record.stamp != record.stamp:
                snapshot = self._remember(self._load(connection, record, fresh))
            yield Reader(snapshot, self._loader(connection, fresh))

    @contextmanager
    def writer(self, fresh: bool = False) -> Iterator[Writer]:
        """Open a transaction, after any other writer's. All of its changes are committed, or none."""
        with self.handle.writing() as (connection, record):
            snapshot = self._load(connection, record, fresh)
            writer = Writer(Reader(snapshot, self._loader(connection, fresh)))
            yield writer
            writer.finish()
        snapshot.memos.clear()  # they are of states within the transaction
        self._remember(snapshot)

    def _current(self) -> Snapshot | None:
        known = self.latest
        return known if known is not None and known.record.stamp == self.handle.stamp() else None

    def _loader(self, connection: sa.Connection, fresh: bool) -> Loader:
        cache = Cache(min(_FRESH_CACHE_BYTES, self.cache.budget)) if fresh else self.cache
        return Loader(cache, self.threads, connection)

    def _load(self, connection: sa.Connection, record: IndexRecord, fresh: bool) -> Snapshot:
        known = self.latest
        if not fresh and known is not None and known.record.stamp == record.stamp:
            return Snapshot(record, known.settings, known.codec, list(known.segments))
        stored = segments.of_index(connection, record.id)
        counted, recorded = summarise(stored)["rows"], record.summary["rows"]
        if counted != recorded:
            raise DamageError(
                f"the index {record.name!r} should have {recorded} rows, but its segments hold {counted}"
            )
        settings = Settings.load(record.settings)
        return Snapshot(record, settings, self.codec_type(settings.schema), stored)

    def _remember(self, snapshot: Snapshot) -> Snapshot:
        known, self.latest = self.latest, snapshot
        if known is not None:
            before, now = ({segment.meta.token for segment in each.segments} for each in (known, snapshot))
            self.cache.forget(self.handle.name, before - now)
        return snapshot
