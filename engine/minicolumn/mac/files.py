"""Sequences from files: the resumable ingest of a mac, and answers as tables."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import InputError
from minicolumn.formats import ReadOptions, Source, Want, find_column, open_lists
from minicolumn.ingest.learner import Learner, Plan
from minicolumn.mac.model import Familiarity, Recalled
from minicolumn.mac.sequences import SequenceError, parse
from minicolumn.progress import Progress, Report

if TYPE_CHECKING:
    from minicolumn.mac.index import Lesson, Mac

CHUNK_SEQUENCES = 4096
_SAMPLE = 16_384  # tokens that show how lines were parted
_JSON_LINES_ENDINGS = {".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".json", ".parquet", ".pq", ".npy", ".csv", ".tsv", ".xlsx"}


@dataclass(frozen=True)
class Columns:
    """Where a file has its sequences, if it is a table."""

    items: str | None = None
    id: str | None = None

    def open(self, mac: "Mac", path: str | os.PathLike[str], options: ReadOptions, *, asking: bool) -> Source:
        """A mac remembers its last table's columns. Lines that are `asking` start with an id if learned ones did."""
        settings, endings = mac._handle.record().settings, {ending.lower() for ending in Path(path).suffixes}
        # By its content alone, one line of frames is a JSON document of token sequences.
        is_json = endings & _JSON_LINES_ENDINGS or settings["mac"]["inputs"]
        if options.file_format is None and is_json and not endings & _TABLE_ENDINGS:
            options = replace(options, file_format="jsonl")
        # In plain text, a word that is also a column's name must not make a header of its line.
        is_table = endings & (_TABLE_ENDINGS | _JSON_LINES_ENDINGS)
        known = Columns(**settings.get("columns", {}) if is_table else {})
        line_ids = known.id is None and (not asking or settings.get("line_ids", False))
        tokens = mac._model(None).vocabulary.tokens if settings["mac"]["wiring"] == "context" else []
        return open_lists(
            path,
            options,
            items=self.items or known.items,
            id=self.id or known.id,
            expect=[name for name in (known.items, known.id) if name],
            line_ids=self.id is not None or line_ids,
            tokens=list(map(str, tokens[:_SAMPLE])),
        )

    def plan(self, mac: "Mac", source: Source) -> "SequencePlan":
        return SequencePlan(source.name, source.items or "", self._id_column(mac, source), source.named)

    def _id_column(self, mac: "Mac", source: Source) -> str | None:
        if not source.named and len(source.columns) == 2 and self.id is None:
            return source.columns[0]  # lines with ids in front
        wanted = self.id or mac._handle.record().settings.get("columns", {}).get("id")
        return find_column(source.columns, wanted) if wanted else None


@dataclass(frozen=True)
class SequencePlan(Plan):
    source: str
    items: str
    id: str | None
    named: bool  # whether the file names its columns

    @property
    def chunk_rows(self) -> int:
        return CHUNK_SEQUENCES

    def wants(self) -> dict[str, Want]:
        return {self.items: "verbatim"}

    def prepare(self, table: Any) -> Any:
        return parse([sequence or [] for sequence in table[self.items].to_pylist()])


class SequenceLearner(Learner["Lesson"]):
    def __init__(self, mac: "Mac", columns: Columns, append: bool) -> None:
        self.handle, self.mac = mac._handle, mac
        self.columns, self.append = columns, append

    def open(self, path: str, options: ReadOptions) -> Source:
        return self.columns.open(self.mac, path, options, asking=False)

    def plan(self, source: Source) -> SequencePlan:
        return self.columns.plan(self.mac, source)

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int, "Lesson"]]:
        with self.mac._learning() as lesson:
            yield lesson.connection, lesson.record.id, lesson

    def add(self, writer: "Lesson", plan: Any, prepared: Any) -> range:
        first = writer.record.summary["rows"]
        writer.learn(prepared)
        if plan.named:
            writer.record.settings["columns"] = {"items": plan.items, "id": plan.id}
        elif plan.id:
            writer.record.settings["line_ids"] = True
        return range(first, writer.record.summary["rows"])

    def forget(self, writer: "Lesson", rows: range) -> None:
        if not self.append:
            raise InputError(
                "A file's last line had no line end when it was learned, and has changed since. A mac cannot "
                "forget: use --append to learn the line beside its old form, or drop the mac and learn again."
            )

    def explaining(self, plan: Any, rows_before: int) -> AbstractContextManager[None]:
        return _located(plan.source, rows_before)


@contextmanager
def _located(source: str, before: int) -> Iterator[None]:
    try:
        yield
    except SequenceError as error:
        raise InputError(
            f"{source}, sequence {before + error.sequence} (counting from 0): {error.problem}"
        ) from None


def answers(
    mac: "Mac",
    path: str | os.PathLike[str],
    answer: Callable[[Any], dict[str, Any]],
    *,
    items: str | None = None,
    id: str | None = None,
    read: ReadOptions | None = None,
    progress: Report | None = None,
) -> Iterator[Any]:
    """A table for each chunk of a file, and at least one. `query` is the sequence's id, or its number."""
    asked = Columns(items, id)
    source = asked.open(mac, path, read or ReadOptions(), asking=True)
    plan, done = asked.plan(mac, source), 0
    wants = plan.wants()
    if ids := plan.id:
        wants[ids] = "verbatim"
    for chunk in source.chunks(CHUNK_SEQUENCES):
        table = chunk.read(wants, {}).table
        if not len(table):
            continue
        with _located(source.name, done):
            columns = answer(plan.prepare(table))
        yield pa.table({"query": table[ids] if ids else np.arange(done, done + len(table)), **columns})
        done += len(table)
        if progress:
            progress(Progress(source.name, done, chunk.fraction))
    if not done:
        yield pa.table({"query": np.arange(0), **answer(None)})


def recalled_columns(results: list[Recalled], tokens: list[Any] | None) -> dict[str, Any]:
    """`tokens` is the mac's vocabulary, or None if it holds frames."""
    if tokens is None:
        items = {"frames": pa.array(results, pa.list_(pa.list_(pa.int32())))}
    elif all(isinstance(token, int) and abs(token) < 2**63 for token in tokens):
        items = {"tokens": pa.array(results, pa.list_(pa.int64()))}
    else:
        items = {"tokens": pa.array([list(map(str, result)) for result in results], pa.list_(pa.string()))}
    return {
        "familiarity": np.round([result.familiarity for result in results], 4),
        "ended": np.array([result.ended for result in results], bool),
        **items,
    }


def scored_columns(scores: Familiarity) -> dict[str, Any]:
    return {
        "familiarity": scores.sequences.round(4),
        "lowest": scores.lowest.round(4),
        "frames": pa.array([values.round(4) for values in scores.frames], pa.list_(pa.float64())),
    }


def edge_table(projection: str | None, pairs: Any) -> Any:
    table = pa.table({"source": pairs[:, 0], "target": pairs[:, 1]})
    return (
        table if projection is None else table.append_column("projection", pa.repeat(projection, len(pairs)))
    )
