"""Where the ingest of a file starts, given what the index remembers of earlier ones."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, InputError, Option, ReadOption, SourceChangedError
from minicolumn.formats import ReadOptions, Source, find_column, fingerprint
from minicolumn.index.schema import Schema
from minicolumn.ingest.bookmarks import FileState, Start, are_current
from minicolumn.ingest.known_files import KnownFiles, blank_start, has_head, head_of, stored_path
from minicolumn.ingest.sink import AnySink
from minicolumn.roles import Roles
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.sources import SourceRecord


class History:
    """Decides from the records as they were when it began, since a commit confirms that they still hold."""

    def __init__(
        self,
        sink: AnySink,
        options: ReadOptions,
        append: bool,
        replacing: bool,
        paths: Sequence[str],
        flush: Callable[[], None],
    ) -> None:
        """`paths` are all files of the ingest, and `flush` commits what it has read so far."""
        self._sink, self._options, self._flush = sink, options, flush
        self._append, self._replacing, self._paths = append, replacing, paths
        self._known = KnownFiles(sink.handle.sources())
        self._touched: set[str] = set()  # the paths and contents whose records this ingest changes

    def resume(self, path: str) -> tuple[Source, Start] | None:
        """Open a file at the place to go on from, or give None if all of it is in the index."""
        if path == "-" or not os.path.isfile(path):
            source = self._sink.open(path, self._options)
            return source, Start(None, "", FileState(asdict(source.options)))
        self._follow_rotation(blank := blank_start(path))
        name, content = blank.path or "", blank.fingerprint
        blank = replace(blank, seen=(seen := self._related(name, content)))
        same_path = [record for record in seen if record.path == name]
        same_content = [record for record in seen if record.fingerprint == content]

        usable = [*same_content, *same_path[-1:]] or self._renamed(path)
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

    def unheeded(self, path: str) -> list[Option]:
        """Give the options of this call that an earlier ingest of a file did not have."""
        records = self._known.related(stored_path(path))
        return self._new_options(FileState(**records[-1].progress)) if records else []

    def _new_options(self, state: FileState) -> list[Option]:
        wanted, used = vars(self._overruled(state)), vars(ReadOptions(**state.options))
        reading = [ReadOption(name, value) for name, value in wanted.items() if value != used[name]]
        return [*reading, *self._sink.new_roles(state.roles)]

    def _adds_nothing(
        self, blank: Start, finished: list[SourceRecord], same_path: list[SourceRecord]
    ) -> bool:
        """Deal with a file whose content was ingested under another name, unless it has to be read again.

        Where rows have ids, a file that was not moved here is a new change, which may undo later ones.
        """
        orphans = [record for record in finished if not has_head(record)]
        if not self._sink.upserts():
            if len(orphans) == len(finished):
                self._record(replace(blank, superseded=orphans[:1]), FileState(**orphans[0].progress))
            return True
        if moved := [record for record in orphans if self._known.was_moved(record, blank)]:
            # The record must follow, or its rows would count as those of the next file at the old path.
            self._record(replace(blank, superseded=moved[:1]), FileState(**moved[0].progress))
            return True
        states = [FileState(**record.progress) for record in finished]
        latest = max(states, key=lambda state: state.rows[-1:])
        is_spent = (
            any(self._known.is_same_file(record, blank) for record in finished)
            or self._holds(latest)
            or self._known.was_passed_over(blank)
        )
        if same_path or not is_spent:
            return False
        # Without a record of its own, it would be applied again by a later run over its folder.
        self._record(blank, replace(latest, rows=[], former=[], tail=None))
        return True

    def _record(self, start: Start, state: FileState) -> None:
        with self._sink.writing() as (connection, index_id, _):
            if are_current([start], connection, index_id):
                start.saved(connection, index_id, state.found_as(start.state))

    def _needs_reload(self, record: SourceRecord) -> bool:
        """Tell whether reading the file again would give other rows than those that the index has of it."""
        state = FileState(**record.progress)
        return bool(state.former or self._new_options(state)) or not self._holds(state)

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
            state=replace(state.found_as(blank.state), options=asdict(source.options)),
            seen=blank.seen if record in blank.seen else [record],
            superseded=[record],
            rereads_tail=state.tail is not None,
        )
        return (source, start) if start.position and source.continues(start.position) else None

    def _from_the_top(self, path: str, blank: Start, earlier: list[SourceRecord]) -> tuple[Source, Start]:
        source = self._sink.open(path, self._options)
        start = replace(blank, state=replace(blank.state, options=vars(source.options)), superseded=earlier)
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
        return self._stored([path, content])

    def _stored(self, keys: Sequence[str], ids: Sequence[int] = ()) -> list[SourceRecord]:
        self._flush()
        with self._sink.handle.reading() as (connection, record):
            return sources.related(connection, record.id, keys, ids)

    def _renamed(self, path: str) -> list[SourceRecord]:
        """Give the records of files that began like this one, and that their own path no longer holds."""
        moved = (record for record in self._known.alike(path) if not has_head(record))
        stored = (record for record in moved if record in self._stored([], [record.id]))
        return [record for record in stored if not self._was_undone(record)]

    def _was_undone(self, record: SourceRecord) -> bool:
        """Tell whether later files may have replaced a file's rows, so that one that begins like it is a new change."""
        state = FileState(**record.progress)
        return (
            state.finished
            and not self._known.is_latest(record)
            and self._sink.upserts()
            and not self._holds(state)
        )

    def _holds(self, state: FileState) -> bool:
        return all(self._sink.holds(range(*rows)) for rows in state.rows)

    def _follow_rotation(self, successor: Start) -> None:
        """Where a file has taken the path of a renamed one, move the old record before it could be replaced."""
        for record in self._known.related(successor.path or ""):
            if record.fingerprint == successor.fingerprint or has_head(record):
                continue
            for found in map(blank_start, self._paths_by_head.get(tuple(record.progress["head"]), ())):
                if found.fingerprint == record.fingerprint and self._known.was_moved(record, found):
                    seen = self._stored([found.path or "", found.fingerprint])
                    if record in seen and not any(
                        (other.path, other.fingerprint) == (found.path, found.fingerprint) for other in seen
                    ):
                        self._touched |= {record.path, record.fingerprint, found.path or ""}
                        self._record(
                            replace(found, seen=seen, superseded=[record]), FileState(**record.progress)
                        )

    @cached_property
    def _paths_by_head(self) -> dict[tuple[int, str], list[str]]:
        found: dict[tuple[int, str], list[str]] = {}
        for path in filter(os.path.isfile, self._paths):
            found.setdefault(head_of(path), []).append(path)
        return found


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
        known = sources.related(connection, record.id, [fingerprint(path)]) if is_file else []
        # After a rename, an ingest has the record to move. With ids, a copy may be a change to apply.
        return any(
            source.progress["finished"]
            and (source.path == stored_path(path) or (schema.roles.id is None and has_head(source)))
            for source in known
        )

    return same_roles and all(map(is_finished, reversed(paths)))  # new files tend to sort last
