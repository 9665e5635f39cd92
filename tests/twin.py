"""The meanings of docs/meanings.md by brute force. It shares no code with the engine.

A table is a dict of columns. A column is a list or array of numbers or of text, with None or NaN where missing.
"""

from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np


def is_missing(cell):
    return cell is None or cell != cell


def spread(values):
    present = sorted(value for value in values if not is_missing(value))
    if not present or present[0] == present[-1]:
        return 0.0
    common, count = Counter(present).most_common(1)[0]
    others = [value for value in present if value != common]
    kept = np.array(others + [common] * min(count, len(others)), float)
    clipped = np.clip(kept, *np.percentile(kept, [10, 90]))
    return float((clipped - clipped.min()).std())


def compare(stored, query, spreads, radius=1, within=None, weights=None, measure="votes", scale=True):
    """Every stored row's votes and distance. `spreads` has None for a text column."""
    count = len(next(iter(stored.values())))
    votes, lanes = np.zeros(count, int), np.zeros((8, count))
    for place, name in enumerate(sorted(stored, key=lambda name: (len(name), name))):
        weight, asked = (weights or {}).get(name, 1), query[name]
        if is_missing(asked) or weight == 0:
            continue
        if spreads[name] is None:
            near = equal = np.array([cell == asked for cell in stored[name]], bool)
        else:
            gaps = np.abs(asked - np.array(stored[name], float))
            reach = within.get(name) if isinstance(within, dict) else within
            near = gaps <= (radius * spreads[name] if reach is None else reach) * (1 + 1e-9)
            equal = gaps == 0
        votes += int(weight) * near * (measure == "votes")
        if unit := spreads[name] if scale else spreads[name] is not None:
            sizes = gaps * ((1 if measure == "l2" else weight) / unit)
            terms = weight * sizes * sizes if measure == "l2" else sizes
            lanes[place % 8] += np.where(np.isnan(gaps), weight, terms)
        else:
            lanes[place % 8] += weight * ~equal
    while len(lanes) > 1:
        lanes = lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :]
    return votes, np.sqrt(lanes[0]) if measure == "l2" else lanes[0]


def ranking(stored, query, spreads, allowed=None, max_distance=np.inf, min_votes=0, **options):
    """(row, votes, distance) of all matching rows, best first. Under l1 and l2 the votes are 0."""
    votes, distances = compare(stored, query, spreads, **options)
    matches = (votes >= max(min_votes, options.get("measure", "votes") == "votes")) & (
        distances <= max_distance
    )
    rows = np.flatnonzero(matches & (True if allowed is None else np.asarray(allowed, bool)))
    rows = rows[np.lexsort([rows, distances[rows], -votes[rows]])]
    return list(zip(rows.tolist(), votes[rows].tolist(), distances[rows].tolist(), strict=True))


def class_vote(ranked, labels, voters=15):
    """The winning label and every class's score, from (row, *what ties are judged by), best first."""
    groups = defaultdict(list)
    for row, *key in ranked:
        if labels[row] is not None:
            groups[tuple(key)].append(row)
    scores, closest, rank = defaultdict(Fraction), {}, 0
    for number, rows in enumerate(groups.values()):
        if rank >= voters:
            break
        weight = sum(Fraction(1, r + 1) for r in range(rank, min(rank + len(rows), voters)))
        for row in rows:
            scores[labels[row]] += weight / len(rows)
            closest.setdefault(labels[row], (number, row))
        rank += len(rows)
    if not scores:
        return None, {}
    sizes = Counter(labels)
    winner = min(
        scores, key=lambda label: (-scores[label], closest[label][0], -sizes[label], closest[label][1])
    )
    return winner, {label: float(score / sum(scores.values())) for label, score in scores.items()}


def rows_of(table):
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


def spreads_of(index):
    return {feature.name: feature.spread for feature in index.features}


def answers(hits, measure="votes"):
    """Hits in the form of `ranking`, for each query."""
    votes = hits.votes if measure == "votes" else np.zeros_like(hits.rows)
    fields = zip(hits.ids.tolist(), votes.tolist(), hits.distances.tolist(), hits.found, strict=True)
    return [list(zip(ids, votes, distances, strict=True))[:found] for ids, votes, distances, found in fields]


def assert_exact(index, stored, queries, k, allowed=None, where=None, **options):
    spreads = spreads_of(index)
    expected = [ranking(stored, query, spreads, allowed, **options)[:k] for query in rows_of(queries)]
    assert (
        answers(index.query(queries, k=k, where=where, **options), options.get("measure", "votes"))
        == expected
    )


COLUMN_STYLES = [
    "normal",
    "small",
    "tenths",
    "times",
    "constant",
    "text",
    "names",
    "rare",
    "single",
    "wild",
    "empty",
]


def random_column(rng, style, count, missing=0.0):
    values = {
        "normal": lambda: rng.normal(size=count),
        "small": lambda: rng.integers(0, 4, count).astype(float),
        "tenths": lambda: rng.integers(-30, 30, count) / 10,
        "times": lambda: 1.7e9 + rng.integers(0, 1000, count),
        "constant": lambda: np.full(count, 7.0),
        "text": lambda: rng.choice(["red", "green", "blue", "007", "é\0"], count),
        "names": lambda: np.char.add("n", rng.integers(0, 300, count).astype(str)),
        "rare": lambda: (rng.random(count) < 0.02) * rng.integers(1, 300, count).astype(float),
        "single": lambda: rng.random(count, np.float32).astype(float),
        "wild": lambda: rng.normal(size=count) * 10.0 ** rng.integers(-30, 30, count),
        "empty": lambda: np.full(count, None),
    }[style]().tolist()
    return [None if gone else value for value, gone in zip(values, rng.random(count) < missing, strict=True)]


def random_table(rng, styles, count, missing=0.0):
    return {f"{style}{n}": random_column(rng, style, count, missing) for n, style in enumerate(styles)}


def take(table, rows):
    return {name: [column[row] for row in rows] for name, column in table.items()}
