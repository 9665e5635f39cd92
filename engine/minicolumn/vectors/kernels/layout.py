"""The records that the search kernels share: a loaded segment, and one thread's scratch memory.

A cell's **code** is the number of its bucket, in one byte. A **strip** is 64 consecutive distinct rows, so
one feature's codes of a strip fill a vector. A **tile** is 8 strips, so one bit for each of its rows does too.
"""

from typing import Annotated

import numpy as np

from minicolumn.native.octets import ROWS, TABLE_BYTES
from minicolumn.native.records import LINE, Room, dtype_finder, dtype_of, field_of, finder, room_of, rooms_of
from minicolumn.native.top_k import MEMBER_FIELDS

STRIP = ROWS
TILE = 8 * STRIP
MISSING = TABLE_BYTES - 1  # the code of a missing cell
STRIP_WORDS = 16  # that hold a bit for each strip of a segment
MOST_LISTED = 256  # strips in a list
MOST_WAITING = 8  # rows
BLOCK = 8  # features whose costs are added up in one byte
WEIGHT_BITS = 5
PLAN_BLOCK = 16  # features whose misses are counted at once
MOST_PLANES = 17  # of bit-sliced counters
TEAM = 8 * LINE  # queries
ROWS_AT_ONCE = 32  # that a team counts
LISTS_BYTES = LINE * (
    TABLE_BYTES + 1
)  # of a team's feature; odd, so that features share out the processor's cache

# What rows are ranked by.
VOTES, VOTES_ALONE, L1, L2 = range(4)
# How features are compared: a float64 array of these rows, each padded to whole vectors.
REACH, SCALE, WEIGHT = range(3)
# What a segment knows of each feature's values, as an array of the same shape. The first two are its box.
LOW, HIGH, MIDDLE, DEVIATION = range(4)
VALUE_TYPES = [np.dtype(name) for name in ("uint8", "int16", "float32", "float64")]
UINT8, INT16, FLOAT32, FLOAT64 = range(4)
# What a segment has in memory. Each includes those before it, but values need no steps.
CODES, STEPS, VALUES, UNIONS = range(4)

# A segment in a bundle: what `offer` needs, and the address of its `Segment`.
BUNDLED = np.dtype([(name, np.int64) for name in [*MEMBER_FIELDS, "segment"]], align=True)
# The same for a segment that is scanned.
SCANNED = np.dtype(
    [(name, np.int64) for name in [*MEMBER_FIELDS, "values", "value_type", "row_bytes"]], align=True
)


class Feature:
    codes: int  # how many are in use, apart from MISSING
    has_missing: int
    edges: int  # the address of a vector of 8 codes' lowest values, then of their highest, and so on
    slots: int  # the address of an int32 pair for each code and one more: the union of all codes below it, as
    # its offset in a tile and its number of rows


class Segment:
    """All but the counts are addresses. `unions` and `values` count only if the search is told so."""

    rows: int  # distinct ones
    strips: int
    features: int  # a `Feature` for each
    profile: int  # rows LOW to DEVIATION
    stride: int  # bytes of a strip's codes
    codes: int  # as (strip, feature, row)
    # Each strip's mean, lowest and highest codes. They lie as if they were rows: 64 strips make one strip.
    centres: int
    lows: int
    highs: int
    unions: int  # as (tile, slot, line)
    tile_bytes: int
    values: int  # as (row, feature)
    value_type: int
    row_bytes: int
    steps: int  # as (row, feature) in half bytes, or 0; see `steps`


class Strip:
    """An entry of a list of strips. A line further on, a 16-bit sum for each of its rows follows."""

    number: int
    alive: int  # a bit for each row that may still win


class Step:
    """A feature's turn in a table."""

    offset: int  # of its codes in a strip
    nearest: int  # the code that costs least; costs rise on both sides of it
    ceiling: int  # the cost of a missing cell, if there is one
    multiplier: int  # turns the costs of its block into units


ENTRY_BYTES = LINE + 2 * STRIP
STEP_BYTES, FEATURE_BYTES = dtype_of(Step).itemsize, dtype_of(Feature).itemsize


class Table:
    """The least cost of each code of one segment, for one query."""

    query: int  # -1 until the table is filled
    count: int  # of steps, in whole blocks
    # A sum of costs stands for `(distance / reference) ** power` being at least `base + sum / units`.
    reference: float
    base: float
    units: float
    steps: Annotated[int, Room(per_feature=STEP_BYTES)]
    costs: Annotated[int, Room(LINE, TABLE_BYTES)]


class Pair:
    """A query together with the segment that it is searching. Its own tables and its plan follow it."""

    query: int  # its number
    values: int  # the address of its cells
    state: int  # the address of its heap
    end: int  # of its memory, where the next pair starts
    sure: int  # the misses that all rows have, which the table of misses and the plan leave out
    plan: int
    misses: int
    distances: int
    is_crowded: int  # whether many rows have tied on their misses
    by_distance: int  # whether distance alone decides, since no row can win by having fewer misses
    live: Annotated[int, Room(8 * STRIP_WORDS)]  # a bit for each strip that is still to be visited


class Home:
    """Where a query's search starts. Its rooms have a bit for each strip."""

    rank: int  # near queries have near ranks
    place: int  # in the bundle
    is_crowded: int
    strips_left: int  # there, after seeding
    first: Annotated[int, Room(8 * STRIP_WORDS)]  # the strips to probe first
    second: Annotated[int, Room(8 * STRIP_WORDS)]  # and then
    left: Annotated[int, Room(8 * STRIP_WORDS)]  # after seeding


# A backlog starts with its number of candidates. Then comes 0, or the address of each query's room for `witness`.
WITNESSES = 1


