"""Missed votes of one row for 512 queries at a time, where boxes rule out too little.

`counting` reads two unions of rows for each feature and query. A **team** of queries turns that around: for each
feature and code it lists the members whose range of buckets leaves that code out. A row then needs one such list
for each feature, and the same adders count them. That reads half as much, and needs no unions in memory.

The few rows that can reach a member's bar are checked at once. A member that finds many is left to the sweep.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import (
    LANES,
    address_of,
    bit_length,
    bits_where,
    choose,
    count_bits,
    fill_reals,
    fill_words,
    float64s,
    int64s,
    least,
    load_float64,
    load_words,
    lowest_bit,
    most,
    occupied,
    store_words,
    uint8s,
    variable,
)
from minicolumn.native.top_k import MINOR_BITS, bar_of, state_of
from minicolumn.vectors.kernels.counting import ADDER_PLANES, add_block
from minicolumn.vectors.kernels.jobs import Task, home_of, must_pause, next_share, open_search, progress_of
from minicolumn.vectors.kernels.layout import (
    BLOCK_BYTES,
    DONE,
    FEATURE_BYTES,
    LISTS_BYTES,
    MEMBER_BYTES,
    MISSING,
    MOST_PLANES,
    PLAN_BLOCK,
    REACH,
    ROWS_AT_ONCE,
    STRIP,
    TEAM,
    TEAM_BYTES_OF,
    TEAM_ROOMS,
    WEIGHT,
    WEIGHT_BITS,
    Job,
    Team,
    block_at,
    bundled_at,
    feature_at,
    member_at,
    segment_at,
    team_at,
)
from minicolumn.vectors.kernels.settling import check_waiting, take_row

# Costs for each feature, in the time that one query takes to count one tile.
PAIR_COST = 30  # of opening and pruning a pair
TILE_COST = 320  # of a tile's rows for a team
SIEVING_COST = 4  # of a tile that has no unions
STRIPS_A_TILE = 3  # that are left, at a guess, since those of a tile are alike
_MOST_FOUND = 256  # rows of a segment for one member, and four times k more
_PLANE_BYTES = LINE * MOST_PLANES  # of one row's counters


@inlined
def _allowed(job: Job, query: int) -> int:
    return int(bar_of(state_of(job.best, query)) >> MINOR_BITS)


@inlined
def _recruit(job: Job, team: Team, query: int) -> int:
    """Add a query to the team if it has to count this segment, and give what that saves."""
    home, progress = home_of(job, query), progress_of(job, query, job.place)
    if progress.key > bar_of(state_of(job.best, query)) or progress.found > _MOST_FOUND + 4 * job.k:
        return 0
    if home.is_crowded and _allowed(job, query) <= progress.key >> MINOR_BITS:
        return 0  # only distance can tell its rows apart
    member = member_at(team.members + MEMBER_BYTES * team.size)
    member.query, member.allowed = query, least(_allowed(job, query), team.whole)
    team.size += 1
    tiles = least(home.strips_left // STRIPS_A_TILE, (segment_at(job.segment).strips - progress.strip) >> 3)
    return int(PAIR_COST + tiles * (1 if job.counts_unions else SIEVING_COST))


@inlined
def _cost(job: Job, team: Team) -> int:
    """A team adds up whole blocks. A pair adds only the features that count, and heavy ones let it stop early."""
    cost = TILE_COST * segment_at(job.segment).strips // 8 * PLAN_BLOCK * team.count // team.entries
    return cost if team.whole == team.entries else cost * 3 // 2


@inlined
def _plan(job: Job, team: Team, features: int) -> None:
    """List the blocks of consecutive features that are counted at each bit of the weights."""
    weights = float64s(job.metric + 8 * WEIGHT * job.width)
    team.whole = team.count = team.entries = 0
    for bit in range(WEIGHT_BITS):
        for start in range(0, features, PLAN_BLOCK):
            block = block_at(team.blocks + BLOCK_BYTES * team.count)
            block.first, block.bit, block.counted = least(start, features - PLAN_BLOCK), bit, 0
            for number in range(start, block.first + PLAN_BLOCK):
                block.counted |= (int(weights[number]) >> bit & 1) << number - block.first
            team.whole += count_bits(block.counted) << bit
            team.entries += count_bits(block.counted)
            team.count += block.counted != 0


@helper
def _list_misses(job: Job, team: Team, number: int, lists: int) -> None:
    """Write the members that surely miss a feature's vote, for each of its codes."""
    column, end = float64s(team.column), (team.size + LANES - 1) // LANES
    for place in range(LANES * end):
        query = member_at(team.members + MEMBER_BYTES * least(place, team.size - 1)).query
        column[place] = float64s(job.queries + 8 * job.width * query)[number]
    feature = feature_at(segment_at(job.segment).features + FEATURE_BYTES * number)
    reach, asked = fill_reals(float64s(job.metric + 8 * REACH * job.width)[number]), team.column
    for code in range(feature.codes):
        edges, out = float64s(feature.edges + 8 * (code + (code & -LANES))), uint8s(lists + LINE * code)
        low, high = fill_reals(edges[0]), fill_reals(edges[LANES])
        for byte in range(end):
            values = load_float64(asked + LINE * byte)
            over, under = values - high, low - values
            out[byte] = bits_where(choose(over > under, over, under) > reach)
    for byte in range(end * feature.has_missing):
        values = load_float64(asked + LINE * byte)
        uint8s(lists + LINE * MISSING)[byte] = bits_where(values == values)


