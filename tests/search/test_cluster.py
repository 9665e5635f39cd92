"""Two real worker processes give the answers of one process, also when one of them is killed."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import minicolumn
import states
import twin
from minicolumn.index import cluster
from minicolumn.ingest import dask as dask_ingest
from minicolumn.search import dask as dask_search
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.request import Request
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.measure import measure_for
from postgres_server import free_port
from search import test_filters as filter_tests
from sets import test_exact as set_tests
from tasks import test_classify as class_tests
from tasks import test_explain as explain_tests
from vectors import test_exact as vector_tests

pytestmark = pytest.mark.xdist_group("cluster")
ROWS = 400_000  # seven segments


@pytest.fixture(scope="module")
def shared_client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


@pytest.fixture
def client(shared_client, monkeypatch):
    monkeypatch.setattr(dask_ingest.DaskRunner, "segments_a_chunk", 1)  # so that a file makes several tasks
    shared_client.wait_for_workers(2, timeout=60)  # a killed one is started again
    return shared_client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each kind's file, its queries, and what one process makes of them."""
    folder, rng = tmp_path_factory.mktemp("cluster"), np.random.default_rng(0)
    labels = rng.choice(["a", "b", "c"], ROWS)
    table = pa.table(
        {"x": rng.integers(0, 60, ROWS), "y": rng.integers(0, 900, ROWS), "t": labels[::-1], "c": labels}
    )
    pyarrow.csv.write_csv(table, folder / "vectors.csv")
    items = pa.FixedSizeListArray.from_arrays(rng.integers(0, 90, 3 * ROWS), 3).cast(pa.list_(pa.int64()))
    pq.write_table(pa.table({"items": items, "c": labels}), folder / "sets.parquet", row_group_size=30_000)
    made = {}
    with minicolumn.connect(folder / "one.db") as db:
        for kind, name, queries in [
            ("vectors", "vectors.csv", table[:60]),
            ("sets", "sets.parquet", items[:60].to_pylist()),
        ]:
            index = db.open_or_create(kind, kind)
            index.ingest(folder / name, label="c")
            made[kind] = folder / name, queries, answers(index, queries)
    return made


def answers(index, queries, **options):
    classes = index.classify(queries, **options)
    filtered = index.query(queries, k=5, where="id < 3", **options)
    return (
        index.query(queries, **options).to_arrow(),
        filtered.to_arrow(),
        classes.labels.tolist(),
        classes.scores.tolist(),
    )


def kill_a_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["vectors", "sets"])
def test_workers_give_the_answers_of_one_process(db, client, files, kind):
    path, queries, expected = files[kind]
    index = db.open_or_create("t", kind)
    assert index.ingest(path, label="c", client=client)[0].rows == ROWS
    assert answers(index, queries, client=client) == answers(index, queries) == expected
    assert index.ingest(path, client=client)[0].rows == 0


def test_workers_give_the_same_estimates_and_probabilities(lite, client):
    rng, index = np.random.default_rng(0), lite.create_vectors()
    for _ in range(3):
        index.add(rows := rng.integers(0, 5, (100, 3)), labels=rng.integers(0, 2, 100))
    here, there = (index.predict(rows, target="label", client=each) for each in (None, client))
    np.testing.assert_allclose([there.values, there.high], [here.values, here.high])
    here, there = (index.classify(rows, client=each).probability(1) for each in (None, client))
    np.testing.assert_allclose(there, here)


@pytest.mark.parametrize("kind", ["vectors", "sets"])
def test_a_worker_killed_during_ingest_and_during_a_query(postgres, client, files, kind):
    path, queries, expected = files[kind]
    with minicolumn.connect(postgres.new_database()) as db:
        index, calls = db.open_or_create("t", kind), iter(range(99))
        index.ingest(
            path, label="c", client=client, progress=lambda _: next(calls) == 1 and kill_a_worker(client)
        )
        client.wait_for_workers(2)
        victim = min(client.nthreads())
        client.run(
            setattr, dask_search, "search", lambda *_: os.kill(os.getpid(), signal.SIGKILL), workers=[victim]
        )
        assert len(index) == ROWS and answers(index, queries, client=client) == expected
        assert victim not in client.nthreads()


