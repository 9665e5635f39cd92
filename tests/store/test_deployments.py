"""PostgreSQL as people run it: behind a pooler, with timeouts, row-level security and schemas."""

import os
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import minicolumn
from minicolumn.store import ids, indexes
from postgres_server import find_pgbouncer
from states import random_rows, sql

needs_pgbouncer = pytest.mark.skipif(
    not (find_pgbouncer() or os.environ.get("CI")), reason="PgBouncer is not installed (Debian: pgbouncer)"
)


def live_a_life(url, name):
    with minicolumn.connect(url) as db:
        index, rows = db.create_vectors(name), random_rows(8)
        for number, row in enumerate(rows):  # often enough for psycopg to prepare statements
            index.add([row], ids=[f"r{number}"])
            assert index.query([row], k=1).ids.tolist() == [[f"r{number}"]]
        index.delete("r0")
        db.compact(name)
        assert len(index) == 7 and index.check()


@needs_pgbouncer
def test_nothing_outlives_a_transaction_behind_pgbouncer(postgres):
    state = "SELECT pg_backend_pid(), name, setting FROM pg_settings"
    with postgres.pooled(postgres.new_database(), size=1) as url:
        before = postgres.execute(state, url)
        live_a_life(url, "first")
        assert postgres.execute(state, url) == before
        assert postgres.execute("SELECT * FROM pg_prepared_statements", url) == []
        with pytest.raises(minicolumn.StorageError, match="ALTER ROLE"):
            minicolumn.connect(f"{url}?options=-cwork_mem%3D8MB")


@needs_pgbouncer
def test_a_table_is_followed_and_written_behind_pgbouncer(postgres):
    state = "SELECT name, setting FROM pg_settings"
    with postgres.pooled(postgres.new_database(), size=2) as url, minicolumn.connect(url) as db:
        before = postgres.execute(state, url)
        postgres.execute("CREATE TABLE t AS SELECT n AS id, n AS x FROM generate_series(1, 9) AS n", url)
        (index := db.create_vectors()).sync("t", id="id")
        postgres.execute("DELETE FROM t WHERE id = 1", url)
        assert index.sync().removed == db.write_table("hits", index.query([2.0], k=1)) == 1
        assert all(postgres.execute(state, url) == before for _ in range(2))


@needs_pgbouncer
def test_clients_share_pgbouncers_connections(postgres):
    with postgres.pooled(postgres.new_database(), size=2) as url, ThreadPoolExecutor(3) as pool:
        list(pool.map(live_a_life, [url] * 3, "abc"))


@pytest.fixture
def filled(postgres):
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.create_vectors().add(random_rows(20))
        db.index().query(random_rows(1))
    return url


@pytest.mark.parametrize("setting", ["statement_timeout", "lock_timeout"])
def test_a_timeout_of_the_server_is_named(filled, setting):
    with minicolumn.connect(f"{filled}?options=-c{setting}%3D300") as db, psycopg.connect(filled) as other:
        other.execute("LOCK minicolumn_segments")
        with pytest.raises(minicolumn.StorageError, match=f"server's {setting}"):
            db.index().add(random_rows(1))
        other.rollback()
        assert len(db.index()) == 20


def test_a_reader_that_idles_too_long_is_told_why(filled):
    setting = "idle_in_transaction_session_timeout"
    with minicolumn.connect(f"{filled}?options=-c{setting}%3D300") as db:
        with pytest.raises(minicolumn.StorageError, match=setting), db._store.reading():
            time.sleep(0.5)
        assert len(db.index()) == 20


def test_hidden_rows_pass_neither_for_an_empty_index_nor_for_damage(postgres, filled):
    with minicolumn.connect(filled) as db:
        db.index().add(random_rows(20_000))  # a small index is searched without its postings
    postgres.execute(f"CREATE ROLE tenant LOGIN PASSWORD '{postgres.password}'")
    sql(filled, "GRANT ALL ON ALL TABLES IN SCHEMA public TO tenant")
    for table in ("version", "indexes", "segments", "postings", "blocks"):
        sql(filled, f"ALTER TABLE minicolumn_{table} ENABLE ROW LEVEL SECURITY")
        for use in (lambda index: index.query(random_rows(1)), lambda index: index.check(repair=True)):
            with (
                pytest.raises(minicolumn.StorageError, match=r"row-level security.*BYPASSRLS") as caught,
                minicolumn.connect(filled.replace("//postgres:", "//tenant:")) as db,
            ):
                use(db.index())
            assert not isinstance(caught.value, minicolumn.DamageError)
        sql(filled, f"ALTER TABLE minicolumn_{table} DISABLE ROW LEVEL SECURITY")


def test_the_documented_backup_of_a_chosen_schema(postgres, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "postgresql.md").read_text()
    original, restored, mine = (
        postgres.new_database(),
        postgres.new_database(),
        "?options=-csearch_path%3Dmine",
    )
    with minicolumn.connect(original + mine) as db:
        with pytest.raises(minicolumn.StorageError, match="Create the schema"):
            db.create_vectors()
        for url in (original, restored):
            sql(url, "CREATE SCHEMA mine")
        db.create_vectors().add(random_rows(20))
    for command in re.findall(r"`(pg_(?:dump|restore) -[^`]*)`", manual):
        program, *arguments = (
            {"patterns": original, "empty_database": restored}.get(word, word)
            for word in shlex.split(command)
        )
        subprocess.run([postgres.binaries / program, *arguments], cwd=tmp_path, check=True)
    with minicolumn.connect(restored + mine) as db:
        db.index().add(random_rows(1))
        db.compact()
        assert len(db.index()) == 21 and db.index().check()


def test_an_id_is_looked_up_even_if_the_statistics_predate_its_index(postgres):
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.create_vectors("old").add(random_rows(2000), ids=range(2000))
        sql(url, "ANALYZE")
        db.create_vectors("new").add(random_rows(2000), ids=range(2000))
        visited = "SELECT pg_stat_get_xact_tuples_returned(CAST('minicolumn_ids_pkey' AS regclass))"
        with db._store.writing("new") as connection:
            index_id, before = (
                indexes.find(connection, "new").id,
                connection.exec_driver_sql(visited).scalar(),
            )
            assert ids.find(connection, index_id, [b"7", b"x"]) == {b"7": 7}
            ids.remove(connection, index_id, [b"7", b"8"])
            assert connection.exec_driver_sql(visited).scalar() - before < 10
            assert ids.count(connection, index_id) == 1998
