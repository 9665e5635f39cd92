"""The rows that a call asks about, a batch at a time: the user's own, or stored ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arguments import refuse_given
from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import Chunk, ReadOptions, Source, answer_lines, open_all
from minicolumn.index.budget import chunk_bytes
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema
from minicolumn.keywords import Options
from minicolumn.progress import Progress, Report
from minicolumn.search.hits import Names
from minicolumn.search.measure import Sliceable
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking import plain_rows
from minicolumn.tasks.asking.sources import Naming, Part, QuestionSource
from minicolumn.tasks.asking.stored_texts import StoredTexts
from minicolumn.tasks.rows import NO_FEATURES, rows_with_ids

if TYPE_CHECKING:
    from minicolumn.ingest.rows import Opener

_DETECT = ReadOptions()
Answer = TypeVar("Answer")
_ARRIVAL_ROWS = 65_536
_IN_MEMORY = np.ndarray, list, dict, Part


class Batch(NamedTuple):
    """Some consecutive questions."""

    table: pa.Table  # their features, and the carried columns that were asked for
    names: Names
    own_rows: Integers | None = None  # their numbers, if they are stored rows


@dataclass(slots=True)
class Questions:
    """Either `rows` in any form that the index reads, or the ids of stored rows in `like`.

    With neither, a task that can do so takes all stored rows.
    """

    opener: "Opener"
    rows: Any = None
    like: Any = None
    read: ReadOptions | None = None
    progress: Report | None = None
    optional: str | None = None  # a feature that the rows may lack

    @classmethod
    def of(cls, opener: "Opener", rows: Any, options: Options, like: Any = None) -> "Questions":
        """Take `read`, `progress` and `target` from a call's keywords."""
        read = options.get("read")
        if rows is None and read != _DETECT:
            refuse_given("on stored rows", read=read)
        return cls(opener, rows, like, read, options.get("progress"), options.get("target"))

    def required(self) -> "Questions":
        """Give these questions, if they are either rows or ids."""
        if (self.rows is None) == (self.like is None):
            raise ArgumentError(
                "Give either rows to ask about, or the ids of stored rows with ", Option("like"), "."
            )
        return self

    @property
    def is_repeatable(self) -> bool:
        """Whether they can be read twice, and with nobody noticing."""
        in_memory = isinstance(self.rows, _IN_MEMORY) or hasattr(self.rows, "shape")
        return in_memory and self.progress is None

    @property
    def is_standard_input(self) -> bool:
        return isinstance(self.rows, str) and self.rows == "-"

    def arrivals(
        self, schema: Schema, budget: int, answer: Callable[["Questions"], list[Answer]]
    ) -> Iterator[Answer]:
        """Answer the questions of standard input as they come."""

        def answer_chunk(lot: Part, chunk: Chunk) -> list[Answer]:
            answers = answer(Questions(self.opener, part := Part(lot.origin, chunk, lot.first + lot.count)))
            lot.count += part.count
            return answers

        for lot in self._parts(schema, (), _ARRIVAL_ROWS, budget):
            if lot.chunk is None:
                yield from answer(Questions(self.opener, lot))
            else:
                yield from answer_lines(lot.chunk, partial(answer_chunk, lot))

    def probes(
        self, searcher: Searcher, size: int, borrow: bool = False
    ) -> Iterator[tuple[Sliceable, Names]]:
        """Yield the probes in batches of at most `size`. Empty input gives one empty batch.

        A task that does nothing with them but search may `borrow` the user's array.
        """
        rows, reader, measure, done = self.rows, searcher.reader, searcher.measure, 0
        is_plain = self.read is None and self.progress is None
        if is_plain and isinstance(rows, np.ndarray):
            for part in _slices(rows, size):
                probes = (borrow and measure.borrowed_probes(part)) or measure.plain_probes(part, size)
                if probes is None:
                    break
                yield probes, done
                done += len(probes)
                if part is rows or done == len(rows):
                    return
        few = self._plain_rows(reader) if is_plain else None
        if few and (probes := measure.plain_probes(few, size)) is not None:
            StoredTexts(reader).check_rows(few)
            yield probes, rows.names if isinstance(rows, Part) else 0
            return
        for table, names, _ in self.batches(reader, size):
            if done:  # an array, of which a late part needed a reader
                table, names = table[max(done - names, 0) :], max(done, names)
            yield measure.probes(table), names

    def batches(self, reader: Reader, size: int, carried: Iterable[str] = ()) -> Iterator[Batch]:
        """Yield the questions as tables of at most `size` rows. Empty input gives one empty table."""
        if self.like is not None:
            table, names, own = rows_with_ids(reader, self.like)
            table = table if table.num_columns else NO_FEATURES
            for first in range(0, max(len(table), 1), size):
                yield Batch(*(each[first : first + size] for each in (table, names, own)))
                if self.progress and len(table):
                    done = min(first + size, len(table))
                    self.progress(Progress("stored rows", done, done / len(table)))
            return
        for part, table in self.tables(reader, size, carried):
            names = part.names
            for first in range(0, max(len(table), 1), size):
                named = names + first if isinstance(names, int) else names[first : first + size]
                yield Batch(table if len(table) <= size else table[first : first + size], named)

    def tables(
        self, reader: Reader, size: int, carried: Iterable[str] = ()
    ) -> Iterator[tuple[Part, pa.Table]]:
        """Yield each part of `rows` with its table. One from standard input may have more than `size` rows."""
        carried, stored_texts = tuple(carried), StoredTexts(reader)
        schema = reader.spelled_schema() if carried else reader.schema
        is_part = isinstance(self.rows, Part)
        for part in (
            [self.rows] if is_part else self._parts(schema, carried, size, reader.loader.cache.budget)
        ):
            table = part.table(schema, carried)
            stored_texts.check_table(table)
            yield part, table

    def _plain_rows(self, reader: Reader) -> list[plain_rows.Row] | None:
        if isinstance(self.rows, Part):
            return self.rows.plain_rows(reader.schema)
        if reader.snapshot.record.kind == "vectors":
            return plain_rows.from_memory(self.rows, reader.schema)
        return self.rows if type(self.rows) is list else None  # a set has no cells to put in order

    def _parts(self, schema: Schema, carried: Sequence[str], size: int, budget: int) -> Iterator[Part]:
        """Yield at least one part. The caller parses each, which counts its rows, before it takes the next."""
        options, done, naming = self.read or _DETECT, 0, Naming()
        asked: QuestionSource | None = None

        def opened(data: Any) -> Source:
            nonlocal asked
            source = self.opener(data, options, schema)
            if source.rows != 0 or source.columns:  # an empty list has no columns to match
                asked = QuestionSource(source, self.rows, naming, self.optional)
                asked.binding(schema, carried)  # which refuses wrong columns before any row has come
            return source

        for source in open_all(self.rows, opened, options):
            first = done
            for chunk in source.chunks(size, most_bytes=chunk_bytes(budget, source)):
                yield (part := Part(asked, chunk, done))
                done += part.count
                if self.progress:
                    self.progress(Progress(source.name, done - first, chunk.fraction))
        if not done:
            yield Part(asked, None, 0)


def _slices(rows: NDArray[np.generic], size: int) -> Iterable[NDArray[np.generic]]:
    if rows.ndim == 2 and len(rows) > size:
        return (rows[first : first + size] for first in range(0, len(rows), size))
    return (rows,)
