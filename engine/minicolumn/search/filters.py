"""Which stored rows meet a condition."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from minicolumn.arrays import Flags
from minicolumn.conditions.arguments import Where, is_given, read_where
from minicolumn.conditions.content import Content, content_of
from minicolumn.conditions.logic import ColumnTest, Condition, outside, present
from minicolumn.conditions.resolving import resolved
from minicolumn.index import cells
from minicolumn.index.reader import View, live_positions
from minicolumn.store.segments import SegmentRecord

__all__ = ["Condition", "Where", "is_given", "outside", "passing", "present", "resolve"]

_SAMPLE = 200  # distinct cells that show what a column holds
_SAMPLED_SEGMENTS = 4  # at least, if there are so many


def resolve(where: Where, view: View) -> tuple[Condition, ...]:
    """Give the conditions that `where` stands for in this index."""
    if not is_given(where):
        return ()
    clause = read_where(where)
    return (resolved(clause, _Stored(view)),) if view.snapshot.schema.features else ()


def passing(view: View, segment: SegmentRecord, conditions: Sequence[Condition]) -> Flags:
    """Tell for each position whether its row is live and meets the conditions."""
    flags = np.ones(segment.row_count, bool)
    if len(segment.live) < segment.row_count:
        flags[:] = False
        flags[live_positions(segment)] = True
    for condition in conditions:
        meets = partial(condition.combine, partial(_passes, view, segment))
        flags &= view.cached(segment, condition.digest, meets)
    return flags


def _passes(view: View, segment: SegmentRecord, test: ColumnTest) -> Flags:
    schema = view.snapshot.schema
    if test.column is None:
        return test.on_numbers((view.members(segment).rows + segment.first_row).astype(np.float64))
    several = schema.several_labels and test.column == schema.roles.label
    return test.on_column(_column(view, segment, test.column), several)


def _column(view: View, segment: SegmentRecord, name: str) -> cells.Cells:
    if name in view.snapshot.schema.carried:
        return view.members(segment).column(name)
    return view.table(segment, np.arange(segment.row_count), [name])[0]


class _Stored:
    """Answers what resolving asks about the live rows."""

    def __init__(self, view: View) -> None:
        self._view, self.schema = view, view.snapshot.schema
        self.holds_sets = view.snapshot.record.kind == "sets"

    def content(self, column: str) -> Content:
        memo = self._view.snapshot.memo
        if (content := memo.get(("content", column))) is None:
            content = memo["content", column] = content_of(self._sample(column))
        return content

    def has(self, condition: Condition) -> bool:
        return any(
            passing(self._view, segment, [condition]).any() for segment in self._view.snapshot.segments
        )

    def _sample(self, column: str) -> list[str]:
        sample: dict[str, None] = {}
        segments = self._view.snapshot.segments
        step = len(segments) // _SAMPLED_SEGMENTS + 1  # so that the first ones come from all over the index
        for segment in (segment for first in range(step) for segment in segments[first::step]):
            codes, texts = cells.to_codes(_column(self._view, segment, column))
            used = np.flatnonzero(np.bincount(codes[live_positions(segment)] + 1)[1:])
            for text in texts.take(used[:: len(used) * _SAMPLED_SEGMENTS // _SAMPLE + 1]).to_pylist():
                sample.update(dict.fromkeys(text.split(cells.SEPARATOR)))
            if len(sample) >= _SAMPLE:
                break
        return list(sample)