def staged(db):
    with db._store.reading() as connection:
        return connection.exec_driver_sql(
            "SELECT count(*) FROM minicolumn_segments WHERE index_id < 0"
        ).scalar()


def test_tasks_that_run_twice_commit_once(db, client, files, monkeypatch):
    path, queries, expected = files["vectors"]
    prepare = dask_ingest.DaskRunner.begin
    monkeypatch.setattr(
        dask_ingest.DaskRunner, "begin", lambda *given: prepare(*given).result() and prepare(*given)
    )
    index = db.create_vectors("t", label="c")
    assert index.ingest(path, client=client)[0].rows == ROWS
    assert answers(index, queries) == expected and staged(db) == 0


def test_a_killed_run_resumes_and_compact_removes_what_it_left(db, client, files, monkeypatch):
    path, queries, expected = files["vectors"]
    index = db.create_vectors("t", label="c")

    def die(_):
        while not staged(db):
            time.sleep(0.01)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dask_ingest.segments, "remove_staged", lambda *_: None)
        index.ingest(path, client=client, progress=die)
    assert 0 < len(index) < ROWS and index.check()
    # The first of these takes segments away that the workers have written for this very run.
    calls = iter(range(99))
    index.ingest(path, client=client, progress=lambda _: next(calls) == 0 and db.compact())
    db.compact()
    assert answers(index, queries) == expected and staged(db) == 0 and index.check()


def test_workers_follow_a_database_that_was_deleted_and_made_again(client, tmp_path):
    for value in (1, 2):
        (tmp_path / "rows.csv").write_text(f"x\n{value}\n")
        with minicolumn.connect(tmp_path / "again.db") as db:
            index = db.create_vectors("t")
            index.ingest(tmp_path / "rows.csv", client=client)
            assert index.query([[value]], client=client).found.tolist() == [1]
        (tmp_path / "again.db").unlink()


