"""Ids, scores and their order equal those from SciPy's maximum bipartite matching."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
from minicolumn.sets import postings
from set_twin import STYLES, assert_exact, best, random_sets, score


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    style=st.sampled_from(STYLES),
    count=st.sampled_from([1, 2, 9, 60, 200]),
    longest=st.sampled_from([1, 6, 30, 120]),
    batches=st.integers(1, 4),
    buckets=st.sampled_from([postings.BUCKETS, 40]),
)
def test_queries_equal_the_twin(db, monkeypatch, seed, style, count, longest, batches, buckets):
    monkeypatch.setattr(postings, "BUCKETS", buckets)
    rng, index = np.random.default_rng(seed), db.create_sets("s")
    stored = random_sets(rng, style, count, longest)
    queries = [*random_sets(rng, style, 2, longest), stored[0]]
    try:
        for first, end in pairwise(sorted({0, count, *rng.integers(0, count, batches - 1).tolist()})):
            index.add(stored[first:end])
        for inhibition in (True, False):
            within = 0 if style == "tokens" else [0, 0.1, 1, 7, [2, 0.2], 1000][rng.integers(6)]
            assert_exact(
                index, stored, queries, rng.choice([1, 5, 300]), within=within, inhibition=inhibition
            )
        assert index.check().problems == []
    finally:
        db.drop("s")


@pytest.mark.parametrize("style", STYLES)
def test_many_tiles_equal_the_twin(lite, style):
    rng, index = np.random.default_rng(1), lite.create_sets("s")
    stored, queries = random_sets(rng, style, 1100, 40), random_sets(rng, style, 2, 40)
    index.add(stored)
    for within in [0] if style == "tokens" else [0, 0.1, 3]:
        assert_exact(index, stored, queries, 4, within=within)
    assert_exact(index, stored, queries, 4, within=0 if style == "tokens" else 1, inhibition=False)


@pytest.mark.parametrize("within", [0, 0.002, 1])
@pytest.mark.parametrize("inhibition", [True, False])
def test_every_roaring_container_across_segments(lite, within, inhibition):
    """Few distinct sets, so that the twin is quick: their postings are runs, bitsets and arrays."""
    rng, index = np.random.default_rng(2), lite.create_sets("s")
    kinds = [[1, 2], [1, 2.001], [2, 3], [1, 1, 2, 9], [5], [2.001, 3, 9]]
    drawn = rng.choice(len(kinds), 70_000, p=[0.3, 0.3, 0.3, 0.0001, 0.05, 0.0499])
    # Rows with different labels are searched apart, however alike.
    index.add([kinds[kind] for kind in drawn], labels=np.arange(len(drawn)) % 56_000)
    query, options = [1, 1, 2, 2.001, 9], {"within": within, "inhibition": inhibition}
    scores = np.array([score(query, items, **options) for items in kinds])[drawn]
    expected = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    hits = index.query([query], 70_000, **options)
    assert index.info()["segments"] == 2
    assert np.array_equal(hits.ids[0, : hits.found[0]], expected)
    assert np.array_equal(hits.scores[0, : hits.found[0]], scores[expected])


def test_the_meanings_by_example(lite):
    index = lite.create_sets("s")
    index.add([[1.5, 8.0], [2.0], [0.3, 0.3, 0.3], []])
    hits = index.query([[1.4, 8.1], [0.4, 0.4], [], [50]], k=2, within=0.1)
    assert hits.ids.tolist() == [[0, -1], [2, -1], [-1, -1], [-1, -1]]
    assert hits.scores.tolist() == [[1, 0], [2 / 3, 0], [0, 0], [0, 0]]
    assert index.query([[0.3, 0.3]], 1, inhibition=False).scores.tolist() == [[6 / 5]]
    assert index.query([[1.4, 8.0]], 1, within=[0, 0.1]).scores.tolist() == [[1.5 / 2.5]]


def test_repeated_text_counts_once(lite):
    index = lite.create_sets("s")
    index.add([["a", "b", "a"], ["a", None, "c", "d"]])
    assert index.query([["b", "b", "a"]], 2).scores.tolist() == [[1, 1 / 4]]


def test_extreme_numbers(lite):
    stored = [[-1.7e308, 1.7e308], [-0.0, 5e-324], [1e-300, 2.0**53], [0.0]]
    index = lite.create_sets("s")
    index.add(stored)
    with np.errstate(over="ignore"):
        for within in (0, 1e-300, 1e299):
            assert_exact(index, stored, [*stored, [1.7e308, -0.0]], 4, within=within)


def test_arrays_give_what_lists_give(lite):
    rng, index = np.random.default_rng(3), lite.create_sets("s")
    stored, queries = rng.integers(0, 50, (80, 8)), rng.integers(0, 50, (5, 8))
    index.add(stored)
    assert_exact(index, stored.tolist(), queries, 3, within=1)
    assert np.array_equal(index.query(queries[0], within=1).ids[0], index.query(queries, within=1).ids[0])
    padded = np.where(queries < 10, np.nan, queries)
    assert np.array_equal(index.query(padded).scores, index.query([row[row >= 10] for row in queries]).scores)


def test_threads_and_memory_change_nothing(tmp_path):
    rng, answers = np.random.default_rng(4), []
    with minicolumn.connect(tmp_path / "s.db") as db:
        index = db.create_sets("s")
        for count in (3000, 600, 100):
            index.add(random_sets(rng, "peaks", count, 20))
    queries = random_sets(rng, "peaks", 2100, 20)
    for settings_ in ({"threads": 1}, {"threads": 4}, {"memory": 1}):
        with minicolumn.connect(tmp_path / "s.db", **settings_) as db:
            answers.append(db["s"].query(queries, within=0.05).to_arrow())
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": -1}, "at least 0"),
        ({"within": float("nan")}, "finite"),
        ({"within": []}, "one or more"),
        ({"within": {"items": 1}}, "one or more"),
        ({"within": list(range(17))}, "limit is 16"),
        ({"inhibition": "off"}, "True or False"),
        ({"radius": 1}, "within="),
        ({"min_score": -0.1}, "at least 0"),
    ],
)
def test_bad_options_name_the_fix(lite, options, message):
    index = lite.create_sets("s")
    index.add([[1]])
    with pytest.raises(minicolumn.Error, match=message):
        index.query([[1]], **options)


def test_text_has_no_tolerance(lite):
    index = lite.create_sets("s")
    index.add([["a"]])
    with pytest.raises(minicolumn.ArgumentError, match="Leave out within="):
        index.query([["a"]], within=1)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("inhibition", [True, False])
def test_min_score_keeps_the_sets_that_reach_it(lite, style, inhibition):
    rng, index = np.random.default_rng(5), lite.create_sets("s")
    stored, [query] = random_sets(rng, style, 700, 20), random_sets(rng, style, 1, 20)
    options = {"within": 0 if style == "tokens" else [0.1, 2], "inhibition": inhibition}
    index.add(stored)
    query = [*query, *max(stored, key=len)]
    ranked = best(dict(enumerate(stored)), query, 700, **options)
    edges = [ranked[place][1] for place in (0, len(ranked) // 20, len(ranked) // 2, -1)]
    for least in [0, 1e308, *edges, *np.nextafter(edges, np.inf)]:
        for k in (3, 700):
            hits = index.query([query], k, min_score=least, **options)
            found = list(zip(hits.rows[0].tolist(), hits.scores[0].tolist(), strict=True))[: hits.found[0]]
            assert found == [entry for entry in ranked if entry[1] >= least][:k]


@pytest.mark.parametrize(
    "queries",
    [
        [[9, 1.0, 2], [], [2, 2]],
        [[]],
        [[2, float("nan"), 1]],
        [[1, None]],
        [[2**53 + 1]],
        [[10**400]],
        [[True]],
    ],
)
def test_short_lists_give_what_a_reader_gives(lite, queries):
    index = lite.create_sets("s")
    index.add([[1, 2], [2, 2, 9], []])

    def outcome(**options):
        try:
            return index.query(queries, **options).to_arrow()
        except minicolumn.Error as error:
            return str(error)

    assert outcome() == outcome(read=minicolumn.ReadOptions())
