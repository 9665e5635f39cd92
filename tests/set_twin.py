"""A naive twin of set search, on SciPy's maximum bipartite matching. It shares no code with the engine."""

from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

STYLES = ["few", "bytes", "tenths", "reals", "peaks", "wide", "tokens"]


def random_sets(rng, style, count, longest):
    draw = {
        "few": lambda size: rng.integers(0, 4, size),
        "bytes": lambda size: rng.integers(0, 256, size),
        "tenths": lambda size: rng.integers(-30, 30, size) / 10,
        "reals": lambda size: rng.random(size) * 100,
        "peaks": lambda size: rng.zipf(1.3, size) % 500 + np.round(rng.normal(0, 0.1, size), 4),
        "wide": lambda size: rng.zipf(1.2, size) % 3000,
        "tokens": lambda size: np.char.add("t", (rng.zipf(1.2, size) % 50_000).astype(str)),
    }[style]
    return [draw(size).tolist() for size in rng.integers(0, longest + 1, count)]


def cleaned(items):
    return list(dict.fromkeys(items)) if items and isinstance(items[0], str) else items


def pairs(query, stored, radius, inhibition):
    if not query or not stored:
        return 0
    if isinstance(query[0], str):
        return len(set(query) & set(stored))
    near = np.abs(np.array(query, float)[:, None] - np.array(stored, float)) <= radius * (1 + 1e-9)
    if not inhibition or not near.any():
        return int(near.sum())
    return int((maximum_bipartite_matching(csr_array(near)) >= 0).sum())


def score(query, stored, within=0, inhibition=True):
    query, stored, radii = cleaned(query), cleaned(stored), np.atleast_1d(within).tolist()
    mean = Fraction(sum(pairs(query, stored, radius, inhibition) for radius in radii), len(radii))
    return float(mean and mean / (len(query) + len(stored) - (mean if inhibition else 0)))


def best(stored, query, k, **options):
    """(row, score) for the best of `stored`, which maps row numbers to sets."""
    scored = [(row, score(query, items, **options)) for row, items in stored.items()]
    return sorted((entry for entry in scored if entry[1]), key=lambda entry: (-entry[1], entry[0]))[:k]


def assert_exact(index, stored, queries, k, where=None, **options):
    stored = stored if isinstance(stored, dict) else dict(enumerate(stored))
    hits = index.query(queries, k, where=where, **options)
    assert len(hits) == len(queries)
    for query, rows, scores, found in zip(queries, hits.rows, hits.scores, hits.found, strict=True):
        answer = list(zip(rows[:found].tolist(), scores[:found].tolist(), strict=True))
        assert answer == best(stored, list(query), k, **options)
