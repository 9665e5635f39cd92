"""A segment's buckets, and their postings."""

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.native.roaring import PLAIN_HEADER
from minicolumn.native.simd import aligned
from minicolumn.store.segments import BUCKET, Postings
from minicolumn.vectors.kernels.buckets import SCRATCH, SCRATCH_A_ROW, index_columns

WIDE = 2048  # features, above which an index is always scanned
BUCKETS = 62  # for each feature, about
_FEWER_BUCKETS = {64: 32, 256: 20, WIDE: 2}  # above so many features
_ROWS_PER_BUCKET = 16  # so that a small segment has fewer
_SAMPLE, _SAMPLE_A_BUCKET = 2048, 64  # the most cells that choose a feature's buckets


def arrange(columns: Reals, order: Integers, distinct: int) -> tuple[Reals, Postings]:
    """Give row `order[p]` the position p. Give the values at the first `distinct` positions, and the postings of all.

    The values take the place of `columns`, since a copy would be the largest part of an ingest's memory.
    """
    features = len(columns)
    most = min([BUCKETS, *(count for width, count in _FEWER_BUCKETS.items() if features > width)])
    wanted = max(min(most, distinct // _ROWS_PER_BUCKET), 2)
    # At random, since a fixed step would alias with rows that come in a cycle.
    size = min(distinct, _SAMPLE, _SAMPLE_A_BUCKET * wanted)
    samples = columns.take(
        np.sort(np.random.default_rng(0).choice(order[:distinct], size, replace=False)), axis=1
    )
    samples.sort(axis=1)
    room = features * min(2 * wanted + 8, distinct)
    buckets, starts = np.empty(room, BUCKET), np.zeros(room + 1, np.int64)
    bitmaps = np.empty(PLAIN_HEADER * room + 2 * columns.size, np.uint8)
    scratch = aligned((SCRATCH + SCRATCH_A_ROW * len(order),), np.uint8)
    count = index_columns(columns, order, distinct, samples, wanted, buckets, starts, bitmaps, scratch)
    values = columns.ravel()[: features * distinct].reshape(features, distinct)
    return values, Postings(buckets[:count], starts[: count + 1], bitmaps[: starts[count]])
