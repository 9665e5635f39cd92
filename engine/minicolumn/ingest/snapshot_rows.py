"""Reading sources as rows of an index while nothing is committed, so what they show is kept here."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from minicolumn.arrays import Hashes
from minicolumn.errors import InputError
from minicolumn.formats import Batch, Chunk, Source
from minicolumn.index.budget import chunk_bytes
from minicolumn.index.schema import Schema
from minicolumn.ingest.binding import bind_rows
from minicolumn.ingest.comparing import row_hashes
from minicolumn.ingest.rows import RowPlan, RowSink
from minicolumn.roles import Roles
from minicolumn.store.indexes import Json


class ReadRows(NamedTuple):
    batch: Batch  # as the source gave them
    table: pa.Table  # as the index stores them
    learnt: Schema
    hashes: Hashes | None
    fraction: float | None


class _Job(NamedTuple):
    chunk: Chunk
    plan: RowPlan
    choices: Json


class SnapshotRows:
    """This reads one source after the other. Each must be planned first."""

    def __init__(self, sink: RowSink, hashed: bool) -> None:
        self._sink, self._hashed = sink, hashed
        self.plan: RowPlan | None = None  # for the latest source, with all that the rows so far have shown

    @property
    def schema(self) -> Schema:
        return self._sink.index.settings().schema if self.plan is None else self.plan.binding.schema

    def planned(self, source: Source) -> RowPlan:
        """Match a source's columns with those of the index, or of the sources before it."""
        if self.plan is None:
            self.plan = self._sink.plan(source)
        else:
            self.plan = replace(self.plan, binding=bind_rows(self.schema, Roles(), source))
        return self.plan

    def read(self, source: Source, reject: bool) -> Iterator[ReadRows]:
        """Read chunks side by side. One that was begun before an earlier one had its say is read again."""
        assert self.plan is not None
        index, plan = self._sink.index, self.plan
        choices: Json = {}

        def attempt(job: _Job) -> tuple[_Job, ReadRows | None]:
            try:
                return job, self._run(job, reject)
            except InputError:
                return job, None

        chunks = source.chunks(plan.chunk_rows, None, chunk_bytes(index.cache.budget, source))
        jobs = (_Job(chunk, plan, choices) for chunk in chunks)
        # The first chunk goes alone, since it settles nearly everything.
        for job, rows in chain(((job, None) for job in islice(jobs, 1)), index.threads.map(attempt, jobs)):
            if rows is None or (job.plan, job.choices) != (plan, choices):
                rows = self._run(_Job(job.chunk, plan, choices), reject)
            self.plan = plan = plan.having(rows.learnt)
            choices = choices | rows.batch.choices
            yield rows

    def _run(self, job: _Job, reject: bool) -> ReadRows:
        batch = job.chunk.read(job.plan.wants(), job.choices, reject=reject)
        rows = job.plan.prepare(batch.table)
        hashes = row_hashes(job.plan.codec, rows.table) if self._hashed else None
        return ReadRows(batch, rows.table, rows.learnt, hashes, job.chunk.fraction)
