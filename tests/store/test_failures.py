"""Whatever stops a write, the index is as before or after a commit, and the same call finishes the job."""

import itertools
import resource
import sqlite3
from contextlib import suppress

import pytest

import minicolumn
import states
from benchmarks import soak
from minicolumn.index import compacting
from minicolumn.store import forks
from states import ROLES, UNKEYED, state_of


class Fault:
    """Fails one statement, in the driver, so that bulk loads and COMMIT count too."""

    def __init__(self, monkeypatch, url):
        self.left, self.patch = None, monkeypatch.setattr
        if "://" in url:
            import psycopg

            self.error = psycopg.OperationalError
            self.wrap(psycopg.Cursor, "execute", "executemany", "copy")
            self.wrap(psycopg.Connection, "commit")
        else:
            self.error, cursor = sqlite3.OperationalError, type("Cursor", (sqlite3.Cursor,), {})
            self.wrap(cursor, "execute", "executemany")
            self.wrap(forks.Connection, "execute", "commit")
            self.patch(forks.Connection, "cursor", lambda own: sqlite3.Connection.cursor(own, cursor))

    def wrap(self, owner, *names):
        for name in names:
            self.patch(owner, name, self.failing(getattr(owner, name)))

    def failing(self, method):
        def call(*arguments, **keywords):
            if self.left is not None:
                self.left -= 1
                if self.left == -1:
                    error = self.error("injected")
                    error.sqlite_errorcode = sqlite3.SQLITE_IOERR
                    raise error
            return method(*arguments, **keywords)

        return call

    def strikes(self, number, action):
        """Whether the action got as far as that statement."""
        self.left = number
        with suppress(minicolumn.StorageError):
            action()
        struck, self.left = self.left < 0, None
        return struck


def fail_each_statement(db, fault, prepare, action):
    """Gives the number of states that the failures left."""
    clean = prepare(db.create_vectors("clean", **ROLES))
    allowed = [state_of(clean)]
    action(clean, lambda _: allowed.append(state_of(clean)))
    allowed.append(state_of(clean))
    reached = set()
    for number in itertools.count():
        index = prepare(db.create_vectors(f"trial {number}", **ROLES))
        if not fault.strikes(number, lambda: action(index, None)):  # noqa: B023
            assert number > 10
            return len(reached)
        assert index.check().problems == []
        reached.add(allowed.index(state_of(index)))
        action(index, None)
        assert state_of(index) == allowed[-1]


def filled(index, *batches):
    for numbers in batches:
        columns = {"x": [n / 4 for n in numbers], "y": list(numbers), "colour": ["red"] * len(numbers)}
        index.add(columns, labels=["c"] * len(numbers), ids=states.named(numbers))
    return index


def test_each_statement_of_an_ingest(db, url, monkeypatch, tmp_path):
    path = states.write(tmp_path / "a.csv", [*range(9), 2, 3])
    with states.segments_of(8):
        reached = fail_each_statement(
            db,
            Fault(monkeypatch, url),
            lambda index: index,
            lambda index, report: index.ingest(path, progress=report),
        )
    assert reached == 3


def test_each_statement_of_a_delete(db, url, monkeypatch):
    def prepare(index):
        return filled(index, range(8), range(8, 10))

    def delete(index, _):
        index.delete(states.named([0, 1, 8, 9]))

    assert fail_each_statement(db, Fault(monkeypatch, url), prepare, delete) == 1


def test_each_statement_of_a_merge(db, url, monkeypatch):
    def merge(index, _):
        compacting.compact(index._index, None)
        assert index.info()["segments"] == 1

    fail_each_statement(
        db, Fault(monkeypatch, url), lambda index: filled(index, range(6), range(5, 8)), merge
    )


def test_each_statement_that_makes_the_tables(new_url, monkeypatch):
    url = new_url()
    fault = Fault(monkeypatch, url)

    def create():
        with minicolumn.connect(url) as db:
            db.create_vectors()

    # One database serves: each failure must leave nothing for the next attempt to trip over.
    for number in itertools.count():
        struck = fault.strikes(number, create)
        with minicolumn.connect(url) as db:
            if not struck or list(db):
                assert list(db) == ["default"] and number > 10
                return


def test_killed_ingests_resume(new_url, tmp_path):
    assert soak.soak(new_url, tmp_path / "files", kills=4).total() == 4


def test_ctrl_c_within_a_commit(db, tmp_path, monkeypatch):
    path, index, calls = states.write(tmp_path / "a.csv", range(30)), db.open_or_create(), itertools.count()
    add = minicolumn.store.sources.add

    def interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return add(*arguments)

    monkeypatch.setattr(minicolumn.store.sources, "add", interrupted)
    with states.segments_of(10):
        with pytest.raises(KeyboardInterrupt):
            index.ingest(path, **UNKEYED)
        assert len(index) == 20
        assert index.ingest(path, **UNKEYED)[0].rows == 10
    assert states.ids_of(index) == states.named(range(30))


def test_a_full_disk(tmp_path):
    path, url = states.write(tmp_path / "a.csv", range(3000)), str(tmp_path / "full.db")

    def ingest_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        with pytest.raises(minicolumn.StorageError, match="Free some space"):
            soak.ingest(url, path, UNKEYED)

    with states.segments_of(200):
        states.Child(ingest_with_little_room).result()
        assert 0 < soak.ingest(url, path, UNKEYED) < 3000
    assert [row["id"] for row in soak.checked_state(url)[0]] == states.named(range(3000))


def test_a_dropped_connection(postgres, tmp_path, monkeypatch):
    path, url, calls = states.write(tmp_path / "a.csv", range(30)), postgres.new_database(), itertools.count()
    add = minicolumn.store.sources.add
    others = f"FROM pg_stat_activity WHERE datname = '{url.rpartition('/')[2]}'"

    def dropped(*arguments):
        if next(calls) == 1:
            postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
        return add(*arguments)

    monkeypatch.setattr(minicolumn.store.sources, "add", dropped)
    with minicolumn.connect(url) as db, states.segments_of(10):
        index = db.open_or_create()
        with pytest.raises(minicolumn.StorageError, match="connection"):
            index.ingest(path, **UNKEYED)
        assert index.ingest(path, **UNKEYED)[0].rows == 20
        before = state_of(index)
        postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
        assert state_of(index) == before  # an idle connection is replaced unnoticed
        assert states.ids_of(index) == states.named(range(30))
