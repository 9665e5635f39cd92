"""Full wiring: every input reaches every unit, and every module fires.

Besides the weights from each code to the next, there are weights from each frame's inputs to its code.

To recognise a frame, each unit gets a support: its share of the frame's inputs times its share of the previous
code. The best unit of each module wins, and the mean of their supports is the familiarity G. Noise lowers G,
but leaves the winners as they were. To learn a frame is to recognise it, keep that code if G is 1, and draw
fresh winners otherwise. To recall is to let a code alone choose the next winners, and to read off the inputs
that reach all of them.
"""

import numpy as np

from minicolumn.arrays import Flags, Reals
from minicolumn.mac.kernels.weights import (
    Counts,
    Net,
    Sequences,
    Units,
    appended,
    draw,
    drawn_code,
    frame_at,
    has,
    is_stopped,
    link,
    mix,
    mix_all,
    note_size,
    summed,
)
from minicolumn.native.compiler import helper, kernel

# Below this share of the previous code, the winners do not follow it: the thread of the sequence is lost.
FOLLOWS = 0.55
REVISIONS = 2


@helper
def _strongest(net: Net, first: Counts, second: Counts, key: int, code: Units) -> float:
    """Fill `code` with each module's best product of two sums, and give their mean.

    Ties go to the winners that `key` draws, so where several stored codes fit, one of them wins whole.
    """
    total = np.int64(0)
    for module in range(net.modules):
        start = module * net.units
        left, right = first[start : start + net.units], second[start : start + net.units]
        best = np.uint32(0)
        for place in range(net.units):
            best = max(best, np.uint32(np.uint32(left[place]) * np.uint32(right[place])))
        place = draw(key, module, net.units)
        while np.uint32(left[place]) * np.uint32(right[place]) != best:
            place = place + 1 if place + 1 < net.units else 0
        code[module] = start + place
        total += np.int64(best)
    return float(total / net.modules)


@helper
def _strongest_of(net: Net, sums: Counts, key: int, code: Units) -> float:
    return _strongest(net, sums, np.ones(len(sums), np.uint16), key, code)


@helper
def _strongest_after(net: Net, code: Units, following: Units) -> float:
    return _strongest_of(net, summed(net.weights, code), mix_all(net.seed, code), following)


@helper
def _from_inputs(net: Net, frame: Units) -> Counts:
    return summed(net.weights[net.modules * net.units :], frame)


@helper
def _opening_key(net: Net, frame: Units) -> int:
    return mix_all(mix(net.seed, -1), frame)


@helper
def frame_of(net: Net, code: Units) -> Units:
    """Give the inputs that reach the whole code."""
    rows = net.weights[net.modules * net.units :]
    frame, size = np.empty(len(rows), np.int32), len(rows)
    for source in range(size):
        frame[source] = source
    for unit in code:  # sifting by one unit at a time needs no branch
        kept = 0
        for place in range(size):
            frame[kept] = source = frame[place]
            kept += has(rows, source, unit)
        size = kept
    return frame[:size]


@helper
def successor(net: Net, code: Units) -> Units:
    """Give the code that follows. It is empty where the strongest units are not a stored code."""
    following = np.empty(net.modules, np.int32)
    strength = _strongest_after(net, code, following)
    stored = strength > FOLLOWS * (len(code) - 1) and len(frame_of(net, following)) >= max(net.sizes[0], 1)
    return following[: net.modules if stored else 0]


@helper
def _is_successor(net: Net, sums: Counts, key: int) -> bool:
    """Tell whether the code behind `sums` reaches all the winners that `key` draws."""
    module = 0
    while module < net.modules and sums[module * net.units + draw(key, module, net.units)] >= net.modules - 1:
        module += 1
    return module == net.modules


@helper
def _tie_key(net: Net, code: Units, sums: Counts, frame: Units) -> int:
    """A code's first successor is drawn from that code, and later ones from the code and their frame."""
    first = mix_all(net.seed, code)
    later = mix_all(first, frame)
    return later if _is_successor(net, sums, later) else first


