"""The paper's rule against a vectorised NumPy twin, on one thread: 3,000 sequences at Q = 100, K = 40.

python tests/benchmarks/mac_speed.py [URL of an empty PostgreSQL database]
"""

import sys
import tempfile
import time

import numpy as np

import minicolumn
from mac_study import uncorrelated
from minicolumn.mac import stored
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.paired import Paired
from minicolumn.mac.sequences import from_rows, parse
from minicolumn.mac.settings import Settings

MODULES, UNITS, COUNT, STEPS = 100, 40, 3000, 9
TOTAL, BUDGET = MODULES * UNITS, 2**30
SETTINGS = {"wiring": "paired", "modules": MODULES, "units": UNITS, "rule": "random"}


def twin_weights(codes):
    """A byte a weight, and a last row of zeros for modules that do not fire."""
    weights = np.zeros((TOTAL + 1, TOTAL), np.uint8)
    for block in np.array_split(codes, 30):
        weights.ravel()[block[:, :-1, :, None] * TOTAL + block[:, 1:, None, :]] = 1
    weights[:TOTAL].reshape(MODULES, UNITS, MODULES, UNITS)[range(MODULES), :, range(MODULES)] = 0
    return weights


def twin_learn(sequences):
    return twin_weights(sequences * UNITS + np.random.default_rng(0).integers(UNITS, size=sequences.shape))


def twin_replay(weights, prompts):
    """Gives (prompt, step, module): the winner, or TOTAL. Blocks of prompts keep the sums in the cache."""
    winners = np.empty((len(prompts), STEPS, MODULES), np.intp)
    for first in range(0, len(prompts), 50):
        code = prompts[first : first + 50]
        for step in range(STEPS):
            sizes = (code < TOTAL).sum(axis=1, keepdims=True)
            sums = np.zeros((len(code), TOTAL), np.uint8)
            for sources in np.sort(code).T[: sizes.max()]:
                sums += weights[sources]
            best = sums.reshape(len(code), MODULES, UNITS).argmax(axis=2) + np.arange(MODULES) * UNITS
            threshold = np.maximum(np.minimum(sizes, 20) - 1 + np.maximum(sizes - 20, 0) // 3, 1)
            code = np.where(np.take_along_axis(sums, best, axis=1) >= threshold, best, TOTAL)
            winners[first : first + 50, step] = code
    return winners


def seconds(*jobs, runs=15):
    """The best time of each job, taking turns."""
    times = np.empty((runs, len(jobs)))
    for run, place in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[place]()
        times[run, place] = time.perf_counter() - start
    return times.min(axis=0)


def learned(sequences, **changes):
    """A model in memory, and its codes."""
    model = Paired(Settings.asked(**SETTINGS | changes))
    return model, model.learn(parse(sequences))


def first_codes(codes):
    return from_rows(np.array([each[0] for each in codes], np.int32), np.arange(len(codes) + 1))


def compare(what, ours, twin):
    print(f"{what}: {ours * 1e3:.1f} ms, twin {twin * 1e3:.1f} ms, {twin / ours:.1f}x")


def storage(label, url, sequences, model):
    def save():
        with mac._handle.writing() as (connection, record):
            lesson = stored.Lesson(connection, record, None, overfill=True, budget=BUDGET)
            lesson.model = model
            lesson.save()

    def load():
        with mac._handle.reading() as (connection, record):
            stored.load(connection, record, BUDGET)

    def whole_learn():
        db.create_mac("whole", **SETTINGS).learn(sequences, overfill=True)
        db.drop("whole")

    with minicolumn.connect(url) as db:
        mac = db.create_mac("timed", **SETTINGS)
        times = seconds(save, load, whole_learn)
        db.drop("timed")
    print(label, "save {:.3f} s, load {:.3f} s, create + learn + drop {:.3f} s".format(*times))


def main():
    rng = np.random.default_rng(0)
    sequences = uncorrelated(rng, COUNT)
    model, codes = learned(sequences)
    codes = np.array(codes)
    prompts, weights = first_codes(codes), twin_weights(codes.astype(np.intp))
    expected = [
        [code[code < TOTAL].tolist() for code in after] for after in twin_replay(weights, codes[:, 0])
    ]
    assert CodeLists.of(model.replay(prompts, STEPS)) == [
        [code for code in after if code] for after in expected
    ]

    compare("learn", *seconds(lambda: learned(sequences), lambda: twin_learn(sequences)))
    compare(
        "replay", *seconds(lambda: model.replay(prompts, STEPS), lambda: twin_replay(weights, codes[:, 0]))
    )

    # The nearly empty mac replays as many steps, over sequences that use all of its rows.
    light, few = learned(sequences[:100])
    again = first_codes(list(few) * (COUNT // 100))
    full, empty = seconds(lambda: model.replay(prompts, STEPS), lambda: light.replay(again, STEPS))
    step = 1e6 / COUNT / STEPS
    print(f"a step: {full * step:.2f} µs full, {empty * step:.2f} µs with 100 sequences, {full / empty:.2f}x")

    for count in (100, 9000):
        many = uncorrelated(rng, count)
        reuse, chosen = learned(many, rule="reuse")
        firsts = first_codes(chosen)
        times = seconds(
            lambda many=many: learned(many, rule="reuse"),
            lambda reuse=reuse, firsts=firsts: reuse.replay(firsts, STEPS),
            runs=3,
        )
        print(
            f"default rule, {count} sequences:",
            "{:.1f} µs to learn a step, {:.1f} µs to replay one".format(*times * 1e6 / count / STEPS),
        )

    with tempfile.TemporaryDirectory() as folder:
        storage("SQLite:", f"{folder}/mac.db", sequences, model)
    for url in sys.argv[1:]:
        storage("PostgreSQL:", url, sequences, model)


if __name__ == "__main__":
    main()
