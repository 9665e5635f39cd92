"""Stored rows as users see them: by id or by condition, to get, delete or export."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.errors import ArgumentError, NotFoundError
from minicolumn.formats.arrays import whole
from minicolumn.formats.writing import export_tables
from minicolumn.index import cells
from minicolumn.index.index import Stored
from minicolumn.index.reader import View
from minicolumn.index.schema import Schema, listed
from minicolumn.index.writer import locate_ids
from minicolumn.ingest.heritage import HANDED_DOWN, Heritage
from minicolumn.progress import Progress, Report
from minicolumn.search import filters
from minicolumn.search.filters import Where
from minicolumn.search.results import arrow_values


class Rows(Stored):
    def get(self, ids: Any) -> Any:
        """The stored rows with these ids, in their order, as an Arrow table that starts with the id."""
        with self._viewing() as view:
            table, names = self._stored_rows(view, ids)
            schema = view.snapshot.schema
        table = _as_given(table, schema)
        if schema.roles.id is not None:
            return table.select(list(dict.fromkeys([schema.roles.id, *table.column_names])))
        return table.add_column(0, "id" if "id" not in table.column_names else "row_number", names)

    def delete(self, ids: Any = None, *, where: Where = None) -> int:
        """Delete the rows with these ids, or those that meet `where`, and give their number."""
        if (ids is None) != filters.is_given(where):
            raise ArgumentError("Give either the ids of the rows to delete, or a condition (--where).")
        with self._editing() as edit:
            if ids is None:
                chosen = _meeting(edit.view, where)
            else:
                keys = _keys(ids, edit.snapshot.schema)
                chosen = locate_ids(edit.view, keys, edit.view.row_numbers(keys))
            count = sum(edit.delete(segment, positions) for segment, positions in chosen if len(positions))
        self._tidy()
        return count

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        where: Where = None,
        file_format: str | None = None,
        progress: Report | None = None,
    ) -> int:
        """Write the live rows in their order, and give their number.

        The format goes by the file's ending: .csv, .jsonl, or else Parquet. Parquet loses nothing: it also
        holds the columns' roles and kinds, tuned defaults and links, and a new index takes them from it.
        """
        with self._viewing() as view:
            schema, record = view.snapshot.schema, view.snapshot.record
            settings = {name: value for name, value in record.settings.items() if name in HANDED_DOWN}
            notes = Heritage(self.kind, schema, settings).metadata()
            tables = (
                _as_given(table, schema).replace_schema_metadata(notes)
                for table in self._tables(view, where, progress)
            )
            return export_tables(tables, path, file_format, self._store.backend.address)

    def _tables(self, view: View, where: Where, progress: Report | None) -> Iterator[Any]:
        """At least one table."""
        stored, done = view.snapshot.segments, 0
        for number, (segment, positions) in enumerate(_meeting(view, where), 1):
            yield view.table(segment, view.in_row_order(segment, positions)[0])
            done += len(positions)
            if progress:
                progress(Progress("export", done, number / len(stored)))
        if not stored:
            yield no_rows(view.snapshot.schema)

    def _stored_rows(self, view: View, ids: Any) -> tuple[Any, Any]:
        """The rows with these ids, and the ids as an Arrow array."""
        schema = view.snapshot.schema
        keys = _keys(ids, schema)
        wanted = view.row_numbers(keys)
        tables, numbers = [], [np.empty(0, np.int64)]
        for segment, positions in locate_ids(view, keys, wanted):
            positions, rows = view.in_row_order(segment, positions)
            tables.append(view.table(segment, positions))
            numbers.append(rows)
        found = np.concatenate(numbers)
        if absent := [str(keys[i]) for i in np.flatnonzero(~np.isin(wanted, found))]:
            raise NotFoundError(f"The index {self.name!r} has no row with the id {listed(absent)}.")
        table = pa.concat_tables(tables or [no_rows(schema)]).take(np.searchsorted(found, wanted))
        if schema.roles.id is None:
            return table, pa.array(wanted)
        return table, arrow_values(whole(table[schema.roles.id]), schema, schema.roles.id)


def _meeting(view: View, where: Where) -> Iterator[tuple[Any, Any]]:
    """Each segment, with the positions of its live rows that meet the conditions."""
    conditions = filters.resolve(where, view)
    for segment in list(view.snapshot.segments):
        yield segment, np.flatnonzero(filters.passing(view, segment, conditions))


def id_list(ids: Any) -> list[Any]:
    """One id, or any collection or array of them."""
    if isinstance(ids, np.ndarray):
        # Python has no nanoseconds, so `tolist` would make integers of such times.
        return list(ids.ravel() if ids.dtype.kind == "M" else ids.ravel().tolist())
    if isinstance(ids, Mapping) or len(getattr(ids, "shape", ())) > 1:  # a loop would give the columns' names
        raise ArgumentError(f"Give ids as a list or as one column, not as a {type(ids).__name__}.")
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        return [ids]
    return list(ids.to_pylist() if hasattr(ids, "to_pylist") else ids)


def _keys(ids: Any, schema: Schema) -> list[Any]:
    keys = id_list(ids)
    if keys and isinstance(keys[0], bool | np.bool_) and schema.types.get(schema.roles.id or "") != "bool":
        raise ArgumentError("True and False are not ids of this index. Use the mask to pick the ids first.")
    return keys


def no_rows(schema: Schema) -> Any:
    features = {name: pa.nulls(0) for name in schema.features}
    return pa.table(features | {name: pa.nulls(0, cells.TEXT) for name in schema.carried})


def _as_given(table: Any, schema: Schema) -> Any:
    """Stored rows with the first source's order of columns, and carried columns in their own types."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: arrow_values(columns[name], schema, name) for name in schema.carried}
    return pa.table({name: columns[name] for name in chain(schema.known, columns) if name in columns})
