"""The exact search of vectors. It goes through lower bounds, each dearer and tighter than the one before:

1. The box of a segment, from real values (`comparing`).
2. The boxes of its strips, from codes (`visiting`).
3. Each row's missed votes, from unions of postings (`counting`), and its distance, from codes (`sieving`).
4. The row's real values (`settling`).

All are held against the query's **bar**, the key of its k-th best row so far. A search has three steps, and
any number of threads may take one at once:

- `LOCATE` finds each query's **home**, the segment with the nearest box, and the strips there with the nearest
  centres. The driver sorts the queries by these, so that each finds in the processor's cache what the one
  before it has read.
- `SEED` visits those strips to get a low bar early, and finishes the home if little of it is left.
- `SWEEP` takes the segments in turn, a chunk at a time, with the queries in the inner loop. Where boxes
  rule out little, `teams` has done most of that for a large batch.

Where values are not in memory, rows that reach the fourth bound wait in a **backlog**. The driver reads their
values and has them checked by the step `CATCH_UP`.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.mailbox import join, leave, post, withdraw
from minicolumn.native.octets import MOST_SUM
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import (
    address_of,
    bit_length,
    count_bits,
    flag,
    int64s,
    least,
    lowest_bit,
    most,
    prefetch,
    variable,
)
from minicolumn.native.top_k import NEXT_ITEM, bar_of, next_item, state_of
from minicolumn.vectors.kernels.comparing import box_key, check_row
from minicolumn.vectors.kernels.jobs import (
    Task,
    copy_job,
    enter,
    home_of,
    must_pause,
    next_share,
    open_search,
    progress_of,
)
from minicolumn.vectors.kernels.layout import (
    CANDIDATE_BYTES,
    DONE,
    ENTRY_BYTES,
    HOME_BYTES,
    HOME_ROOMS,
    MOST_LISTED,
    PAIR_BYTES,
    STRIP_WORDS,
    Job,
    Pair,
    candidate_at,
    pair_at,
    segment_at,
    strip_at,
    table_at,
)
from minicolumn.vectors.kernels.settling import check_waiting
from minicolumn.vectors.kernels.sieving import choose_best, sieve_rows, within
from minicolumn.vectors.kernels.tables import fill_distances
from minicolumn.vectors.kernels.visiting import (
    FEW_STRIPS,
    bits_below,
    list_words,
    open_pair,
    prepare,
    prune,
    visit,
)

# A single query can take the first two steps together, and sweep with the help of threads that stand by.
LOCATE, SEED, SWEEP, CATCH_UP, HELP = 1, 2, 4, 8, 16
_MOST_HELPED = 256  # sweeps, after which a thread is free for other work
_FIRST_PROBE, _SECOND_PROBE = 2, 12  # strips
_TINY_STRIPS = 4  # in a segment that is not worth probing
_PAIR_STRIPS = 24  # take as long to sieve as a pair does to open
_RUN = 8  # queries in a work item of the first two steps
_CHUNK_BYTES = 400_000
_FETCHED_PLAN_BYTES = 2048
_MANY_PAIRS = 24  # read nearly all of a tile's unions between them


@inlined
def _choose_nearest(job: Job, end: int, limit: int, wanted: int, chosen: int) -> int:
    """Set the bits of about so many of the listed centres, the nearest ones, and give the limit on their sums."""
    room = least(2 * wanted, MOST_LISTED)
    limit, _ = choose_best(job.listed, end, limit, room // 2)
    for entry in range(job.listed, end, ENTRY_BYTES):
        strips = within(entry, limit)
        while count_bits(strips) > room:
            strips &= strips - 1
        int64s(chosen)[strip_at(entry).number], room = strips, room - count_bits(strips)
    return limit


@inlined
def _locate(job: Job, query: int) -> None:
    home, values, lowest, rows = home_of(job, query), job.queries + 8 * job.width * query, DONE, 0
    furnish(job.homes + HOME_BYTES * query, HOME_ROOMS, job.width)
    for place in range(job.segments):
        enter(job, place)
        segment, progress = segment_at(job.segment), progress_of(job, query, place)
        progress.key, progress.strip, progress.found = box_key(job, values, segment.profile), 0, 0
        if progress.key < lowest or (progress.key == lowest and segment.rows > rows):
            home.place, lowest, rows = place, progress.key, segment.rows
    enter(job, home.place)
    segment, pair = segment_at(job.segment), pair_at(job.pairs)
    home.rank, home.is_crowded, home.strips_left = home.place << 16, 0, 0
    for word in range(STRIP_WORDS):
        int64s(home.first)[word] = int64s(home.second)[word] = bits_below(segment.strips - 64 * word)
    if segment.strips > _TINY_STRIPS and lowest <= bar_of(state_of(job.best, query)):
        pair.query, pair.values, pair.distances = query, values, job.distances
        fill_distances(job, pair, np.inf)
        end, limit = list_words(home.first, job.listed), variable(MOST_SUM)
        end = sieve_rows(table_at(pair.distances), segment.centres, segment.stride, job.listed, end, limit)
        for turn in range(2):
            wanted = most(_FIRST_PROBE, job.k // 32) if turn else most(_SECOND_PROBE, job.k // 4)
            limit = _choose_nearest(job, end, limit, wanted, home.first if turn else home.second)
        for word in range(STRIP_WORDS):
            if int64s(home.first)[word]:
                home.rank = home.place << 16 | 64 * word + lowest_bit(int64s(home.first)[word])


@inlined
def _seed(job: Job, query: int) -> int:
    """Search a query's home as far as that is cheap. Gives about how many strips it has left in all segments."""
    home, state = home_of(job, query), state_of(job.best, query)
    progress = progress_of(job, query, home.place)
    if progress.key > bar_of(state):
        return 0
    enter(job, home.place)
    pair = open_pair(job, job.pairs, query, progress, variable(0))
    prepare(job, pair, variable(0))
    strips = left = segment_at(job.segment).strips
    # Without values there is no bar yet, so the strips are only probed, and the sweep visits them again.
    chosen = home.first if job.has_values else home.second
    while left:
        visit(job, pair, chosen, variable(0), strips, flag(True))
        if not job.has_values:
            break
        left = 0 if chosen == pair.live or strips <= _TINY_STRIPS else prune(job, pair)
        if left > FEW_STRIPS and chosen == home.second:
            break
        chosen = home.second if left > 2 * _SECOND_PROBE and chosen == home.first else pair.live
    for word in range(STRIP_WORDS):
        int64s(home.left)[word] = int64s(pair.live)[word] if job.has_values else -1
    home.is_crowded, home.strips_left, progress.key = pair.is_crowded, left, progress.key if left else DONE
    strips = 0
    for place in range(job.segments):
        if progress_of(job, query, place).key <= bar_of(state):
            enter(job, place)
            strips += least(segment_at(job.segment).strips, left + _PAIR_STRIPS)
    return int(strips)


