"""Ctrl-C ends every long call of a mac at once, and leaves it as it was."""

import signal
import threading
import time
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

from benchmarks.mac_study import uncorrelated
from minicolumn.mac import running
from minicolumn.native.threads import Threads

KINDS = {
    "paired": ({}, lambda rng: uncorrelated(rng, 50)),
    "full": ({"wiring": "full"}, lambda rng: uncorrelated(rng, 50, inputs=2048)),
    "tokens": ({"units": 256}, lambda rng: rng.integers(500, size=(50, 10))),
}


def kernel_seconds(monkeypatch, call, *, interrupted):
    """Make a call, and give the processor time of its first kernel. SIGINT may come just as that starts."""
    spent, stopped = [], threading.Event()

    class Watched(Threads):
        def together(self, work, stop, *, brief):
            def timed():
                if interrupted:
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                    stopped.wait(5)
                start = time.thread_time()
                work()
                spent.append(time.thread_time() - start)

            super().together(timed, lambda: (stop(), stopped.set()), brief=brief)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        patch.setattr(running, "Threads", Watched)
        call()
    return spent[0]  # it is there only if the kernel returned before the call did


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["learn", "recall", "score"])
def test_an_interrupted_call_stops_its_kernel_and_changes_nothing(lite, rng, monkeypatch, kind, method):
    settings, make = KINDS[kind]
    stored, mac = make(rng), lite.create_mac(**settings)
    mac.learn(stored)
    expected, before = mac.recall(stored[:, :3]), (mac.info(), mac.edges().tobytes())
    call = partial(getattr(mac, method), np.concatenate([stored] * 100))
    cut_short = kernel_seconds(monkeypatch, call, interrupted=True)
    assert (mac.info(), mac.edges().tobytes()) == before
    assert mac.recall(stored[:, :3]) == expected
    assert cut_short < kernel_seconds(monkeypatch, call, interrupted=False) / 3


@pytest.mark.parametrize("kind", ["paired", "full"])
def test_an_interrupted_replay_stops_its_kernel(lite, rng, monkeypatch, kind):
    settings, make = KINDS[kind]
    mac = lite.create_mac(**settings)
    codes = mac.learn(make(rng))
    firsts, rests = [each[0] for each in codes], [each[1:] for each in codes]
    call = partial(mac.replay, firsts * 20)
    cut_short = kernel_seconds(monkeypatch, call, interrupted=True)
    assert mac.replay(firsts) == rests
    assert cut_short < kernel_seconds(monkeypatch, call, interrupted=False) / 3
