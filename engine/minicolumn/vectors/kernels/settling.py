"""From listed strips to the heaps: rows are checked in rounds, those with the lowest bounds first.

Each round lowers the bar, so most rows are never checked. Under votes, a crowd of rows with the same bound on
their misses can be told apart only by distance, so it goes through the sieve of distances first.

Where a segment's values are not in memory, a row is bounded by its buckets' edges or steps, and left in the
backlog. Its worst possible key is a witness that lowers the bar meanwhile.
"""

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.octets import fill_sums
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    atomic_add,
    int64s,
    least,
    lowest_bit,
    prefetch,
    variable,
)
from minicolumn.native.top_k import bar_of, is_stopped, prefetch_member, state_of, witness
from minicolumn.vectors.kernels.comparing import as_reals, box_key, check_row, worst_key
from minicolumn.vectors.kernels.layout import (
    CANDIDATE_BYTES,
    ENTRY_BYTES,
    MOST_WAITING,
    STRIP,
    VOTES,
    WITNESSES,
    Job,
    Pair,
    bundled_at,
    candidate_at,
    segment_at,
    strip_at,
    table_at,
)
from minicolumn.vectors.kernels.sieving import append_strip, choose_best, sieve_rows, within
from minicolumn.vectors.kernels.steps import fill_box, step_bytes
from minicolumn.vectors.kernels.tables import allowed_distance, allowed_misses, refresh_distances, sum_limit

_PREFETCHED_BYTES = 1024  # of a row; the processor sees for itself that a longer one goes on
_FEW_ROWS = 6  # seldom lower the bar, so they may wait while the next pair is counted
_PUT_OFF = 2  # times k rows in a round, where they cannot be checked at once
_CROWD = 32  # rows that take as long to check as a table of distances does to fill


@inlined
def _put_off(job: Job, query: int, row: int) -> None:
    """Leave a row in the backlog, with the key of the box that is known to hold it."""
    fill_box(segment_at(job.segment), row, job.box, job.box + 8 * job.width)
    values, state = job.queries + 8 * job.width * query, state_of(job.best, query)
    key = box_key(job, values, job.box)
    if key <= bar_of(state):
        number = atomic_add(job.backlog, 1)
        if number < job.backlog_room:
            candidate = candidate_at(job.backlog + LINE + CANDIDATE_BYTES * number)
            candidate.query, candidate.segment, candidate.row, candidate.key = query, job.place, row, key
        witnesses = int64s(job.backlog)[WITNESSES]
        if witnesses:
            witness(state, witnesses + 8 * (job.k + 2) * query, job.k + 1, worst_key(job, values, job.box))


@helper
def check_waiting(job: Job, left: int) -> None:
    """Check the rows that have waited longest, or leave them in the backlog, until so many are left."""
    segment = segment_at(job.segment)
    while job.end_waiting - job.first_waiting > left:
        entry = int64s(job.waiting + 16 * (job.first_waiting & MOST_WAITING - 1))
        query, number = entry[0], entry[1]
        if job.has_values:
            check_row(
                job,
                query,
                number,
                as_reals(job, segment.values + segment.row_bytes * number, segment.value_type),
            )
        else:
            _put_off(job, query, number)
        job.first_waiting += 1


@inlined
def take_row(job: Job, query: int, number: int) -> None:
    """Let a row that may win wait for its check while its values, or its steps, come from memory."""
    if job.end_waiting - job.first_waiting == MOST_WAITING:
        check_waiting(job, variable(MOST_WAITING - 1))
    segment, entry = segment_at(job.segment), int64s(job.waiting + 16 * (job.end_waiting & MOST_WAITING - 1))
    entry[0], entry[1], job.end_waiting = query, number, job.end_waiting + 1
    size = segment.row_bytes if job.has_values else step_bytes(segment)
    row = (segment.values if job.has_values else segment.steps) + size * number
    for line in range(row & -LINE, row + least(size, _PREFETCHED_BYTES), LINE):
        prefetch(line)


@helper
def _check(job: Job, pair: Pair, start: int, end: int, limit: int) -> bool:
    """Check the listed rows whose sums are within a limit, and strike them off. Tells whether to go on."""
    count = 0
    for entry in range(start, end, ENTRY_BYTES):
        strip, rows = strip_at(entry), within(entry, limit)
        strip.alive ^= rows
        while rows:
            number, rows, count = STRIP * strip.number + lowest_bit(rows), rows & (rows - 1), count + 1
            if count <= job.k:
                prefetch_member(bundled_at(job.bundled), number)
            take_row(job, pair.query, number)
    if not job.may_wait or count >= _FEW_ROWS:
        check_waiting(job, variable(0))
    return not (is_stopped(job.best) or (job.is_probing and not job.has_values))


@helper
def settle(job: Job, pair: Pair, end: int) -> None:
    """Offer the best rows of `job.listed`. Under votes their sums are their misses, and otherwise 0."""
    segment, least_wanted = segment_at(job.segment), job.k if job.has_values else _PUT_OFF * job.k
    wanted = least_wanted
    while True:
        start, last, missed, is_last = job.listed, end, pair.sure, True
        if not pair.by_distance:
            allowed = allowed_misses(pair)
            level, count = choose_best(start, end, allowed, wanted)
            missed, is_last = pair.sure + level, level == allowed
            is_crowd = count > 2 * wanted and (job.ranking == VOTES or job.farthest < np.inf)
            if not (is_crowd and (count > _CROWD or table_at(pair.distances).query == pair.query)):
                if not count or not _check(job, pair, start, end, level) or is_last:
                    return
                wanted *= 2
                continue
            start = last = job.level
            pair.is_crowded = 1
            for entry in range(job.listed, end, ENTRY_BYTES):
                strip, rows = strip_at(entry), within(entry, level)
                strip.alive ^= rows
                last = append_strip(last, strip.number, rows, fill_sums(0))
        limit = refresh_distances(job, pair, missed)
        last = sieve_rows(table_at(pair.distances), segment.codes, segment.stride, start, last, limit)
        nearest = least_wanted
        while last > start:
            limit = sum_limit(job, pair, allowed_distance(job, pair, missed))
            best, count = choose_best(start, last, limit, nearest)
            if count and not _check(job, pair, start, last, best):
                return
            if best == limit:
                break
            nearest *= 2
        if is_last:
            return
