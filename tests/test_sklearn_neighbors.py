"""MinicolumnNeighbors against the classes that it stands in for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from minicolumn.sklearn import MinicolumnNeighbors

STORED, ASKED = np.split(make_blobs(900, 4, cluster_std=[0.3, 1, 2], random_state=0)[0], [600])


def assert_same_graph(ours, theirs):
    assert type(ours) is type(theirs)
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_allclose(ours.toarray(), theirs.toarray())


def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(MinicolumnNeighbors(), on_skip=None)


@pytest.mark.parametrize("asked", [ASKED, None], ids=["given", "stored"])
@pytest.mark.parametrize("options", [{}, {"p": 1, "n_neighbors": 40}, {"metric": "manhattan", "radius": 60}])
def test_it_finds_what_nearest_neighbors_finds(options, asked):
    ours, theirs = (kind(**options).fit(STORED) for kind in (MinicolumnNeighbors, NearestNeighbors))
    for found, expected in zip(ours.kneighbors(asked), theirs.kneighbors(asked), strict=True):
        np.testing.assert_allclose(found, expected)
    within = ours.radius_neighbors(asked), theirs.radius_neighbors(asked, sort_results=True)
    for found, expected in zip(*within, strict=True):
        assert list(map(len, found)) == list(map(len, expected))
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected))
    for mode in ("connectivity", "distance"):
        assert_same_graph(*(each.kneighbors_graph(asked, 3, mode) for each in (ours, theirs)))
        assert_same_graph(*(each.radius_neighbors_graph(asked, 1.5, mode) for each in (ours, theirs)))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_it_transforms_as_the_transformers_do(mode):
    assert_same_graph(
        MinicolumnNeighbors(mode=mode).fit_transform(STORED),
        KNeighborsTransformer(mode=mode).fit_transform(STORED),
    )
    assert_same_graph(
        MinicolumnNeighbors(None, mode=mode).fit(STORED).transform(ASKED),
        RadiusNeighborsTransformer(mode=mode).fit(STORED).transform(ASKED),
    )


def test_dbscan_finds_the_same_clusters():
    piped = make_pipeline(MinicolumnNeighbors(None, radius=1.2), DBSCAN(1.2, metric="precomputed"))
    np.testing.assert_array_equal(piped.fit_predict(STORED), DBSCAN(1.2).fit_predict(STORED))


def test_identical_rows_find_each_other_and_the_radius_itself_counts():
    fitted = MinicolumnNeighbors(2).fit([[0]] * 4 + [[3]])
    assert fitted.kneighbors(return_distance=False).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert fitted.radius_neighbors(radius=3, return_distance=False)[3].tolist() == [0, 1, 2, 4]
    assert fitted.radius_neighbors([[9]], return_distance=False)[0].tolist() == []


def test_frames_may_hold_text_and_missing_cells():
    frame = pd.DataFrame({"size": [1, 2, np.nan, 40], "colour": ["red", "blue", "red", None]})
    fitted = pickle.loads(pickle.dumps(MinicolumnNeighbors(3, p=1, weights={"colour": 5}).fit(frame)))
    distances, rows = fitted.kneighbors(frame[:1])
    assert (distances.tolist(), rows.tolist()) == ([[0, 1, 6]], [[0, 2, 1]])
    assert fitted.radius_neighbors(frame[::-1], 1)[1][3].tolist() == [0, 2]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"metric": "cosine"}, "normalise"),
        ({"p": 3}, "p 1 or 2"),
        ({"mode": "x"}, "mode"),
        ({}, "only 2 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        MinicolumnNeighbors(**options).fit(STORED[:3]).kneighbors()
