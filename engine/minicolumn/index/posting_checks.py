"""Comparing a segment's postings with its values."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pyroaring import BitMap

from minicolumn.arrays import Integers, Reals
from minicolumn.store.segments import Postings, Segment


def posting_problems(
    segment: Segment, postings: Postings, cells: Iterator[tuple[Integers, Reals]]
) -> Iterator[str]:
    """Compare postings, read by pyroaring, with the positions and values of each feature's present cells."""
    bitmaps = [
        BitMap.deserialize(postings.bitmaps[a:b].tobytes()) for a, b in pairwise(postings.starts.tolist())
    ]
    features, end = np.ascontiguousarray(postings.buckets["feature"]), 0
    for feature, (positions, values) in enumerate(cells):
        first, end = np.searchsorted(features, np.array([feature, feature + 1], np.int32))
        buckets, own = postings.buckets[first:end], bitmaps[first:end]
        counts = np.array([len(bitmap) for bitmap in own], np.int64)
        listed = np.frombuffer(b"".join(bitmap.to_array() for bitmap in own), np.uint32)
        # The bucket that each cell belongs in, and the bucket that lists it, with its position.
        belongs = np.searchsorted(buckets["high"], values)
        expected = np.sort(belongs << 32 | positions)
        expected = expected[np.diff(expected, prepend=-1) != 0]
        if not (
            np.array_equal(counts, buckets["count"])
            and np.array_equal(expected, np.repeat(np.arange(len(own)), counts) << 32 | listed)
            and (buckets["low"][belongs] <= values).all()
        ):
            yield f"the postings of feature {feature} in segment {segment.id} disagree with its values"
    if end != len(features):
        yield f"segment {segment.id} has postings of features that it does not have"
