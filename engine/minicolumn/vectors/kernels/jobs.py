"""What the kernels of one search share: a thread's job, and each query's home and progress."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import inlined
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import address_of, atomic_load, int64s, least
from minicolumn.native.top_k import is_stopped, next_item
from minicolumn.vectors.kernels.comparing import open_job, use_heaps
from minicolumn.vectors.kernels.layout import (
    BUNDLED_BYTES,
    CANDIDATE_BYTES,
    HOME_BYTES,
    JOB_BYTES_OF,
    L1,
    PAIR_MOST_BYTES_OF,
    PROGRESS_BYTES,
    SHARED_FIELDS,
    TABLE_ROOMS,
    UNIONS,
    VALUES,
    Home,
    Job,
    Progress,
    bundled_at,
    home_at,
    job_at,
    progress_at,
)


class Task(NamedTuple):
    """What all threads of a step work on. It keeps the arrays alive whose addresses go into their jobs."""

    table: NDArray[np.void]  # of the bundle
    parts: int  # that its segments have in memory
    queries: Reals
    metric: Reals
    ranking: int
    best: Integers  # the state of the heaps
    progress: Integers  # as (query, segment, field)
    homes: Integers  # as (query, field)
    turns: Integers  # the queries, in the order in which they are searched
    order: Integers  # the same for the segments
    share: int  # the queries in a work item of a sweep
    backlog: Integers
    few_strips: int  # that a single query sweeps at once, and without help


@inlined
def _make_room(job: Job, scratch: NDArray[np.uint8]) -> None:
    width, job.first_waiting, job.end_waiting = job.width, 0, 0
    job.pairs = ((address_of(scratch) + LINE - 1) & -LINE) + JOB_BYTES_OF[0] + JOB_BYTES_OF[1] * width
    job.last_pair = address_of(scratch) + len(scratch) - PAIR_MOST_BYTES_OF[0] - PAIR_MOST_BYTES_OF[1] * width
    furnish(job.misses, TABLE_ROOMS, width)
    furnish(job.distances, TABLE_ROOMS, width)


@inlined
def open_search(task: Task, scratch: NDArray[np.uint8]) -> Job:
    """Make a thread's job in its scratch memory."""
    count, width = task.queries.shape
    job = open_job(
        address_of(scratch), address_of(task.queries), address_of(task.metric), width, task.ranking
    )
    use_heaps(job, address_of(task.best))
    job.table, job.segments, job.count, job.share = address_of(task.table), len(task.table), count, task.share
    job.progress, job.homes = address_of(task.progress), address_of(task.homes)
    job.turns, job.order = address_of(task.turns), address_of(task.order)
    job.has_values = task.parts >= VALUES
    job.counts_unions = task.parts >= UNIONS and task.ranking < L1 and job.farthest == np.inf
    job.backlog, job.backlog_room = (
        address_of(task.backlog),
        (8 * len(task.backlog) - LINE) // CANDIDATE_BYTES,
    )
    _make_room(job, scratch)
    return job


@inlined
def copy_job(posted: int, scratch: NDArray[np.uint8]) -> Job:
    """Make a thread's job from that of another."""
    other = job_at(posted)
    job = open_job(address_of(scratch), other.queries, other.metric, other.width, other.ranking)
    for field in range(SHARED_FIELDS):
        int64s((address_of(scratch) + LINE - 1) & -LINE)[field] = int64s(posted)[field]
    _make_room(job, scratch)
    return job


@inlined
def next_share(job: Job) -> tuple[int, int]:
    """Take a work item of a sweep: enter its segment, and give the turns of its queries. They are none at the end."""
    item, shares = next_item(job.best), (job.count + job.share - 1) // job.share
    if item >= shares * job.segments:
        return 0, 0
    enter(job, int64s(job.order)[item // shares])
    first = item % shares * job.share
    return first, least(first + job.share, job.count)


@inlined
def enter(job: Job, place: int) -> None:
    job.place, job.bundled = place, job.table + BUNDLED_BYTES * place
    job.segment = bundled_at(job.bundled)["segment"]


@inlined
def home_of(job: Job, query: int) -> Home:
    return home_at(job.homes + HOME_BYTES * query)


@inlined
def progress_of(job: Job, query: int, place: int) -> Progress:
    return progress_at(job.progress + PROGRESS_BYTES * (job.segments * query + place))


@inlined
def must_pause(job: Job) -> bool:
    """Tell whether the caller was interrupted, or the backlog is half full and must be worked off first."""
    return is_stopped(job.best) or 2 * atomic_load(job.backlog) > job.backlog_room
