"""A segment in memory, as the search kernels read it."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import packing
from minicolumn.native.records import LINE, dtype_of
from minicolumn.native.simd import LANES, aligned
from minicolumn.store.segments import Postings, Segment
from minicolumn.vectors.kernels import layout
from minicolumn.vectors.kernels.counting import ALL_ROWS, NO_ROWS
from minicolumn.vectors.kernels.decoding import decode_postings, unite_codes
from minicolumn.vectors.kernels.layout import (
    CODES,
    DEVIATION,
    HIGH,
    LOW,
    MIDDLE,
    MISSING,
    STEPS,
    STRIP,
    TILE,
    UNIONS,
    VALUE_TYPES,
    VALUES,
)
from minicolumn.vectors.kernels.steps import mark_steps
from minicolumn.vectors.values import HoldsValues, StoredValues

_SEGMENT, _FEATURE = dtype_of(layout.Segment), dtype_of(layout.Feature)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def loaded_size(segment: Segment, features: int, parts: int) -> int:
    """Tell about how many bytes a segment takes with so many parts."""
    meta, strips = segment.meta, -(-segment.meta.distinct // STRIP)
    size = (STRIP * strips + 3 * STRIP * -(-strips // STRIP) + 256) * features + 24 * meta.postings
    if parts == STEPS:
        size += meta.distinct * -(-features // 2)
    if parts >= VALUES:
        size += meta.distinct * features * StoredValues(segment).dtype.itemsize
    if parts >= UNIONS:
        size += LINE * -(-meta.distinct // TILE) * (min(meta.postings, MISSING * features) + 2)
    return size


class LoadedSegment(HoldsValues):
    """A segment's record for the kernels, and the arrays whose addresses are in it.

    It starts with its codes, and gets further `parts` when a search needs them, up to those that it has `room`
    for in the cache. An address is set only when its array is complete, so others may be searching meanwhile.
    """

    def __init__(self, segment: Segment, features: int, postings: Postings, room: int) -> None:
        self.parts, self.room = CODES, room
        self._stored, self._rows, self._features = StoredValues(segment), segment.meta.distinct, features
        self._arrays: dict[str, NDArray[Any]] = {}
        self._record, self._lock = np.zeros((), _SEGMENT), threading.Lock()
        self.fields = {"segment": self._record.ctypes.data}
        kind = self._stored.dtype
        self._set(rows=self._rows, strips=-(-self._rows // STRIP), stride=STRIP * features)
        self._set(value_type=VALUE_TYPES.index(kind), row_bytes=features * kind.itemsize)
        self._decode(postings, segment.row_count)

    def complete(self, parts: int, blocks: Sequence[bytes]) -> None:
        """Add what `parts` asks for and is not there yet, from the blocks of values."""
        with self._lock:
            if parts == STEPS:
                if self.parts < STEPS:
                    self._attach(steps=self._steps(blocks))
            elif self.values is None:
                self.values = self._stored.unpacked(blocks, self._features)
                self._attach(values=self.values)
            if self.parts < UNIONS <= parts:
                unions = aligned((-(-self._rows // TILE), int(self._record["tile_bytes"]) // 8), np.int64)
                unite_codes(self.fields["segment"], unions)
                self._attach(unions=unions)
            self.parts = max(self.parts, parts)

    def _steps(self, blocks: Sequence[bytes]) -> NDArray[np.uint8]:
        steps = aligned((self._rows, -(-self._features // 2)), np.uint8)
        steps[:] = 0
        for number, block in enumerate(blocks):
            mark_steps(self.fields["segment"], number * self._stored.block_rows, packing.unpack(block), steps)
        return steps

    def _decode(self, postings: Postings, row_count: int) -> None:
        buckets, count, strips = postings.buckets, self._features, -(-self._rows // STRIP)
        owners = buckets["feature"]
        sizes = np.bincount(owners, minlength=count)
        # Neighbouring buckets share a code where a table has no room for all.
        used = np.minimum(sizes, MISSING)
        codes = buckets["bucket"] * used[owners] // sizes[owners]
        features = np.zeros(count, _FEATURE)
        features["codes"] = used
        features["has_missing"] = np.bincount(owners, buckets["count"], count) < row_count
        edges, slots = _edges(buckets, codes, features), _slots(features)
        self._attach(features=features, profile=_profile(buckets, sizes, features["has_missing"] != 0))
        self._attach(codes=aligned((strips, count, STRIP), np.uint8))
        boxes = aligned((3, -(-strips // STRIP), count, STRIP), np.uint8)
        self._attach(centres=boxes[0], lows=boxes[1], highs=boxes[2])
        self._arrays |= {"edges": edges, "slots": slots}
        decode_postings(
            self.fields["segment"],
            np.append(0, np.cumsum(sizes)),
            codes,
            postings.starts,
            np.require(postings.bitmaps, requirements="A"),
            aligned((strips * STRIP,), np.uint8),
        )
        # Each code's number of rows becomes that of all codes below it.
        running = np.cumsum(slots[:, 1], dtype=np.int64)
        slots[:, 1] = running - np.repeat(running[np.cumsum(used + 1) - used - 1], used + 1)
        self._set(tile_bytes=LINE + max(int(slots[:, 0].max(initial=0)), ALL_ROWS))

    def _set(self, **fields: int) -> None:
        for name, value in fields.items():
            self._record[name] = value

    def _attach(self, **arrays: NDArray[Any]) -> None:
        self._arrays |= arrays
        self._set(**{name: array.ctypes.data for name, array in arrays.items()})


def _edges(buckets: NDArray[np.void], codes: Integers, features: NDArray[np.void]) -> Reals:
    """Lay out the codes' lowest and highest values, and tell the features where theirs are."""
    vectors = -(-features["codes"] // LANES)
    starts = np.cumsum(vectors) - vectors
    edges = aligned((int(vectors.sum()), 2, LANES), np.float64)
    edges[:] = np.nan
    places = (starts[buckets["feature"]] + codes // LANES) * 2 * LANES + codes % LANES
    is_first, is_last = np.diff(places, prepend=-1) != 0, np.diff(places, append=-1) != 0
    edges.ravel()[places[is_first]] = buckets["low"][is_first]
    edges.ravel()[places[is_last] + LANES] = buckets["high"][is_last]
    features["edges"] = edges.ctypes.data + 2 * LINE * starts
    return edges


def _slots(features: NDArray[np.void]) -> NDArray[np.int32]:
    """Give each running union its offset in a tile, and tell the features where theirs are listed."""
    sizes = features["codes"] + 1
    starts = np.cumsum(sizes) - sizes
    offsets = np.full(sizes.sum(), -1)
    # The unions of no rows and of all rows are shared, which halves what a two-valued feature needs.
    offsets[(starts + sizes - 1)[features["has_missing"] == 0]] = ALL_ROWS
    offsets[starts] = NO_ROWS
    is_own = offsets < 0
    offsets[is_own] = ALL_ROWS + LINE * np.arange(1, np.count_nonzero(is_own) + 1)
    slots = np.zeros((len(offsets), 2), np.int32)
    slots[:, 0] = offsets
    features["slots"] = slots.ctypes.data + slots.strides[0] * starts
    return slots


def _profile(buckets: NDArray[np.void], sizes: Integers, has_missing: NDArray[np.bool_]) -> Reals:
    """Give the rows LOW to DEVIATION.

    A missing cell may be nearer than any value, so it makes the box endless. With no value, the box is NaN.
    """
    count, owners = len(sizes), buckets["feature"]
    profile = aligned((4, padded(count)), np.float64)
    profile[:] = 0
    filled = np.flatnonzero(sizes)
    lasts = np.cumsum(sizes)[filled] - 1
    firsts = lasts - sizes[filled] + 1
    profile[[LOW, HIGH], :count] = np.nan
    profile[LOW, filled] = np.where(has_missing[filled], -np.inf, buckets["low"][firsts])
    profile[HIGH, filled] = np.where(has_missing[filled], np.inf, buckets["high"][lasts])
    # The outer buckets count by their inner edges, so that outliers move nothing.
    typical = buckets["low"] / 2 + buckets["high"] / 2
    typical[firsts], typical[lasts] = buckets["high"][firsts], buckets["low"][lasts]
    shares = buckets["count"] / np.bincount(owners, buckets["count"], count)[owners]
    with np.errstate(over="ignore", invalid="ignore"):
        profile[MIDDLE, :count] = np.bincount(owners, shares * typical, count)
        profile[DEVIATION, :count] = np.bincount(
            owners, shares * abs(typical - profile[MIDDLE, owners]), count
        )
    return profile
