"""Threads, processes and forks on one database."""

import os
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minicolumn
import states
from benchmarks import soak
from states import Child, random_rows, sql

IDS = 24


def write_generations(index, writer):
    """Each commit gives a group of four ids one value, so a torn answer shows as a group with two."""
    rng = np.random.default_rng(writer)
    for turn in range(12):
        group, mark = int(rng.integers(IDS // 4)), writer * 100 + turn
        index.add([[mark, 1]] * 4, labels=[mark] * 4, ids=range(4 * group, 4 * group + 4))


def read_generations(index):
    for _ in range(30):
        hits = index.query([[0, 1]], k=2 * IDS)
        assert hits.found[0] == IDS
        labels = dict(zip(hits.ids[0, :IDS].tolist(), hits.labels[0, :IDS].tolist(), strict=True))
        assert [labels[row] for row in range(IDS)] == [labels[row - row % 4] for row in range(IDS)]
        time.sleep(0.005)


@pytest.mark.parametrize("sharing", ["threads", "processes"])
def test_four_writers_and_two_readers(db, sharing):
    index = db.create_vectors()
    index.add([[0, 1]] * IDS, labels=[0] * IDS, ids=range(IDS))
    index.query([[0, 1]])
    jobs = [*((write_generations, index, writer) for writer in range(4)), *[(read_generations, index)] * 2]
    with ThreadPoolExecutor(6) as pool:
        for job in [(pool.submit if sharing == "threads" else Child)(*job) for job in jobs]:
            job.result()
    assert len(index) == IDS
    assert all(row["1"] == row["label"] for row in index.get(range(IDS)).to_pylist())
    assert index.check().problems == []


def test_simultaneous_runs_of_one_command_add_each_row_once(url, tmp_path):
    soak.write_files(folder := tmp_path / "files")
    with states.segments_of(50):
        soak.ingest(clean := str(tmp_path / "clean.db"), folder, states.UNKEYED)
        runs = [Child(soak.ingest, url, folder, states.UNKEYED) for _ in range(3)]
        assert sum(run.result() for run in runs) == 1040
    assert soak.checked_state(url) == soak.checked_state(clean)


def test_simultaneous_creation_of_different_indexes(url):
    def create(name):
        with minicolumn.connect(url) as db:
            db.create_vectors(name).add([[1.0]])

    for child in [Child(create, name) for name in "abcd"]:
        child.result()
    with minicolumn.connect(url) as db:
        assert {record["name"]: record["rows"] for record in db.info()} == dict.fromkeys("abcd", 1)


def test_a_long_lived_reader_sees_each_commit(db, url):
    index = db.create_vectors()
    index.add([[1.0], [2.0]])
    assert index.query([[5.0]], within=0).found[0] == 0
    with minicolumn.connect(url) as other:
        other.index().add([[5.0]])
        assert index.query([[5.0]], within=0, k=1).ids.tolist() == [[2]]
        other.index().delete(2)
        other.compact()
        assert index.query([[5.0]], within=0).found[0] == 0
        other.drop("default")
        with pytest.raises(minicolumn.NotFoundError, match="no longer"):
            index.query([[5.0]])
        other.create_vectors().add([[5.0]])
        assert index.query([[5.0]], within=0, k=1).ids.tolist() == [[0]]


def test_all_batches_of_a_call_see_one_state(url):
    rows = random_rows(200)
    with minicolumn.connect(url, memory=1) as db, minicolumn.connect(url) as other:
        index = db.create_vectors()
        index.add(rows)
        batches = index.query_batches(rows[:8], k=2**19)  # four queries a batch
        first = next(batches)
        other.index().delete(range(200))
        assert [hits.ids[:, 0].tolist() for hits in (first, *batches)] == [[0, 1, 2, 3], [4, 5, 6, 7]]
        assert len(index) == 0


def test_a_writer_queues_for_longer_than_the_busy_timeout(db, url):
    index, began = db.create_vectors(), threading.Event()

    def dawdle(_):
        began.set()
        time.sleep(1.2)

    with ThreadPoolExecutor(1) as pool, minicolumn.connect(url) as other:
        slow = pool.submit(index.add, [[1.0]], ids=["a"], progress=dawdle)
        began.wait()
        assert len(other.index()) == 0  # a reader does not wait
        other.index().add([[2.0]], ids=["a"])
        slow.result()
    assert index.get("a").to_pylist() == [{"id": "a", "1": 2.0}] and len(index) == 1


def test_no_lock_stays_in_the_pool(postgres):
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.create_vectors().add([[1.0]])
        db.compact()
        assert sql(url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]


def test_a_forked_child_searches_and_writes_beside_its_parent(db):
    index, rows = db.create_vectors(), random_rows(3000)
    index.add(rows)
    expected = index.query(rows[:300]).ids

    def child():
        return index.query(rows[:300]).ids, index.add(rows[:1])

    assert np.array_equal(Child(child).result()[0], expected)
    assert len(index) == 3001 and index.check()


def test_a_fork_waits_for_another_threads_write(db):
    index, began = db.create_vectors(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(index.add, [[1.0]], progress=lambda _: (began.set(), time.sleep(0.2)))
        began.wait()
        Child(index.add, [[2.0]]).result()
    assert len(index) == 2 and index.check()


def test_a_child_refuses_a_file_that_was_forked_mid_read(lite):
    index = lite.create_vectors()
    index.add([[1.0]])

    def child():
        with pytest.raises(minicolumn.StorageError, match="forked while"):
            index.add([[2.0]])

    for _ in index.query_batches([[1.0]]):
        Child(child).result()
    assert len(index) == 1


def test_a_forgotten_database_does_not_spoil_a_fork(tmp_path):
    minicolumn.connect(tmp_path / "a.db").create_vectors().add([[1.0]])
    assert Child(lambda: len(minicolumn.connect(tmp_path / "a.db").index())).result() == 1


def test_a_database_in_memory_is_shared_by_threads_and_nested_calls():
    with minicolumn.connect(":memory:") as db, ThreadPoolExecutor(4) as pool:
        index = db.create_vectors()
        list(pool.map(lambda n: index.add([[n]]) and index.query([[n]]), range(20)))
        for _ in index.query_batches([[1.0]]):
            assert len(index) == 20
            with pytest.raises(minicolumn.ArgumentError, match="being read"):
                index.add([[1.0]])
        db.compact()
        assert index.check() and len(index) == 20


@pytest.mark.parametrize("writer_is_open", [False, True])
def test_a_read_only_file_in_a_read_only_folder(writer_is_open):
    folder = Path(tempfile.mkdtemp())  # pytest's own folders are closed to other users
    path, stop = folder / "a.db", threading.Event()

    def fill():
        with minicolumn.connect(path) as db:
            db.create_vectors().add(random_rows(50))
            db.index().query(random_rows(1))
            assert db.index().check()

    def hold():
        with minicolumn.connect(path) as db:
            db.index().add(random_rows(1, seed=1))
            (folder / "held").touch()
            stop.wait(60)

    def read():
        if os.geteuid() == 0:
            os.setuid(65534)
        with minicolumn.connect(path) as db:
            with pytest.raises(minicolumn.StorageError, match="write access"):
                db.index().add(random_rows(1))
            return len(db.index()), db.index().query(random_rows(1)).ids[0, 0], db.index().check().ok

    fill()
    holder = Child(hold) if writer_is_open else None
    try:
        while holder and not (folder / "held").exists():
            time.sleep(0.01)
        before = sorted(folder.iterdir())
        for entry in [*before, folder]:
            entry.chmod(0o555)
        assert Child(read).result() == (50 + writer_is_open, 0, True)
        assert sorted(folder.iterdir()) == before
    finally:
        if holder:
            holder.kill()
        folder.chmod(0o700)
        shutil.rmtree(folder)


def test_a_read_only_role(postgres):
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.create_vectors().add(random_rows(50))
    postgres.execute(f"CREATE ROLE reader LOGIN PASSWORD '{postgres.password}'")
    postgres.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader", url)
    with minicolumn.connect(url.replace("//postgres:", "//reader:")) as db:
        assert db.index().query(random_rows(1)).ids[0, 0] == 0 and db.index().check()
        for change in (lambda: db.index().delete(0), db.compact):
            with pytest.raises(minicolumn.StorageError, match="permission denied"):
                change()
        postgres.execute("GRANT ALL ON ALL TABLES IN SCHEMA public TO reader", url)
        with pytest.raises(minicolumn.StorageError, match="the tables' owner"):
            db.compact()
