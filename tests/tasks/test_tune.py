"""Tuning finds real gains, claims no false ones, and reports what the engine then does."""

import numpy as np
import pytest

import minicolumn
import twin


def hidden_signal(seed, count, noise=8):
    """Two numbers and one text decide the class; the other features are noise."""
    rng = np.random.default_rng(seed)
    a, b, side = rng.normal(size=count), rng.normal(size=count), rng.choice(["left", "right"], count)
    rows = {"a": np.where(rng.random(count) < 0.03, np.nan, a), "b": 1000 * b, "side": side}
    rows |= {f"noise{n}": rng.normal(size=count) for n in range(noise)}
    return rows, np.where((a * b > 0) == (side == "left"), "yes", "no")


def test_a_gain_is_saved_holds_on_new_rows_and_can_be_undone(url):
    (rows, labels), test = hidden_signal(0, 900), hidden_signal(1, 900)
    with minicolumn.connect(url) as db:
        index, steps = db.create_vectors(), []
        index.add(rows, labels=labels)
        plain, untuned = index.defaults(), index.evaluate(*test).accuracy
        dry = index.tune(save=False, progress=steps.append)
        assert (index.defaults(), steps[-1].fraction) == (plain, 1)
        assert dry.plain_accuracy == index.evaluate().accuracy
        index.tune()
    with minicolumn.connect(url) as db:
        index = db.index()
        assert index.defaults() == {
            "radius": dry.radius,
            "voters": dry.voters,
            "vote_by": dry.vote_by,
            "weights": dry.weights,
            "measure": "votes",
            "adjustments": dry.adjustments,
        }
        assert min(dry.weights[n] for n in "ab") > max(dry.weights[f"noise{n}"] for n in range(8))
        tuned = index.evaluate(*test).accuracy
        assert tuned > untuned + 0.15
        assert tuned == pytest.approx(dry.tuned_accuracy, abs=0.05)
        query, spreads = twin.take(test[0], [0]), twin.spreads_of(index)
        ranked = twin.ranking(rows, twin.rows_of(query)[0], spreads, radius=dry.radius, weights=dry.weights)
        assert twin.answers(index.query(query, k=5)) == [ranked[:5]]
        assert index.tune(sample=200, save=False).plain_accuracy < 0.8  # it starts from the plain defaults
        assert index.defaults(reset=True) == plain
        assert index.evaluate(*test).accuracy == untuned


def test_noise_keeps_the_plain_defaults(lite):
    gains, adopted = [], 0
    for seed in range(8):
        rng, index = np.random.default_rng(seed), lite.create_vectors(str(seed))
        index.add(rng.normal(size=(120, 40)), labels=np.arange(120) % 2)
        tuning = index.tune()
        gains.append(tuning.tuned_accuracy - tuning.plain_accuracy)
        adopted += tuning.improved
        assert tuning.improved or (tuning.radius, tuning.voters, set(tuning.weights.values())) == (1, 15, {1})
    assert adopted <= 1
    assert abs(np.mean(gains)) < 0.05


@pytest.mark.parametrize("measure", ["votes", "l1", "l2"])
def test_tuning_keeps_to_a_measure_and_to_a_plain_vote(lite, measure):
    index, test = lite.create_vectors(), hidden_signal(1, 300, noise=3)
    index.add(*hidden_signal(0, 300, noise=3))
    untuned, tuning = index.evaluate(*test).accuracy, index.tune(measure=measure, adjust=False)
    assert (tuning.measure, tuning.adjustments) == (measure, [])
    assert index.evaluate(*test).accuracy > untuned + 0.1
    explicit = index.classify(test[0], voters=tuning.voters, vote_by=tuning.vote_by)
    assert index.classify(test[0]).to_arrow() == explicit.to_arrow()


def test_groups_keep_a_giveaway_feature_from_flattering(lite):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(60), 10)
    labels = subjects % 2
    rows = {
        "subject": subjects,
        "device": np.char.add("d", subjects.astype(str)),
        "signal": labels + rng.normal(0, 0.5, 600),
    }
    index = lite.create_vectors(keep="subject")
    index.add(rows | {f"noise{n}": rng.normal(size=600) for n in range(8)}, labels=labels)
    flattered, honest = index.tune(), index.tune(group="subject")
    assert honest.weights["signal"] == max(honest.weights.values())
    assert honest.tuned_accuracy < 0.9 < flattered.tuned_accuracy
    assert honest.protocol == "9 folds of groups by subject (60 groups)"


def test_a_wide_table_is_cut_down_to_its_telling_features(lite):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(150, 2000)), np.arange(150) % 3
    rows[:, 1500:1505] += 3 * labels[:, None]
    index = lite.create_vectors()
    index.add(rows, labels=labels)
    tuning = index.tune()
    weights = np.array(list(tuning.weights.values()))
    assert tuning.tuned_accuracy > 0.9
    assert weights[1500:1505].min() > 0
    assert np.count_nonzero(weights) <= 3 * 512


def test_features_stay_on_where_crowds_would_tie(lite):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 1500)
    index = lite.create_vectors()
    index.add(np.column_stack([labels ^ (rng.random(1500) < 0.1), rng.normal(size=(1500, 6))]), labels=labels)
    index.tune()
    assert index.query(like=0, k=50).distances[0, -1] > 0


@pytest.mark.parametrize("count", [2, 7, 40])
@pytest.mark.parametrize("styles", [twin.COLUMN_STYLES, ["constant"], ["empty"], ["wild"]])
def test_odd_tables_tune_without_a_warning(lite, count, styles, recwarn):
    index = lite.create_vectors(keep="g")
    table = twin.random_table(np.random.default_rng(count), styles, count, 0.3)
    index.add(table | {"g": np.arange(count) % 2}, labels=[[n % 5, 7 + n] for n in range(count)])
    for group in (None, "g"):
        assert index.tune(group=group, save=False).plain_accuracy == index.evaluate(group=group).accuracy
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]


def test_tuning_needs_labelled_rows(lite):
    index = lite.create_vectors()
    with pytest.raises(minicolumn.ArgumentError, match="at least two"):
        index.tune()
    index.add([[1.0], [2.0]])
    with pytest.raises(minicolumn.ArgumentError, match="label="):
        index.tune()
