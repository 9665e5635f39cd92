"""Ordering a segment's rows so that each strip, and each run of 2, 4, 8 or more strips, holds similar ones.

The rows are halved again and again at the median of the feature in which they differ most. All nodes of one
level have the same size, so a level is a few calls of NumPy.
"""

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.vectors.kernels.layout import STRIP
from minicolumn.vectors.ruler import FAR, TIE_BREAK, Ruler, Singles

_SPREAD_SAMPLE = 512
_FEWEST, _MOST = 9, 81  # rows that decide a split
_SPARE_BITS = 2**29 - 1  # of a float64 that holds a float32
_SLANTED_FEATURES, _SLANTED_ROWS = 64, 256  # with fewer of either, a slanted split costs more than it gains
_BLEND = 24  # features that a slanted split goes by
_BLEND_GAIN = 3  # how much more it must separate than one feature does, since it loosens the boxes


def strip_order(columns: Reals, is_text: Flags, rows: Integers) -> Integers:
    """Reorder some rows of an array of (feature, row)."""
    count = len(rows)
    if count <= STRIP or not len(columns):
        return rows
    ruler = Ruler(columns.take(np.random.default_rng(0).choice(rows, _SPREAD_SAMPLE), axis=1), is_text)
    cells = np.empty(columns.shape, np.float32)
    for feature, column in enumerate(columns):
        cells[feature] = ruler.standard(feature, column)
    size = STRIP << (-(-count // STRIP) - 1).bit_length()
    order = np.resize(rows, size)  # the surplus fills the last node, and stays at its end
    while size > STRIP:
        nodes = order[: -(-count // size) * size].reshape(-1, size)
        keys = _keys(cells, ruler.caps, nodes, np.minimum(count - size * np.arange(len(nodes)), size))
        keys.ravel()[count:] = np.finfo(np.float32).max
        # A row's number rides in the spare bits of its key, since partitioning values is quicker than indices.
        size, tagged = size // 2, keys.astype(np.float64)
        np.bitwise_or(tagged.view(np.int64), nodes, out=tagged.view(np.int64))
        tagged.partition(size, axis=1)
        if count < tagged.size:
            tagged[-1].sort()
        np.bitwise_and(tagged.view(np.int64), _SPARE_BITS, out=nodes)
    return order[:count]


def _keys(cells: Singles, caps: Singles, nodes: Integers, sizes: Integers) -> Singles:
    """Give the number by which to split, for each row of each node."""
    taken = min(max(nodes.shape[1] // 16, _FEWEST), _MOST)
    places = (np.random.default_rng(0).random(taken) + np.arange(taken))[:, None] * sizes / taken
    gaps = cells.take(nodes[np.arange(len(nodes)), places.astype(np.int64)], axis=1)  # (feature, row, node)
    gaps -= _middles(gaps)[:, None]
    np.clip(gaps, -caps[:, None, None], caps[:, None, None], out=gaps)
    scores = np.abs(gaps).sum(axis=1)
    best = scores.argmax(axis=0)
    keys, numbers = _gathered(cells, best, nodes), np.arange(len(nodes))
    if len(tied := np.flatnonzero(np.count_nonzero(gaps[best, :, numbers] == 0, axis=1) > 1 + taken // 9)):
        scores[best, numbers] = -1
        keys[tied] += TIE_BREAK * _gathered(cells, scores[:, tied].argmax(axis=0), nodes[tied])
    if len(cells) > _SLANTED_FEATURES and nodes.shape[1] >= _SLANTED_ROWS:
        _slant(keys, cells, nodes, gaps, best)
    return keys


def _middles(sample: Singles) -> Singles:
    """Give about the median of each (feature, node), by taking medians of three until few are left."""
    while (end := sample.shape[1] // 3 * 3) > 0:
        a, b, c = sample[:, 0:end:3], sample[:, 1:end:3], sample[:, 2:end:3]
        sample = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return sample[:, 0]


def _gathered(cells: Singles, features: Integers, nodes: Integers) -> Singles:
    return np.asarray(cells.ravel().take(nodes + cells.shape[1] * features[:, None]), np.float32)


def _slant(keys: Singles, cells: Singles, nodes: Integers, gaps: Singles, best: Integers) -> None:
    """Where many features vary together, make the keys the rows' places along their main direction."""
    gaps -= gaps.mean(axis=1, keepdims=True)
    along = start = gaps[best, :, np.arange(len(nodes))].T
    for _ in range(2):  # power iteration; einsum, because BLAS would start threads of its own
        direction = np.einsum("frn,rn->fn", gaps, along)
        direction /= np.sqrt((direction**2).sum(axis=0)) + 1e-30
        along = np.einsum("frn,fn->rn", gaps, direction)
    # Even independent features show such a direction in a small sample.
    chance = (1 + (len(gaps) / gaps.shape[1]) ** 0.5) ** 2 * np.einsum("frn,frn->n", gaps, gaps) / len(gaps)
    slanted = np.flatnonzero(
        (along**2).sum(axis=0) > np.maximum(_BLEND_GAIN * (start**2).sum(axis=0), chance)
    )
    direction, nodes = direction[:, slanted], nodes[slanted]
    blend = np.zeros(nodes.shape, np.float32)
    for features in np.argpartition(-np.abs(direction), _BLEND, axis=0)[:_BLEND]:
        shares = direction[features, np.arange(len(nodes))]
        blend += shares[:, None] * _gathered(cells, features, nodes).clip(-FAR, FAR)
    keys[slanted] = blend
