"""The exact best sets of each query. For one query and one segment, the search has four steps.

1. Each element of the query becomes a window, which is the range of codes within its radius (`windows`).
2. The postings give every set a count of pairs, which is exact or too high (`counting`).
3. Sets lie in order of length, and lengths limit a score. So a tile is passed over if its lengths cannot reach
   the k-th best so far. In the other tiles, the counts pick out the sets that might.
4. Those sets are offered to the query's heap. If a count may be too high, the set's own codes settle it first.

A work item is one query and one segment. Every loop that can run long looks at the stop flag.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import (
    address_of,
    bit_length,
    bits_of,
    fill_words,
    int64s,
    load_words,
    lowest_bit,
    occupied,
    real_of,
    store_words,
    variable,
)
from minicolumn.native.top_k import MINOR_BITS, bar_of, is_stopped, key_of, next_item, offer, state_of
from minicolumn.sets.kernels.counting import count_all_pairs, pair_by_lines, pair_by_walking
from minicolumn.sets.kernels.layout import (
    LINE,
    TILE,
    Counters,
    Job,
    clear,
    length_of,
    of_tile,
    scratch_at,
    wide_windows,
)
from minicolumn.sets.kernels.windows import find_windows, true_pairs, widen

# A set's minor rank is this less the bits of its score, which may pass 1 without inhibition.
TOP = int(np.float64(np.inf).view(np.int64))

_CHECK_STEPS = 4  # checking an element takes about as long as walking this many entries of a posting
_ANY_SCORE = TOP >> 63 - MINOR_BITS  # the key of the score 0
_TOO_MANY_PAIRS = 2.0**60


class Request(NamedTuple):
    """What a search asks, and what its scratch memory was sized for."""

    values: Reals  # query q is `values[starts[q] : starts[q + 1]]`, rising
    starts: Integers
    reaches: Reals  # rising
    inhibition: bool
    minor_limit: int  # the highest minor rank of a match, at most TOP
    longest: int  # the elements of the longest query
    most_lines: int  # of one tile


class Visit(NamedTuple):
    """One query in one segment, once its windows are planned."""

    query: int  # its number
    size: int  # its elements
    most: int  # the pairs that any set can have, summed over the radii
    by_lines: bool  # whether it pairs by lines, and so tile by tile
    checks_all: bool  # whether it counts nothing, and checks every set against its codes
    is_exact: bool  # whether the counts are the true pairs, apart from those of crowded sets


@inlined
def _most_pairs(job: Job, size: int, length: int) -> int:
    return min(size, length) if job.inhibition else size * length


@inlined
def _rank(job: Job, pairs: int, elements: int) -> int:
    """Give the minor rank of two sets that have so many pairs, and so many elements together."""
    return int(TOP - bits_of(pairs / (job.radii * elements - pairs * job.inhibition)))


@inlined
def _bar(job: Job, query: int) -> int:
    return min(bar_of(state_of(job.best, query)), job.cut_off)


@inlined
def _pairs_needed(job: Job, query: int, elements: int) -> int:
    """Give the pairs without which two sets of so many elements together cannot reach the query's bar."""
    bar = _bar(job, query)
    if bar >= _ANY_SCORE:
        return 1
    score = real_of(TOP - (bar + 1 << 63 - MINOR_BITS))
    pairs = score / (1 + score * job.inhibition) * (job.radii * elements)
    return int(min(pairs, _TOO_MANY_PAIRS) * (1 - 1e-12)) + 1


@inlined
def _plan(job: Job, segment: np.void, number: int, query: Reals, reaches: Reals) -> Visit:
    sets = segment["patterns"]
    by_lines = job.inhibition and reaches[job.radii - 1] >= segment["group_width"]
    is_exact, most, steps = True, 0, 0
    for radius in range(job.radii):
        count = find_windows(job, segment, query, radius, reaches[radius])
        is_whole, more = widen(job, segment, radius, by_lines)
        is_exact &= is_whole
        most += _most_pairs(job, count, length_of(segment, sets - 1))
        steps += more
    # A query far longer than the stored sets is quicker to check against each.
    is_long = steps > _CHECK_STEPS * int64s(segment["starts"])[sets]
    return Visit(
        number, len(query), most, by_lines, job.inhibition and segment["codes"] != 0 and is_long, is_exact
    )


