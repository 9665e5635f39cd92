"""Roles, the matching of columns, and values coming back as they went in."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minicolumn
from states import rows_of

TABLE = {
    "key": [10, 20, 30],
    "x": [1.5, None, 3.0],
    "colour": ["red", "blue", None],
    "kind": ["007", "NA", "b"],
}


@pytest.fixture
def file(tmp_path):
    def written(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text.replace(" ", "\n") + "\n")
        return path

    return written


@pytest.fixture
def index(lite, file):
    index = lite.create_vectors(label="kind")
    index.ingest(file("a,b,kind 1,2,p 5,9,q"))
    return index


@pytest.mark.parametrize(
    "form", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda t: pa.table(t).to_pylist()]
)
def test_every_kind_of_table(db, form):
    index = db.create_vectors(id="key", label="kind")
    assert index.add(form(TABLE)) == 3
    assert index.get([10, 20, 30]).to_pydict() == TABLE
    hits = index.query(form(TABLE), k=1)
    assert (hits.ids.ravel().tolist(), hits.labels.ravel().tolist()) == (TABLE["key"], TABLE["kind"])


@pytest.mark.parametrize(
    "values",
    [[-1, 2**62 + 1], np.array([3, 4], np.uint8), ["007", "7"], ["NA", "None"], [0.1, 2.0], [True, False]],
)
def test_labels_and_ids_come_back_as_they_went_in(db, values):
    index, expected = db.create_vectors(), np.asarray(values).tolist()
    index.add(np.eye(2), labels=values, ids=values)
    hits = index.query(np.eye(2), k=1)
    for found in (hits.ids.ravel(), hits.labels.ravel(), index.classify(np.eye(2), voters=1).labels):
        assert repr(found.tolist()) == repr(expected)
    assert index.get(values)["id"].to_pylist() == expected


def test_one_from_an_array_is_one_from_a_file(lite, file):
    index = lite.create_vectors(id="id", label="label")
    index.add({"x": [1.0, 2.0]}, labels=np.array([1, 2]), ids=np.array([1, 2]))
    index.ingest(file("id,x,label 1,7,2 01,8,1"))
    assert len(index) == 3 and index.get(1)["x"].to_pylist() == [7]
    assert index.query([[7.0], [8.0]], k=1).ids.tolist() == [[1], ["01"]]
    assert index.delete(where={"label": 2}) == 2


def test_roles_are_remembered_and_kept_columns_come_back(db, file):
    db.open_or_create().ingest(
        file("id,x,zip,note,junk,kind a,1,10115,hello,?,p"),
        id="ID",
        label="last",
        keep="note",
        ignore=5,
        text="zip",
    )
    index = db.index()
    index.ingest(file("id,x,zip,note,kind b,2,10117,0042,q"))
    described = [column.kind or column.role for column in index.columns]
    assert described == ["id", "number", "text", "kept", "ignored", "label"]
    hits = index.query(file("zip,x,note,more 10117,2,hello,1"), k=1)
    assert (hits.votes.tolist(), hits.kept["note"].tolist()) == ([[2]], [["0042"]])


@pytest.mark.parametrize("text", ["kind,b,a r,4,3", "A,B,Kind 3,4,r", "3,4,r"])
def test_later_files_match_by_name_case_or_position(index, file, text):
    index.ingest(file(text))
    assert rows_of(index)[-1] == {"a": 3, "b": 4, "kind": "r"}


def test_queries_match_by_name_case_or_position(index, file):
    files = map(file, ["b,a 9,5", "kind,B,A p,9,5", "5,9", "5,9,p"])
    for rows in [*files, np.array([5, 9]), [[5, 9]], {"b": 9, "a": 5}, pd.DataFrame([[5, 9]])]:
        assert index.query(rows, k=1).to_arrow().select(["id", "votes"]).to_pylist() == [
            {"id": 1, "votes": 2}
        ]


@pytest.mark.parametrize(
    ("text", "roles", "words"),
    [
        ("a,kind 1,p", {}, "lacks the index's column 'b'"),
        ("a,b 1,2", {}, "lacks the index's column 'kind'"),
        ("a,c,kind 1,2,p", {}, "lacks the index's column 'b'"),
        ("a,b,c,kind 1,2,3,p", {}, "no column 'c'.*ignore='c' or keep='c'"),
        ("1,2,3,p", {}, "4 columns, but the index has 2 features"),
        ("a,b,kind 3,4,p", {"label": "a"}, "label column is 'kind'"),
        ("a,b,kind,n 3,4,p,1", {"id": "n"}, "no id column"),
        ("a,b,kind 3,4,p", {"keep": "a"}, "'a' is a feature"),
        ("a,b,kind 3,4,p", {"text": "a"}, "holds numbers already"),
        ("a,b,kind 3,4,p", {"ignore": "z"}, "no column 'z'"),
    ],
)
def test_files_that_do_not_fit_are_refused_by_name(index, file, text, roles, words):
    with pytest.raises(minicolumn.Error, match=words):
        index.ingest(file(text), **roles)
    assert len(index) == 2


def test_arrays_may_hold_their_labels(lite):
    index = lite.create_vectors(label="last")
    for rows in ([[1, 2, 7]], [[3, 4, 8]]):
        index.add(np.array(rows))
    assert index.classify([[3, 4]], voters=1).labels.tolist() == [8]
    with pytest.raises(minicolumn.InputError, match="3 columns"):
        index.add(np.ones((1, 3)), labels=[9])


def test_a_new_column_can_be_kept_or_ignored(index, file):
    index.ingest(file("a,b,c,d,kind 3,4,x,y,p"), keep="c", ignore="d")
    index.compact()
    assert index.get([0, 2])["c"].to_pylist() == [None, "x"]


def test_a_column_has_no_kind_until_its_first_cell(lite):
    index = lite.create_vectors()
    index.add({"x": [1, 2], "late": [None, None]})
    assert [column.kind for column in index.columns] == ["number", None]
    index.add({"x": [3], "late": ["word"]})
    index.compact()
    assert index.query({"x": None, "late": "word"}).found.tolist() == [1] and index.check()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"rows": np.ones((2, 3))}, "3 columns, but the index has 2"),
        ({"rows": np.ones((2, 2)), "labels": ["p"]}, "1 values for 'kind'"),
        ({"rows": np.ones((2, 2)), "labels": ["p"] * 3}, "3 values for 'kind'"),
        ({"rows": np.ones((2, 2)), "labels": "pq"}, "one entry for each row"),
        ({"rows": [[1, 2], [3, np.inf]]}, "row 2, column"),
        ({"rows": [[1, 2], [3, "word"]]}, "row 2, column"),
    ],
)
def test_a_failed_add_adds_nothing(index, arguments, words):
    with pytest.raises(minicolumn.InputError, match=words):
        index.add(**arguments)
    assert len(index) == 2


def save_records(path, records):
    lines = list(map(json.dumps, records))
    path.write_text(f"[{','.join(lines)}]" if path.suffix == ".json" else "\n".join(lines) + "\n")
    return path


STORED = [{"id": "a", "x": 1, "y": None, "note": "n"}, {"id": "b", "x": 2, "y": 3, "note": None}]


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
@pytest.mark.parametrize("key", ["x", "note"])
@pytest.mark.parametrize("earlier", ["stored", "file", "line"])
def test_a_left_out_key_never_blanks_a_cell(lite, tmp_path, suffix, key, earlier):
    index, whole = lite.create_vectors(id="id", keep="note"), {"id": "c", "x": 7, "y": 8, "note": "m"}
    index.ingest(save_records(tmp_path / f"0{suffix}", STORED if earlier == "stored" else [whole]))
    files = [save_records(tmp_path / f"1{suffix}", STORED)] if earlier == "file" else []
    change = {"id": "a", "x": 5, "y": 6, "note": "new"}
    lines = [whole, *(STORED if earlier == "line" else ())]
    files.append(
        save_records(tmp_path / f"2{suffix}", [*lines, {k: v for k, v in change.items() if k != key}])
    )
    with pytest.raises(minicolumn.InputError, match=f"2{suffix}, the row with the id 'a' leaves out '{key}'"):
        index.ingest(files)
    assert [row for row in rows_of(index) if row["id"] == "a"] == ([] if earlier == "line" else STORED[:1])
    save_records(files[-1], [*lines, change | {key: None}])
    index.ingest(files)
    assert index.get(["a"]).to_pylist() == [change | {key: None}]


def test_keys_may_be_left_out_where_nothing_is_lost(db, tmp_path):
    index = db.create_vectors(id="id", keep="note")
    index.add(STORED)
    sparse = [{"id": "a", "x": 4, "note": "o"}, {"id": "b", "x": 5, "y": 6}, {"id": "c", "y": 7}] * 300
    index.ingest(save_records(tmp_path / "a.jsonl", sparse))
    assert rows_of(index) == [dict.fromkeys(STORED[0]) | row for row in sparse[:3]]


def test_a_dict_that_leaves_out_a_stored_feature_is_refused(lite):
    index = lite.create_vectors(id="id", keep="note")
    index.add(STORED)
    with pytest.raises(minicolumn.InputError, match="the id 'b' leaves out 'y'"):
        index.add([{"id": "a", "x": 0, "y": 0}, {"id": "b", "x": 0}])
    assert rows_of(index) == STORED


@pytest.mark.parametrize("filler", [None, 1], ids=["nulls", "no nulls"])
def test_left_out_keys_are_seen_in_long_files_and_in_lists(lite, tmp_path, filler):
    index, rows = lite.create_vectors(id="id"), [{"id": n, "x": n, "v": [n, 1]} for n in range(900)]
    index.ingest(save_records(tmp_path / "a.jsonl", rows))
    rows[5]["x"], rows[800] = filler, {"id": 800, "x": 0}
    with pytest.raises(minicolumn.InputError, match=r"the id '800' leaves out 'v\.0'"):
        index.ingest(save_records(tmp_path / "b.jsonl", rows))
    rows[800]["v"] = None
    index.ingest(save_records(tmp_path / "b.jsonl", rows))
    assert index.get([800]).to_pylist() == [{"id": 800, "x": 0, "v.0": None, "v.1": None}]


def test_null_blanks_the_keys_within_and_those_in_another_case(lite, tmp_path):
    index, first = lite.create_vectors(id="id"), {"id": "b", "x": 1, "in": {"y": 2}}
    index.ingest(save_records(tmp_path / "a.jsonl", [first | {"id": "a"}]))
    index.ingest(save_records(tmp_path / "b.jsonl", [first, {"id": "a", "X": None, "in": None}]), ignore="in")
    assert index.get(["a"]).to_pylist() == [{"id": "a", "x": None, "in.y": None}]
