"""Where the ingest of a file starts, given what the index remembers of earlier ones."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import PurePath

import sqlalchemy as sa
import xxhash

from minicolumn.errors import ArgumentError, InputError, ReadOption, SourceChangedError
from minicolumn.formats import ReadOptions, Source, find_column, fingerprint
from minicolumn.index.schema import Schema
from minicolumn.ingest.bookmarks import FileState, Start
from minicolumn.ingest.sink import AnySink
from minicolumn.roles import Roles
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.sources import SourceRecord

_HEAD_BYTES = 16_384


class History:
    """Decides from the records as they were when it began, since a commit confirms that they still hold."""

    def __init__(
        self, sink: AnySink, options: ReadOptions, append: bool, replacing: bool, flush: Callable[[], None]
    ) -> None:
        """`flush` commits what the ingest has read so far."""
        self._sink, self._options, self._flush = sink, options, flush
        self._append, self._replacing = append, replacing
        self._known = _Records(sink.handle.sources())
        self._touched: set[str] = set()  # the paths and contents whose records this ingest changes

    def resume(self, path: str) -> tuple[Source, Start] | None:
        """Open a file at the place to go on from, or give None if all of it is in the index."""
        if path == "-" or not os.path.isfile(path):
            source = self._sink.open(path, self._options)
            return source, Start(None, "", FileState(asdict(source.options)))
        blank = blank_start(path)
        name, content = blank.path or "", blank.fingerprint
        blank = replace(blank, seen=(seen := self._related(name, content)))
        same_path = [record for record in seen if record.path == name]
        same_content = [record for record in seen if record.fingerprint == content]

        usable = [*same_content, *same_path[-1:]] or self._renamed(_head(path))
        if self._replacing and (len(same_path) > 1 or any(map(self._needs_reload, usable))):
            usable = []
        elif self._replacing and same_path:
            usable = same_path  # so that its old rows go even if the new content is known by another name
        finished = [
            record for record in usable if record.fingerprint == content and record.progress["finished"]
        ]
        if any(record.path == name for record in finished):
            return None
        self._touched |= {name, content, *(key for each in usable for key in (each.path, each.fingerprint))}
        if finished:
            if self._adds_nothing(blank, finished, same_path):
                return None
            usable = same_path[-1:]
        for record in usable:
            if opened := self._continued(path, blank, record):
                return opened
        return self._from_the_top(path, blank, seen if self._replacing else same_path)

    def unheeded(self, path: str) -> list[ReadOption]:
        """Give the options of this call that an earlier ingest of a file did not have."""
        states = [FileState(**record.progress) for record in self._known.related(_stored_path(path), "")]
        wanted, used = (
            (vars(self._overruled(states[-1])), vars(ReadOptions(**states[-1].options)))
            if states
            else ({}, {})
        )
        return [ReadOption(name, value) for name, value in wanted.items() if value != used[name]]

    def _adds_nothing(
        self, blank: Start, finished: list[SourceRecord], same_path: list[SourceRecord]
    ) -> bool:
        """Deal with a file whose content was ingested under another name, unless it has to be read again.

        Where rows have ids, a file that was not moved here is a new change, which may undo later ones.
        """
        orphans = [record for record in finished if not _has_head(record)]
        if not self._sink.upserts():
            if len(orphans) == len(finished):
                self._record(replace(blank, superseded=orphans[:1]), FileState(**orphans[0].progress))
            return True
        if moved := [record for record in orphans if _was_moved(record, blank)]:
            # The record must follow, or its rows would count as those of the next file at the old path.
            self._record(replace(blank, superseded=moved[:1]), FileState(**moved[0].progress))
            return True
        states = [FileState(**record.progress) for record in finished]
        latest = max(states, key=lambda state: state.rows[-1:])
        if same_path or not (
            all(self._sink.holds(range(*rows)) for rows in latest.rows)
            or any(_came_later(record, blank) for record in reversed(self._known.undated))
        ):
            return False
        # Without a record of its own, it would be applied again by a later run over its folder.
        self._record(blank, replace(latest, rows=[], former=[], tail=None))
        return True

    def _record(self, start: Start, state: FileState) -> None:
        with self._sink.writing() as (connection, index_id, _):
            if start.is_current(connection, index_id):
                start.saved(connection, index_id, replace(state, modified=start.state.modified))

    def _needs_reload(self, record: SourceRecord) -> bool:
        """Tell whether reading the file again would give other rows than those that the index has of it."""
        state = FileState(**record.progress)
        return (
            bool(state.former)
            or self._overruled(state) != ReadOptions(**state.options)
            or not all(self._sink.holds(range(*rows)) for rows in state.rows)
        )

    def _overruled(self, state: FileState) -> ReadOptions:
        """Let options given now win over what was settled before, so that one can fix the row that stopped a run."""
        return overruled(ReadOptions(**state.options), self._options)

    def _continued(self, path: str, blank: Start, record: SourceRecord) -> tuple[Source, Start] | None:
        """Open the file after the part that a record covers, unless it no longer begins with that part."""
        state = FileState(**record.progress)
        try:
            source = self._sink.open(path, self._overruled(state))
        except InputError:
            if record.fingerprint == blank.fingerprint:
                raise
            return None  # the old choices do not fit, so this is other content
        start = replace(
            blank,
            state=replace(state, options=asdict(source.options), modified=blank.state.modified),
            seen=blank.seen if record in blank.seen else [record],
            superseded=[record],
            rereads_tail=state.tail is not None,
        )
        return (source, start) if start.position and source.continues(start.position) else None

    def _from_the_top(self, path: str, blank: Start, earlier: list[SourceRecord]) -> tuple[Source, Start]:
        source = self._sink.open(path, self._options)
        start = replace(blank, state=replace(blank.state, options=asdict(source.options)), superseded=earlier)
        old = [rows for record in earlier for rows in record.progress["former"] + record.progress["rows"]]
        if self._replacing or not old:
            return source, replace(start, forgotten=old)
        if self._sink.upserts():
            return source, replace(start, state=replace(start.state, former=old))
        if self._append:
            return source, replace(start, superseded=[])
        raise SourceChangedError(
            f"{path} has changed since it was ingested, and not only by new rows at its end. ",
            *self._sink.advice_on_change,
        )

    def _related(self, path: str, content: str) -> list[SourceRecord]:
        """Give the records with this path or content. If there may be any, earlier files are committed first."""
        if self._touched.isdisjoint((path, content)):
            if found := self._known.related(path, content):
                self._flush()
            return found
        return self._stored(path, content, None)

    def _stored(self, path: str, content: str, also: int | None) -> list[SourceRecord]:
        self._flush()
        with self._sink.handle.reading() as (connection, record):
            return sources.related(connection, record.id, path, content, also)

    def _renamed(self, head: bytes) -> list[SourceRecord]:
        """Give the records of files that began like this one, and that their own path no longer holds."""
        moved = (record for record in self._known.alike(head) if not _has_head(record))
        return [record for record in moved if record in self._stored("", "", record.id)]


class _Records:
    """Finds records by path, by content and by their first bytes."""

    def __init__(self, records: Sequence[SourceRecord]) -> None:
        self._by_key: defaultdict[str, list[SourceRecord]] = defaultdict(list)
        self._by_head: defaultdict[int, dict[str, list[SourceRecord]]] = defaultdict(dict)
        self.undated = [record for record in records if record.progress.get("modified") is None]
        for record in records:
            self._by_key[record.path].append(record)
            self._by_key[record.fingerprint].append(record)
            if record.progress["rows"]:
                size, digest = record.progress["head"]
                self._by_head[size].setdefault(digest, []).append(record)

    def related(self, path: str, content: str) -> list[SourceRecord]:
        found = {record.id: record for key in (path, content) for record in self._by_key.get(key, ())}
        return [found[key] for key in sorted(found)]

    def alike(self, head: bytes) -> Iterator[SourceRecord]:
        for size, by_digest in self._by_head.items():
            yield from by_digest.get(xxhash.xxh3_64_hexdigest(head[:size]), ())


def blank_start(path: str) -> Start:
    """Give the start of a file of which nothing is known yet."""
    head = _head(path)
    content = fingerprint(path)
    state = FileState({}, (len(head), xxhash.xxh3_64_hexdigest(head)), modified=os.stat(path).st_mtime_ns)
    return Start(_stored_path(path), content, state)


def overruled(settled: ReadOptions, given: ReadOptions) -> ReadOptions:
    return replace(settled, **{key: value for key, value in asdict(given).items() if value not in (None, ())})


def all_finished(connection: sa.Connection, record: IndexRecord, paths: list[str], asked: Roles) -> bool:
    """Tell whether an index of rows has all of these files, and already has the roles asked for."""
    schema = Schema.load(record.settings)
    try:
        asked = asked.renamed(lambda name: find_column(schema.columns, name) or name)
        same_roles = schema.roles.extended(asked, fresh=False) == schema.roles
    except ArgumentError:
        return False

    def is_finished(path: str) -> bool:
        is_file = path != "-" and os.path.isfile(path)
        known = sources.related(connection, record.id, "", fingerprint(path), None) if is_file else []
        # After a rename, an ingest has the record to move. With ids, a copy may be a change to apply.
        return any(
            source.progress["finished"]
            and (source.path == _stored_path(path) or (schema.roles.id is None and _has_head(source)))
            for source in known
        )

    return same_roles and all(map(is_finished, reversed(paths)))  # new files tend to sort last


def _was_moved(record: SourceRecord, found: Start) -> bool:
    """Tell a file that was moved from one that was written anew. A move keeps its time, or else its name."""
    same_name = PurePath(record.path).parts[-2:] == PurePath(found.path or "").parts[-2:]
    return same_name or record.progress.get("modified") in (None, found.state.modified)


def _came_later(record: SourceRecord, repeat: Start) -> bool:
    """Tell whether a file is newer than a repeat of some other file, in its old folder or in the repeat's.

    Release 0.1.0 passed over repeats and kept no record of them. Applied now, one would undo such later files.
    """
    path = repeat.path or ""
    beside = replace(record, path=os.path.join(os.path.dirname(path), os.path.basename(record.path)))
    found = next(filter(_has_head, (record, beside)), None) if record.progress["rows"] else None
    return found is not None and (os.stat(found.path).st_mtime_ns, found.path) > (repeat.state.modified, path)


def _stored_path(path: str) -> str:
    """Give a path as text, which a name that is not UTF-8 would not survive unescaped."""
    return os.fsencode(os.path.realpath(path)).decode(errors="backslashreplace")


def _head(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


def _has_head(record: SourceRecord) -> bool:
    size, digest = record.progress["head"]
    return bool(xxhash.xxh3_64_hexdigest(_head(record.path)[:size]) == digest)
