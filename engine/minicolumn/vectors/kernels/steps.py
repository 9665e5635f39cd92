"""What is known of a cell whose value is not in memory: its bucket, and perhaps its step in that bucket.

A **step** is one of 16 equal parts of a bucket's range. It takes half a byte, and spares most reading of values.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.native.compiler import inlined, kernel
from minicolumn.native.simd import (
    LANES,
    choose,
    fill_reals,
    float64s,
    load_float64,
    load_half_bytes,
    store_float64,
    uint8s,
)
from minicolumn.vectors.kernels.layout import FEATURE_BYTES, MISSING, STRIP, Segment, feature_at, segment_at

_LAST = 15


@inlined
def _bucket(segment: Segment, row: int, feature: int) -> tuple[float, float]:
    code = uint8s(segment.codes + segment.stride * (row // STRIP) + row % STRIP)[STRIP * feature] + 0
    edges = float64s(
        feature_at(segment.features + FEATURE_BYTES * feature).edges + 8 * (code + (code & -LANES))
    )
    return (np.nan, np.nan) if code == MISSING else (edges[0], edges[LANES])


@inlined
def _edge(low: float, high: float, step: int) -> float:
    """Give the lowest value of a step. Dividing first cannot overflow."""
    return high if step > _LAST else min(low + (high / 16 - low / 16) * step, high)


@inlined
def step_bytes(segment: Segment) -> int:
    """Tell how many bytes the steps of a row take."""
    return (segment.stride // STRIP + 1) >> 1 if segment.steps else 0


@inlined
def fill_box(segment: Segment, row: int, lows: int, highs: int) -> None:
    """Write the lowest and highest value that each of a row's cells can have, or NaN for a missing one."""
    features, size = segment.stride // STRIP, step_bytes(segment)
    for feature in range(features):
        float64s(lows)[feature], float64s(highs)[feature] = _bucket(segment, row, feature)
    steps, last, one, sixteenth = (
        segment.steps + size * row,
        fill_reals(_LAST + 0.0),
        fill_reals(1.0),
        fill_reals(1 / 16),
    )
    for i in range(0, features if size else 0, LANES):
        low, high, step = (
            load_float64(lows + 8 * i),
            load_float64(highs + 8 * i),
            load_half_bytes(steps + i // 2),
        )
        width, is_wide = high * sixteenth - low * sixteenth, high > low  # as in `_edge`
        first, second = low + width * step, low + width * (step + one)
        store_float64(lows + 8 * i, choose(is_wide, choose(first > high, high, first), low))
        store_float64(highs + 8 * i, choose(last > step, choose(high > second, second, high), high))


@kernel
def mark_steps(address: int, first: int, columns: Reals, steps: NDArray[np.uint8]) -> None:
    """Add the steps of the rows from `first` on, whose values are (feature, row)."""
    segment = segment_at(address)
    for feature in range(len(columns)):
        for row in range(columns.shape[1]):
            low, high = _bucket(segment, first + row, feature)
            if low < high:
                value = columns[feature, row]
                share = (value / 2 - low / 2) / max(high / 2 - low / 2, 5e-324)
                step = int(min(max(16 * share, 0.0), _LAST))
                # That was rounded, and the edges decide.
                while step > 0 and value < _edge(low, high, step):
                    step -= 1
                while step < _LAST and value > _edge(low, high, step + 1):
                    step += 1
                steps[first + row, feature >> 1] |= step << 4 * (feature & 1)
