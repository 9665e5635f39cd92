"""Holding rows out equals deleting them; and the figures equal scikit-learn's."""

from collections import Counter

import numpy as np
import pytest
from sklearn import metrics

import minicolumn
import twin


def pairs_of(evaluation):
    return {(r["label"], r["predicted"]): r["rows"] for r in evaluation.confusion_table().to_pylist()}


def crowded_index(db, seed, styles, count=150):
    """Few distinct rows, so that ties and duplicates decide; in three segments, with some rows deleted."""
    rng = np.random.default_rng(seed)
    stored = twin.random_table(rng, styles, count, 0.1)
    labels = [[*"abc", None][n % 4] for n in rng.permutation(count)]
    groups = rng.integers(0, 6, count).tolist()
    index = db.create_vectors(label="y", keep="g")
    for rows in np.array_split(np.arange(count), 3):
        index.add(twin.take(stored | {"y": labels, "g": groups}, rows))
    gone = [row for label in "abc" for row in [r for r in range(count) if labels[r] == label][34:]]
    index.delete(gone)
    return index, stored, [None if row in gone else label for row, label in enumerate(labels)], groups


def held_out_pairs(index, stored, labels, groups, voters):
    pairs, spreads = Counter(), twin.spreads_of(index)
    for row, query in enumerate(twin.rows_of(stored)):
        if labels[row] is not None:
            left = [
                None if group == groups[row] else label for label, group in zip(labels, groups, strict=True)
            ]
            ranked = twin.ranking(stored, query, spreads)
            if voters == "top":
                ranked = sorted(((row, votes) for row, votes, _ in ranked), key=lambda hit: (-hit[1], hit[0]))
            pairs[labels[row], twin.class_vote(ranked, left, 1 if voters == "top" else voters)[0]] += 1
    return pairs


@pytest.mark.parametrize("styles", [["constant"], ["small"], ["small", "text"], ["normal", "tenths", "text"]])
def test_leave_one_out_equals_the_twin(db, styles):
    index, stored, labels, _ = crowded_index(db, len(styles), styles)
    for voters in (1, 2, 15, 500, "top"):
        expected = held_out_pairs(index, stored, labels, range(len(labels)), voters)
        assert pairs_of(index.evaluate(voters=voters)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_row_explained_without_itself_equals_really_deleting_it(seed):
    rng = np.random.default_rng(seed)
    rows, labels = {"x": rng.choice(["p", "q"], 24).tolist()}, rng.permutation([*"ab"] * 12)
    with minicolumn.connect(":memory:") as db:
        whole = db.create_vectors("whole")
        whole.add(rows, labels=labels)
        explained = {voters: whole.explain(like=range(24), voters=voters) for voters in (1, 3)}
        for row in range(24):
            index = db.create_vectors(str(row))
            index.add(rows, labels=labels)
            index.delete([row])
            query = twin.take(rows, [row])
            for voters, explanation in explained.items():
                expected = index.classify(query, voters=voters)
                assert explanation.classes.labels[row] == expected.labels[0]
                assert explanation.classes.histogram(row) == expected.histogram(0)
                assert explanation.hits.ids[row].tolist() == index.query(query, k=3).ids[0].tolist()


@pytest.mark.parametrize("voters", [1, 15])
def test_groups_are_held_out_together(db, voters):
    index, stored, labels, groups = crowded_index(db, 5, ["small", "text"])
    result = index.evaluate(group="G", voters=voters)
    assert result.protocol == "leave-one-group-out by g (6 groups)"
    assert pairs_of(result) == held_out_pairs(index, stored, labels, groups, voters)


def test_many_groups_go_in_folds_and_still_never_vote_for_themselves(lite):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(150), 4)
    rows = rng.normal(size=(150, 5))[subjects] + rng.normal(0, 0.01, (600, 5))
    index = lite.create_vectors(keep="subject")
    index.add(dict(zip("abcde", rows.T, strict=True)) | {"subject": subjects / 10}, labels=subjects)
    result = index.evaluate(group="subject")
    assert (index.evaluate().accuracy, result.accuracy) == (1, 0)
    assert result.protocol == "100 folds of groups by subject (150 groups)"


def test_where_picks_the_rows_that_take_part_and_sample_those_tested(lite):
    index, stored, labels, groups = crowded_index(lite, 6, ["normal", "tenths"])
    inside = [label if group < 3 else None for label, group in zip(labels, groups, strict=True)]
    assert pairs_of(index.evaluate(where="g < 3")) == held_out_pairs(index, stored, inside, range(150), 15)
    sampled = index.evaluate(sample=20)
    assert (sampled.rows, sampled.protocol) == (20, "leave-one-out, on a sample of the 102 rows")
    assert not Counter(pairs_of(sampled)) - Counter(pairs_of(index.evaluate()))


