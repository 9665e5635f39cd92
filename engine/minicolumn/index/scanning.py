"""Reading many stored rows in the order of their numbers, in bounded memory.

A segment's rows have numbers from all over its run. So the numbers are taken in windows, and each window reads
all segments that reach into it. A run that fits the memory is one window.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers
from minicolumn.index.reader import Reader
from minicolumn.index.tables import joined_tables
from minicolumn.store.segments import Segment

Packed = NDArray[np.uint8]  # a bit for each position

_TABLE_BYTES = 2**25  # merging and writing a table takes several times its size


def in_row_order(
    reader: Reader, wanted: Callable[[Segment], Flags], most_bytes: int
) -> Iterator[tuple[pa.Table, float]]:
    """Yield the rows at the `wanted` positions of all segments, each table with the share that is then done."""
    for numbers in _overlapping(reader.segments):
        positions = {number: np.packbits(wanted(reader.segments[number])) for number in numbers}
        for first, end in _windows(reader, positions, most_bytes):
            # No name holds a window's rows, so that they are freed before the next is read.
            parts = (_within(reader, number, positions[number], first, end) for number in numbers)
            for table, last in _merged(list(filter(None, parts)), min(_TABLE_BYTES, most_bytes // 8)):
                yield table, (last + 1) / reader.settings.next_row


def _overlapping(stored: list[Segment]) -> Iterator[range]:
    """Yield the places of segments whose row numbers overlap each other, and no other segment's."""
    first, last_row = 0, -1
    for number, segment in enumerate(stored):
        if number and segment.first_row > last_row:
            yield range(first, number)
            first = number
        last_row = max(last_row, segment.last_row)
    if stored:
        yield range(first, len(stored))


def _positions(reader: Reader, number: int, packed: Packed) -> Integers:
    return np.flatnonzero(np.unpackbits(packed, count=reader.segments[number].row_count))


def _windows(reader: Reader, positions: dict[int, Packed], most_bytes: int) -> list[tuple[int, int]]:
    """Cut the numbers of the wanted rows into ranges of about equally many."""
    size, sample = 0.0, [np.empty(0, np.int64)]
    for number, packed in positions.items():
        segment, wanted = reader.segments[number], _positions(reader, number, packed)
        size += reader.size_of(segment) * len(wanted) / segment.row_count if len(wanted) else 0
        sample.append(reader.places(number, wanted[::61]).rows if len(wanted) else wanted)
    rows, count = np.sort(np.concatenate(sample)), math.ceil(size / most_bytes)
    edges = [
        0,
        *np.unique(rows[np.arange(1, count) * len(rows) // max(count, 1)]).tolist(),
        reader.settings.next_row,
    ]
    return list(pairwise(edges))


def _within(
    reader: Reader, number: int, packed: Packed, first: int, end: int
) -> tuple[Integers, pa.Table] | None:
    segment = reader.segments[number]
    if segment.last_row < first or end <= segment.first_row or not packed.any():
        return None
    places = reader.places(number, _positions(reader, number, packed))
    places = places.pick((first <= places.rows) & (places.rows < end)).in_row_order()
    return (places.rows, reader.take(places)) if places.size else None


def _merged(parts: list[tuple[Integers, pa.Table]], table_bytes: int) -> Iterator[tuple[pa.Table, int]]:
    """Merge tables that are each in row order, into smaller ones. Each comes with the number of its last row."""
    if not parts:
        return
    rows = np.sort(np.concatenate([numbers for numbers, _ in parts]))
    step = max(len(rows) * table_bytes // max(sum(table.nbytes for _, table in parts), 1), 1)
    for start in range(0, len(rows), step):
        first, last = rows[start], rows[min(start + step, len(rows)) - 1]
        slices = [(part, slice(*np.searchsorted(part[0], [first, last + 1]))) for part in parts]
        table = joined_tables([table[own] for (_, table), own in slices])
        if len(parts) > 1:
            table = table.take(
                np.argsort(np.concatenate([numbers[own] for (numbers, _), own in slices]), kind="stable")
            )
        yield table, int(last)
