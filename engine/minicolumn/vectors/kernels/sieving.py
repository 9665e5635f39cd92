"""Lower bounds for 64 rows at a time, by looking their codes up in a table and adding up the costs.

The sieve takes a list of strips through the table one block of features at a time. A block's costs stay in
registers meanwhile, and a strip drops out of the list once all its rows are over the limit. So there is no
branch that the processor could guess wrongly, and many strips are on their way from memory at once.

Boxes of strips go through the same sieve, 64 at a time: a box costs what its code nearest to the query does.
"""

from typing import Any

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.octets import (
    MOST_SUM,
    TABLE_BYTES,
    at_most,
    fill_octets,
    fill_sums,
    greater,
    lesser,
    load_octets,
    load_sums,
    look_up,
    store_sums,
    widen,
)
from minicolumn.native.records import LINE
from minicolumn.native.simd import count_bits, most, prefetch, variable
from minicolumn.vectors.kernels.layout import (
    BLOCK,
    ENTRY_BYTES,
    STEP_BYTES,
    Segment,
    Table,
    step_at,
    strip_at,
)


@inlined
def append_strip(end: int, number: int, alive: int, sums: Any) -> int:
    """Write an entry at the end of a list and give the new end, which leaves it out if no row is alive."""
    strip = strip_at(end)
    strip.number, strip.alive = number, alive
    store_sums(end + LINE, sums)
    return end + ENTRY_BYTES * (alive != 0)


@inlined
def within(entry: int, limit: int) -> int:
    """Give a bit for each living row of an entry whose sum is not above a limit."""
    return strip_at(entry).alive & at_most(load_sums(entry + LINE), limit) if limit >= 0 else 0


@inlined
def _step(table: Table, place: int, is_box: bool) -> tuple[int, Any, Any]:
    step, costs = step_at(table.steps + STEP_BYTES * place), load_octets(table.costs + TABLE_BYTES * place)
    return (
        step.offset,
        lesser(costs, fill_octets(step.ceiling)) if is_box else costs,
        fill_octets(step.nearest),
    )


@inlined
def _cost(step: tuple[int, Any, Any], codes: int, to_highs: int) -> Any:
    offset, costs, nearest = step
    found = load_octets(codes + offset)
    if to_highs:
        found = lesser(greater(nearest, found), load_octets(codes + to_highs + offset))
    return look_up(costs, found)


@inlined
def _sieve_block(
    table: Table, first: int, codes: int, to_highs: int, stride: int, start: int, end: int, limit: int
) -> int:
    is_box = to_highs != 0
    a, b = _step(table, first, is_box), _step(table, first + 1, is_box)
    c, d = _step(table, first + 2, is_box), _step(table, first + 3, is_box)
    e, f = _step(table, first + 4, is_box), _step(table, first + 5, is_box)
    g, h = _step(table, first + 6, is_box), _step(table, first + 7, is_box)
    multiplier = fill_sums(step_at(table.steps + STEP_BYTES * first).multiplier)
    entry, last, end = start, end, start
    while entry < last:
        strip = strip_at(entry)
        at = codes + stride * strip.number
        some = (
            _cost(a, at, to_highs) + _cost(b, at, to_highs) + _cost(c, at, to_highs) + _cost(d, at, to_highs)
        )
        more = (
            _cost(e, at, to_highs) + _cost(f, at, to_highs) + _cost(g, at, to_highs) + _cost(h, at, to_highs)
        )
        sums = load_sums(entry + LINE) + widen(some + more) * multiplier
        end = append_strip(end, strip.number, strip.alive & at_most(sums, limit), sums)
        entry += ENTRY_BYTES
    return end


@helper
def sieve_rows(table: Table, codes: int, stride: int, start: int, end: int, limit: int) -> int:
    """Add the table's costs to the sums of the listed strips, and give the end of those still within the limit."""
    first, end = 0, start if limit < 0 else end
    while first < table.count and end > start:
        for place in range(first + 2 * BLOCK, first + 3 * BLOCK):
            prefetch(table.costs + TABLE_BYTES * place)
            prefetch(table.steps + STEP_BYTES * place)
        end = _sieve_block(table, variable(first), codes, variable(0), stride, start, end, limit)
        first += BLOCK
    return end


@helper
def sieve_boxes(table: Table, segment: Segment, start: int, end: int, limit: int, worth: int) -> int:
    """Sieve listed boxes, but give up early unless `worth` eighths of them are on their way over the limit."""
    first, end = 0, start if limit < 0 else end
    listed, trial = count_within(start, end, limit), (table.count // 5 + BLOCK) & -BLOCK
    to_highs = most(segment.highs - segment.lows, 1)  # so that the compiler sees that it is not 0
    while first < table.count and end > start and limit < MOST_SUM:
        pace = limit * first // table.count * 5 // 4  # the dearest features come first
        if first == trial and 8 * count_within(start, end, pace) > (8 - worth) * listed:
            break
        end = _sieve_block(table, variable(first), segment.lows, to_highs, segment.stride, start, end, limit)
        first += BLOCK
    return end


@inlined
def count_within(start: int, end: int, limit: int) -> int:
    count = 0
    for entry in range(start, end, ENTRY_BYTES):
        count += count_bits(within(entry, limit))
    return count


@helper
def choose_best(start: int, end: int, limit: int, wanted: int) -> tuple[int, int]:
    """Give a lower limit that about `wanted` of the listed rows are within, and their number.

    There are more than twice as many only if they all have the lowest sum.
    """
    low, fewer, high, more = -1, 0, limit, count_within(start, end, limit)
    while more > 2 * wanted and high - low > 1:
        middle = (low + high) >> 1
        count = count_within(start, end, middle)
        if count < wanted:
            low, fewer = middle, count
        else:
            high, more = middle, count
    return (low, fewer) if more > 2 * wanted and fewer else (high, more)
