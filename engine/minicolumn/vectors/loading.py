"""A segment in memory, as the search kernel reads it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.index import packing
from minicolumn.native.roaring import BITSET_WORDS
from minicolumn.native.simd import LANES, aligned
from minicolumn.store.segments import Postings, Segment
from minicolumn.vectors.kernels.buckets import unite_postings
from minicolumn.vectors.kernels.comparing import VALUE_TYPES
from minicolumn.vectors.kernels.counting import GROUP, LINE, TILE


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def loaded_size(segment: Segment, features: int) -> int:
    meta = segment.meta
    tiles = -(-meta.distinct // TILE)
    values = meta.distinct * features * np.dtype(meta.details["type"]).itemsize
    return int(values + meta.postings * (LINE * tiles + 32) + (16 * tiles + 160) * padded(features))


class LoadedSegment:
    """Running unions and boxes. Values follow a tile at a time, when a search needs them."""

    def __init__(self, segment: Segment, features: int, postings: Postings, boxes: bytes) -> None:
        patterns, kind = segment.meta.distinct, np.dtype(segment.meta.details["type"])
        tiles = -(-patterns // TILE)
        self.values = aligned((patterns, features), kind)
        self.present = np.zeros(tiles, np.uint8)
        self._arrays = _unions(postings, padded(features), segment.row_count, tiles) | _boxes(boxes, tiles)
        self._arrays |= {"values": self.values, "loaded": self.present}
        self.fields = {name: array.ctypes.data for name, array in self._arrays.items()}
        self.fields |= {
            "row_count": segment.row_count,
            "tiles": tiles,
            "tile_bytes": self._arrays["unions"][0].nbytes,
        }
        self.fields |= {"value_type": VALUE_TYPES.index(kind), "row_bytes": features * kind.itemsize}

    def fill(self, tiles: Sequence[int], blocks: Sequence[bytes]) -> None:
        for tile, block in zip(tiles, blocks, strict=True):
            self.values[tile * TILE : (tile + 1) * TILE] = packing.unpack(block).T
            self.present[tile] = 1


def _unions(postings: Postings, width: int, rows: int, tiles: int) -> dict[str, NDArray[Any]]:
    buckets = postings.buckets
    owner, number = np.ascontiguousarray(buckets["feature"]), buckets["bucket"]
    sizes = np.bincount(owner, minlength=width)
    firsts = np.cumsum(sizes) - sizes
    running = np.cumsum(buckets["count"], dtype=np.int64)
    running -= np.append(0, running)[firsts][owner]
    # A union of all rows takes the shared slot, which halves what a two-valued feature needs.
    slot = np.where(running == rows, 1, 1 + np.cumsum(running != rows))
    unions = aligned((tiles, max(slot.max(initial=1), 1) + 1, LANES), np.int64)
    unions[:, 0], unions[:, 1] = 0, -1
    unite_postings(
        owner,
        postings.starts,
        np.require(postings.bitmaps, requirements="A"),
        slot,
        unions,
        np.zeros(BITSET_WORDS, np.int64),
    )

    slots = np.zeros(len(buckets) + width, np.int64)  # each feature's start with that of no buckets
    slots[np.arange(len(buckets)) + owner + 1] = running << 32 | LINE * slot
    # Edges go bucket by bucket, for a vector of features at a time.
    edge_starts = np.append(0, np.cumsum(sizes.reshape(-1, LANES).max(axis=1))).astype(np.int32)
    edges = aligned((edge_starts[-1], 2, LANES), np.float64)
    edges[:] = np.nan
    for side, name in enumerate(("low", "high")):
        edges[edge_starts[owner // LANES] + number, side, owner % LANES] = buckets[name]
    slot_starts = (firsts + np.arange(width)).astype(np.int32)
    return {
        "unions": unions,
        "slots": slots,
        "slot_starts": slot_starts,
        "edges": edges,
        "edge_starts": edge_starts,
    }


def _boxes(block: bytes, tiles: int) -> dict[str, NDArray[Any]]:
    stored = packing.unpack(block)
    tile_boxes = aligned((tiles, 2, padded(len(stored))), np.float64)
    tile_boxes[:] = 0
    tile_boxes[:, :, : len(stored)] = stored.reshape(-1, 2, tiles).T
    starts = np.arange(0, tiles, GROUP)
    group_boxes = aligned((len(starts), *tile_boxes.shape[1:]), np.float64)
    group_boxes[:, 0] = np.minimum.reduceat(tile_boxes[:, 0], starts)
    group_boxes[:, 1] = np.maximum.reduceat(tile_boxes[:, 1], starts)
    absent = np.isnan(group_boxes[:, 0])
    group_boxes[:, 0][absent], group_boxes[:, 1][absent] = -np.inf, np.inf
    return {"tile_boxes": tile_boxes, "group_boxes": group_boxes}
