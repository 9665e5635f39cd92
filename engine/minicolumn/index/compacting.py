"""Putting all rows of an index in one order, in steps that each fit the memory and are one transaction.

Rows that are too many for one step are first dealt into groups of similar ones, and each group is then put in
order by itself. Every step leaves ordinary segments, so a kill loses only the order that was still to come.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from minicolumn.index.budget import run_bytes
from minicolumn.index.building import new_name
from minicolumn.index.codec import Dealer
from minicolumn.index.index import Index
from minicolumn.index.merge_policy import next_merge
from minicolumn.index.merging import size_of
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.progress import Progress, Report
from minicolumn.store.segments import Segment

_MOST_GROUPS = 32  # that rows are dealt into at once; more would make tiny segments
_HEADROOM = 1.2  # for groups that come out larger than their sample promised
_SAMPLE_A_GROUP = 512


def compact(index: Index, progress: Report | None) -> None:
    """Rewrite segments until all are in one order and in today's format, and hold no deleted row."""
    _Compaction(index, progress).run()


class _Compaction:
    """Knows segments by their tokens, since other writers may come between its steps."""

    def __init__(self, index: Index, progress: Report | None) -> None:
        self._index, self._progress, self._rewritten = index, progress, 0
        self._most_bytes, self._run = run_bytes(index.cache.budget), new_name()
        with index.reader(fresh=True) as reader:
            self._codec, self._first = (
                reader.codec,
                [_measured(reader, segment) for segment in reader.segments],
            )

    def run(self) -> None:
        if not self._codec.orders_rows:
            self._fill_segments()
        elif not self._is_in_order(self._first):
            self._order(self._first)
        with self._index.reader() as reader:
            left = [
                each for each in reader.segments if len(each.live) < each.row_count or each.meta.size is None
            ]
        for segment in left:
            self._rewrite([segment], segment.meta.run)

    def _is_in_order(self, stored: Sequence[Segment]) -> bool:
        size = size_of(self._codec, stored, self._most_bytes)
        return len({segment.meta.run for segment in stored}) <= 1 and len(stored) <= 2 * math.ceil(max(size))

    def _order(self, group: list[Segment]) -> None:
        memory = size_of(self._codec, group, self._most_bytes).memory
        if memory <= 1 or len(group) == 1:
            self._rewrite(group, self._run)
            return
        dealer, name = self._dealer(group, min(math.ceil(_HEADROOM * memory), _MOST_GROUPS)), new_name()
        dealt: dict[str, list[Segment]] = {}
        for step in self._steps(group) if dealer else ():
            for segment in self._rewrite(step, name, dealer):
                dealt.setdefault(segment.meta.run, []).append(segment)
        for smaller in dealt.values():
            if len(dealt) > 1:
                self._order(smaller)
            else:  # nothing parts these rows
                for step in self._steps(smaller):
                    self._rewrite(step, self._run)

    def _fill_segments(self) -> None:
        stored = self._first
        while chosen := next_merge(
            [size_of(self._codec, [each], self._most_bytes) for each in stored], thorough=True
        ):
            merged = self._rewrite(stored[chosen.start : chosen.stop], new_name())
            stored[chosen.start : chosen.stop] = merged if len(merged) < len(chosen) else []

    def _steps(self, group: Sequence[Segment]) -> Iterator[list[Segment]]:
        step: list[Segment] = []
        for segment in group:
            if step and size_of(self._codec, [*step, segment], self._most_bytes).memory > 1:
                yield step
                step = []
            step.append(segment)
        yield step

    def _dealer(self, group: Sequence[Segment], count: int) -> Dealer | None:
        """Choose `count` groups from a sample, or give None if the rows have gone meanwhile."""
        random = np.random.default_rng(0)
        share = min(
            _SAMPLE_A_GROUP * count / sum(len(segment.live) for segment in group),
            1 / size_of(self._codec, group, self._most_bytes).memory,  # features may be long texts
        )
        with self._index.reader(fresh=True) as reader:
            live = map(reader.places, _numbers(reader, group))
            sample = Places.joined([places.pick(random.random(places.size) < share) for places in live])
            if sample.size < 2:
                return None
            return reader.codec.dealer(reader.take(sample, reader.schema.features), min(count, sample.size))

    def _rewrite(self, group: Sequence[Segment], run: str, dealer: Dealer | None = None) -> list[Segment]:
        with self._index.writer(fresh=True) as writer:
            numbers = _numbers(writer.reader, group)
            written = writer.merge(numbers, run, dealer) if numbers else []
        self._rewritten += sum(segment.row_count for segment in written)
        if self._progress:
            self._progress(Progress("compact", self._rewritten, None))
        return written


def _numbers(reader: Reader, group: Sequence[Segment]) -> list[int]:
    tokens = {segment.meta.token for segment in group}
    return [number for number, segment in enumerate(reader.segments) if segment.meta.token in tokens]


def _measured(reader: Reader, segment: Segment) -> Segment:
    return replace(segment, meta=replace(segment.meta, size=reader.size_of(segment)))
