"""The stored rows that a searcher can find, in parts that fit the memory budget."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.formats import whole
from minicolumn.index.carried import arrow_values
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.search import filters
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher

_SHARE_OF_BUDGET = 32  # for the cells of one part, of which a task makes a few copies
_ENTRY_BYTES = 64  # of a row that a search has found
_FEWEST_ROWS, _MOST_ROWS = 256, 65_536


def rows_at_once(reader: Reader, neighbours: int = 0) -> int:
    """Tell how many rows to work on together, if the cells of so many neighbours of each are read too."""
    room, cell_bytes = reader.loader.cache.budget // _SHARE_OF_BUDGET, 8 * len(reader.schema.features)
    # Neighbours are read once each, so together they take no more room than the whole index.
    copies = 1 if cell_bytes * reader.row_count <= 2 * room else 1 + neighbours
    fitting = room // (cell_bytes * copies + _ENTRY_BYTES * (1 + neighbours))
    return min(max(fitting, _FEWEST_ROWS // (1 + neighbours), 1), _MOST_ROWS)


def batch_rows(searcher: Searcher, k: int) -> int:
    """Tell how many rows to search for at once, if the cells of their k best rows are read."""
    return min(searcher.batch_rows(k), rows_at_once(searcher.reader, k))


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut so many rows into parts of at most `size`. No rows make one empty part."""
    return (slice(first, first + size) for first in range(0, max(count, 1), size))


def with_best_others(searcher: Searcher, places: Places, k: int) -> Iterator[tuple[pa.Table, Neighbours]]:
    """Yield the features of some stored rows with the k best other rows of each, a part at a time."""
    reader = searcher.reader
    for part in map(places.pick, slices(places.size, batch_rows(searcher, k))):
        table = reader.take(part, reader.schema.features)
        yield table, searcher.nearest(searcher.measure.probes(table), k, part.rows)


def in_stored_order(searcher: Searcher, size: int = _MOST_ROWS) -> Iterator[Places]:
    """Yield the rows as they lie in their segments, which is the quickest way to read them all."""
    reader = searcher.reader
    for number, segment in enumerate(reader.segments):
        positions = np.flatnonzero(filters.passing(reader, segment, searcher.filter))
        for first in range(0, len(positions), size):
            yield reader.places(number, positions[first : first + size])


def count(searcher: Searcher) -> int:
    """Count the rows."""
    reader = searcher.reader
    if not searcher.filter:
        return reader.row_count
    return sum(int(filters.passing(reader, segment, searcher.filter).sum()) for segment in reader.segments)


def row_numbers(searcher: Searcher) -> Integers:
    """Give the numbers of all rows, in rising order."""
    return np.sort(np.concatenate([np.empty(0, np.int64), *(p.rows for p in in_stored_order(searcher))]))


def in_row_order(searcher: Searcher, size: int) -> Iterator[tuple[Places, float]]:
    """Yield at least one part of the rows, by rising number, each with the share that is then done."""
    rows, done = row_numbers(searcher), 0
    for located in (searcher.reader.locate(rows[part]) for part in slices(len(rows), _MOST_ROWS)):
        for places in map(located.pick, slices(located.size, size)):
            done += places.size
            yield places, done / max(len(rows), 1)


def sample(searcher: Searcher, size: int) -> Places:
    """Give at most so many rows at random, the same ones each time, by rising number."""
    rows = row_numbers(searcher)
    return searcher.reader.locate(np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False))


def ids_of(reader: Reader, places: Places) -> pa.Array:
    """Give the rows' ids, which are their numbers in an index with no id column."""
    column = reader.schema.roles.id
    if column is None:
        return pa.array(places.rows)
    return arrow_values(whole(reader.texts(places, column)), reader.schema, column)
