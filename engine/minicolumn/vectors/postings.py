"""A segment's buckets, and their postings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.roaring import PLAIN_HEADER
from minicolumn.store.segments import BUCKET, Postings
from minicolumn.vectors.kernels.buckets import assign_buckets, write_postings

WIDE = 2048  # features, above which an index is always scanned
BUCKETS = 62  # for each feature, about
_FEWER_BUCKETS = {64: 32, 256: 20, WIDE: 2}  # above so many features
_ROWS_PER_BUCKET = 16  # so that a small segment has fewer
_SAMPLE = 2048  # cells that choose a feature's buckets


@dataclass
class Buckets:
    codes: NDArray[np.uint8]  # (feature, row)
    lows: NDArray[np.float64]  # (feature, code), as are the others; the last code is for missing cells
    highs: NDArray[np.float64]
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, columns: NDArray[np.float64], rows: NDArray[np.int64]) -> "Buckets":
        """Choose buckets from `rows`, which leave out repeats, and sort all cells into them."""
        most = min([BUCKETS, *(count for width, count in _FEWER_BUCKETS.items() if len(columns) > width)])
        wanted = max(min(most, len(rows) // _ROWS_PER_BUCKET), 2)
        cuts = np.empty(-(-2 * wanted // 8) * 8)  # a bucket of one value takes two
        shape = (len(columns), len(cuts) + 2)
        buckets = cls(
            np.empty(columns.shape, np.uint8),
            np.full(shape, np.inf),
            np.full(shape, -np.inf),
            np.zeros(shape, np.int64),
        )
        # At random, since a fixed step would alias with rows that come in a cycle.
        sampled = (
            rows
            if len(rows) <= _SAMPLE
            else np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, replace=False))
        )
        samples = np.sort(columns.take(sampled, axis=1), axis=1)
        assign_buckets(
            columns, samples, wanted, buckets.codes, buckets.lows, buckets.highs, buckets.counts, cuts
        )
        return buckets

    def postings(self, order: NDArray[np.int64]) -> Postings:
        """The postings when row `order[p]` takes position p."""
        used = self.counts[:, :-1] > 0
        buckets = np.empty(np.count_nonzero(used), BUCKET)
        buckets["feature"], buckets["bucket"] = np.nonzero(used)[0], (np.cumsum(used, axis=1) - 1)[used]
        for name, values in (("low", self.lows), ("high", self.highs), ("count", self.counts)):
            buckets[name] = values[:, :-1][used] + 0  # SQLite would give -0.0 back as 0.0
        starts = np.zeros(len(buckets) + 1, np.int64)
        bitmaps = np.empty(PLAIN_HEADER * len(buckets) + 2 * self.codes.size, np.uint8)
        scratch = np.empty(len(order), np.uint16), np.empty(self.counts.shape[1], np.int64)
        write_postings(self.codes, order, self.counts, starts, bitmaps, *scratch)
        return Postings(buckets, starts, bitmaps[: starts[-1]])
