"""The rows that a call asks about, a batch at a time: the user's own, or stored ones."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minicolumn.arguments import refuse_given
from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, InputError, Option
from minicolumn.formats import ReadOptions, open_all, whole
from minicolumn.index.reader import Reader
from minicolumn.ingest.binding import bind_queries
from minicolumn.ingest.pipeline import chunk_bytes
from minicolumn.ingest.rows import Opener
from minicolumn.progress import Progress, Report
from minicolumn.search.hits import Names
from minicolumn.search.measure import Sliceable
from minicolumn.search.searcher import Searcher
from minicolumn.store.indexes import Json
from minicolumn.tasks.rows import no_rows, rows_with_ids

_DETECT = ReadOptions()


class Batch(NamedTuple):
    """Some consecutive questions."""

    table: pa.Table  # their features, and the carried columns that were asked for
    names: Names
    own_rows: Integers | None = None  # their numbers, if they are stored rows


@dataclass(frozen=True)
class Questions:
    """Either `rows` in any form that the index reads, or the ids of stored rows in `like`."""

    opener: Opener
    rows: Any = None
    like: Any = None
    read: ReadOptions | None = None
    progress: Report | None = None

    def required(self) -> "Questions":
        """Give these questions, if they are either rows or ids."""
        if (self.rows is None) == (self.like is None):
            raise ArgumentError(
                "Give either rows to ask about, or the ids of stored rows with ", Option("like"), "."
            )
        if self.like is not None and self.read != _DETECT:
            refuse_given("on stored rows", read=self.read)
        return self

    @property
    def is_repeatable(self) -> bool:
        """Whether they can be read twice, and with nobody noticing."""
        in_memory = isinstance(self.rows, np.ndarray | list | dict) or hasattr(self.rows, "shape")
        return in_memory and self.progress is None

    def probes(self, searcher: Searcher, size: int) -> Iterator[tuple[Sliceable, Names]]:
        """Yield the probes in batches of at most `size`. Empty input gives one empty batch."""
        rows, measure, done = self.rows, searcher.measure, 0
        for part in _slices(rows, size) if self.read is None and self.progress is None else ():
            if (probes := measure.plain_probes(part, size)) is None:
                break
            yield probes, done
            done += len(probes)
            if part is rows or done == len(rows):
                return
        for table, names, _ in self.batches(searcher.reader, size):
            if done:  # an array, of which a late part needed a reader
                table, names = table[max(done - names, 0) :], max(done, names)
            yield measure.probes(table), names

    def batches(self, reader: Reader, size: int, carried: Iterable[str] = ()) -> Iterator[Batch]:
        """Yield the questions as tables of at most `size` rows. Empty input gives one empty table."""
        if self.like is not None:
            table, names, own = rows_with_ids(reader, self.like)
            for first in range(0, max(len(table), 1), size):
                yield Batch(*(each[first : first + size] for each in (table, names, own)))
            return
        schema = reader.spelled_schema() if carried else reader.schema
        options, done, name_type = self.read or _DETECT, 0, None
        is_file, empty = isinstance(self.rows, str | os.PathLike), None
        for source in open_all(self.rows, lambda data: self.opener(data, options, schema), options):
            if source.rows == 0 and not source.columns:  # an empty list has no columns to match
                continue
            binding = bind_queries(schema, source, [schema.roles.id, *carried], by_position=is_file)
            empty, first = no_rows(binding.schema), done
            choices: Json = {}
            for chunk in source.chunks(size, most_bytes=chunk_bytes(reader.loader.cache.budget)):
                batch = chunk.read(binding.wants(undecided="text"), choices)
                choices |= batch.choices
                names = done if binding.id_column is None else whole(batch.table[binding.id_column])
                if is_file and len(batch.table):
                    name_type = _same_type(name_type, names, source.name)
                yield Batch(binding.rows(batch.table)[0], names)
                done += len(batch.table)
                if self.progress:
                    self.progress(Progress(source.name, done - first, chunk.fraction))
        if not done:
            yield Batch(no_rows(schema) if empty is None else empty, 0)


def _same_type(earlier: str | None, names: Names, source: str) -> str:
    """Refuse a folder in which queries are named in several ways, since one column has to hold their names."""
    found = "no ids" if isinstance(names, int) else f"ids of the type {names.type}"
    if earlier not in (None, found):
        raise InputError(f"{source} has {found}, but earlier queries have {earlier}. Ask about it apart.")
    return found


def _slices(rows: Any, size: int) -> Iterable[Any]:
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and len(rows) > size:
        return (rows[first : first + size] for first in range(0, len(rows), size))
    return (rows,)
