"""Sources whose records are counted, not cut from text: tables in memory, arrays and .npy files."""

import os
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from tokenize import TokenError
from types import MappingProxyType
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.formats.arrays import (
    EXACT_INTEGERS,
    Column,
    from_matrix,
    from_numpy,
    is_list,
    magnitude,
    to_matrix,
)
from minicolumn.formats.base import CHUNK_BYTES, NUMERIC, Omitted, Position, Wants
from minicolumn.formats.cells import Cells, Chunk, LeftOut, Origin
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.names import unique_names
from minicolumn.formats.paths import fingerprint
from minicolumn.formats.source import Source
from minicolumn.formats.streams import changed_while_read, reading
from minicolumn.formats.typed_columns import decoded, plain_column
from minicolumn.formats.value_text import value_text

SAMPLE_ROWS = 200
_FEW_ROWS = 4096
_WIDE_NUMBERS = (pa.int64().id, pa.float64().id)


class Block(NamedTuple):
    """Consecutive rows, and the function that gives their wanted columns. A chunk pickles it."""

    rows: int
    columns: Callable[[Wants], dict[str, Column]]


def arrow_columns(table: pa.Table, untyped: Collection[str], wants: Wants) -> dict[str, Column]:
    """Give columns of an Arrow table. A short one's numbers are checked together, since each column costs time."""
    columns = {}
    plain = [field.name for field in table.schema if field.type.id in _WIDE_NUMBERS and not field.metadata]
    if 0 < len(table) <= _FEW_ROWS and (numeric := [name for name in plain if wants.get(name) in NUMERIC]):
        values = to_matrix(table.select(numeric))
        for name, row, is_exact in zip(numeric, values, magnitude(values) < EXACT_INTEGERS, strict=True):
            if is_exact:
                columns[name] = Column(pa.array(row), checked=True)
    return {
        name: columns.get(name) or plain_column(table.field(name), table[name], name in untyped)
        for name in wants
    }


def array_columns(array: NDArray[Any], places: Mapping[str, int], wants: Wants) -> dict[str, Column]:
    """Give columns of a two-dimensional or structured NumPy array."""
    if fields := array.dtype.names:
        return {name: from_numpy(array[fields[places[name]]]) for name in wants}
    numeric = [name for name, want in wants.items() if want in NUMERIC]
    columns = dict(zip(numeric, from_matrix(array, [places[name] for name in numeric]), strict=True))
    return {name: columns.get(name) or from_numpy(array[:, places[name]]) for name in wants}


@dataclass(frozen=True)
class FileStamp:
    """Tells whether a file is still the one that was opened."""

    name: str
    path: str
    state: tuple[int, int, int]

    @classmethod
    def of(cls, name: str, path: str) -> "FileStamp":
        with reading(name):
            status = os.stat(path)
        return cls(name, path, (status.st_size, status.st_mtime_ns, status.st_ino))

    def check(self) -> None:
        if self.state[:2] != FileStamp.of(self.name, self.path).state[:2]:  # a worker may see another inode
            raise changed_while_read(self.name)


@dataclass
class BlockChunk(Chunk):
    origin: Origin
    block: Block
    end: Position
    fraction: float | None
    left_out: LeftOut
    omitted: Omitted

    def load(self, wants: Wants, conventions: Conventions) -> Cells:
        columns = self.block.columns(wants)
        arrays = [column.array for column in columns.values()]

        def place(row: int) -> tuple[int, str]:
            text = ",".join(value_text(array[row].as_py()) or "" for array in arrays)
            return self.end.offset - self.block.rows + row + 1, text

        return Cells(self.block.rows, columns, place, self.left_out, dict(self.omitted))


