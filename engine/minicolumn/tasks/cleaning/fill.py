"""Giving rows back with their missing cells filled in from the stored rows that resemble them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from minicolumn.arguments import require_count
from minicolumn.arrays import Reals
from minicolumn.dates import TIMES, as_times
from minicolumn.errors import ArgumentError, InputError, LimitError, Option
from minicolumn.formats import Want, whole
from minicolumn.index import cells
from minicolumn.index.places import NOWHERE
from minicolumn.index.scanning import in_row_order
from minicolumn.index.schema import Schema
from minicolumn.limits import MOST_DONORS
from minicolumn.progress import Progress, Report
from minicolumn.search import filters
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.asking.sources import Part
from minicolumn.tasks.cleaning.fill_cells import Filler
from minicolumn.tasks.cleaning.ruler import Ruler
from minicolumn.tasks.rows import as_given, columns_of


class _Filled(NamedTuple):
    """Some rows, filled."""

    table: pa.Table
    untouched: dict[str, pa.ChunkedArray]  # the features that lacked nothing, in the types that they came in


def fill(searcher: Searcher, questions: Questions, ruler: Ruler, k: int) -> pa.Table:
    """Give all rows filled. A column that had a type of its own and no missing cell keeps that type."""
    # The columns of a file of text have no types, and those of an array of floats keep theirs anyway.
    is_plain = getattr(getattr(questions.rows, "dtype", None), "kind", "") == "f"
    parts = list(_parts(searcher, questions, ruler, k, keep_types=not is_plain))
    table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    columns = columns_of(table)
    for name, first in parts[0].untouched.items():
        if all(name in part.untouched and part.untouched[name].type == first.type for part in parts):
            columns[name] = pa.chunked_array([whole(part.untouched[name]) for part in parts])
    return pa.table(columns)


def fill_batches(searcher: Searcher, questions: Questions, ruler: Ruler, k: int) -> Iterator[pa.Table]:
    """Yield the rows filled, a batch at a time. Number features are floats or times in every batch."""
    return (part.table for part in _parts(searcher, questions, ruler, k, keep_types=False))


def _parts(
    searcher: Searcher, questions: Questions, ruler: Ruler, k: int, keep_types: bool
) -> Iterator[_Filled]:
    reader, k = searcher.reader, require_count(k, "k")
    if k > MOST_DONORS:
        raise LimitError(Option("k"), f" is {k:,}; the limit for filling is {MOST_DONORS}.")
    if not reader.row_count:
        raise ArgumentError(f"The index {reader.name!r} has no rows to fill from. Ingest some first.")
    completer = _Completer(reader.schema, Filler(searcher, ruler.names, k))
    size = findable.rows_at_once(reader)
    if questions.rows is None:
        for table in _stored_tables(searcher, size, questions.progress):
            stored = columns_of(table) | completer.features(table)
            yield _Filled(as_given(pa.table(stored), reader.schema), {})
        return
    columns: list[str] = []
    for asked, table in questions.tables(reader, size):
        part = _in_source_columns(asked, reader.schema, table, completer.features(table), keep_types)
        columns = columns or part.table.column_names
        if sorted(columns) != sorted(part.table.column_names):
            raise InputError(
                "These files have different columns, so no one table holds them. Fill them apart."
            )
        yield part._replace(table=part.table.select(columns))


def _stored_tables(searcher: Searcher, size: int, progress: Report | None) -> Iterator[pa.Table]:
    """Yield at least one table of the stored rows that a searcher can find, in their order."""
    reader, done = searcher.reader, 0
    wanted = partial(filters.passing, reader, conditions=searcher.filter)
    for table, share in in_row_order(reader, wanted, reader.loader.cache.budget // 4):
        for first in range(0, len(table), size):
            yield table[first : first + size]
        done += len(table)
        if progress:
            progress(Progress("fill", done, share))
    if not done:
        yield reader.take(NOWHERE)


def _in_source_columns(
    part: Part, schema: Schema, unfilled: pa.Table, features: dict[str, pa.Array], keep_types: bool
) -> _Filled:
    """Put filled features among the source's other columns, under its own names and in its order."""
    if part.origin is None:
        return _Filled(pa.table(features), {})
    columns, feeds = part.origin.source.columns, part.origin.binding(schema, ()).columns
    filled = {feeds.get(name, name): column for name, column in features.items()}
    complete = [
        feeds[name] for name in features if keep_types and name in feeds and not unfilled[name].null_count
    ]
    wants: dict[str, Want] = dict.fromkeys(
        [*(name for name in columns if name not in filled), *complete], "verbatim"
    )
    if part.chunk and wants:
        given = part.chunk.read(wants, {}).table
    else:
        given = pa.table(dict.fromkeys(wants, pa.nulls(0, pa.string())))
    untouched = {
        name: given[name]
        for name in complete
        if not (given[name].null_count or pa.types.is_string(given[name].type))
    }
    cells_of = {name: filled[name] if name in filled else given[name] for name in [*columns, *filled]}
    return _Filled(pa.table(cells_of), untouched)


class _Completer:
    """Turns what a filler finds into columns, of the same types from one batch to the next."""

    def __init__(self, schema: Schema, filler: Filler) -> None:
        self._schema, self._filler = schema, filler
        self._types: dict[str, pa.DataType] = {}

    def features(self, table: pa.Table) -> dict[str, pa.Array]:
        """Give a table's features filled."""
        filler, found = self._filler, self._filler.cells(table)
        given = columns_of(table)
        columns = {}
        for name, values in zip(filler.numeric, np.ascontiguousarray(found.numbers.T), strict=True):
            kind = self._types.setdefault(name, self._type_for(name, given[name].type))
            columns[name] = (
                _times(given[name], values)
                if kind == TIMES
                else pa.array(values, from_pandas=True).cast(kind)
            )
        for name, texts in zip(filler.textual, found.texts.T, strict=True):
            columns[name] = whole(given[name]).cast(cells.TEXT).fill_null(pa.array(texts, cells.TEXT))
        return {
            name: columns[name] if name in columns else whole(given[name]).cast(cells.TEXT)
            for name in self._schema.features
        }

    def _type_for(self, name: str, given: pa.DataType) -> pa.DataType:
        if pa.types.is_timestamp(given) or self._schema.widths.get(name) == "time":
            return TIMES
        return pa.float32() if pa.types.is_float32(given) else pa.float64()


def _times(given: pa.ChunkedArray, seconds: Reals) -> pa.Array:
    """Give a column of dates. An estimate is rounded to the second."""
    estimates = np.where(np.asarray(given.is_null(nan_is_null=True)), np.round(seconds), seconds)
    times = as_times(estimates)
    return whole(given).cast(TIMES).fill_null(times) if pa.types.is_timestamp(given.type) else times
