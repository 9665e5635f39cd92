"""An explanation adds up to the answer that it explains."""

from datetime import date

import numpy as np
import pytest

import minicolumn
import twin


@pytest.mark.parametrize(
    "options", [{}, {"radius": 0.3, "weights": {"normal0": 3, "small1": 0}}, {"within": 0.1}]
)
def test_each_feature_votes_as_in_the_twin(db, options):
    rng = np.random.default_rng(0)
    stored, queries = (twin.random_table(rng, twin.COLUMN_STYLES, count, 0.2) for count in (200, 6))
    index = db.create_vectors()
    for rows in (range(100), range(100, 200)):
        index.add(twin.take(stored, rows), labels=rng.integers(0, 3, 100))
    explanation, spreads = index.explain(queries, k=4, **options), twin.spreads_of(index)
    assert twin.answers(explanation.hits) == twin.answers(index.query(queries, k=4, **options))
    assert (explanation.classes.scores == index.classify(queries, **options).scores).all()
    for number, query in enumerate(twin.rows_of(queries)):
        for rank, row in enumerate(explanation.hits.ids[number], 1):
            details = explanation.details(number, rank)
            assert sum(d["weight"] * d["voted"] for d in details) == explanation.hits.votes[number, rank - 1]
            for detail in details:
                name = detail["feature"]
                votes, _ = twin.compare({name: stored[name]}, query, spreads, **options)
                assert detail["weight"] * detail["voted"] == votes[row]


def test_a_miss_is_measured_in_the_features_own_units(lite):
    index = lite.create_vectors(id="name", keep="weight")
    index.add({"name": ["007"], "size": [10], "near": [0.3], "hue": ["red"], "gone": [None], "weight": [5]})
    query = {"name": ["q"], "size": [17], "near": [0.4], "hue": ["blue"], "gone": [1]}
    explanation = index.explain(query, within={"size": 2, "near": 0.1})
    table = explanation.to_arrow().to_pydict()
    assert (explanation.classes, explanation.details(0, 2), explanation.queries) == (None, [], ["q"])
    assert (table["query"], table["id"]) == (["q"] * 4, ["007"] * 4)
    assert table["feature"] == ["size", "near", "hue", "gone"]
    assert table["stored_value"] == ["10", "0.3", "red", None]
    assert table["voted"] == [False, True, False, False]
    assert table["missed_by"] == [pytest.approx(5), None, None, None]
    assert table["radius"] == [2, 0.1, None, None]


def test_dates_are_seconds_on_both_sides(lite):
    index = lite.create_vectors()
    index.add({"day": [date(1970, 1, 2)]})
    (detail,) = index.explain({"day": [date(1970, 1, 2)]}).details()
    assert detail["query_value"] == detail["stored_value"] == "86400"


def test_nothing_to_explain(lite):
    index = lite.create_vectors(label="y")
    assert len(index.explain({"x": [1.0]}).to_arrow()) == 0
    index.add({"x": [1.0, 2.0], "y": ["a", "b"]})
    far = index.explain({"x": [100.0]})
    assert (len(far.to_arrow()), far.classes.labels.tolist(), far.details()) == (0, [None], [])
    assert far.to_arrow().schema == index.explain({"x": [1.0]}).to_arrow().schema
    with pytest.raises(minicolumn.ArgumentError, match="either"):
        index.explain()
    with pytest.raises(minicolumn.NotFoundError, match="no row with the id"):
        index.explain(like=5)


def test_too_large_an_explanation_is_refused(lite):
    index = lite.create_vectors()
    index.add(np.random.default_rng(0).random((1000, 100)))
    with pytest.raises(minicolumn.LimitError, match="at most 100 queries"):
        index.explain(np.zeros((101, 100)), k=1000)
