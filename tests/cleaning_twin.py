"""Filling, outliers and duplicates as docs/cleaning.md defines them, by brute force.

It shares no code with the engine. Tables are those of `twin`, and `spreads` has None for a text column.
"""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np

from twin import is_missing, rows_of


def terms(asked, stored, spreads, power, weights=None):
    """What each feature adds to the distance from one row to another, before any root."""
    added = {}
    for name, spread in spreads.items():
        weight = (weights or {}).get(name, 1)
        if is_missing(asked[name]) or not weight:
            added[name] = 0.0
        elif spread and not is_missing(stored[name]):
            added[name] = weight * (abs(asked[name] - stored[name]) / spread) ** power
        else:
            added[name] = weight * float(asked[name] != stored[name])
    return added


def nearest(asked, rows, spreads, power, weights=None, allowed=None):
    """(distance, row number), nearest first."""
    numbers = range(len(rows)) if allowed is None else allowed
    return sorted(
        (sum(terms(asked, rows[n], spreads, power, weights).values()) ** (1 / power), n) for n in numbers
    )


def fill(stored, queries, spreads, k=32, weights=None):
    rows, filled = rows_of(stored), []
    guides = [name for name in stored if (weights or {}).get(name, 1)]
    for asked in rows_of(queries):
        filled.append(dict(asked))
        for name in (name for name in stored if is_missing(asked[name])):
            having = [n for n, row in enumerate(rows) if not is_missing(row[name])]
            best = nearest(asked, rows, spreads, 1, weights)[:k]
            if sum(n in having for _, n in best) < k / 4:
                best = nearest(asked, rows, spreads, 1, weights, having)[:k]
            lacked = [other for other in stored if is_missing(asked[other])]
            best = [(far, n) for far, n in best if not all(is_missing(rows[n][other]) for other in lacked)]
            if all(is_missing(asked[guide]) for guide in guides):
                best = [(0, n) for n in having]
            voters = [rows[n] for _, n in best]
            if not having:
                filled[-1][name] = None
            elif spreads[name] is None:
                filled[-1][name] = _commonest([row[name] for row in voters], _rank_weights(best))
            else:
                numbers = [guide for guide in guides if spreads[guide] is not None]
                filled[-1][name] = _along_trend(asked, name, voters, _rank_weights(best), numbers)
    return filled


def _rank_weights(best):
    weights = []
    for _, tied in groupby(best, key=lambda entry: entry[0]):
        ranks = [len(weights) + n + 1 for n, _ in enumerate(tied)]
        weights += [sum(rank**-0.75 for rank in ranks) / len(ranks)] * len(ranks)
    return np.array(weights) / sum(weights)


def _commonest(texts, weights):
    support = defaultdict(float)
    for text, weight in zip(texts, weights, strict=True):
        if text is not None:
            support[text] += weight
    return max(support, key=lambda text: round(support[text], 9))


def _along_trend(asked, target, voters, weights, guides):
    """Ridge regression in its usual form, with an unknown for each feature."""

    def centred(name):
        values = np.array([row[name] for row in voters], float)
        has = ~np.isnan(values)
        mean = values[has][0] if np.ptp(values[has]) == 0 else np.average(values[has], weights=weights[has])
        return mean, np.where(has, values - mean, 0.0), values[has]

    columns, gaps = [], []
    for name in guides:
        if not is_missing(asked[name]) and any(not is_missing(row[name]) for row in voters):
            mean, offsets, _ = centred(name)
            if unit := math.sqrt(weights @ offsets**2 + (asked[name] - mean) ** 2):
                columns.append(offsets / unit)
                gaps.append((asked[name] - mean) / unit)
    mean, offsets, values = centred(target)
    if columns:
        x = np.array(columns)
        mean += np.linalg.solve((x * weights) @ x.T + 0.3 * np.eye(len(x)), (x * weights) @ offsets) @ gaps
    return float(np.clip(mean, values.min(), values.max()))


def usual_gap_weights(stored, spreads, weights=None):
    """The default weights of `outliers`, for a table that is small enough to be its own sample."""
    rows, weights = rows_of(stored), dict.fromkeys(stored, 1) | (weights or {})
    pairs = [
        (row, rows[other])
        for number, row in enumerate(rows)
        for _, other in nearest(row, rows, spreads, 2, weights, set(range(len(rows))) - {number})[:20]
    ]
    usual, shares = {}, []
    for name in (name for name in stored if spreads[name] and weights[name]):
        gaps = np.array([(one[name], other[name]) for one, other in pairs], float) @ [1, -1]
        deviation = max(np.nanstd(np.array(stored[name], float)), spreads[name])
        usual[name] = np.nanmean(abs(gaps)) + 0.02 * deviation
        shares.append((usual[name] / deviation) ** 2)
    return weights | {
        name: weights[name] * np.mean(shares) * (spreads[name] / gap) ** 2 for name, gap in usual.items()
    }


def outliers(stored, queries, spreads, k=20, power=2, weights=None, allowed=None):
    """{place: (score, features to blame)}, for the queries or else for the allowed stored rows."""
    rows, found = rows_of(stored), {}
    allowed = list(range(len(rows)) if allowed is None else allowed)
    for place, asked in ((n, rows[n]) for n in allowed) if queries is None else enumerate(rows_of(queries)):
        others = [n for n in allowed if queries is not None or n != place]
        best = nearest(asked, rows, spreads, power, weights, others)[:k]
        each = [terms(asked, rows[n], spreads, power, weights) for _, n in best]
        added = {name: sum(of_row[name] for of_row in each) for name in stored}
        worst = sorted(added, key=lambda name: -added[name])[:3]
        blamed = [name for name in worst if added[name] > 0 and added[name] >= added[worst[0]] / 4]
        found[place] = sum(distance for distance, _ in best) / len(best), blamed
    return found


def duplicates(rows, rank, k):
    """{(row, later row)} and {row: first row of its group}. `rank` gives a sort key, or None for no match."""
    firsts, pairs = {}, set()
    for number, row in enumerate(rows):
        first = firsts.setdefault(row, number)
        if first != number and rank(row, row) is not None:
            pairs.add((first, number))
    for row, number in firsts.items():
        keys = [(rank(row, other), n) for other, n in firsts.items() if n != number]
        matches = sorted(entry for entry in keys if entry[0] is not None)[:k]
        pairs |= {(min(number, n), max(number, n)) for _, n in matches}
    group = {number: number for pair in pairs for number in pair}
    while any(group[one] != group[other] for one, other in pairs):
        for one, other in pairs:
            group[one] = group[other] = min(group[one], group[other])
    return pairs, group
