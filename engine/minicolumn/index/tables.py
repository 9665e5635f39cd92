"""Joining and picking from Arrow tables of rows, without copies of the whole."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.ragged import starts_of

_SHORTEST_BATCH = 4096  # on average


def joined_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of rows. A column may be absent from some, or have no type where all its cells are missing."""
    if len(tables) == 1:
        return tables[0]
    table = pa.concat_tables(tables, promote_options="permissive")
    return (
        table.combine_chunks() if len(tables) > 16 and len(table) < _SHORTEST_BATCH * len(tables) else table
    )


def rows_of(table: pa.Table, rows: Integers) -> pa.Table:
    """Give some rows, which are listed in rising order. Arrow's `take` would first copy the table into one piece."""
    if rows[-1] - rows[0] + 1 == len(rows):
        return table.slice(rows[0], len(rows))
    batches = table.to_batches()
    starts = starts_of([len(batch) for batch in batches])
    pieces = zip(batches, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
    return pa.Table.from_batches([batch.take(piece - start) for batch, piece, start in pieces if len(piece)])
