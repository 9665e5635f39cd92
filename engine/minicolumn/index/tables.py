"""Joining and picking from Arrow tables of rows, without copies of the whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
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
    """Give some rows, which are listed in rising order."""
    return parts_of(table, [rows], map)[0]


def parts_of(table: pa.Table, parts: Sequence[Integers], mapper: Mapper) -> list[pa.Table]:
    """Give the rows of each part. Arrow's `take` would first copy the table into one piece.

    Each batch of the table is visited once for all parts, while it is in the processor's cache.
    """
    if all(part[-1] - part[0] + 1 == len(part) for part in parts):
        return [table.slice(part[0], len(part)) for part in parts]
    batches = table.to_batches()
    starts = starts_of([len(batch) for batch in batches])
    pieces = [np.split(part, np.searchsorted(part, starts[1:-1])) for part in parts]

    def of_batch(number: int) -> list[pa.RecordBatch]:
        own = [each[number] for each in pieces]
        taken = batches[number].take(np.concatenate(own) - starts[number])
        return [taken[first:end] for first, end in pairwise(starts_of(list(map(len, own))))]

    return [
        pa.Table.from_batches(slices) for slices in zip(*mapper(of_batch, range(len(batches))), strict=True)
    ]


def narrowed(table: pa.Table, types: pa.Schema) -> pa.Table:
    """Make columns float32 where `types` has that and nothing is lost, so that a join need not widen those."""
    narrow = {field.name for field in types if field.type == pa.float32()}
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name in narrow & columns.keys():
        if (column := columns[name].cast(pa.float32())).cast(pa.float64()).equals(columns[name]):
            columns[name] = column
    return pa.table(columns)
