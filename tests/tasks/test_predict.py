"""Estimates equal the twin's, their ranges hold what they claim, and their explanations add up."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import estimate_twin
import minicolumn
import twin

pytestmark = pytest.mark.filterwarnings("ignore::minicolumn.UnknownTextWarning")


def crowded(db, styles, count=90):
    """Many identical rows with different targets, in three segments, with some deleted or without a target."""
    rng = np.random.default_rng(len(styles))
    stored, queries = twin.random_table(rng, styles, count, 0.1), twin.random_table(rng, styles, 12, 0.1)
    amounts = [None if rng.random() < 0.1 else amount for amount in rng.normal(5, 3, count).tolist()]
    index = db.create_vectors(target="y", keep="part")
    for rows in np.array_split(np.arange(count), 3):
        index.add(twin.take(stored | {"y": amounts, "part": [row % 3 for row in range(count)]}, rows))
    index.delete(range(0, count, 7))
    return index, stored, [None if row % 7 == 0 else amount for row, amount in enumerate(amounts)], queries


def expected(index, stored, amounts, query, vote=(64, "sqrt_rank"), matching=(), **options):
    spreads, matching = twin.spreads_of(index), dict(matching)
    ranked = twin.ranking(stored, query, spreads, [amount is not None for amount in amounts], **matching)
    voters = estimate_twin.shares(ranked, *vote)
    return estimate_twin.estimate(
        stored, amounts, query, spreads, voters, weights=matching.get("weights"), **options
    )


def homes(seed, count):
    """The price is a product of effects with 10% of noise. Two features are noise."""
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(30, 200, count), rng.choice(["Oslo", "Rome", "Riga"], count)
    price = area * np.select([town == "Oslo", town == "Rome"], [9, 4], 2) * rng.lognormal(0, 0.1, count)
    return {
        "area": area,
        "town": town,
        "a": rng.normal(size=count),
        "b": rng.normal(size=count),
        "price": price,
    }


@pytest.mark.parametrize("styles", [["constant"], ["small", "text"], ["normal", "tenths", "text", "empty"]])
def test_estimates_equal_the_twin(db, styles):
    index, stored, amounts, queries = crowded(db, styles)
    rows, first = twin.rows_of(queries), next(iter(stored))
    for vote, matching in [
        ((64, "sqrt_rank"), {}),
        ((1, "rank"), {"radius": 0.3}),
        ((5, "distance"), {"measure": "l1", "weights": {first: 2.5}}),
    ]:
        for ridge in (0.1, None):
            found = index.predict(queries, voters=vote[0], vote_by=vote[1], adjust=bool(ridge), **matching)
            wanted = [expected(index, stored, amounts, row, vote, matching, ridge=ridge) for row in rows]
            np.testing.assert_allclose(found.values, wanted, atol=1e-4)
    some = [amount if row % 3 else None for row, amount in enumerate(amounts)]
    wanted = [expected(index, stored, some, row) for row in rows]
    np.testing.assert_allclose(index.predict(queries, where="part > 0").values, wanted, atol=1e-4)


@pytest.mark.parametrize("styles", [["constant"], ["small", "text"]])
def test_a_held_out_row_has_no_say_in_its_own_estimate(lite, styles):
    index, stored, amounts, _ = crowded(lite, styles)
    wanted = {
        row: expected(index, stored, [*amounts[:row], None, *amounts[row + 1 :]], query, (3, "rank"))
        for row, query in enumerate(twin.rows_of(stored))
        if amounts[row] is not None
    }
    explained = index.explain(like=list(wanted), voters=3, vote_by="rank").estimates
    np.testing.assert_allclose(explained.values, list(wanted.values()), atol=1e-4)
    truth, values = np.array([(amounts[row], value) for row, value in wanted.items() if value == value]).T
    summary = index.evaluate(voters=3, vote_by="rank").summary()
    assert (summary["rows"], summary["unknown"]) == (len(wanted), len(wanted) - len(truth))
    figures = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    assert [summary[name] for name in ("mae", "rmse", "r2")] == pytest.approx(
        [figure(truth, values) for figure in figures], abs=1e-4
    )


@pytest.mark.parametrize("by_ratio", [False, True])
def test_saved_curves_adjust_as_the_twin_does_and_the_explanation_adds_up(lite, by_ratio):
    index, stored, amounts, queries = crowded(lite, ["normal", "text"])
    texts = sorted(map(estimate_twin.text_knot, ["red", "blue"]))
    curves = [
        {"feature": "normal0", "knots": [-1, 0, 0.5], "effects": [[-0.3], [0.1], [0.2]], "missing": None},
        {"feature": "text1", "knots": texts, "effects": [[0.4], [-0.2]], "missing": [0.3]},
    ]
    estimation = {"ridge": 0.02, "by_ratio": by_ratio, "errors": None}
    index.load_defaults({"voters": 9, "curves": curves, "estimation": estimation})
    for matching, used in [({}, curves), ({"weights": {"text1": 0}}, curves[:1])]:
        options = {"ridge": 0.02, "curves": used, "by_ratio": by_ratio}
        wanted = [
            expected(index, stored, amounts, row, (9, "rank"), matching, **options)
            for row in twin.rows_of(queries)
        ]
        np.testing.assert_allclose(index.predict(queries, **matching).values, wanted, atol=1e-4)
    explanation, guess = index.explain(queries, k=90), index.predict(queries)
    assert explanation.estimates.to_arrow() == guess.to_arrow()
    comparables, details = explanation.comparables().to_pandas(), explanation.to_pandas()
    sums = (comparables["share"] * comparables["adjusted"]).groupby(comparables["query"]).sum()
    np.testing.assert_allclose(sums, guess.values[sums.index])
    np.testing.assert_allclose(
        details.groupby(["query", "rank"])["adjustment"].sum(), comparables["adjustment"], atol=1e-12
    )
    assert comparables["amount"].tolist() == [amounts[row] for row in comparables["id"]]


def test_the_range_holds_four_of_five_and_widens_with_the_price(lite):
    index, test = lite.create_vectors(target="price"), homes(1, 1500)
    index.add(homes(0, 1200))
    guess, evaluation = index.predict(test), index.evaluate(test)
    inside = (guess.low <= test["price"]) & (test["price"] <= guess.high)
    assert 0.76 < inside.mean() == evaluation.coverage < 0.84
    is_cheap, widths = guess.values < np.median(guess.values), guess.high - guess.low
    assert widths[is_cheap].mean() < 0.75 * widths[~is_cheap].mean()
    assert ((guess.low >= 0) & (guess.low <= guess.values) & (guess.values <= guess.high)).all()
    bare = index.predict(test, ranges=False)
    assert (bare.values == guess.values).all() and bare.to_arrow()["low"].null_count == 1500
    assert pa.concat_tables(part.to_arrow() for part in index.predict_batches(test)) == guess.to_arrow()


def test_tuning_finds_ratios_and_new_rows_still_count_at_once(db, tmp_path):
    index, test = db.create_vectors("first", target="price"), homes(1, 600)
    index.add(homes(0, 1000))
    plain, tuning = index.evaluate(test), index.tune()
    tuned = index.evaluate(test)
    assert tuning.plain_score > tuning.tuned_score == pytest.approx(tuned.rmse, rel=0.15)
    assert (tuning.metric, tuning.adjustments[0], tuning.plain_accuracy) == ("rmse", "ratio curves", None)
    assert tuned.rmse < 0.95 * plain.rmse and 0.74 < tuned.coverage < 0.86
    assert "curves that were fitted" in index.evaluate(sample=20).protocol
    index.export(tmp_path / "homes.parquet")
    again = db.create_vectors("again")
    again.ingest(tmp_path / "homes.parquet")
    assert again.dump_defaults() == index.dump_defaults()
    np.testing.assert_allclose(again.predict(test).high, index.predict(test).high)
    home = {"area": [100.0], "town": ["Riga"], "a": [0.0], "b": [0.0]}
    index.add({name: cells * 70 for name, cells in home.items()}, targets=[5000] * 70)
    assert index.predict(home).values == pytest.approx([5000])
    assert index.defaults(reset=True)["adjustments"] == ["trend"]


def test_any_stored_column_of_numbers_can_be_asked_for(lite, tmp_path):
    rows, test = homes(0, 200), homes(1, 20)
    own, other = lite.create_vectors("own", target="area"), lite.create_vectors("other", label="town")
    kept = lite.create_vectors("kept", keep="area")
    for index in (own, other):
        index.add(rows) if index is other else index.add({k: v for k, v in rows.items() if k != "town"})
    kept.add(
        {k: v for k, v in rows.items() if k != "town"}
        | {"area": [f"${area!r}" for area in rows["area"].tolist()]}
    )
    wanted, without = own.predict(test), pa.table(test).drop_columns("area")
    for index, queries in [(other, test), (other, without), (kept, without)]:
        found = index.predict(queries, target="AREA")
        np.testing.assert_allclose([found.values, found.high], [wanted.values, wanted.high], rtol=1e-5)
    assert other.evaluate(test, target="area").mae == pytest.approx(own.evaluate(test).mae, rel=1e-5)
    assert other.explain(test, target="area").estimates.values == pytest.approx(wanted.values, rel=1e-5)


def test_the_latest_rows_are_tested_against_the_earlier_ones_alone(lite):
    rows, days = homes(0, 200), np.random.default_rng(0).permutation(200) // 10
    index, earlier = lite.create_vectors("all", target="price", keep="day"), days < 15
    index.add(rows | {"day": [f"{day + 1}/03/2026" for day in days]})
    result = index.evaluate(split_by="day")
    assert result.protocol == "the latest 50 rows by day, against the 150 earlier ones"
    alike = index.evaluate(twin.take(rows, np.flatnonzero(~earlier)), where="day < '2026-03-16'")
    assert (result.mae, result.coverage) == pytest.approx((alike.mae, alike.coverage))
    assert index.evaluate(split_by="day", sample=10).rows == 10
    assert index.tune(split_by="day", metric="mae", save=False).plain_score == pytest.approx(result.mae)


def test_a_row_that_matches_nothing_and_an_index_of_one_row(lite):
    index = lite.create_vectors()
    index.add([[1.0]], targets=[7])
    assert index.predict([[1.0], [50.0]]).to_arrow().to_pylist() == [
        {"query": 0, "value": 7, "low": None, "high": None},
        {"query": 1, "value": None, "low": None, "high": None},
    ]
    assert len(index.predict([])) == 0
    assert index.evaluate([[50.0]], [3]).summary()["mae"] is None


def test_a_label_that_is_a_quantity_is_pointed_out_and_codes_are_not(lite):
    rows, rng = homes(0, 600), np.random.default_rng(0)
    prices, codes = lite.create_vectors("prices", label="price"), lite.create_vectors("codes", label="price")
    prices.add(rows | {"price": rows["price"].astype(int) // 10})
    codes.add(rows | {"price": rng.integers(0, 40, 600)})
    assert "looks like a quantity" in repr(prices.evaluate()) and "target='price'" in repr(prices.evaluate())
    assert codes.evaluate().advice == ()
    assert prices.evaluate(target="price").r2 > 0.8


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda index: index.classify([]), "no labels. Use `predict"),
        (lambda index: index.predict([], target="town"), "holds no numbers"),
        (lambda index: index.predict([], voters="top"), "whole number"),
        (lambda index: index.evaluate(positive="x"), "positive.* no effect on numbers"),
        (lambda index: index.evaluate(split_by="town"), "no numbers or dates"),
        (lambda index: index.evaluate(split_by="a", group="town"), "split_by.* no effect"),
        (lambda index: index.evaluate(homes(1, 2), split_by="a"), "split_by.* no effect"),
        (lambda index: index.tune(metric="auc"), "rmse or mae"),
        (lambda index: index.load_defaults({"weights": {"x": 2}}), "other features"),
    ],
)
def test_options_that_cannot_apply_are_refused(lite, call, message):
    index = lite.create_vectors(target="price")
    index.add(homes(0, 10))
    with pytest.raises(minicolumn.ArgumentError, match=message):
        call(index)


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("styles", [twin.COLUMN_STYLES, ["constant"], ["empty"]])
def test_odd_tables_tune_without_a_warning(lite, count, styles, recwarn):
    index, rng = lite.create_vectors(), np.random.default_rng(count)
    table = twin.random_table(rng, styles, count, 0.3)
    index.add(table, targets=np.full(count, 3) if count == 2 else rng.lognormal(0, 9, count))
    assert np.isfinite(index.tune().tuned_score)
    assert len(index.predict(table)) == count
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]
