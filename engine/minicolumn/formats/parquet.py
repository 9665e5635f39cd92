"""Parquet files. A chunk names rows of the file, and whoever reads the chunk decodes them."""

import functools
import os
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from minicolumn.errors import LimitError, Option
from minicolumn.formats.arrays import Column, is_list, to_numpy
from minicolumn.formats.base import Wants
from minicolumn.formats.cells import Origin
from minicolumn.formats.names import check_width, match_columns, unique_names
from minicolumn.formats.paths import partition_cells
from minicolumn.formats.streams import Stream, reading
from minicolumn.formats.tables import SAMPLE_ROWS, Block, BlockSource, FileStamp, arrow_columns, holds_lists
from minicolumn.formats.typed_columns import decoded
from minicolumn.limits import MOST_CELL_BYTES, MOST_ELEMENTS, MOST_LINE_BYTES

_BATCH_ROWS = 8192  # larger batches decode more slowly and hold more memory
_SHORT_TEXT = 256  # bytes; repeated cells up to this size need not be counted
_WINDOW = 64  # rows, over which the size of long repeated cells is averaged
Content: TypeAlias = FileStamp | pa.Buffer  # a file, or the bytes of one that was packed or piped


@functools.lru_cache(maxsize=2)
def _footer(stamp: FileStamp) -> pq.FileMetaData:
    return pq.read_metadata(pa.OSFile(os.fsencode(stamp.path)))


def _open(content: Content, as_dictionaries: Sequence[str] | None = None) -> pq.ParquetFile:
    is_file = isinstance(content, FileStamp)
    return pq.ParquetFile(
        pa.OSFile(os.fsencode(content.path)) if is_file else pa.BufferReader(content),
        metadata=_footer(content) if is_file else None,
        read_dictionary=as_dictionaries,
        buffer_size=2**16,  # without it, Arrow holds a whole row group, which may be a gigabyte
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's dates wrap round after 2262
    )


class _Span(NamedTuple):
    """Some rows of a row group."""

    group: int
    rows: range
    is_last: bool


class _Decoder:
    """Decodes one row group from its start, which is the only way that Arrow can."""

    def __init__(self, content: Content, group: int, names: Sequence[str] | None, batch_rows: int) -> None:
        self._batches = _open(content).iter_batches(batch_rows, [group], names, use_threads=False)
        self._batch: pa.RecordBatch = ()
        self._done = 0  # rows before that batch

    def read(self, rows: range) -> list[pa.RecordBatch]:
        parts = []
        while True:
            first = max(rows.start - self._done, 0)
            if first < len(self._batch):
                parts.append(self._batch.slice(first, rows.stop - self._done - first))
            if self._done + len(self._batch) >= rows.stop:
                return parts
            self._done, self._batch = self._done + len(self._batch), next(self._batches, None)
            if self._batch is None:
                raise OSError("it has fewer rows than its footer says")


class _Paused(NamedTuple):
    key: object
    row: int
    decoder: Future[_Decoder | None]  # is set once it has got to that row


