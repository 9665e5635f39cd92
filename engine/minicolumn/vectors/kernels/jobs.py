"""What the kernels of one search share: a thread's job, and each query's home and progress."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import inlined
from minicolumn.native.records import LINE
from minicolumn.native.simd import address_of, atomic_load
from minicolumn.native.top_k import is_stopped
from minicolumn.vectors.kernels.comparing import open_job, use_heaps
from minicolumn.vectors.kernels.layout import (
    BUNDLED_BYTES,
    CANDIDATE_BYTES,
    HOME_BYTES,
    JOB_BYTES_OF,
    L1,
    PAIR_MOST_BYTES_OF,
    PROGRESS_BYTES,
    UNIONS,
    VALUES,
    Home,
    Job,
    Progress,
    bundled_at,
    home_at,
    progress_at,
)


@inlined
def open_search(
    table: NDArray[np.void],
    parts: int,
    queries: Reals,
    metric: Reals,
    ranking: int,
    best: Integers,
    progress: Integers,
    homes: Integers,
    backlog: Integers,
    scratch: NDArray[np.uint8],
) -> Job:
    """Make a thread's job in its scratch memory. `parts` tells what the segments have in memory."""
    width = queries.shape[1]
    job = open_job(address_of(scratch), address_of(queries), address_of(metric), width, ranking)
    use_heaps(job, address_of(best))
    job.table, job.segments = address_of(table), len(table)
    job.progress, job.homes = address_of(progress), address_of(homes)
    job.has_values, job.first_waiting, job.end_waiting = parts >= VALUES, 0, 0
    job.counts_unions = parts >= UNIONS and ranking < L1 and job.farthest == np.inf
    job.backlog, job.backlog_room = address_of(backlog), (8 * len(backlog) - LINE) // CANDIDATE_BYTES
    job.pairs = ((address_of(scratch) + LINE - 1) & -LINE) + JOB_BYTES_OF[0] + JOB_BYTES_OF[1] * width
    job.last_pair = address_of(scratch) + len(scratch) - PAIR_MOST_BYTES_OF[0] - PAIR_MOST_BYTES_OF[1] * width
    return job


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
