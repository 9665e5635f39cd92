"""Answers go into a table of the user's own: all or none, typed so that they join, and never over one unasked."""

import datetime
import json
import uuid

import pyarrow as pa
import pytest

import minicolumn
from minicolumn import ArgumentError, ExistsError
from states import sql

ONE = pa.table({"a": [1]})
UUIDS = [str(uuid.UUID(int=n)) for n in (1, 2)]


@pytest.fixture
def db(db):
    db.create_vectors()
    return db


def joined(url):
    query = "SELECT a.x, b.x FROM hits JOIN t AS a ON a.key = hits.query JOIN t AS b ON b.key = hits.id"
    return sql(url, query)


@pytest.mark.parametrize(
    ("kind", "keys", "is_guessed"),
    [
        ("integer", ["1", "2"], True),
        ("text", ["1", "2"], False),
        ("varchar(9)", ["007", "7"], True),
        ("text", ["a", "1"], True),
        ("uuid", UUIDS, True),
        ("numeric(30)", ["1", str(10**25)], False),
        ("date", ["2026-01-01", "2026-01-02"], False),
        ("timestamp", ["2026-01-01 10:00:00", "2026-01-01 10:00:00.5"], False),
        ("timestamptz", ["2026-01-01 10:00:00+02", "2026-01-01 10:00:00.5+00"], False),
    ],
)
def test_ids_join_with_the_table_that_they_came_from(db, url, tmp_path, kind, keys, is_guessed):
    sql(url, f"CREATE TABLE t (key {kind} PRIMARY KEY, x float8)")
    sql(url, f"INSERT INTO t VALUES ('{keys[0]}', 1), ('{keys[1]}', 2)")
    db.index().sync("t")
    (tmp_path / "t.csv").write_text(f"key,x\n{keys[0]},1\n{keys[1]},2\n")
    db.create_vectors("file", id="key").ingest(tmp_path / "t.csv")
    for name in ["default", "file"][: 1 + is_guessed]:
        hits = db[name].query(like=[db[name].query([1.0], k=1).ids[0, 0]], radius=9)
        assert db.write_table("hits", hits, replace=True, index=name) == 2
        assert sorted(joined(url)) == [(1, 1), (1, 2)]


def test_cells_keep_their_values(db, url):
    texts = ["", None, '=1,"2"\n\\.', "\\N"]
    table = pa.table(
        {
            "text": pa.array(texts).dictionary_encode(),
            "whole": [2**63 - 1, None, -1, 0],
            "short": pa.array([0.1, None, float("nan"), float("inf")], pa.float32()),
            "flag": [True, None, False, True],
            "day": [datetime.date(2026, 1, 2), None, None, None],
            "labels": [["a", "é"], None, [], ["b"]],
            "nothing": pa.nulls(4),
        }
    )
    assert db.write_table("t", [table[:0], table[:1], table[1:]]) == 4
    text, whole, short, flag, day, labels, nothing = map(list, zip(*sql(url, "SELECT * FROM t"), strict=True))
    assert (text, whole, flag) == (texts, table["whole"].to_pylist(), [True, None, False, True])
    assert (short, str(day[0]), nothing) == ([0.1, None, None, float("inf")], "2026-01-02", [None] * 4)
    assert [json.loads(cell) if isinstance(cell, str) else cell for cell in labels] == table[
        "labels"
    ].to_pylist()


def test_a_field_whose_type_changes_gets_one_that_holds_all(db, url):
    db.write_table(
        "t", [pa.table({"a": [None], "b": [1], "c": [1]}), pa.table({"a": [2], "b": [2.5], "c": ["x"]})]
    )
    assert sql(url, "SELECT * FROM t") == [(None, 1, "1"), (2, 2.5, "x")]


def test_names_stay_names(db, url):
    sql(url, "CREATE TABLE t (a integer)")
    db.write_table('a.b"; DROP TABLE t; --%s?', pa.table({'x" int); --': [1], "select": [2], "%s": [3]}))
    assert sql(url, 'SELECT "x"" int); --", "select", "%s" FROM "a.b""; DROP TABLE t; --%s?"') == [(1, 2, 3)]
    assert sql(url, "SELECT * FROM t") == []


def test_a_table_is_replaced_only_when_told_and_then_whole(db, url):
    def failing():
        yield pa.table({"a": [9]})
        raise RuntimeError

    db.write_table("t", ONE)
    with pytest.raises(ExistsError, match="replace=True"):
        db.write_table("t", failing())  # before any answer is worked out
    with pytest.raises(RuntimeError):
        db.write_table("t", failing(), replace=True)
    if "://" in url:
        with pytest.raises(minicolumn.Error):
            db.write_table("t", pa.table({"b": ["\0"]}), replace=True)
    assert sql(url, "SELECT * FROM t") == [(1,)]
    db.write_table("t", pa.table({"b": ["x"]}), replace=True)
    sql(url, "CREATE VIEW v AS SELECT b FROM t")
    sql(url, "CREATE UNIQUE INDEX by_b ON t (b)")
    db.write_table("t", pa.table({"b": ["y"]}), replace=True)
    with pytest.raises(minicolumn.StorageError, match=r"(?i)unique"):
        db.write_table("t", pa.table({"b": ["z", "z"]}), replace=True)
    assert sql(url, "SELECT * FROM v") == [("y",)]


def test_what_is_never_replaced(db, url):
    sql(url, "CREATE TABLE t (id integer PRIMARY KEY, x float8)")
    sql(url, "CREATE VIEW v AS SELECT * FROM t")
    db.index().sync("t")
    cases = {
        "t": "is synced from",
        "v": "not a table",
        "Minicolumn_ids": "reserved",
        "": "cannot be",
        "a\0": "cannot be",
    }
    for name, words in (
        cases | ({"n" * 64: "63 bytes"} if "://" in url else {"T": "is synced from"})
    ).items():
        with pytest.raises((ArgumentError, ExistsError), match=words):
            db.write_table(name, ONE, replace=True)
    with pytest.raises(minicolumn.InputError, match="letter case"):
        db.write_table("new", pa.table({"a": [1], "A": [2]}))


def test_batches_can_be_written_to_the_database_in_memory_that_answers_them():
    with minicolumn.connect(":memory:") as db:
        (index := db.create_vectors()).add([[1.0], [2.0]], ids=["1", "2"])
        assert db.write_table("hits", index.query_batches([[1.0]] * 3, radius=9)) == 6


def test_a_table_that_a_view_needs_keeps_its_columns(postgres):
    url = postgres.new_database()
    with minicolumn.connect(url) as db:
        db.create_vectors()
        db.write_table("t", pa.table({"a": [1]}))
        sql(url, "CREATE VIEW v AS SELECT * FROM t")
        with pytest.raises(minicolumn.StorageError, match="drop what depends on it"):
            db.write_table("t", pa.table({"b": [2]}), replace=True)
    assert sql(url, "SELECT a FROM v") == [(1,)]
