"""Making an index equal to a snapshot.

All of the snapshot is read before anything changes, and the rows that differ wait in a spool. So a bad row or a
cut-off snapshot costs nothing. A run that is killed needs no bookmark, because the next finds less that differs.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from minicolumn.arrays import Flags, Integers
from minicolumn.errors import ArgumentError, InputError, Option, StaleError, StorageError
from minicolumn.formats import Source, write_rejects
from minicolumn.formats.spool import Spool
from minicolumn.index import cells
from minicolumn.index.appending import Appender
from minicolumn.index.building import checked_ids
from minicolumn.index.places import Places
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.comparing import State, Stored, last_of_each
from minicolumn.ingest.rows import NewRows, RowSink
from minicolumn.ingest.snapshot_rows import SnapshotRows
from minicolumn.progress import Progress, Report
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord

Result = TypeVar("Result")
# Saves what else belongs in a commit. It gets the index's state in the last one, and None before.
Remember = Callable[[sa.Connection, IndexRecord, State | None], None]

_PAUSES = (0, 0.25, 0.5, 1, 2, 4, 8, 16, 32)  # seconds
_REMOVED_AT_ONCE = 2**16


@dataclass
class Synced(Ingested):
    """What it took to make an index equal to a table or a snapshot. `rows` is `added` plus `updated`."""

    added: int = 0  # how many rows are new
    updated: int = 0  # how many rows kept their id and got other cells
    removed: int = 0  # how many rows the source no longer has
    unchanged: int = 0  # how many rows were equal already


@dataclass(frozen=True)
class Changes:
    """This is what has to be done, once all of a snapshot is known."""

    numbers: Integers  # that each row of the snapshot will have, or -1 where a later one has its id
    written: Flags  # for each row in the spool
    obsolete: Integers  # the numbers of the stored rows that are replaced or removed


class Mirror:
    """This is one attempt: `compare` each source, then `decide`, then `commit`."""

    def __init__(self, sink: RowSink, progress: Report | None, room: int | None) -> None:
        """The rows that differ may take `room` bytes of memory. With None they are only counted."""
        self._sink, self._index, self._report = sink, sink.index, progress or (lambda _: None)
        self.state = self._index.read(State.of) if sink.handle.record().id else State(0, 0)
        self.rows = SnapshotRows(sink, hashed=self.state.rows > 0)
        self.result, self.rows_read = Synced(""), 0
        self._spool, self._keeps_rows = Spool(room or 0), room is not None
        self._stored: Stored | None = None
        # For each row read, the place of its equal in `_stored`, or -1.
        self._matches = [np.empty(0, np.int64)]
        self._ids: list[pa.Array] = []

    def close(self) -> None:
        self._spool.close()

    def skip(self, is_equal: Flags | None) -> Integers:
        """Load the index's side, but for the live rows that are known to be unchanged, and give their numbers.

        `is_equal` has an entry for each live row, in their order.
        """
        skipped = np.empty(0, np.int64)
        if not self.state.rows:
            return skipped
        with self._index.reader() as reader:
            if State.of(reader) != self.state:
                raise StaleError
            parts = [reader.places(number) for number in range(len(reader.segments))]
            if is_equal is not None:
                live = np.sort(Places.joined(parts).rows)
                skipped, others = live[is_equal], live[~is_equal]
                parts = [places.pick(np.isin(places.rows, others)) for places in parts]
            self._stored = Stored(reader, parts)
        return skipped

    def compare(self, source: Source, rejects: str | os.PathLike[str] | None = None) -> None:
        """Read the source that was planned last, and keep the rows that the index does not hold."""
        stored, id_column = self._loaded(), self.rows.schema.roles.id
        self.result.note_skipped(source.skipped)
        for batch, table, _, hashes, fraction in self.rows.read(source, rejects is not None):
            if rejects is not None and batch.rejects:
                write_rejects(rejects, source.name, batch.rejects)
            self.result.rejected += len(batch.rejects)
            self.result.note_skipped(batch.skipped)
            matches = np.full(len(table), -1) if stored is None or hashes is None else stored.match(hashes)
            if self._keeps_rows and (matches < 0).any():
                self._spool.add(_rows_where(table, matches < 0))
            self._matches.append(matches)
            self._ids += [] if id_column is None else table[id_column].cast(cells.TEXT).chunks
            self.rows_read += len(table)
            self._report(Progress("comparing", self.rows_read, fraction))

    def decide(self, name: str, force: bool, may_repeat_ids: bool) -> Changes:
        """Count the changes into `result`, and refuse a snapshot that looks like a mistake."""
        stored, result = self._loaded(), self.result
        matches, ids = np.concatenate(self._matches), pa.chunked_array(self._ids, cells.TEXT)
        is_last = last_of_each(ids) if len(ids) else np.ones(len(matches), bool)
        if not (may_repeat_ids or is_last.all()):
            raise InputError(
                f"{name} has several rows with the id {ids[int(np.argmin(is_last))].as_py()!r:.60}. "
                "Choose a column that is unique, or sync a view that has one. Nothing was changed."
            )
        is_written, is_kept = is_last & (matches < 0), is_last & (matches >= 0)
        numbers = np.where(is_written, self.state.next_row + np.cumsum(is_written) - 1, -1)
        obsolete = np.empty(0, np.int64)
        if stored is not None:
            numbers[is_kept] = stored.rows[matches[is_kept]]
            is_obsolete = np.ones(len(stored.rows), bool)
            is_obsolete[matches[is_kept]] = False
            obsolete = np.sort(stored.rows[is_obsolete])
            result.updated = stored.count_among(is_obsolete, ids.filter(is_written)) if len(ids) else 0
        result.source, result.rows = name, int(is_written.sum())
        result.added, result.removed = result.rows - result.updated, len(obsolete) - result.updated
        result.unchanged = self.state.rows - len(obsolete)
        if 2 * result.removed > self.state.rows and not force:
            raise _too_many_removed(result, self.state.rows)
        return Changes(numbers, is_written[matches < 0], obsolete)

    def commit(self, changes: Changes, remember: Remember) -> None:
        """Store the changes: a few in one transaction, and many in several, of which the last removes rows."""
        tables, done, is_last = self._written_tables(changes.written), 0, False
        while not is_last:
            with self._sink.writing() as (connection, index_id, appender):
                if State.of(appender.reader) != self.state:
                    raise StaleError
                done += self._add_some(appender, tables)
                if is_last := done == self.result.rows:
                    self._finish(appender, changes.obsolete)
                if (state := State.of(appender.flush().reader)) != self.state:
                    # The records of earlier files no longer tell what the index holds.
                    sources.remove(connection, sources.every(connection, index_id))
                remember(connection, appender.reader.snapshot.record, state if is_last else None)
            self.state = state
            if done:
                self._report(Progress("storing", done, done / self.result.rows))
            self._sink.committed()

    def _loaded(self) -> Stored | None:
        if self._stored is None:
            self.skip(None)
        return self._stored

    def _written_tables(self, is_written: Flags) -> Iterator[pa.Table]:
        for table in self._spool.drain():
            wanted, is_written = is_written[: len(table)], is_written[len(table) :]
            if wanted.any():
                yield _rows_where(table, wanted)

    def _add_some(self, appender: Appender, tables: Iterator[pa.Table]) -> int:
        """Add as many rows as make a commit, and give their number."""
        if (plan := self.rows.plan) is None:
            return 0
        schema, rows, size = plan.binding.schema, 0, 0
        for table in tables:
            keys = None if schema.roles.id is None else checked_ids(table[schema.roles.id], schema.roles.id)
            rows += len(self._sink.add(appender, plan, NewRows(table, keys, schema)))
            size += table.get_total_buffer_size()
            if self._sink.is_enough(plan, rows, size):
                break
        return rows

    def _finish(self, appender: Appender, obsolete: Integers) -> None:
        """Remove the rows that no new one has replaced, and take on roles for which no row had to be written."""
        writer = appender.flush()
        for first in range(0, len(obsolete), _REMOVED_AT_ONCE):
            writer.delete(writer.reader.locate(obsolete[first : first + _REMOVED_AT_ONCE]))
        if (plan := self.rows.plan) is not None:
            self._sink.finish(appender, plan)
            if (settings := appender.settings).schema.features:
                schema = plan.schema_after(
                    appender.reader.spelled_schema(), NewRows(None, None, plan.binding.schema)
                )
                appender.update(replace(settings, schema=schema))


def _rows_where(table: pa.Table, wanted: Flags) -> pa.Table:
    return table if wanted.all() else table.filter(wanted)


def _too_many_removed(result: Synced, stored: int) -> ArgumentError:
    if result.rows or result.unchanged:
        cause = f"lacks {result.removed:,} of the index's {stored:,} rows, and those would be removed"
    else:
        cause = "has no rows, so all of the index's rows would be removed"
    return ArgumentError(
        f"{result.source} {cause}. Nothing was changed. If that is right, use ", Option("force", True), "."
    )


def with_retries(attempt: Callable[[], Result], sink: RowSink, may_repeat: bool = True) -> Result:
    """Start again, after ever longer pauses, when another writer has changed the index's rows meanwhile."""
    deadline = sink.handle.store.backend.deadline()
    for pause in _PAUSES if may_repeat else ():
        with suppress(StaleError):
            return attempt()
        if time.monotonic() + pause > deadline:
            break
        time.sleep(pause)
    try:
        return attempt()
    except StaleError:
        raise StorageError(
            "Another writer changed the index while it was compared. Try again when that has finished."
        ) from None
