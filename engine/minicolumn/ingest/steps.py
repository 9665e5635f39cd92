"""The two halves of ingesting a chunk: `prepare` needs no database, and `commit` is one transaction.

Each commit first confirms, under the write lock, that the file's record is still the one that the chunk
was cut after. So a second run of the same command commits nothing again.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import xxhash

from minicolumn.formats import Chunk, Position, Reject
from minicolumn.ingest.bookmarks import Start
from minicolumn.ingest.learner import Learner, Plan, StaleError


@dataclass
class Prepared:
    content: Any = None  # None if the chunk had no new row
    rejects: list[Reject] = field(default_factory=list)
    choices: dict[str, Any] = field(default_factory=dict)
    keeps_tail: bool = False  # the stored last line turned out to be whole
    tail: str | None = None  # the digest of the last row, if its line has no end
    doubted: tuple[str, Any] | None = None  # that row's id and content, if the id may be cut short


@dataclass
class Step:
    """One commit's share of a file."""

    start: Start
    plan: Plan
    end: Position | None  # None for the step that marks the file as finished


def prepare(
    plan: Plan, chunk: Chunk, choices: dict[str, Any], reject: bool, old_tail: str | None
) -> Prepared:
    batch = chunk.read(plan.wants(), choices, reject=reject)
    table, prepared = batch.table, Prepared(None, batch.rejects, batch.choices)
    if batch.open_row:
        prepared.tail = _digest(table[-1:])
    if old_tail is not None and _digest(table[:1]) == old_tail:
        table, prepared.keeps_tail = table[1:], True
    if batch.open_row and len(table) and (key := plan.trailing_id(table)) is not None:
        table, prepared.doubted = table[:-1], (key, plan.prepare(table[-1:]))
    if len(table):
        prepared.content = plan.prepare(table)
    return prepared


def _digest(row: Any) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(row.to_pylist()).encode())


def commit(learner: Learner[Any], step: Step, prepared: Prepared) -> tuple[Start, int]:
    """Commit a step. Gives the start of the next one and the number of rows added."""
    start, state, added, withheld = step.start, step.start.state, [], None
    if any(state.choices.get(name, choice) != choice for name, choice in prepared.choices.items()):
        raise StaleError
    with learner.writing() as (connection, index_id, writer):
        if not start.is_current(connection, index_id):
            raise StaleError
        for first, end in start.forgotten:
            learner.forget(writer, range(first, end))
        if start.rereads_tail and not prepared.keeps_tail:
            state, half_written = state.without_tail()
            learner.forget(writer, half_written)
        if prepared.content is not None:
            added.append(learner.add(writer, step.plan, prepared.content))
        if prepared.doubted is not None:
            # Were 12 cut to 1, the row with the id 1 would be gone for good. A stream never goes on,
            # and the file's own former rows are there to be replaced.
            key, content = prepared.doubted
            row = None if start.path is None else learner.row_of(writer, key)
            if row is None or any(first <= row < end for first, end in state.former):
                added.append(learner.add(writer, step.plan, content))
            else:
                withheld = key
        for rows in added:
            state = state.with_rows(rows)
        if step.end is not None:
            tail, choices = prepared.tail if withheld is None else None, state.choices | prepared.choices
            state = replace(state, position=asdict(step.end), choices=choices, tail=tail)
        else:
            learner.finish(writer, step.plan)
        start = start.saved(connection, index_id, replace(state, finished=step.end is None))
    return replace(start, withheld=withheld), sum(map(len, added))


class Runner:
    """Where chunks are prepared: here, on this process's threads."""

    def __init__(self, learner: Learner[Any]) -> None:
        self.learner = learner
        self.width = learner.handle.resources.threads.count

    def prepare(self, *arguments: Any) -> Any:
        """Begin `prepare`, and give its future."""
        if self.width == 1:
            return _Deferred(arguments)
        return self.learner.handle.resources.threads.submit(prepare, *arguments)

    def result(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        """Called when a source is done with, whether or not all of it was committed."""


@dataclass
class _Deferred:
    arguments: tuple[Any, ...]

    def result(self) -> Prepared:
        return prepare(*self.arguments)

    def cancel(self) -> None:
        pass
