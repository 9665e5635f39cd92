"""Paired wiring: input i drives module i, and a frame's code has one winner in each of its modules.

Learning picks the winners and links each code to the next. The paper's rule picks them at random, and recalls
the units that nearly the whole code reaches. The default rule is in `reuse`. Either way, a code's modules are
its frame, so recalling codes recalls frames.

A sequence's first code is drawn from a hash of its shortest beginning whose code does not lead anywhere
yet. So sequences that begin alike still start from codes of their own. A prompt of frames finds its sequence
by trying the code of each of its own beginnings, and replaying from there beside the prompt (`_follow`).
"""

from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.mac.kernels import reuse
from minicolumn.mac.kernels.reuse import Degrees
from minicolumn.mac.kernels.weights import (
    Net,
    Sequences,
    Units,
    at_least,
    borrowed,
    drawn_code,
    frame_at,
    is_stopped,
    link,
    mix,
    mix_all,
    module_of,
    note_size,
    reached,
    summed,
)
from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import lowest_bit

FITS = 0.5  # a code that fits its frame less well than this belongs to another sequence


class Fit(NamedTuple):
    """How stored codes fit the frames of one sequence or more."""

    frames: Reals  # for each frame, from 0 to 1
    winners: Units  # for each input of each frame, its module's winner or -1


@helper
def _opening_code(net: Net, frame: Units, key: int) -> Units:
    while True:
        code = drawn_code(net.units, frame, key)
        if net.random or not reuse.is_end(code):
            return code
        key += 1


@helper
def _over_threshold(net: Net, code: Units) -> Units:
    """Recall as the paper does: a module's best unit fires if its input is at most one short of the frame size.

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
                module_end = (module_of(net.units, unit) + 1) * net.units
                winners[count] = unit
                count += 1
            elif sums[unit] > sums[winners[count - 1]]:
                winners[count - 1] = unit
    return winners[:count]


@helper
def successor(net: Net, degrees: Degrees, code: Units) -> Units:
    return _over_threshold(net, code) if net.random else reuse.successor(net, degrees, code)


@helper
def _leads_on(net: Net, degrees: Degrees, code: Units) -> bool:
    following = reached(net, code) if net.random else reuse.successor(net, degrees, code)
    return len(following) >= max(net.sizes[0], 1)


@helper
def _follow(
    net: Net, degrees: Degrees, code: Units, frames: Sequences, needed: int, fit: Fit
) -> tuple[Units, float]:
    """Replay beside one sequence and fill `fit`. Give the last code, and the sum of the frames' fits.

    The sum is 0 unless the first `needed` frames fit.
    """
    fits, units = fit
    used, total = 0, 0.0
    for step in range(len(fits)):
        if step and len(code):
            code = successor(net, degrees, code)
        frame = frame_at(frames, step)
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
        fits[step] = 1.0 if shared == larger else max(shared - chance, 0.0) / max(larger - chance, 1.0)
        if (step < needed and fits[step] < FITS) or is_stopped(net):
            return code, 0.0
        total += fits[step]
    return code, total


@inlined
def _one(sequences: Sequences, index: int) -> Sequences:
    """Give a view in which a sequence's frames count from 0."""
    frames = sequences.frames[sequences.starts[index] : sequences.starts[index + 1] + 1]
    return Sequences(sequences.values, frames, sequences.starts)


@kernel
def learn(net: Net, degrees: Degrees, sequences: Sequences, number: int) -> Units:
    """Store sequences, the first of which is the mac's `number`th, and give the winner for each input."""
    net, sequences = borrowed(net), borrowed(sequences)
    winners = np.empty(len(sequences.values), np.int32)
    table = np.zeros(1 << reuse.TAG_BITS, np.int32)
    spare_row = np.empty(net.weights.shape[1], np.uint64)
    for index in range(len(sequences.starts) - 1):
        if is_stopped(net):
            break
        frames, chance = _one(sequences, index), mix(net.seed, number + index)
        length = len(frames.frames) - 1
        code = _first_code(net, degrees, frames, chance, winners[frames.frames[0] :])
        for step in range(length if len(code) else 0):
            if is_stopped(net):
                break
            frame = frame_at(frames, step)
            note_size(net, len(frame))
            if step:
                chance = mix(chance, step)
                if net.random:
                    following = drawn_code(net.units, frame, chance)
                else:
                    following = reuse.choose(net, degrees, code, frame, step == length - 1, chance, table)
                    reuse.count_new_weights(net, degrees, code, following)
                link(net, code, following, 0, spare_row)
                code = following
            for slot in range(len(code)):
                winners[frames.frames[step] + slot] = code[slot]
    return winners


@helper
def _first_code(net: Net, degrees: Degrees, frames: Sequences, chance: int, units: Units) -> Units:
    """Give an unused first code, or none if the reuse rule holds the sequence already and `units` has its codes."""
    key, length = net.seed, len(frames.frames) - 1
    fit = Fit(np.empty(length), units)
    # The last turn is for a sequence that others of its beginning have left no code for.
    for depth in range(length + 1):
        last_resort = chance if net.random else mix(key, 0)
        key = mix_all(key, frame_at(frames, depth)) if depth < length else last_resort
        code = _opening_code(net, frame_at(frames, 0), key)
        if is_stopped(net) or not _leads_on(net, degrees, code):
            break
        if not net.random:
            last, total = _follow(net, degrees, code, frames, length, fit)
            if total == length and len(successor(net, degrees, last)) == 0:
                return code[:0]
    return code


@kernel
def recognise(net: Net, degrees: Degrees, sequences: Sequences, last: Units) -> Fit:
    """Find the stored sequence that fits each sequence best, and give how it fits.

    `last` gets the last code of each, if that fits its frame.
    """
    found = Fit(np.zeros(len(sequences.frames) - 1), np.full(len(sequences.values), -1, np.int32))
    for index in range(len(sequences.starts) - 1):
        frames = _one(sequences, index)
        offset, length = frames.frames[0], len(frames.frames) - 1
        fit = Fit(np.empty(length), np.empty(frames.frames[-1] - offset, np.int32))
        key, best = net.seed, 0.0
        for depth in range(length):
            key = mix_all(key, frame_at(frames, depth))
            code = _opening_code(net, frame_at(frames, 0), key)
            if best == length or is_stopped(net) or not _leads_on(net, degrees, code):
                break
            code, total = _follow(net, degrees, code, frames, depth + 1, fit)
            if total <= best:
                continue
            best = total
            for step in range(length):
                found.frames[sequences.starts[index] + step] = fit.frames[step]
            for place in range(len(fit.winners)):
                found.winners[offset + place] = fit.winners[place]
            for place in range(last.shape[1]):
                last[index, place] = code[place] if place < len(code) and fit.frames[-1] >= FITS else -1
    return found