@helper
def _offer_tile(job: Job, segment: np.void, visit: Visit, tile: int, counters: Counters) -> None:
    """Offer a tile's candidates. The spare room has a line of those, then a line of the sets not counted."""
    candidates, uncounted = int64s(job.scratch.spare), int64s(job.scratch.spare + LINE)
    for word in range(LINE // 8):
        left = candidates[word]
        while left:
            bit = lowest_bit(left)
            left &= left - 1
            position, pairs = TILE * tile + 64 * word + bit, variable(0)
            length, is_uncounted = length_of(segment, position), uncounted[word] >> bit & 1
            for plane in range(counters.depth):
                pairs |= (int64s(counters.planes + LINE * plane)[word] >> bit & 1) << plane
            if is_uncounted:
                pairs = min(visit.most, job.radii * _most_pairs(job, visit.size, length))
            if key_of(variable(0), _rank(job, pairs, visit.size + length)) > _bar(job, visit.query):
                continue
            if is_uncounted or not visit.is_exact:
                pairs = true_pairs(job, segment, position)
            rank = _rank(job, pairs, visit.size + length)
            if pairs and key_of(variable(0), rank) <= _bar(job, visit.query):
                offer(job.best, visit.query, segment, position, variable(0), rank)


@inlined
def _search_tile(job: Job, segment: np.void, visit: Visit, tile: int, counters: Counters) -> None:
    shortest, longest = TILE * tile, min(TILE * (tile + 1), segment["patterns"]) - 1
    needed = _pairs_needed(job, visit.query, visit.size + length_of(segment, shortest))
    possible = job.radii * _most_pairs(job, visit.size, length_of(segment, longest))
    searchable = load_words(segment["searchable"] + LINE * tile)
    if needed > min(visit.most, possible) or not occupied(searchable):
        return
    for radius in range(job.radii if visit.by_lines and not visit.checks_all else 0):
        pair_by_lines(job, segment, tile, wide_windows(job.scratch, radius), counters)
    enough = fill_words(-1)  # compares all counts with `needed`, from the lowest bit up
    for plane in range(counters.depth):
        bits = load_words(counters.planes + LINE * plane)
        enough = enough & bits if needed >> plane & 1 else enough | bits
    uncounted = fill_words(-1) if visit.checks_all else load_words(segment["crowded"] + LINE * tile)
    if occupied((enough | uncounted) & searchable):
        store_words(job.scratch.spare, (enough | uncounted) & searchable)
        store_words(job.scratch.spare + LINE, uncounted)
        _offer_tile(job, segment, visit, tile, counters)


@helper
def _search_segment(job: Job, segment: np.void, number: int, query: Reals, reaches: Reals) -> None:
    visit = _plan(job, segment, number, query, reaches)
    if not visit.most:
        return
    counters = Counters(job.scratch.planes, max(bit_length(visit.most), 3))
    clear(counters.planes, segment["tiles"] * counters.depth)
    for radius in range(0 if visit.by_lines or visit.checks_all else job.radii):
        if job.inhibition:
            pair_by_walking(job, segment, wide_windows(job.scratch, radius), counters)
        else:
            count_all_pairs(job, segment, wide_windows(job.scratch, radius), counters)

    # Sets about as long as the query can score highest, so they come first.
    nearest = 0
    while nearest + 1 < segment["tiles"] and length_of(segment, TILE * (nearest + 1) - 1) < visit.size:
        nearest += 1
    for step in range(segment["tiles"]):
        if is_stopped(job.best):
            return
        tile = nearest - step if step <= nearest else step
        _search_tile(job, segment, visit, tile, of_tile(counters, tile))


@kernel
def search(segments: NDArray[np.void], request: Request, heaps: Integers, memory: NDArray[np.uint8]) -> None:
    """Offer each segment's best sets to each query. Each thread calls it with `scratch_bytes` of its own."""
    values, starts, reaches = request.values, request.starts, request.reaches
    scratch = scratch_at(address_of(memory), request.most_lines, request.longest)
    cut_off = key_of(variable(0), request.minor_limit)
    job, queries = Job(address_of(heaps), len(reaches), request.inhibition, cut_off, scratch), len(starts) - 1
    while True:
        item = next_item(job.best)
        if item >= queries * len(segments):
            return
        number = item % queries
        _search_segment(
            job, segments[item // queries], number, values[starts[number] : starts[number + 1]], reaches
        )
