"""After Ctrl-C at any moment of any search, the process goes on and gives right answers."""

import signal
import time

import numpy as np
import pytest

import minicolumn
import states


def vectors(db, rng):
    index = db.create_vectors()
    index.add(rng.random((30_000, 24)), labels=rng.integers(0, 3, 30_000))
    return index, rng.random((300, 24))


def sets(db, rng):
    index = db.create_sets()
    index.add(rng.random((20_000, 20)), labels=rng.integers(0, 3, 20_000))
    return index, rng.random((300, 20))


def mac(db, rng):
    index, sentences = db.create_mac(), rng.integers(0, 500, (2000, 12)).astype(str).tolist()
    index.learn(sentences)
    return index, [sentence[:4] for sentence in sentences]


SEARCHES = {
    "query": (vectors, lambda index, rows: index.query(rows).ids.tolist()),
    "l2": (vectors, lambda index, rows: index.query(rows, measure="l2").ids.tolist()),
    "filtered": (vectors, lambda index, rows: index.query(rows, where="label != 1").ids.tolist()),
    "batches": (vectors, lambda index, rows: [hits.ids.tolist() for hits in index.query_batches(rows)]),
    "classify": (vectors, lambda index, rows: index.classify(rows).scores.tolist()),
    "explain": (vectors, lambda index, rows: index.explain(like=range(200)).hits.ids.tolist()),
    "evaluate": (vectors, lambda index, rows: index.evaluate(sample=300).accuracy),
    "sets": (sets, lambda index, rows: index.query(rows, within=0.01).ids.tolist()),
    "recall": (mac, lambda index, prompts: index.recall(prompts)),
}


def interrupted_runs(url, name, memory):
    """Give the number of calls that an interrupt ended. A crash ends this child without an answer."""
    rng, (build, search), stopped = np.random.default_rng(0), SEARCHES[name], 0
    with minicolumn.connect(url, memory=memory, threads=2) as db:
        index, rows = build(db, rng)
        expected, began = search(index, rows), time.perf_counter()
        search(index, rows)
        took = time.perf_counter() - began
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(8):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.01, 0.8) * took)
                search(index, rows)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                stopped += 1
        assert search(index, rows) == expected
        assert index.check()
    return stopped


@pytest.mark.parametrize("name, memory", [*((name, None) for name in SEARCHES), ("query", "1MB")])
def test_answers_are_right_after_interrupts_at_random_moments(tmp_path, name, memory):
    assert states.Child(interrupted_runs, tmp_path / "a.db", name, memory).result() > 0
