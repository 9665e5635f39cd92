"""Classes, evaluation and explanations of sets."""

from collections import Counter
from fractions import Fraction
from itertools import groupby

import numpy as np
import pytest

import minicolumn
import set_twin
from set_twin import random_sets


def twin_histogram(stored, labels, query, voters, **options):
    ranked, scores, rank = set_twin.best(stored, query, len(stored), **options), Counter(), 0
    for _, tied in groupby(ranked, key=lambda entry: entry[1]):
        rows = [row for row, _ in tied]
        weight = sum(Fraction(1, place + 1) for place in range(rank, min(rank + len(rows), voters)))
        for row in rows if weight else ():
            scores[labels[row]] += weight / len(rows)
        rank += len(rows)
    return {label: float(score / scores.total()) for label, score in scores.items()}


@pytest.mark.parametrize(("style", "within"), [("few", 0), ("tenths", [0.1, 0.3]), ("tokens", 0)])
@pytest.mark.parametrize("voters", [1, 15, "top"])
def test_classes_equal_the_twin(lite, style, within, voters):
    rng, index = np.random.default_rng(0), lite.create_sets("s")
    stored, labels = random_sets(rng, style, 90, 5), rng.choice(["a", "b", "c"], 90).tolist()
    index.add(stored, labels)
    queries = [*random_sets(rng, style, 5, 5), []]
    classes = index.classify(queries, voters=voters, within=within)
    for number, query in enumerate(queries):
        count = 1 if voters == "top" else voters
        expected = twin_histogram(dict(enumerate(stored)), labels, query, count, within=within)
        assert classes.histogram(number) == pytest.approx(expected)
    assert classes.labels[-1] is None


def test_identical_sets_vote_as_one_ballot(lite):
    """One ballot for each of 60,000 ties and 2,000 queries would take gigabytes."""
    index = lite.create_sets("s")
    index.add(np.ones((60_000, 2)), np.arange(60_000) % 3 == 0)
    assert index.classify(np.ones((2000, 2))).confidence == pytest.approx(2 / 3)


def test_a_low_score_is_unknown(lite):
    index = lite.create_sets("s")
    index.add([[1, 2, 3, 4]], ["x"])
    assert index.classify([[1, 2, 3], [1]], min_votes=0.5).labels.tolist() == ["x", None]


def test_labels_vote_for_their_parents(lite):
    index = lite.create_sets("s")
    index.add([list("bce"), list("bgi"), list("xyz")], ["3", "8", "9"])
    index.link({"3": "alpha", "8": "alpha", "9": "beta"})
    assert index.classify([list("bcegi")], voters="top", level=2).labels.tolist() == ["alpha"]


def test_evaluate_leaves_each_set_out(db):
    index = db.create_sets("s")
    index.add([[1, 2], [1.1, 2.1], [5, 6], [5.1, 6.1], [9]], ["a", "a", "b", "b", "c"])
    assert index.evaluate().accuracy == 0
    assert index.evaluate(within=0.2).accuracy == 4 / 5
    assert index.evaluate([[1], [6], [9]], ["a", "b", "a"]).accuracy == 2 / 3


def links(details):
    return [(record["query_value"], record["stored_value"]) for record in details]


def test_explain_says_which_elements_paired(db):
    index = db.create_sets("s")
    index.add([[8, 1.5, 4]], ["x"])
    details = index.explain([[1.25, 1.75, 8]], within=0.25).details()
    assert links(details) == [(1.25, 1.5), (1.75, None), (None, 4), (8, 8)]
    assert [(record["voted"], record["gap"]) for record in details[:2]] == [(True, 0.25), (False, None)]
    details = index.explain([[1.25, 1.75, 7]], within=0.25, inhibition=False).details()
    assert links(details) == [(1.25, 1.5), (1.75, 1.5), (None, 4), (7, None), (None, 8)]
    assert index.explain([[100], []]).to_arrow().num_rows == 0


def test_explain_shows_tokens_as_text(lite):
    index = lite.create_sets("s")
    index.add([["tea", "milk"], ["milk", "bread", "jam"]])
    expected = [(None, "bread"), (None, "jam"), ("milk", "milk"), ("tea", None)]
    assert links(index.explain(like=[0]).details()) == expected


@pytest.mark.parametrize("inhibition", [True, False])
def test_the_pairs_shown_give_the_score(lite, inhibition):
    rng, index = np.random.default_rng(1), lite.create_sets("s")
    stored, queries = random_sets(rng, "tenths", 40, 20), random_sets(rng, "tenths", 6, 20)
    index.add(stored)
    explanation = index.explain(queries, 3, within=[0.1, 0.4], inhibition=inhibition)
    for query, rank in np.argwhere(explanation.hits.rows >= 0).tolist():
        ours, theirs = queries[query], stored[explanation.hits.rows[query, rank]]
        for radius in (0.1, 0.4):
            details = [
                record for record in explanation.details(query, rank + 1) if record["radius"] == radius
            ]
            assert sum(record["voted"] for record in details) == set_twin.pairs(
                ours, theirs, radius, inhibition
            )
            assert {record["stored_value"] for record in details} - {None} == set(theirs)


def test_too_many_pairs_to_explain_are_refused(lite):
    index = lite.create_sets("s")
    index.add([np.arange(4000)])
    with pytest.raises(minicolumn.LimitError, match="16,000,000 pairs"):
        index.explain([np.arange(4000)], within=4000, inhibition=False)
