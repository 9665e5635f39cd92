"""Ids, votes, distances and their order equal a brute-force scan."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
import twin

tables = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "styles": st.lists(st.sampled_from(twin.COLUMN_STYLES), min_size=1, max_size=20),
        "count": st.sampled_from([1, 2, 7, 60, 511, 512, 513, 1100, 2500]),
        "missing": st.sampled_from([0.0, 0.0, 0.05, 0.6]),
        "repeats": st.booleans(),
        "batches": st.integers(1, 6),
    }
)


def build(index, seed, styles, count, missing, repeats, batches):
    rng = np.random.default_rng(seed)
    stored = twin.random_table(rng, styles, count, missing)
    if repeats:
        stored = twin.take(stored, rng.integers(0, max(count // 5, 1), count))
    labels = rng.choice(["a", "b", "c"], count).tolist()
    for first, end in pairwise(sorted({0, count, *rng.integers(0, count, batches - 1).tolist()})):
        index.add(twin.take(stored, range(first, end)), labels=labels[first:end])
    fresh, seen = twin.random_table(rng, styles, 6, missing), twin.take(stored, rng.integers(0, count, 3))
    return stored, labels, {name: fresh[name] + seen[name] for name in stored}


@settings(max_examples=60)
@given(
    table=tables,
    k=st.sampled_from([1, 3, 10, 70, 3000]),
    options=st.sampled_from(
        [{}, {"radius": 0}, {"radius": 0.2}, {"radius": 5}, {"within": 0.1}, {"within": 1}]
    ),
    weighted=st.booleans(),
)
def test_queries_equal_the_twin(db, table, k, options, weighted):
    index = db.create_vectors("t")
    try:
        stored, _, queries = build(index, **table)
        weights = {name: [0, 1, 2, 5, 16][(n + table["seed"]) % 5] for n, name in enumerate(stored)}
        twin.assert_exact(index, stored, queries, k, weights=weights if weighted else None, **options)
        assert index.check().problems == []
    finally:
        db.drop("t")


@settings(max_examples=40)
@given(table=tables, voters=st.sampled_from([1, 2, 15]))
def test_classes_equal_the_twin(lite, table, voters):
    index = lite.create_vectors("t")
    try:
        stored, labels, queries = build(index, **table)
        classes, spreads = index.classify(queries, voters=voters), twin.spreads_of(index)
        for number, query in enumerate(twin.rows_of(queries)):
            winner, scores = twin.class_vote(twin.ranking(stored, query, spreads), labels, voters)
            assert classes.labels[number] == winner
            assert classes.histogram(number) == pytest.approx(scores)
            assert classes.confidence[number] == pytest.approx(scores.get(winner, 0))
    finally:
        lite.drop("t")


@settings(max_examples=30)
@given(table=tables)
def test_spreads_equal_the_twin(lite, table):
    index = lite.create_vectors("t")
    try:
        stored, _, _ = build(index, **table)
        distinct = list({tuple(row.values()): row for row in twin.rows_of(stored)}.values())
        for feature in index.features:
            if feature.kind == "number":
                assert feature.spread == pytest.approx(
                    twin.spread([row[feature.name] for row in distinct]), 1e-7, 0
                )
    finally:
        lite.drop("t")


def as_table(array):
    return {str(n + 1): column for n, column in enumerate(array.T)}


@pytest.mark.parametrize("count", [65_535, 65_536, 65_537])
def test_sizes_around_a_segment(db, count):
    rng = np.random.default_rng(count)
    array = np.column_stack([rng.integers(0, 200, (count, 3)), rng.normal(size=count).round(1)])
    index = db.create_vectors("t")
    index.add(array)
    assert index.info()["segments"] == 1 + (count > 65_536)
    twin.assert_exact(index, as_table(array), as_table(np.vstack([array[-2:], array[:6] + 0.5])), 10)


@pytest.mark.parametrize("features", [1, 3, 40, 300])
@pytest.mark.parametrize("kind", ["uint8", "int16", "float32", "float64"])
def test_arrays_of_each_type_in_batches_and_alone(lite, features, kind):
    rng = np.random.default_rng(features)
    centres = rng.random((9, features)) * 150
    array = (
        centres[rng.integers(0, 9, 20_300)] + rng.random((20_300, features)) * 100 - 300 * (kind == "int16")
    ).astype(kind)
    array, queries = array[: 20_000 if features < 300 else 3000], array[20_000:]
    index = lite.create_vectors("t")
    for part in np.array_split(array, 3):
        index.add(part)
    batch, spreads = twin.answers(index.query(queries)), twin.spreads_of(index)
    for number in range(0, 300, 60):
        query = dict(zip(as_table(array), queries[number].astype(float), strict=True))
        assert batch[number] == twin.ranking(as_table(array), query, spreads)[:10]
    assert batch == [twin.answers(index.query(query))[0] for query in queries]


def test_values_exactly_on_the_radius_vote(db):
    index = db.create_vectors("t")
    index.add(np.array([[0.3], [0.4], [0.5], [0.5000001], [1_700_000_001], [1_700_000_002]]))
    assert sorted(index.query([[0.4]], within=0.1).ids[0, :4]) == [-1, 0, 1, 2]
    assert index.query([[1_700_000_002]], radius=0).ids[0, :2].tolist() == [5, -1]


@pytest.mark.parametrize("memory, threads", [("4GB", 1), ("4GB", 5), ("1MB", 2), (1, 1)])
def test_neither_memory_nor_threads_nor_streaming_change_answers(url, memory, threads):
    rng = np.random.default_rng(1)
    array, queries = rng.normal(size=(36_000, 12)).round(2), rng.normal(size=(2100, 12))
    with minicolumn.connect(url) as db:
        index = db.create_vectors("t")
        for part in np.array_split(array, 3):
            index.add(part, labels=(part[:, 0] > 0).astype(int))
        expected, classes = twin.answers(index.query(queries)), index.classify(queries[:50]).scores
    with minicolumn.connect(url, memory=memory, threads=threads) as db:
        assert twin.answers(next(db["t"].query_batches(queries[:1]))) == expected[:1]
        assert twin.answers(db["t"].query(queries)) == expected
        assert (db["t"].classify(queries[:50]).scores == classes).all()
        assert db._cache.used <= max(db._cache.budget, 2**20)


def test_neither_batches_nor_order_change_spreads(lite):
    rng = np.random.default_rng(2)
    table = twin.random_table(rng, ["normal", "rare", "tenths", "text"], 20_000, 0.1)
    whole, pieces = lite.create_vectors("whole"), lite.create_vectors("pieces")
    whole.add(table)
    for rows in np.array_split(rng.permutation(20_000), 7):
        pieces.add(dict(reversed(twin.take(table, rows).items())))
    assert twin.spreads_of(whole) == twin.spreads_of(pieces)
    queries = twin.take(table, range(20))
    assert (whole.query(queries).distances == pieces.query(queries).distances).all()


def test_sorting_rows_by_label_leaves_class_scores_unchanged(db):
    rng = np.random.default_rng(3)
    table, labels = twin.random_table(rng, ["text", "text", "small"], 9000), rng.choice(["no", "yes"], 9000)
    queries, scores = twin.random_table(rng, ["text", "text", "small"], 300, 0.3), []
    for name, order in [
        ("mixed", np.arange(9000)),
        ("up", np.argsort(labels)),
        ("down", np.argsort(labels)[::-1]),
    ]:
        index = db.create_vectors(name)
        index.add(twin.take(table, order), labels=labels[order])
        scores.append(index.classify(queries).scores)
    assert (scores[0] == scores[1]).all() and (scores[0] == scores[2]).all()


def test_more_ties_than_their_first_room(lite):
    index = lite.create_vectors("t")
    labels = ["a"] * 3000 + ["b"] * 6000
    index.add({"same": ["x"] * 9000, "own": [f"n{n}" for n in range(9000)]}, labels=labels)
    assert index.classify({"same": ["x"], "own": ["other"]}).histogram(0) == pytest.approx(
        {"b": 2 / 3, "a": 1 / 3}
    )


def test_extreme_values_and_rows_far_from_the_first_batch(lite):
    stored = {"a": [0.0, 1.0, 2.0, -0.0, 1e300, -1e300, 5e-324, 2.0**53], "b": [1.0] * 7 + [3.0]}
    index = lite.create_vectors("t")
    index.add(twin.take(stored, range(3)))
    index.add(twin.take(stored, range(3, 8)))
    twin.assert_exact(index, stored, stored, 8)
    assert index.get(range(8))["a"].to_pylist() == stored["a"]


def test_empty_and_fully_deleted_indexes_answer(db):
    index = db.create_vectors("t")
    for _ in range(2):
        hits = index.query(np.ones((2, 3)), k=4)
        assert hits.found.tolist() == [0, 0] and hits.ids.shape == (2, 4) and len(hits.to_arrow()) == 0
        assert index.classify(np.ones((2, 3))).labels.tolist() == [None, None]
        index.add(np.eye(3), labels=[1, 2, 3])
        assert index.query(np.ones((0, 3))).ids.shape == (0, 10)
        assert index.delete(where="id >= 0", all=True) == 3


@pytest.mark.parametrize("kind", ["uint8", "float64"])
def test_very_wide_tables(db, kind):
    rng = np.random.default_rng(4)
    centres = rng.random((5, 2100)) * 120
    array = (centres[rng.integers(0, 5, 745)] + rng.random((745, 2100)) * 130).astype(kind).astype(float)
    array[rng.random(array.shape) < (0.02 if kind == "float64" else 0)] = np.nan
    array[600:650] = array[0]
    queries, array, labels = (
        np.vstack([array[:1], array[740:]]),
        array[:740],
        rng.integers(0, 3, 740).tolist(),
    )
    index = db.create_vectors("t")
    index.add(array[:700], labels=labels[:700])
    index.add(array[700:], labels=labels[700:])
    index.delete([0, 5])
    stored, live = as_table(array), ~np.isin(np.arange(740), [0, 5])
    twin.assert_exact(index, stored, as_table(queries[:3]), 70, live, weights={"7": 16, "8": 0}, radius=0.5)
    spreads, classes = twin.spreads_of(index), index.classify(queries)
    for number, query in enumerate(twin.rows_of(as_table(queries))):
        _, scores = twin.class_vote(twin.ranking(stored, query, spreads, live), labels)
        assert classes.histogram(number) == pytest.approx(scores)
