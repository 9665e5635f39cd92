"""Committing prepared chunks, several at a time, together with the places in their files.

Each commit first confirms, under the write lock, that a file's record is still the one that its chunks
were cut after. So a second run of the same command commits nothing again.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from minicolumn.errors import InputError, StaleError
from minicolumn.formats import Position, SkippedLine, write_rejects
from minicolumn.ingest.bookmarks import FileState, Start, are_current
from minicolumn.ingest.preparing import Prepared
from minicolumn.ingest.sink import AnyPlan, AnySink
from minicolumn.progress import Progress, Report

_MOST_SKIPPED = 100  # lines of one file that are listed
_MOST_STEPS = 4096  # in one commit
_MOST_SECONDS = 10  # that chunks wait for more, so that a slow source is committed as it goes


@dataclass
class Ingested:
    """What one file added."""

    source: str  # the file's name
    rows: int = 0  # how many rows this call committed
    rejected: int = 0  # how many bad rows it set aside
    resumed: bool = False  # whether an earlier run had ingested some or all of it
    skipped_count: int = 0  # how many lines were neither rows nor the header, such as comments
    skipped: list[SkippedLine] = field(default_factory=list)  # the first 100 of those lines

    def note_skipped(self, lines: Sequence[SkippedLine]) -> None:
        self.skipped_count += len(lines)
        self.skipped += lines[: _MOST_SKIPPED - len(self.skipped)]


@dataclass(eq=False)
class Cursor:
    """How far one source is committed."""

    start: Start
    result: Ingested
    last_reject: int = 0  # the line of the last one that is written out


@dataclass
class Step:
    """One chunk of a source, or the mark that the source is finished."""

    cursor: Cursor
    plan: AnyPlan
    prepared: Prepared
    end: Position | None = None  # None for that mark
    fraction: float | None = 1.0


class Commits:
    """Collects steps until they make a commit."""

    def __init__(
        self, sink: AnySink, rejects: str | os.PathLike[str] | None, progress: Report | None
    ) -> None:
        self._sink, self._rejects, self._progress = sink, rejects, progress
        self._steps: list[Step] = []
        self._rows = self._size = 0
        self._due = 0.0

    def add(self, step: Step) -> None:
        if not self._steps:
            self._rows, self._size, self._due = 0, 0, time.monotonic() + _MOST_SECONDS
        self._steps.append(step)
        self._rows += step.prepared.rows
        self._size += step.prepared.size

    def flush_if_due(self, meanwhile: Callable[[], object]) -> None:
        if self._steps and (
            len(self._steps) >= _MOST_STEPS
            or time.monotonic() > self._due
            or self._sink.is_enough(self._steps[-1].plan, self._rows, self._size)
        ):
            self.flush(meanwhile)

    def flush(self, meanwhile: Callable[[], object] = tuple) -> None:
        """Commit the steps. If one of them fails, those before it are still committed.

        `meanwhile` is called when only the database has work left.
        """
        steps, self._steps = self._steps, []
        if not steps:
            return
        try:
            self._commit(steps, meanwhile)
        except (InputError, StaleError):
            if len(steps) == 1:
                raise
            for step in steps:
                self._commit([step], tuple)
                self._announce([step])
        else:
            self._announce(steps)

    def _commit(self, steps: list[Step], meanwhile: Callable[[], object]) -> None:
        for step in steps:
            self._set_aside(step)
        outcomes = []
        with self._sink.writing() as (connection, index_id, transaction):
            if not are_current(
                (cursor.start for cursor in {step.cursor for step in steps}), connection, index_id
            ):
                raise StaleError
            for cursor, own in groupby(steps, lambda step: step.cursor):
                change = _Change(self._sink, transaction, cursor.start)
                for step in own:
                    change.take(step)
                outcomes.append((cursor, change, cursor.start.saved(connection, index_id, change.state)))
            meanwhile()
        for cursor, change, start in outcomes:
            cursor.start = replace(start, withheld=change.withheld)
            cursor.result.rows += change.added
        for step in steps:
            step.cursor.result.rejected += len(step.prepared.rejects)
            step.cursor.result.note_skipped(step.prepared.skipped)

    def _announce(self, steps: list[Step]) -> None:
        latest = {step.cursor: step.fraction for step in steps if step.end is not None}
        steps.clear()  # frees their rows, since merges may follow
        for cursor, fraction in latest.items() if self._progress else ():
            assert self._progress is not None
            self._progress(Progress(cursor.result.source, cursor.result.rows, fraction))
        self._sink.committed()

    def _set_aside(self, step: Step) -> None:
        """Write bad rows out before their chunk commits, so that none is lost."""
        cursor = step.cursor
        unwritten = [reject for reject in step.prepared.rejects if reject.line > cursor.last_reject]
        if self._rejects is not None and unwritten:
            write_rejects(self._rejects, cursor.result.source, unwritten)
            cursor.last_reject = unwritten[-1].line


class _Change:
    """What one transaction does for one source."""

    def __init__(self, sink: AnySink, transaction: Any, start: Start) -> None:
        self._sink, self._transaction, self._is_stream = sink, transaction, start.path is None
        self._rereads_tail = start.rereads_tail
        self.state: FileState = start.state
        self.added = 0
        self.withheld: str | None = None
        for first, end in start.forgotten:
            sink.forget(transaction, range(first, end))

    def take(self, step: Step) -> None:
        prepared = step.prepared
        if self._rereads_tail and not prepared.keeps_tail:
            self.state, half_written = self.state.without_tail()
            self._sink.forget(self._transaction, half_written)
        self._rereads_tail = False
        if prepared.content is not None:
            self._add(step.plan, prepared.content)
        if prepared.doubted is not None:
            # Were 12 cut to 1, the row with the id 1 would be gone for good. A stream never goes on,
            # and the file's own former rows are there to be replaced.
            key, content = prepared.doubted
            row = None if self._is_stream else self._sink.row_of(self._transaction, key)
            if row is None or any(first <= row < end for first, end in self.state.former):
                self._add(step.plan, content)
            else:
                self.withheld = key
        if step.end is None:
            self._sink.finish(self._transaction, step.plan)
            self.state = replace(self.state, finished=True)
        else:
            tail, choices = (
                prepared.tail if self.withheld is None else None,
                self.state.choices | prepared.choices,
            )
            self.state = replace(
                self.state, position=vars(step.end), choices=choices, tail=tail, finished=False
            )

    def _add(self, plan: AnyPlan, content: object) -> None:
        with self._sink.explaining(plan, self.state.row_count):
            rows = self._sink.add(self._transaction, plan, content)
        self.state = replace(self.state.with_rows(rows), roles=self.state.roles or plan.roles())
        self.added += len(rows)
