"""Counting in binary weights: how many stored sequences had a run of tokens, up to four.

The n-th sighting of a run has a small code of its own, drawn from a hash of the run and n: four source units
and four targets. To count the sighting is to set the 16 weights between them. To read the count is to try
n = 1, 2, ... until a weight is missing. The first sighting of a pair, a triple or a run of five needs no such
code, since the levels of context wiring hold it.

A token's familiarity is a weighted mean of the counts of the five runs that end with it.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.mac.kernels.weights import Net, Offsets, draw, has, mix, set_weight
from minicolumn.native.compiler import helper, inlined

WINNERS = 16  # of a token's code, one in each band of units
RUNS = (1, 2, 3, 5, 8)  # their lengths in tokens
# Harmless reordering makes long runs new too, so they weigh less. A single token says nothing about order,
# so it only parts tokens that the longer runs leave level.
SHARES = (1, 20, 12, 4, 4)
MOST_SIGHTINGS = 4
_FULL_MARKS = MOST_SIGHTINGS * sum(SHARES)
_SIDE = 4  # the sources of a sighting's code, and its targets

Seen = NDArray[np.uint8]  # for each of RUNS, its sightings


@inlined
def band_size(net: Net) -> int:
    """Give the number of units that a winner is drawn from: a module, or several if the mac has them to spare."""
    return net.modules // WINNERS * net.units


@inlined
def _unit(net: Net, key: int, slot: int) -> int:
    """Draw one unit of a sighting's code. An odd stride puts each in another band, and uses all bands evenly."""
    band = (key + slot * (key >> 8 | 1)) & (WINNERS - 1)
    return band * band_size(net) + draw(key, slot, band_size(net))


@inlined
def _targets(net: Net, key: int) -> tuple[int, int, int, int]:
    return _unit(net, key, 4), _unit(net, key, 5), _unit(net, key, 6), _unit(net, key, 7)


@inlined
def _is_counted(net: Net, key: int) -> bool:
    a, b, c, d = _targets(net, key)
    for slot in range(_SIDE):
        source, weights = _unit(net, key, slot), net.weights
        if not (
            has(weights, source, a)
            & has(weights, source, b)
            & has(weights, source, c)
            & has(weights, source, d)
        ):
            return False
    return True


@inlined
def _extended(key: int, past: Offsets, run: int) -> int:
    """Turn the hash of the next shorter run into that of this one."""
    for back in range(RUNS[run - 1] - 1 if run else 0, RUNS[run] - 1):
        key = mix(key, past[back])
    return key


@helper
def look_up(net: Net, past: Offsets, token: int, levels: int, seen: Seen) -> None:
    """Fill `seen` for a token that comes after the tokens `past`, and that so many `levels` expect."""
    key, most = mix(~net.seed, token), MOST_SIGHTINGS
    for run in range(len(RUNS)):
        key, count = _extended(key, past, run), 0
        if 0 < run < len(RUNS) - 1:
            most *= levels >= run
            count = min(most, 1)
        while count < most and _is_counted(net, mix(key, count)):
            count += 1
        seen[run] = most = count  # no longer run can be commoner


@helper
def add(net: Net, past: Offsets, token: int, seen: Seen) -> None:
    """Count one more sighting of each run than `seen` has."""
    key = mix(~net.seed, token)
    for run in range(len(RUNS)):
        key = _extended(key, past, run)
        if seen[run] < MOST_SIGHTINGS and (seen[run] or not 0 < run < len(RUNS) - 1):
            sighting = mix(key, seen[run])
            for slot in range(_SIDE):
                for target in _targets(net, sighting):
                    set_weight(net.weights, _unit(net, sighting, slot), target)


@inlined
def familiarity(seen: Seen) -> float:
    marks = 0
    for run in range(len(RUNS)):
        marks += SHARES[run] * np.int64(seen[run])  # type: ignore[assignment]
    return marks / _FULL_MARKS
