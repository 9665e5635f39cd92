"""Where the ingest of a file starts, given what the index remembers of earlier ones."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
import xxhash

from minicolumn.errors import InputError, SourceChangedError
from minicolumn.readers import Position, ReadOptions, Source, fingerprint
from minicolumn.segments.memory import Memory
from minicolumn.store import sources
from minicolumn.store.sources import SourceRecord

if TYPE_CHECKING:
    from minicolumn.segments.ingest import Learner

_HEAD_BYTES = 16_384


@dataclass(frozen=True)
class FileState:
    """A source record's `progress`."""

    options: dict[str, Any]
    head: tuple[int, str] = (0, "")  # the length and hash of its first bytes, to know it after a rename
    position: dict[str, Any] | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    rows: list[tuple[int, int]] = field(default_factory=list)  # the ranges of row numbers that it gave
    tail: str | None = None  # the digest of the last of those rows, if its line had no end
    finished: bool = False

    def advanced(
        self, rows: range, choices: dict[str, Any], end: Position | None, tail: str | None, reread_tail: bool
    ) -> "FileState":
        ranges = list(self.rows)
        if rows:
            ranges.append(
                (ranges.pop()[0] if ranges and ranges[-1][1] == rows.start else rows.start, rows.stop)
            )
        if end is None:
            return replace(self, finished=True, tail=None if reread_tail else self.tail)
        choices = {**self.choices, **choices}
        return replace(self, position=asdict(end), choices=choices, rows=ranges, tail=tail, finished=False)


@dataclass(frozen=True)
class Start:
    """What the next commit of a file builds on."""

    path: str | None  # None for a stream, of which no record is kept
    fingerprint: str
    state: FileState
    seen: list[SourceRecord] = field(default_factory=list)  # the records that this was decided from
    superseded: list[SourceRecord] = field(default_factory=list)
    forgotten: list[tuple[int, int]] = field(default_factory=list)  # rows that go with the next commit
    rereads_tail: bool = False

    @property
    def position(self) -> Position | None:
        return None if self.state.position is None else Position(**self.state.position)

    def related(self, connection: sa.Connection, index_id: int) -> list[SourceRecord]:
        also = self.superseded[0].id if self.superseded else None
        return sources.related(connection, index_id, self.path or "", self.fingerprint, also)

    def saved(self, connection: sa.Connection, index_id: int, state: FileState) -> "Start":
        if self.path is None:
            return Start(None, "", state)
        sources.remove(connection, self.superseded)
        record = sources.add(connection, index_id, self.path, self.fingerprint, asdict(state))
        kept = [other for other in self.seen if other not in self.superseded]
        return Start(self.path, self.fingerprint, state, [*kept, record], [record])


class History:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def resume(
        self, path: str, learner: "Learner[Any]", options: ReadOptions, append: bool, replacing: bool
    ) -> tuple[Source, Start] | None:
        """Open a file at the place to go on from, or give None if all of it is in the index."""
        if path == "-" or not os.path.isfile(path):
            source = learner.open(path, options)
            return source, Start(None, "", FileState(asdict(source.options)))
        # Paths are stored as text, which a name that is not UTF-8 would not survive.
        name, content = (
            os.fsencode(os.path.realpath(path)).decode(errors="backslashreplace"),
            fingerprint(path),
        )
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
        seen = self._related(name, content, None)
        same_path = [record for record in seen if record.path == name]
        same_content = [record for record in seen if record.fingerprint == content]
        replacing = replacing and any(record.fingerprint != content for record in same_path)
        if not replacing and any(record.progress["finished"] for record in same_content):
            return None

        candidates = [*([] if replacing else same_content), *same_path[-1:]]
        for record in candidates or self._renamed(head):
            state = FileState(**record.progress)
            # Flags given now overrule what was settled before, so that one can fix the row that stopped a run.
            given = {key: value for key, value in asdict(options).items() if value not in (None, ())}
            start = Start(name, content, state, seen, [record], rereads_tail=state.tail is not None)
            try:
                source = learner.open(path, ReadOptions(**{**state.options, **given}))
            except InputError:
                if record.fingerprint == content:
                    raise
                continue  # the old choices do not fit, so this is other content
            if start.position is None or source.continues(start.position):
                if not candidates:  # renamed: the old path's record counts among those seen
                    seen = sorted([*seen, record], key=lambda other: other.id)
                return source, replace(start, seen=seen, state=replace(state, options=asdict(source.options)))

        source = learner.open(path, options)
        state = FileState(asdict(source.options), (len(head), xxhash.xxh3_64_hexdigest(head)))
        rows = [(first, end) for record in same_path for first, end in record.progress["rows"]]
        if replacing or not rows:
            return source, Start(name, content, state, seen, same_path, forgotten=rows)
        if learner.upserts():
            return source, Start(name, content, replace(state, rows=rows), seen, same_path)
        if append:
            return source, Start(name, content, state, seen)
        raise SourceChangedError(
            f"{path} has changed since it was ingested, and not only by new rows at its end. Use --append to "
            "add all of its rows beside the old ones, or --replace to take the old ones out first."
        )

    def _related(self, path: str, content: str, also: int | None) -> list[SourceRecord]:
        if not self.memory._record().id:
            return []
        with self.memory._reading() as (connection, record):
            return sources.related(connection, record.id, path, content, also)

    def _renamed(self, head: bytes) -> list[SourceRecord]:
        """Records of files that began like this one, and that their own path no longer holds."""
        alike = [
            r for size, by in self._by_head.items() for r in by.get(xxhash.xxh3_64_hexdigest(head[:size]), ())
        ]
        moved = [r for r in alike if r.progress["rows"] and not _begins_with(r.path, *r.progress["head"])]
        return [record for record in moved if record in self._related("", "", record.id)]

    @cached_property
    def _by_head(self) -> dict[int, dict[str, list[SourceRecord]]]:
        found: dict[int, dict[str, list[SourceRecord]]] = {}
        for record in self.records():
            size, digest = record.progress["head"]
            found.setdefault(size, {}).setdefault(digest, []).append(record)
        return found

    def records(self) -> list[SourceRecord]:
        if not self.memory._record().id:
            return []
        with self.memory._reading() as (connection, record):
            return sources.every(connection, record.id)


def _begins_with(path: str, size: int, digest: str) -> bool:
    try:
        with open(path, "rb") as file:
            return xxhash.xxh3_64_hexdigest(file.read(size)) == digest
    except OSError:
        return False
