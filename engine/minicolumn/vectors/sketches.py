"""A scanned segment's sketches, and the lower bounds that they give."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.native.heaps import Heaps
from minicolumn.native.records import LINE
from minicolumn.native.simd import aligned
from minicolumn.native.threads import Threads
from minicolumn.vectors.kernels import scanning
from minicolumn.vectors.kernels.layout import L2, REACH, SCALE, VALUE_TYPES, WEIGHT
from minicolumn.vectors.kernels.scanning import AT_ONCE
from minicolumn.vectors.kernels.sketching import LARGEST, shorten, sketch_bytes, sketch_singles
from minicolumn.vectors.loading import padded
from minicolumn.vectors.spreads import middles_and_spreads

Cell = TypeVar("Cell", bound=np.generic)
Values = NDArray[np.number]  # as (row, feature), of one of the `VALUE_TYPES`

_SAMPLE = 64  # rows that give each feature its middle and its spread
_RUN = 64  # vectors of features that are added up in a vector
_SUM_ERROR = 5e-6  # of such a sum of float32s, as a share of its terms' sizes: more than 72 roundings
_CELL_ERROR = 2e-7  # of a float32, with room to spare
_SHORT_ERROR = 0.51  # of a cell in 16 bits, in its units, that of float32 included
_DOUBLE_ERROR = 1e-11  # of a sum over all features in float64
_LEAST = 1e-9  # in a sketch's units; more than underflow can lose
_WORTH_A_THREAD = 150_000  # cells to sketch or to check
_SCANNING_GAIN = 24  # over those, for each cell


class Work(NamedTuple):
    """The heaps, which tell kernels to stop, and the threads that share each stage of a scan."""

    heaps: Heaps
    threads: Threads

    def share(self, function: Callable[[slice], None], count: int, cells: int) -> None:
        """Call a function on equal shares of `count` items, each of which costs about as much as so many cells."""
        if self.threads.count == 1 or count * cells < _WORTH_A_THREAD:
            function(slice(0, count))
            return
        size = -(-count // (self.threads.count * AT_ONCE)) * AT_ONCE
        shares = iter([slice(first, min(first + size, count)) for first in range(0, count, size)])
        self.threads.together(lambda: list(map(function, shares)), self.heaps.stop, brief=True)


class _Shorts(NamedTuple):
    """Sketches in 16 bits, each in a unit of its own. Twice as many are multiplied at once as float32s."""

    cells: NDArray[np.int16]
    units: Reals
    squares: Reals  # their squared lengths, in the units of the float32s


@dataclass
class _Singles:
    """Sketches in float32."""

    cells: NDArray[np.float32]
    squares: Reals  # their squared lengths; NaN for one with a missing cell
    shorts: _Shorts | None = None

    @property
    def has_missing(self) -> bool:
        return bool(np.isnan(self.squares).any())


class _Units(NamedTuple):
    """How one measure's terms are sketched: as they are, times `gain`."""

    metric: Reals
    is_squared: bool
    gain: float
    guide: Reals
    penalties: Reals

    def suit(self, metric: Reals, is_squared: bool) -> bool:
        return is_squared == self.is_squared and (
            metric is self.metric or np.array_equal(metric[SCALE:], self.metric[SCALE:], equal_nan=True)
        )


