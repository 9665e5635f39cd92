"""The class vote, its options and the levels above it, against brute force."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest

import minicolumn
import twin

STYLES = ["small", "text", "tenths", "small"]


def labelled_index(db, seed, count=300, styles=STYLES):
    rng = np.random.default_rng(seed)
    stored, labels = twin.random_table(rng, styles, count, 0.1), twin.random_column(rng, "text", count, 0.1)
    index = db.create_vectors()
    for rows in np.array_split(np.arange(count), 3):
        index.add(twin.take(stored, rows), labels=[labels[row] for row in rows])
    queries = twin.random_table(rng, styles, 40, 0.4)
    rankings = [twin.ranking(stored, query, twin.spreads_of(index)) for query in twin.rows_of(queries)]
    return index, labels, queries, rankings


def assert_votes(classes, expected):
    assert classes.labels.tolist() == [winner for winner, _ in expected]
    for query, (winner, scores) in enumerate(expected):
        assert classes.histogram(query) == pytest.approx(scores)
        assert classes.confidence[query] == pytest.approx(scores.get(winner, 0))


@pytest.mark.parametrize("voters", [1, 2, 15, 1000])
def test_votes_equal_the_twin(db, voters):
    index, labels, queries, rankings = labelled_index(db, voters)
    assert_votes(
        index.classify(queries, voters=voters), [twin.class_vote(r, labels, voters) for r in rankings]
    )


def test_top_voters_are_the_rows_tied_for_most_votes(lite):
    index, labels, queries, rankings = labelled_index(lite, 1)
    expected = [
        twin.class_vote(
            [(row, votes) for row, votes, _ in sorted(r, key=lambda hit: (-hit[1], hit[0]))], labels, 1
        )
        for r in rankings
    ]
    assert_votes(index.classify(queries, voters="top"), expected)


def test_voting_by_distance_weighs_by_its_inverse_square(lite):
    index = lite.create_vectors()
    index.add({"x": [1.0, 1.25, 1.25, -1.25, 9.0]}, labels=[*"abbca"])
    classes = index.classify({"x": [0.0, 1.0]}, voters=3, vote_by="distance", within=5)
    # Three rows share the second and third ranks, at 0.64 each.
    assert classes.histogram(0) == pytest.approx({"a": 1 / 2.28, "b": 2.56 / 6.84, "c": 1.28 / 6.84})
    assert classes.confidence[1] == pytest.approx(1)
    for options in ({"vote_by": "size"}, {"vote_by": "distance", "voters": "top"}):
        with pytest.raises(minicolumn.ArgumentError, match=r"vote[-_]by"):
            index.classify({"x": [0.0]}, **options)


def test_min_votes_makes_unfamiliar_rows_unknown(lite):
    index, labels, queries, rankings = labelled_index(lite, 2)
    best = [next((votes for row, votes, _ in ranked if labels[row]), 0) for ranked in rankings]
    plain, strict = index.classify(queries), index.classify(queries, min_votes=3)
    assert {2, 3} <= set(best)
    assert strict.labels.tolist() == [
        label if n >= 3 else None for label, n in zip(plain.labels, best, strict=True)
    ]
    assert strict.confidence.tolist() == np.where(np.array(best) >= 3, plain.confidence, 0).tolist()
    for wrong in (float("nan"), -1, "3"):
        with pytest.raises(minicolumn.ArgumentError, match="min_votes"):
            index.classify(queries, min_votes=wrong)


def test_a_row_gives_each_of_its_labels_its_full_weight(db):
    index = db.create_vectors()
    index.add({"x": [0.0, 1.0, 2.0, 50.0]}, labels=[["a", "b"], ["b"], ["c", "a"], []])
    classes = index.classify({"x": [0.0]}, within=5)
    assert classes.histogram(0) == pytest.approx({"b": 9 / 11, "a": 8 / 11, "c": 2 / 11})
    assert classes.labels.tolist() == ["b"]
    assert index.query({"x": [0.0]}, k=1).labels[0, 0] == ["a", "b"]


def test_labels_that_tie_in_everything_go_by_their_order_in_the_row(lite):
    index = lite.create_vectors()
    index.add({"x": [0.0, 9.0]}, labels=[["a", "b"], ["b", "a"]])
    assert index.classify({"x": [0.0, 9.0, 0.0]}, within=1).labels.tolist() == ["a", "b", "a"]


def test_parents_are_voted_for_as_if_they_were_the_labels(url):
    parents = {"red": "warm", "007": "warm", "green": "cool", "blue": "cool"}
    with minicolumn.connect(url) as db:
        index, labels, queries, rankings = labelled_index(db, 3)
        assert index.link(parents | {"warm": "any", "cool": "any"}) == 3
    with minicolumn.connect(url) as db:
        classes = db.index().classify(queries, level=2)
        assert db.index().check().ok
    assert classes.level == 2
    for level, links in zip(classes.levels, [parents, {"warm": "any", "cool": "any"}, {}], strict=True):
        assert_votes(level, [twin.class_vote(ranked, labels) for ranked in rankings])
        labels = [links.get(label, label) for label in labels]
    records = classes.histograms().to_pylist()
    assert [(r["query"], r["level"], r["label"], r["score"]) for r in records] == [
        (query, level.level, *entry)
        for query in range(len(classes))
        for level in classes.levels
        for entry in level.histogram(query).items()
    ]


def test_under_the_papers_rule_only_each_levels_winners_vote(lite):
    """As in Figure 1: nodes 3 and 8 get most votes, and alpha is the only node that both connect to."""
    index = lite.create_vectors()
    fired = {1: "b", 2: "bc", 3: "bcg", 4: "be", 5: "g", 6: "gi", 7: "e", 8: "cei"}
    above = {1: ["beta"], 2: ["beta"], 3: ["beta", "alpha"], 4: ["beta"], 8: ["gamma", "alpha"]}
    index.add(
        [{name: float(name in features) for name in "bcegi"} for features in fired.values()],
        labels=[above.get(node, ["gamma"]) for node in fired],
        ids=list(fired),
    )
    index.link({"alpha": ["one", "two"], "beta": ["three"], "gamma": ["three"]})
    pattern = [dict.fromkeys("bcegi", 1.0)]
    hits = index.query(pattern, k=3, radius=0)
    assert (sorted(hits.ids[0, :2]), hits.votes[0].tolist()) == ([3, 8], [3, 3, 2])
    first, second = index.classify(pattern, radius=0, voters="top").levels
    assert first.histogram(0) == {"alpha": 1, "beta": 0.5, "gamma": 0.5}
    assert second.histogram(0) == {"one": 1, "two": 1}
    assert index.classify(pattern, radius=0, level=2).labels.tolist() == ["three"]


def test_tied_winners_each_vote_once(lite):
    index, _, queries, _ = labelled_index(lite, 4)
    parents = {"red": "warm", "007": "warm"}
    index.link(parents)
    first, second = index.classify(queries, voters="top").levels
    for query in range(len(first)):
        scores = first.histogram(query)
        winners = [label for label, score in scores.items() if score == pytest.approx(max(scores.values()))]
        expected = Counter(parents.get(label, label) for label in winners)
        assert second.histogram(query) == pytest.approx({up: n / len(winners) for up, n in expected.items()})


@pytest.mark.parametrize(
    ("labels", "parents"), [([1, 2], ["x", "y"]), (["a", "b"], [7, 8]), ([1, 2], [7, 8])]
)
def test_parents_come_back_as_they_went_in(lite, labels, parents):
    index = lite.create_vectors()
    index.add({"x": [0.0, 9.0]}, labels=labels)
    index.link(zip(np.array(labels), np.array(parents), strict=True))
    classes = index.classify({"x": [0.0, 9.0]}, level=2)
    assert classes.labels.tolist() == parents
    assert list(map(str, classes.to_arrow()["label"].to_pylist())) == list(map(str, parents))
    assert index.links == {label: [parent] for label, parent in zip(labels, parents, strict=True)}


def test_links_are_replaced_removed_and_read_from_a_file(db, tmp_path):
    index = db.create_vectors(label="kind")
    (tmp_path / "tree.csv").write_text("species,genus,family\n007,NA,Z\nb,NA,Z\nc,d,\n")
    assert index.link(tmp_path / "tree.csv", read=minicolumn.ReadOptions(header=True)) == 3
    assert index.links == {"007": ["NA"], "NA": ["Z"], "b": ["NA"], "c": ["d"]}
    index.link([("b", "d"), ("b", "e")])
    assert index.unlink(["NA", "c"]) == 2
    assert index.links == {"007": ["NA"], "b": ["d", "e"]}
    with pytest.raises(minicolumn.NotFoundError, match="'c' has no parent"):
        index.unlink("c")


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ({"c": "a"}, "own ancestor"),
        ({"z": "z"}, "own ancestor: 'z' -> 'z'"),
        ({n: n + 1 for n in range(5000)}, "the limit is 64"),
        ({"a": None}, "text or numbers"),
        ({"a": float("nan")}, "text or numbers"),
        ({"a": "x\x1fy"}, "control character"),
        (["ab"], "Write links like"),
        (3, "Write links like"),
    ],
)
def test_bad_links_change_nothing(lite, links, message):
    index = lite.create_vectors()
    index.link({"a": "b", "b": "c"})
    with pytest.raises(minicolumn.Error, match=message):
        index.link(links)
    assert index.links == {"a": ["b"], "b": ["c"]}
    with pytest.raises(minicolumn.ArgumentError, match="the highest is 3"):
        index.classify({"x": [1.0]}, level=4)


@pytest.mark.parametrize("voters", [15, "top"])
def test_crowds_of_ties_vote_in_bounded_memory(lite, monkeypatch, voters):
    rng = np.random.default_rng(0)
    flags, labels = rng.integers(0, 2, 3000), rng.choice([*"abc"], 3000)
    rows, index = np.column_stack([flags, rng.integers(0, 2000, 3000)]), lite.create_vectors()
    index.add(rows, labels=labels)
    options = {"voters": voters, "weights": {index.features[1].name: 0}}
    index.explain(like=range(500), **options)  # loads the segment, the kernels and each thread's scratch
    monkeypatch.setattr("minicolumn.search.local._MOST_TIES", 2**15)
    tracemalloc.start()
    new, held = index.classify(rows[:500], **options), index.explain(like=range(500), **options).classes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # the ties alone would take 25 MB
    for classes, own in ((new, 0), (held, 1)):
        for query in range(0, 500, 7):
            counts = Counter(labels[flags == flags[query]])
            counts[labels[query]] -= own
            assert classes.histogram(query) == pytest.approx(
                {k: n / counts.total() for k, n in counts.items()}
            )


def test_mistaken_arguments_are_named(lite):
    index, rows = lite.create_vectors(), np.eye(2)
    index.add(rows, labels=[0, 1])
    for mistake in (
        lambda: index.classify(rows, weights=np.array([1, 2])),
        lambda: index.classify(rows, voters=np.array([1, 2])),
        lambda: index.classify(rows).histogram(2),
        lambda: index.explain(rows).details(2),
        lambda: index.evaluate().plot("never.png", most=0),
        lambda: lite.create_sets("s").query([[1]], inhibition=np.array([1, 0])),
    ):
        with pytest.raises(minicolumn.ArgumentError):
            mistake()
