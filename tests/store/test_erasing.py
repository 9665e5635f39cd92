"""`compact` erases what was deleted, says so when it cannot, and leaves the user's tables alone."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

import minicolumn
from minicolumn.store import connection
from minicolumn.store.sqlite_erasing import vacuum_is_harmless
from states import Child, random_rows, sql


def fill(index, count=3000):
    """Two rows in three are to be forgotten, and their ids lie among the others."""
    ids = [f"{n * 7919 % count:05}-{'private' if n % 3 else 'public'}" for n in range(count)]
    for part in (ids[::2], ids[1::2]):
        index.add(random_rows(len(part), features=20), ids=part)
    return [key for key in ids if "private" in key]


@pytest.mark.parametrize("creator", ["minicolumn", "user"])
def test_a_shared_file_is_erased_but_not_renumbered(tmp_path, creator):
    path = str(tmp_path / "a.db")

    def content():  # closing the file in this process would drop its locks
        return Child(lambda: b"".join(file.read_bytes() for file in tmp_path.iterdir())).result()

    with minicolumn.connect(path) as db:
        index = db.create_vectors() if creator == "minicolumn" else None
        sql(path, "CREATE TABLE notes AS SELECT 'a' AS body UNION SELECT 'b' UNION SELECT 'c'")
        sql(path, "DELETE FROM notes WHERE body = 'a'")
        index = db.create_vectors() if index is None else index
        secrets = fill(index)
        db.compact()
        schema, full = sql(path, "SELECT * FROM sqlite_master"), len(content())
        index.delete(secrets)
        assert b"private" in content()
        db.compact()
        assert b"private" not in content() and b"public" in content()
        assert len(content()) < full * (0.8 if creator == "minicolumn" else 1.5)
        assert len(index) == 1000 and index.check()
    assert sql(path, "SELECT rowid, body FROM notes") == [(2, "b"), (3, "c")]
    assert sql(path, "SELECT * FROM sqlite_master") == schema
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize(
    ("table", "harmless"),
    [
        ("t (a INTEGER PRIMARY KEY, b UNIQUE)", True),
        ("t (a TEXT PRIMARY KEY, b) WITHOUT ROWID", True),
        ("t (a)", False),
        ("minicolumn_notes (a)", False),
        ("t (a INT PRIMARY KEY)", False),
        ("t (a INTEGER PRIMARY KEY DESC)", False),
        ("t (a INTEGER, b INTEGER, PRIMARY KEY (a, b))", False),
    ],
)
def test_which_tables_vacuum_may_renumber(table, harmless):
    with closing(sqlite3.connect(":memory:")) as own:
        own.execute(f"CREATE TABLE {table}")
        assert vacuum_is_harmless(own) == harmless


@pytest.mark.parametrize(
    ("elsewhere", "statement"),
    [(False, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"), (True, "BEGIN; SELECT txid_current()")],
    ids=["a snapshot that locks nothing", "a writer in another database"],
)
def test_no_success_while_the_server_keeps_deleted_rows(postgres, monkeypatch, elsewhere, statement):
    def traces():
        postgres.execute("CHECKPOINT")
        [(path,)] = sql(url, "SELECT pg_relation_filepath('minicolumn_ids')")
        return b"private" in (postgres.folder / "data" / path).read_bytes()

    with minicolumn.connect(url := postgres.new_database()) as db:
        secrets = fill(index := db.create_vectors(), 30)
        with psycopg.connect(postgres.url() if elsewhere else url, autocommit=True) as other:
            other.execute(statement)
            index.delete(secrets)
            with (
                monkeypatch.context() as patch,
                pytest.raises(minicolumn.StorageError, match="still on the disk"),
            ):
                patch.setattr(connection, "VACUUM_PATIENCE", 0.1)
                db.compact()
            assert traces()
        db.compact()
        assert not traces() and index.check()


def test_no_id_or_value_stays_in_the_planners_statistics(postgres):
    def sampled():
        return set(sql(url, "SELECT tablename, attname FROM pg_stats WHERE tablename LIKE 'minicolumn%'"))

    values = {("minicolumn_ids", "id"), ("minicolumn_postings", "low"), ("minicolumn_blocks", "data")}
    with minicolumn.connect(url := postgres.new_database()) as db:
        fill(db.create_vectors(), 30)
        sql(url, "ANALYZE")
        assert sampled() and not sampled() & values
        for table, column in values:  # as release 0.1.0 left them
            sql(url, f"ALTER TABLE {table} ALTER {column} SET STATISTICS -1")
        sql(url, "ANALYZE")
        assert sampled() >= values
        db.drop("default")  # ANALYZE would keep the old samples of an empty table
        db.compact()
        assert not sampled() & values
    column = "attrelid = 'minicolumn_blocks'::regclass AND attname = 'data'"
    assert sql(url, f"SELECT attstorage FROM pg_attribute WHERE {column}") == [("e",)]