class _Relay:
    """Hands a decoder from each chunk to the next, so that a process decodes a large row group only once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._paused: deque[_Paused] = deque(maxlen=4)

    def read(
        self, content: Content, span: _Span, names: Sequence[str] | None, batch_rows: int
    ) -> list[pa.RecordBatch]:
        key = content if isinstance(content, FileStamp) else content.address, span.group, names
        mine = _Paused(key, span.rows.stop, Future())
        with self._lock:
            usable = (
                paused for paused in self._paused if paused.key == key and paused.row <= span.rows.start
            )
            if before := max(usable, key=lambda paused: paused.row, default=None):
                self._paused.remove(before)
            if not span.is_last:
                self._paused.append(mine)
        handed_on = None
        try:
            decoder = (before and before.decoder.result()) or _Decoder(content, span.group, names, batch_rows)
            batches, handed_on = decoder.read(span.rows), decoder
            return batches
        finally:
            mine.decoder.set_result(handed_on)


_RELAY = _Relay()
os.register_at_fork(after_in_child=_RELAY.__init__)  # type: ignore[misc]


@dataclass
class _Rows:
    name: str
    content: Content
    spans: list[_Span]
    renamed: list[str] | None  # every column's name, if the file's own are not unique
    partition: Mapping[str, str]  # further columns, with the one cell that all their rows have
    oversized: frozenset[str]  # columns whose cells are past the limits, as the footer shows

    def columns(self, wants: Wants) -> dict[str, Column]:
        stored = {name: want for name, want in wants.items() if name not in self.partition}
        for name in self.oversized.intersection(stored):
            limits = f"the limit of {MOST_CELL_BYTES:,} bytes or {MOST_ELEMENTS:,} elements"
            raise LimitError(
                f"{self.name}, column {name!r}: the cells are past {limits}. Use ",
                Option("ignore", name),
                ".",
            )
        if isinstance(self.content, FileStamp):
            self.content.check()
        count, names = sum(len(span.rows) for span in self.spans), None if self.renamed else list(stored)
        columns = {
            name: Column(pa.repeat(cell, count), untyped=True)
            for name, cell in self.partition.items()
            if name in wants
        }
        if stored:
            with reading(self.name):
                parts = [
                    _RELAY.read(self.content, span, names, min(count, _BATCH_ROWS)) for span in self.spans
                ]
            table = pa.Table.from_batches(chain.from_iterable(parts))
            columns |= arrow_columns(
                table.rename_columns(self.renamed) if self.renamed else table, (), stored
            )
        return {name: columns[name] for name in wants}


class ParquetSource(BlockSource):
    def __init__(self, stream: Stream, origin: Origin) -> None:
        self._content = (
            FileStamp.of(stream.name, stream.path)
            if stream.path and stream.is_plain
            else pa.py_buffer(stream.read_all())
        )
        with reading(stream.name):
            file = _open(self._content)
            self._footer = file.metadata
            check_width(stream.name, self._footer.num_columns)
            schema = file.schema_arrow
        self.metadata = schema.metadata or {}
        self._stored = dict(zip(unique_names(schema.names), schema, strict=True))
        # pandas stores a shuffled frame's row numbers under this name.
        columns = [name for name in self._stored if not name.startswith("__index_level_")]
        cells = partition_cells(stream.path) if stream.path and b"minicolumn" not in self.metadata else {}
        present = match_columns(columns, cells)
        self._partition = {name: cell for name, cell in cells.items() if name not in present}
        self._renamed = None if list(self._stored) == schema.names else list(self._stored)
        self.list_columns = [name for name in columns if holds_lists(self._stored[name].type)]
        super().__init__(origin, [*columns, *self._partition], self._footer.num_rows, named=True)

    def first_cells(self, name: str) -> pa.Array:
        with reading(self.name):
            block = next(self.blocks(SAMPLE_ROWS, 0, 2**22), None)
        if block is None:
            return decoded(pa.nulls(0, self._stored[name].type))
        return block.columns({name: "verbatim"})[name].array

    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]:
        spans: list[_Span] = []
        count, size, oversized = 0, 0.0, frozenset[str]()

        def block() -> Block:
            taken = _Rows(self.name, self._content, spans, self._renamed, self._partition, oversized)
            return Block(count, taken.columns)

        for group in range(self._footer.num_row_groups):
            length = self._footer.row_group(group).num_rows
            first, start = min(start, length), max(0, start - length)
            row_bytes, too_long = self._measure(group) if first < length else (1.0, frozenset[str]())
            while first < length:
                taken = min(length - first, rows - count, max(1, int((most_bytes - size) / row_bytes)))
                spans.append(_Span(group, range(first, first + taken), first + taken == length))
                first, count, size = first + taken, count + taken, size + taken * row_bytes
                oversized |= too_long
                if count == rows or size + row_bytes > most_bytes:
                    yield block()
                    spans, count, size, oversized = [], 0, 0.0, frozenset()
        if spans:
            yield block()

    def _measure(self, number: int) -> tuple[float, frozenset[str]]:
        """Estimate the unpacked bytes of a row in a row group, and name the columns that are past the limits."""
        if isinstance(self._content, FileStamp):
            self._content.check()
        group = self._footer.row_group(number)
        size, oversized = 1.0, set()
        for column in map(group.column, range(group.num_columns)):
            path, unpacked, count = column.path_in_schema, column.total_uncompressed_size, column.num_values
            is_over = unpacked > MOST_LINE_BYTES * count or count > MOST_ELEMENTS * group.num_rows
            may_repeat = column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page
            repeated = 0.0
            if may_repeat and not is_over and unpacked > _SHORT_TEXT:
                repeated = self._repeated_bytes(number, path, unpacked // group.num_rows)
            # A few long cells are left to be refused one by one, so that their rows can be set aside.
            if is_over or (repeated > MOST_CELL_BYTES and group.num_rows >= _WINDOW):
                oversized.add(path if path in self._stored else path.partition(".")[0])
            else:
                size += (max(unpacked, 8 * count) + repeated * count) / group.num_rows
        return size, frozenset(oversized)

    def _repeated_bytes(self, group: int, path: str, stored_bytes: int) -> float:
        """Give the bytes that a cell takes from a dictionary, which the footer counts once for all rows."""
        file, densest = _open(self._content, [path]), 0.0
        # The first row brings the whole dictionary. Rows are counted only where that has long cells.
        for rows in (1, max(_WINDOW, min(_BATCH_ROWS * 8, 2**24 // (stored_bytes + 1)))):
            for batch in file.iter_batches(rows, [group], [path], use_threads=False):
                cells = batch[0].flatten(recursive=True) if is_list(batch[0].type) else batch[0]
                if not pa.types.is_dictionary(cells.type):
                    return 0
                sizes = pc.binary_length(cells.dictionary)
                if rows == 1:
                    longest = pc.max(sizes).as_py()
                    if longest is not None and longest <= max(_SHORT_TEXT, 4 * stored_bytes):
                        # One long cell is no reason to refuse all.
                        return float(min(longest, MOST_CELL_BYTES))
                    break
                each = to_numpy(sizes.take(cells.indices).fill_null(0)).astype(np.int64)
                densest = max(
                    densest, np.add.reduceat(each, range(0, len(each), _WINDOW)).max(initial=0) / _WINDOW
                )
        return densest
