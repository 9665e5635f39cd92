"""Ctrl-C ends each kind of search of sets at once, and later searches are right."""

import signal
import threading
import time

import numpy as np
import pytest

from minicolumn.sets import measure
from minicolumn.sets.kernels import search

# The stored sets, the queries and the options. One query in one segment is a single work item.
CASES = {
    "walking": lambda rng: (rng.integers(4000, size=(20_000, 100)), [np.arange(4000)], {"within": 1}),
    "lines": lambda rng: (
        rng.integers(256, size=(20_000, 64)),
        [rng.uniform(0, 256, 4000)],
        {"within": [*range(9, 25)]},
    ),
    "all pairs": lambda rng: (
        rng.uniform(0, 99, (20_000, 64)),
        [rng.uniform(0, 99, 900)],
        {"within": [3, 5, 7, 9], "inhibition": False},
    ),
    "checking": lambda rng: (rng.random((40, 9000)), [rng.random(9000)], {"within": np.arange(1, 17) / 1e4}),
    "long query": lambda rng: (rng.random((300, 50)), [rng.random(10**6)], {"within": [1e-7, 1e-6]}),
    "batch": lambda rng: (
        rng.integers(256, size=(5000, 64)),
        rng.integers(256, size=(2000, 64)),
        {"within": 7},
    ),
}


@pytest.fixture(autouse=True)
def restarted_waits():
    """Importing polars has this effect, after which SIGINT does not end a wait for a lock."""
    signal.siginterrupt(signal.SIGINT, False)
    yield
    signal.siginterrupt(signal.SIGINT, True)


@pytest.mark.parametrize("case", CASES)
def test_an_interrupted_search_stops_and_the_next_is_right(lite, monkeypatch, case):
    rng, index, kernel = np.random.default_rng(0), lite.create_sets("s"), search.search
    stored, queries, options = CASES[case](rng)
    index.add(stored)
    monkeypatch.setattr(measure, "_BRIEF_ELEMENTS", 0)
    expected = index.query(queries, **options).to_arrow()
    running, spent, once = [], [], threading.Lock()

    def watched(*arguments):
        running.append(None)
        if once.acquire(blocking=False):
            threading.Timer(
                delay, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)
            ).start()
        start = time.thread_time()
        kernel(*arguments)
        spent.append(time.thread_time() - start)
        running.pop()

    monkeypatch.setattr(search, "search", watched)
    once.acquire()
    index.query(queries, **options)
    whole, shares = sum(spent), []
    for delay in rng.uniform(0, whole / 8, 5):  # noqa: B007
        spent.clear()
        once.release()
        with pytest.raises(KeyboardInterrupt):
            index.query(queries, **options)
            time.sleep(5)  # the signal is late on a busy machine
        assert not running  # no thread reads arrays that the caller is about to free
        shares.append(sum(spent) / whole)
    assert min(shares) < 0.6
    assert index.query(queries, **options).to_arrow() == expected
