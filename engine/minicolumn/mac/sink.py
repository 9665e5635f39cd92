"""The mac's end of the resumable ingest."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import InputError, Option
from minicolumn.formats import ReadOptions, Source, Want
from minicolumn.index.handle import IndexHandle
from minicolumn.ingest.learner import Learner, Plan
from minicolumn.mac.files import SequenceFiles, is_spelled, located, parse_column
from minicolumn.mac.record import Columns
from minicolumn.mac.sequences import Given
from minicolumn.mac.stored import Lesson

CHUNK_SEQUENCES = 4096


@dataclass(frozen=True)
class SequencePlan(Plan):
    source: str
    items: str
    id: str | None
    named: bool  # whether the file names its columns
    spelled: bool

    @property
    def chunk_rows(self) -> int:
        return CHUNK_SEQUENCES

    def wants(self) -> dict[str, Want]:
        return {self.items: "verbatim"}

    def prepare(self, table: pa.Table) -> Given | None:
        return parse_column(table[self.items], self.spelled)


@dataclass
class SequenceLearner(Learner[Lesson]):
    """Learns chunks of sequences. One transaction may hold any number of them."""

    handle: IndexHandle
    files: SequenceFiles
    append: bool
    overfill: bool

    def open(self, path: str, options: ReadOptions) -> Source:
        return self.files.open(path, options, asking=False)

    def plan(self, source: Source) -> SequencePlan:
        return SequencePlan(
            source.name, source.items or "", self.files.id_column(source), source.named, is_spelled(source)
        )

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int, Lesson]]:
        with self.files.stored.learning(overfill=self.overfill) as lesson:
            yield lesson.connection, lesson.record.id, lesson

    def add(self, writer: Lesson, plan: Any, prepared: Given) -> range:
        first = writer.count
        writer.learn(prepared)
        if plan.named:
            writer.mac = replace(writer.mac, columns=Columns(plan.items, plan.id))
        elif plan.id:
            writer.mac = replace(writer.mac, line_ids=True)
        return range(first, writer.count)

    def forget(self, writer: Lesson, rows: range) -> None:
        if not self.append:
            raise InputError(
                "A file's last line had no line end when it was learned, and has changed since. A mac cannot "
                "forget: use ",
                Option("append", True),
                " to learn the line beside its old form, or drop the mac and learn again.",
            )

    def explaining(self, plan: Any, rows_before: int) -> AbstractContextManager[None]:
        return located(plan.source, rows_before)
