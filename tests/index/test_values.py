"""Ids, labels and conditions in the types that users have them in."""

import datetime
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import minicolumn
from minicolumn.index import cells

ROWS = np.array([[0.0], [1.0], [2.0]])
DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03"])


@pytest.fixture
def index(lite):
    return lite.create_vectors()


@pytest.mark.parametrize(
    "ids",
    [
        [b"a", b"b", b"c"],
        [uuid.UUID(int=n) for n in range(3)],
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_numpy().astype("datetime64[ns]"),
        DAYS.to_numpy().astype("datetime64[D]"),
        pd.Categorical([3, 4, 5]),
        pd.array([1, 2, 2**60 + 1], dtype="Int64"),
        np.array([2**63 + 1, 5, 7], np.uint64),
    ],
)
def test_a_row_is_found_by_the_id_that_it_came_with(index, ids):
    index.add(ROWS, ids=ids)
    assert index.get(ids)["1"].to_pylist() == [0, 1, 2]
    assert index.delete(ids[0]) == index.delete(where={"id": ids[1]}) == 1
    assert index.query(ROWS[2], k=3, radius=100).found == [1]


def test_a_moment_is_one_id_in_every_unit(index):
    moments = pd.to_datetime(["2020-01-10 00:00:00.0", "2020-01-10 00:00:10.5", "2020-01-10 00:00:10.05"])
    for unit in ("ms", "us", "ns"):
        index.add(ROWS, ids=moments.as_unit(unit))
    assert len(index) == 3
    assert index.get(datetime.datetime(2020, 1, 10))["id"].to_pylist() == ["2020-01-10 00:00:00"]


def test_unsigned_hashes_stay_integers(index, lite, tmp_path):
    hashes = np.array([2**64 - 1, 2**63 + 1, 5], np.uint64)
    index.add(ROWS, labels=hashes, ids=hashes)
    index.export(tmp_path / "rows.parquet")
    copy = lite.create_vectors("copy")
    copy.ingest(tmp_path / "rows.parquet")
    for hits in (index.query(ROWS, k=1), copy.query(ROWS, k=1)):
        assert hits.ids[:, 0].tolist() == hits.labels[:, 0].tolist() == hashes.tolist()


def test_one_float_is_spelled_like_a_column_of_them():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=3000) * 10.0 ** rng.integers(-8, 20, 3000)
    numbers = np.concatenate([numbers, numbers.round(2), [0.0, -0.0, 1e-4]])
    assert list(map(cells.text_of, numbers)) == cells.to_text(pa.array(numbers), "")[0].to_pylist()


@pytest.mark.parametrize("ids", [pd.DataFrame({0: [1, 2]}), {0: 1}, np.array([True, False, True])])
def test_what_is_no_list_of_ids_deletes_nothing(index, ids):
    index.add(ROWS)
    with pytest.raises(minicolumn.ArgumentError):
        index.delete(ids)
    assert index.delete(b"\x01\x02") == 0
    assert len(index) == 3


def test_a_missing_id_is_not_the_word_for_it(index):
    index.add(ROWS, ids=["None", "nan", "?"])
    assert index.delete([None, np.nan, pd.NA, "\ud800"]) == 0


@pytest.mark.parametrize(
    "labels", [iter([3, 4, 5]), pd.DataFrame({"y": [3, 4, 5]}), pd.Categorical([3, 4, 5])]
)
def test_labels_in_other_containers(index, labels):
    index.add(ROWS, labels=labels)
    assert index.query(ROWS, k=1).labels[:, 0].tolist() == [3, 4, 5]


def test_labels_without_an_order_are_refused(index):
    with pytest.raises(minicolumn.InputError, match="order"):
        index.add(ROWS, labels={"a", "b", "c"})


def test_an_empty_list_is_no_rows(index):
    for _ in range(2):
        assert index.add([]) == len(index.query([])) == 0
        index.add(ROWS, labels=["a", "b", "c"])
    assert len(index.classify([]).labels) == 0


@pytest.fixture
def dated(lite):
    index = lite.create_vectors(keep=["day", "count", "code"])
    codes = ["5", "20200101-07", "2020-01-01T01:00+01:00"]
    index.add(pd.DataFrame({"x": [1, 2, 3], "day": DAYS, "count": [5, 50, 500], "code": codes}))
    return index


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("day = 2020-01-01", 1),
        ("day != 2020-01-01", 2),
        ({"day": DAYS[:2]}, 2),
        ("code = 2020-01-01", 1),
        ("code < 2021-01-01", 1),
        ("day > 2020-01-01 & x > 2", 1),
        ([("count", ">", -np.inf), ("x", "<", np.inf)], 3),
        pytest.param(" and ".join(["x > 1"] * 1200), 2, id="many"),
    ],
)
def test_conditions_on_dates_and_bounds(dated, where, count):
    assert dated.delete(where=where, all=True) == count


@pytest.mark.parametrize(
    "where",
    [
        "count < many",
        "code != 5 | x > 2",
        {"x": pd.NA},
        {"x": pd.DataFrame({1: [2]})},
        [("x", "<", np.array([1, 2]))],
        np.array([True, False, True]),
    ],
)
def test_unclear_conditions_are_refused(dated, where):
    for call in (lambda: dated.delete(where=where, all=True), lambda: dated.query(like=0, where=where)):
        with pytest.raises(minicolumn.Error):
            call()
    assert len(dated) == 3


def test_the_cache_does_not_keep_long_lists(dated):
    def ask(first):
        dated.query(like=0, where={"id": range(first, first + 2000)})

    ask(0)
    tracemalloc.start()
    for first in range(60):
        ask(first)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 4_000_000  # all the lists take 7 MB


@pytest.mark.parametrize("column", [[1.5, None, 3.0], ["a", None, "b"]])
def test_a_csv_of_one_column_keeps_its_empty_rows(index, tmp_path, column):
    index.add({"x": column})
    index.export(tmp_path / "rows.csv")
    read = pd.read_csv(tmp_path / "rows.csv")["x"]
    assert read.isna().tolist() == [False, True, False]
    assert read.dropna().tolist() == column[::2]


@pytest.mark.parametrize("name", ["labels", "masks", "page", "texts", "search", "numbering", "distinct"])
def test_no_name_of_a_column_is_taken_for_a_part_of_a_segment(lite, name):
    index = lite.create_vectors(label=name)
    index.add({"x": [1, 1, 5], name: ["a", "b", "b"]})
    assert index.classify([[1]]).labels.tolist() == ["b"]
    assert index.query([[1]], k=2).labels.tolist() == [["a", "b"]]
