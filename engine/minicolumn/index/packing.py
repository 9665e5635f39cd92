"""The two kinds of block: packed numbers and Arrow tables, both compressed with zstd."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.formats.arrays import whole
from minicolumn.index.cells import TEXT
from minicolumn.native.packing import COLUMN_HEADER, pack_columns, unpack_columns, unpack_rows

_HEADER = struct.Struct("<IIQ")  # columns, rows, bytes before compression
_LEVEL = -1  # level 1 adds entropy coding, which saves little on packed numbers and takes twice as long


def pack_blocks(columns: Reals, rows: int) -> tuple[list[bytes], int]:
    """Pack a C-ordered (column, row) array in blocks of `rows`. Also gives `pack_columns`' flags."""
    count, length = columns.shape
    room = min(rows, length)
    out, keys = np.empty(count * (COLUMN_HEADER + 8 * room), np.uint8), np.empty(room, np.int64)
    zstd, blocks, all_needs = pa.Codec("zstd", _LEVEL), [], 0
    for first in range(0, max(length, 1), rows):
        size, needs = pack_columns(columns, first, min(rows, length - first), out, keys)
        blocks.append(
            _HEADER.pack(count, min(rows, length - first), size) + zstd.compress(out[:size], asbytes=True)
        )
        all_needs |= needs
    return blocks, all_needs


def pack(columns: NDArray[Any]) -> bytes:
    """One block of numbers that float64 holds exactly."""
    columns = np.require(np.atleast_2d(columns), np.float64, ["C", "W"])
    return pack_blocks(columns, max(columns.shape[1], 1))[0][0]


def unpack(block: bytes) -> Reals:
    count, rows, size = _HEADER.unpack_from(block)
    packed = pa.Codec("zstd").decompress(memoryview(block)[_HEADER.size :], size)
    columns = np.empty((count, rows))
    unpack_columns(np.frombuffer(packed, np.uint8), columns, np.empty(rows, np.int64))
    return columns


def pick_rows(blocks: Sequence[bytes], places: Integers, rows: Integers, width: int) -> Reals:
    """Give row `rows[i]` of block `places[i]` for each i, as (row, column), padded with zeros to a width."""
    counts, lengths, sizes = np.array([_HEADER.unpack_from(block) for block in blocks], np.int64).T
    frames = b"".join(memoryview(block)[_HEADER.size :] for block in blocks)  # one call takes them all
    packed = np.frombuffer(pa.Codec("zstd").decompress(frames, int(sizes.sum())), np.uint8)
    picks, values = (
        np.column_stack([(np.cumsum(sizes) - sizes)[places], lengths[places], rows]),
        np.zeros((len(rows), width)),
    )
    unpack_rows(packed, picks, int(counts[0]), values)
    return values


def pack_texts(columns: Mapping[str, Any], order: NDArray[np.int64]) -> bytes:
    """The cells at `order` of text columns. Dictionaries are made anew, so no other row's text comes along."""
    table = pa.table(
        {name: whole(column.cast(TEXT)).take(order).dictionary_encode() for name, column in columns.items()}
    )
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def unpack_texts(block: bytes) -> dict[str, Any]:
    table = pa.ipc.open_stream(block, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    return dict(zip(table.column_names, map(whole, table.columns), strict=True))
