"""Stored rows as users see them: by id or by condition, to get, delete or export."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, NotFoundError, Option
from minicolumn.formats import whole
from minicolumn.formats.writing import export_tables
from minicolumn.index import cells, merging
from minicolumn.index.carried import arrow_values
from minicolumn.index.index import Index
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.index.scanning import in_row_order
from minicolumn.index.schema import Schema, listed
from minicolumn.ingest.heritage import Heritage
from minicolumn.progress import Progress, Report
from minicolumn.search import filters
from minicolumn.search.filters import Reusable

NO_FEATURES = pa.table(
    {"": pa.nulls(0)}
)  # stands for the rows of a new index, since a measure needs a column

_FEWEST_BYTES = 2**26  # of rows that an export holds at once


def get(reader: Reader, ids: Any) -> pa.Table:
    """Give the rows with these ids, in their order, with the id first."""
    table, names, _ = rows_with_ids(reader, ids)
    table, id_column = as_given(table, reader.schema), reader.schema.roles.id
    if id_column is not None:
        return table.select(list(dict.fromkeys([id_column, *table.column_names])))
    return table.add_column(0, "id" if "id" not in table.column_names else "row_number", names)


def delete(index: Index, ids: Any, where: Reusable, dry_run: bool, everything: bool) -> int:
    """Delete the rows with these ids or those that meet a condition, and give their number."""
    if (ids is None) != (where is not None or everything):
        raise ArgumentError(
            "Give either the ids of the rows to delete, or a condition with ", Option("where"), ". ",
            Option("all", True), " deletes every row, and takes no ids.",
        )  # fmt: skip
    if dry_run:
        with index.reader() as reader:
            return sum(places.size for places in _chosen(reader, ids, where))
    with index.writer() as writer:
        count, stored = 0, writer.reader.row_count
        is_guarded = ids is None and not everything and stored > 0
        if is_guarded and stored == sum(places.size for places in _chosen(writer.reader, ids, where)):
            raise ArgumentError(
                f"All {stored:,} rows of the index {writer.reader.name!r} meet this condition, so none was "
                "deleted. If you mean to delete them all, add ", Option("all", True), ".",
            )  # fmt: skip
        for places in _chosen(writer.reader, ids, where):
            writer.delete(places)
            count += places.size
    merging.tidy(index)
    return count


def export(
    index: Index,
    path: str | os.PathLike[str],
    where: Reusable,
    file_format: str | None,
    progress: Report | None,
) -> int:
    """Write the stored rows that meet a condition, and give their number."""
    protected = index.handle.protected()
    with index.reader(fresh=True) as reader:  # which leaves the cache to searches
        notes = Heritage.left_by(reader.snapshot.record.kind, reader.settings).metadata()
        tables = stored_tables(reader, where, index.cache.budget // 2, progress)
        given = (as_given(table, reader.schema).replace_schema_metadata(notes) for table in tables)
        return export_tables(given, path, file_format, protected)


def stored_tables(
    reader: Reader, where: Reusable, most_bytes: int, progress: Report | None = None
) -> Iterator[pa.Table]:
    """Yield the live rows that meet a condition in their order. If there are none, it yields one empty table."""
    wanted = partial(filters.passing, reader, conditions=filters.resolve(where, reader))
    done = 0
    for table, share in in_row_order(reader, wanted, max(most_bytes, _FEWEST_BYTES)):
        yield table
        done += len(table)
        if progress:
            progress(Progress("export", done, share))
    if not done:
        yield reader.take(reader.places(0).pick(slice(1)))[:0] if reader.segments else no_rows(reader.schema)


def rows_with_ids(reader: Reader, ids: Any) -> tuple[pa.Table, pa.Array, Integers]:
    """Give the rows with these ids, the ids as an Arrow array, and the rows' numbers."""
    schema, given = reader.schema, _ids(ids, reader.schema)
    keys = list(map(cells.id_key, given))
    wanted = reader.row_numbers(keys)
    places = reader.locate_ids(keys, wanted).aligned(wanted)
    if absent := [str(given[place]) for place in np.flatnonzero(places.rows < 0)]:
        raise NotFoundError(f"The index {reader.name!r} has no row with the id {listed(absent)}.")
    table, id_column = reader.take(places), schema.roles.id
    names = (
        pa.array(wanted) if id_column is None else arrow_values(whole(table[id_column]), schema, id_column)
    )
    return table, names, wanted


def id_list(ids: Any) -> list[Any]:
    """Give a list for one id, or for any collection or array of them."""
    if isinstance(ids, np.ndarray):
        # Python has no nanoseconds, so `tolist` would make integers of such times.
        return list(ids.ravel() if ids.dtype.kind == "M" else ids.ravel().tolist())
    if isinstance(ids, Mapping) or len(getattr(ids, "shape", ())) > 1:  # a loop would give the columns' names
        raise ArgumentError(f"Give ids as a list or as one column, not as a {type(ids).__name__}.")
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        return [ids]
    return list(ids.to_pylist() if hasattr(ids, "to_pylist") else ids)


def stored_columns(schema: Schema) -> list[str]:
    """List the columns that are not ignored, in the order in which they came."""
    return [
        name for name in dict.fromkeys([*schema.known, *schema.features]) if name not in schema.roles.ignore
    ]


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def no_rows(schema: Schema) -> pa.Table:
    features = {name: pa.nulls(0) for name in schema.features}
    return pa.table(features | {name: pa.nulls(0, cells.TEXT) for name in schema.carried})


def as_given(table: pa.Table, schema: Schema) -> pa.Table:
    """Give stored rows the first source's order of columns, and carried columns their own types."""
    columns = columns_of(table)
    columns |= {name: arrow_values(columns[name], schema, name) for name in schema.carried if name in columns}
    return pa.table({name: columns[name] for name in chain(schema.known, columns) if name in columns})


def _chosen(reader: Reader, ids: Any, where: Reusable) -> Iterator[Places]:
    """Yield the rows to delete. Segments come last to first, since one that loses all its rows is removed."""
    if ids is not None:
        keys = list(map(cells.id_key, _ids(ids, reader.schema)))
        yield reader.locate_ids(keys, reader.row_numbers(keys))
        return
    conditions = filters.resolve(where, reader)
    for number in reversed(range(len(reader.segments))):
        if len(positions := np.flatnonzero(filters.passing(reader, reader.segments[number], conditions))):
            yield reader.places(number, positions)


def _ids(ids: Any, schema: Schema) -> list[Any]:
    given = id_list(ids)
    if given and isinstance(given[0], bool | np.bool_) and schema.types.get(schema.roles.id or "") != "bool":
        raise ArgumentError("True and False are not ids of this index. Use the mask to pick the ids first.")
    return given
