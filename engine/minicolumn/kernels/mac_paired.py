"""Paired wiring: input i drives module i, and a frame's code has one winner in each of its modules.

A sequence's first code is drawn from a hash of its shortest beginning whose code does not lead anywhere
yet. So sequences that begin alike still start from codes of their own, and a prompt of frames finds them
by trying its own beginnings.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.kernels import mac_reuse
from minicolumn.kernels.compiler import helper, kernel
from minicolumn.kernels.mac_reuse import Degrees
from minicolumn.kernels.mac_weights import (
    Net,
    Sequences,
    Units,
    at_least,
    drawn_code,
    frame_at,
    link,
    mix,
    mix_all,
    module_of,
    note_size,
    summed,
)
from minicolumn.kernels.simd import lowest_bit


@helper
def _opening_code(net: Net, frame: Units, key: int) -> Units:
    while True:
        code = drawn_code(net, frame, key)
        if net.random or not mac_reuse.is_end(code):
            return code
        key += 1


@helper
def _over_threshold(net: Net, code: Units) -> Units:
    """The paper's recall: a module's best unit fires if its input is at most one short of the frame size.

    Stray units raise every input, so each three of them raise the threshold by one.
    """
    sums = summed(net.weights, code)
    size = min(len(code), net.sizes[1])
    threshold = np.uint16(max(size - 1 + (len(code) - size) // 3, 1))
    winners = np.empty(net.modules, np.int32)
    count = module_end = 0
    for word in range(net.weights.shape[1]):
        bits = at_least(sums, word, threshold)
        while bits:
            unit = word * 64 + lowest_bit(bits)
            bits &= bits - 1
            if unit >= module_end:
                module_end = (module_of(net, unit) + 1) * net.units
                winners[count] = unit
                count += 1
            elif sums[unit] > sums[winners[count - 1]]:
                winners[count - 1] = unit
    return winners[:count]


@helper
def successor(net: Net, degrees: Degrees, code: Units) -> Units:
    return _over_threshold(net, code) if net.random else mac_reuse.successor(net, degrees, code)


@helper
def _leads_on(net: Net, degrees: Degrees, code: Units) -> bool:
    return len(successor(net, degrees, code)) >= max(net.sizes[0], 1)


@helper
def _follow(
    net: Net,
    degrees: Degrees,
    code: Units,
    sequences: Sequences,
    first: int,
    overlaps: NDArray[np.float64],
    units: Units,
) -> Units:
    """Replay beside a sequence, noting how well each code fits its frame. Gives the last code.

    `units` gets, for each of the sequence's inputs, the winner in its module or -1.
    """
    used = 0
    for step in range(len(overlaps)):
        if step and len(code):
            code = successor(net, degrees, code)
        frame = frame_at(sequences, first + step)
        shared = place = 0
        for module in frame:
            while place < len(code) and code[place] < module * net.units:
                place += 1
            fired = place < len(code) and code[place] < (module + 1) * net.units
            units[used] = code[place] if fired else -1
            shared += fired
            used += 1
        larger = max(len(frame), len(code))
        chance = len(frame) * len(code) / net.modules
        overlaps[step] = 1.0 if shared == larger else max(shared - chance, 0.0) / (larger - chance)
    return code


@helper
def _all_fit(overlaps: NDArray[np.float64]) -> bool:
    return overlaps.sum() == len(overlaps)


@kernel
def learn(net: Net, degrees: Degrees, sequences: Sequences, number: int) -> Units:
    """Store sequences, the first of which is the mac's `number`th. Gives the winner for each input."""
    codes = Sequences(np.empty(len(sequences.values), np.int32), sequences.frames, sequences.starts)
    table = np.zeros(1 << mac_reuse.TAG_BITS, np.int32)
    for index in range(len(sequences.starts) - 1):
        first, end = sequences.starts[index], sequences.starts[index + 1]
        chance = mix(net.seed, number + index)
        code = _first_code(net, degrees, sequences, first, end, chance, codes.values)
        for at in range(first, end if len(code) else first):
            frame = frame_at(sequences, at)
            note_size(net, len(frame))
            if at > first:
                chance = mix(chance, at - first)
                if net.random:
                    following = drawn_code(net, frame, chance)
                else:
                    following = mac_reuse.choose(net, degrees, code, frame, at == end - 1, chance, table)
                    mac_reuse.count_new_weights(net, degrees, code, following)
                link(net, code, following, 0)
                code = following
            for slot in range(len(code)):
                codes.values[codes.frames[at] + slot] = code[slot]
    return codes.values


@helper
def _first_code(
    net: Net, degrees: Degrees, sequences: Sequences, first: int, end: int, chance: int, units: Units
) -> Units:
    """An unused first code. Empty if the reuse rule holds the sequence already; `units` then has its codes."""
    key = net.seed
    overlaps = np.empty(end - first)
    for at in range(first, end):
        key = mix_all(key, frame_at(sequences, at))
        code = _opening_code(net, frame_at(sequences, first), key)
        if not _leads_on(net, degrees, code):
            return code
        if not net.random:
            last = _follow(net, degrees, code, sequences, first, overlaps, units[sequences.frames[first] :])
            if _all_fit(overlaps) and len(successor(net, degrees, last)) == 0:
                return code[:0]
    # Only longer sequences begin like this one. Its code is the same each time, so a repeat is known.
    code = _opening_code(net, frame_at(sequences, first), chance if net.random else mix(key, 0))
    if not net.random:
        _follow(net, degrees, code, sequences, first, overlaps, units[sequences.frames[first] :])
        if _all_fit(overlaps):
            return code[:0]
    return code


@kernel
def recognise(
    net: Net, degrees: Degrees, sequences: Sequences, familiarity: NDArray[np.float64], last: Units
) -> Units:
    """Find the stored sequence that fits each sequence best. Gives each input's winner, or -1.

    `last` gets the last code of each, padded with -1.
    """
    units = np.full(len(sequences.values), -1, np.int32)
    for index in range(len(sequences.starts) - 1):
        first, end = sequences.starts[index], sequences.starts[index + 1]
        offset = sequences.frames[first]
        overlaps, trial = np.empty(end - first), np.empty(sequences.frames[end] - offset, np.int32)
        key, best = net.seed, 0.0
        for at in range(first, end):
            key = mix_all(key, frame_at(sequences, at))
            code = _opening_code(net, frame_at(sequences, first), key)
            if not _leads_on(net, degrees, code):
                break
            code = _follow(net, degrees, code, sequences, first, overlaps, trial)
            if overlaps.sum() <= best:
                continue
            best = overlaps.sum()
            for step in range(len(overlaps)):
                familiarity[first + step] = overlaps[step]
            for place in range(len(trial)):
                units[offset + place] = trial[place]
            for place in range(last.shape[1]):
                last[index, place] = code[place] if place < len(code) else -1
            if _all_fit(overlaps):
                break
    return units
