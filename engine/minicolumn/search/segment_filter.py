"""Judges a condition on one segment, and reads no more of it than that takes.

Each test starts as "perhaps" for every row. What is known grows in steps, from the cheapest source to the dearest,
until every row is settled: the segment's box; the ids, labels and kept cells; the postings, whose buckets settle all
rows but those in a bucket that a value cuts through; and last the values of the rows that are left.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from minicolumn.arrays import Flags, Integers
from minicolumn.conditions.criteria import FALSE, TRUE, UNKNOWN, OneOf, Verdicts
from minicolumn.conditions.logic import ColumnTest, Condition
from minicolumn.index import cells
from minicolumn.index.loader import Loader, NotCachedError
from minicolumn.index.reader import Reader
from minicolumn.store.segments import Postings, Segment

_FEW_ROWS = 16  # whose values are quicker to read than the postings
_MOST_HASHED = 256  # texts; more would cut through nearly every bucket


class SegmentFilter:
    """What is known so far of which rows of a segment pass each test of a condition."""

    def __init__(self, reader: Reader, segment: Segment, condition: Condition) -> None:
        self._reader, self._segment, self._condition = reader, segment, condition
        self._schema = reader.schema
        # By the identity of each test, since hashing a long list of values would take longer than the test.
        self._known: dict[int, Verdicts] = {id(test): np.full(1, UNKNOWN) for test in condition.tests()}

    def flags(self) -> Flags:
        """Tell for each position whether its row meets the condition, be it live or not."""
        steps = (
            self._use_box,
            self._use_carried,
            self._use_cached_values,
            self._use_postings,
            self._use_values,
        )
        for step in steps:
            if not (self._verdicts() == UNKNOWN).any():
                break
            step()
        return np.full(self._segment.row_count, self._verdicts() == TRUE)

    def _verdicts(self) -> Verdicts:
        return self._condition.combine(lambda test: self._known[id(test)])

    def _open_tests(self) -> list[ColumnTest]:
        return [test for test in self._condition.tests() if (self._known[id(test)] == UNKNOWN).any()]

    def _open_positions(self) -> Integers:
        return np.flatnonzero(np.broadcast_to(self._verdicts() == UNKNOWN, self._segment.row_count))

    def _use_box(self) -> None:
        if (box := self._segment.meta.box) is None:
            return
        for test, numeric in self._on_stored_numbers():
            low, high = box[:, [self._reader.codec.numbers[test.column or ""]]]
            if np.isnan(low[0]):  # all cells are missing
                self._known[id(test)] = np.full(1, test.on_missing)
            elif np.isfinite(low[0]):  # none is
                self._known[id(test)] = numeric.on_ranges(low, high)

    def _use_carried(self) -> None:
        schema, segment = self._schema, self._segment
        for test in self._open_tests():
            if test.column is None:
                rows = self._reader.loader.numbering(segment).rows + segment.first_row
                self._known[id(test)] = test.on_numbers(rows.astype(np.float64))
            elif test.column in schema.carried:
                several = schema.several_labels and test.column == schema.roles.label
                pages = self._reader.pages(segment, test.column)
                self._known[id(test)] = np.concatenate([test.on_column(page, several) for page in pages])

    def _use_cached_values(self) -> None:
        loader = self._reader.loader
        with suppress(NotCachedError):
            self._decode(Loader(loader.cache, loader.threads, None), self._open_tests())

    def _use_postings(self) -> None:
        tests = list(self._on_stored_numbers())
        if tests and len(self._open_positions()) > _FEW_ROWS:
            postings = self._reader.loader.postings(self._segment)
            for test, numeric in tests:
                self._known[id(test)] = self._by_bucket(postings, numeric)

    def _use_values(self) -> None:
        self._decode(self._reader.loader, self._open_tests())

    def _decode(self, loader: Loader, tests: Sequence[ColumnTest]) -> None:
        """Settle tests of features for the rows that are still open."""
        segment, positions = self._segment, self._open_positions()
        names = list(dict.fromkeys(test.column or "" for test in tests))
        distinct = self._reader.loader.numbering(segment).distinct(positions)
        columns = dict(zip(names, self._reader.codec.decode(loader, segment, distinct, names), strict=True))
        for test in tests:
            verdicts = np.full(segment.row_count, self._known[id(test)])
            verdicts[positions] = test.on_column(columns[test.column or ""])
            self._known[id(test)] = verdicts

    def _on_stored_numbers(self) -> Iterator[tuple[ColumnTest, ColumnTest]]:
        """Pair open tests of features with their forms for boxes and buckets, which hold text as hashes."""
        for test in self._open_tests():
            kind, criterion = self._schema.kinds.get(test.column or ""), test.criterion
            if kind == "number":
                yield test, test
            elif kind == "text" and isinstance(criterion, OneOf):
                if criterion.amounts or len(criterion.texts) > _MOST_HASHED:
                    continue
                hashes = cells.to_numbers(pa.array(criterion.texts, cells.TEXT))
                yield test, replace(test, criterion=OneOf(tuple(map(repr, hashes.tolist()))))

    def _by_bucket(self, postings: Postings, test: ColumnTest) -> Verdicts:
        chosen = np.flatnonzero(postings.buckets["feature"] == self._reader.codec.numbers[test.column or ""])
        of_buckets = test.on_ranges(postings.buckets["low"][chosen], postings.buckets["high"][chosen])
        verdicts = np.full(self._segment.row_count, test.on_missing)  # a missing cell is in no bucket
        for verdict in {FALSE, UNKNOWN, TRUE} - {test.on_missing}:
            ends = ((postings.starts[n], postings.starts[n + 1]) for n in chosen[of_buckets == verdict])
            bitmaps = [BitMap.deserialize(postings.bitmaps[start:end].tobytes()) for start, end in ends]
            verdicts[np.asarray(BitMap().union(*bitmaps).to_array())] = verdict
        return verdicts
