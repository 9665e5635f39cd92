"""A target is read as numbers, is no feature, and stays with the index."""

import numpy as np
import pytest

import minicolumn

HOMES = 'area,town,price\n50,Oslo,"$1,200.50"\n60,Rome,NA\n70,Oslo,900\n'


@pytest.fixture
def homes(tmp_path):
    (tmp_path / "homes.csv").write_text(HOMES)
    return tmp_path / "homes.csv"


def test_a_target_is_read_as_numbers_and_comes_back_with_hits(db, homes):
    index = db.create_vectors(target="Price")
    index.ingest(homes)
    index.add({"area": [80], "town": ["Rome"]}, targets=[7])
    assert [(column.name, column.role) for column in index.columns][:3] == [
        ("area", "feature"),
        ("town", "feature"),
        ("price", "target"),
    ]
    assert index.get(range(4))["price"].to_pylist() == [1200.5, None, 900, 7]
    hits = index.query(like=[0, 1], k=1)
    np.testing.assert_equal(hits.targets, [[1200.5], [np.nan]])
    assert hits.to_arrow()["target"].to_pylist() == [1200.5, None]
    assert (index.info()["target"], index.delete(where="price > 1000", dry_run=True)) == ("price", 1)


def test_arrays_take_their_targets_apart(lite):
    index = lite.create_vectors()
    index.add(np.eye(2), targets=np.array([3, np.nan], np.float32))
    assert index.get([0, 1])["target"].to_pylist() == [3, None]
    with pytest.raises(minicolumn.InputError, match=r"'big'.*Give a number"):
        index.add(np.eye(2), targets=["1", "big"])
    assert len(index) == 2


@pytest.mark.parametrize(
    "asked, roles",
    [
        ({}, "feature feature target"),
        ({"label": "town"}, "feature label kept"),
        ({"keep": "price"}, "feature feature kept"),
    ],
)
def test_an_export_hands_the_target_down_unless_it_is_overruled(lite, homes, tmp_path, asked, roles):
    index, again = lite.create_vectors("first"), lite.create_vectors("again")
    index.ingest(homes, target="last")
    index.export(tmp_path / "homes.parquet")
    again.ingest(tmp_path / "homes.parquet", **asked)
    assert [column.role for column in again.columns] == roles.split()
    assert again.get(range(3))["price"].to_pylist() == [1200.5, None, 900]


@pytest.mark.parametrize(
    "roles, message",
    [
        ({"target": "town"}, r"'Oslo' is not a number.*use label="),
        ({"target": "price", "label": "town"}, "a label or a target"),
        ({"target": "price", "text": "price"}, "has to hold numbers"),
        ({"target": "price", "ignore": "price"}, "cannot be ignored"),
    ],
)
def test_what_can_be_no_target_is_refused(lite, homes, roles, message):
    index = lite.create_vectors()
    with pytest.raises(minicolumn.Error, match=message):
        index.ingest(homes, **roles)
    assert len(index) == 0


def test_sets_have_no_target(lite):
    with pytest.raises(minicolumn.ArgumentError, match="targets"):
        lite.create_sets().add([[1, 2]], targets=[3])
