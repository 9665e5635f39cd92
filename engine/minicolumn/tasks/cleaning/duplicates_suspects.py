"""Ruling out by sorting the rows that have no duplicate, since a search for each of a million takes minutes.

Deal the features into groups. If two rows differ in at most m features, they are equal in all groups but m. So
some choice of that many groups hashes alike for both, and a row that shares no such hash has no duplicate.
More groups give a sharper test, and more choices to try.
"""

import math
from itertools import combinations

import numpy as np

from minicolumn.arrays import Hashes, Integers
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.duplicates_originals import hashes_of, only_rows

_ROWS_A_CHOICE = 200  # with fewer, the searches that sorting saves are the cheaper
_MOST_CHOICES, _MOST_GROUPS = 512, 32
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def among_suspects(searcher: Searcher, exact: list[str], most_misses: int) -> Searcher:
    """Give a searcher that leaves out rows which differ from every other in more of the `exact` features."""
    count, budget = findable.count(searcher), searcher.reader.loader.cache.budget
    tried, most_groups = 0, min(len(exact), _MOST_GROUPS)
    for groups in range(most_misses + 1, most_groups + 1):
        choices, most_choices = math.comb(groups, most_misses), min(count // _ROWS_A_CHOICE, _MOST_CHOICES)
        if choices > most_choices or 8 * (groups + 4) * count > budget:
            break
        is_hardly_sharper = choices < 2 * tried and (groups < most_groups or choices == tried)
        if is_hardly_sharper:
            continue
        rows = _suspects(searcher, [exact[first::groups] for first in range(groups)], groups - most_misses)
        if len(rows) < count:
            searcher = searcher.among(only_rows(rows))
        count, tried = len(rows), choices
    return searcher


def _suspects(searcher: Searcher, groups: list[list[str]], equal: int) -> Integers:
    """Give the rows that are equal to some other row in so many of these groups of features."""
    rows, hashes = _group_hashes(searcher, groups)
    # Each key ends in its row's place, so a plain sort does, which is far quicker than an argsort.
    places, low_bits = np.arange(len(rows), dtype=np.uint64), np.uint64((1 << len(rows).bit_length()) - 1)

    def sharing(choice: tuple[int, ...]) -> Hashes:
        keys = hashes[choice[0]].copy()
        for group in choice[1:]:
            keys += hashes[group]
        keys &= ~low_bits
        keys |= places
        keys.sort()
        repeats = np.flatnonzero(keys[1:] ^ keys[:-1] <= low_bits)
        return np.asarray(np.append(keys[repeats], keys[repeats + 1]) & low_bits)

    is_suspect = np.zeros(len(rows), bool)
    for shared in searcher.reader.loader.threads.map(sharing, combinations(range(len(groups)), equal)):
        is_suspect[shared] = True
    return rows[is_suspect]


def _group_hashes(searcher: Searcher, groups: list[list[str]]) -> tuple[Integers, Hashes]:
    """Give the rows' numbers, and their hashes as (group, row). A missing cell equals no other."""
    reader, count, done = searcher.reader, findable.count(searcher), 0
    rows, hashes = np.empty(count, np.int64), np.empty((len(groups), count), np.uint64)
    for places in findable.in_stored_order(searcher, findable.rows_at_once(reader)):
        part, done = slice(done, done + places.size), done + places.size
        table = reader.take(places, [name for names in groups for name in names])
        rows[part] = places.rows
        for of_group, names in zip(hashes, groups, strict=True):
            of_group[part] = hashes_of(reader, table.select(names))
            for name in (name for name in names if table[name].null_count):
                of_group[part] += np.asarray(table[name].is_null()) * places.rows.astype(np.uint64) * _MIXER
    return rows, hashes
