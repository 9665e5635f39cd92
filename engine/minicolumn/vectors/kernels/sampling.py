"""The spreads of a sample's features."""

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.native.compiler import inlined, kernel


@inlined
def _percentile(values: Reals, size: int, share: float) -> float:
    place = share * (size - 1)
    below = int(place)
    low, high = values[below], values[min(below + 1, size - 1)]
    return float(low + (high / 2 - low / 2) * (place - below) * 2)  # halves cannot overflow


@kernel
def measure_spreads(columns: Reals, spreads: Reals) -> None:
    """The spread of each sorted column, NaN last, or 0 if it is constant. The columns are overwritten."""
    for feature in range(len(columns)):
        values = columns[feature]
        size = len(values)
        while size and values[size - 1] != values[size - 1]:
            size -= 1
        if size == 0 or values[0] == values[size - 1]:
            spreads[feature] = 0.0
            continue
        # A value that fills more than half of the cells is in the middle.
        middle, common, first = values[size // 2], 0, 0
        for i in range(size):
            common += values[i] == middle
            first += values[i] < middle
        surplus = max(2 * common - size, 0)
        size -= surplus
        for i in range(first, size):
            values[i] = values[i + surplus]
        low, high = _percentile(values, size, 0.1), _percentile(values, size, 0.9)
        # In units of the largest magnitude, so that squares neither overflow nor vanish.
        unit = max(abs(low), abs(high), 5e-324)
        mean = squares = 0.0
        for i in range(size):
            values[i] = (min(max(values[i], low), high) / 2 - low / 2) / unit
            mean += values[i]
        mean /= size
        for i in range(size):
            squares += (values[i] - mean) * (values[i] - mean)
        spreads[feature] = np.sqrt(squares / size) * 2 * unit
