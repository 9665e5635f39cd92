"""Upper bounds on the outlier scores of all stored rows, with no search.

A row is no farther from its k nearest rows than from any k others. Similar rows lie side by side in a segment,
so the nearest of those around it give a bound that rules out nearly every row.
"""

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.index.places import Places
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.ruler import Ruler

_BLOCK = 128  # consecutive rows that are compared with each other
_AT_ONCE = 16 * _BLOCK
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
        if ruler.ranks_all and ruler.names and k < _BLOCK:
            rows = ruler.columns(reader.take(places, ruler.names))
            pieces = (rows[:, first : first + _AT_ONCE] for first in range(0, places.size, _AT_ONCE))
            bounds += reader.loader.threads.map(bounded, pieces)
        else:
            bounds.append(np.full(places.size, np.inf))
    return Places.joined(parts), np.concatenate(bounds)
