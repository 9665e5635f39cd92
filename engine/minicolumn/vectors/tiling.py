"""Ordering a segment's rows so that each strip, and each run of 2, 4, 8 or more strips, holds similar ones.

The rows are halved again and again at the median of the feature in which they differ most. All nodes of one
level have the same size, so a level is a few calls of NumPy.
"""

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.vectors.kernels.layout import STRIP
from minicolumn.vectors.units import FAR, TIE_BREAK, Singles, StandardUnits

_SPREAD_SAMPLE = 512
_FEWEST, _MOST = 9, 81  # rows that decide a split
_SAMPLED = 8  # one row in so many may decide splits
_ROW_BITS, _LARGEST = 2**16 - 1, 1e300
_SLANTED_FEATURES, _SLANTED_ROWS = 64, 256  # with fewer of either, a slanted split costs more than it gains
_BLEND = 24  # features that a slanted split goes by
_BLEND_GAIN = 3  # how much more it must separate than one feature does, since it loosens the boxes


def strip_order(columns: Reals, is_text: Flags, rows: Integers) -> Integers:
    """Reorder some rows of an array of (feature, row)."""
    count = len(rows)
    if count <= STRIP or not len(columns):
        return rows
    splitter = _Splitter(columns, is_text, rows)
    size = STRIP << (-(-count // STRIP) - 1).bit_length()
    order = np.resize(rows, size)  # the surplus fills the last node, and stays at its end
    while size > STRIP:
        nodes = order[: -(-count // size) * size].reshape(-1, size)
        keys, size = splitter.keys(nodes, count), size // 2
        keys.ravel()[count:] = 2 * _LARGEST
        # A row's number rides in the last bits of its key, since partitioning values is quicker than indices.
        bits = keys.view(np.int64)
        bits &= ~_ROW_BITS
        bits |= nodes
        keys.partition(size, axis=1)
        if count < keys.size:
            keys[-1].sort()
        np.bitwise_and(bits, _ROW_BITS, out=nodes)
    return order[:count]


class _Splitter:
    """Chooses splits from a sample, whose rows lie in one piece each and are quick to fetch."""

    def __init__(self, columns: Reals, is_text: Flags, rows: Integers) -> None:
        self._columns, self._random = columns, np.random.default_rng(0)
        sampled = rows.compress(
            self._random.random(len(rows)) < max(1 / _SAMPLED, _SPREAD_SAMPLE / len(rows))
        )
        values = columns.take(sampled, axis=1)
        self._units = StandardUnits(
            values[:, self._random.integers(len(sampled), size=_SPREAD_SAMPLE)], is_text
        )
        self._sample = self._units.standard(np.arange(len(values)), values).T.astype(np.float32, order="C")
        self._places = np.full(columns.shape[1], -1, np.int16)  # of each row in the sample
        self._places[sampled] = np.arange(len(sampled))

    def keys(self, nodes: Integers, count: int) -> Reals:
        """Give the number by which to split, for each row of each node. Only `count` rows are real."""
        gaps = self._deciding(nodes, count)
        gaps -= _middles(gaps)
        np.minimum(gaps, self._units.caps, out=gaps)
        np.maximum(gaps, -self._units.caps, out=gaps)
        scores = np.abs(gaps).sum(axis=0)
        best, numbers = scores.argmax(axis=1), np.arange(len(nodes))
        keys, along = self._cells(best, nodes), gaps[:, numbers, best]
        keys.clip(-_LARGEST, _LARGEST, out=keys)
        keys[keys != keys] = -_LARGEST
        if len(tied := np.flatnonzero(np.count_nonzero(along == 0, axis=0) > 1 + len(gaps) // 9)):
            scores[numbers, best] = -1
            second = self._standard(scores[tied].argmax(axis=1), nodes[tied])
            keys[tied] = self._standard(best[tied], nodes[tied]) + TIE_BREAK * second
        if len(self._columns) > _SLANTED_FEATURES and nodes.shape[1] >= _SLANTED_ROWS:
            slanted, directions = _main_directions(gaps, along)
            keys[slanted] = self._blend(directions, nodes[slanted])
        return keys

    def _deciding(self, nodes: Integers, count: int) -> Singles:
        """Give some sampled rows of each node, as (row, node, feature)."""
        places = self._places.take(nodes.ravel()[:count])
        sampled = np.flatnonzero(places >= 0)
        starts = np.searchsorted(sampled, np.arange(len(nodes) + 1) * nodes.shape[1])
        taken = min(max(nodes.shape[1] // 16, _FEWEST), _MOST)
        shares = (self._random.random(taken) + np.arange(taken))[:, None] / taken
        chosen = sampled.take(starts[:-1] + (shares * np.diff(starts)).astype(np.int64), mode="clip")
        return np.asarray(self._sample.take(places.take(chosen), axis=0))

    def _cells(self, features: Integers, nodes: Integers) -> Reals:
        return np.asarray(self._columns.ravel().take(nodes + self._columns.shape[1] * features[:, None]))

    def _standard(self, features: Integers, nodes: Integers) -> Reals:
        return self._units.standard(features, self._cells(features, nodes))

    def _blend(self, directions: Singles, nodes: Integers) -> Reals:
        """Give the rows' places along each node's direction, by the features that count most in it."""
        blend = np.zeros(nodes.shape)
        for features in np.argpartition(-np.abs(directions), _BLEND, axis=1).T[:_BLEND] if len(nodes) else ():
            shares = directions[np.arange(len(nodes)), features]
            blend += shares[:, None] * self._standard(features, nodes).clip(-FAR, FAR)
        return blend


def _middles(sample: Singles) -> Singles:
    """Give about the median along the first axis, by taking medians of three until few are left."""
    while (end := len(sample) // 3 * 3) > 0:
        a, b, c = sample[0:end:3], sample[1:end:3], sample[2:end:3]
        sample = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.asarray(sample[0])


def _main_directions(gaps: Singles, start: Singles) -> tuple[Integers, Singles]:
    """Give the nodes in which many features vary together, and their directions. `start` is the best feature."""
    gaps -= gaps.mean(axis=0)
    along = start = start - start.mean(axis=0)
    for _ in range(2):  # power iteration; einsum, because BLAS would start threads of its own
        directions = np.einsum("rnf,rn->nf", gaps, along)
        directions /= np.sqrt((directions**2).sum(axis=1, keepdims=True)) + 1e-30
        along = np.einsum("rnf,nf->rn", gaps, directions)
    # Even independent features show such a direction in a small sample.
    rows, _, features = gaps.shape
    chance = (1 + (features / rows) ** 0.5) ** 2 * np.einsum("rnf,rnf->n", gaps, gaps) / features
    slanted = np.flatnonzero(
        (along**2).sum(axis=0) > np.maximum(_BLEND_GAIN * (start**2).sum(axis=0), chance)
    )
    return slanted, directions[slanted]
