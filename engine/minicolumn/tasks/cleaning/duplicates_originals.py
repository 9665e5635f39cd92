"""Setting aside the stored rows that are identical to an earlier one, so that a crowd costs one search."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Hashes, Integers, Reals
from minicolumn.conditions.criteria import OneOf, Verdicts, verdicts_of
from minicolumn.conditions.logic import ColumnTest, Condition
from minicolumn.index.reader import Reader
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.rows import columns_of


@dataclass(frozen=True)
class Originals:
    """Tells the first of each set of identical rows, its original, from the others, its copies."""

    searcher: Searcher  # finds only originals
    copies: Integers  # their row numbers
    copied: Integers  # for each copy, that of its original

    @classmethod
    def of(cls, searcher: Searcher, compared: list[str]) -> "Originals":
        """Compare the rows that a searcher can find, by a 64-bit hash of these features."""
        reader = searcher.reader
        row_parts, hash_parts = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
        for places in findable.in_stored_order(searcher, findable.rows_at_once(reader)):
            row_parts.append(places.rows)
            hash_parts.append(hashes_of(reader, reader.take(places, compared)))
        hashes = np.concatenate(hash_parts)
        order = np.argsort(hashes)
        rows, hashes = np.concatenate(row_parts)[order], hashes[order]
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))[: len(rows)]
        firsts = np.repeat(np.minimum.reduceat(rows, starts), np.diff(starts, append=len(rows)))
        copies = rows[rows != firsts]
        if len(copies):
            searcher = searcher.among(ColumnTest(None, _RowNumbers.of(copies), negated=True))
        return cls(searcher, copies, firsts[rows != firsts])


def hashes_of(reader: Reader, table: pa.Table) -> Hashes:
    """Give a hash of each row of a table that has some of the features."""
    blanks = dict.fromkeys(reader.schema.features, pa.nulls(len(table)))
    return reader.codec.hashes(pa.table(blanks | columns_of(table)))


def only_rows(rows: Integers) -> Condition:
    """Give the condition that a row has one of these numbers."""
    return ColumnTest(None, _RowNumbers.of(rows))


@dataclass(frozen=True)
class _RowNumbers(OneOf):
    """Asks whether a row's number is one of very many, which would take long to spell out."""

    bits: bytes = b""  # one for each row number, and at least one more that is not set

    @classmethod
    def of(cls, rows: Integers) -> "_RowNumbers":
        flags = np.zeros(rows.max(initial=0) + 2, bool)
        flags[rows] = True
        return cls((), bits=np.packbits(flags).tobytes())

    def on_ranges(self, lows: Reals, highs: Reals) -> Verdicts:
        """Judge row numbers. These are always known exactly, so their bounds are equal."""
        rows = np.minimum(lows.astype(np.int64), 8 * len(self.bits) - 1)
        return verdicts_of(np.frombuffer(self.bits, np.uint8)[rows // 8] & (128 >> rows % 8) != 0)
