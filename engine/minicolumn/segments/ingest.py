"""The resumable ingest of files: chunks are prepared side by side, and committed in order with their position.

Each commit first confirms, under the write lock, that the file's record is still the one that the chunk
was cut after. So a second run of the same command, or a task that ran twice, commits nothing again.
"""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
import xxhash

from minicolumn.errors import ArgumentError, InputError
from minicolumn.progress import Progress, Report
from minicolumn.readers import (
    Batch,
    Chunk,
    Position,
    ReadOptions,
    Reject,
    Source,
    Want,
    expand_paths,
    write_rejects,
)
from minicolumn.segments.history import History, Start
from minicolumn.segments.memory import Memory

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Writer = TypeVar("Writer")


class StaleError(Exception):
    """A chunk was prepared for a state that has passed. Nothing was committed; start again from the current one."""


class Plan(ABC):
    """How one source is read and prepared. It is picklable, and equal to another that would act alike."""

    @property
    @abstractmethod
    def chunk_rows(self) -> int: ...

    @abstractmethod
    def wants(self) -> dict[str, Want]: ...

    @abstractmethod
    def prepare(self, table: Any) -> Any:
        """The work that needs no database. The table has at least one row."""


class Learner(ABC, Generic[Writer]):
    """What `ingest` needs of a kind of index."""

    memory: Memory

    @abstractmethod
    def open(self, path: str, options: ReadOptions) -> Source: ...

    @abstractmethod
    def plan(self, source: Source) -> Plan:
        """A plan for the index as it is now."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[tuple[sa.Connection, int, Writer]]:
        """A write transaction: its connection, the index's id, and what `add` and `forget` work on."""

    @abstractmethod
    def add(self, writer: Writer, plan: Plan, prepared: Any) -> range:
        """Store prepared rows and give their numbers. May raise StaleError."""

    @abstractmethod
    def forget(self, writer: Writer, rows: range) -> None:
        """Take back rows of a replaced file, or a half-written last line."""

    def upserts(self) -> bool:
        """Whether a changed file can simply be read again, because its rows replace their former selves."""
        return False

    def committed(self) -> None:
        """Called after each commit, outside its transaction."""


@dataclass
class Ingested:
    """What one file added."""

    source: str
    rows: int = 0
    rejected: int = 0
    resumed: bool = False  # an earlier run had ingested some or all of it


@dataclass
class Prepared:
    content: Any  # None if the chunk had no new row
    rows: int
    rejects: list[Reject]
    choices: dict[str, Any]
    keeps_tail: bool  # the stored last line turned out to be whole
    tail: str | None  # the digest of the last row, if its line has no end


def _row_digest(table: Any, row: int) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(table.slice(row, 1).to_pylist()).encode())


def prepare(
    plan: Plan, chunk: Chunk, choices: dict[str, Any], reject: bool, old_tail: str | None
) -> Prepared:
    batch: Batch = chunk.read(plan.wants(), choices, reject=reject)
    table = batch.table
    tail = _row_digest(table, len(table) - 1) if batch.open_row else None
    keeps_tail = old_tail is not None and len(table) > 0 and _row_digest(table, 0) == old_tail
    table = table.slice(1) if keeps_tail else table
    return Prepared(
        plan.prepare(table) if len(table) else None,
        len(table),
        batch.rejects,
        batch.choices,
        keeps_tail,
        tail,
    )


@dataclass
class Step:
    """One commit's share of a file."""

    start: Start
    plan: Plan
    end: Position | None  # None for the step that marks the file as finished


def commit(learner: Learner[Any], step: Step, prepared: Prepared) -> tuple[Start, int, list[Reject]]:
    """Commit a step. Gives the start of the next one, the number of rows added, and the rows set aside."""
    start, state = step.start, step.start.state
    if any(state.choices.get(name, choice) != choice for name, choice in prepared.choices.items()):
        raise StaleError
    with learner.writing() as (connection, index_id, writer):
        if start.path is not None and start.related(connection, index_id) != start.seen:
            raise StaleError
        for first, end in start.forgotten:
            learner.forget(writer, range(first, end))
        if start.rereads_tail and not prepared.keeps_tail:
            learner.forget(writer, range(state.rows[-1][1] - 1, state.rows[-1][1]))
        rows = range(0) if prepared.content is None else learner.add(writer, step.plan, prepared.content)
        state = state.advanced(rows, prepared.choices, step.end, prepared.tail, start.rereads_tail)
        return start.saved(connection, index_id, state), len(rows), prepared.rejects