@inlined
def _start_at(team: Team, place: int, allowed: int) -> None:
    """Let a member's counter start so many below its top, so that a row is out when it overflows. -1 retires it."""
    member_at(team.members + MEMBER_BYTES * place).allowed, start = allowed, (1 << team.depth) - 1 - allowed
    for plane in range(team.depth + 1):
        word = int64s(team.starts + LINE * plane + 8 * (place >> 6))
        word[0] = word[0] & ~(1 << (place & 63)) | (start >> plane & 1) << (place & 63)


@inlined
def _prepare(job: Job, team: Team) -> None:
    for place in range(team.count):
        block = block_at(team.blocks + BLOCK_BYTES * place)
        for entry in range(PLAN_BLOCK):
            lists = team.lists + LISTS_BYTES * (PLAN_BLOCK * place + entry)
            if block.counted >> entry & 1:
                _list_misses(job, team, block.first + entry, lists)
            else:
                for at in range(lists, lists + LISTS_BYTES, LINE):
                    store_words(at, fill_words(0))
    highest = 0
    for place in range(team.size):
        highest = most(highest, member_at(team.members + MEMBER_BYTES * place).allowed)
    team.depth = most(
        bit_length(highest), block_at(team.blocks + BLOCK_BYTES * (team.count - 1)).bit + ADDER_PLANES
    )
    for place in range(TEAM):
        _start_at(
            team, place, member_at(team.members + MEMBER_BYTES * place).allowed if place < team.size else -1
        )


@inlined
def _missed(block: tuple[int, int], entry: int) -> Any:
    lists, codes = block
    return load_words(lists + LISTS_BYTES * entry + LINE * uint8s(codes)[STRIP * entry])


@helper
def _count(team: Team, codes: int) -> None:
    """Count the misses of some consecutive rows. The plane above a row's counters gets the members that are out.

    Similar rows read the same lists, so each block of those serves all the rows in turn.
    """
    counters, depth = team.counters, team.depth
    for plane in range(depth + 1):
        start = load_words(team.starts + LINE * plane)
        for row in range(ROWS_AT_ONCE):
            store_words(counters + _PLANE_BYTES * row + LINE * plane, start)
    for place in range(team.count):
        block, lists = (
            block_at(team.blocks + BLOCK_BYTES * place),
            team.lists + LISTS_BYTES * PLAN_BLOCK * place,
        )
        bit, first = block.bit, codes + STRIP * block.first
        for row in range(ROWS_AT_ONCE):
            planes = counters + _PLANE_BYTES * row
            top = planes + LINE * depth
            store_words(
                top, load_words(top) | add_block(planes + LINE * bit, top, _missed, (lists, first + row))
            )


