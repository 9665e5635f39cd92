"""Replay: each code calls up the next, by the `successor` of its wiring, until nothing fires."""

import numpy as np

from minicolumn.mac.kernels import full, paired
from minicolumn.mac.kernels.reuse import Degrees
from minicolumn.mac.kernels.weights import Net, Offsets, Sequences, appended, borrowed, frame_at, is_stopped
from minicolumn.native.compiler import kernel


@kernel
def replay(net: Net, degrees: Degrees | None, prompts: Sequences, steps: Offsets) -> Sequences:
    """Give up to `steps[i]` codes after the i-th code of `prompts`. Full wiring has no degrees.

    numba compiles only the branch that the type of `degrees` selects.
    """
    net, count = borrowed(net), len(prompts.frames) - 1
    values, sizes = np.empty(0, np.int32), np.empty(0, np.int32)
    starts = np.zeros(count + 1, np.int64)
    size = np.empty(1, np.int32)
    used = total = 0
    for index in range(count):
        code = frame_at(prompts, index)
        for _ in range(steps[index] if len(code) else 0):
            code = full.successor(net, code) if degrees is None else paired.successor(net, degrees, code)
            if len(code) == 0 or is_stopped(net):
                break
            size[0] = len(code)
            values, sizes = appended(values, used, code), appended(sizes, total, size)
            used += len(code)
            total += 1
        starts[index + 1] = total
    frames = np.zeros(total + 1, np.int64)
    for at in range(total):
        frames[at + 1] = frames[at] + sizes[at]
    return Sequences(values[:used], frames, starts)
