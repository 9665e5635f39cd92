"""The resumable ingest of files: chunks are prepared side by side, and committed in order with their position."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minicolumn.errors import ArgumentError, InputError, NotFoundError, StorageError
from minicolumn.formats import Chunk, ReadOptions, Reject, Source, expand_paths, write_rejects
from minicolumn.ingest.bookmarks import Start
from minicolumn.ingest.history import History
from minicolumn.ingest.learner import Learner, Plan, StaleError
from minicolumn.ingest.steps import Prepared, Runner, Step, commit
from minicolumn.progress import Progress, Report

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_MOST_RESTARTS = 5  # from one and the same place


@dataclass
class Ingested:
    """What one file added."""

    source: str
    rows: int = 0
    rejected: int = 0
    resumed: bool = False  # an earlier run had ingested some or all of it


def listed_paths(files: Paths) -> list[str]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    if isinstance(paths, list | tuple | Iterator):
        with suppress(TypeError):
            return [os.fspath(path) for path in paths]
    raise ArgumentError("ingest takes paths of files or folders. For rows in memory, use add.")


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
        paths = self._inputs(listed_paths(files))
        history = History(self.learner, self.options, self.append, self.replace)
        results = [self._ingest_file(path, history) for path in paths]
        if paths and all(result.resumed and not result.rows for result in results):
            # No row needed a plan, but a role that the index cannot take must not pass for accepted.
            with suppress(InputError, NotFoundError):
                self.learner.plan(self.learner.open(paths[-1], self.options))
        return results

    def _inputs(self, given: list[str]) -> list[str]:
        if self.rejects is None:
            return expand_paths(given)
        rejects = os.path.realpath(self.rejects)
        if rejects in (*map(os.path.realpath, given), self.learner.handle.store.backend.address):
            raise ArgumentError("--rejects must name a file of its own, not an input or the database.")
        return [path for path in expand_paths(given) if os.path.realpath(path) != rejects]

    def _ingest_file(self, path: str, history: History) -> Ingested:
        result, starts = Ingested(path), []
        while opened := history.resume(path):
            source, start = opened
            starts.append(start)
            if starts[-_MOST_RESTARTS:].count(start) == _MOST_RESTARTS:
                raise StorageError(
                    f"No rows of {source.name} can be committed: what is prepared for them keeps being undone. "
                    "On a cluster, check that the workers reach the same database as this command."
                )
            result.source = source.name
            result.resumed |= not result.rows and start.position is not None
            try:
                _Pipeline(self, source, start, result).run()
                return result
            except StaleError:
                if start.path is None:
                    raise InputError(
                        f"Another writer changed the index's columns while {source.name} was read."
                    ) from None
        result.resumed |= not result.rows
        return result


class _Running(NamedTuple):
    chunk: Chunk
    basis: tuple[Plan, dict[str, Any]]  # the plan and the choices that it is read with
    future: Any


class _Pipeline:
    """One source, from a start to its end."""

    def __init__(self, ingest: Ingest, source: Source, start: Start, result: Ingested) -> None:
        self.ingest, self.learner, self.runner = ingest, ingest.learner, ingest.runner(ingest.learner)
        self.source, self.start, self.result = source, start, result
        self.plan = self.learner.plan(source)
        self.running: deque[_Running] = deque()
        self.last_reject = 0  # its line

    def run(self) -> None:
        try:
            for chunk in self._chunks():
                self.running.append(self._begin(chunk, is_next=not self.running))
                self._commit_until(self.runner.width)
            self._commit_until(0)
        finally:
            for running in self.running:
                running.future.cancel()
            self.runner.close()
        if self.start.withheld is not None:
            raise InputError(
                f"The last line of {self.source.name} has no line end, so its id {self.start.withheld!r} may be "
                "cut short, and would replace the stored row of that id. All other lines are stored. "
                "If the line is whole, end it with a line break and run the command again."
            )
        commit(self.learner, Step(self.start, self.plan, None), Prepared())

    def _chunks(self) -> Iterator[Chunk]:
        try:
            yield from self.source.chunks(self.plan.chunk_rows, self.start.position)
        except InputError:
            self._commit_until(0)  # what was cut before the fault is sound
            raise

    def _begin(self, chunk: Chunk, is_next: bool) -> _Running:
        state = self.start.state
        old_tail = state.tail if is_next and self.start.rereads_tail else None
        future = self.runner.prepare(
            self.plan, chunk, state.choices, self.ingest.rejects is not None, old_tail
        )
        return _Running(chunk, (self.plan, state.choices), future)

    def _commit_until(self, left: int) -> None:
        while len(self.running) > left:
            running = self.running.popleft()
            try:
                self._commit(running)
            except (InputError, StaleError):
                # The chunk may have been read before an earlier one settled its columns' kinds.
                self.plan = self.learner.plan(self.source)
                if self._is_fresh(running):
                    raise
                self.running.appendleft(self._begin(running.chunk, is_next=True))
                continue
            if self.ingest.progress:
                self.ingest.progress(Progress(self.source.name, self.result.rows, running.chunk.fraction))
            self.learner.committed()
            self.plan = self.learner.plan(self.source)

    def _commit(self, running: _Running) -> None:
        step = Step(self.start, running.basis[0], running.chunk.end)
        with self.learner.explaining(step.plan, sum(end - first for first, end in self.start.state.rows)):
            prepared: Prepared = self.runner.result(running.future)
            self._set_aside(running, prepared.rejects)
            self.start, rows = commit(self.learner, step, prepared)
        self.result.rows += rows
        self.result.rejected += len(prepared.rejects)

    def _is_fresh(self, running: _Running) -> bool:
        return running.basis == (self.plan, self.start.state.choices)

    def _set_aside(self, running: _Running, rejects: list[Reject]) -> None:
        """Bad rows are written out before their chunk commits, so that none is lost."""
        if self.ingest.rejects is not None and rejects:
            if not self._is_fresh(running):
                raise StaleError
            unwritten = [reject for reject in rejects if reject.line > self.last_reject]
            write_rejects(self.ingest.rejects, self.source.name, unwritten)
            self.last_reject = rejects[-1].line