class Candidate:
    """A row that may win, and whose values are not in memory."""

    query: int
    segment: int  # its place in the bundle
    row: int
    key: int  # the lowest that it can have
    values: int  # their address, once the driver has read them


class Job:
    """The head of a thread's scratch memory. The pairs follow its rooms."""

    best: int  # the address of the heaps
    k: int
    queries: int
    metric: int
    width: int  # features, padded
    ranking: int
    farthest: float  # no row beyond this distance is a match
    table: int  # the address of the bundle's records
    segments: int  # and their number
    has_values: int
    counts_unions: int
    homes: int  # a `Home` for each query
    progress: int  # a `Progress` for each (query, segment)
    backlog: int  # the address of the number of candidates, which they follow a line further on
    backlog_room: int
    count: int  # of queries
    turns: int
    order: int
    share: int
    # All before is the same for every thread.
    place: int  # in the bundle, of the segment that is being searched
    bundled: int  # the address of its record there
    segment: int  # and of its `Segment`
    is_probing: int  # whether this is the step that seeds
    pairs: int
    last_pair: int  # the highest address that has room for one
    may_wait: int  # whether rows may wait for their check
    first_waiting: int
    end_waiting: int
    # Tables that pairs borrow.
    misses: Annotated[int, room_of(Table)]
    distances: Annotated[int, room_of(Table)]
    # Lists of strips.
    listed: Annotated[int, Room(ENTRY_BYTES * MOST_LISTED)]
    level: Annotated[int, Room(ENTRY_BYTES * MOST_LISTED)]
    # For checking rows.
    waiting: Annotated[int, Room(16 * MOST_WAITING)]  # a ring of (query, row), whose values are being fetched
    row: Annotated[int, Room(per_feature=8)]
    point: Annotated[int, Room(per_feature=8)]
    box: Annotated[int, Room(per_feature=16)]
    # For counting.
    planes: Annotated[int, Room(LINE * MOST_PLANES)]
    # For filling tables: a number for each feature, and one for each class of them.
    factors: Annotated[int, Room(per_feature=8)]
    penalties: Annotated[int, Room(per_feature=8)]
    floors: Annotated[int, Room(per_feature=8)]
    windows: Annotated[int, Room(per_feature=8)]
    expected: Annotated[int, Room(per_feature=8)]
    ordered: Annotated[int, Room(per_feature=8)]
    classes: Annotated[int, Room(8 * 32)]


class Progress:
    """How far a query has come in a segment."""

    key: int  # of the segment's box, or DONE
    strip: int  # the first one that is still to be visited
    found: int  # the rows that a team has found for it


class Member:
    query: int
    allowed: int  # the misses from which its counters start, or -1 once it has left its team


class Block:
    """Consecutive features that a team counts at once."""

    first: int
    bit: int  # of their weights
    counted: int  # a bit for each that is counted here


MEMBER_BYTES, BLOCK_BYTES = dtype_of(Member).itemsize, dtype_of(Block).itemsize


class Team:
    """Queries that count a segment's rows together. It takes the place of the pairs, and its lists follow it."""

    size: int
    whole: int  # the sum of the weights
    depth: int  # of the counters
    count: int  # of blocks
    entries: int  # the features that count in them
    lists: int  # for each feature of each block and each of its codes, a bit for each member
    members: Annotated[int, Room(MEMBER_BYTES * TEAM)]
    leaving: Annotated[int, Room(LINE)]  # a bit for each member
    column: Annotated[int, Room(8 * TEAM)]  # the members' values of one feature
    starts: Annotated[int, Room(LINE * MOST_PLANES)]
    counters: Annotated[int, Room(LINE * MOST_PLANES * ROWS_AT_ONCE)]
    blocks: Annotated[int, Room(BLOCK_BYTES * WEIGHT_BITS, BLOCK_BYTES * WEIGHT_BITS // 8)]


DONE = 2**63 - 1

bundled_at = dtype_finder(BUNDLED)
feature_at, segment_at, strip_at, step_at = finder(Feature), finder(Segment), finder(Strip), finder(Step)
table_at, pair_at, candidate_at, job_at = finder(Table), finder(Pair), finder(Candidate), finder(Job)
home_at, progress_at = finder(Home), finder(Progress)
member_at, block_at, team_at = finder(Member), finder(Block), finder(Team)
TABLE_ROOMS, PAIR_ROOMS, HOME_ROOMS, JOB_ROOMS, TEAM_ROOMS = map(rooms_of, (Table, Pair, Home, Job, Team))
SHARED_FIELDS = field_of(Job, "place")
BUNDLED_BYTES, PAIR_BYTES, HOME_BYTES = BUNDLED.itemsize, room_of(Pair).fixed, room_of(Home).fixed
CANDIDATE_BYTES, PROGRESS_BYTES = dtype_of(Candidate).itemsize, dtype_of(Progress).itemsize
# Sizes that depend on the width, as a fixed part and a part for each feature.
TABLE_BYTES_OF, JOB_BYTES_OF, TEAM_BYTES_OF = (tuple(room_of(kind)) for kind in (Table, Job, Team))
PAIR_MOST_BYTES_OF = (
    PAIR_BYTES + 2 * TABLE_BYTES_OF[0] + 2 * LINE + 8 * PLAN_BLOCK * WEIGHT_BITS,
    2 * TABLE_BYTES_OF[1] + 8 * (WEIGHT_BITS - 1),
)


def scratch_size(width: int, pairs: int) -> int:
    """Tell how many bytes a thread needs to search with so many pairs at once."""
    job, pair = JOB_BYTES_OF, PAIR_MOST_BYTES_OF
    return LINE + job[0] + job[1] * width + pairs * (pair[0] + pair[1] * width)
