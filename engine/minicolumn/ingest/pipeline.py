"""The resumable ingest of files: chunks are prepared side by side, and committed in order with their position."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from minicolumn.errors import (
    ArgumentError,
    Call,
    InputError,
    Option,
    SourceChangedError,
    StaleError,
    StorageError,
)
from minicolumn.formats import Chunk, ReadOptions, Source, check_options, expand_paths
from minicolumn.formats.rejects import check_rejects
from minicolumn.index.budget import chunk_bytes, most_chunks
from minicolumn.index.cluster import Pending
from minicolumn.ingest.bookmarks import Start
from minicolumn.ingest.commits import Commits, Cursor, Ingested, Step
from minicolumn.ingest.history import History
from minicolumn.ingest.preparing import Job, LocalRunner, Prepared, Runner
from minicolumn.ingest.sink import AnySink
from minicolumn.progress import Report

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_MOST_RESTARTS = 5  # from one and the same place
_FEWEST_THREAD_BYTES = 2**17  # a smaller file is mostly work for Python, which threads only slow down


def listed_paths(files: Paths) -> list[str]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    if isinstance(paths, list | tuple | Iterator):
        with suppress(TypeError):
            return [os.fspath(path) for path in paths]
    raise ArgumentError("ingest takes paths of files or folders. For rows in memory, use add.")


@dataclass
class Ingest:
    """One call's settings."""

    sink: AnySink
    options: ReadOptions = field(default_factory=ReadOptions)
    append: bool = False
    replace: bool = False
    rejects: str | os.PathLike[str] | None = None
    progress: Report | None = None
    runner: Runner | None = None  # by default, this process's threads

    def run(self, files: Paths) -> list[Ingested]:
        if self.append and self.replace:
            raise ArgumentError(
                "Give ", Option("append", True), " or ", Option("replace", True), ", not both."
            )
        paths = self.inputs(listed_paths(files))
        check_options(paths, self.options)
        results = [Ingested(path) for path in paths]
        unfinished = deque(zip(paths, results, strict=True))
        restarts: list[Start] = []
        while unfinished:
            if (stale := self._attempt(unfinished)) is not None:
                restarts.append(stale.start)
                _require_headway(stale, restarts)
        if paths and all(result.resumed and not result.rows for result in results):
            self._refuse_unheeded(paths)
        return results

    def inputs(self, given: list[str]) -> list[str]:
        """Give the files that these paths mean, and refuse options that cannot be obeyed for them."""
        paths = expand_paths(given)
        if self.replace and (pipe := next((p for p in paths if p == "-" or not os.path.isfile(p)), None)):
            raise ArgumentError(
                Option("replace", True),
                f" reloads a known file, but {'standard input' if pipe == '-' else pipe} is a stream, of which "
                "the index keeps no record. Save it as a file, or take the old rows out with ",
                Call("delete"),
                ".",
            )
        if self.rejects is None:
            return paths
        rejects = os.path.realpath(self.rejects)
        paths = [path for path in paths if path in given or os.path.realpath(path) != rejects]
        check_rejects(self.rejects, self.sink.handle.protected(paths))
        return paths

    def _refuse_unheeded(self, paths: list[str]) -> None:
        """Refuse, though no row was read, a role that the index cannot take and options that no file was read with."""
        with suppress(InputError):  # the file may have needed other options, or lack newer columns
            self.sink.plan(self.sink.open(paths[-1], self.options))
        history = History(self.sink, self.options, self.append, self.replace, paths, lambda: None)
        if all(unheeded := list(map(history.unheeded, paths))):
            raise SourceChangedError(
                f"{paths[0]} is ingested already, and was not read with ",
                unheeded[0][0],
                ". ",
                *self.sink.advice_on_reloading,
            )

    def _attempt(self, unfinished: deque[tuple[str, Ingested]]) -> Cursor | None:
        """Ingest files, and take them off the queue. If another writer gets in the way, tell where."""
        queue = _Queue(commits := Commits(self.sink, self.rejects, self.progress))
        paths = [path for path, _ in unfinished]
        history = History(self.sink, self.options, self.append, self.replace, paths, queue.flush)
        begun: list[tuple[str, Cursor]] = []
        try:
            try:
                while unfinished:
                    path, result = unfinished[0]
                    if opened := history.resume(path):
                        source, start = opened
                        result.source = source.name
                        result.resumed |= not result.rows and start.position is not None
                        unfinished.popleft()
                        # A grown file's record is finished still, but this run has yet to say so.
                        start = replace(start, state=replace(start.state, finished=False))
                        begun.append((path, Cursor(start, result)))
                        queue.add(_Pipeline(self, commits, source, begun[-1][1]))
                    else:
                        result.resumed |= not result.rows
                        unfinished.popleft()
            except Exception:
                queue.flush()  # what came before the fault is sound
                raise
            queue.flush()
        except StaleError:
            again = [(path, cursor) for path, cursor in begun if not cursor.start.state.finished]
            unfinished.extendleft((path, cursor.result) for path, cursor in reversed(again))
            streams = [cursor for _, cursor in again if cursor.start.path is None]
            return next(iter([*streams, *(cursor for _, cursor in again)]), None)
        return None


