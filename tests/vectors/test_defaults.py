"""Defaults that a user sets act as the same options would in each call."""

import numpy as np
import pytest

import minicolumn

ROWS = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture
def index(lite):
    index = lite.create_vectors()
    index.add(ROWS)
    return index


@pytest.mark.parametrize(
    "options", [{"radius": 0.3}, {"weights": {"1": 3, "last": 0}}, {"measure": "l2", "weights": {"2": 0.25}}]
)
def test_saved_options_apply_to_every_user(index, tmp_path, options):
    plain, expected = index.query(ROWS).to_arrow(), index.query(ROWS, **options).to_arrow()
    index.defaults(**options)
    with minicolumn.connect(tmp_path / "lite.db") as other:
        assert other.index().query(ROWS).to_arrow() == expected != plain
    index.defaults(reset=True)
    assert index.query(ROWS).to_arrow() == plain


def test_what_is_not_named_stays_unless_it_is_reset(index):
    index.defaults(radius=2, weights={"1": 3})
    saved = index.defaults(weights={"2": 0})
    assert (saved["radius"], saved["weights"]) == (2, {"1": 3, "2": 0, "3": 1})
    saved = index.defaults(measure="l1", reset=True)
    assert (saved["measure"], saved["radius"], set(saved["weights"].values())) == ("l1", 1, {1})


@pytest.mark.parametrize(
    "options, message",
    [
        ({"measure": "votes"}, "must be a whole number"),
        ({"radius": 2}, "no effect under the measure l1"),
        ({"weights": {"height": 2}}, "no column 'height'"),
        ({"weights": {"1": -1}}, "at least 0"),
        ({"weights": {"1": 0, "2": 0, "3": 0}}, "every weight at 0"),
        ({"measure": "cosine", "reset": True}, "measure must be"),
    ],
)
def test_defaults_that_no_query_could_use_are_refused(index, options, message):
    before = index.defaults(measure="l1", weights={"1": 0.5})
    with pytest.raises(minicolumn.Error, match=message):
        index.defaults(**options)
    assert index.defaults() == before


def test_an_empty_index_takes_a_measure_but_no_weights(lite):
    index = lite.create_vectors()
    assert index.defaults(measure="l2")["measure"] == "l2"
    with pytest.raises(minicolumn.ArgumentError, match="no features yet"):
        index.defaults(weights={"x": 2})
    index.add(ROWS)
    assert "votes" not in index.query(ROWS[0]).to_arrow().column_names
