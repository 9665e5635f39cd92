"""Where the ingest of a file starts, given what the index remembers of earlier ones."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa
import xxhash

from minicolumn.errors import ArgumentError, InputError, SourceChangedError
from minicolumn.formats import ReadOptions, Source, find_column, fingerprint
from minicolumn.index.handle import IndexHandle
from minicolumn.index.schema import Schema
from minicolumn.ingest.bookmarks import FileState, Start
from minicolumn.ingest.learner import Learner
from minicolumn.roles import Roles
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.sources import SourceRecord

_HEAD_BYTES = 16_384


@dataclass
class History:
    learner: Learner[Any]
    options: ReadOptions
    append: bool
    replacing: bool

    def resume(self, path: str) -> tuple[Source, Start] | None:
        """Open a file at the place to go on from, or give None if all of it is in the index."""
        if path == "-" or not os.path.isfile(path):
            source = self.learner.open(path, self.options)
            return source, Start(None, "", FileState(asdict(source.options)))
        name, content, head = _stored_path(path), fingerprint(path), _head(path)
        seen = self._related(name, content)
        blank = Start(name, content, FileState({}, (len(head), xxhash.xxh3_64_hexdigest(head))), seen)
        same_path = [record for record in seen if record.path == name]
        same_content = [record for record in seen if record.fingerprint == content]

        usable = [*same_content, *same_path[-1:]] or self._renamed(head)
        if self.replacing and (len(same_path) > 1 or any(map(self._needs_reload, usable))):
            usable = []
        elif self.replacing and same_path:
            usable = same_path  # so that its old rows go even if the new content is known by another name
        if finished := [r for r in usable if r.fingerprint == content and r.progress["finished"]]:
            if all(record.path != name and not _has_head(record) for record in finished):
                self._follow(replace(blank, superseded=finished[:1]))
            return None
        for record in usable:
            if opened := self._continued(path, blank, record):
                return opened
        return self._from_the_top(path, blank, seen if self.replacing else same_path)

    def _follow(self, renamed: Start) -> None:
        """Move a finished file's record to its new path, or its rows would count as the next file's at the old."""
        with self.learner.writing() as (connection, index_id, _):
            if renamed.is_current(connection, index_id):
                renamed.saved(connection, index_id, FileState(**renamed.superseded[0].progress))

    def _needs_reload(self, record: SourceRecord) -> bool:
        """Whether reading the file again would give other rows than those that the index has of it."""
        state = FileState(**record.progress)
        return (
            bool(state.former)
            or self._overruled(state) != ReadOptions(**state.options)
            or not all(self.learner.holds(range(*rows)) for rows in state.rows)
        )

    def _overruled(self, state: FileState) -> ReadOptions:
        """Flags given now win over what was settled before, so that one can fix the row that stopped a run."""
        given = {key: value for key, value in asdict(self.options).items() if value not in (None, ())}
        return ReadOptions(**state.options | given)

    def _continued(self, path: str, blank: Start, record: SourceRecord) -> tuple[Source, Start] | None:
        """The file after the part that a record covers, unless it no longer begins with that part."""
        state = FileState(**record.progress)
        try:
            source = self.learner.open(path, self._overruled(state))
        except InputError:
            if record.fingerprint == blank.fingerprint:
                raise
            return None  # the old choices do not fit, so this is other content
        start = replace(
            blank,
            state=replace(state, options=asdict(source.options)),
            seen=blank.seen if record in blank.seen else [record],
            superseded=[record],
            rereads_tail=state.tail is not None,
        )
        return (source, start) if start.position and source.continues(start.position) else None

    def _from_the_top(self, path: str, blank: Start, earlier: list[SourceRecord]) -> tuple[Source, Start]:
        source = self.learner.open(path, self.options)
        start = replace(blank, state=replace(blank.state, options=asdict(source.options)), superseded=earlier)
        old = [rows for record in earlier for rows in record.progress["former"] + record.progress["rows"]]
        if self.replacing or not old:
            return source, replace(start, forgotten=old)
        if self.learner.upserts():
            return source, replace(start, state=replace(start.state, former=old))
        if self.append:
            return source, replace(start, superseded=[])
        raise SourceChangedError(
            f"{path} has changed since it was ingested, and not only by new rows at its end. Use --append to "
            "add all of its rows beside the old ones, or --replace to take the old ones out first."
        )

    def _related(self, path: str, content: str, also: int | None = None) -> list[SourceRecord]:
        if not self.learner.handle.record().id:
            return []
        with self.learner.handle.reading() as (connection, record):
            return sources.related(connection, record.id, path, content, also)

    def _renamed(self, head: bytes) -> list[SourceRecord]:
        """Records of files that began like this one, and that their own path no longer holds."""
        moved = (record for record in self._alike(head) if not _has_head(record))
        return [record for record in moved if record in self._related("", "", record.id)]

    def _alike(self, head: bytes) -> Iterator[SourceRecord]:
        for size, by_digest in self._by_head.items():
            yield from by_digest.get(xxhash.xxh3_64_hexdigest(head[:size]), ())

    @cached_property
    def _by_head(self) -> dict[int, dict[str, list[SourceRecord]]]:
        found: dict[int, dict[str, list[SourceRecord]]] = {}
        for record in ingested_files(self.learner.handle):
            if record.progress["rows"]:
                size, digest = record.progress["head"]
                found.setdefault(size, {}).setdefault(digest, []).append(record)
        return found


def ingested_files(handle: IndexHandle) -> list[SourceRecord]:
    """In the order of their latest commits."""
    if not handle.record().id:
        return []
    with handle.reading() as (connection, record):
        return sources.every(connection, record.id)


def all_finished(connection: sa.Connection, record: IndexRecord, paths: list[str], asked: Roles) -> bool:
    """Whether an index of rows has all of these files, and already has the roles asked for."""
    schema = Schema.load(record.settings)
    try:
        asked = asked.renamed(lambda name: find_column(schema.columns, name) or name)
        same_roles = schema.roles.extended(asked, fresh=False) == schema.roles
    except ArgumentError:
        return False

    def is_finished(path: str) -> bool:
        is_file = path != "-" and os.path.isfile(path)
        known = sources.related(connection, record.id, "", fingerprint(path), None) if is_file else []
        # After a rename, an ingest has the record to move.
        in_place = (source for source in known if source.path == _stored_path(path) or _has_head(source))
        return any(source.progress["finished"] for source in in_place)

    return same_roles and all(map(is_finished, reversed(paths)))  # new files tend to sort last


def _stored_path(path: str) -> str:
    """Paths are stored as text, which a name that is not UTF-8 would not survive."""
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