def _require_headway(stale: Cursor, restarts: list[Start]) -> None:
    if stale.start.path is None:
        raise InputError(f"Another writer changed the index's columns while {stale.result.source} was read.")
    if restarts[-_MOST_RESTARTS:].count(stale.start) == _MOST_RESTARTS:
        raise StorageError(
            f"No rows of {stale.result.source} can be committed: what is prepared for them keeps being undone. "
            "On a cluster, check that the workers reach the same database as this command."
        )


class _Queue:
    """Runs pipelines in their order. Files of one chunk wait for a few more, so that they are parsed side by side."""

    def __init__(self, commits: Commits) -> None:
        self._commits, self._waiting = commits, deque["_Pipeline"]()
        self._is_settled = False  # the latest file taught the index nothing, so the next can be planned early

    def add(self, pipeline: "_Pipeline") -> None:
        self._waiting.append(pipeline)
        self._run_until(pipeline.runner.width if self._is_settled and pipeline.begin_early() else 0)

    def flush(self) -> None:
        """Commit all files that were added, or those before the first that fails."""
        try:
            self._run_until(0)
        except Exception:
            self._commits.flush()
            raise
        self._commits.flush()

    def _run_until(self, left: int) -> None:
        try:
            while len(self._waiting) > left:
                self._is_settled = self._waiting[0].run()
                self._waiting.popleft()
        except BaseException:
            while self._waiting:
                self._waiting.pop().cancel()
            raise


class _Running(NamedTuple):
    job: Job
    future: Pending[Prepared]


