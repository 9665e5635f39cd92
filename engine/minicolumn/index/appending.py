"""Collecting the new rows of a transaction, so that as many as memory allows are put in order together."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.index.budget import is_full_run, run_bytes
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Settings
from minicolumn.index.tables import narrowed
from minicolumn.index.writer import Writer


class Appender:
    """Gives new rows their numbers at once, and stores them when there are enough, or at `flush`."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self.reader = writer, writer.reader
        self._tables: list[pa.Table] = []
        self._keys: list[bytes] = []
        self._rows = self._size = 0

    @property
    def settings(self) -> Settings:
        return self.reader.settings

    def update(self, settings: Settings) -> None:
        self._writer.update(settings)

    def add(self, table: pa.Table, keys: list[bytes] | None) -> range:
        """Take rows that `Codec.normalised` gave, with their ids if the index has an id column."""
        first = self.settings.next_row + self._rows
        self._tables.append(table)
        self._keys += keys or ()
        self._rows += len(table)
        self._size += table.get_total_buffer_size()
        if is_full_run(self.reader.codec, self._rows, self._size, self.reader.loader.cache.budget):
            self.flush()
        return range(first, first + len(table))

    def reader_of(self, keys: Iterable[bytes]) -> Reader:
        """Give a reader that sees the rows with these ids, even if they were only collected so far."""
        return self.reader if set(keys).isdisjoint(self._keys) else self.flush().reader

    def flush(self) -> Writer:
        """Store the collected rows, and give the writer, which then sees them."""
        tables, keys, count = self._tables, self._keys, self._rows
        self._tables, self._keys, self._rows, self._size = [], [], 0, 0
        if tables:
            older, numbers = self._taken_along(count, tables[0].schema)
            rows = np.concatenate([numbers - self.settings.next_row, np.arange(count)]) if older else None
            self._writer.append(self._writer.build(older + tables, rows), keys or None)
        return self._writer

    def _taken_along(self, count: int, types: pa.Schema) -> tuple[list[pa.Table], Integers]:
        """Take out the newest runs if they are small beside the new rows, and give their rows and numbers.

        Such a run, like the first commit of an ingest, would otherwise cost every search a descent of its own.
        """
        reader, stored = self.reader, self.reader.segments
        first, rows, size = len(stored), 0, 0.0
        is_large = reader.codec.orders_rows and count >= reader.codec.capacity
        for number in reversed(range(len(stored) if is_large else 0)):
            rows, size = rows + len(stored[number].live), size + (stored[number].live_bytes or math.inf)
            if 4 * rows > count or size > run_bytes(reader.loader.cache.budget) / 2:
                break
            if all(other.meta.run != stored[number].meta.run for other in stored[:number]):
                first = number
        places = Places.joined([reader.places(number) for number in range(first, len(stored))]).in_row_order()
        if not places.size:
            return [], places.rows
        table = narrowed(reader.take(places), types)
        self._writer.retire(places)
        return [table], places.rows
