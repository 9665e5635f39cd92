"""The tables, their migrations, and each database's own limits."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import minicolumn
import minicolumn_migrations
from minicolumn.store import tables
from states import random_rows, sql


def test_migrations_give_the_tables_that_the_code_uses(db):
    db.create_vectors()
    with db._store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
        differences = compare_metadata(context, tables.metadata)
        assert [change for change in differences if change[0] != "remove_index"] == []
        for table in tables.metadata.tables.values():
            inspector = sa.inspect(connection)
            assert [column["name"] for column in inspector.get_columns(table.name)] == table.columns.keys()
            keys = inspector.get_pk_constraint(table.name)["constrained_columns"]
            assert keys == table.primary_key.columns.keys()
    scripts = ScriptDirectory(os.path.dirname(minicolumn_migrations.__file__)).walk_revisions()
    assert tuple(reversed([script.revision for script in scripts])) == tables.REVISIONS


def test_the_users_own_tables_and_migrations_are_left_alone(url):
    sql(url, "CREATE TABLE alembic_version (version_num TEXT)")
    sql(url, "INSERT INTO alembic_version VALUES ('theirs')")
    with minicolumn.connect(url) as db:
        with pytest.raises(minicolumn.NotFoundError, match="not a minicolumn database"):
            db.info()
        db.create_vectors().add([[1.0]])
        db.drop("default")
        db.compact()
    assert sql(url, "SELECT * FROM alembic_version") == [("theirs",)]


def test_an_older_schema_is_read_as_it_is_and_upgraded_by_a_write(url):
    with minicolumn.connect(url) as db:
        db.create_vectors().add([[1.0]])
    sql(url, "DROP TABLE minicolumn_edges")
    sql(url, "UPDATE minicolumn_version SET version_num = '0001'")
    with minicolumn.connect(url) as db:
        assert db.index().query([[1.0]]).found[0] == 1 and db.index().check()
        assert sql(url, "SELECT * FROM minicolumn_version") == [("0001",)]
        db.index().add([[2.0]])
    assert sql(url, "SELECT * FROM minicolumn_version") == [(tables.REVISIONS[-1],)]
    assert sql(url, "SELECT * FROM minicolumn_edges") == []


def test_a_newer_format_is_refused_untouched(url):
    with minicolumn.connect(url) as db:
        index = db.create_vectors()
        sql(url, "UPDATE minicolumn_version SET version_num = '9999'")
        with pytest.raises(minicolumn.NewerFormatError, match="9999"):
            index.add([[1.0]])
    before = os.path.isfile(url) and os.stat(url).st_mtime_ns, sql(url, "SELECT * FROM minicolumn_indexes")
    with pytest.raises(minicolumn.NewerFormatError, match="Upgrade minicolumn"):
        minicolumn.connect(url)
    assert before == (
        os.path.isfile(url) and os.stat(url).st_mtime_ns,
        sql(url, "SELECT * FROM minicolumn_indexes"),
    )


def test_sqlite_commits_are_durable_and_logged(lite):
    lite.create_vectors()
    with lite._store.reading() as connection:
        settings = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("synchronous", "journal_mode")
        ]
    assert settings == [2, "wal"]


def test_a_backup_gets_its_log_back_at_the_first_write(lite, tmp_path):
    lite.create_vectors().add([[1.0]])
    with closing(sqlite3.connect(lite._store.label)) as connection:
        connection.execute("VACUUM INTO ?", [backup := str(tmp_path / "backup.db")])
    with minicolumn.connect(backup) as db:
        assert db.index().query([[1.0]]).found[0] == 1
        db.index().add([[2.0]])
    assert sql(backup, "PRAGMA journal_mode") == [("wal",)]


def test_postgresql_does_not_compress_bitmaps_again(postgres):
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.create_vectors()
    column = "attrelid = 'minicolumn_postings'::regclass AND attname = 'bitmap'"
    assert sql(url, f"SELECT attstorage FROM pg_attribute WHERE {column}") == [("e",)]


def test_more_ids_than_a_statement_takes_parameters(db):
    index, ids = db.create_vectors(), np.arange(66_000)
    index.add(np.zeros((len(ids), 1)), ids=ids)
    assert index.delete(ids[1:]) == len(ids) - 1
    assert index.get(np.int64(0)).to_pylist() == [{"id": 0, "1": 0.0}]


def test_more_features_than_a_table_takes_columns(db):
    index, rows = db.create_vectors(), random_rows(3, features=2_100)
    index.add(rows)
    assert index.query(rows, k=1).ids.ravel().tolist() == [0, 1, 2]


def test_awkward_text_stays_text(db):
    texts = ["nul\0inside", "'; DROP TABLE minicolumn_ids; --", "%s ? :x", "é" * 500]
    index = db.create_vectors('it\'s "100%"', id=texts[0], label=texts[1])
    index.add({texts[0]: texts, texts[1]: texts, texts[2]: texts})
    assert index.get(texts).to_pydict() == dict.fromkeys(texts[:3], texts)
    with pytest.raises(minicolumn.LimitError, match="longer than 1,000 bytes"):
        index.add({texts[0]: ["x" * 3000], texts[2]: ["x"]})


def test_row_numbers_are_never_reused(db):
    index = db.create_vectors()
    index.add([[1.0], [2.0]])
    index.delete([0, 1])
    db.compact()
    index.add([[3.0]])
    assert index.query([[3.0]], k=1).ids.tolist() == [[2]]
