"""Ordering a segment's rows so that each tile, and each group of tiles, holds similar ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.vectors.kernels.counting import GROUP, TILE
from minicolumn.vectors.postings import Buckets

Rows = NDArray[np.int64]

_SAMPLE = 96  # rows that decide a split
_BLEND = 48  # features that a slanted split goes by
_BLEND_GAIN = 3  # how much more it must separate than one feature does, since it loosens the boxes


def tile_order(columns: NDArray[np.float64], buckets: Buckets, rows: Rows) -> Rows:
    """Reorder `rows` by splitting them again and again where their ranks vary most."""
    rows, codes, single = rows.copy(), buckets.codes, ~(buckets.lows < buckets.highs)
    shares = (buckets.counts / columns.shape[1]).astype(np.float32)
    ranks = np.cumsum(shares, axis=1) - shares / 2
    # Ranks also vary inside a bucket, which matters once few features have been split many times.
    inner = np.where(single, np.float32(0), shares**2 / 12)
    offsets = np.arange(len(codes))[:, None] * shares.shape[1]
    pending = [(0, len(rows))]
    while pending:
        first, end = pending.pop()
        if first // TILE == (end - 1) // TILE:
            continue
        node = rows[first:end]
        cells = codes.take(node[:: -(-len(node) // _SAMPLE)], axis=1) + offsets
        sample = ranks.take(cells)
        means = sample.mean(axis=1)
        sample -= means[:, None]
        variances = np.einsum("fr,fr->f", sample, sample) / sample.shape[1]
        feature = int(np.argmax(variances + inner.take(cells[:, ::8]).mean(axis=1)))
        keys = _slanted_keys(sample, feature, ranks, codes, node) if len(codes) > _BLEND else None
        if keys is None and single.take(cells[feature]).all():
            lower = (ranks[feature] < means[feature]).take(codes[feature].take(node))
            split = first + int(np.count_nonzero(lower))
            if min(split - first, end - split) > len(node) // 16:
                # Categories part cleanly, at the price of one tile that straddles the cut.
                rows[first:end] = np.concatenate([node[lower], node[~lower]])
                pending += [(first, split), (split, end)]
                continue
        split = _middle_boundary(first, end)
        rows[first:end] = node[
            np.argpartition(columns[feature].take(node) if keys is None else keys, split - first)
        ]
        pending += [(first, split), (split, end)]
    return rows


def _slanted_keys(
    sample: NDArray[Any], feature: int, ranks: NDArray[Any], codes: NDArray[Any], node: Rows
) -> Any:
    """Where many features vary together, each row's place along their main direction; else None."""
    along = sample[feature]
    for _ in range(3):  # power iteration; einsum, because BLAS would start threads of its own
        direction = np.einsum("fr,r->f", sample, along)
        direction /= np.sqrt((direction**2).sum()) + 1e-30
        along = np.einsum("fr,f->r", sample, direction)
    if (along**2).sum() <= _BLEND_GAIN * (sample[feature] ** 2).sum():
        return None
    chosen = np.argsort(-np.abs(direction))[:_BLEND]
    return sum((direction[f] * ranks[f]).take(codes[f].take(node)) for f in chosen)


def _middle_boundary(first: int, end: int) -> int:
    """The end of a group, or failing that of a tile, that is nearest the middle."""
    unit = GROUP * TILE if end - first > GROUP * TILE else TILE
    return min(max(round((first + end) / 2 / unit), first // unit + 1), (end - 1) // unit) * unit
