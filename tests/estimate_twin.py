"""Estimates and probabilities as docs/meanings.md defines them, by brute force. It shares no code with the engine."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import xxhash

from twin import is_missing

RULES = {
    "rank": lambda rank, distance: 1 / rank,
    "sqrt_rank": lambda rank, distance: rank**-0.5,
    "sharp": lambda rank, distance: rank**-1.5,
    "distance": lambda rank, distance: max(distance, 1e-9) ** -2,
}


def shares(ranked, voters, rule):
    """Each voter's share by its row, from (row, votes, distance), best first."""
    weights, rank = {}, 0
    for (_, distance), tied in groupby(ranked, key=lambda hit: hit[1:]):
        rows = [hit[0] for hit in tied]
        if rank < voters:
            total = sum(RULES[rule](r + 1, distance) for r in range(rank, min(rank + len(rows), voters)))
            weights |= dict.fromkeys(rows, total / len(rows))
        rank += len(rows)
    return {row: weight / sum(weights.values()) for row, weight in weights.items()}


def text_knot(text):
    bits = xxhash.xxh3_64_intdigest(text.encode()) & ~(1 << 62) | 1 << 61
    return float(np.uint64(bits).view(np.float64))


def effect(curve, cell):
    """A saved curve's effects for one cell."""
    effects = np.array(curve["effects"])
    if is_missing(cell):
        return np.array(curve["missing"] or 0 * effects[0])
    if isinstance(cell, str):
        return dict(zip(curve["knots"], effects, strict=True)).get(text_knot(cell), 0 * effects[0])
    return np.array([np.interp(cell, curve["knots"], column) for column in effects.T])


def gap(asked, cell, spread):
    if is_missing(asked) or is_missing(cell):
        return 0
    return np.clip((cell - asked) / spread, -4, 4) if spread else float(cell != asked)


def along_trend(stored, query, spreads, voters, values, ridge, weights=None):
    """The value at the query of a ridge regression on the voters."""
    sizes, share = np.array([(weights or {}).get(name, 1) for name in stored], float), list(voters.values())
    gaps = np.array(
        [[gap(query[name], stored[name][row], spreads[name]) for name in stored] for row in voters]
    )
    design = np.column_stack([np.ones(len(voters)), gaps * np.sqrt(sizes * sizes.sum() / (sizes @ sizes))])
    penalty = np.diag([0] + [ridge] * len(stored))
    return np.linalg.solve(design.T * share @ design + penalty, design.T * share @ values)[0]


def estimate(stored, amounts, query, spreads, voters, ridge=0.1, weights=None, curves=(), by_ratio=False):
    """The estimate from `voters`, which are shares by row."""
    if not voters:
        return np.nan
    rows, share = list(voters), np.array(list(voters.values()))
    values, change = np.array([amounts[row] for row in rows], float), np.zeros(len(rows))
    for curve in curves:
        name = curve["feature"]
        if curve["missing"] or not is_missing(query[name]):
            change += [(effect(curve, query[name]) - effect(curve, stored[name][row]))[0] for row in rows]
    adjusted = values * np.exp(change) if by_ratio else values + change
    value = share @ adjusted
    if ridge is not None:
        at_query = along_trend(stored, query, spreads, voters, adjusted, ridge, weights)
        limit = 3 * np.sqrt(share @ (adjusted - value) ** 2)
        value += np.clip(at_query - value, -limit, limit)
    return value if values.min() < 0 else max(value, 0)


def support(voters, labels):
    sums = defaultdict(float)
    for row, share in voters.items():
        sums[labels[row]] += share
    return sums


def refined(ranked, labels, stored, query, spreads, voters):
    """Each class's probability under the plain defaults."""
    wide, odds = shares(ranked, voters, "sqrt_rank"), defaultdict(float)
    near = support(shares(ranked, voters, "distance"), labels)
    for label, share in support(wide, labels).items():
        moved = along_trend(stored, query, spreads, wide, [labels[row] == label for row in wide], 0.3)
        odds[label] = (0.7 * share + 0.3 * near[label]) * np.exp(0.5 * (moved - share) / share)
    return defaultdict(float, {label: each / sum(odds.values()) for label, each in odds.items()})


def blended(ranked, labels, query, saved, possible):
    """Each class's probability under saved defaults that have a blend."""
    blend, by = (
        saved["blend"],
        {rule: support(shares(ranked, saved["voters"], rule), labels) for rule in RULES},
    )
    sums = blend["offsets"] + sum(
        (effect(curve, query[curve["feature"]]) for curve in saved["curves"]), np.zeros(1)
    )
    odds = {}
    for label, own in zip(blend["classes"], sums, strict=True):
        wide, sharp = by["sqrt_rank"][label], by["sharp"][label]
        ways = [np.log(wide + 0.02), np.log(sharp + 0.02), sharp, by["distance"][label]]
        odds[label] = np.exp(own + np.dot(ways, blend["strengths"])) * (label in possible)
    new = {label: share for label, share in by["rank"].items() if label not in odds}
    return new | {label: each / sum(odds.values()) * (1 - sum(new.values())) for label, each in odds.items()}
