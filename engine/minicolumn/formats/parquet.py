"""Parquet files."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from minicolumn.formats.arrays import from_strings
from minicolumn.formats.cells import Origin
from minicolumn.formats.names import match_columns, unique_names
from minicolumn.formats.paths import partition_cells
from minicolumn.formats.streams import Stream, reading
from minicolumn.formats.tables import (
    ArrowBlock,
    Block,
    BlockSource,
    Column,
    FileStamp,
    list_columns,
    regrouped,
)

_BLOCK_BYTES = 2**27
_HELD_BYTES = 20 * 2**20
_BATCH_ROWS = 8192  # larger batches decode more slowly and hold more memory


def _open(content: str | bytes) -> pq.ParquetFile:
    file = pa.OSFile(os.fsencode(content)) if isinstance(content, str) else pa.BufferReader(content)
    # Without a buffer size, Arrow holds a whole row group, which may be a gigabyte.
    return pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)


@dataclass
class _RowGroups(Block):
    """Rows that lie in these row groups of a file."""

    stamp: FileStamp
    groups: range
    skip: int
    rows: int

    def columns(self, names: Sequence[str]) -> list[Column]:
        self.stamp.check()
        with reading(self.stamp.name):
            table = _open(self.stamp.path).read_row_groups(self.groups, list(names), use_threads=False)
        return ArrowBlock(table.slice(self.skip, self.rows)).columns(names)


@dataclass
class _Partition(Block):
    """Rows that have the same cell in some further columns."""

    block: Block
    cells: dict[str, str]

    def __post_init__(self) -> None:
        self.rows = self.block.rows

    def columns(self, names: Sequence[str]) -> list[Column]:
        stored = [name for name in names if name not in self.cells]
        columns = dict(zip(stored, self.block.columns(stored), strict=True))
        return [columns.get(name) or (from_strings([self.cells[name]] * self.rows), True) for name in names]


class ParquetSource(BlockSource):
    def __init__(self, stream: Stream, origin: Origin) -> None:
        self._stamp = FileStamp.of(stream.name, stream.path) if stream.path and stream.is_plain else None
        with reading(stream.name):
            self._file = _open(self._stamp.path if self._stamp else stream.read_all())
            stored = self._file.schema_arrow.names
        self.metadata = self._file.schema_arrow.metadata or {}
        self._names = unique_names(stored)
        self._is_renamed = self._names != stored
        # pandas stores a shuffled frame's row numbers under this name.
        columns = [name for name in self._names if not name.startswith("__index_level_")]
        cells = partition_cells(stream.path) if stream.path and b"minicolumn" not in self.metadata else {}
        present = match_columns(columns, cells)
        self._partition = {name: cell for name, cell in cells.items() if name not in present}
        columns += self._partition
        self.list_columns = list_columns(self._names, self._file.schema_arrow)
        super().__init__(origin, columns, self._file.metadata.num_rows, named=True, path=stream.path)

    def blocks(self, rows: int, start: int) -> Iterator[Block]:
        for block in self._stored_blocks(rows, start):
            yield _Partition(block, self._partition) if self._partition else block

    def _stored_blocks(self, rows: int, start: int) -> Iterator[Block]:
        if self._stamp:
            self._stamp.check()
        metadata = self._file.metadata
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        firsts = [0, *accumulate(group.num_rows for group in groups)]
        if start >= firsts[-1]:
            return
        size = max(1, sum(group.total_byte_size for group in groups))
        rows = max(1, min(rows, _BLOCK_BYTES * firsts[-1] // size))
        if self._stamp and not self._is_renamed and all(group.num_rows <= rows for group in groups):
            for first in range(start, firsts[-1], rows):
                stop = min(first + rows, firsts[-1])
                span = range(bisect_right(firsts, first) - 1, bisect_left(firsts, stop))
                yield _RowGroups(self._stamp, span, first - firsts[span.start], stop - first)
            return
        # A row group can only be decoded from its start, so large ones are read here, in order. The decoder
        # holds a few pages of every column, and the chunks in flight hold their rows, so those are smaller.
        rows = max(1, min(rows, _HELD_BYTES * firsts[-1] // size))
        span = range(bisect_right(firsts, start) - 1, len(groups))
        batches = self._file.iter_batches(min(rows, _BATCH_ROWS), span, use_threads=False)
        for table in regrouped(batches, rows, start - firsts[span.start]):
            if self._stamp:
                self._stamp.check()
            pa.default_memory_pool().release_unused()
            yield ArrowBlock(table.rename_columns(self._names))
