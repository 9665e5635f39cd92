"""Verifying an index, and rebuilding what can be derived from its values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.errors import DamageError
from minicolumn.index.reader import View, live_positions
from minicolumn.index.writer import stored_ids, summarise
from minicolumn.progress import Progress, Report
from minicolumn.store import ids, sources
from minicolumn.store.segments import Postings, SegmentRecord


@dataclass
class Checked:
    """The outcome of `check`. It is true if the index is sound."""

    problems: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def findings(test: Callable[..., Iterator[str]], *arguments: object) -> list[str]:
    try:
        return list(test(*arguments))
    except DamageError as error:
        return [error.finding]


def find_problems(view: View, progress: Report | None) -> dict[int | None, list[str]]:
    """What is wrong, by segment id; under None, with the index as a whole."""
    problems: dict[int | None, list[str]] = {}
    stored, done = view.snapshot.segments, 0
    for number, segment in enumerate(stored, 1):
        problems[segment.id] = findings(_segment_problems, view, segment)
        done += len(segment.live)
        if progress:
            progress(Progress("check", done, number / len(stored)))
    whole = (_count_problems, _id_problems, lambda view: view.snapshot.layout.statistics(view).problems())
    problems[None] = [found for test in whole for found in findings(test, view)]
    return {key: found for key, found in problems.items() if found}


def _segment_problems(view: View, segment: SegmentRecord) -> Iterator[str]:
    members = view.members(segment)
    if len(np.unique(members.rows)) != segment.row_count or segment.live.max() >= segment.row_count:
        yield f"segment {segment.id} does not hold the {segment.row_count} rows that its record counts"
    else:
        yield from view.snapshot.layout.problems(view, segment)


def _count_problems(view: View) -> Iterator[str]:
    record, stored = view.snapshot.record, view.snapshot.segments
    for name, count in summarise(stored).items():
        if record.summary.get(name, 0) != count:
            yield f"the index's record counts {record.summary.get(name, 0)} {name}, and its segments {count}"
    limits = [*(segment.first_row for segment in stored[1:]), record.settings.get("next_row", 0)]
    for segment, limit in zip(stored, limits, strict=False):
        if segment.first_row + view.members(segment).rows.max() >= limit:
            yield f"segment {segment.id} has row numbers that belong after it"
    sources.every(view.connection, record.id)


def _id_problems(view: View) -> Iterator[str]:
    record = view.snapshot.record
    if view.snapshot.schema.roles.id is None:
        return
    if (count := ids.count(view.connection, record.id)) != record.summary["rows"]:
        yield f"minicolumn_ids has {count} ids for {record.summary['rows']} rows"
    for segment in view.snapshot.segments:
        positions, rows = view.in_row_order(segment, live_positions(segment))
        keys = stored_ids(view, segment, positions)
        found = ids.find(view.connection, record.id, keys)
        if [found.get(key) for key in keys] != rows.tolist():
            yield f"minicolumn_ids does not lead to the rows of segment {segment.id}"


def posting_problems(
    segment: SegmentRecord, postings: Postings, cells: Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]
) -> Iterator[str]:
    """Compare postings, read by pyroaring, with the positions and values of each feature's present cells."""
    bitmaps = [
        BitMap.deserialize(postings.bitmaps[a:b].tobytes()) for a, b in pairwise(postings.starts.tolist())
    ]
    features, end = np.ascontiguousarray(postings.buckets["feature"]), 0
    for feature, (positions, values) in enumerate(cells):
        first, end = np.searchsorted(features, np.array([feature, feature + 1], np.int32))
        buckets, own = postings.buckets[first:end], bitmaps[first:end]
        counts = np.array([len(bitmap) for bitmap in own], np.int64)
        listed = np.frombuffer(b"".join(bitmap.to_array() for bitmap in own), np.uint32)
        # The bucket that each cell belongs in, and the bucket that lists it, with its position.
        belongs = np.searchsorted(buckets["high"], values)
        expected = np.sort(belongs << 32 | positions)
        expected = expected[np.diff(expected, prepend=-1) != 0]
        if not (
            np.array_equal(counts, buckets["count"])
            and np.array_equal(expected, np.repeat(np.arange(len(own)), counts) << 32 | listed)
            and (buckets["low"][belongs] <= values).all()
        ):
            yield f"the postings of feature {feature} in segment {segment.id} disagree with its values"
    if end != len(features):
        yield f"segment {segment.id} has postings of features that it does not have"
