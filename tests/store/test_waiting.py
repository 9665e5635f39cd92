"""Nothing waits for ever for itself, a wait can be limited, and no answer goes stale."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from numba.core.compiler_lock import global_compiler_lock

import minicolumn
from minicolumn.store import forks, sqlite
from minicolumn.store.connection import Store
from states import Child, random_rows, sql


def write(store):
    with store.writing("default"):
        pass


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_a_writer_gives_up_after_its_lock_timeout(url, seconds):
    patient, hasty = Store(url), Store(url, lock_timeout=seconds)
    write(patient)
    with ThreadPoolExecutor(1) as pool, patient.writing("default"):
        with pytest.raises(minicolumn.StorageError, match="stayed locked") as caught:
            pool.submit(write, hasty).result(30)
        assert hasty.revision()
    assert [option.name for option in caught.value.options] == ["lock_timeout"]
    write(hasty)


def test_the_lock_timeout_holds_in_memory():
    store = Store(":memory:", lock_timeout=0)
    with ThreadPoolExecutor(1) as pool, store.writing("default"):
        assert "stayed locked" in str(pool.submit(write, store).exception(30))


@pytest.mark.parametrize("seconds", [-1, float("nan"), "5", True])
def test_bad_lock_timeouts(seconds):
    with pytest.raises(minicolumn.ArgumentError, match="number of seconds"):
        Store(":memory:", lock_timeout=seconds)


def test_a_write_within_a_write_is_refused(url):
    write(store := Store(url, lock_timeout=float("inf")))
    with store.writing("default"), pytest.raises(minicolumn.ArgumentError, match="within another change"):
        write(Store(url))
    write(store)


def test_a_restored_backup_is_written_within_its_own_read(lite, tmp_path):
    lite.create_vectors().add([[1.0], [2.0]])
    with closing(sqlite3.connect(lite._store.label)) as own:
        own.execute("VACUUM INTO ?", [backup := str(tmp_path / "backup.db")])
    with minicolumn.connect(backup) as db, db._store.reading() as reader:
        stamps = "SELECT stamp FROM minicolumn_indexes"
        before = reader.exec_driver_sql(stamps).all()
        db.index().add([[3.0]])
        assert reader.exec_driver_sql(stamps).all() == before != sql(backup, stamps)
        assert len(db.index()) == 3


def test_the_log_is_copied_only_while_writers_are_kept_out(tmp_path, monkeypatch):
    path, execute, locked = str(tmp_path / "a.db"), forks.Connection.execute, []

    def watched(connection, statement, *values):
        if "wal_checkpoint" in statement:
            with (
                closing(sqlite3.connect(path, timeout=0)) as other,
                pytest.raises(sqlite3.Error, match="locked"),
            ):
                other.execute("BEGIN IMMEDIATE")
            locked.append(statement)
        return execute(connection, statement, *values)

    monkeypatch.setattr(forks.Connection, "execute", watched)
    store = Store(path)
    for number in range(8):
        with store.writing("default") as connection:
            connection.exec_driver_sql(f"CREATE TABLE t{number} AS SELECT zeroblob({sqlite._LOG_BYTES // 3})")
            settings = [
                connection.exec_driver_sql(f"PRAGMA {name}").scalar()
                for name in ("wal_autocheckpoint", "fullfsync")
            ]
        assert os.path.getsize(f"{path}-wal") < 1.5 * sqlite._LOG_BYTES
    assert len(locked) == 2 and settings == [0, 1]


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_fork_waits_for_a_thread_that_is_opening_sqlite(tmp_path, monkeypatch, in_memory):
    connect, entered, inside = sqlite3.connect, threading.Event(), []

    def slow(*arguments, **options):
        inside.append(True)
        entered.set()
        time.sleep(0.1)
        inside.pop()
        return connect(*arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", slow)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, Store(":memory:" if in_memory else str(tmp_path / "a.db")))
        entered.wait()
        assert Child(lambda: inside).result() == []


def test_a_child_does_not_inherit_the_compilers_lock():
    entered = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(global_compiler_lock(lambda: (entered.set(), time.sleep(0.1))))
        entered.wait()
        assert Child(lambda: global_compiler_lock._lock.acquire(timeout=5)).result()


def test_a_reader_without_write_access_may_connect_before_the_file_exists(tmp_path, monkeypatch):
    with minicolumn.connect(tmp_path / "a.db") as early:
        for count in (1, 2, 3):
            with minicolumn.connect(tmp_path / "a.db") as db:
                db.open_or_create().add(random_rows(1))
            with monkeypatch.context() as patch:
                patch.setattr(os, "access", lambda *_: False)  # the tests may run as root
                for _ in range(2):
                    assert early.index().query(random_rows(1)).found[0] == len(early.index()) == count


def test_an_open_database_is_closed_quietly_at_exit(tmp_path):
    program = """
import atexit, os, minicolumn.store.connection as module
atexit.register(lambda: print(memory.revision() is not None))
os.kept = module.kept = file, memory = module.Store("a.db"), module.Store(":memory:")
for store in os.kept:
    with store.writing("default"):
        pass
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]
