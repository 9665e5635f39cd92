"""Sources whose records are counted, not cut from text: tables in memory, .npy files and Arrow streams."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.formats.arrays import EXACT_INTEGERS, from_matrix, from_vector, is_list, spell, whole
from minicolumn.formats.base import CHUNK_BYTES, Chunk, Position, Want
from minicolumn.formats.cells import BadRecord, CellChunk, Cells, CellSource, Origin
from minicolumn.formats.columns import Conventions, magnitude
from minicolumn.formats.cutting import changed_while_read
from minicolumn.formats.paths import fingerprint
from minicolumn.formats.streams import reading

# A column, and whether it is text that has yet to be interpreted.
Column = tuple[pa.Array, bool]


class Block(ABC):
    """Consecutive rows, or the way to get them."""

    rows: int
    bad: Sequence[BadRecord] = ()

    @abstractmethod
    def columns(self, names: Sequence[str]) -> list[Column]: ...

    def numbers(self, wants: Mapping[str, Want]) -> dict[str, pa.Array]:
        """Those wanted columns that it can convert and check all at once."""
        return {}


@dataclass
class ArrowBlock(Block):
    table: pa.Table
    spelled: frozenset[str] = frozenset()
    bad: Sequence[BadRecord] = ()

    def __post_init__(self) -> None:
        self.rows = self.table.num_rows

    def columns(self, names: Sequence[str]) -> list[Column]:
        return [(whole(self.table[name]), name in self.spelled) for name in names]


@dataclass
class ArrayBlock(Block):
    """Rows of a two-dimensional or structured NumPy array."""

    array: NDArray[Any]
    places: Mapping[str, int]

    def __post_init__(self) -> None:
        self.rows = len(self.array)

    def columns(self, names: Sequence[str]) -> list[Column]:
        fields = self.array.dtype.names
        places = [self.places[name] for name in names]
        return [
            from_vector(self.array[fields[place]] if fields else self.array[:, place]) for place in places
        ]

    def numbers(self, wants: Mapping[str, Want]) -> dict[str, pa.Array]:
        names = [name for name, want in wants.items() if want in ("number", "infer")]
        if self.array.dtype.kind not in "biuf" or np.ma.is_masked(self.array) or not names:
            return {}
        places = [self.places[name] for name in names]
        chosen = slice(None) if places == list(range(self.array.shape[1])) else places
        values = np.empty((len(names), self.rows))
        step = max(16, 2**16 // len(names))  # transposing is fast only within the cache
        for start in range(0, self.rows, step):
            values[:, start : start + step] = self.array[start : start + step, chosen].T
        return from_matrix(names, values, magnitude(values) < EXACT_INTEGERS)


@dataclass(frozen=True)
class FileStamp:
    """Tells whether a file is still the one that was opened."""

    name: str
    path: str
    state: tuple[int, int]

    @classmethod
    def of(cls, name: str, path: str) -> "FileStamp":
        with reading(name):
            status = os.stat(path)
        return cls(name, path, (status.st_size, status.st_mtime_ns))

    def check(self) -> None:
        if self != FileStamp.of(self.name, self.path):
            raise changed_while_read(self.name)


@dataclass
class BlockChunk(CellChunk):
    origin: Origin
    block: Block
    end: Position
    fraction: float | None

    def load(self, wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        block = self.block
        is_plain = not conventions.missing_numbers and self.origin.items is None
        columns = block.numbers(wants) if is_plain else {}
        ready = set(columns)
        names = [name for name in wants if name not in ready]
        loaded = dict(zip(names, block.columns(names), strict=True)) if names else {}
        columns |= {name: array for name, (array, _) in loaded.items()}

        def place(row: int) -> tuple[int, str]:
            text = ",".join(spell(columns[name][row].as_py()) or "" for name in wants)
            return self.end.offset - block.rows + row + 1, text

        spelled = {name for name, (_, is_spelled) in loaded.items() if is_spelled}
        return Cells(block.rows, columns, place, spelled, ready, list(block.bad))


class BlockSource(CellSource):
    """A source that is cut by counting rows. A file of this kind continues only if it is unchanged."""

    @abstractmethod
    def blocks(self, rows: int, start: int) -> Iterator[Block]: ...

    @functools.cached_property
    def digest(self) -> str:
        return fingerprint(self.path) if self.path else ""

    def continues(self, position: Position) -> bool:
        return self.path is not None and (not position.offset or position.digest == self.digest)

    def chunks(
        self, rows: int, start: Position | None = None, most_bytes: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        offset = start.offset if start else 0
        with reading(self.name):
            for block in self.blocks(rows, offset):
                offset += block.rows
                fraction = offset / self.rows if self.rows else None
                yield BlockChunk(self.origin, block, Position(offset, offset, self.digest), fraction)


def regrouped(batches: Iterable[pa.RecordBatch], rows: int, skip: int) -> Iterator[pa.Table]:
    """Batches of any sizes as tables of `rows` rows, after the first `skip` rows."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        batch, skip = batch.slice(min(skip, len(batch))), max(0, skip - len(batch))
        while len(batch):
            held.append(batch.slice(0, rows - count))
            batch, count = batch.slice(len(held[-1])), count + len(held[-1])
            if count == rows:
                yield pa.Table.from_batches(held)
                held, count = [], 0
    if held:
        yield pa.Table.from_batches(held)


