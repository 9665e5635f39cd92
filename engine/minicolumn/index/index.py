"""An index of rows in segments: its snapshots, its transactions and its upkeep."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, TypeVar

import sqlalchemy as sa

from minicolumn.errors import DamageError, StorageError
from minicolumn.index.cache import Cache
from minicolumn.index.checking import Checked, find_problems
from minicolumn.index.codec import Layout
from minicolumn.index.connectivity import measure
from minicolumn.index.handle import IndexHandle, describe
from minicolumn.index.merge_policy import next_merge
from minicolumn.index.reader import NotCachedError, Snapshot, View, token
from minicolumn.index.schema import Schema
from minicolumn.index.writer import Edit, summarise
from minicolumn.progress import Progress, Report
from minicolumn.store import segments
from minicolumn.store.indexes import IndexRecord

Result = TypeVar("Result")

_FRESH_CACHE_BYTES = 2**26


class Stored:
    kind: ClassVar[str]
    layout_type: ClassVar[type[Layout]]
    _snapshot: Snapshot | None = None  # the latest state that this object has seen

    def __init__(self, handle: IndexHandle) -> None:
        self.name, self._handle = handle.name, handle
        self._store, self._cache, self._threads = (
            handle.store,
            handle.resources.cache,
            handle.resources.threads,
        )

    def __repr__(self) -> str:
        return repr(self._handle)

    def info(self) -> dict[str, Any]:
        """Give the index's name, kind, size and more."""
        return describe(self._handle.record())

    def compact(self, progress: Report | None = None) -> None:
        """Merge segments, remove all traces of deleted rows, and give free space back to the disk."""
        self._merge_all(progress)
        self._store.vacuum()

    def __len__(self) -> int:
        return int(self._handle.record().summary["rows"])

    def __bool__(self) -> bool:
        return True

    @classmethod
    def _blank_record(cls, name: str, settings: dict[str, Any]) -> IndexRecord:
        return IndexRecord(0, name, cls.kind, 0, summarise([]) | measure([])._asdict(), settings)

    def check(self, repair: bool = False, progress: Report | None = None) -> Checked:
        """Verify checksums, postings against values, ids and counts.

        With `repair`, rebuild from the stored values whatever is wrong and can be derived from them.
        """
        problems = self._problems(progress)
        found = [problem for listed in problems.values() for problem in listed]
        if not (repair and found):
            return Checked(found)
        for segment_id in problems:
            with suppress(DamageError), self._editing(fresh=True) as edit:
                if segment_id is None:
                    edit.rebuild_derived()
                for place, segment in enumerate(edit.snapshot.segments):
                    if segment.id == segment_id:
                        edit.merge(range(place, place + 1))
        left = [problem for listed in self._problems(progress).values() for problem in listed]
        return Checked(left, [problem for problem in found if problem not in left])

    def _problems(self, progress: Report | None) -> dict[int | None, list[str]]:
        try:
            with self._viewing(fresh=True) as view:
                return find_problems(view, progress)
        except DamageError as error:
            return {None: [error.finding]}

    def _schema(self) -> Schema:
        known = self._current()
        return Schema.load(self._handle.record().settings) if known is None else known.schema

    def _current(self) -> Snapshot | None:
        """The latest state seen, if nothing has been committed since."""
        known = self._snapshot
        return known if known is not None and known.record.stamp == self._store.stamp(self.name) else None

    def _read(self, work: Callable[[View], Result]) -> Result:
        """Do repeatable work on the committed state, with no transaction if all that it needs is cached."""
        if (known := self._current()) is not None:
            try:
                return work(View(known, self._cache, self._threads, None))
            except NotCachedError:
                pass
        with self._viewing() as view:
            return work(view)

    @contextmanager
    def _viewing(self, fresh: bool = False) -> Iterator[View]:
        """A `fresh` view trusts nothing that was read before."""
        with self._handle.reading() as (connection, record):
            snapshot = self._snapshot
            if fresh or snapshot is None or snapshot.record.stamp != record.stamp:
                snapshot = self._remember(self._load(connection, record, fresh))
            yield self._view(snapshot, connection, fresh)

    @contextmanager
    def _editing(self, fresh: bool = False) -> Iterator[Edit]:
        with self._handle.writing() as (connection, record):
            snapshot = self._load(connection, record, fresh)
            edit = Edit(self._view(snapshot, connection, fresh))
            yield edit
            edit.finish()
        self._remember(snapshot)

    def _view(self, snapshot: Snapshot, connection: sa.Connection, fresh: bool) -> View:
        return View(snapshot, Cache(_FRESH_CACHE_BYTES) if fresh else self._cache, self._threads, connection)

    def _load(self, connection: sa.Connection, record: IndexRecord, fresh: bool) -> Snapshot:
        known = self._snapshot
        if not fresh and known is not None and known.record.stamp == record.stamp:
            return Snapshot(record, known.layout, list(known.segments))
        stored = segments.of_index(connection, record.id)
        counted, recorded = summarise(stored)["rows"], record.summary["rows"]
        if counted != recorded:
            raise DamageError(
                f"the index {self.name!r} should have {recorded} rows, but its segments hold {counted}"
            )
        return Snapshot(record, self.layout_type(Schema.load(record.settings)), stored)

    def _remember(self, snapshot: Snapshot) -> Snapshot:
        known, self._snapshot = self._snapshot, snapshot
        if known is not None:
            gone: set[Any] = set(map(token, known.segments)) - set(map(token, snapshot.segments))
            self._cache.forget(gone)
        return snapshot

    def _tidy(self) -> None:
        # The caller's own change is committed, so it must not look failed. A later write will merge.
        with suppress(StorageError):
            while self._snapshot is not None and _next_merge(self._snapshot, thorough=False):
                if not self._merge_once(thorough=False):
                    break

    def _merge_all(self, progress: Report | None) -> None:
        merged = 0
        while rows := self._merge_once(thorough=True):
            merged += rows
            if progress:
                progress(Progress("compact", merged, None))

    def _merge_once(self, thorough: bool) -> int:
        with self._editing() as edit:
            run = _next_merge(edit.snapshot, thorough)
            if run:
                edit.merge(run)
        return edit.snapshot.segments[run.start].row_count if run else 0


def _next_merge(snapshot: Snapshot, thorough: bool) -> range | None:
    sizes = [snapshot.layout.fill(segment) for segment in snapshot.segments]
    return next_merge(sizes, snapshot.layout.capacity, thorough)
