"""Weights that measure each number against the gap that is usual between a row and its best rows.

A feature that follows from the others then shows a small error, and a noisy one does not drown the rest.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.ruler import Ruler
from minicolumn.tasks.cleaning.surroundings import Surroundings

_SAMPLE, _K = 1000, 20
_LEAST_GAP = 0.02  # standard deviations


def usual_gap_factors(searcher: Searcher, ruler: Ruler) -> dict[str, float]:
    """Give what to multiply the weights of the number features by, under a measure of squares."""
    reader, places = searcher.reader, findable.sample(searcher, _SAMPLE)
    has_spread = np.isfinite(ruler.scales)
    names, scales = list(compress(ruler.names, has_spread)), ruler.scales[has_spread]
    if places.size < 2 or not names:
        return {}
    gaps = Ruler(names, scales, np.zeros(len(names)), squared=False, ranks_all=True)
    missing = replace(gaps, scales=np.zeros(len(names)), weights=np.ones(len(names)))
    k = min(_K, places.size - 1)
    sums, pairs, sampled = np.zeros(len(names)), np.zeros(len(names)), []
    for table, best in findable.with_best_others(searcher, places, k):
        around = Surroundings.read(reader, best.places(), k, names)
        asked, stored = gaps.columns(table), gaps.columns(around.table)
        sums += gaps.terms(asked, stored, around.entries).sum(axis=0)
        pairs += k * (asked == asked).sum(axis=1) - missing.terms(asked, stored, around.entries).sum(axis=0)
        sampled.append(asked)
    with np.errstate(all="ignore"):
        deviations = np.fmax(np.ma.masked_invalid(np.hstack(sampled)).std(axis=1).filled(0) * scales, 1)
        usual = sums / np.maximum(pairs, 1) + _LEAST_GAP * deviations
        # The numbers together keep about the weight that they have in standard deviations, beside the texts.
        factors = np.mean((usual / deviations) ** 2) / usual**2
    is_sound = (np.isfinite(factors) & (factors > 0)).all()  # cells near the largest float overflow
    return dict(zip(names, factors.tolist(), strict=True)) if is_sound else {}
