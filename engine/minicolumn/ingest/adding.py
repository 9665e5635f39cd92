"""Adding rows from memory, in one transaction."""

from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats import NotANumberError, ReadOptions, Source, is_column, open_source
from minicolumn.index import cells
from minicolumn.index.budget import chunk_bytes
from minicolumn.index.index import Index
from minicolumn.index.reader import Reader
from minicolumn.ingest.binding import Binding, bind_rows
from minicolumn.ingest.rows import NewRows, Opener, RowPlan, RowSink
from minicolumn.progress import Progress, Report
from minicolumn.roles import Roles

Supplied = Mapping[str, pa.ChunkedArray]  # labels, targets and ids that came apart from their rows


def add_rows(
    index: Index, opener: Opener, data: Any, given: Mapping[str, Any], progress: Report | None
) -> int:
    """Add all rows or none, and give their number. `given` has the columns that came apart, or None, by role."""
    sink, data = RowSink(index, opener, Roles()), _listed(data)
    source, roles = sink.open(data, ReadOptions()), index.settings().schema.roles
    if given["target"] is not None and index.handle.kind != "vectors":
        raise ArgumentError("Only an index of table rows takes targets. Give the numbers as a kept column.")
    names = {role: getattr(roles, role) or role for role, values in given.items() if values is not None}
    supplied = {name: supplied_column(given[role], f"{role}s") for role, name in names.items()}
    if source.rows == 0 and not source.columns:  # an empty list has no columns to match
        require_lengths(supplied, 0, complete=True)
        return 0
    done = 0
    with sink.writing() as (_, _, appender):
        schema = appender.reader.spelled_schema()
        plan = RowPlan(schema, bind_rows(schema, Roles.of(**names), source, list(supplied)), index.codec_type)
        unmentioned = _Unmentioned(data, source.rows, plan.binding, supplied)
        for rows in _prepared(source, plan, supplied, chunk_bytes(index.cache.budget, source)):
            done += len(sink.add(appender, plan, unmentioned.filled(appender.reader, rows, done)))
            if progress:
                progress(Progress(source.name, done, done / source.rows if source.rows else None))
    sink.committed()
    return done


def _listed(data: Any) -> Any:
    """Give rows that come one by one as a list, so that the keys of each can be looked at after they are read."""
    if isinstance(data, np.ndarray):
        return list(data) if data.ndim == 1 and len(data) and isinstance(data[0], Mapping) else data
    is_stream = hasattr(data, "read") or isinstance(data, pa.RecordBatchReader)
    return list(data) if isinstance(data, Iterator | ValuesView) and not is_stream else data


def _prepared(source: Source, plan: RowPlan, supplied: Supplied, most_bytes: int) -> Iterator[NewRows]:
    first = 0
    for chunk in source.chunks(plan.chunk_rows, most_bytes=most_bytes):
        table = (batch := chunk.read(plan.wants(), {})).table
        require_lengths(supplied, first + len(table), complete=False)
        rows = plan.prepare(
            table, {name: column.slice(first, len(table)) for name, column in supplied.items()}
        )
        features = {plan.binding.columns[name] for name in plan.binding.schema.features if batch.omitted}
        omitted = {column: flags for column, flags in batch.omitted.items() if column in features}
        yield plan.with_omitted(rows, omitted, source.name)  # `_Unmentioned` fills in the other columns
        # The next chunk is read as this one has settled, as it would be from a file.
        plan = plan.after(rows)
        first += len(table)
    require_lengths(supplied, first, complete=True)


class _Unmentioned:
    """Gives a row that replaces another the label and kept cells that it does not mention itself."""

    def __init__(self, data: Any, count: int | None, binding: Binding, supplied: Supplied) -> None:
        schema = binding.schema
        names = [name for name in schema.carried if name != schema.roles.id and name not in supplied]
        self._absent = [name for name in names if name not in binding.columns]
        # Each dict of a list may have keys of its own.
        has_dicts = isinstance(data, Sequence) and len(data) > 0 and hasattr(data[0], "keys")
        self._mentions = {
            name: mentions if len(data) == count else [False] * len(data)  # several dicts may make one set
            for name in names
            if has_dicts and name in binding.columns
            if not all(mentions := [binding.columns[name] in map(str, row.keys()) for row in data])
        }
        self._latest: dict[tuple[str, bytes], str | None] = {}  # the cells that this call has mentioned

    def filled(self, reader: Reader, rows: NewRows, first: int) -> NewRows:
        """Complete rows that start at this place in the user's data."""
        if rows.keys is None or rows.table is None or not (self._absent or self._mentions):
            return rows
        numbers = reader.row_numbers(rows.keys) if reader.segments else np.full(len(rows.keys), -1)
        places, table = reader.locate_ids(rows.keys, numbers).aligned(numbers), rows.table
        for name in self._absent:
            table = table.append_column(name, reader.texts(places, name))
        for name, mentions in self._mentions.items():
            texts, stored = table[name].to_pylist(), reader.texts(places, name).to_pylist()
            for place, key in enumerate(rows.keys):
                if mentions[first + place] or texts[place] is not None:
                    self._latest[name, key] = texts[place]
                texts[place] = self._latest.get((name, key), stored[place])
            table = table.set_column(table.column_names.index(name), name, pa.array(texts, cells.TEXT))
        return replace(rows, table=table)


def supplied_column(values: Any, name: str) -> pa.ChunkedArray:
    """Read the labels, targets or ids that a user gave apart from their rows."""
    if len(getattr(values, "shape", ())) == 2 and (values := np.asarray(values)).ndim == 2:
        values = values[:, 0] if values.shape[1] == 1 else values.tolist()
    if isinstance(values, str | bytes | Mapping | Set) or not np.iterable(values):
        raise InputError(f"Give {name} as a list or array with one entry for each row, in their order.")
    if not is_column(values):
        values = list(values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "U":
        values = values.tolist()  # the reader would take these for cells of a text file, and trim them
    chunk = next(open_source({name: values}).chunks(2**62, most_bytes=2**62), None)
    if chunk is None:
        return pa.chunked_array([], pa.null())
    try:
        return chunk.read({name: "number" if name == "targets" else "verbatim"}, {}).table[0]
    except NotANumberError as error:
        raise InputError(error.parts[0], "Give a number or None for each row.") from None


def require_lengths(supplied: Supplied, rows: int, complete: bool) -> None:
    """Refuse supplied columns that are shorter than the rows so far, or longer than the `complete` rows."""
    for name, column in supplied.items():
        if len(column) < rows or (complete and len(column) > rows):
            raise InputError(
                f"There are {len(column):,} values for {name!r}, but {'' if complete else 'at least '}{rows:,} rows."
            )
