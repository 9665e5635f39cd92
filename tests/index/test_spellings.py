"""Distinct ids stay distinct and keep their type, and one class stays one however it is spelled."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import minicolumn
import states
from minicolumn.index import cells

ROWS = np.array([[0.0], [1.0], [2.0]])


def stored_labels(index):
    return index.get(range(len(index)))["y"].to_pylist()


@pytest.fixture
def ingest(lite, tmp_path):
    """Ingest one CSV file for each list of labels, and give the index."""
    index = lite.create_vectors(label="y")

    def run(*files, **roles):
        for labels in files:
            path = tmp_path / f"{len(index)}.csv"
            path.write_text("x,y\n" + "".join(f"{len(index) + n},{y}\n" for n, y in enumerate(labels)))
            index.ingest(path, **roles)
        return index

    return run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([["1", "2"], ["1.0", "2.0", "3.0"]], ["1", "2", "1", "2", "3.0"]),
        ([["1.0", "-2.0"], ["1", "-2"]], ["1.0", "-2.0", "1.0", "-2.0"]),
        ([["1", "cat", "1.0"]], ["1", "cat", "1"]),
        ([["True", "FALSE"], ["true", "false", "TRUE"]], ["True", "FALSE", "True", "FALSE", "True"]),
        ([["007", "7"], ["7.0", "007.0", "07"]], ["007", "7", "7", "007.0", "07"]),
        ([["10", "1", "1.50"], ["100", "Cat", "cat"]], ["10", "1", "1.50", "100", "Cat", "cat"]),
    ],
)
def test_a_class_keeps_its_first_spelling(ingest, files, expected):
    assert stored_labels(ingest(*files)) == expected


@pytest.mark.parametrize("files", [[["3.1", "3.10"]], [["3.1"], ["3.10"]], [["250"], ["250.00"]]])
def test_numbers_that_may_be_two_classes_are_refused_unless_they_are_text(ingest, files):
    with pytest.raises(minicolumn.InputError, match=r"two ways.*text='y'"):
        ingest(*files)
    assert stored_labels(ingest(files[-1], text="y")) == [label for labels in files for label in labels]


def test_spellings_agree_across_chunks_that_are_read_side_by_side(ingest):
    with states.segments_of(256):
        assert set(stored_labels(ingest(["1"] * 256 + ["1.0"] * 600))) == {"1"}


def test_more_classes_than_are_listed_do_not_split(ingest):
    index = ingest(range(3000))
    with pytest.raises(minicolumn.InputError, match=r"two ways"):
        ingest(["2999.0"])
    assert len(index) == 3000


def test_links_and_test_rows_may_use_another_spelling(ingest):
    index = ingest(["1", "2"])
    index.link({"1.0": "odd", "2.0": "even"})
    assert index.classify({"x": [0, 1]}, voters=1, level=2).labels.tolist() == ["odd", "even"]
    assert index.evaluate({"x": [0, 1]}, ["1.0", "2.0"], voters=1).accuracy == 1
    index.unlink("1.0")
    assert index.links == {"2": ["even"]}


def test_typed_labels_and_several_labels(lite, tmp_path):
    (tmp_path / "more.csv").write_text("x,y\n5,1.0\n6,3.0\n")
    index = lite.create_vectors(label="y")
    index.add({"x": [1, 2], "y": [1, 2]})
    index.ingest(tmp_path / "more.csv")
    assert index.query({"x": [1, 5, 6]}, k=1).labels[:, 0].tolist() == [1, 1, 3]
    several = lite.create_vectors("several", label="y")
    several.add({"x": [1, 2], "y": [["1", "a", "1.0"], ["1.0"]]})
    assert stored_labels(several) == [["1", "a"], ["1"]]


@pytest.mark.parametrize(
    "batches",
    [
        [np.array([7, 2**63, 2**64 - 1], np.uint64)],
        [np.array([7, 8]), np.array([2**63], np.uint64)],
        [np.array([-7, 8]), np.array([2**64 - 1], np.uint64)],
        [pa.array([-1, 2**64, 2**127], cells.WIDE_INTEGER)],
    ],
)
def test_large_integers_keep_their_type_through_an_export(lite, tmp_path, batches):
    index, copy, ids = lite.create_vectors(), lite.create_vectors("copy"), []
    for batch in batches:
        index.add(ROWS[len(ids) :][: len(batch)], ids=batch)
        ids += map(int, batch.tolist())
    index.export(tmp_path / "rows.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "rows.parquet")["id"].to_pylist() == ids
    copy.ingest(tmp_path / "rows.parquet")
    for each in (index, copy):
        hits = each.query(ROWS, k=1)
        assert hits.ids[:, 0].tolist() == hits.to_arrow()["id"].to_pylist() == ids
        assert each.get(ids)["id"].to_pylist() == ids


def test_nanosecond_times_stay_apart(lite):
    index, times = lite.create_vectors(), pd.to_datetime([100, 200, 300])
    index.add(ROWS, ids=pa.array(times))
    ids = index.query(ROWS, k=1).ids[:, 0]
    assert pd.to_datetime(ids).tolist() == times.tolist()
    for given in (ids, times, times.to_numpy()):
        assert index.get(given)["1"].to_pylist() == [0, 1, 2]


@pytest.mark.parametrize("role", ["id", "label", "keep"])
def test_a_stored_column_cannot_be_ignored_too(lite, role):
    with pytest.raises(minicolumn.ArgumentError, match="cannot be ignored"):
        lite.create_vectors(ignore="c", **{role: "C"}).add({"x": [1], "c": ["a"]})