class _Pipeline:
    """Takes one source from a start to its end."""

    def __init__(self, ingest: Ingest, commits: Commits, source: Source, cursor: Cursor) -> None:
        self.sink, self.commits, self.source, self.cursor = ingest.sink, commits, source, cursor
        resources, start = ingest.sink.handle.resources, cursor.start
        self.reject = ingest.rejects is not None
        self.plan, self.choices = self.sink.plan(source), start.state.choices
        self.rows_before = start.state.row_count
        self.preamble = list(source.skipped) if start.position is None else []
        self.old_tail = start.state.tail if start.rereads_tail else None
        scale = ingest.runner.segments_a_chunk if ingest.runner else 1
        self.most_bytes = most_bytes = chunk_bytes(resources.cache.budget, source, scale)
        room = most_chunks(resources.cache.budget, most_bytes)
        self.runner = ingest.runner or LocalRunner(resources.threads, room)
        self.chunks = source.chunks(self.plan.chunk_rows * scale, start.position, most_bytes)
        # The next chunk of a stream may be long in coming, and workers store theirs without waiting for others.
        self.collects = start.path is not None and ingest.runner is None
        self.ahead = room + 1 if self.collects else 0
        self.running: deque[_Running] = deque()
        self.fault: InputError | None = None
        self.has_news = False

    def begin_early(self) -> bool:
        """Begin a file if a thread can parse all of it at once, and is worth the trouble. Tell whether it did."""
        size = os.path.getsize(self.source.path) if self.collects and self.source.path else 0
        return _FEWEST_THREAD_BYTES <= size <= self.most_bytes and self._begin_until(1, is_early=True) > 0

    def cancel(self) -> None:
        for running in self.running:
            running.future.cancel()

    def run(self) -> bool:
        """Hand all chunks to the commits, and tell whether the source fitted the index as it was."""
        while self._begin_until(self.runner.width + 1):
            self._take()
            # The threads would be idle while the database writes a commit to the disk.
            self.commits.flush_if_due(meanwhile=lambda: self._begin_until(self.ahead))
        if self.fault:
            raise self.fault
        if self.cursor.start.withheld is not None:
            raise InputError(
                f"The last line of {self.source.name} has no line end, so its id {self.cursor.start.withheld!r} may "
                "be cut short, and would replace the stored row of that id. All other lines are stored. "
                "If the line is whole, end it with a line break and run the command again."
            )
        self.commits.add(Step(self.cursor, self.plan, Prepared(skipped=self.preamble)))
        if self.has_news or not self.rows_before:  # even a file with no rows may give the index its roles
            self.commits.flush()
            return False
        return True

    def _begin_until(self, count: int, is_early: bool = False) -> int:
        """Begin chunks until so many are under way or none is left, and tell how many are."""
        try:
            for chunk in islice(self.chunks, max(count - len(self.running), 0)):
                is_awaited = chunk.fraction == 1 and not (self.running or is_early)
                self.running.append(self._begin(chunk, self.old_tail, is_awaited))
                self.old_tail = None
        except InputError as error:
            self.fault, self.chunks = error, iter(())  # what was cut before it is sound
        return len(self.running)

    def _begin(self, chunk: Chunk, old_tail: str | None, is_awaited: bool) -> _Running:
        job = Job(self.plan, chunk, self.choices, self.reject, old_tail)
        return _Running(job, self.runner.begin(job, is_awaited))

    def _take(self) -> None:
        job, future = self.running.popleft()
        try:
            prepared = self._checked(job, future)
        except (InputError, StaleError):
            # The chunk may have been read before an earlier one settled its columns' kinds.
            self._commit_and_plan()
            if self._is_fresh(job):
                raise
            self.running.appendleft(self._begin(job.chunk, job.old_tail, is_awaited=True))
            return
        prepared.skipped, self.preamble = self.preamble + prepared.skipped, []
        self.choices = self.choices | prepared.choices
        self.rows_before += prepared.rows
        self.commits.add(Step(self.cursor, job.plan, prepared, job.chunk.end, job.chunk.fraction))
        if prepared.doubted is not None or (self.has_news and not self.collects):
            self._commit_and_plan()

    def _commit_and_plan(self) -> None:
        self.commits.flush()
        self.plan, self.has_news = self.sink.plan(self.source), False

    def _checked(self, job: Job, future: Pending[Prepared]) -> Prepared:
        """Give a job's outcome if it agrees with all that came before, and learn from it."""
        with self.sink.explaining(job.plan, self.rows_before):
            prepared = self.runner.result(future)
        disagrees = any(self.choices.get(name, choice) != choice for name, choice in prepared.choices.items())
        if disagrees or (prepared.rejects and not self._is_fresh(job)):
            raise StaleError
        if prepared.content is not None and self.sink.is_news(job.plan, prepared.content):
            self.plan, self.has_news = self.plan.after(prepared.content), True
        return prepared

    def _is_fresh(self, job: Job) -> bool:
        return (job.plan, job.choices) == (self.plan, self.choices)
