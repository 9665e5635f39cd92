"""Joining and picking from Arrow tables of rows, without copies of the whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.index.places import inverse
from minicolumn.ragged import starts_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHORTEST_BATCH = 4096  # on average


class Mapper(Protocol):
    """Python's `map`, or that of some threads."""

    def __call__(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]: ...


def joined_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of rows. A column may be absent from some, or have no type where all its cells are missing."""
    if len(tables) == 1:
        return tables[0]
    table = pa.concat_tables(tables, promote_options="permissive")
    return (
        table.combine_chunks() if len(tables) > 16 and len(table) < _SHORTEST_BATCH * len(tables) else table
    )


def rows_of(table: pa.Table, rows: Integers) -> pa.Table:
    """Give some rows. Arrow's `take` would first copy the table into one piece."""
    if not table.num_columns:
        return table.slice(0, len(rows))
    if (np.diff(rows) < 0).any():
        order = np.argsort(rows, kind="stable")
        return rows_of(table, rows[order]).take(inverse(order))
    if rows[-1] - rows[0] + 1 == len(rows):
        return table.slice(rows[0], len(rows))
    batches = table.to_batches()
    starts = starts_of([len(batch) for batch in batches])
    pieces = zip(batches, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
    return pa.Table.from_batches([batch.take(own - start) for batch, own, start in pieces if len(own)])


def narrowed(table: pa.Table, types: pa.Schema) -> pa.Table:
    """Make columns float32 where `types` has that and nothing is lost, so that a join need not widen those."""
    narrow = {field.name for field in types if field.type == pa.float32()}
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name in narrow & columns.keys():
        if (column := columns[name].cast(pa.float32())).cast(pa.float64()).equals(columns[name]):
            columns[name] = column
    return pa.table(columns)
