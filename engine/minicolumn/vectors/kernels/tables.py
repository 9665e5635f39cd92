"""Tables of the least cost that a value in each bucket can have, for one query and one segment.

Any measure that sums over features can be bounded so. A pair has two tables: one of the votes that a
bucket misses, and one of its distance, rounded down. Both leave out the features that cost all rows the same,
and put those first that are expected to cost most, so that hopeless rows show early.
"""

from typing import Any

import numpy as np

from minicolumn.native.compiler import helper, inlined
from minicolumn.native.octets import (
    MOST_SUM,
    TABLE_BYTES,
    fill_octets,
    octets_where,
    store_as_octets,
    store_octets,
)
from minicolumn.native.records import LINE
from minicolumn.native.simd import (
    LANES,
    bits_of,
    choose,
    count_true,
    fill_reals,
    float64s,
    int32s,
    int64s,
    least,
    load_float64,
    most,
    real_of,
    square_roots,
    store_float64,
    total,
    uint8s,
)
from minicolumn.native.top_k import MINOR_BITS, bar_of
from minicolumn.vectors.kernels.comparing import INFINITY_BITS, measure_distance, nearest_in
from minicolumn.vectors.kernels.layout import (
    BLOCK,
    DEVIATION,
    FEATURE_BYTES,
    HIGH,
    L2,
    LOW,
    MIDDLE,
    MISSING,
    REACH,
    SCALE,
    STEP_BYTES,
    STRIP,
    VOTES_ALONE,
    WEIGHT,
    Job,
    Pair,
    Table,
    feature_at,
    segment_at,
    step_at,
    table_at,
)

UNITS = 32_000  # from what all rows pay up to the reference distance
_HEADROOM = 4.0  # how many times its expected share of the units a block's byte can hold
_FAR_BEYOND = 8.0  # times the reference, as the expected cost of a row
_ALL_CODES = (
    -1 if TABLE_BYTES == 64 else 2**TABLE_BYTES - 1
)  # a vector must spill only zeros on the next table
_MARGIN = 1 + 1e-9  # far more than the rounding of float64 can add to a bound
_SMALLEST, _LARGEST = 1e-290, 1e300  # keep a reference distance, and factors on gaps, finite
_NEAR = 0.7  # how many deviations of each feature away a good row is, at a guess
_CLASSES = 24  # of expected cost, two to each halving


@inlined
def _class_of(share: float) -> int:
    return _CLASSES if share < 0 else least(most(2046 - (bits_of(share) >> 51), 0), _CLASSES - 1)


@helper
def _order_features(job: Job, table: Table) -> int:
    """List the features by falling `job.expected`, from 1 to 0, and count them. Negative ones are left out."""
    classes, expected, order = int64s(job.classes), float64s(job.expected), int64s(job.ordered)
    features = segment_at(job.segment).stride // STRIP
    for number in range(_CLASSES + 2):
        classes[number] = 0
    for feature in range(features):
        classes[_class_of(expected[feature]) + 1] += 1
    count = 0
    for number in range(_CLASSES + 1):
        count += classes[number]
        classes[number] = count
    for feature in range(features):
        number = _class_of(expected[feature])
        order[classes[number]] = feature
        classes[number] += 1
    table.count = (count + BLOCK - 1) & -BLOCK
    for number in range(count, table.count):
        step = step_at(table.steps + STEP_BYTES * number)
        step.offset = step.nearest = step.ceiling = 0
        store_octets(table.costs + TABLE_BYTES * number, fill_octets(0))
    return count


