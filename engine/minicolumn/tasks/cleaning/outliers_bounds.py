"""Upper bounds on the outlier scores of all stored rows, with no search.

A row is no farther from its k nearest rows than from any k others. Similar rows lie side by side in a segment,
so the nearest of those around it give a bound that rules out nearly every row. Where all rows are about
equally far apart it does not, and those that are left are compared with more of the rows around them.
"""

from functools import partial

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.index.places import Places
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.ruler import Ruler

_BLOCK = 128  # consecutive rows that are compared with each other
_AT_ONCE = 16 * _BLOCK
_MOST_CELLS = 2**18  # that one row is compared with, beyond which a search is the cheaper
_ROUNDING = 1 + 1e-9  # a search adds the same terms in another order


def score_bounds(searcher: Searcher, ruler: Ruler, k: int) -> tuple[Places, Reals]:
    """Give the rows that a searcher can find, and for each a score that it cannot exceed."""
    reader, parts = searcher.reader, []
    bounds: list[Reals] = []

    def bounded(rows: Reals) -> Reals:
        size = min(_BLOCK, rows.shape[1])
        if size <= k:
            return np.full(rows.shape[1], np.inf)
        distances = ruler.within_blocks(np.ascontiguousarray(rows), size)
        distances.partition(k, axis=1)
        nearest = distances[:, : k + 1]  # one of them is the row itself
        return np.asarray(nearest.sum(axis=1) * (_ROUNDING / k))

    for places in findable.in_stored_order(searcher, findable.rows_at_once(reader)):
        parts.append(places)
        if _has_bounds(ruler, k):
            rows = ruler.columns(reader.take(places, ruler.names))
            pieces = (rows[:, first : first + _AT_ONCE] for first in range(0, places.size, _AT_ONCE))
            bounds += reader.loader.threads.map(bounded, pieces)
        else:
            bounds.append(np.full(places.size, np.inf))
    return Places.joined(parts), np.concatenate(bounds)


def may_reach(searcher: Searcher, ruler: Ruler, k: int, chosen: Integers, score: float) -> Integers:
    """Keep those rows that may still have this score. They are rising places among the rows of `score_bounds`."""
    if not _has_bounds(ruler, k):
        return chosen
    reader, first, enough = searcher.reader, 0, score * k / _ROUNDING
    most, kept = max(_MOST_CELLS // (_BLOCK * len(ruler.names)), 1), []
    for places in findable.in_stored_order(searcher, findable.rows_at_once(reader)):
        own = chosen[slice(*np.searchsorted(chosen, [first, first + places.size]))]
        if len(own):
            rows = ruler.columns(reader.take(places, ruler.names))
            total = partial(ruler.nearest_around, rows, count=k + 1, enough=enough, size=_BLOCK, most=most)
            pieces = (own[part] - first for part in findable.slices(len(own), _BLOCK))
            kept.append(own[np.concatenate(list(reader.loader.threads.map(total, pieces))) >= enough])
        first += places.size
    return np.concatenate(kept)


def _has_bounds(ruler: Ruler, k: int) -> bool:
    return ruler.ranks_all and bool(ruler.names) and k < _BLOCK
