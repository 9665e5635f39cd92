"""A scanned segment's sketches, and the lower bounds that they give."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.native.heaps import Heaps
from minicolumn.native.records import LINE
from minicolumn.native.simd import aligned
from minicolumn.vectors.kernels import scanning
from minicolumn.vectors.kernels.layout import L2, REACH, SCALE, WEIGHT
from minicolumn.vectors.kernels.sampling import measure_spreads
from minicolumn.vectors.kernels.scanning import QUERIES_AT_ONCE, ROWS_AT_ONCE

_SAMPLE = 64  # rows that give each feature its middle and its spread
_RUN = 64  # vectors of features that are added up in float32, or in bytes
# Each is far more than float32 can be off by: as a share of a distance, as a share of the query's length, and at all.
_SLACK, _LENGTH_SLACK, _LEAST = 1e-4, 1e-6, 1e-9
_LARGEST = 1e15


@dataclass(frozen=True)
class _Singles:
    """The rows in the units of one measure, times `gain`."""

    name: tuple[bool, bytes]
    gain: float
    factors: Reals
    penalties: Reals
    rows: NDArray[np.float32]


class Sketches:
    """Makes each sketch when it is first needed. That of distances is kept for the latest measure alone."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values, self._features, self._lock = values, values.shape[1], threading.Lock()
        self._bytes: tuple[Reals, NDArray[np.uint8]] | None = None
        self._singles: _Singles | None = None

    def misses(self, queries: Reals, metric: Reals, is_text: Flags, heaps: Heaps) -> Integers:
        """Give the fewest votes that each (query, row) can miss."""
        with self._lock:
            middles, spreads = self._profile
            if self._bytes is None:
                units = np.where(is_text, np.nan, 1 / np.where(spreads > 1e-300, spreads, 1))
                self._bytes = units, self._blank(len(self._values), ROWS_AT_ONCE, 1, np.uint8)[:, 0]
                scanning.sketch_bytes(self._values, middles, *self._bytes)
        (units, rows), asked = self._bytes, self._blank(len(queries), QUERIES_AT_ONCE, 2, np.uint8)
        scanning.sketch_windows(queries, middles, units, metric[REACH], asked)
        weights = np.zeros(rows.shape[1], np.uint8)
        weights[: self._features] = metric[WEIGHT, : self._features]
        run = min(255 // max(int(weights.max()), 1), _RUN)
        return self._scan(scanning.MISSES, rows, asked, weights, run, heaps)[: len(queries)].astype(np.int64)

    def distances(self, queries: Reals, metric: Reals, ranking: int, heaps: Heaps) -> Reals:
        """Give the least distance that each (query, row) can have."""
        is_squared, count = ranking == L2, len(queries)
        with self._lock:
            if self._singles is None or self._singles.name != (is_squared, metric[SCALE:].tobytes()):
                self._singles = None  # so that two are never in memory
                self._singles = self._sketch_singles(metric, is_squared)
            singles, has_missing = self._singles, self._has_missing
        asked = self._blank(count, QUERIES_AT_ONCE, 1, np.float32)
        scanning.sketch_singles(queries, self._profile[0], singles.factors, singles.penalties, asked)
        lengths = np.einsum("qsf,qsf->q", asked, asked)[:count]
        kind = scanning.SQUARES if is_squared else scanning.SIZES
        if has_missing or np.isnan(lengths).any():
            cells, asked = asked[:, 0], self._blank(count, QUERIES_AT_ONCE, 2, np.float32)
            asked[:, 0], is_present = cells, cells == cells
            asked[:, 1, : self._features] = is_present[:, : self._features] * singles.penalties
            lengths = np.square(cells, dtype=float).sum(axis=1, where=is_present)[:count]
            kind = scanning.SQUARES_OR_PENALTIES if is_squared else scanning.SIZES_OR_PENALTIES
        rows = singles.rows[:, 0].view(np.uint8)
        sums = self._scan(kind, rows, asked.view(np.uint8), rows[0], _RUN, heaps)[:count]
        lengths = np.sqrt(lengths.astype(float) * (1 if is_squared else self._features))
        slack = _LENGTH_SLACK * lengths[:, None] + _LEAST
        with np.errstate(over="ignore"):
            bounds: Reals = np.fmax((np.sqrt(sums) if is_squared else sums) * (1 - _SLACK) - slack, 0)
            return bounds / singles.gain

    @cached_property
    def _profile(self) -> tuple[Reals, Reals]:
        sample = np.array(self._values[:: -(-len(self._values) // _SAMPLE)].T, np.float64, order="C")
        sample.sort(axis=1)
        middles = sample[np.arange(len(sample)), np.count_nonzero(sample == sample, axis=1) // 2]
        spreads = np.empty(len(sample))
        measure_spreads(sample, spreads)
        return np.nan_to_num(middles), spreads

    @cached_property
    def _has_missing(self) -> bool:
        return bool(np.isnan(self._values.min()))

    def _sketch_singles(self, metric: Reals, is_squared: bool) -> _Singles:
        middles, spreads = self._profile
        scales, weights = metric[SCALE, : self._features], metric[WEIGHT, : self._features]
        with np.errstate(all="ignore"):
            penalties = np.sqrt(weights) if is_squared else weights
            factors = scales * penalties if is_squared else scales
            typical = np.where(scales == scales, factors * spreads, penalties)
            gain = 1 / float(np.clip(np.fmax.reduce(typical, initial=0) or 1, 1e-150, 1e150))
            factors = np.where(scales == scales, np.nan_to_num(factors * gain, posinf=0), np.nan)
            penalties = np.minimum(penalties * gain, _LARGEST)
        rows = self._blank(len(self._values), ROWS_AT_ONCE, 1, np.float32)
        scanning.sketch_singles(self._values, middles, factors, penalties, rows)
        return _Singles((is_squared, metric[SCALE:].tobytes()), gain, factors, penalties, rows)

    def _blank(self, count: int, multiple: int, halves: int, kind: type[np.generic]) -> NDArray[Any]:
        """Make room for a sketch as (row, half, feature), padded with zeros in whole tiles and vectors."""
        lanes = LINE // np.dtype(kind).itemsize
        # An odd number of vectors, so that rows do not compete for the same places in the processor's cache.
        sketch = aligned((count + -count % multiple, halves, (-(-self._features // lanes) | 1) * lanes), kind)
        sketch[count:] = sketch[:, :, self._features :] = 0
        return sketch

    def _scan(
        self,
        kind: int,
        rows: NDArray[np.uint8],
        asked: NDArray[np.uint8],
        weights: NDArray[np.uint8],
        run: int,
        heaps: Heaps,
    ) -> Reals:
        sums = np.zeros((len(asked), len(rows)))
        scanning.scan(kind, rows, asked, weights, LINE * run, heaps.state, sums)
        return sums[:, : len(self._values)]
