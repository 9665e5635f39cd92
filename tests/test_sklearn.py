"""The scikit-learn classifier."""

import copy
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import minicolumn
from minicolumn.sklearn import MinicolumnClassifier, MinicolumnRegressor, SecretAddress


@pytest.fixture
def penguins():
    table = pd.read_csv(Path(__file__).parents[1] / "docs" / "penguins.csv")
    return table.drop(columns="species").rename(columns={"year": "Label"}), table["species"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    results = check_estimator(MinicolumnClassifier())
    assert sum(result["status"] == "passed" for result in results) > 40
    check_dataframe_column_names_consistency("MinicolumnClassifier", MinicolumnClassifier())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks_of_the_regressor():
    assert sum(result["status"] == "passed" for result in check_estimator(MinicolumnRegressor())) > 40
    check_dataframe_column_names_consistency("MinicolumnRegressor", MinicolumnRegressor())


def test_a_tuned_regressor_survives_a_pickle_and_answers_every_row():
    rows = np.random.default_rng(0).normal(size=(400, 4))
    amounts = np.sin(3 * rows[:, 0]) + rows[:, 1]
    plain, tuned = (MinicolumnRegressor(tune=tune).fit(rows[:300], amounts[:300]) for tune in (False, True))
    assert tuned.score(rows[300:], amounts[300:]) > plain.score(rows[300:], amounts[300:]) + 0.1
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(tuned)).predict_interval(rows), tuned.predict_interval(rows)
    )
    far, empty = plain.partial_fit(rows[300:], amounts[300:]).predict([[99] * 4, [np.nan] * 4])
    assert np.isfinite(far) and empty == pytest.approx(amounts.mean())


def test_a_grid_search_over_a_pipeline_in_two_processes():
    rows, labels = load_wine(return_X_y=True)
    pipeline = make_pipeline(PCA(8), MinicolumnClassifier())
    grid = {"minicolumnclassifier__radius": [0.5, 2], "minicolumnclassifier__voters": [1, "top"]}
    one, two = (GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs, error_score="raise") for jobs in (1, 2))
    scores = [search.fit(rows, labels).cv_results_["mean_test_score"].tolist() for search in (one, two)]
    assert scores[0] == scores[1]
    assert two.best_score_ > 0.85


@pytest.mark.parametrize("form", [lambda rows: rows, lambda rows: rows.to_numpy()], ids=["frame", "objects"])
def test_text_and_missing_cells_need_no_preparing_and_survive_a_pickle(penguins, lite, form):
    rows, labels = form(penguins[0]), penguins[1]
    model = MinicolumnClassifier(voters=4).fit(rows[::2], labels[::2])
    index = lite.create_vectors(label="species")
    index.add(rows[::2], labels=labels[::2])
    for fitted in (model, pickle.loads(pickle.dumps(model))):
        assert fitted.predict(rows).tolist() == index.classify(rows, voters=4).labels.tolist()
        np.testing.assert_allclose(fitted.predict_proba(rows), index.classify(rows, voters=4).scores)
        distances, neighbours = fitted.kneighbors(rows, 3)
        assert (distances == index.query(rows, 3).distances).all()
        assert (neighbours == index.query(rows, 3).rows).all()


def test_partial_fits_equal_one_fit_though_classes_come_late(penguins):
    rows, labels = penguins
    whole, parts = MinicolumnClassifier().fit(rows, labels), MinicolumnClassifier()
    for first in range(0, len(rows), 100):
        parts = pickle.loads(pickle.dumps(parts)).partial_fit(rows[first:][:100], labels[first:][:100])
    assert (parts.predict_proba(rows) == whole.predict_proba(rows)).all()
    assert parts.class_count_.tolist() == [152, 68, 124]


@pytest.mark.parametrize(
    "labels", [["NA", "007"], [True, False], [-1.0, 3.0], [2**40, -1], [" a", "a"], ["", "b"]]
)
def test_labels_come_back_as_they_went_in(labels):
    predicted = MinicolumnClassifier().fit([[0], [9]], labels).predict([[0], [9]])
    assert (predicted.tolist(), predicted.dtype) == (labels, np.array(labels).dtype)


def test_every_row_gets_a_class_and_ties_do_not_go_by_name():
    for near, far in ("ab", "ba"):
        model = MinicolumnClassifier(voters=1).fit([[0], [2], [-50]], [far, near, near])
        assert model.predict([[1], [1e6], [np.nan]]).tolist() == [near] * 3
        np.testing.assert_allclose(sorted(model.predict_proba([[np.nan]])[0]), [1 / 3, 2 / 3])


