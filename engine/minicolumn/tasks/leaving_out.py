"""Searching for a stored row as if it had been deleted."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.index.reader import View
from minicolumn.native.top_k import PLACE, ROW, TIE_QUERY, TIE_ROWS
from minicolumn.search import filters
from minicolumn.search.matches import Matches
from minicolumn.search.search import Request, Searcher, search


def search_without(view: View, searcher: Searcher, queries: Any, request: Request, own: Integers) -> Matches:
    """Each query's best rows, apart from the row whose number `own` gives for it."""
    sift = partial(_ties_without, view, request, own)
    matches = search(view, searcher, queries, replace(request, k=request.k + 1), sift_ties=sift)
    is_own = matches.entries[:, :, ROW] == own[:, None]
    entries = np.where(is_own[:, :, None], -1, matches.entries)
    entries = np.take_along_axis(entries, np.argsort(is_own, axis=1, kind="stable")[:, :, None], axis=1)
    return replace(matches, entries=entries).shortened(request.k)


def _ties_without(view: View, request: Request, own: Integers, ties: Integers) -> Integers:
    """A tie may stand for its row and all later repeats of it, and the own row may be any of those."""
    own = own[ties[:, TIE_QUERY]]
    alone = (ties[:, ROW] == own) & (ties[:, TIE_ROWS] == 1)
    runs = np.flatnonzero((ties[:, ROW] <= own) & (ties[:, TIE_ROWS] > 1))
    numbers = ties[runs, PLACE] >> 32
    for number in np.unique(numbers).tolist():
        segment, here = view.snapshot.segments[number], runs[numbers == number]
        members = view.members(segment)
        allowed = np.flatnonzero(filters.passing(view, segment, request.conditions))
        keys = members.patterns[allowed] << 46 | members.rows[allowed]
        allowed, keys = allowed[np.argsort(keys)], np.sort(keys)
        wanted = members.patterns[ties[here, PLACE] & 0xFFFF] << 46 | own[here] - segment.first_row
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        ties[here[keys[at] == wanted], TIE_ROWS] -= 1
        is_head = ties[here, ROW] == own[here]
        following = allowed[at[is_head] + 1]
        ties[here[is_head], ROW] = members.rows[following] + segment.first_row
        ties[here[is_head], PLACE] = number << 32 | following
    return ties.compress(~alone, axis=0)
