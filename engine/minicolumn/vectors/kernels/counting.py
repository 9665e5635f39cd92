"""Missed votes for 512 rows at a time, by counting unions of postings.

A tile holds, for each feature, the running unions of its buckets' postings. The rows in any range of buckets
are the XOR of two of them, and a plan lists those two for each of a query's features. Carry-save adders count
the rows that are not in them. The counters are bit-sliced: plane p holds bit p of every row's counter, so a
weight is counted by adding at the plane of each of its set bits.
"""

from collections.abc import Callable
from typing import Any

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.octets import fill_sums, sums_where
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    bit_length,
    fill_words,
    int32s,
    int64s,
    keep_words,
    least,
    load_words,
    lowest_bit,
    majority,
    most,
    occupied,
    parity,
    prefetch,
    same_bits,
    store_words,
    variable,
)
from minicolumn.vectors.kernels.layout import (
    FEATURE_BYTES,
    PLAN_BLOCK,
    STEP_BYTES,
    STRIP,
    WEIGHT_BITS,
    Job,
    Pair,
    bundled_at,
    feature_at,
    segment_at,
    step_at,
    table_at,
)
from minicolumn.vectors.kernels.sieving import append_strip
from minicolumn.vectors.kernels.tables import allowed_misses

Missed = Callable[[Any, int], Any]  # gives the bits of an entry of a block

NO_ROWS, ALL_ROWS = 0, LINE  # the offsets of two unions that all features share
ADDER_PLANES = 4  # that the adders of one block work on

# A plan's first line holds the end of the entries for each bit of the weights, highest bit first, and then the
# number of bits in use and the sum of the weights. An entry is two int32 offsets of unions.
_BITS, _WHOLE = WEIGHT_BITS, WEIGHT_BITS + 1


@helper
def make_plan(job: Job, pair: Pair) -> int:
    """List the unions in which a row must be to get each vote. Gives the end of the plan.

    The table of misses has just been filled.
    """
    table, features, windows = table_at(pair.misses), segment_at(job.segment).features, int32s(job.windows)
    header, entry, used, whole = int64s(pair.plan), pair.plan + LINE, 0, 0
    for place in range(table.count):
        weight = step_at(table.steps + STEP_BYTES * place).ceiling
        used, whole = used | weight, whole + weight
    header[_BITS], header[_WHOLE] = bit_length(used), whole
    for bit in range(bit_length(used) - 1, -1, -1):
        for place in range(table.count * (used >> bit & 1)):
            step = step_at(table.steps + STEP_BYTES * place)
            number = step.offset // STRIP
            if step.ceiling >> bit & 1:
                slots = int32s(feature_at(features + FEATURE_BYTES * number).slots)
                int32s(entry)[0], int32s(entry)[1] = (
                    slots[2 * windows[2 * number]],
                    slots[2 * windows[2 * number + 1]],
                )
                entry += 8
        while (entry - pair.plan - LINE) & (8 * PLAN_BLOCK - 1):
            int32s(entry)[0], int32s(entry)[1] = NO_ROWS, ALL_ROWS
            entry += 8
        header[bit] = entry
    return entry


@inlined
def _missed(block: tuple[int, int], entry: int) -> Any:
    tile, offsets = block[0], int32s(block[1] + 8 * entry)
    return same_bits(load_words(tile + offsets[0]), load_words(tile + offsets[1]))


@inlined
def _carry_save(a: Any, b: Any, c: Any) -> Any:
    """Give the sum and the carry of three bits."""
    return parity(a, b, c), majority(a, b, c)


@inlined
def _add_four(ones: Any, twos: Any, missed: Missed, block: Any, entry: int) -> Any:
    ones, first = _carry_save(ones, missed(block, entry), missed(block, entry + 1))
    ones, second = _carry_save(ones, missed(block, entry + 2), missed(block, entry + 3))
    twos, carry = _carry_save(twos, first, second)
    return ones, twos, carry


@inlined
def add_block(planes: int, top: int, missed: Missed, block: Any) -> Any:
    """Add the misses of a block's 16 entries to the planes below `top`, and give the counters that overflow."""
    ones, twos, a = _add_four(load_words(planes), load_words(planes + LINE), missed, block, variable(0))
    ones, twos, b = _add_four(ones, twos, missed, block, variable(4))
    fours, first = _carry_save(load_words(planes + 2 * LINE), a, b)
    ones, twos, a = _add_four(ones, twos, missed, block, variable(8))
    ones, twos, b = _add_four(ones, twos, missed, block, variable(12))
    fours, second = _carry_save(fours, a, b)
    eights, carry = _carry_save(load_words(planes + 3 * LINE), first, second)
    store_words(planes, ones)
    store_words(planes + LINE, twos)
    store_words(planes + 2 * LINE, fours)
    store_words(planes + 3 * LINE, eights)
    plane = planes + LINE * ADDER_PLANES
    while plane < top:
        bits = load_words(plane)
        store_words(plane, bits ^ carry)
        carry, plane = bits & carry, plane + LINE
    return carry


@inlined
def _count_tile(plan: int, tile: int, ahead: int, planes: int, top: int, alive: Any) -> Any:
    """Add the plan's misses to the planes below `top`, and give the rows of `alive` that have not overflowed."""
    header, entry = int64s(plan), plan + LINE
    for bit in range(header[_BITS] - 1, -1, -1):
        end = header[bit]
        while entry < end:
            for i in range(2 * PLAN_BLOCK if ahead else 0):
                prefetch(ahead + int32s(entry)[i])
            alive, entry = (
                alive & ~add_block(planes + LINE * bit, top, _missed, (tile, entry)),
                entry + 8 * PLAN_BLOCK,
            )
            if not occupied(alive):
                return alive
    return alive


@helper
def count_misses(job: Job, pair: Pair, word: int, strips: int, end: int, is_cold: bool) -> int:
    """List the strips that have rows with few enough misses, with the misses as their sums.

    `strips` has a bit for each strip to count, of the 64 in one word. Gives the list's new `end`. If the
    unions are cold, those of the next tile are fetched meanwhile.
    """
    segment, searchable, planes = segment_at(job.segment), bundled_at(job.bundled)["searchable"], job.planes
    allowed = least(allowed_misses(pair), int64s(pair.plan)[_WHOLE])
    if allowed < 0:
        return end
    depth = most(bit_length(allowed), int64s(pair.plan)[_BITS] - 1 + ADDER_PLANES)
    # A counter starts `allowed` below its top, so that its row is out when it overflows.
    start, top = (1 << depth) - 1 - allowed, planes + LINE * depth
    while strips:
        shift = lowest_bit(strips) & -8
        tile = 8 * word + (shift >> 3)
        alive = keep_words(load_words(searchable + LINE * tile), strips >> shift)
        strips &= ~(255 << shift)
        if not occupied(alive):
            continue
        for plane in range(depth):
            store_words(planes + LINE * plane, fill_words(-(start >> plane & 1)))
        unions = segment.unions + segment.tile_bytes * tile
        ahead = unions + segment.tile_bytes * ((lowest_bit(strips) - shift) >> 3) if is_cold and strips else 0
        alive = _count_tile(pair.plan, unions, ahead, planes, top, alive)
        store_words(top, alive)
        survivors = occupied(alive)
        while survivors:
            strip, survivors, sums = lowest_bit(survivors), survivors & (survivors - 1), fill_sums(0)
            for plane in range(depth):
                sums = sums + sums_where(int64s(planes + LINE * plane)[strip], 1 << plane)
            end = append_strip(end, 8 * tile + strip, int64s(top)[strip], sums - fill_sums(start))
    return end
