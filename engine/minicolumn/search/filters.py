"""Which stored rows meet a condition."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags
from minicolumn.conditions.arguments import Where, is_given, read_where
from minicolumn.conditions.content import Content, content_of
from minicolumn.conditions.logic import ColumnTest, Condition, outside, present
from minicolumn.conditions.resolving import resolved
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.store.segments import Segment

__all__ = ["Condition", "Where", "is_given", "outside", "passing", "present", "resolve"]

_SAMPLE = 200  # distinct cells that show what a column holds
_SAMPLED_SEGMENTS = 4  # at least, if there are so many


def resolve(where: Where, reader: Reader) -> tuple[Condition, ...]:
    """Give the conditions that `where` stands for in this index."""
    if not is_given(where):
        return ()
    clause = read_where(where)
    return (resolved(clause, _Stored(reader)),) if reader.schema.features else ()


def passing(reader: Reader, segment: Segment, conditions: Sequence[Condition]) -> Flags:
    """Tell for each position whether its row is live and meets the conditions."""
    flags = segment.live_flags()
    for condition in conditions:
        meets = partial(condition.combine, partial(_passes, reader, segment))
        flags &= reader.loader.cached(segment, condition.digest, meets)
    return flags


def _passes(reader: Reader, segment: Segment, test: ColumnTest) -> Flags:
    schema = reader.schema
    if test.column is None:
        return test.on_numbers((reader.loader.numbering(segment).rows + segment.first_row).astype(np.float64))
    several = schema.several_labels and test.column == schema.roles.label
    return test.on_column(_column(reader, segment, test.column), several)


def _column(reader: Reader, segment: Segment, name: str) -> cells.Cells:
    if name in reader.schema.carried:
        return pa.chunked_array(reader.pages(segment, name))
    distinct = reader.loader.numbering(segment).distinct(np.arange(segment.row_count))
    return reader.codec.decode(reader.loader, segment, distinct, [name])[0]


class _Stored:
    """Answers what resolving asks about the live rows."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self.schema = reader, reader.schema
        self.holds_sets = reader.snapshot.record.kind == "sets"

    def content(self, column: str) -> Content:
        return self._reader.memo(("content", column), lambda: content_of(self._sample(column)))

    def has(self, condition: Condition) -> bool:
        return any(passing(self._reader, segment, [condition]).any() for segment in self._reader.segments)

    def _sample(self, column: str) -> list[str]:
        sample: dict[str, None] = {}
        segments = self._reader.segments
        step = len(segments) // _SAMPLED_SEGMENTS + 1  # so that the first ones come from all over the index
        for segment in (segment for first in range(step) for segment in segments[first::step]):
            codes, texts = cells.to_codes(_column(self._reader, segment, column))
            used = np.flatnonzero(np.bincount(codes[segment.live_positions()] + 1)[1:])
            for text in texts.take(used[:: len(used) * _SAMPLED_SEGMENTS // _SAMPLE + 1]).to_pylist():
                sample.update(dict.fromkeys(text.split(cells.SEPARATOR)))
            if len(sample) >= _SAMPLE:
                break
        return list(sample)
