"""How many votes make two rows duplicates, judged by how many the rows of this table share by chance.

Among unrelated rows, each further vote is rarer than the one before. Duplicates show as a second hill in those
counts, or lie beyond the place where the counts have run out.
"""

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable

_K = 10
_SAMPLE, _LEAST_SAMPLE, _SAMPLE_CELLS = 4096, 100, 2**20
_UNRELATED = 0.99  # of rows have fewer than _K duplicates, it is assumed
_FEWEST_PAIRS = 5  # that make a hill


def choose_min_votes(searcher: Searcher, most: int, step: int) -> int | None:
    """Give the fewest votes of a duplicate, or None if nothing short of all votes stands out from chance.

    A row can get `most` votes, and one feature gives `step` at most.
    """
    reader, measure = searcher.reader, searcher.measure
    wanted = min(max(_SAMPLE_CELLS // max(len(reader.schema.features), 1), _LEAST_SAMPLE), _SAMPLE)
    places = findable.sample(searcher, wanted)
    if places.size < 2:
        return None
    parts = findable.with_best_others(searcher, places, min(_K, places.size - 1))
    found = Neighbours.joined([neighbours for _, neighbours in parts])
    levels = measure.scores(found)["votes"].astype(np.int64) // step
    partners, own = found.best.rows, places.rows[:, None]
    pairs = np.minimum(own, partners) * reader.settings.next_row + np.maximum(own, partners)
    distinct = np.unique(pairs[partners >= 0], return_index=True)[1]
    counts = np.bincount(levels[partners >= 0][distinct], minlength=most // step + 1)
    level = first_level(counts, int(np.quantile(levels[:, -1], _UNRELATED, method="lower")))
    return None if level is None else level * step


def first_level(counts: Integers, chance: int) -> int | None:
    """Give the lowest level of duplicates, from the pairs at each level and one that unrelated rows reach."""
    top = len(counts) - 1
    for level in range(max(chance + 1, -(-top // 3)), top):
        count, beyond = counts[level], counts[level + 1 :]
        if count <= beyond[0] and beyond.sum() >= _FEWEST_PAIRS and beyond.max() > 2 * count + 2:
            # Where the valley is wide, its middle is safest from what the sample has missed on either side.
            return level if count else level + int(np.flatnonzero(beyond)[0] + 1) // 2
    empty = [level for level in range(chance + 1, top) if not counts[level]]
    middle = (empty[0] + top + 1) // 2 if empty else top
    return middle if middle < top else None