@inlined
def _fetch_pair(job: Job, pair: Pair) -> None:
    """Start to fetch what a pair's visit reads first. All pairs together do not stay in the processor's cache."""
    prefetch(pair.state)
    for line in range(0, PAIR_BYTES, LINE):
        prefetch(pair.end + line)
    if pair.by_distance:
        prefetch(pair.distances)
    elif job.counts_unions:
        for line in range(pair.plan, least(pair.end, pair.plan + _FETCHED_PLAN_BYTES), LINE):
            prefetch(line)


@inlined
def _sweep_chunks(job: Job, count: int) -> None:
    """Visit the strips that the first `count` pairs have left."""
    segment = segment_at(job.segment)
    strip_bytes = segment.tile_bytes // 8 if job.counts_unions else segment.stride
    size = (
        64
        if count == 1
        else least(1 << bit_length(_CHUNK_BYTES // strip_bytes >> 1 | (4 if job.counts_unions else 8)), 64)
    )
    # Many pairs read all of a chunk's unions, so each fetches a share of the next. Few fetch just their own.
    is_shared = job.counts_unions != 0 and count >= _MANY_PAIRS
    share = size * strip_bytes // LINE // count + 1 if is_shared and size * strip_bytes <= _CHUNK_BYTES else 0
    for first in range(0, segment.strips, size):
        mask, ahead = bits_below(size) << (first & 63), segment.unions + strip_bytes * (first + size)
        address, is_last = job.pairs, first + size >= segment.strips
        for turn in range(count):
            pair = pair_at(address)
            address = pair.end
            if int64s(pair.live)[first >> 6] & mask:
                if must_pause(job):
                    return
                for _ in range(share):
                    prefetch(ahead)
                    ahead += LINE
                _fetch_pair(job, pair_at(address if turn + 1 < count else job.pairs))
                visit(job, pair, pair.live, first, first + size, not is_shared)
                if not job.has_values:
                    progress_of(job, pair.query, job.place).strip = first + size
            if is_last:
                progress_of(job, pair.query, job.place).key = DONE


@inlined
def _sweep(job: Job, first: int, end: int) -> None:
    """Search the current segment for the queries whose turns are from `first` to `end`."""
    address, count = job.pairs, variable(0)
    for turn in range(first, end):
        query = int64s(job.turns)[turn]
        progress = progress_of(job, query, job.place)
        if progress.key <= bar_of(state_of(job.best, query)):
            if must_pause(job):
                return
            home = home_of(job, query)
            pair = open_pair(job, address, query, progress, home.is_crowded)
            for word in range(STRIP_WORDS * (home.place == job.place)):
                int64s(pair.live)[word] &= int64s(home.left)[word]
            left = prune(job, pair)
            if left:
                prepare(job, pair, left)
            if left > FEW_STRIPS:
                address, count = pair.end, count + 1
            else:
                visit(job, pair, pair.live, variable(0), segment_at(job.segment).strips, flag(True))
                progress.key = DONE
        if count and (address > job.last_pair or turn == end - 1):
            _sweep_chunks(job, count)
            address, count = job.pairs, variable(0)


@helper
def _sweep_all(job: Job) -> None:
    job.is_probing, job.may_wait = 0, 1
    while True:
        first, end = next_share(job)
        if first == end:
            return
        _sweep(job, first, end)
        check_waiting(job, variable(0))


@inlined
def _help(mailbox: int, scratch: NDArray[np.uint8]) -> None:
    seen = variable(0)
    for _ in range(_MOST_HELPED):
        posted, seen = join(mailbox, seen)
        if not posted:
            return
        _sweep_all(copy_job(posted, scratch))
        leave(mailbox)


@inlined
def _catch_up(job: Job) -> None:
    for number in range(int64s(job.backlog)[0]):
        candidate = candidate_at(job.backlog + LINE + CANDIDATE_BYTES * number)
        enter(job, candidate.segment)
        check_row(job, candidate.query, candidate.row, candidate.values)


@kernel
def search(step: int, task: Task, scratch: NDArray[np.uint8], mailbox: Integers) -> int:
    """Take a step's work items until none is left: a few queries, or a segment to sweep for a share of them.

    Seeding gives about how many strips this thread's queries have left. `HELP` alone ignores the task.
    """
    if step == HELP:
        _help(address_of(mailbox), scratch)
        return 0
    job = open_search(task, scratch)
    job.is_probing, job.may_wait, left = step & SEED, 0, 0
    if step == CATCH_UP:
        _catch_up(job)
    elif step & SWEEP:
        is_posted = step & HELP != 0 and post(address_of(mailbox), (address_of(scratch) + LINE - 1) & -LINE)
        _sweep_all(job)
        if is_posted:
            withdraw(address_of(mailbox))
    while step & (LOCATE | SEED):
        item = next_item(job.best)
        if item >= (job.count + _RUN - 1) // _RUN:
            break
        for turn in range(_RUN * item, least(_RUN * item + _RUN, job.count)):
            if step & LOCATE:
                _locate(job, turn)
            if step & SEED:
                left += _seed(job, task.turns[turn])
    if step == LOCATE | SEED and job.has_values and 0 < left < task.few_strips:
        task.best[NEXT_ITEM] = left = 0
        _sweep_all(job)
    return left