def test_workers_that_write_to_another_database_end_in_an_error(lite, client, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("x\n1\n")
    elsewhere = cluster.Remote(str(tmp_path / "other.db"), 0)
    monkeypatch.setattr(
        cluster.Cluster, "_remote", property(lambda _: elsewhere, lambda *_: None), raising=False
    )
    with pytest.raises(minicolumn.StorageError, match="same database"):
        lite.create_vectors("t").ingest(tmp_path / "rows.csv", client=client)


def test_workers_see_the_callers_state_while_a_writer_compacts(postgres, client):
    with minicolumn.connect(postgres.new_database()) as db:
        index = db.create_vectors("t")
        index.add(np.arange(100.0)[:, None])
        with index._index.reader() as reader:
            writer = threading.Thread(target=index.delete, kwargs={"where": "id < 90"})
            writer.start()
            writer.join()
            executor = dask_search.DaskExecutor(cluster.Cluster(db._resources, client))
            searcher = Searcher(reader, measure_for(Matching(), reader), (), executor)
            found = searcher.nearest(searcher.measure.plain_probes(np.array([5.0]), 1), 1)
        assert found.best.rows.tolist() == [[5]]


def test_the_password_stays_out_of_logs_and_task_names(postgres, client, tmp_path):
    (tmp_path / "bad.csv").write_text("x,y\n1,2\n3,4,5\n6,7\n")
    (tmp_path / "twice.csv").write_text("x,y\n1,2\n")
    with minicolumn.connect(url := postgres.new_database()) as db:
        index = db.create_vectors("t")
        with pytest.raises(minicolumn.InputError, match="line 3"):
            index.ingest(tmp_path / "bad.csv", client=client)
        postgres.execute("ALTER TABLE minicolumn_postings RENAME TO gone", url)
        with pytest.raises(minicolumn.StorageError, match="minicolumn_postings"):
            index.ingest(tmp_path / "twice.csv", client=client)
    stories = client.run_on_scheduler(lambda dask_scheduler: str(list(dask_scheduler.transition_log)))
    logs = str([client.get_worker_logs(), client.get_scheduler_logs(), stories])
    assert "minicolumn-prepare" in logs and "Compute Failed" in logs and postgres.password not in logs


def test_sqlite_is_refused_for_workers_on_other_hosts(lite, client, monkeypatch):
    index = lite.create_vectors("t")
    monkeypatch.setattr(cluster, "socket", type("Elsewhere", (), {"gethostname": os.getpid}))
    with pytest.raises(minicolumn.ArgumentError, match="cannot be shared between hosts"):
        index.query([[1]], client=client)
    monkeypatch.setattr(cluster, "socket", socket)
    with minicolumn.connect(":memory:") as db, pytest.raises(minicolumn.ArgumentError, match="in memory"):
        db.create_vectors("t").query([[1]], client=client)


def test_the_commands_with_gzip_a_stream_and_rejects(postgres, client, tmp_path):
    def run(*words, **options):
        command = [
            sys.executable,
            "-m",
            "minicolumn_cli",
            *map(str, words),
            "--scheduler",
            client.scheduler.address,
        ]
        return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout

    with pa.CompressedOutputStream(str(tmp_path / "a.csv.gz"), "gzip") as stream:
        stream.write(b'x,note,c\n1,"two\nlines",low\n2,b\n9,c,high\n')
    url = postgres.new_database()
    run("ingest", url, tmp_path / "a.csv.gz", "--label", "c", "--rejects", tmp_path / "bad.csv")
    run("ingest", url, "-", input="x,note,c\n20,d,top\n")
    assert "2,b" in (tmp_path / "bad.csv").read_text()
    assert run("classify", url, "-", input="x,note\n20,d\n").splitlines()[1] == "0,top,1"
    assert run("query", url, "--like", "1", "-k", "1").splitlines()[1] == "1,1,1,2,0,high"


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_WAIT", 0.2)
    with pytest.raises(minicolumn.StorageError, match="Cannot reach a Dask scheduler"):
        minicolumn.cluster_client(f"tcp://127.0.0.1:{free_port()}")


class TestOrdinarySearchesOnWorkers:
    """The tests of one process, with every search sent to the workers."""

    @pytest.fixture(autouse=True)
    def on_workers(self, client, monkeypatch):
        usual = Request.__init__

        def with_client(request, index, measuring, options):
            usual(request, index, measuring, {**options, "client": client})

        monkeypatch.setattr(Request, "__init__", with_client)

    test_sizes_around_a_segment = staticmethod(vector_tests.test_sizes_around_a_segment)
    test_values_on_the_radius = staticmethod(vector_tests.test_values_exactly_on_the_radius_vote)
    test_more_ties = staticmethod(vector_tests.test_more_ties_than_their_first_room)
    test_extreme_values = staticmethod(vector_tests.test_extreme_values_and_rows_far_from_the_first_batch)
    test_empty_indexes = staticmethod(vector_tests.test_empty_and_fully_deleted_indexes_answer)
    test_sets = staticmethod(set_tests.test_every_roaring_container_across_segments)
    test_meanings_of_sets = staticmethod(set_tests.test_the_meanings_by_example)
    test_classes = staticmethod(class_tests.test_votes_equal_the_twin)
    test_top_voters = staticmethod(class_tests.test_top_voters_are_the_rows_tied_for_most_votes)
    test_several_labels = staticmethod(class_tests.test_a_row_gives_each_of_its_labels_its_full_weight)
    test_explanations = staticmethod(explain_tests.test_each_feature_votes_as_in_the_twin)
    test_filters = staticmethod(filter_tests.test_a_rare_filter_still_finds_its_best_rows)

    @pytest.mark.parametrize("roles", [{}, {"keep": "c"}, {"label": "c"}])
    def test_many_segments_equal_the_twin(self, lite, roles):
        rng, index = np.random.default_rng(0), lite.create_vectors(**roles)
        stored, queries = (twin.random_table(rng, ["normal", "small", "text"], n, 0.1) for n in (300, 20))
        with states.segments_of(40, run=3):
            index.add(stored | {"c": ["x"] * 300} if roles else stored)
        twin.assert_exact(index, stored, queries, 9)