@helper
def fill_misses(job: Job, pair: Pair) -> None:
    """Fill the table of missed votes. `job.windows` gets each feature's range of codes that may vote."""
    segment, table, asked = segment_at(job.segment), table_at(pair.misses), float64s(pair.values)
    reaches, weights = (
        float64s(job.metric + 8 * REACH * job.width),
        float64s(job.metric + 8 * WEIGHT * job.width),
    )
    expected, windows, sure = float64s(job.expected), int32s(job.windows), 0
    per_row = 1 / segment.rows
    for number in range(segment.stride // STRIP):
        expected[number] = -1.0
        if asked[number] != asked[number] or weights[number] == 0:
            continue
        feature = feature_at(segment.features + FEATURE_BYTES * number)
        value, reach = fill_reals(asked[number]), fill_reals(reaches[number])
        first = end = 0
        for edges in range(feature.edges, feature.edges + 16 * feature.codes, 2 * LINE):
            first += count_true(value - load_float64(edges + LINE) > reach)
            end += count_true(load_float64(edges) - value <= reach)
        voters = int32s(feature.slots)[2 * end + 1] - int32s(feature.slots)[2 * first + 1]
        windows[2 * number], windows[2 * number + 1] = first, end
        sure += int(weights[number]) * (voters <= 0)
        share = (segment.rows - voters) * per_row * weights[number] / 16
        expected[number] = share if (voters > 0) & (voters < segment.rows) else -1.0
    pair.sure = sure
    for place in range(_order_features(job, table)):
        number, step = int64s(job.ordered)[place], step_at(table.steps + STEP_BYTES * place)
        first, end = windows[2 * number], windows[2 * number + 1]
        step.offset, step.nearest, step.ceiling, step.multiplier = (
            STRIP * number,
            first,
            int(weights[number]),
            1,
        )
        store_octets(
            table.costs + TABLE_BYTES * place,
            octets_where(_ALL_CODES & ~((1 << end) - (1 << first)), step.ceiling),
        )


@inlined
def _cost(gap: Any, factor: Any, penalty: Any, is_squared: bool) -> Any:
    """Give the terms of a distance, as `measure_distance` does but in parts of the reference."""
    zero, term = fill_reals(0.0), gap * factor
    term = term * term if is_squared else term
    return choose(term == term, term, choose(gap == zero, zero, penalty))


@helper
def _guess_distance(job: Job, pair: Pair) -> float:
    profile, row = segment_at(job.segment).profile, 8 * job.width
    for i in range(0, row, LINE):
        asked = load_float64(pair.values + i)
        nearest = nearest_in(
            asked, load_float64(profile + LOW * row + i), load_float64(profile + HIGH * row + i)
        )
        step = load_float64(profile + DEVIATION * row + i) * fill_reals(_NEAR)
        store_float64(job.point + i, choose(asked > nearest, nearest - step, nearest + step))
    return measure_distance(job, pair.values, job.point)


@inlined
def _survey(job: Job, pair: Pair, reference: float) -> float:
    """Note each feature's factor, penalty, least cost and expected cost, and give the sum of the least costs."""
    profile, row, is_squared = segment_at(job.segment).profile, 8 * job.width, job.ranking == L2
    base = zero = fill_reals(0.0)
    inverse, one, largest = fill_reals(1 / reference), fill_reals(1.0), fill_reals(_LARGEST)
    for i in range(0, row, LINE):
        asked, low, high = (
            load_float64(pair.values + i),
            load_float64(profile + i),
            load_float64(profile + row + i),
        )
        weight = choose(asked == asked, load_float64(job.metric + WEIGHT * row + i), zero)
        factor, penalty = load_float64(job.metric + SCALE * row + i) * inverse, weight * inverse
        factor = choose(factor > largest, largest, factor)
        if is_squared:
            factor, penalty = factor * square_roots(weight), penalty * inverse
            factor = choose(factor > largest, largest, factor)
        floor = _cost(abs(asked - nearest_in(asked, low, high)), factor, penalty, is_squared)
        gap = abs(asked - load_float64(profile + MIDDLE * row + i)) + load_float64(
            profile + DEVIATION * row + i
        )
        expected = _cost(gap, factor, penalty, is_squared) - floor
        expected = choose(expected > zero, choose(expected > one, one, expected), zero)
        store_float64(job.expected + i, choose(choose(high > low, weight, zero) > zero, expected, zero - one))
        store_float64(job.factors + i, factor)
        store_float64(job.penalties + i, penalty)
        store_float64(job.floors + i, floor)
        base = base + floor
    return float(total(base))


@inlined
def _fill_step(job: Job, pair: Pair, place: int, per_cost: float) -> None:
    table, number, is_squared = table_at(pair.distances), int64s(job.ordered)[place], job.ranking == L2
    feature = feature_at(segment_at(job.segment).features + FEATURE_BYTES * number)
    value, factor = fill_reals(float64s(pair.values)[number]), fill_reals(float64s(job.factors)[number])
    penalty, floor = float64s(job.penalties)[number], float64s(job.floors)[number]
    zero, top, out = fill_reals(0.0), fill_reals(255.0), table.costs + TABLE_BYTES * place
    costs, below = uint8s(out), 0
    for edges in range(feature.edges, feature.edges + 16 * feature.codes, 2 * LINE):
        over, under = value - load_float64(edges + LINE), load_float64(edges) - value
        below += count_true(over > zero)
        gap = choose(over > under, over, under)
        cost = _cost(choose(gap > zero, gap, zero), factor, fill_reals(penalty), is_squared)
        cost = (cost - fill_reals(floor)) * fill_reals(per_cost)
        cost = choose(cost > zero, cost, zero)
        store_as_octets(out, choose(top > cost, cost, top))
        out += LANES
    step, missing = step_at(table.steps + STEP_BYTES * place), penalty * per_cost
    step.offset, step.ceiling = (
        STRIP * number,
        int(missing) if (feature.has_missing != 0) & (missing < 255) else 255,
    )
    costs[MISSING] = step.ceiling
    before, after = most(below - 1, 0), least(below, feature.codes - 1)
    step.nearest = before if costs[before] < costs[after] else after


@helper
def fill_distances(job: Job, pair: Pair, reference: float) -> None:
    """Fill the table of distances, to tell best those near `reference`, or near a guess if that is infinite."""
    table, expected, order = table_at(pair.distances), float64s(job.expected), int64s(job.ordered)
    reference = reference if reference < np.inf else _guess_distance(job, pair)
    table.reference = _SMALLEST if reference < _SMALLEST else reference if reference < _LARGEST else _LARGEST
    table.query = pair.query
    table.base = _survey(job, pair, table.reference)
    table.units = UNITS / (_MARGIN - table.base if table.base < 1 else _MARGIN - 1)
    count, whole = _order_features(job, table), _SMALLEST
    for place in range(count):
        whole += expected[order[place]]
    for first in range(0, count, BLOCK):
        end, share = least(first + BLOCK, count), 0.0
        for place in range(first, end):
            share += expected[order[place]]
        # Finer costs lose less by rounding, but their byte is full sooner. Where most rows are far beyond the
        # reference, the near ones differ in few features, so any one block must be able to rule a row out.
        share = (
            (share / whole + BLOCK / count) * (_HEADROOM / 2) if whole < _FAR_BEYOND and share < 1 else 1.0
        )
        multiplier = int((share if share < 1 else 1.0) * (UNITS / 250)) + 1
        step_at(table.steps + STEP_BYTES * first).multiplier = multiplier
        for place in range(first, end):
            _fill_step(job, pair, place, table.units / multiplier)


@inlined
def allowed_misses(pair: Pair) -> int:
    """Give the highest sum in the table of misses with which a row can still enter."""
    return int(least((bar_of(pair.state) >> MINOR_BITS) - pair.sure, MOST_SUM))


@helper
def allowed_distance(job: Job, pair: Pair, missed: int) -> float:
    """Give the highest distance with which a row can still enter that misses at least so many votes."""
    bar = bar_of(pair.state)
    if missed > bar >> MINOR_BITS:
        return -1.0
    if missed < bar >> MINOR_BITS or job.ranking == VOTES_ALONE:
        return job.farthest
    dropped = 63 - MINOR_BITS
    highest = least((bar & (1 << MINOR_BITS) - 1) + 1, INFINITY_BITS >> dropped) << dropped
    return float(real_of(least(highest, bits_of(job.farthest))))


@inlined
def sum_limit(job: Job, pair: Pair, distance: float) -> int:
    """Give the highest sum in the table of distances that a row within a distance can have; -1 for none."""
    table = table_at(pair.distances)
    ratio = distance / table.reference
    limit = ((ratio * ratio if job.ranking == L2 else ratio) * _MARGIN - table.base) * table.units
    return -1 if (distance < 0) | (limit < 0) else int(limit) if limit < MOST_SUM else MOST_SUM


@inlined
def refresh_distances(job: Job, pair: Pair, missed: int) -> int:
    """Give the limit on sums of distances for such rows, after filling the table anew if it no longer suits."""
    distance, table = allowed_distance(job, pair, missed), table_at(pair.distances)
    if distance < 0:
        return -1
    if table.query == pair.query:
        limit = sum_limit(job, pair, distance)
        is_fine = limit < 0 or UNITS * 0.6 < limit < UNITS * 1.5 or distance >= _LARGEST
        if is_fine if distance > _SMALLEST else table.reference == _SMALLEST:
            return limit
    fill_distances(job, pair, distance)
    return sum_limit(job, pair, distance)