class Sketches:
    """Makes each sketch when it is first needed. That of distances is kept for the latest measure alone."""

    def __init__(self, values: Values) -> None:
        self._values, self._features, self._lock = values, values.shape[1], threading.Lock()
        self._bytes: tuple[Reals, NDArray[np.uint8]] | None = None
        self._singles: tuple[_Units, _Singles] | None = None

    def misses(self, queries: Values, metric: Reals, is_text: Flags, work: Work) -> Integers:
        """Give the fewest votes that each (query, row) can miss."""
        with self._lock:
            if self._bytes is None:
                spreads = self._profile[1]
                guide = self._guide(np.where(is_text, np.nan, 1 / np.where(spreads > 1e-300, spreads, 1)))
                self._bytes = guide, self._as_bytes(self._values, guide, metric, 1, work)
        guide, rows = self._bytes
        asked, weights = self._as_bytes(queries, guide, metric, 2, work), np.zeros(rows.shape[2], np.uint8)
        weights[: metric.shape[1]] = metric[WEIGHT]
        run = min(255 // max(int(weights.max()), 1), _RUN)
        return self._scan(scanning.MISSES, rows, asked[: len(queries)], work, weights, run).astype(np.int64)

    def distances(self, queries: Values, metric: Reals, ranking: int, work: Work) -> Reals:
        """Give the least distance that each (query, row) can have."""
        is_squared = ranking == L2
        with self._lock:
            if self._singles is None or not self._singles[0].suit(metric, is_squared):
                self._singles = None  # so that two are never in memory
                units = self._units(metric, is_squared)
                self._singles = units, self._as_singles(self._values, units, 1, work)
            units, rows = self._singles
        asked = self._as_singles(queries, units, 1 + rows.has_missing, work)
        if asked.has_missing and not rows.has_missing:
            asked = self._as_singles(queries, units, 2, work)
        if is_squared and asked.cells.shape[1] == 1:
            bounds = self._by_products(rows, asked, work)
        else:
            bounds = self._by_gaps(rows, asked, is_squared, work)
        with np.errstate(over="ignore"):
            return np.asarray(np.fmax(bounds - _LEAST, 0) / units.gain, float)

    def _by_gaps(self, rows: _Singles, asked: _Singles, is_squared: bool, work: Work) -> Reals:
        cells, kind, squares = asked.cells[: len(asked.squares)], scanning.SIZES, asked.squares
        if cells.shape[1] == 2:
            kind = scanning.SQUARES_OR_PENALTIES if is_squared else scanning.SIZES_OR_PENALTIES
            squares = np.nansum(cells[:, 0] ** 2, axis=1, dtype=float)
        sums, lengths = (
            self._scan(kind, rows.cells, cells, work),
            np.sqrt(squares * (1 if is_squared else self._features)),
        )
        return np.asarray(
            (np.sqrt(sums) if is_squared else sums) * (1 - _SUM_ERROR) - _CELL_ERROR * lengths[:, None]
        )

    def _by_products(self, rows: _Singles, asked: _Singles, work: Work) -> Reals:
        with self._lock:
            rows.shorts = stored = rows.shorts or self._as_shorts(rows, work)
        shorts, error = self._as_shorts(asked, work), _SHORT_ERROR * self._features**0.5
        products = self._scan(scanning.PRODUCTS, stored.cells, shorts.cells[: len(shorts.units)], work)
        products *= 2 * shorts.units[:, None] * stored.units

        def gaps(first: Reals, second: Reals) -> Reals:
            return np.sqrt(np.fmax((first[:, None] + second) * (1 - _DOUBLE_ERROR) - products, 0))

        moved, rows_moved = error * shorts.units[:, None], error * stored.units
        near = gaps(shorts.squares, stored.squares) - moved - rows_moved
        # That is loose for a query with an outlier. The error of a product does not grow with its square.
        products += 2 * moved * np.sqrt(stored.squares) + 2 * np.sqrt(asked.squares)[:, None] * rows_moved
        return np.asarray(np.maximum(near, gaps(asked.squares, rows.squares)))

    @cached_property
    def _profile(self) -> tuple[Reals, Reals]:
        return middles_and_spreads(self._values[:: -(-len(self._values) // _SAMPLE)].T)

    def _guide(self, factors: Reals) -> Reals:
        guide = aligned((2, padded(self._features)), np.float64)
        guide[:, : self._features], guide[:, self._features :] = (
            (np.nan_to_num(self._profile[0]), factors),
            np.nan,
        )
        return guide

    def _units(self, metric: Reals, is_squared: bool) -> _Units:
        count = self._features
        with np.errstate(all="ignore"):
            scales, penalties = (
                metric[SCALE, :count],
                np.sqrt(metric[WEIGHT]) if is_squared else metric[WEIGHT],
            )
            factors = scales * penalties[:count] if is_squared else scales
            typical = np.where(scales == scales, factors * self._profile[1], penalties[:count])
            gain = 1 / float(np.clip(np.fmax.reduce(typical, initial=0) or 1, 1e-150, 1e150))
            factors = np.where(scales == scales, np.nan_to_num(factors * gain, posinf=0), np.nan)
            penalties = np.minimum(penalties * gain, LARGEST)
        return _Units(
            metric, is_squared, gain, self._guide(np.where(penalties[:count] > 0, factors, 0)), penalties
        )

    def _as_bytes(
        self, values: Values, guide: Reals, metric: Reals, halves: int, work: Work
    ) -> NDArray[np.uint8]:
        out, kind = self._blank(len(values), halves, np.uint8), VALUE_TYPES.index(values.dtype)

        def sketch(some: slice) -> None:
            sketch_bytes(
                values[some].view(np.uint8), kind, guide, metric[REACH], out[some], np.zeros(guide.shape[1])
            )

        work.share(sketch, len(values), self._features)
        return out

    def _as_singles(self, values: Values, units: _Units, halves: int, work: Work) -> _Singles:
        out = _Singles(self._blank(len(values), halves, np.float32), np.empty(len(values)))
        kind, guide = VALUE_TYPES.index(values.dtype), units.guide

        def sketch(some: slice) -> None:
            rows, scratch = values[some].view(np.uint8), np.zeros(guide.shape[1])
            sketch_singles(rows, kind, guide, units.penalties, out.cells[some], scratch, out.squares[some])

        work.share(sketch, len(values), self._features)
        return out

    def _as_shorts(self, singles: _Singles, work: Work) -> _Shorts:
        count = len(singles.squares)
        cells, (units, squares) = self._blank(count, 1, np.int16), np.empty((2, count))
        work.share(
            lambda some: shorten(
                singles.cells[some], _RUN * LINE // 2, cells[some], units[some], squares[some]
            ),
            count,
            self._features,
        )
        return _Shorts(cells, units, squares * units**2)

    def _blank(self, count: int, halves: int, kind: type[Cell]) -> NDArray[Cell]:
        """Make room for a sketch as (row, half, feature), padded with zeros in whole tiles and vectors."""
        lanes = LINE // np.dtype(kind).itemsize
        # An odd number of vectors, so that rows do not compete for the same places in the processor's cache.
        sketch = aligned((count + -count % AT_ONCE, halves, (-(-self._features // lanes) | 1) * lanes), kind)
        sketch[count:] = sketch[:, :, self._features :] = 0
        return sketch

    def _scan(
        self,
        kind: int,
        rows: NDArray[Cell],
        asked: NDArray[Cell],
        work: Work,
        weights: NDArray[np.uint8] | None = None,
        run: int = _RUN,
    ) -> Reals:
        """Give the sums of each (query, row). `asked` leaves out the zeros that pad it."""
        stored, queries, count = rows[:, 0].view(np.uint8), asked.view(np.uint8), len(asked)
        sums = np.empty((count, len(rows)))

        def scan(some: slice) -> None:
            own = np.zeros((count + -count % AT_ONCE, len(stored[some])))
            scanning.SCANS[kind](
                stored[some],
                queries,
                stored[0] if weights is None else weights,
                LINE * run,
                work.heaps.state,
                own,
            )
            sums[:, some] = own[:count]

        work.share(scan, len(rows), count * self._features // _SCANNING_GAIN)
        return sums[:, : len(self._values)]
