"""The records that the search of sets reads, and the layout of one thread's scratch memory.

A **code** is an element's place among its segment's distinct values. A **bucket** is a range of codes that
shares postings, and a **group** is a range of buckets. A **tile** is 512 sets, so that a **line** of 64 bytes
has one bit for each of them.
"""

from typing import Any, NamedTuple

import numpy as np

from minicolumn.native.compiler import inlined
from minicolumn.native.simd import fill_words, int64s, store_words
from minicolumn.native.top_k import MEMBER_FIELDS

wide: Any = np.int64  # numba compiles a function anew for each width of integer that it is given

TILE = 512
LINE = 64
MOST_SETS = 65_536  # of a segment
_MOST_DEPTH = 52  # bits of the most pairs that two sets within the limits can have

# A loaded segment. Each field that names a type is the address of such an array.
SEGMENT = np.dtype(
    [
        (name, np.float64 if name == "group_width" else np.int64)
        for name in (
            *MEMBER_FIELDS,
            "tiles",
            "starts",  # int64: where each set starts in `codes`; the sets lie in order of length
            "codes",  # int32: each set's elements, rising; or 0 if no count can be a mere bound
            "crowded",  # bits: the sets with more elements in one bucket than the postings tell
            "values",  # float64: the value of each code
            "value_count",
            "bucket_of",  # int32: for each code
            "first_code",  # int32: for each bucket
            "first_posting",  # int32: for each bucket
            "bitmaps",  # int64: the address of each posting's roaring bitmap
            "listed",  # int64: the entries in all postings before each
            "groups",  # their number, which is 0 for text
            "group_of",  # int32: for each bucket
            "slots",  # int32: the first line of each (tile, group)
            "lines",  # bits: a group's line j has the sets with over j elements in that group
            "most_lines",  # of one tile
            "group_width",  # from this radius on, pairing by lines beats a walk
        )
    ]
)


class Scratch(NamedTuple):
    """The addresses of the parts of a thread's scratch memory, in the order in which they lie."""

    marks: int  # a clock, then an int64 for each set: what `pair_by_walking` last did with it
    planes: int  # the counters of all tiles
    spare: int  # for one step: a posting as positions or as bits, or the lines of a tile
    plans: int  # for each radius, its number of windows and then the four arrays of their ends
    room: int  # the windows that one such array can hold


class Windows(NamedTuple):
    """The ranges that a query's elements may pair with. Both ends rise, and the upper is exclusive."""

    lows: int  # the address of an int32 for each
    highs: int  # likewise
    size: int


class Counters(NamedTuple):
    """Bit-sliced counts of pairs. A tile has `depth` lines, of which line b holds bit b of each set's count."""

    planes: int  # the address of the first tile's lines
    depth: int


class Job(NamedTuple):
    """What stays the same while a thread searches."""

    best: int  # the address of the heaps
    radii: int  # their number
    inhibition: bool
    cut_off: int  # the highest key of a match
    scratch: Scratch


_MARK_BYTES = LINE + 8 * MOST_SETS
_PLANE_BYTES = LINE * _MOST_DEPTH * (MOST_SETS // TILE)
_FEWEST_SPARE_LINES = 2 * MOST_SETS // LINE


def scratch_bytes(most_lines: int, radii: int, room: int) -> int:
    """Tell how much scratch memory a thread needs. Only the pages that a search touches are ever allocated."""
    return (
        LINE
        + _MARK_BYTES
        + _PLANE_BYTES
        + LINE * max(most_lines, _FEWEST_SPARE_LINES)
        + radii * (8 + 16 * room)
    )


@inlined
def scratch_at(address: int, most_lines: int, room: int) -> Scratch:
    marks = (address + LINE - 1) & -LINE
    spare = marks + _MARK_BYTES + _PLANE_BYTES
    int64s(marks)[0] = 0  # the marks themselves are cleared when the clock first moves
    return Scratch(
        marks, marks + _MARK_BYTES, spare, spare + LINE * max(most_lines, _FEWEST_SPARE_LINES), room
    )


@inlined
def plan_of(scratch: Scratch, radius: int) -> int:
    return scratch.plans + radius * (8 + 16 * scratch.room)


@inlined
def exact_windows(scratch: Scratch, radius: int) -> Windows:
    """Give a radius's windows as ranges of codes."""
    plan = plan_of(scratch, radius)
    return Windows(plan + 8, plan + 8 + 4 * scratch.room, int64s(plan)[0])


@inlined
def wide_windows(scratch: Scratch, radius: int) -> Windows:
    """Give the same windows as ranges of whole buckets or groups."""
    lows, highs, size = exact_windows(scratch, radius)
    return Windows(lows + 8 * scratch.room, highs + 8 * scratch.room, size)


@inlined
def of_tile(counters: Counters, tile: int) -> Counters:
    return Counters(counters.planes + LINE * counters.depth * tile, counters.depth)


@inlined
def length_of(segment: np.void, position: int) -> int:
    return int(int64s(segment["starts"])[position + 1] - int64s(segment["starts"])[position])


@inlined
def clear(address: int, lines: int) -> None:
    for line in range(lines):
        store_words(address + LINE * line, fill_words(0))
