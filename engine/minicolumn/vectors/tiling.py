"""Ordering a segment's rows so that each tile, and each group of tiles, holds similar ones."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.kernels.counting import GROUP, TILE

_SAMPLE = 96  # rows that decide a split


def tile_order(
    columns: NDArray[np.float64],
    codes: NDArray[np.uint8],
    counts: NDArray[np.int64],
    single: NDArray[np.bool_],
    rows: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Reorder `rows` by splitting again and again on the feature whose ranks vary most.

    `codes` are the cells' buckets, `counts` the buckets' sizes, and `single` marks buckets of one value.
    """
    rows = rows.copy()
    shares = (counts / columns.shape[1]).astype(np.float32)
    ranks = (np.cumsum(shares, axis=1) - shares / 2).ravel()
    # Ranks also vary inside a bucket, which matters once few features have been split many times.
    inner = np.where(single, np.float32(0), shares**2 / 12).ravel()
    offsets = np.arange(len(codes))[:, None] * counts.shape[1]
    pending = [(0, len(rows))]
    while pending:
        first, end = pending.pop()
        if first // TILE == (end - 1) // TILE:
            continue
        node = rows[first:end]
        sample = codes[:, node[:: -(-len(node) // _SAMPLE)]] + offsets
        feature = int(np.argmax(ranks[sample].var(axis=1) + inner[sample[:, ::8]].mean(axis=1)))
        own = sample[feature]
        lower = (ranks[offsets[feature, 0] :][: counts.shape[1]] < ranks[own].mean())[codes[feature][node]]
        split = first + int(np.count_nonzero(lower))
        if single.ravel()[own].all() and min(split - first, end - split) > len(node) // 16:
            # Categories part cleanly, at the price of one tile that straddles the cut.
            rows[first:end] = np.concatenate([node[lower], node[~lower]])
        else:
            split = _middle_boundary(first, end)
            rows[first:end] = node[np.argpartition(columns[feature][node], split - first)]
        pending += [(first, split), (split, end)]
    return rows


def _middle_boundary(first: int, end: int) -> int:
    """The end of a group, or failing that of a tile, that is nearest the middle."""
    unit = GROUP * TILE if end - first > GROUP * TILE else TILE
    return min(max(round((first + end) / 2 / unit), first // unit + 1), (end - 1) // unit) * unit
