"""A scanned segment's sketches, and the lower bounds that they give."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.native.heaps import Heaps
from minicolumn.native.records import LINE
from minicolumn.native.simd import aligned
from minicolumn.native.threads import Threads
from minicolumn.vectors.kernels import scanning
from minicolumn.vectors.kernels.layout import FLOAT64, L2, REACH, SCALE, VALUE_TYPES, WEIGHT
from minicolumn.vectors.kernels.scanning import QUERIES_AT_ONCE, ROWS_AT_ONCE
from minicolumn.vectors.kernels.sketching import LARGEST, sketch_bytes, sketch_singles
from minicolumn.vectors.loading import padded
from minicolumn.vectors.spreads import middles_and_spreads

_SAMPLE = 64  # rows that give each feature its middle and its spread
_RUN = 64  # vectors of features that are added up in float32, or in bytes
_SUM_ERROR = 5e-6  # of such a sum, as a share of its terms' sizes: more than 72 roundings
_CELL_ERROR = 2e-7  # of a float32, with room to spare
_DOUBLE_ERROR = 1e-11  # of a sum over all features in float64
_LEAST = 1e-9  # in a sketch's units; more than underflow can lose


class Work(NamedTuple):
    heaps: Heaps  # which tell a scan to stop
    threads: Threads  # that share the rows


@dataclass(frozen=True)
class _Singles:
    """The rows in the units of one measure, times `gain`."""

    name: tuple[bool, bytes]
    gain: float
    guide: Reals
    rows: NDArray[np.float32]
    squares: Reals  # NaN for a row with a missing cell


class Sketches:
    """Makes each sketch when it is first needed. That of distances is kept for the latest measure alone."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values, self._features, self._lock = values, values.shape[1], threading.Lock()
        self._stored = values.view(np.uint8), VALUE_TYPES.index(values.dtype)
        self._bytes: tuple[Reals, NDArray[np.uint8]] | None = None
        self._singles: _Singles | None = None

    def misses(self, queries: Reals, metric: Reals, is_text: Flags, work: Work) -> Integers:
        """Give the fewest votes that each (query, row) can miss."""
        with self._lock:
            if self._bytes is None:
                spreads = self._profile[1]
                guide = self._guide(np.where(is_text, np.nan, 1 / np.where(spreads > 1e-300, spreads, 1)), 0)
                rows = self._blank(len(self._values), ROWS_AT_ONCE, 1, np.uint8)
                sketch_bytes(*self._stored, guide, rows)
                self._bytes = guide, rows
        (guide, rows), asked = self._bytes, self._blank(len(queries), QUERIES_AT_ONCE, 2, np.uint8)
        sketch_bytes(queries.view(np.uint8), FLOAT64, np.concatenate([guide[:2], metric[REACH, None]]), asked)
        weights = np.zeros(rows.shape[2], np.uint8)
        weights[: metric.shape[1]] = metric[WEIGHT]
        run = min(255 // max(int(weights.max()), 1), _RUN)
        return self._scan(scanning.MISSES, rows, asked, work, weights, run)[: len(queries)].astype(np.int64)

    def distances(self, queries: Reals, metric: Reals, ranking: int, work: Work) -> Reals:
        """Give the least distance that each (query, row) can have."""
        is_squared = ranking == L2
        with self._lock:
            if self._singles is None or self._singles.name != (is_squared, metric[SCALE:].tobytes()):
                self._singles = None  # so that two are never in memory
                self._singles = self._sketch_rows(metric, is_squared)
            singles = self._singles
        has_missing = bool(np.isnan(singles.squares).any())
        asked, squares = self._sketch_queries(queries, singles.guide, 1 + has_missing)
        if not has_missing and np.isnan(squares).any():
            has_missing, (asked, squares) = True, self._sketch_queries(queries, singles.guide, 2)
        if is_squared and not has_missing:
            # The error of a product does not grow with the square of an outlier, as that of a gap would.
            products = self._scan(scanning.PRODUCTS, singles.rows, asked, work)[: len(queries)]
            products += _SUM_ERROR * np.sqrt(squares)[:, None] * np.sqrt(singles.squares)
            bounds = np.sqrt(
                np.fmax((squares[:, None] + singles.squares) * (1 - _DOUBLE_ERROR) - 2 * products, 0)
            )
        else:
            kind = scanning.SIZES_OR_PENALTIES + is_squared if has_missing else scanning.SIZES
            sums = self._scan(kind, singles.rows, asked, work)[: len(queries)]
            squares = (
                np.nansum(asked[: len(queries), 0] ** 2, axis=1, dtype=float) if has_missing else squares
            )
            lengths = np.sqrt(squares * (1 if is_squared else self._features))[:, None]
            bounds = (np.sqrt(sums) if is_squared else sums) * (1 - _SUM_ERROR) - _CELL_ERROR * lengths
        with np.errstate(over="ignore"):
            return np.asarray(np.fmax(bounds - _LEAST, 0) / singles.gain, float)

    @cached_property
    def _profile(self) -> tuple[Reals, Reals]:
        return middles_and_spreads(self._values[:: -(-len(self._values) // _SAMPLE)].T)

    def _guide(self, factors: Reals, last: Reals | float) -> Reals:
        guide = np.zeros((3, padded(self._features)))
        guide[0, : self._features], guide[1, : self._features] = np.nan_to_num(self._profile[0]), factors
        guide[2, : self._features], guide[1, self._features :] = last, np.nan
        return guide

    def _sketch_rows(self, metric: Reals, is_squared: bool) -> _Singles:
        scales, weights = metric[SCALE, : self._features], metric[WEIGHT, : self._features]
        with np.errstate(all="ignore"):
            penalties = np.sqrt(weights) if is_squared else weights
            factors = scales * penalties if is_squared else scales
            typical = np.where(scales == scales, factors * self._profile[1], penalties)
            gain = 1 / float(np.clip(np.fmax.reduce(typical, initial=0) or 1, 1e-150, 1e150))
            factors = np.where(scales == scales, np.nan_to_num(factors * gain, posinf=0), np.nan)
            penalties = np.minimum(penalties * gain, LARGEST)
            guide = self._guide(np.where(penalties > 0, factors, 0), penalties)
        rows, squares = (
            self._blank(len(self._values), ROWS_AT_ONCE, 1, np.float32),
            np.empty(len(self._values)),
        )
        sketch_singles(*self._stored, guide, rows, squares)
        return _Singles((is_squared, metric[SCALE:].tobytes()), gain, guide, rows, squares)

    def _sketch_queries(self, queries: Reals, guide: Reals, halves: int) -> tuple[NDArray[np.float32], Reals]:
        asked, squares = (
            self._blank(len(queries), QUERIES_AT_ONCE, halves, np.float32),
            np.empty(len(queries)),
        )
        sketch_singles(queries.view(np.uint8), FLOAT64, guide, asked, squares)
        return asked, squares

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
        rows: NDArray[Any],
        asked: NDArray[Any],
        work: Work,
        weights: NDArray[np.uint8] | None = None,
        run: int = _RUN,
    ) -> Reals:
        rows, asked = rows[:, 0].view(np.uint8), asked.view(np.uint8)
        size = -(-len(rows) // (work.threads.count * ROWS_AT_ONCE)) * ROWS_AT_ONCE

        def scan(first: int) -> Reals:
            some = rows[first : first + size]
            sums = np.zeros((len(asked), len(some)))
            scanning.scan(
                kind, some, asked, some[0] if weights is None else weights, LINE * run, work.heaps.state, sums
            )
            return sums

        return np.hstack(list(work.threads.map(scan, range(0, len(rows), size))))[:, : len(self._values)]