@helper
def _take(job: Job, team: Team, place: int, row: int) -> None:
    """Check a row that may reach a member's bar, unless that member has seen it."""
    member, strip = member_at(team.members + MEMBER_BYTES * place), row // STRIP
    home, progress = home_of(job, member.query), progress_of(job, member.query, job.place)
    if strip < progress.strip or (
        home.place == job.place and not int64s(home.left)[strip >> 6] >> (strip & 63) & 1
    ):
        return
    take_row(job, member.query, row)
    progress.found += 1
    if progress.found > _MOST_FOUND + 4 * job.k:
        int64s(team.leaving)[place >> 6] |= 1 << (place & 63)
    if _allowed(job, member.query) < member.allowed:
        _start_at(team, place, _allowed(job, member.query))


@inlined
def _retire(job: Job, team: Team, place: int, strip: int) -> None:
    """End a member's part in the team, which has come to a strip."""
    member = member_at(team.members + MEMBER_BYTES * place)
    if member.allowed >= 0:
        progress = progress_of(job, member.query, job.place)
        progress.strip = most(progress.strip, strip)
        progress.key = DONE if strip == segment_at(job.segment).strips else progress.key
        _start_at(team, place, -1)


@inlined
def _search_strip(job: Job, team: Team, strip: int) -> None:
    segment, searchable = segment_at(job.segment), int64s(bundled_at(job.bundled)["searchable"])[strip]
    for first in range(0, STRIP, ROWS_AT_ONCE):
        rows = searchable >> first & (1 << ROWS_AT_ONCE) - 1
        if rows:
            _count(team, segment.codes + segment.stride * strip + first)
        while rows:
            row, rows = lowest_bit(rows), rows & (rows - 1)
            out = team.counters + _PLANE_BYTES * row + LINE * team.depth
            words = occupied(~load_words(out))
            while words:
                word, words = lowest_bit(words), words & (words - 1)
                members = ~int64s(out)[word]
                while members:
                    _take(job, team, 64 * word + lowest_bit(members), STRIP * strip + first + row)
                    members &= members - 1


@inlined
def _search(job: Job, team: Team) -> None:
    strip = strips = segment_at(job.segment).strips
    for place in range(team.size):
        strip = least(
            strip, progress_of(job, member_at(team.members + MEMBER_BYTES * place).query, job.place).strip
        )
    _prepare(job, team)
    leaving, left = int64s(team.leaving), team.size
    store_words(team.leaving, fill_words(0))
    while strip < strips and 4 * left > team.size and not must_pause(job):
        _search_strip(job, team, strip)
        strip += 1
        while occupied(load_words(team.leaving)):
            word = lowest_bit(occupied(load_words(team.leaving)))
            _retire(job, team, 64 * word + lowest_bit(leaving[word]), strip)
            leaving[word], left = leaving[word] & (leaving[word] - 1), left - 1
    for place in range(team.size):
        _retire(job, team, place, strip)
    check_waiting(job, variable(0))


@kernel
def sweep_in_teams(task: Task, scratch: NDArray[np.uint8]) -> None:
    """Take the work items of a sweep, and do the part of them for which a team pays."""
    job = open_search(task, scratch)
    team = team_at(job.pairs)
    furnish(job.pairs, TEAM_ROOMS, job.width)
    team.lists = (job.pairs + TEAM_BYTES_OF[0] + TEAM_BYTES_OF[1] * job.width + LINE - 1) & -LINE
    _plan(job, team, segment_at(task.table[0]["segment"]).stride // STRIP)
    while team.count and team.lists + LISTS_BYTES * PLAN_BLOCK * team.count <= address_of(scratch) + len(
        scratch
    ):
        turn, end = next_share(job)
        if turn == end:
            break
        while turn < end and not must_pause(job):
            team.size = saved = 0
            while turn < end and team.size < TEAM:
                saved, turn = saved + _recruit(job, team, task.turns[turn]), turn + 1
            if team.size and saved >= _cost(job, team):
                _search(job, team)
