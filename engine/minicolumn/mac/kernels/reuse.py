"""The reuse rule: codes that need few new weights, and that can be told from chance.

Learning (`choose`) gives each unit of the frame's modules a cost, which is low if the unit is little used and
the previous code already reaches it well. The cheapest unit of each module wins, so few weights are new.

As a mac fills, a code reaches a few stray units besides its successor. So each unit has a fixed 16-bit tag,
and up to four winners are swapped so that a code's tags XOR to 0, or to 1 on a sequence's last frame. This
takes no weight, needs no fixed frame size, and marks ends.

Recall (`successor`) takes the units that the whole code reaches, and solves for the subsets whose tags are
right, which is a linear problem over bits. Of these it picks the likeliest, by its size and by what it reaches
in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Flags
from minicolumn.mac.kernels.weights import (
    Net,
    Offsets,
    Units,
    has,
    is_stopped,
    mix,
    module_of,
    reached,
    summed,
)
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import count_bits

# A weight that need not be set is worth this much degree. Without the charge for degree, the same few
# units would win every time and reach everything.
WORTH = 20
OUTLIER = 3.0  # standard deviations
TAG_BITS = 16
END = 1
SMALLEST_TAGGED = 6  # a smaller code has too few choices to meet the tag
MOST_SWAPS = 256  # second choices that are weighed for a code
MOST_TRIES = 20_000  # subsets that one step of recall looks at
NO_CHANCE = -1e30


class Degrees(NamedTuple):
    """For each unit, the number of set weights that lead to it and from it."""

    incoming: Offsets
    outgoing: Offsets


class Solutions(NamedTuple):
    """All ways to drop some of the reached units so that the tags of the rest are right.

    Any of the free units may be dropped. That decides which pivots go too: they are the XOR of these masks.
    """

    pivots: Offsets  # places among the reached units
    free: Offsets  # likewise
    forced: Offsets  # for each free unit, a mask of the pivots that change sides when it is dropped
    base: int  # a mask of the pivots that go if no free unit does


@inlined
def tag(unit: int) -> int:
    return mix(0, unit) & ((1 << TAG_BITS) - 1)


@helper
def tag_sum(code: Units) -> int:
    total = 0
    for unit in code:
        total ^= tag(unit)
    return total


@helper
def is_end(code: Units) -> bool:
    return len(code) >= SMALLEST_TAGGED and tag_sum(code) == END


@helper
def count_new_weights(net: Net, degrees: Degrees, code: Units, following: Units) -> None:
    """Update the degrees for a link that is about to be set."""
    for source in code:
        first = module_of(net.units, source) * net.units
        for target in following:
            new = (not has(net.weights, source, target)) & ((target < first) | (target >= first + net.units))
            degrees.incoming[target] += new
            degrees.outgoing[source] += new


@helper
def choose(
    net: Net, degrees: Degrees, code: Units, frame: Units, last: bool, key: int, table: Units
) -> Units:
    """Give the winners for the frame after `code`: units that it already reaches well and that are little used."""
    size, units = len(frame), net.units
    sums = summed(net.weights, code)
    costs = np.empty((size, units), np.int64)
    for slot in range(size):
        first = frame[slot] * units
        total = np.int64(0)
        for place in range(units):
            total += np.int64(sums[first + place])
        # A unit reached far better than chance follows a stored code that is like this one. Taking such
        # units would make the two sequences more alike with each frame, until they merge.
        mean = total / units
        ceiling = mean + OUTLIER * math.sqrt(mean * (1 - mean / len(code)))
        for place in range(units):
            unit = first + place
            cost = degrees.incoming[unit] + (0 if last else degrees.outgoing[unit])
            cost -= WORTH * (np.int64(sums[unit]) if sums[unit] <= ceiling else 0)
            costs[slot, place] = (cost << 24) | (mix(key, unit) & 0xFF0000) | place

    choices = min(units, 1 + -(-64 // size)) if size >= SMALLEST_TAGGED else 1
    ranked = 0
    winners = np.empty(size, np.int32)
    while True:
        for slot in range(size):
            _sort_front(costs[slot], ranked, choices)
            winners[slot] = frame[slot] * units + (costs[slot, 0] & 0xFFFF)
        if choices == 1 or _meet_tag(net, costs, choices, winners, END if last else 0, table):
            return winners
        if choices == units or size * (choices - 1) >= MOST_SWAPS:
            return winners
        ranked, choices = choices, min(units, 2 * choices - 1)


@inlined
def _sort_front(values: Offsets, done: int, wanted: int) -> None:
    for front in range(done, wanted):
        least = front
        for other in range(front + 1, len(values)):
            if values[other] < values[least]:
                least = other
        values[front], values[least] = values[least], values[front]


@helper
def _meet_tag(net: Net, costs: Offsets, choices: int, winners: Units, wanted: int, table: Units) -> bool:
    """Swap up to four winners, as cheaply as can be, so that the tags XOR to `wanted`.

    Pairs of swaps meet in the middle: `table` finds the pair that completes another. It is never
    cleared, since each entry is verified.
    """
    swaps = min(len(winners) * (choices - 1), MOST_SWAPS) + 1  # swap 0 changes nothing
    slots, others = np.full(swaps, -1), np.zeros(swaps, np.int64)
    changes, prices = np.zeros(swaps, np.int64), np.zeros(swaps, np.int64)
    for swap in range(1, swaps):
        slot, rank = (swap - 1) % len(winners), 1 + (swap - 1) // len(winners)
        slots[swap] = slot
        others[swap] = module_of(net.units, winners[slot]) * net.units + (costs[slot, rank] & 0xFFFF)
        changes[swap] = tag(winners[slot]) ^ tag(others[swap])
        prices[swap] = (costs[slot, rank] >> 24) - (costs[slot, 0] >> 24)

    missing = tag_sum(winners) ^ wanted
    best, best_price = (0, 0, 0, 0), 1 << 60
    for storing in (True, False):
        for a in range(swaps):
            for b in range(max(a, 1)):
                price = prices[a] + prices[b]
                if (b and slots[a] == slots[b]) or price >= best_price:
                    continue
                change = changes[a] ^ changes[b]
                if storing:
                    table[change] = a << 16 | b
                    continue
                c, d = table[change ^ missing] >> 16, table[change ^ missing] & 0xFFFF
                if c >= swaps or d >= swaps or changes[c] ^ changes[d] != change ^ missing:
                    continue
                four = (a, b, c, d)
                if price + prices[c] + prices[d] < best_price and _apart(slots, four):
                    best, best_price = four, price + prices[c] + prices[d]
    for swap in best:
        if swap:
            winners[slots[swap]] = others[swap]
    return best_price < 1 << 60


@helper
def _apart(slots: Offsets, swaps: tuple[int, int, int, int]) -> bool:
    for one in range(4):
        for other in range(one):
            if swaps[one] and slots[swaps[one]] == slots[swaps[other]]:
                return False
    return True


@kernel
def successor(net: Net, degrees: Degrees, code: Units) -> Units:
    """Give the likeliest stored code after this one: none at an end, or where chance explains the units reached."""
    if is_end(code):
        return code[:0]
    found = reached(net, code)
    if len(found) < net.sizes[0]:
        return code[:0]
    strays = _log_strays(net, degrees, code)
    best = _tagged_subset(net, degrees, found, strays)
    if len(best):
        return best
    # An untagged code: each module's least used unit is the least likely to be a stray.
    size = 0
    for unit in found:
        if size == 0 or module_of(net.units, found[size - 1]) != module_of(net.units, unit):
            found[size] = unit
            size += 1
        elif degrees.incoming[unit] < degrees.incoming[found[size - 1]]:
            found[size - 1] = unit
    likely = net.sizes[0] <= size <= net.sizes[1] and _log_odds(size, size, strays) > 0
    return found[: size if likely else 0]


@helper
def _log_strays(net: Net, degrees: Degrees, code: Units) -> float:
    """Give the logarithm of the number of units that a code is expected to reach by chance."""
    total = net.modules * net.units
    share = 1.0
    for unit in code:
        share *= (degrees.outgoing[unit] + 1) / total
    return math.log(total * share + 1e-200)


@inlined
def _log_odds(found: int, size: int, log_strays: float) -> float:
    """Give how much likelier `found` units are with a stored code of `size` among them than as strays alone."""
    return math.lgamma(found + 1.0) - math.lgamma(found - size + 1.0) - size * log_strays


@helper
def _tagged_subset(net: Net, degrees: Degrees, found: Units, log_strays: float) -> Units:
    """Give the likeliest subset with a right tag, or none. It tries to drop no free unit, then one, and so on."""
    most_dropped = len(found) - max(net.sizes[0], SMALLEST_TAGGED)
    pivots, free, forced, base = _eliminate(found)
    best, best_odds = found[:0], -(TAG_BITS - 1) * math.log(2)
    tries = 0
    dropped = np.zeros(len(found), np.bool_)
    chosen = np.empty(len(free) + 1, np.int64)
    subset = np.empty(len(found), np.int32)
    for count in range(min(most_dropped, len(free)) + 1):
        # Each dropped unit costs odds, so a large code need not try what is far smaller than its best.
        if len(best) and count > len(found) - len(best) + 2:
            break
        for place in range(count):
            chosen[place] = place
        chosen[count] = len(free)
        while tries < MOST_TRIES and not is_stopped(net):
            tries += 1
            mask = base
            for place in range(count):
                mask ^= forced[chosen[place]]
            size = len(found) - count - count_bits(mask)
            if len(found) - most_dropped <= size <= net.sizes[1]:
                for place in range(len(pivots)):
                    dropped[pivots[place]] = (mask >> place) & 1
                for place in range(count):
                    dropped[free[chosen[place]]] = True
                if _keep(net, found, dropped, subset):
                    odds = _log_odds(size, size, log_strays) + _look_ahead(net, degrees, subset[:size])
                    if odds > best_odds:
                        best, best_odds = subset[:size].copy(), odds
            if not _next_choice(chosen, count):
                break
    return best


@helper
def _eliminate(found: Units) -> Solutions:
    """Solve by Gaussian elimination on the units' tags without the end bit."""
    basis, recipes = np.zeros(TAG_BITS, np.int64), np.zeros(TAG_BITS, np.int64)
    pivots = np.empty(TAG_BITS, np.int64)
    free, forced = np.empty(len(found), np.int64), np.empty(len(found), np.int64)
    rank = spare = base = 0
    for place in range(len(found)):
        rest, recipe = tag(found[place]) >> 1, 0
        for row in range(rank):
            if rest ^ basis[row] < rest:
                rest ^= basis[row]
                recipe ^= recipes[row]
        if rest:
            basis[rank], recipes[rank], pivots[rank] = rest, recipe | 1 << rank, place
            base ^= 1 << rank
            rank += 1
        else:
            free[spare], forced[spare] = place, recipe
            base ^= recipe
            spare += 1
    return Solutions(pivots[:rank], free[:spare], forced[:spare], base)


@inlined
def _next_choice(chosen: Offsets, count: int) -> bool:
    """Step to the next combination. `chosen[count]` holds the number of things to choose from."""
    for place in range(count):
        if chosen[place] + 1 < chosen[place + 1]:
            chosen[place] += 1
            return True
        chosen[place] = place
    return False


@helper
def _keep(net: Net, found: Units, dropped: Flags, subset: Units) -> bool:
    """Copy the units that are not dropped, clear the marks, and say whether each module has one at most."""
    size, valid = 0, True
    for place in range(len(found)):
        if not dropped[place]:
            valid &= size == 0 or module_of(net.units, subset[size - 1]) != module_of(net.units, found[place])
            subset[size] = found[place]
            size += 1
        dropped[place] = False
    return valid


@helper
def _look_ahead(net: Net, degrees: Degrees, code: Units) -> float:
    """Weigh the evidence for a code from what follows it: unless it is an end, it must reach a whole code."""
    if is_end(code):
        return 0.0
    found = len(reached(net, code))
    if found < net.sizes[0]:
        return NO_CHANCE
    log_strays = _log_strays(net, degrees, code)
    size = min(max(found - int(math.exp(log_strays)), net.sizes[0]), net.sizes[1])
    return _log_odds(found, size, log_strays)