def list_columns(names: Sequence[str], schema: pa.Schema) -> list[str]:
    return [name for name, kind in zip(names, schema.types, strict=True) if is_list(kind)]


@dataclass
class Table:
    """An Arrow table or a stream of batches, with what is known about it."""

    content: pa.Table | pa.RecordBatchReader
    names: list[str]
    named: bool = True
    spelled: frozenset[str] = frozenset()
    bad: list[BadRecord] = field(default_factory=list)


class TableSource(BlockSource):
    def __init__(self, origin: Origin, table: Table, path: str | None = None) -> None:
        rows = table.content.num_rows if isinstance(table.content, pa.Table) else None
        super().__init__(origin, table.names, rows, named=table.named, path=path)
        self._table = table
        self.list_columns = list_columns(table.names, table.content.schema)

    def blocks(self, rows: int, start: int) -> Iterator[Block]:
        table = self._table
        if self.rows is None:
            parts = regrouped(table.content, rows, start)
        else:
            # With no rows at all, one empty block still has to report the bad records.
            stop = max(self.rows, bool(table.bad))
            parts = (table.content.slice(first, rows) for first in range(start, stop, rows))
        for number, part in enumerate(parts):
            bad = table.bad if start == number == 0 else []
            yield ArrowBlock(part.rename_columns(table.names), table.spelled, bad)


def load_npy(name: str, file: Any) -> NDArray[Any]:
    try:
        with reading(name):
            array: NDArray[Any] = np.load(file, "r" if isinstance(file, str) else None, allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(
            f"{name} is not a whole .npy file of numbers or text ({error}). Save it again."
        ) from None
    return array


@dataclass
class _NpyBlock(Block):
    """Rows of a .npy file, mapped only while they are read."""

    stamp: FileStamp
    start: int
    rows: int
    places: Mapping[str, int]

    def _mapped(self) -> ArrayBlock:
        self.stamp.check()
        array = load_npy(self.stamp.name, self.stamp.path)
        return ArrayBlock(np.asarray(array[self.start : self.start + self.rows]), self.places)

    def columns(self, names: Sequence[str]) -> list[Column]:
        return self._mapped().columns(names)

    def numbers(self, wants: Mapping[str, Want]) -> dict[str, pa.Array]:
        return self._mapped().numbers(wants)


class ArraySource(BlockSource):
    """A two-dimensional or structured array. With a path, it is that file's memory map."""

    def __init__(
        self, origin: Origin, array: NDArray[Any], columns: Sequence[str], *, named: bool, path: str | None
    ) -> None:
        super().__init__(origin, columns, len(array), named=named, path=path)
        self._array = array
        self._stamp = FileStamp.of(origin.name, path) if path and isinstance(array, np.memmap) else None

    def blocks(self, rows: int, start: int) -> Iterator[Block]:
        places = {name: place for place, name in enumerate(self.columns)}
        for first in range(start, len(self._array), rows):
            part = self._array[first : first + rows]
            yield (
                _NpyBlock(self._stamp, first, len(part), places) if self._stamp else ArrayBlock(part, places)
            )