class BlockSource(Source):
    """A source that is cut by counting rows. A file of this kind continues only if it is unchanged."""

    left_out = LeftOut()  # of the text that the rows were gathered from
    omitted: Omitted = MappingProxyType({})

    @abstractmethod
    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]: ...

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.path) if self.path else ""

    def continues(self, position: Position) -> bool:
        return self.path is not None and (not position.offset or position.digest == self.digest)

    def chunks(
        self, rows: int, start: Position | None = None, most_bytes: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        offset = start.offset if start else 0
        rows = max(1, min(rows, most_bytes // (8 * len(self.columns) or 1)))
        with reading(self.name):
            for block in self.blocks(rows, offset, most_bytes):
                left_out = LeftOut() if offset else self.left_out
                omitted = {name: flags[offset : offset + block.rows] for name, flags in self.omitted.items()}
                offset += block.rows
                fraction = offset / self.rows if self.rows else None
                yield BlockChunk(
                    self.origin, block, Position(offset, offset, self.digest), fraction, left_out, omitted
                )


def holds_lists(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return is_list(kind) or isinstance(kind, pa.ListViewType | pa.LargeListViewType)


def unpacked_bytes(array: pa.Array) -> int:
    """Estimate the size of an array once each row has its own copy of a repeated value."""
    kind = array.type
    if isinstance(kind, pa.DictionaryType) and not pa.types.is_primitive(kind.value_type):
        words = decoded(array.dictionary)
        if pa.types.is_string(words.type) or pa.types.is_binary(words.type):
            return int(pc.binary_length(words).take(array.indices).sum().as_py() or 0)
    if isinstance(kind, pa.RunEndEncodedType):
        return int(array.values.nbytes * len(array) // max(len(array.values), 1))
    return int(array.nbytes)


class TableSource(BlockSource):
    """An Arrow table or a stream of batches. The text in its `untyped` columns may stand for numbers or dates."""

    def __init__(
        self,
        origin: Origin,
        content: pa.Table | pa.RecordBatchReader,
        *,
        named: bool = True,
        untyped: Collection[str] = (),
    ) -> None:
        names = unique_names(content.schema.names)
        super().__init__(origin, names, len(content) if isinstance(content, pa.Table) else None, named=named)
        self._content, self._names, self._untyped = content, names, untyped
        self._peeked: list[pa.RecordBatch] = []
        kinds = content.schema.types
        # Only these can take more than eight bytes a cell.
        self._long_places = [place for place, kind in enumerate(kinds) if not pa.types.is_primitive(kind)]
        self.list_columns = [names[place] for place in self._long_places if holds_lists(kinds[place])]

    @classmethod
    def of(cls, origin: Origin, columns: Mapping[str, Column], *, named: bool) -> "TableSource":
        content = pa.Table.from_arrays([column.array for column in columns.values()], list(columns))
        return cls(origin, content, named=named, untyped={name for name in columns if columns[name].untyped})

    def first_cells(self, name: str) -> pa.Array:
        table = self._content
        if self.rows is None:
            self._peeked = self._peeked or list(islice(filter(len, table), 1))
            table = pa.Table.from_batches(self._peeked, table.schema)
        place = self._names.index(name)
        return plain_column(table.field(place), table[place].slice(0, SAMPLE_ROWS)).array

    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]:
        tables = self._gathered(rows, most_bytes) if self.rows is None else [self._content.slice(start)]
        if self.rows == 0 and self.left_out.bad:  # an empty block still has to report them
            yield self._block(self._content)
        for table in tables:
            while len(table):
                part = table.slice(0, rows)
                while len(part) > 1 and (size := self._size(part)) > most_bytes:
                    part = part.slice(0, max(1, int(0.9 * len(part) * most_bytes / size)))
                table = table.slice(len(part))
                yield self._block(part)

    def _block(self, table: pa.Table) -> Block:
        return Block(len(table), partial(arrow_columns, table.rename_columns(self._names), self._untyped))

    def _size(self, table: pa.Table) -> int:
        return sum(unpacked_bytes(part) for place in self._long_places for part in table[place].chunks)

    def _gathered(self, rows: int, most_bytes: int) -> Iterator[pa.Table]:
        """Join a stream's batches until they fill a chunk."""
        held, count, size = [], 0, 0
        for batch in chain(self._peeked, self._content):
            while len(batch):
                held.append(batch.slice(0, rows - count))
                batch, count, size = batch.slice(len(held[-1])), count + len(held[-1]), size + held[-1].nbytes
                if count == rows or size >= most_bytes:
                    yield pa.Table.from_batches(held)
                    held, count, size = [], 0, 0
        if held:
            yield pa.Table.from_batches(held)


def load_npy(name: str, file: str | IO[bytes]) -> NDArray[Any]:
    try:
        with reading(name):
            array: NDArray[Any] = np.load(file, "r" if isinstance(file, str) else None, allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(
            f"{name} is not a whole .npy file of numbers or text ({error}). Save it again."
        ) from None
    return array


def _npy_columns(stamp: FileStamp, rows: slice, places: Mapping[str, int], wants: Wants) -> dict[str, Column]:
    """Give columns of some rows of a .npy file, which is mapped only while they are read."""
    stamp.check()
    array = load_npy(stamp.name, stamp.path)
    array = array.reshape(-1) if array.dtype.names else np.atleast_2d(array)
    return array_columns(np.asarray(array[rows]), places, wants)


class ArraySource(BlockSource):
    """A two-dimensional or structured array. With a path, it is that file's memory map."""

    def __init__(self, origin: Origin, array: NDArray[Any], columns: Sequence[str], *, named: bool) -> None:
        super().__init__(origin, columns, len(array), named=named)
        self._array, self._places = array, {name: place for place, name in enumerate(columns)}
        self._stamp = (
            FileStamp.of(self.name, self.path) if self.path and isinstance(array, np.memmap) else None
        )
        self.list_columns = [name for name in array.dtype.names or () if array.dtype[name].shape]

    def first_cells(self, name: str) -> pa.Array:
        return from_numpy(self._array[name][:1]).array

    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]:
        rows = max(1, min(rows, most_bytes // max(self._array[:1].nbytes, 1)))
        for first in range(start, len(self._array), rows):
            part = self._array[span := slice(first, first + rows)]
            if self._stamp:
                yield Block(len(part), partial(_npy_columns, self._stamp, span, self._places))
            else:
                yield Block(len(part), partial(array_columns, part, self._places))
