"""The half of ingesting a chunk that needs no database, and where it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
import xxhash

from minicolumn.formats import Chunk, Reject, SkippedLine
from minicolumn.index.cluster import Pending
from minicolumn.ingest.sink import AnyPlan
from minicolumn.native.threads import Threads
from minicolumn.store.indexes import Json


@dataclass
class Prepared:
    """A chunk that is ready for its sink."""

    content: object = None  # from the plan; None if the chunk had no new row
    rows: int = 0
    size: int = 0  # the bytes of its table
    rejects: list[Reject] = field(default_factory=list)
    skipped: list[SkippedLine] = field(default_factory=list)
    choices: Json = field(default_factory=dict)
    keeps_tail: bool = False  # the stored last line turned out to be whole
    tail: str | None = None  # the digest of the last row, if its line has no end
    doubted: tuple[str, object] | None = None  # that row's id and content, if the id may be cut short


@dataclass(frozen=True, repr=False)  # Dask may log the repr of a task's arguments
class Job:
    """A chunk, with all that is needed to prepare it anywhere."""

    plan: AnyPlan
    chunk: Chunk
    choices: Json  # that earlier chunks of its source have settled
    reject: bool  # whether bad rows are set aside
    old_tail: str | None  # the digest of its first row, if an earlier run stored that from a line with no end

    def run(self) -> Prepared:
        plan = self.plan
        batch = self.chunk.read(plan.wants(), self.choices, reject=self.reject)
        table = batch.table
        prepared = Prepared(
            None, len(table), table.get_total_buffer_size(), batch.rejects, batch.skipped, batch.choices
        )
        if batch.open_row:
            prepared.tail = _digest(table[-1:])
        first, end = 0, len(table)
        if self.old_tail is not None and _digest(table[:1]) == self.old_tail:
            first, prepared.keeps_tail = 1, True
        if batch.open_row and first < end and (key := plan.trailing_id(table)) is not None:
            end, prepared.doubted = end - 1, (key, plan.prepare(table[-1:]))
        if first < end:
            omitted = {name: flags[first:end] for name, flags in batch.omitted.items()}
            content = plan.prepare(table if end - first == len(table) else table[first:end])
            prepared.content = plan.with_omitted(content, omitted, self.chunk.origin.name)
        return prepared


def _digest(row: pa.Table) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(row.to_pylist()).encode())


class Runner(Protocol):
    """Runs the jobs of one ingest."""

    width: int  # how many to have under way
    segments_a_chunk: int

    def begin(self, job: Job, is_awaited: bool) -> Pending[Prepared]:
        """Begin a job. If it `is_awaited`, the caller has nothing to do meanwhile."""

    def result(self, future: Pending[Prepared]) -> Prepared: ...


class LocalRunner:
    """Runs jobs on this process's threads."""

    segments_a_chunk = 1

    def __init__(self, threads: Threads, most_jobs: int) -> None:
        self._threads, self.width = threads, min(threads.count, most_jobs)

    def begin(self, job: Job, is_awaited: bool) -> Pending[Prepared]:
        return _Deferred(job.run) if self.width == 1 or is_awaited else self._threads.submit(job.run)

    def result(self, future: Pending[Prepared]) -> Prepared:
        return future.result()


@dataclass
class _Deferred:
    run: Callable[[], Prepared]

    def result(self) -> Prepared:
        return self.run()

    def cancel(self) -> None:
        pass
