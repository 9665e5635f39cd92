"""One query in one segment: which strips are worth a visit, and the visit itself."""

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.octets import fill_sums
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import count_bits, int64s, lowest_bit, most, variable
from minicolumn.native.top_k import MINOR_BITS, state_of
from minicolumn.vectors.kernels.counting import count_misses, make_plan
from minicolumn.vectors.kernels.layout import (
    ENTRY_BYTES,
    L1,
    PAIR_BYTES,
    PAIR_ROOMS,
    STRIP_WORDS,
    TABLE_BYTES_OF,
    TABLE_ROOMS,
    VOTES,
    Job,
    Pair,
    Progress,
    bundled_at,
    pair_at,
    segment_at,
    strip_at,
    table_at,
)
from minicolumn.vectors.kernels.settling import settle
from minicolumn.vectors.kernels.sieving import append_strip, sieve_boxes, sieve_rows, within
from minicolumn.vectors.kernels.tables import allowed_misses, fill_misses, refresh_distances

FEW_STRIPS = 64  # are visited at once, and not chunk by chunk
_MANY_FEATURES = 256  # above which even a few strips are counted
_WORTH_A_TABLE = 16  # strips that take as long to sieve as a table does to fill
# Boxes are sieved to the end only if they promise to rule out so many eighths of the strips. Counting
# gains only where a whole tile is ruled out.
_WORTH_COUNTED, _WORTH_SIEVED = 6, 1


@inlined
def bits_below(end: int) -> int:
    return -1 if end >= 64 else (1 << most(end, 0)) - 1


@inlined
def _take_table(job: Job, pair: Pair) -> int:
    table, pair.end = pair.end, pair.end + TABLE_BYTES_OF[0] + TABLE_BYTES_OF[1] * job.width
    furnish(table, TABLE_ROOMS, job.width)
    return table


@inlined
def _choose_bound(job: Job, pair: Pair) -> None:
    """Counting is no use where many rows have the fewest misses that the segment allows, as the bar has."""
    pair.by_distance = job.ranking >= L1 or (
        pair.is_crowded != 0 and job.ranking == VOTES and allowed_misses(pair) <= 0
    )


@helper
def open_pair(job: Job, address: int, query: int, progress: Progress, is_crowded: int) -> Pair:
    """Pair a query with the strips of the current segment that it has left. Its memory starts at `address`."""
    pair, strips = pair_at(address), segment_at(job.segment).strips
    furnish(address, PAIR_ROOMS, job.width)
    pair.query, pair.values, pair.state = (
        query,
        job.queries + 8 * job.width * query,
        state_of(job.best, query),
    )
    pair.end, pair.sure, pair.is_crowded = address + PAIR_BYTES, progress.key >> MINOR_BITS, is_crowded
    # Under votes a table of distances is seldom needed, so most pairs borrow the job's.
    needs_distances = job.ranking >= L1 or is_crowded != 0 or job.farthest < np.inf
    pair.distances = _take_table(job, pair) if needs_distances else job.distances
    table_at(pair.distances).query = -1
    for word in range(STRIP_WORDS):
        int64s(pair.live)[word] = bits_below(strips - 64 * word) & ~bits_below(progress.strip - 64 * word)
    pair.plan = 0
    _choose_bound(job, pair)
    if not pair.by_distance:
        pair.misses = job.misses if job.counts_unions else _take_table(job, pair)
        fill_misses(job, pair)
    return pair


@inlined
def list_words(words: int, start: int) -> int:
    """List some bits of strips as if they were rows, for their centres or boxes to be sieved."""
    for word in range(STRIP_WORDS):
        start = append_strip(start, word, int64s(words)[word], fill_sums(0))
    return start


@helper
def prune(job: Job, pair: Pair) -> int:
    """Strike off the strips whose boxes cannot reach the bar, and count the others. The pair is the newest."""
    segment, live, start = segment_at(job.segment), int64s(pair.live), job.listed
    end, missed, doubtful = list_words(pair.live, start), pair.sure, _WORTH_A_TABLE
    _choose_bound(job, pair)
    for word in range(STRIP_WORDS):
        live[word] = 0
    if not pair.by_distance:
        allowed, doubtful, worth = (
            allowed_misses(pair),
            0,
            _WORTH_COUNTED if job.counts_unions else _WORTH_SIEVED,
        )
        last, end = sieve_boxes(table_at(pair.misses), segment, start, end, allowed, worth), start
        # Distance can rule out only the boxes that miss all the votes that they may, unless it is cut off.
        is_cut_off = job.farthest < np.inf and allowed > 0
        missed = pair.sure + allowed * (not is_cut_off)
        for entry in range(start, last, ENTRY_BYTES):
            strip = strip_at(entry)
            live[strip.number] = 0 if is_cut_off else within(entry, allowed - 1)
            doubtful += count_bits(strip.alive ^ live[strip.number])
            end = append_strip(end, strip.number, strip.alive ^ live[strip.number], fill_sums(0))
    if doubtful >= _WORTH_A_TABLE or (doubtful and table_at(pair.distances).query == pair.query):
        limit = refresh_distances(job, pair, missed)
        end = sieve_boxes(table_at(pair.distances), segment, start, end, limit, variable(_WORTH_SIEVED))
    for entry in range(start, end, ENTRY_BYTES):
        live[strip_at(entry).number] |= strip_at(entry).alive
    count = 0
    for word in range(STRIP_WORDS):
        count += count_bits(live[word])
    return count


@inlined
def prepare(job: Job, pair: Pair, strips: int) -> None:
    """Give the newest pair a plan for counting, unless so few strips are quicker to sieve for their misses."""
    if job.counts_unions and not pair.by_distance and (strips > FEW_STRIPS or job.width > _MANY_FEATURES):
        pair.plan = pair.end
        pair.end = (make_plan(job, pair) + LINE - 1) & -LINE


@inlined
def _sieve_misses(job: Job, pair: Pair, end: int) -> int:
    segment, start = segment_at(job.segment), job.listed
    if job.farthest < np.inf:
        limit = refresh_distances(job, pair, pair.sure)
        last, end = (
            sieve_rows(table_at(pair.distances), segment.codes, segment.stride, start, end, limit),
            start,
        )
        for entry in range(start, last, ENTRY_BYTES):
            end = append_strip(end, strip_at(entry).number, strip_at(entry).alive, fill_sums(0))
    return sieve_rows(table_at(pair.misses), segment.codes, segment.stride, start, end, allowed_misses(pair))


@helper
def visit(job: Job, pair: Pair, chosen: int, first: int, end: int, is_cold: bool) -> None:
    """Offer the best rows of some living strips, and strike those off.

    They are the ones from `first` to `end` whose bits are set at the address `chosen`, and fit in a list.
    """
    live, listed = int64s(pair.live), job.listed
    searchable = int64s(bundled_at(job.bundled)["searchable"])
    for word in range(first >> 6, (end + 63) >> 6):
        strips = (
            live[word] & int64s(chosen)[word] & bits_below(end - 64 * word) & ~bits_below(first - 64 * word)
        )
        live[word] ^= strips
        if strips and pair.plan and not pair.by_distance:
            listed = count_misses(job, pair, word, strips, listed, is_cold)
            continue
        while strips:
            number, strips = 64 * word + lowest_bit(strips), strips & (strips - 1)
            listed = append_strip(listed, number, searchable[number], fill_sums(0))
    if listed > job.listed and not pair.by_distance and not pair.plan:
        listed = _sieve_misses(job, pair, listed)
    if listed > job.listed:
        settle(job, pair, listed)
