"""Collecting the new rows of a transaction, so that as many as memory allows are put in order together."""

import pyarrow as pa

from minicolumn.index.building import build_all
from minicolumn.index.codec import Codec
from minicolumn.index.settings import Settings
from minicolumn.index.writer import Writer

_FEWEST_RUN_BYTES, _MOST_RUN_BYTES = 2**24, 3 * 2**26
_ID_BYTES = 200  # that Python takes for an id on its way into the table of ids


def run_bytes(budget: int) -> int:
    """Tell how many bytes of rows are put in order together under a memory budget."""
    return min(max(budget // 4, _FEWEST_RUN_BYTES), _MOST_RUN_BYTES)


def is_full_run(codec: Codec, rows: int, size: int, budget: int) -> bool:
    """Tell whether a table of so many rows and bytes is as much as should be put in order together."""
    size += rows * (32 if codec.schema.roles.id is None else _ID_BYTES)
    return rows >= codec.run_rows or size >= run_bytes(budget)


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

    def flush(self) -> Writer:
        """Store the collected rows, and give the writer, which then sees them."""
        tables, keys, reader = self._tables, self._keys, self.reader
        self._tables, self._keys, self._rows, self._size = [], [], 0, 0
        if tables:
            self._writer.append(build_all(reader.codec, tables, reader.loader.threads.map), keys or None)
        return self._writer
