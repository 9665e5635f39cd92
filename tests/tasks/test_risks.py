"""Probabilities equal the twin's, and the figures that judge them equal scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

import estimate_twin
import minicolumn
import twin
from minicolumn.tasks.evaluating import metrics as own_metrics


def loans(seed, count):
    """One in seven goes bad. The log odds are a sum of two effects, and four features are noise."""
    rng = np.random.default_rng(seed)
    debt, job = rng.normal(size=count), rng.choice(["none", "part", "full"], count)
    chances = 1 / (1 + np.exp(2.8 - 1.2 * debt - 1.3 * (job == "none")))
    rows = {"debt": debt, "job": job} | {f"noise{n}": rng.normal(size=count) for n in range(4)}
    return rows, np.where(rng.random(count) < chances, "bad", "good")


@pytest.fixture
def lender(lite):
    index = lite.create_vectors()
    index.add(*loans(0, 400))
    return index


def test_probabilities_equal_the_twin_and_leave_the_classes_alone(db):
    rng, styles = np.random.default_rng(0), ["small", "tenths", "text"]
    stored, queries = twin.random_table(rng, styles, 100, 0.1), twin.random_table(rng, styles, 15, 0.1)
    queries = {name: [*cells, None] for name, cells in queries.items()}
    index, labels = db.create_vectors(), rng.choice([0, 1, 2], 100).tolist()
    index.add(stored, labels=labels)
    index.link({0: "low", 1: "low"})
    spreads = twin.spreads_of(index)

    def chance(query, voters=30, vote_by=None):
        if not (ranked := twin.ranking(stored, query, spreads)):
            return labels.count(1) / 100
        if vote_by:
            return estimate_twin.support(estimate_twin.shares(ranked, voters, vote_by), labels)[1]
        return estimate_twin.refined(ranked, labels, stored, query, spreads, voters)[1]

    for options in [{"vote_by": "rank"}, {"voters": 4}, {}]:
        wanted = [chance(query, **options) for query in twin.rows_of(queries)]
        plain, asked = index.classify(queries, **options), index.classify(queries, positive="1", **options)
        np.testing.assert_allclose(
            [plain.probability(1), asked.to_arrow()["probability"]], [wanted] * 2, atol=1e-5
        )
        assert asked.to_arrow().drop_columns("probability") == plain.to_arrow()
    np.testing.assert_allclose(sum(plain.probability(label) for label in plain.classes), 1)
    np.testing.assert_allclose(plain.levels[1].probability("low"), 1 - plain.probability(2), atol=1e-12)


def test_a_late_probability_keeps_to_the_condition_of_its_call(lender):
    rows = loans(1, 9)[0]
    answer = lender.classify(rows, where={"job": iter(["none"])})
    wanted = lender.classify(rows, where="job = 'none'", positive="bad").probability("bad")
    assert (answer.probability("bad") == wanted).all()


def test_outcomes_that_come_later_do_not_leak_into_a_probability(lender):
    rows, labels = loans(1, 200)
    before, answer, other = (
        lender.classify(rows).probability("bad"),
        lender.classify(rows),
        lender.classify(rows),
    )
    lender.add(rows, labels=labels)
    assert np.abs(answer.probability("bad") - before).mean() < 0.02  # the spreads have moved a little
    leaked = lender.classify(rows).probability("bad")
    assert (
        metrics.roc_auc_score(labels == "bad", leaked)
        > metrics.roc_auc_score(labels == "bad", answer.probability("bad")) + 0.1
    )
    lender.defaults(radius=2)
    with pytest.raises(minicolumn.ArgumentError, match=r"has changed.*positive="):
        other.probability("bad")


@pytest.mark.parametrize("threshold", [0.01, 0.2, 1])
def test_a_threshold_decides_the_answer(lender, threshold):
    rows, labels = loans(1, 200)
    answer = lender.classify(rows, positive="bad", threshold=threshold)
    chances = answer.probability("bad")
    assert answer.labels.tolist() == np.where(chances >= threshold, "bad", "good").tolist()
    np.testing.assert_allclose(answer.confidence, np.where(chances >= threshold, chances, 1 - chances))
    assert lender.evaluate(rows, labels, positive="bad", threshold=threshold).accuracy == np.mean(
        answer.labels == labels
    )


def test_the_figures_equal_scikit_learns(lender, tmp_path):
    rows, labels = loans(1, 500)
    result, chances = (
        lender.evaluate(rows, labels, voters=9),
        lender.classify(rows, voters=9).probability("bad").round(12),
    )
    is_bad, bands = labels == "bad", result.risk_table().to_pandas()
    assert (result.positive, result.summary()["auc"]) == (
        "bad",
        pytest.approx(metrics.roc_auc_score(is_bad, chances)),
    )
    assert result.average_precision == pytest.approx(metrics.average_precision_score(is_bad, chances))
    for band, upper in zip(bands.itertuples(), [2, *bands["threshold"]], strict=False):
        flagged = chances >= band.threshold
        inside = flagged & (chances < upper)
        wanted = (
            inside.sum(),
            chances[inside].mean(),
            is_bad[inside].mean(),
            is_bad[flagged].mean(),
            flagged[is_bad].mean(),
        )
        assert band[2:] == pytest.approx(wanted)
    assert bands["rows"].sum() == 500
    result.plot(tmp_path / "risks.svg")
    assert f"AUC {result.auc:.3f}" in (tmp_path / "risks.svg").read_text()
    assert lender.evaluate(twin.take(rows, np.flatnonzero(is_bad)), labels[is_bad]).auc is None


def test_the_terms_of_a_metric_give_its_value_and_its_standard_error():
    def terms(seed):
        rng = np.random.default_rng(seed)
        truth, noise = rng.random(400) < 0.2, rng.normal(size=400)
        guess = truth + noise > 0.5
        found = (
            own_metrics.auc(truth, truth + noise),
            own_metrics.balanced_accuracy(1 * truth, 1.0 * (guess == truth)),
        )
        return np.array([*found, own_metrics.rmse(noise)]), truth, noise, guess

    first, truth, noise, guess = terms(0)
    wanted = metrics.roc_auc_score(truth, truth + noise), metrics.balanced_accuracy_score(truth, guess)
    assert first.mean(axis=1) == pytest.approx([*wanted, np.sqrt(np.mean(noise**2))])
    scatter = np.std([terms(seed)[0].mean(axis=1) for seed in range(300)], axis=0)
    assert [own_metrics.standard_error(each, None) for each in first] == pytest.approx(scatter, rel=0.2)


def test_a_rare_event_is_tuned_by_auc_and_comes_out_calibrated(lite):
    index, test = lite.create_vectors(), loans(1, 2000)
    index.add(*loans(0, 1200))
    plain, tuning = index.evaluate(*test), index.tune(sample=1200)
    tuned = index.evaluate(*test)
    assert (tuning.metric, tuning.adjustments) == ("auc", ["curves", "blend"])
    assert plain.auc + 0.005 < tuned.auc == pytest.approx(tuning.tuned_score, abs=0.05)
    bands = tuned.risk_table().to_pandas()
    assert (bands["probability"] - bands["observed"]).abs().mean() < 0.04
    chances = index.classify(test[0]).probability("bad")
    assert index.tune(metric="balanced").improved
    assert index.evaluate(*test).recall.mean() > tuned.recall.mean() + 0.08
    assert index.classify(test[0]).probability("bad").mean() == pytest.approx(chances.mean(), abs=0.02)


def test_a_blend_equals_the_twin_and_follows_the_rows(lender):
    (stored, labels), queries = loans(0, 400), loans(1, 12)[0]
    curve = {"feature": "debt", "knots": [-1, 2], "effects": [[0, 1, 0], [2, 0, 1]], "missing": None}
    blend = {"classes": ["bad", "good", "gone"], "offsets": [0.1, 0.4, 5], "strengths": [0.5, 0.2, 0.3, 0.7]}
    saved = {"voters": 20, "curves": [curve], "blend": blend}
    plain = lender.classify(queries).to_arrow()
    lender.load_defaults(saved)
    assert lender.classify(queries, voters=15).to_arrow() == plain
    lender.add(twin.take(queries, [0]), labels=["fraud"])
    stored, labels = {name: [*cells, queries[name][0]] for name, cells in stored.items()}, [*labels, "fraud"]
    lender.link({"bad": "loss", "fraud": "loss"})
    for where, possible in [(None, {"bad", "good", "fraud"}), ("label != 'bad'", {"good", "fraud"})]:
        answer, allowed = lender.classify(queries, where=where), [label in possible for label in labels]
        for number, query in enumerate(twin.rows_of(queries)):
            ranked = twin.ranking(stored, query, twin.spreads_of(lender), allowed)
            wanted = {
                k: v for k, v in estimate_twin.blended(ranked, labels, query, saved, possible).items() if v
            }
            assert answer.histogram(number) == pytest.approx(wanted)
            assert answer.levels[1].probability("loss")[number] == pytest.approx(1 - wanted["good"])
    explanation = lender.explain(twin.take(queries, [5]))
    (winner, top), (second, score) = list(explanation.classes.histogram(0).items())[:2]
    evidence, effects = explanation.evidence(0).to_pydict(), estimate_twin.effect(curve, queries["debt"][5])
    assert (evidence["label"], evidence["against"], evidence["feature"]) == (
        [winner] * 2,
        [second] * 2,
        [None, "debt"],
    )
    assert sum(evidence["log_odds"]) == pytest.approx(np.log(top / score))
    assert evidence["log_odds"][1] == pytest.approx(
        (effects[0] - effects[1]) * (1 if winner == "bad" else -1)
    )


def test_a_split_in_time_keeps_a_day_from_giving_itself_away(lite):
    rng, days = np.random.default_rng(0), np.repeat(np.arange(80), 8)
    index = lite.create_vectors(keep="day")
    index.add(
        {"day": days, "weather": rng.normal(size=80)[days], "tide": rng.normal(size=80)[days]},
        labels=rng.permutation(80)[days] % 2,
    )
    honest, tuning = index.evaluate(split_by="day"), index.tune(split_by="day", metric="auc", save=False)
    assert honest.auc < 0.75 < 0.85 < index.evaluate().auc
    assert (honest.rows, tuning.plain_score) == (160, pytest.approx(honest.auc))
    assert tuning.tuned_score < 0.8


def test_sets_have_probabilities_too(lite):
    index = lite.create_sets()
    index.add([["a", "b"], ["a"], ["c"], ["a", "c"]], labels=[True, True, False, False])
    shares = np.arange(1, 4) ** -0.5
    answer = index.classify([["a"], ["z"]], positive="True", threshold=0.9)
    assert answer.probability(True) == pytest.approx([1 - shares[1:].mean() / shares.sum(), 0.5])
    assert answer.labels.tolist() == [False, None]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"threshold": 0.5}, "needs a class"),
        ({"positive": "late"}, "only 'bad', 'good'"),
        ({"positive": "bad", "threshold": 30}, "at most 1"),
    ],
)
def test_bad_options_are_named(lender, options, message):
    with pytest.raises(minicolumn.Error, match=message):
        lender.classify(loans(1, 2)[0], **options)
