"""How reading and writing rows share the memory budget."""

from minicolumn.formats import Source
from minicolumn.formats.base import CHUNK_BYTES
from minicolumn.index.codec import Codec

_CHUNKS_IN_BUDGET = 32  # parsing one takes several times its size
_FEWEST_CHUNK_BYTES, _USUAL_CHUNK_BYTES, _BYTES_A_COLUMN = 2**22, 2**24, 2**15
_FEWEST_RUN_BYTES, _MOST_RUN_BYTES = 2**24, 3 * 2**26
_ID_BYTES = 200  # that Python takes for an id on its way into the table of ids
# Building takes a cell's value and its share of samples, postings and blocks, and a row's hash and places.
_BUILDING_BYTES_A_CELL, _BUILDING_BYTES_A_ROW = 24, 200


def chunk_bytes(budget: int, source: Source, scale: int = 1) -> int:
    """Tell how much of a source to read at once. Wide sources get more, since each column of a chunk costs time."""
    wanted = scale * max(_USUAL_CHUNK_BYTES, _BYTES_A_COLUMN * len(source.columns))
    return min(max(budget // _CHUNKS_IN_BUDGET, _FEWEST_CHUNK_BYTES), wanted, CHUNK_BYTES)


def run_bytes(budget: int) -> int:
    """Tell how many bytes of rows are put in order together."""
    return min(max(budget // 4, _FEWEST_RUN_BYTES), _MOST_RUN_BYTES)


def most_chunks(budget: int, size: int) -> int:
    """Tell how many chunks of this size may be parsed beside a run."""
    return max(run_bytes(budget) // 2 // size, 2)


def is_full_run(codec: Codec, rows: int, size: int, budget: int) -> bool:
    """Tell whether a table of so many rows and bytes is as much as should be put in order together."""
    size += rows * (32 if codec.schema.roles.id is None else _ID_BYTES)
    return rows >= codec.run_rows or size >= run_bytes(budget)


def most_builders(codec: Codec, budget: int) -> int:
    """Tell how many segments may be built at once. Together they get half of the budget."""
    each = codec.capacity * (_BUILDING_BYTES_A_CELL * len(codec.schema.features) + _BUILDING_BYTES_A_ROW)
    return max(budget // 2 // each, 2)
