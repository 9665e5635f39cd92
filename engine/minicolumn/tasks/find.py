"""Finding the stored rows that resemble some others."""

from collections.abc import Collection, Iterator, Sequence

from minicolumn.arguments import require_count
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema, require_column
from minicolumn.search.hits import Found, joined_names
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.rows import stored_columns

Columns = str | Sequence[str] | None  # "all", or the names of stored columns

_CELL_BYTES = 16  # of text, that weigh as one cell of a batch does


def find(searcher: Searcher, questions: Questions, k: int, hits_type: type[Found], columns: Columns) -> Found:
    """Give the k best rows for each question."""
    k, features = require_count(k, "k"), _features(columns, searcher.reader.schema)
    parts, names = [], []
    for probes, named in questions.probes(searcher, searcher.batch_rows(k), borrow=True):
        parts.append(searcher.nearest(probes, k))
        names.append(named)
    neighbours = Neighbours.joined(parts)
    if neighbours.k < k:  # the index has fewer rows
        neighbours = neighbours.resized(k)
    return hits_type(searcher.reader, searcher.measure, neighbours, joined_names(names), features)


def find_batches(
    searcher: Searcher, questions: Questions, k: int, hits_type: type[Found], columns: Columns
) -> Iterator[Found]:
    """Yield the same a batch at a time. The arrays are narrower than k if the index has fewer rows."""
    k, features = require_count(k, "k"), _features(columns, searcher.reader.schema)
    cells = max(len(features), _text_bytes(searcher.reader) // _CELL_BYTES, 1)
    for probes, names in questions.probes(searcher, searcher.batch_rows(k * cells), borrow=True):
        yield hits_type(searcher.reader, searcher.measure, searcher.nearest(probes, k), names, features)


def _text_bytes(reader: Reader) -> int:
    """Tell about how much text comes with a hit, going by the segment that has most."""
    numbers = 8 * (len(reader.schema.features) + len(reader.schema.carried))
    return max([0, *((each.meta.size or 0) // each.row_count - numbers for each in reader.segments)])


def _features(columns: Columns, schema: Schema) -> Sequence[str]:
    """Give the features among these columns. Ids, labels and kept columns come with the hits anyway."""
    if columns is None or not schema.features:
        return ()
    if isinstance(columns, str):
        if columns == "all":
            return schema.features
        columns = [columns]
    if not isinstance(columns, Collection):  # an iterator would be used up if the search had to start again
        raise ArgumentError(Option("columns"), f' takes "all" or a list of names, not {columns!r:.60}.')
    stored = stored_columns(schema)
    exact = set(stored)
    names = (
        name if name in exact else require_column(stored, name, "the index") for name in map(str, columns)
    )
    return [name for name in dict.fromkeys(names) if name not in schema.carried]
