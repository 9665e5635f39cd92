"""Every measure and cut-off equals a brute-force scan, whichever way the index is searched."""

import os
import platform
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import minicolumn
import states
import twin
from minicolumn.native.cores import core_count
from minicolumn.native.mailbox import mailbox_of
from minicolumn.native.records import field_of
from minicolumn.vectors import backlog, driver, measure, scanner
from minicolumn.vectors.kernels import layout
from minicolumn.vectors.matching import Matching

WAYS = ["unions", "values", "codes", "scanned"]
MEASURES = ["votes", "l1", "l2"]


@contextmanager
def searched_by(way):
    """Make every index be searched in one way, whatever its shape and the budget."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measure, "is_scanned", lambda rows, features: way == "scanned")
        patch.setattr(scanner, "_TINY_CELLS", 0)
        patch.setattr(backlog, "_ROOM_A_QUERY", 0)
        parts = getattr(layout, way.upper()) if way != "scanned" else None
        patch.setattr(driver.Driver, "form", property(lambda self: driver.PostingsForm(self.features, parts)))
        yield


def as_table(array):
    return {str(n + 1): column for n, column in enumerate(np.asarray(array, float).T)}


def clustered(seed, count, features):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(12, features))[rng.integers(0, 12, count)] * 3 + rng.normal(
        size=(count, features)
    )


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=int(os.environ.get("MINICOLUMN_EXAMPLES", 25)))
@given(
    seed=st.integers(0, 2**32),
    styles=st.lists(st.sampled_from(twin.COLUMN_STYLES), min_size=1, max_size=20),
    count=st.sampled_from([1, 7, 63, 65, 300, 1100, 5000]),
    missing=st.sampled_from([0.0, 0.0, 0.05, 0.6]),
    k=st.sampled_from([1, 3, 10, 70, 3000]),
)
def test_all_measures_equal_the_twin(lite, way, seed, styles, count, missing, k):
    rng, index = np.random.default_rng(seed), lite.create_vectors("t")
    stored = twin.take(twin.random_table(rng, styles, count, missing), rng.integers(0, count, count))
    fresh, seen = twin.random_table(rng, styles, 3, missing), twin.take(stored, [0])
    queries, live = {name: fresh[name] + seen[name] for name in stored}, rng.random(count) < 0.9
    try:
        for rows in np.array_split(np.arange(count), min(count, 1 + seed % 3)):
            index.add(twin.take(stored, rows))
        index.delete(np.flatnonzero(~live))
        for name in MEASURES:
            sizes = [0, 1, 2, 5, 16] if name == "votes" else [0, 1, 0.3, 1e-4, 250.5]
            options = {"measure": name, "weights": {f: rng.choice(sizes).item() for f in stored if seed & 1}}
            options |= (
                {"radius": rng.choice([0, 0.3, 1, 16]).item()} if name == "votes" else {"scale": seed % 5 < 3}
            )
            best = twin.ranking(stored, twin.rows_of(queries)[0], twin.spreads_of(index), live, **options)[:k]
            _, votes, distance = best[len(best) // 2] if best else (0, 1, 1.0)
            with searched_by(way):
                for cut in [{}, {"max_distance": distance}, {"min_votes": votes}][: 2 + (name == "votes")]:
                    twin.assert_exact(index, stored, queries, k, live, **options, **cut)
    finally:
        lite.drop("t")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("features, kind", [(2, "int16"), (11, "float64"), (70, "float32"), (300, "uint8")])
def test_unscaled_distances_equal_scipy(lite, way, features, kind):
    array = (clustered(features, 140_000 // features + 300, features) * 7 + 128).clip(0, 255).astype(kind)
    index, queries, array = lite.create_vectors("t"), array[:300], array[300:]
    index.add(array)
    for power in (1, 2):
        distances, rows = cKDTree(array).query(queries, 11, p=power)
        with searched_by(way):
            hits = index.query(queries, measure=f"l{power}", scale=False)
        assert hits.distances == pytest.approx(distances[:, :10], rel=1e-12)
        is_clear = (np.diff(distances) > 1e-9).all(axis=1)
        assert (hits.ids == rows[:, :10])[is_clear].all()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", MEASURES)
def test_classes_and_their_ties_equal_the_twin(lite, way, name):
    rng = np.random.default_rng(1)
    stored, queries = (
        twin.random_table(rng, ["small", "text", "small", "tenths"], n, 0.1) for n in (6000, 20)
    )
    index, labels = lite.create_vectors("t"), rng.choice(["a", "b", "c"], 6000).tolist()
    index.add(stored, labels=labels)
    with searched_by(way):
        classes, tops = (
            index.classify(queries, measure=name),
            index.classify(queries, measure=name, voters="top"),
        )
    for number, query in enumerate(twin.rows_of(queries)):
        ranked = twin.ranking(stored, query, twin.spreads_of(index), measure=name)
        assert classes.histogram(number) == pytest.approx(twin.class_vote(ranked, labels)[1])
        ranked = [entry[:2] for entry in ranked] if name == "votes" else ranked
        assert tops.histogram(number) == pytest.approx(twin.class_vote(ranked, labels, 1)[1])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("size", [1e-310, 1e-170, 1e170, 1e306])
def test_gaps_whose_squares_leave_float64(lite, way, size):
    array = np.random.default_rng(2).permutation(900).reshape(-1, 1) * np.array([0.03, 0.04]) * size
    index = lite.create_vectors("t")
    index.add(array)
    for name, step in [("l1", 0.07), ("l2", 0.05)]:
        with searched_by(way):
            hits = index.query([[0.0, 0.0]], k=4, measure=name, scale=False)
        assert hits.ids[0].tolist() == np.argsort(array[:, 0])[:4].tolist()
        assert hits.distances[0] == pytest.approx(np.arange(4) * step * size, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", MEASURES)
def test_smaller_forms_keep_to_the_budget(url, name):
    array = clustered(3, 40_300, 40)
    with minicolumn.connect(url) as db:
        db.create_vectors("t").add(array[300:])
        expected = twin.answers(db["t"].query(array[:300], measure=name), name)
    for memory in ("18MB", "4MB"):
        with minicolumn.connect(url, memory=memory) as db:
            assert twin.answers(db["t"].query(array[:300], measure=name), name) == expected
            assert 2_000_000 < db._cache.used <= db._cache.budget


@pytest.mark.parametrize("name", MEASURES)
def test_no_row_is_better_than_the_key_of_its_box(lite, name):
    array, index = clustered(4, 2020, 5), lite.create_vectors("t")
    index.add(array[20:])
    parts = np.array_split(array[20:][np.argsort(array[20:, 0])], 8)
    boxes, spreads = (
        np.array([[part.min(axis=0), part.max(axis=0)] for part in parts]),
        twin.spreads_of(index),
    )
    with index._index.reader() as reader:
        ranker = measure.measure_for(Matching(measure=name), reader)
        keys = ranker.box_keys(boxes, ranker.probes_of(array[:20]))
    for query, own in zip(twin.rows_of(as_table(array[:20])), keys, strict=True):
        for part, key in zip(parts, own, strict=True):
            votes, distances = twin.compare(as_table(part), query, spreads, measure=name)
            assert key <= (((5 - votes) * (name == "votes")) << 40 | distances.view(np.int64) >> 23).min()
    assert (keys > 0).mean() > 0.8


@pytest.mark.parametrize("name", ["l1", "l2"])
def test_explained_terms_add_up_to_the_distance(lite, name):
    rng, index = np.random.default_rng(5), lite.create_vectors("t")
    stored, queries = (
        twin.random_table(rng, ["normal", "text", "constant", "small"], n, 0.3) for n in (50, 9)
    )
    index.add(stored)
    explanation = index.explain(queries, measure=name, weights={"normal0": 0.4, "text1": 2.5})
    for query, rank in np.ndindex(9, 3):
        terms = sum(record["adds"] for record in explanation.details(query, rank + 1))
        assert terms == pytest.approx(explanation.hits.distances[query, rank] ** int(name[1]))
    assert "votes" not in explanation.to_arrow().column_names


@pytest.mark.parametrize(
    "options, message",
    [
        ({"measure": "cosine"}, "measure must be"),
        ({"measure": ["l1"]}, "measure must be"),
        ({"scale": False}, "scale=False needs measure='l1'"),
        ({"measure": "l1", "scale": "no"}, "True or False"),
        ({"measure": "l2", "radius": 0}, "radius= has no effect"),
        ({"measure": "l2", "within": 0}, "within= has no effect"),
        ({"measure": "l1", "min_votes": 0}, "min_votes= has no effect"),
        ({"weights": {"1": 0.5}}, "whole number"),
        ({"measure": "l1", "weights": {"1": -1}}, "at least 0"),
        ({"measure": "l1", "weights": {"1": np.inf}}, "finite"),
    ],
)
def test_options_that_do_not_suit_the_measure_are_refused(lite, options, message):
    index = lite.create_vectors("t")
    index.add(np.eye(3), labels=[1, 2, 3])
    for method in (index.query, index.classify):
        with pytest.raises(minicolumn.ArgumentError, match=message):
            method(np.eye(3), **options)


@pytest.mark.parametrize("way", ["unions", "steps", "codes"])
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_that_counts_in_teams_equals_the_twin(lite, monkeypatch, way, seed):
    rng, index, took_part = np.random.default_rng(seed), lite.create_vectors("t"), []
    styles = [*twin.COLUMN_STYLES, *["normal", "small", "tenths"] * (2 + 4 * seed)]
    stored, queries = (twin.random_table(rng, styles, count, 0.05 * seed) for count in (18_000, 700))
    stored, live = twin.take(stored, rng.integers(0, 18_000, 20_000)), rng.random(20_000) < 0.9
    with states.segments_of(7000, run=3):
        index.add(stored)
    index.delete(np.flatnonzero(~live))
    weights = {name: rng.choice([0, 1, 2, 5, 16]).item() for name in stored if seed == 1}
    options, k = {"weights": weights, "radius": [1, 0.5, 3][seed]}, [10, 1, 40][seed]
    sweep = driver.teams.sweep_in_teams

    def noting(task, scratch):
        sweep(task, scratch)
        took_part.append(task.progress[:, :, field_of(layout.Progress, "found")].any(axis=1).mean())

    monkeypatch.setattr(driver.teams, "sweep_in_teams", noting)
    with searched_by(way):
        monkeypatch.setattr(driver, "_WORTH_TEAMS", np.inf)
        alone = twin.answers(index.query(queries, k=k, **options))
        monkeypatch.setattr(driver, "_WORTH_TEAMS", 0)
        in_teams = twin.answers(index.query(queries, k=k, **options))
    assert in_teams == alone
    assert max(took_part) > 0.2 or (weights and way == "unions")  # where a team does not pay
    for query, found in list(zip(twin.rows_of(queries), in_teams, strict=True))[::175]:
        assert found == twin.ranking(stored, query, twin.spreads_of(index), live, **options)[:k]


@pytest.mark.parametrize("kind", ["uint8", "float32", "float64"])
def test_long_rows_are_searched_where_they_are(lite, kind):
    array = (clustered(7, 130, 2051) * 7 + 128).clip(0, 255).astype(kind)
    array[5] = array[100]
    array[6, 77] = 255 if kind == "uint8" else 1e7
    index, queries, stored = lite.create_vectors("t"), array[:30].copy(), as_table(array[30:])
    index.add(array[30:])
    with index._index.reader() as reader:
        assert measure.measure_for(Matching(), reader).borrowed_probes(queries).values is queries
    for name in MEASURES:
        found = twin.answers(index.query(queries, k=3, measure=name), name)
        for place in (5, 6, 29):
            query = twin.rows_of(as_table(queries))[place]
            assert found[place] == twin.ranking(stored, query, twin.spreads_of(index), measure=name)[:3]
    assert (queries == array[:30]).all()


def test_a_distance_counts_no_votes(lite):
    index = lite.create_vectors("t")
    index.add(np.eye(3))
    hits = index.query([[9, 9, 9]], measure="l1")
    assert hits.found.tolist() == [3] and "votes" not in hits.to_arrow().column_names
    with pytest.raises(minicolumn.ArgumentError, match="measure='votes'"):
        _ = hits.votes


@pytest.mark.parametrize("way", ["values", "scanned"])
def test_ctrl_c_stops_a_search(lite, way):
    rng, index = np.random.default_rng(6), lite.create_vectors("t")
    index.add(rng.random((20_000, 400), np.float32))
    queries, main = rng.random((60_000, 400), np.float32), threading.main_thread().ident
    with searched_by(way):
        expected = index.query(queries[:2], measure="l1").ids
        threading.Timer(0.4, signal.pthread_kill, (main, signal.SIGINT)).start()
        started = time.process_time()
        with pytest.raises(KeyboardInterrupt):
            index.query(queries, k=30, measure="l1")
        assert time.process_time() - started < 0.9 * core_count()
        assert (index.query(queries[:2], measure="l1").ids == expected).all()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The processors that stand in are x86 ones.")
@pytest.mark.parametrize("name, features", [("haswell", "+avx2,+fma,+bmi,+bmi2,+popcnt"), ("generic", "")])
def test_other_processors_equal_the_twin(name, features):
    environment = os.environ | {
        "NUMBA_CPU_NAME": name,
        "NUMBA_CPU_FEATURES": features,
        "MINICOLUMN_EXAMPLES": "6",
    }
    chosen = "test_all_measures or (test_unscaled and float64) or (in_teams and codes and 1)"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__, "-k", chosen]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("way", ["codes", "steps"])
@pytest.mark.parametrize("name", MEASURES)
def test_rows_without_their_values_equal_the_twin(lite, name, way):
    rng, index = np.random.default_rng(5), lite.create_vectors()
    styles = ["normal", "wild", "tenths", "times", "names", "rare", "constant"]
    stored, queries = (twin.random_table(rng, styles, count, 0.1) for count in (3000, 12))
    with states.segments_of(1000, run=3), searched_by(way):
        index.add(stored, labels=rng.integers(0, 3, 3000))
        for k in (1, 20):
            twin.assert_exact(index, stored, queries, k, measure=name)
        assert {each.value.parts for key, each in lite._cache._entries.items() if key[1] == "search"} == {
            getattr(layout, way.upper())
        }
        held_out = index.explain(like=range(40), k=2, measure=name).hits.ids
        both = index.query(like=range(40), k=3, measure=name).ids
    assert held_out.tolist() == [
        [row for row in rows if row != own][:2] for own, rows in enumerate(both.tolist())
    ]


@pytest.mark.parametrize("name", ["votes", "l2"])
def test_single_queries_from_several_threads_share_their_helpers(tmp_path, monkeypatch, name):
    monkeypatch.setattr(driver, "_WORTH_A_HELPER", 1)
    rng, found = np.random.default_rng(8), {}
    with minicolumn.connect(tmp_path / "t.db", threads=3) as db, states.segments_of(2000, run=6):
        for features in (9, 40):
            db.create_vectors(f"t{features}").add(rng.random((12_000, features)))

        def ask(features):
            index, queries = db[f"t{features}"], np.random.default_rng(features).random((150, features))
            singly = [twin.answers(index.query(query, measure=name), name)[0] for query in queries]
            found[features] = singly == twin.answers(index.query(queries, measure=name), name)

        askers = [threading.Thread(target=ask, args=(features,)) for features in (9, 40)]
        for step in (threading.Thread.start, threading.Thread.join):
            for asker in askers:
                step(asker)
    assert found == {9: True, 40: True} and mailbox_of(3).words[2] > 0  # jobs were posted


def test_rows_of_the_most_features(lite):
    array, index = (
        np.random.default_rng(9).integers(0, 50, (5, 100_000)).astype(np.float32),
        lite.create_vectors("t"),
    )
    index.add(array[1:])
    hits = index.query(array[:1], k=4, measure="l1", scale=False)
    assert hits.distances[0].tolist() == sorted(np.abs(array[1:] - array[0]).sum(axis=1).tolist())