class Runner:
    """Where chunks are prepared and committed: here, on this process's threads."""

    def __init__(self, learner: Learner[Any]) -> None:
        self.learner = learner
        self.width = learner.memory._threads.count

    def prepare(self, *arguments: Any) -> Any:
        """Begin `prepare`, and give its future."""
        if self.width == 1:
            return _Deferred(arguments)
        return self.learner.memory._threads.submit(prepare, *arguments)

    def commit(self, step: Step, future: Any) -> tuple[Start, int, list[Reject]]:
        return commit(self.learner, step, future.result())


@dataclass
class _Deferred:
    arguments: tuple[Any, ...]

    def result(self) -> Prepared:
        return prepare(*self.arguments)

    def cancel(self) -> None:
        pass


@dataclass
class Ingest:
    """One call's settings."""

    learner: Learner[Any]
    options: ReadOptions = field(default_factory=ReadOptions)
    append: bool = False
    replace: bool = False
    rejects: str | os.PathLike[str] | None = None
    progress: Report | None = None
    runner: Callable[[Learner[Any]], Runner] = Runner

    def run(self, files: Paths) -> list[Ingested]:
        if self.append and self.replace:
            raise ArgumentError("Give --append or --replace, not both.")
        if not isinstance(files, str | os.PathLike | list | tuple):
            raise ArgumentError("ingest takes paths of files or folders. For rows in memory, use add.")
        given = [os.fspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
        if self.rejects is not None and os.path.realpath(self.rejects) in map(
            os.path.realpath, [*given, self.learner.memory._store.label]
        ):
            raise ArgumentError("--rejects must name a file of its own, not an input or the database.")
        paths = [
            p
            for p in expand_paths(given)
            if not self.rejects or os.path.realpath(p) != os.path.realpath(self.rejects)
        ]
        history = History(self.learner.memory)
        return [self._ingest_file(path, history) for path in paths]

    def _ingest_file(self, path: str, history: History) -> Ingested:
        result = Ingested(path)
        while True:
            opened = history.resume(path, self.learner, self.options, self.append, self.replace)
            if opened is None:
                return replace(result, resumed=result.resumed or not result.rows)
            source, start = opened
            result.source = source.name
            result.resumed |= not result.rows and start.position is not None
            try:
                self._ingest_source(source, start, result)
            except StaleError:
                if source.path is None:
                    raise InputError(
                        f"Another writer changed the index's columns while {source.name} was read."
                    ) from None
            else:
                return result

    def _ingest_source(self, source: Source, start: Start, result: Ingested) -> None:
        learner, runner = self.learner, self.runner(self.learner)
        plan = learner.plan(source)
        running: deque[tuple[Chunk, Plan, dict[str, Any], Any]] = deque()

        def begin(chunk: Chunk, first: bool) -> tuple[Chunk, Plan, dict[str, Any], Any]:
            old_tail = start.state.tail if first and start.rereads_tail else None
            choices = start.state.choices
            return (
                chunk,
                plan,
                choices,
                runner.prepare(plan, chunk, choices, self.rejects is not None, old_tail),
            )

        def commit_oldest() -> None:
            nonlocal start, plan
            chunk, used_plan, used_choices, future = running.popleft()
            try:
                start, rows, rejects = runner.commit(Step(start, used_plan, chunk.end), future)
            except (InputError, StaleError):
                # The chunk may have been read before an earlier one settled its columns' kinds.
                plan = learner.plan(source)
                if (used_plan, used_choices) == (plan, start.state.choices):
                    raise
                running.appendleft(begin(chunk, True))
                return
            if self.rejects is not None and rejects:
                write_rejects(self.rejects, source.name, rejects)
            result.rows, result.rejected = result.rows + rows, result.rejected + len(rejects)
            if self.progress:
                self.progress(Progress(source.name, result.rows, chunk.fraction))
            learner.committed()
            plan = learner.plan(source)

        try:
            with closing(_deferring_errors(source.chunks(plan.chunk_rows, start.position))) as chunks:
                failure = None
                for number, chunk in enumerate(chunks):
                    if isinstance(chunk, InputError):
                        failure = chunk
                        break
                    running.append(begin(chunk, number == 0))
                    while len(running) > runner.width:
                        commit_oldest()
            while running:
                commit_oldest()
        finally:
            for *_, future in running:
                future.cancel()
        if failure:
            raise failure
        commit(learner, Step(start, plan, None), Prepared(None, 0, [], {}, False, None))


def _deferring_errors(chunks: Iterator[Chunk]) -> Any:
    """Give an error as the last item, so that the chunks before it can still be committed."""
    try:
        yield from chunks
    except InputError as error:
        yield error
