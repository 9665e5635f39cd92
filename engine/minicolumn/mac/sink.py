"""The mac's end of the resumable ingest."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import InputError, Option
from minicolumn.formats import ReadOptions, Source, Want
from minicolumn.index.handle import IndexHandle
from minicolumn.ingest.sink import Plan, Sink
from minicolumn.mac.files import CHUNK_SEQUENCES, SequenceFiles, is_spelled, located, parse_column
from minicolumn.mac.record import Columns
from minicolumn.mac.sequences import Given
from minicolumn.mac.stored import Lesson

_COMMIT_BYTES = 2**23  # of sequences; each commit rewrites most of the weights


@dataclass(frozen=True)
class SequencePlan(Plan[Given | None]):
    """Says where one file has its sequences."""

    source: str
    items: str
    id: str | None
    named: bool  # whether the file names its columns
    spelled: bool  # whether its numbers are text

    @property
    def chunk_rows(self) -> int:
        return CHUNK_SEQUENCES

    def wants(self) -> dict[str, Want]:
        return {self.items: "verbatim"}

    def prepare(self, table: pa.Table) -> Given | None:
        return parse_column(table[self.items], self.spelled)


@dataclass
class SequenceSink(Sink[Lesson, SequencePlan, Given]):
    """Learns chunks of sequences. One transaction may hold any number of them."""

    handle: IndexHandle
    files: SequenceFiles
    append: bool
    overfill: bool
    advice_on_change = (
        "A mac cannot forget: use ",
        Option("append", True),
        " to learn the file beside its old sequences, or drop the mac and learn again.",
    )
    advice_on_reloading = ("A mac cannot forget. To read it in that way, drop the mac and learn again.",)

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

    def add(self, transaction: Lesson, plan: SequencePlan, content: Given) -> range:
        first = transaction.count
        transaction.learn(content)
        if plan.named:
            transaction.mac = replace(transaction.mac, columns=Columns(plan.items, plan.id))
        elif plan.id:
            transaction.mac = replace(transaction.mac, line_ids=True)
        return range(first, transaction.count)

    def forget(self, transaction: Lesson, rows: range) -> None:
        if not self.append:
            raise InputError(
                "A file's last line had no line end when it was learned, and has changed since. A mac cannot "
                "forget: use ",
                Option("append", True),
                " to learn the line beside its old form, or drop the mac and learn again.",
            )

    def is_news(self, plan: SequencePlan, content: Given) -> bool:
        """Commit the first sequences at once, since later files are read in the way that these were."""
        return self.files.stored.record().tally is None

    def is_enough(self, plan: SequencePlan, rows: int, size: int) -> bool:
        return size >= _COMMIT_BYTES

    def explaining(self, plan: SequencePlan, rows_before: int) -> AbstractContextManager[None]:
        return located(plan.source, rows_before)
