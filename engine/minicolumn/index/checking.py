"""Verifying an index, and rebuilding what can be derived from its values."""

from array import array
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from pyroaring import BitMap64

from minicolumn.errors import DamageError
from minicolumn.index.checked import Checked, findings
from minicolumn.index.index import Index
from minicolumn.index.reader import Reader
from minicolumn.index.writer import summarise
from minicolumn.progress import Progress, Report
from minicolumn.store import ids, sources
from minicolumn.store.segments import Segment


def check(index: Index, repair: bool, progress: Report | None) -> Checked:
    problems = _problems(index, progress)
    found = [problem for listed in problems.values() for problem in listed]
    if not (repair and found):
        return Checked(found)
    for segment_id in problems:
        with suppress(DamageError), index.writer(fresh=True) as writer:
            if segment_id is None:
                writer.rebuild_derived()
            elif segment_id in (stored := [segment.id for segment in writer.reader.segments]):
                writer.merge([stored.index(segment_id)])
    left = [problem for listed in _problems(index, progress).values() for problem in listed]
    return Checked(left, [problem for problem in found if problem not in left])


def _problems(index: Index, progress: Report | None) -> dict[int | None, list[str]]:
    """Tell what is wrong with each segment by its id, and under None with the index as a whole."""
    problems: dict[int | None, list[str]] = {}
    try:
        with index.reader(fresh=True) as reader:
            done = 0
            for number, segment in enumerate(reader.segments, 1):
                problems[segment.id] = findings(_segment_problems, reader, segment)
                done += len(segment.live)
                if progress:
                    progress(Progress("check", done, number / len(reader.segments)))
            tests = _count_problems, _id_problems, _statistics_problems
            problems[None] = [found for test in tests for found in findings(test, reader)]
    except DamageError as error:
        return {None: [error.finding]}
    return {key: found for key, found in problems.items() if found}


def _segment_problems(reader: Reader, segment: Segment) -> Iterator[str]:
    rows = reader.loader.numbering(segment).rows
    sizes = {len(np.unique(rows))} | {
        sum(map(len, reader.pages(segment, name))) for name in reader.schema.carried
    }
    if sizes != {segment.row_count} or segment.live.max() >= segment.row_count:
        yield f"segment {segment.id} does not hold the {segment.row_count} rows that its record counts"
    else:
        yield from reader.codec.problems(reader.loader, segment)


def _count_problems(reader: Reader) -> Iterator[str]:
    record, stored = reader.snapshot.record, reader.segments
    for name, count in summarise(stored).items():
        if record.summary.get(name, 0) != count:
            yield f"the index's record counts {record.summary.get(name, 0)} {name}, and its segments {count}"
    seen = BitMap64()
    for segment in stored:
        rows = reader.loader.numbering(segment).rows + segment.first_row
        own = BitMap64(array("Q", rows.tobytes()))
        if rows.max() > min(segment.last_row, reader.settings.next_row - 1) or seen.intersect(own):
            yield f"segment {segment.id} has row numbers that are not its own"
        seen |= own
    sources.every(reader.loader.connection, record.id)


def _id_problems(reader: Reader) -> Iterator[str]:
    if reader.schema.roles.id is None:
        return
    if (count := ids.count(reader.loader.connection, reader.snapshot.record.id)) != reader.row_count:
        yield f"minicolumn_ids has {count} ids for {reader.row_count} rows"
    for number, segment in enumerate(reader.segments):
        places = reader.places(number)
        if not np.array_equal(reader.row_numbers(reader.id_keys(places)), places.rows):
            yield f"minicolumn_ids does not lead to the rows of segment {segment.id}"


def _statistics_problems(reader: Reader) -> Iterator[str]:
    statistics = reader.codec.statistics(reader.loader, reader.snapshot.record.id, reader.settings)
    return statistics.problems(reader.segments)
