"""Which stored rows meet a condition."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags
from minicolumn.conditions.arguments import Reusable, Where, read_where, reusable
from minicolumn.conditions.content import Content, content_of
from minicolumn.conditions.logic import Condition, outside, present
from minicolumn.conditions.resolving import resolve_clause
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.search.segment_filter import SegmentFilter
from minicolumn.store.segments import Segment

__all__ = [
    "Condition",
    "Reusable",
    "Where",
    "content",
    "outside",
    "passing",
    "present",
    "resolve",
    "reusable",
]

_REMEMBERED_LENGTH = 1_000  # of a condition's text; parsing costs as much as a small search
_SAMPLE = 200  # distinct cells that show what a column holds
_SAMPLED_CELLS = 200_000  # after which a column with few distinct ones is not read further
_SAMPLED_SEGMENTS = 4  # at least, if there are so many


def resolve(where: Reusable, reader: Reader) -> tuple[Condition, ...]:
    """Give the conditions that `where` stands for in this index."""
    if where is None:
        return ()

    def make() -> tuple[Condition, ...]:
        clause = read_where(where) if isinstance(where, str) else where
        return (resolve_clause(clause, _Stored(reader)),) if reader.schema.features else ()

    is_short_text = isinstance(where, str) and len(where) <= _REMEMBERED_LENGTH
    return reader.memo(("where", where), make) if is_short_text else make()


def content(reader: Reader, column: str) -> Content:
    """Tell what a column that is stored as text holds."""
    return _Stored(reader).content(column)


def passing(reader: Reader, segment: Segment, conditions: Sequence[Condition]) -> Flags:
    """Tell for each position whether its row is live and meets the conditions."""
    flags = segment.live_flags()
    for condition in conditions:
        flags &= reader.loader.cached(segment, condition.digest, partial(_judge, reader, segment, condition))
    return flags


def _judge(reader: Reader, segment: Segment, condition: Condition) -> Flags:
    return SegmentFilter(reader, segment, condition).flags()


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
        segments, seen = self._reader.segments, 0
        step = len(segments) // _SAMPLED_SEGMENTS + 1  # so that the first ones come from all over the index
        for segment in (segment for first in range(step) for segment in segments[first::step]):
            codes, texts = cells.to_codes(self._column(segment, column))
            counts = np.bincount(codes[segment.live_flags()] + 1)[1:]
            used, seen = np.flatnonzero(counts), seen + int(counts.sum())
            for text in texts.take(used[:: len(used) * _SAMPLED_SEGMENTS // _SAMPLE + 1]).to_pylist():
                sample.update(dict.fromkeys(text.split(cells.SEPARATOR)))
            if len(sample) >= _SAMPLE or seen >= _SAMPLED_CELLS:
                break
        return list(sample)

    def _column(self, segment: Segment, name: str) -> cells.Cells:
        reader = self._reader
        if name in self.schema.carried:
            return pa.chunked_array(reader.pages(segment, name))
        distinct = reader.loader.numbering(segment).distinct(np.arange(segment.row_count))
        return reader.codec.decode(reader.loader, segment, distinct, [name])[0]
