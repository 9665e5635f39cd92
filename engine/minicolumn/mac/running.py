"""Calling a mac's kernels so that Ctrl-C takes effect at once."""

import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from minicolumn.mac.kernels.weights import Net
from minicolumn.native.threads import Threads

Result = TypeVar("Result")

_BRIEF_STEPS = 64  # these take a fraction of a second in the largest mac


def interruptibly(work: Callable[[Net], Result], net: Net, steps: int) -> Result:
    """Call `work`, which goes through about `steps` frames or tokens, with a net that has its own stop flag.

    Python handles Ctrl-C on the main thread alone, and never inside a kernel. So that thread hands long work
    to another, and raises the flag if it is interrupted while it waits.
    """
    if steps <= _BRIEF_STEPS or threading.current_thread() is not threading.main_thread():
        return work(net)
    own, results = net._replace(stop=np.zeros(1, np.int64)), []
    Threads(1).together(lambda: results.append(work(own)), lambda: own.stop.fill(1), brief=False)
    return results[0]