def test_figures_on_new_rows_equal_scikit_learns(db):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3))
    labels = (rows[:, 0] + rng.normal(size=400)).clip(-2, 2).astype(int) * 5
    labels[-3:] = 99
    index = db.create_vectors()
    index.add(rows[:250], labels=labels[:250])
    truth, answers = labels[250:], index.classify(rows[250:], radius=0.3, min_votes=3).labels
    answers = np.array([1000 if label is None else label for label in answers])
    result, classes = index.evaluate(rows[250:], truth, radius=0.3, min_votes=3), [-10, -5, 0, 5, 10, 99]
    assert (result.classes.tolist(), result.accuracy) == (classes, metrics.accuracy_score(truth, answers))
    assert result.unknown == (answers == 1000).sum() > 0
    expected = metrics.precision_recall_fscore_support(truth, answers, labels=classes, zero_division=np.nan)
    np.testing.assert_allclose(
        [result.precision, result.recall, result.support], np.array(expected)[[0, 1, 3]]
    )
    assert (result.confusion == metrics.confusion_matrix(truth, answers, labels=classes)).all()


def test_duplicates_have_equal_features_whatever_their_labels(lite, tmp_path):
    index = lite.create_vectors(label="y")
    index.add({"x": [0.0, 1.0, None, 2.0], "t": ["a", "a", "b", "c"], "y": [1, 1, 1, 1]})
    index.add({"x": [-0.0, 1.0, None, 2.0], "t": ["a", "b", "b", "c"], "y": [2, 2, 2, 2]})
    index.delete([7])
    assert index.evaluate().duplicates == 4 / 7
    (tmp_path / "test.csv").write_text("Y,t,x\n1,c,2\n2,c,3\n,a,0\nnew,b,\n")
    result = index.evaluate(tmp_path / "test.csv")
    assert (result.rows, result.unlabelled, result.duplicates) == (3, 1, 2 / 3)
    assert result.class_table()["label"].to_pylist() == ["1", "2", "new"]


def test_any_of_several_labels_is_right_at_any_level(lite):
    index = lite.create_vectors()
    index.add({"x": [0.0, 10.0, 20.0]}, labels=["oak", "fir", "rose"])
    index.link({"oak": "tree", "fir": "tree"})
    rows, labels = {"x": [0.0, 10.0, 20.0]}, [["rose", "oak"], ["oak", "rose"], ["fir"]]
    assert pairs_of(index.evaluate(rows, labels)) == {
        ("oak", "oak"): 1,
        ("oak", "fir"): 1,
        ("fir", "rose"): 1,
    }
    assert pairs_of(index.evaluate(rows, labels, level=2)) == {("tree", "tree"): 2, ("tree", "rose"): 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group": "nothing"}, "no column 'nothing'"),
        ({"group": "dropped"}, "keep='dropped'"),
        ({"group": "y"}, "cannot be grouped"),
        ({"group": "same"}, "at least two groups"),
        ({"group": "gaps"}, "1 rows have no 'gaps'"),
        ({"where": "x > 2"}, "at least two"),
        ({"sample": 0}, "at least 1"),
        ({"rows": {"x": [1.0]}}, "lack the label column 'y'"),
        ({"rows": {"x": [1.0], "y": [None]}}, "None of the rows"),
        ({"rows": {"x": [1.0]}, "labels": [1, 2]}, "2 values"),
        ({"rows": {"x": [1.0]}, "group": "same"}, "no effect on separate test rows"),
        ({"labels": [1]}, "Give the rows"),
    ],
)
def test_mistakes_are_named(lite, arguments, message):
    index = lite.create_vectors(label="y", keep=["same", "gaps"], ignore="dropped")
    with pytest.raises(minicolumn.ArgumentError, match="no rows"):
        index.evaluate()
    index.add({"x": [1, 2, 3], "y": [1, 2, 1], "same": [0] * 3, "gaps": [1, 2, None], "dropped": [1, 2, 3]})
    with pytest.raises(minicolumn.Error, match=message):
        index.evaluate(**arguments)


def test_a_plot_shows_labels_as_text_and_only_the_largest_classes(lite, tmp_path):
    labels = [r"$\bad{$", "$5 to $9", "a\x1bb"] * 3 + [f"rare{n}" for n in range(40)]
    index = lite.create_vectors()
    index.add({"x": [0.0, 10, 20] * 3 + list(range(30, 70))}, labels=labels)
    index.evaluate().plot(tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    assert all(f"<!-- {text} -->" in drawn for text in [r"$\bad{$", "$5 to $9", r"a\x1bb", "(other)"])
    assert drawn.count("<!-- rare") == 2 * 27


@pytest.mark.parametrize("options", [{}, {"inhibition": False}, {"voters": "top"}, {"voters": 2, "level": 2}])
def test_leave_one_out_of_sets_equals_really_deleting_each(options):
    rng = np.random.default_rng(0)
    sets = [rng.integers(0, 5, rng.integers(0, 4)).tolist() for _ in range(30)]
    labels, parents, expected = rng.choice([*"abc"], 30).tolist(), {"a": "up", "b": "up"}, Counter()
    with minicolumn.connect(":memory:") as db:
        for row in [*range(30), None]:
            index = db.create_sets(str(row))
            index.add(sets, labels=labels)
            index.link(parents)
            if row is not None:
                index.delete([row])
                label = parents.get(labels[row], labels[row]) if "level" in options else labels[row]
                expected[label, index.classify([sets[row]], within=1, **options).labels[0]] += 1
        result = index.evaluate(within=1, **options)
    assert pairs_of(result) == expected
    assert result.duplicates == np.mean([list(map(sorted, sets)).count(sorted(own)) > 1 for own in sets])