def test_stored_rows_are_not_their_own_neighbours():
    model = MinicolumnClassifier(within=5).fit([[0], [0], [0], [4], [50]], [0, 1, 0, 1, 0])
    assert model.kneighbors(n_neighbors=1, return_distance=False).ravel().tolist() == [1, 0, 0, 0, -1]


def test_weights_go_by_position_or_by_name():
    rows = pd.DataFrame({"a": [0, 9], "b": [0, 9]})
    for weights, label in [([0, 1], 1), ({0: 0}, 1), ({"b": 0}, 0), (np.array([2, 1]), 0)]:
        model = MinicolumnClassifier(weights=weights).fit(rows, [0, 1])
        assert model.predict(pd.DataFrame({"a": [0], "b": [9]})).tolist() == [label]
    with pytest.raises(minicolumn.ArgumentError, match="each of the 2 features"):
        MinicolumnClassifier(weights=[1]).fit(rows, [0, 1]).predict(rows)


def test_tuning_helps_and_survives_a_pickle():
    rows = np.random.default_rng(0).normal(size=(1000, 10))
    labels = rows[:, 0] * rows[:, 1] > 0
    plain, tuned = (MinicolumnClassifier(tune=tune).fit(rows[:500], labels[:500]) for tune in (False, True))
    assert tuned.score(rows[500:], labels[500:]) > plain.score(rows[500:], labels[500:]) + 0.1
    assert (pickle.loads(pickle.dumps(tuned)).predict_proba(rows) == tuned.predict_proba(rows)).all()


def test_a_database_keeps_the_rows_and_no_fit_touches_anothers_index(url, penguins, monkeypatch):
    rows, labels = penguins
    model = MinicolumnClassifier(database=url, index="birds").fit(rows[:200], labels[:200]).fit(rows, labels)
    with pytest.raises(minicolumn.ExistsError):
        clone(model).fit(rows[:9], labels[:9])
    unnamed = [MinicolumnClassifier(database=url).fit(rows[:count], labels[:count]) for count in (5, 6)]
    with minicolumn.connect(url) as db:
        assert [record["rows"] for record in db.info()] == [344, 5, 6]
        assert db["birds"].classify(rows).labels.tolist() == model.predict(rows).tolist()
        assert len(db[unnamed[1].index_.name]) == 6
    monkeypatch.setenv("PGPASSWORD", sa.make_url(url).password if "://" in url else "")
    assert len(saved := pickle.dumps(model)) < 2000
    assert (pickle.loads(saved).predict(rows) == model.predict(rows)).all()


def test_a_password_is_neither_shown_nor_saved(postgres):
    address = postgres.new_database()
    model, password = (
        MinicolumnClassifier(database=address).fit([[0], [1]], [0, 1]),
        sa.make_url(address).password,
    )
    assert password not in repr(model)
    assert password.encode() not in pickle.dumps(model)


def test_a_frame_with_numbered_columns_may_hold_dates_and_text():
    rows = pd.DataFrame({0: pd.date_range("2020", periods=4), 1: [*"aabb"], 2: [1.0, 2, 8, 9]})
    assert MinicolumnClassifier().fit(rows, [0, 0, 1, 1]).predict(rows).tolist() == [0, 0, 1, 1]


def test_no_container_shows_or_saves_the_password_but_workers_get_it(postgres):
    address, (rows, labels) = postgres.new_database(), load_wine(return_X_y=True)
    model = MinicolumnClassifier().set_params(database=address)
    assert clone(model).database == copy.deepcopy(model).database == address
    pipeline = make_pipeline(PCA(2), model)
    grid = [{"minicolumnclassifier": [model]}, {"minicolumnclassifier__database": [SecretAddress(address)]}]
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise")
    fitted = clone(search).fit(rows, labels)
    assert fitted.score(rows, labels) > 0.6
    for shown in (model, MinicolumnClassifier(database=Path(address)), pipeline, search, fitted):
        joblib.dump(shown, saved := io.BytesIO())
        texts = [repr(shown), estimator_html_repr(shown), pickle.dumps(shown), saved.getvalue(), vars(shown)]
        assert postgres.password not in str(texts)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_of_release_0_1_0_opens():
    """It holds MinicolumnClassifier(voters=1, weights={"x": 2}) fitted on these rows, and an unfitted one."""
    fitted, unfitted = pickle.loads((Path(__file__).parent / "classifiers_0_1_0.pickle").read_bytes())
    rows = pd.DataFrame({"x": [0.0, 1, 8, 9], "colour": ["red", "red", "blue", None]})
    assert fitted.predict(rows).tolist() == ["a", "a", "b", "c"]
    assert fitted.partial_fit(rows[:1], ["a"]).class_count_.tolist() == [3, 1, 1]
    assert unfitted.database == "postgresql://ada:s3cret@/db" and "s3cret" not in repr(unfitted)
