"""Telling which rows of a snapshot an index holds already, by a 64-bit hash of all their cells."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Flags, Hashes, Integers
from minicolumn.index import cells
from minicolumn.index.codec import Codec
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.store.checksums import checksum

_MOST_TAKEN_BYTES = 2**26


class State(NamedTuple):
    """Any change to an index's rows changes this, since row numbers are never used again. A merge does not."""

    next_row: int
    rows: int

    @classmethod
    def of(cls, reader: Reader) -> "State":
        return cls(reader.settings.next_row, sum(len(segment.live) for segment in reader.segments))


def row_hashes(codec: Codec, table: pa.Table) -> Hashes:
    """Hash rows under the index's column names. A column that is absent counts as one of missing cells."""
    hashes, features = codec.hashes(table), set(codec.schema.features)
    for name in set(table.column_names) - features:
        texts = cells.to_numbers(table[name])
        hashes = hashes + np.nan_to_num(texts).view(np.uint64) * np.uint64(checksum(name) % 2**64 | 1)
    return hashes


class Stored:
    """These are the live rows that a snapshot may repeat, replace or leave out."""

    def __init__(self, reader: Reader, parts: Sequence[Places]) -> None:
        id_column, codec = reader.schema.roles.id, reader.codec
        ids: list[pa.Array] = []

        def tables() -> Iterator[pa.Table]:
            for places in parts:
                for table in _taken(reader, places):
                    ids.extend(table[id_column].chunks if id_column else ())
                    yield table

        hashed = reader.loader.threads.map(lambda table: row_hashes(codec, table), tables())
        hashes = np.concatenate([np.empty(0, np.uint64), *hashed])
        rows = Places.joined(list(parts)).rows
        order = np.argsort(hashes) if id_column else np.lexsort((rows, hashes))
        self.rows, self._hashes = rows[order], hashes[order]
        self._ids, self._order = pa.chunked_array(ids, cells.TEXT), order
        # Rows without ids may be equal, and then each stored one stands for one of the snapshot.
        self._used = None if id_column else np.zeros(len(rows) + 1, np.int64)

    def match(self, hashes: Hashes) -> Integers:
        """Give for each of the snapshot's next rows the place of its equal in `rows`, or -1."""
        order = np.argsort(hashes, kind=None if self._used is None else "stable")
        hashes = hashes[order]
        places = firsts = np.searchsorted(self._hashes, hashes)
        if self._used is not None:
            places = firsts + self._used[firsts] + np.arange(len(hashes)) - np.searchsorted(hashes, hashes)
        found = places < len(self._hashes)
        found[found] = self._hashes[places[found]] == hashes[found]
        if self._used is not None:
            np.add.at(self._used, firsts[found], 1)
        matches = np.empty(len(hashes), np.int64)
        matches[order] = np.where(found, places, -1)
        return matches

    def count_among(self, which: Flags, ids: pa.ChunkedArray) -> int:
        """Tell how many of some `rows` have one of these ids."""
        if not len(self._ids):
            return 0
        return int(pc.sum(pc.is_in(self._ids.take(self._order[which]), ids), min_count=0).as_py())


def _taken(reader: Reader, places: Places) -> Iterator[pa.Table]:
    """Yield stored rows in tables of a bounded size, however long their text is."""
    first, step = (
        0,
        256 if any(reader.schema.roles.keep) or "text" in reader.schema.kinds.values() else places.size,
    )
    while first < places.size:
        yield (table := reader.take(places.pick(slice(first, first + step))))
        first, step = first + step, max(1, step * _MOST_TAKEN_BYTES // max(table.nbytes, 1))


def last_of_each(ids: pa.ChunkedArray) -> Flags:
    """Tell which entries are the last with their id."""
    codes, distinct = cells.to_codes(ids)
    last = np.zeros(len(distinct), np.int64)
    np.maximum.at(last, codes, np.arange(len(codes)))
    return np.asarray(last[codes] == np.arange(len(codes)))
