"""What an index remembers of a file. It is committed together with the file's rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from minicolumn.formats import Position
from minicolumn.store import sources
from minicolumn.store.indexes import Json
from minicolumn.store.sources import SourceRecord

Ranges = list[tuple[int, int]]  # of row numbers, each from its first to past its last


@dataclass(frozen=True)
class FileState:
    """A source record's `progress`."""

    options: Json
    head: tuple[int, str] = (0, "")  # the length and hash of its first bytes, to know it after a rename
    position: Json | None = None
    choices: Json = field(default_factory=dict)
    rows: Ranges = field(default_factory=list)  # that it gave
    former: Ranges = field(default_factory=list)  # that its earlier, upserted contents gave
    tail: str | None = None  # the digest of the last of `rows`, if its line had no end
    finished: bool = False
    modified: int | None = None  # the file's time in nanoseconds, which a move keeps
    inode: int | None = None  # which a rename keeps
    roles: Json | None = None  # that the index had for its first rows

    @property
    def row_count(self) -> int:
        return sum(end - first for first, end in self.rows)

    def found_as(self, found: "FileState") -> "FileState":
        """Give this state for the file as it now lies on the disk."""
        return replace(self, modified=found.modified, inode=found.inode)

    def with_rows(self, rows: range) -> "FileState":
        if self.rows and self.rows[-1][1] == rows.start:
            return replace(self, rows=[*self.rows[:-1], (self.rows[-1][0], rows.stop)])
        return replace(self, rows=[*self.rows, (rows.start, rows.stop)])

    def without_tail(self) -> tuple["FileState", range]:
        *others, (first, end) = self.rows
        rows = [*others, (first, end - 1)] if first < end - 1 else others
        return replace(self, rows=rows, tail=None), range(end - 1, end)


@dataclass(frozen=True)
class Start:
    """What the next commit of a file builds on."""

    path: str | None  # None for a stream, of which no record is kept
    fingerprint: str
    state: FileState
    seen: list[SourceRecord] = field(default_factory=list)  # the records that this was decided from
    superseded: list[SourceRecord] = field(default_factory=list)
    forgotten: Ranges = field(default_factory=list)  # rows that go with the next commit
    rereads_tail: bool = False
    withheld: str | None = None  # the id of a last line that was too doubtful to store

    @property
    def position(self) -> Position | None:
        return None if self.state.position is None else Position(**self.state.position)

    def saved(self, connection: sa.Connection, index_id: int, state: FileState) -> "Start":
        if self.path is None:
            return Start(None, "", state)
        sources.remove(connection, self.superseded)
        record = sources.add(connection, index_id, self.path, self.fingerprint, vars(state))
        kept = [other for other in self.seen if other not in self.superseded]
        return Start(self.path, self.fingerprint, state, [*kept, record], [record])


class Records:
    """Finds some records by path and by content."""

    def __init__(self, records: Iterable[SourceRecord]) -> None:
        self._by_key: defaultdict[str | int, list[SourceRecord]] = defaultdict(list)
        for record in records:
            for key in (record.path, record.fingerprint, record.id):
                self._by_key[key].append(record)

    def related(self, *keys: str | int) -> list[SourceRecord]:
        """Give the records that have one of these paths, fingerprints or ids, oldest first."""
        found = {record.id: record for key in keys for record in self._by_key.get(key, ())}
        return [found[key] for key in sorted(found)]


def are_current(starts: Iterable[Start], connection: sa.Connection, index_id: int) -> bool:
    """Tell whether nobody has committed any of these files since their starts were decided."""
    files = [
        (start, [start.path, start.fingerprint], [each.id for each in start.superseded[:1]])
        for start in starts
        if start.path is not None
    ]
    if not files:
        return True
    keys, ids = [key for _, own, _ in files for key in own], [id for _, _, own in files for id in own]
    now = Records(sources.related(connection, index_id, keys, ids))
    return all(start.seen == now.related(*keys, *ids) for start, keys, ids in files)