@helper
def _next_code(net: Net, code: Units, frame: Units, modules: Units) -> tuple[Units, bool]:
    """Give the code for a frame after `code`, and whether it is fresh. If G is 1, it is the stored one."""
    sums = summed(net.weights, code)
    best = np.empty(net.modules, np.int32)
    support = _strongest(net, _from_inputs(net, frame), sums, _tie_key(net, code, sums, frame), best)
    # A frame inside a larger stored one has full support too.
    if support == len(frame) * (net.modules - 1) and len(frame_of(net, best)) == len(frame):
        return best, False
    # Replay favours the first successor at a fork. The paper's rule has no favourite, and stops there.
    key = mix_all(net.seed, code)
    if net.random or _is_successor(net, sums, key):
        key = mix_all(key, frame)
    return drawn_code(net.units, modules, key), True


@kernel
def learn(net: Net, sequences: Sequences, fresh: Flags) -> Units:
    """Store sequences, and give a code for each frame. `fresh` marks the later frames that drew new winners."""
    codes = np.empty((len(sequences.frames) - 1, net.modules), np.int32)
    modules = np.arange(net.modules).astype(np.int32)
    spare_row = np.empty(net.weights.shape[1], np.uint64)
    for index in range(len(sequences.starts) - 1):
        for at in range(sequences.starts[index], sequences.starts[index + 1]):
            if is_stopped(net):
                return codes
            frame = frame_at(sequences, at)
            note_size(net, len(frame))
            if at == sequences.starts[index]:
                code = drawn_code(net.units, modules, _opening_key(net, frame))
            else:
                code, fresh[at] = _next_code(net, codes[at - 1], frame, modules)
                link(net, codes[at - 1], code, 0, spare_row)
            link(net, frame, code, net.modules * net.units, spare_row)
            for module in range(net.modules):
                codes[at, module] = code[module]
    return codes


@kernel
def recognise(net: Net, sequences: Sequences, familiarity: Reals) -> Units:
    """Give the best code for each frame. `familiarity` gets its G."""
    codes = np.empty((len(sequences.frames) - 1, net.modules), np.int32)
    following = np.empty(net.modules, np.int32)
    for index in range(len(sequences.starts) - 1):
        if is_stopped(net):
            break
        first, end = sequences.starts[index], sequences.starts[index + 1]
        frame = frame_at(sequences, first)
        support = _strongest_of(net, _from_inputs(net, frame), _opening_key(net, frame), codes[first])
        familiarity[first] = support / len(frame)
        # A first frame has no code before it to settle its doubts, so the code after it does.
        for _ in range(REVISIONS if familiarity[first] < 1 else 0):
            if end - first > 1:
                _recognise_next(net, codes[first], frame_at(sequences, first + 1), following)
            else:
                _strongest_after(net, codes[first], following)
            _revise_first(net, frame, codes[first], following)
        for at in range(first + 1, end):
            if is_stopped(net):
                break
            familiarity[at] = _recognise_next(net, codes[at - 1], frame_at(sequences, at), codes[at])
    return codes


@helper
def _recognise_next(net: Net, before: Units, frame: Units, code: Units) -> float:
    inputs = _from_inputs(net, frame)
    alone = _strongest_of(net, inputs, _opening_key(net, frame), code)
    sums = summed(net.weights, before)
    together = _strongest(net, inputs, sums, _tie_key(net, before, sums, frame), code) / (net.modules - 1)
    if together < FOLLOWS * alone:
        _strongest_of(net, inputs, _opening_key(net, frame), code)
    return together / len(frame)


@helper
def _revise_first(net: Net, frame: Units, code: Units, following: Units) -> None:
    inputs = _from_inputs(net, frame)
    leading = np.zeros(len(inputs), np.uint16)
    for unit in range(net.modules * net.units):
        # Only units near their module's best are worth the look-ups.
        if 5 * inputs[unit] >= 4 * inputs[code[unit // net.units]]:
            leading[unit] = 1
            for target in following:
                leading[unit] += has(net.weights, unit, target)
    _strongest(net, inputs, leading, _opening_key(net, frame), code)


@kernel
def frames_of(net: Net, codes: Sequences) -> Sequences:
    """Give the frame of each code."""
    values, frames = np.empty(0, np.int32), np.zeros(len(codes.frames), np.int64)
    for at in range(len(frames) - 1):
        if is_stopped(net):
            break
        frame = frame_of(net, frame_at(codes, at))
        values = appended(values, frames[at], frame)
        frames[at + 1] = frames[at] + len(frame)
    return Sequences(values[: frames[-1]], frames, codes.starts)
