"""A segment of sets' buckets, and their postings."""

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.native.roaring import PLAIN_HEADER
from minicolumn.ragged import starts_of
from minicolumn.sets.elements import Elements
from minicolumn.sets.kernels.postings import LAYERS, deal_elements, write_bitmaps
from minicolumn.store.segments import BUCKET, Postings

# Each posting is a row in SQL, at some microseconds a row. Beyond this many values, rare ones share buckets.
BUCKETS = 2**14
_BUCKETS_PER_SET = 512  # a few huge sets gain nothing from more


def cut_evenly(counts: Integers, wanted: int) -> Integers:
    """Cut items with these counts into runs of about equal weight, and give each run's first item.

    With no more than `wanted` items, each is a run. So is any item that weighs as much as a run should.
    """
    if len(counts) <= wanted:
        return np.arange(len(counts))
    before = starts_of(counts)
    weight = -(-before[-1] // wanted)
    return np.flatnonzero((np.diff(before[:-1] // weight, prepend=-1) > 0) | (counts >= weight))


def make_postings(elements: Elements) -> Postings:
    """Give the postings of a segment in which set p takes position p."""
    values, starts = elements.values, elements.starts
    wanted = min(BUCKETS, _BUCKETS_PER_SET * (len(starts) - 1))
    firsts, homes = np.arange(len(values)), elements.codes
    if len(values) > wanted:
        firsts = cut_evenly(np.bincount(homes), wanted)
        homes = np.repeat(np.arange(len(firsts), dtype=np.int32), np.diff(firsts, append=len(values)))[homes]

    counts = np.zeros((LAYERS, len(firsts)), np.int64)
    deal_elements(homes, starts, np.zeros(len(firsts), np.int64), counts, np.empty(0, np.uint16))
    ends = starts_of(counts.ravel())
    positions = np.empty(ends[-1], np.uint16)
    deal_elements(homes, starts, np.zeros(len(firsts), np.int64), ends[:-1].reshape(counts.shape), positions)

    layers, numbers = np.nonzero(counts)
    buckets = np.empty(len(numbers), BUCKET)
    buckets["feature"], buckets["bucket"], buckets["count"] = layers, numbers, counts[layers, numbers]
    buckets["low"] = values[firsts[numbers]]
    buckets["high"] = values[np.append(firsts[1:], len(values))[numbers] - 1]
    offsets = np.zeros(len(buckets) + 1, np.int64)
    bitmaps = np.empty(PLAIN_HEADER * len(buckets) + 2 * len(positions), np.uint8)
    write_bitmaps(positions, counts[layers, numbers], offsets, bitmaps)
    return Postings(buckets, offsets, bitmaps[: offsets[-1]])
