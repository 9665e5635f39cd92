"""Reading the curves that `tune` has fitted: what each of a row's cells adds to a number or to log odds."""

from collections.abc import Sequence

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.adjustments import Curve
from minicolumn.native.compiler import kernel
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.voting.features import Features, features_of


class Curves:
    """Some curves as flat arrays. Between its knots a curve is straight, and beyond them it is level.

    An effect of 0 is that of an average row. Text that a curve does not know has it too.
    """

    def __init__(self, curves: Sequence[Curve], features: Features, width: int) -> None:
        """`width` is the number of effects at a knot."""
        numbers = {name: number for number, name in enumerate(features.names)} if curves else {}
        self.features = np.array([numbers[curve.feature] for curve in curves], np.int64)
        self.knows_missing = np.array([curve.missing is not None for curve in curves], bool)
        self._is_text = features.is_text[self.features]
        # Each curve ends in an entry for missing cells.
        self._starts = np.cumsum([0, *(len(curve.knots) + 1 for curve in curves)])
        self._knots = np.array([knot for curve in curves for knot in (*curve.knots, np.nan)])
        nothing = np.zeros(width)
        effects = (each for curve in curves for each in (*curve.effects, curve.missing or nothing))
        self._effects = np.array(list(effects), np.float64).reshape(-1, width)

    @classmethod
    def saved(cls, searcher: Searcher, width: int) -> "Curves":
        """Give the index's curves, without those of the features that the call has switched off."""
        defaults, features = searcher.reader.settings.defaults, features_of(searcher)

        def make() -> Curves:
            off = features.switched_off
            return cls([curve for curve in defaults.curves if curve.feature not in off], features, width)

        return searcher.reader.memo(("curves", searcher.measure), make)

    def effects(self, values: Reals) -> Reals:
        """Give the effects for some rows, as (row, curve, width)."""
        return self.effects_of_cells(values.take(self.features, axis=1))

    def sums(self, values: Reals) -> Reals:
        """Give the sum of each row's effects, as (row, width)."""
        return self.effects_of_cells(values.take(self.features, axis=1), summed=True)[:, 0]

    def effects_of_cells(self, cells: Reals, summed: bool = False) -> Reals:
        """Give the effects for cells that are (row, curve)."""
        found = np.zeros((len(cells), 1 if summed else len(self.features), self._effects.shape[1]))
        if len(self.features):
            _add_effects(
                np.ascontiguousarray(cells), self._is_text, self._starts, self._knots, self._effects, found
            )
        return found


@kernel
def _add_effects(
    cells: Reals, is_text: Flags, starts: Integers, knots: Reals, effects: Reals, found: Reals
) -> None:
    for row in range(len(cells)):
        for curve in range(len(is_text)):
            cell, low, high = cells[row, curve], starts[curve], starts[curve + 1] - 2
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if knots[middle] <= cell else (low, middle)
            if cell != cell:
                low, high, share = starts[curve + 1] - 1, low, 0.0
            elif is_text[curve] and cell != knots[low] and cell != knots[high]:
                continue
            elif cell <= knots[low] or cell >= knots[high]:
                share = 0.0 if cell <= knots[low] else 1.0
            else:
                share = (cell - knots[low]) / (knots[high] - knots[low])
            sums = found[row, min(curve, found.shape[1] - 1)]
            for place in range(len(sums)):
                sums[place] += (1 - share) * effects[low, place] + share * effects[high, place]
