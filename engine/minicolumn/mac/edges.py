"""A mac's weights as edges: the rows of the edge table, and plain (source, target) pairs."""

from array import array
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.errors import ArgumentError
from minicolumn.mac.kernels.weights import Words, listed
from minicolumn.mac.model import Model, row_blocks
from minicolumn.mac.sequences import split
from minicolumn.progress import Progress, Report
from minicolumn.ragged import starts_of
from minicolumn.store.edges import EdgeRow

PROJECTIONS = ("horizontal", "input")
_ROARING_HEADER = 16
_BLOCK_ROWS = 256


def projection_of(model: Model, projection: str) -> Words:
    """Give a view of the weights from the units, or of those from the inputs."""
    if projection not in PROJECTIONS:
        raise ArgumentError(f"projection must be {' or '.join(map(repr, PROJECTIONS))}, not {projection!r}.")
    weights, total = model.net.weights, model.settings.total
    return weights[:total] if projection == PROJECTIONS[0] else weights[total:]


def _edge_blocks(weights: Words) -> Iterator[NDArray[np.int32]]:
    """Yield (source, target) rows in rising order, a few sources at a time."""
    for first in range(0, len(weights), _BLOCK_ROWS):
        block = weights[first : first + _BLOCK_ROWS]
        sources = np.arange(first, first + len(block), dtype=np.int32)
        yield np.column_stack(
            [sources.repeat(np.bitwise_count(block).sum(axis=1, dtype=np.intp)), listed(block)]
        )


def edge_array(weights: Words) -> NDArray[np.int32]:
    """Give all (source, target) rows. Joining the blocks would need twice the memory, and hold up Ctrl-C."""
    count = sum(int(np.bitwise_count(weights[rows]).sum()) for rows in row_blocks(weights))
    pairs, done = np.empty((count, 2), np.int32), 0
    for block in _edge_blocks(weights):
        pairs[done : done + len(block)] = block
        done += len(block)
    return pairs


def encode(weights: Words, sources: NDArray[np.intp], units: int) -> list[EdgeRow]:
    """Give each source's targets in the shorter form. Roaring takes two bytes a target, which suits few."""
    width = -(-units // 8)
    counts = np.bitwise_count(weights[sources]).sum(axis=1, dtype=np.int64)
    sparse = _ROARING_HEADER + 2 * counts < width
    targets = array("I", listed(weights[sources[sparse]]).tobytes())
    plain = weights.view(np.uint8)[:, :width]
    return [
        *(
            EdgeRow(source, "roaring", BitMap(own, optimize=False).serialize())
            for source, own in zip(
                sources[sparse].tolist(), split(targets, starts_of(counts[sparse])), strict=True
            )
        ),
        *(EdgeRow(source, "bits", plain[source].tobytes()) for source in sources[~sparse].tolist()),
    ]


def decode(rows: list[EdgeRow], weights: Words) -> None:
    """Set the weights that the rows list."""
    plain = weights.view(np.uint8)
    if dense := [row for row in rows if row.encoding == "bits"]:
        bits = np.frombuffer(b"".join(row.targets for row in dense), np.uint8).reshape(len(dense), -1)
        plain[[row.source for row in dense], : bits.shape[1]] = bits
    if sparse := [row for row in rows if row.encoding != "bits"]:
        lists = [BitMap.deserialize(row.targets).to_array() for row in sparse]
        targets = np.frombuffer(b"".join(lists), np.uint32)
        starts = np.array([row.source for row in sparse]) * plain.shape[1]
        places = starts.repeat([len(own) for own in lists]) + (targets >> 3)
        # The bits are distinct, so adding them sets them; NumPy's add.at is its fast one.
        np.add.at(plain.reshape(-1), places, (1 << (targets & 7)).astype(np.uint8))


def edge_tables(model: Model, progress: Report | None) -> Iterator[pa.Table]:
    """Yield every edge for an export. Only full wiring has two projections, and a column to tell them apart."""
    done, total = 0, max(model.sizes()["edges"], 1)
    for projection in PROJECTIONS:
        for pairs in _edge_blocks(projection_of(model, projection)):
            table = pa.table({"source": pairs[:, 0], "target": pairs[:, 1]})
            if model.settings.wiring == "full":
                table = table.append_column("projection", pa.repeat(projection, len(pairs)))
            yield table
            done += len(pairs)
            if progress:
                progress(Progress("export", done, done / total))
