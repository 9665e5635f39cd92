"""Sharing out table rows among segments, so that each holds similar ones.

The rows are split again and again in the feature in which they differ most. A sample chooses the splits.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.vectors.units import TIE_BREAK, Singles, StandardUnits

Columns = Callable[[int], Iterable[Reals]]  # gives a feature of all rows by its number, in pieces

SAMPLE_A_PART = 256  # rows
_JITTER = 1e-9  # parts equal rows at a threshold


@dataclass(frozen=True)
class _Split:
    features: list[int]  # the best, and where that has ties the second best
    threshold: float  # of the sample's keys
    low: "_Split | None"  # None stands for one part
    high: "_Split | None"
    low_parts: int
    parts: int


class Splits:
    """A tree of splits that makes parts of equal size."""

    def __init__(self, sample: Reals, is_text: Flags, parts: int) -> None:
        """`sample` is (feature, row)."""
        self._units = StandardUnits(sample, is_text)
        self._random = np.random.default_rng(0)
        self._root = self._grown(
            self._units.standard(np.arange(len(sample)), sample).astype(np.float32), parts
        )

    def even_parts(self, columns: Columns, count: int) -> Iterator[Integers]:
        """Yield the parts of `count` rows, cut where they come out equal. Each lists its rows in rising order."""
        return self._descend(self._root, self._cached(columns), np.arange(count), _lowest_share)

    def fixed_parts(self, columns: Columns, count: int) -> Iterator[Integers]:
        """Yield the parts as the sample's thresholds cut them, so that they mean the same for any rows."""

        def below_threshold(split: _Split, keys: Singles) -> Flags:
            return self._jittered(keys) < split.threshold

        return self._descend(self._root, self._cached(columns), np.arange(count), below_threshold)

    def _descend(
        self,
        split: _Split | None,
        standard: Callable[[int], Singles],
        rows: Integers,
        goes_low: Callable[[_Split, Singles], Flags],
    ) -> Iterator[Integers]:
        if split is None:
            yield rows
            return
        is_low = goes_low(split, _keys(*(standard(feature).take(rows) for feature in split.features)))
        low, rows = rows.compress(is_low), rows.compress(~is_low)
        yield from self._descend(split.low, standard, low, goes_low)
        yield from self._descend(split.high, standard, rows, goes_low)

    def _grown(self, cells: Singles, parts: int) -> _Split | None:
        if parts == 1:
            return None
        caps = self._units.caps[:, None]
        scores = np.minimum(np.abs(cells - np.median(cells, axis=1, keepdims=True)), caps).mean(axis=1)
        features, low_parts = np.argsort(-scores, kind="stable")[:2].tolist(), parts // 2
        cut = cells.shape[1] * low_parts // parts
        best = np.sort(cells[features[0]])
        if np.count_nonzero(best == best[cut]) <= 2:
            del features[1:]
        keys = self._jittered(_keys(*cells[features]))
        order = np.argsort(keys)
        low, high = (
            self._grown(cells[:, order[:cut]], low_parts),
            self._grown(cells[:, order[cut:]], parts - low_parts),
        )
        return _Split(features, float(keys[order[cut]]), low, high, low_parts, parts)

    def _cached(self, columns: Columns) -> Callable[[int], Singles]:
        @cache
        def standard(feature: int) -> Singles:
            pieces = [self._units.standard(np.array([feature]), piece[None])[0] for piece in columns(feature)]
            return np.concatenate(pieces, dtype=np.float32)

        return standard

    def _jittered(self, keys: Singles) -> Reals:
        return keys + _JITTER * self._random.random(len(keys))


def _keys(best: Singles, second: Singles | None = None) -> Singles:
    return best if second is None else best + TIE_BREAK * second


def _lowest_share(split: _Split, keys: Singles) -> Flags:
    count = len(keys) * split.low_parts // split.parts
    edge = np.partition(keys, count)[count]
    is_low: Flags = keys < edge
    is_low[np.flatnonzero(keys == edge)[: count - np.count_nonzero(is_low)]] = True
    return is_low


def box_of(columns: Reals) -> Reals:
    """Give each feature's lowest value, and then its highest.

    A missing cell may be nearer than any value, so it makes the box endless. With no value, the box is NaN.
    """
    box: Reals = np.array([columns.min(axis=1), columns.max(axis=1)]) + 0.0
    for feature in np.flatnonzero(np.isnan(box[0])):
        if not np.isnan(columns[feature]).all():
            box[:, feature] = -np.inf, np.inf
    return box
