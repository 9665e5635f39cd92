"""Finding odd rows."""

import numpy as np
import pandas as pd
import pytest

import cleaning_twin
import minicolumn
import twin
from minicolumn import ArgumentError

pytestmark = pytest.mark.filterwarnings("ignore::minicolumn.UnknownTextWarning")


def indexed(db, rows, **roles):
    index = db.create_vectors(**roles)
    index.add(rows)
    return index


def assert_same(found, expected, order):
    assert found.ids.tolist() == order
    assert found.scores.tolist() == pytest.approx([expected[place][0] for place in order])
    assert found.features == [expected[place][1] for place in order]


@pytest.mark.parametrize(
    "styles, missing, options",
    [
        (["normal", "single", "text"], 0.0, {}),
        (
            ["normal", "normal", "rare", "names", "constant"],
            0.1,
            {"k": 3, "weights": {"normal0": 0, "normal1": 2}},
        ),
        (["normal", "single", "normal"], 0.1, {"measure": "l1", "weights": {"normal0": 0, "single1": 2.5}}),
        (["normal", "single"], 0.0, {"k": 500, "measure": "l2", "weights": {"normal0": 0.3}}),
    ],
)
def test_it_equals_the_twin(lite, styles, missing, options):
    rng = np.random.default_rng(1)
    stored, queries = (twin.random_table(rng, styles, count, missing) for count in (150, 20))
    index, power = indexed(lite, stored), 1 if options.get("measure") == "l1" else 2
    spreads, weights = twin.spreads_of(index), options.get("weights")
    if "measure" not in options:
        weights = cleaning_twin.usual_gap_weights(stored, spreads, weights)
    for asked in (None, queries):
        expected = cleaning_twin.outliers(stored, asked, spreads, options.get("k", 20), power, weights)
        worst = sorted(expected, key=lambda place: -expected[place][0])
        assert_same(index.outliers(asked, top=7, **options), expected, worst[:7])
        every = index.outliers(asked, top="all", **options)
        assert every.scores.tolist() == pytest.approx([score for score, _ in expected.values()])


@pytest.mark.parametrize("options", [{}, {"measure": "l1", "k": 2}, {"where": "small2 > 0"}, {"radius": 2}])
def test_skipping_rows_by_their_bounds_loses_none(tmp_path, options):
    rng = np.random.default_rng(2)
    with minicolumn.connect(tmp_path / "a.db", memory="8MB") as db:
        index = db.create_vectors()
        for count in (2500, 10, 1500):
            index.add(twin.random_table(rng, ["normal", "tenths", "small", "text"], count, 0.05))
        index.delete(range(0, 4000, 7))
        every, top = index.outliers(top="all", **options), index.outliers(top=600, **options)
    assert top.to_arrow().equals(every.to_arrow().take(np.argsort(-every.scores, kind="stable")[:600]))


def test_the_reason_shows_the_cell_and_what_is_usual(db):
    rows = pd.DataFrame({"sku": [f"s{n}" for n in range(60)], "x": np.arange(60) % 30, "colour": "red"})
    rows = rows.assign(y=rows.x * 2.0, day=pd.Timestamp("2026-03-01") + pd.to_timedelta(rows.x, "D"))
    rows.loc[3, "y"], rows.loc[40, "day"], rows.loc[15, "colour"] = 900, pd.Timestamp("2026-09-01"), "rde"
    found = indexed(db, rows, id="sku").outliers(k=3, top=3).to_arrow().to_pydict()
    assert found["id"] == ["s3", "s40", "s15"]
    assert found["features"] == [["y"], ["day"], ["colour"]]
    assert found["reason"] == [
        "y is 900, usually 58",
        "day is 2026-09-01, usually 2026-03-30",
        "colour is rde, usually red",
    ]
    assert found["percentile"] == [98.3, 96.7, 95.0]


def test_a_cell_that_contradicts_the_others_beats_noise_with_long_tails(lite):
    rng = np.random.default_rng(0)
    size = rng.random(3000)
    rows = np.column_stack([size, size, size, rng.standard_t(3, (3000, 2))])
    rows[7, :3] = 0.1, 0.1, 0.95
    index = indexed(lite, rows)
    default, plain = (index.outliers(top=99, **options).ids.tolist() for options in ({}, {"measure": "l2"}))
    assert 2 * default.index(7) < plain.index(7)


def test_a_crowd_of_identical_rows_is_not_odd(lite):
    index = indexed(lite, np.vstack([np.zeros((5000, 2)), [[0, 3]], np.ones((30, 2))]))
    found = index.outliers(top=3)
    assert (found.ids.tolist(), found.scores[1:].tolist()) == ([5000, 0, 1], [0, 0])
    assert found.features[1:] == [[], []]


def test_given_rows_keep_their_ids_across_batches(tmp_path):
    values = np.random.default_rng(0).normal(size=900)
    values[[10, 850]] = 40, 50
    with minicolumn.connect(tmp_path / "a.db", memory="4MB") as db:
        index = indexed(db, {"key": range(100), "x": np.linspace(-3, 3, 100)}, id="key")
        asked = {"key": np.arange(900) + 1000, "x": values}
        assert len(list(index.outliers_batches(asked))) > 2
        assert index.outliers(asked, top=2).ids.tolist() == [1850, 1010]
        assert index.outliers({"x": values}, top=2).ids.tolist() == [850, 10]
        assert len(index.outliers({"x": []})) == 0


def test_too_few_matches_make_a_score_infinite(lite):
    index = indexed(lite, {"x": [0, 1, 2, 50]})
    assert index.outliers(k=2, scale=False, max_distance=5).scores.tolist() == [np.inf, 1.5, 1.5, 1]


def test_refusals(lite):
    index = indexed(lite, {"x": [1.0, 2.0]})
    with pytest.raises(ArgumentError, match="at least two stored rows"):
        index.outliers(where="x > 1")
    for top in (0, "some", None):
        with pytest.raises(ArgumentError, match="top must be"):
            index.outliers(top=top)


@pytest.mark.parametrize("options", [{}, {"measure": "l1", "k": 3}, {"where": "size > 0.2"}])
def test_rows_that_are_all_about_equally_far_apart_are_ruled_out_too(lite, options):
    rng, reports = np.random.default_rng(3), []
    rows = pd.DataFrame(rng.integers(0, 12, (5000, 8)).astype(str), columns=[*"abcdefgh"]).radd("w")
    index = indexed(lite, rows.assign(size=rng.random(5000)).mask(rng.random((5000, 9)) < 0.02))
    every, top = (
        index.outliers(top="all", **options),
        index.outliers(top=30, progress=reports.append, **options),
    )
    assert top.to_arrow().equals(every.to_arrow().take(np.argsort(-every.scores, kind="stable")[:30]))
    assert len(reports) > 1  # the first bounds left more than one round


def test_a_display_has_each_reason_in_full(lite):
    width, height = "the_width_in_millimetres", "the_height_in_millimetres"
    found = indexed(lite, {width: [1] * 30 + [9], height: [2] * 30 + [7]}).outliers(top=2)
    reasons = [f"{width} is 9, usually 1", f"{height} is 7, usually 2"]
    assert found.reasons().select(["id", "reason"]).to_pydict() == {
        "id": [30, 30, 0],
        "reason": [*reasons, None],
    }
    assert found.to_arrow()["reason"].to_pylist() == ["; ".join(reasons), ""]
    assert all(reason in repr(found) for reason in reasons)
