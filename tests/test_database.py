"""Opening databases, and the indexes in them."""

import subprocess
import sys
import traceback

import pytest

import minicolumn
from postgres_server import free_port
from states import random_rows, sql


def test_indexes_are_independent(db):
    first, second = db.create_vectors("first"), db.create_vectors("second")
    first.add(random_rows(5), ids=range(5))
    second.add({"word": ["a", "b"]}, ids=[0, 1])
    first.delete(0)
    assert list(db) == ["first", "second"] and "second" in db and "third" not in db
    assert [(record["name"], record["rows"]) for record in db.info()] == [("first", 4), ("second", 2)]
    with pytest.raises(minicolumn.ExistsError):
        db.create_vectors("first")
    with pytest.raises(minicolumn.NotFoundError, match=r"several indexes.*'first', 'second'"):
        db.index()
    db.drop("first")
    db.compact()
    assert db.index().get(0).to_pylist() == [{"id": 0, "word": "a"}] and second.check()
    assert db.open_or_create().name == "second"
    with pytest.raises(minicolumn.NotFoundError, match="no longer"):
        first.add(random_rows(1), ids=[1])


def test_a_misspelt_name_fails_and_creates_nothing(db):
    db.create_vectors("forest")
    for call in (db.index, db.info, db.drop, db.compact):
        with pytest.raises(minicolumn.NotFoundError, match=r"no index 'forst'.*'forest'"):
            call("forst")
    assert list(db) == ["forest"]


def test_nothing_is_created_before_the_first_commit(tmp_path):
    with minicolumn.connect(tmp_path / "new.db") as db:
        assert list(db) == [] and len(db.open_or_create()) == 0
        for call in (
            db.info,
            db.index,
            db.compact,
            lambda: db.open_or_create().ingest(tmp_path / "absent.csv"),
        ):
            with pytest.raises(minicolumn.NotFoundError):
                call()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a b?.db", "100%#.db", "é[1].db"])
def test_any_path_is_just_a_path(tmp_path, name):
    with minicolumn.connect(tmp_path / name) as db:
        db.create_vectors()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_sqlite_url_and_a_percent_encoded_password(tmp_path, postgres):
    postgres.execute("CREATE ROLE odd LOGIN SUPERUSER PASSWORD 'p@ss/w%rd'")
    server = postgres.new_database().replace(f"postgres:{postgres.password}", "odd:p%40ss%2Fw%25rd")
    for url in (f"sqlite:///{tmp_path}/a.db", server):
        with minicolumn.connect(url) as db:
            index = db.create_vectors()
            assert index.add([[1.0]]) == 1 and "p%40ss" not in repr(db) + repr(index)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/name", "Check that the server is running"),
        ("postgresql://me@127.0.0.1:{port}/name?password=hunter2", "Check that the server is running"),
        ("postgresql://me:x@hunter2@127.0.0.1:{port}/name", "malformed"),
        ("postgresql://me:x@y/hunter2@127.0.0.1:{port}/name", "malformed"),
        ("postgresql:/me:hunter2@127.0.0.1:{port}/name", "malformed"),
        ("host=127.0.0.1 port={port} password=hunter2", "Write postgresql://user@host/name, and give"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/name?colour=red", "Correct it in the URL"),
        ("mysql://me:hunter2@127.0.0.1:{port}/name", "Cannot use a mysql database"),
    ],
)
def test_no_failure_shows_the_password(address, words):
    with pytest.raises(minicolumn.Error, match=words) as caught:
        minicolumn.connect(address.format(port=free_port()))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_password_and_an_absent_database(postgres):
    with pytest.raises(minicolumn.StorageError, match="Check the user and the password") as caught:
        minicolumn.connect(postgres.url().replace(postgres.password, "hunter2"))
    assert "hunter2" not in str(caught.value)
    with pytest.raises(minicolumn.StorageError, match="createdb"):
        minicolumn.connect(postgres.url("absent"))


def test_the_password_is_stored_nowhere(postgres, tmp_path):
    (path := tmp_path / "a.csv").write_text("x\n1\n")
    with minicolumn.connect(url := postgres.new_database()) as db:
        db.open_or_create().ingest(path)
        db.index().export(tmp_path / "out.parquet")
    stored = [sql(url, f"SELECT * FROM minicolumn_{table}") for table in ("indexes", "sources", "segments")]
    assert postgres.password not in f"{stored} {(tmp_path / 'out.parquet').read_bytes()}"


@pytest.mark.parametrize("options", [{"memory": "lots"}, {"memory": -1}, {"threads": 0}])
def test_bad_options(options):
    with pytest.raises(minicolumn.ArgumentError):
        minicolumn.connect(":memory:", **options)


@pytest.mark.parametrize("name", ["", "a\nb", "x" * 201, 5])
def test_bad_names(lite, name):
    with pytest.raises(minicolumn.ArgumentError, match="1 to 200 printable"):
        lite.create_vectors(name)


def test_arguments_of_the_wrong_type(lite):
    index = lite.create_vectors(keep=None)
    calls = [minicolumn.connect, lite.drop, index.export, index.preview, lambda _: lite[["default"]]]
    for call in calls:
        with pytest.raises(minicolumn.Error):
            call(None)
    assert list(lite) == ["default"]


def test_a_script_called_arff_can_read_arff(tmp_path):
    (tmp_path / "t.arff").write_text("@relation t\n@attribute x numeric\n@data\n1\n2\n")
    script = (
        "import minicolumn\nprint(minicolumn.connect(':memory:').create_vectors().ingest('t.arff')[0].rows)"
    )
    (tmp_path / "arff.py").write_text(script)
    assert subprocess.check_output([sys.executable, "arff.py"], cwd=tmp_path, text=True) == "2\n"


def test_a_database_in_memory_answers_from_its_latest_commit():
    with minicolumn.connect(":memory:") as db:
        db.create_vectors("t").add([[1.0], [5.0]])
        asker = db["t"]
        for _ in range(2):
            assert asker.query([[4.0]], k=1, measure="l1").ids.tolist() == [[1]]
        db["t"].add([[4.0]])
        assert asker.query([[4.0]], k=1, measure="l1").ids.tolist() == [[2]]
        db.drop("t")
        with pytest.raises(minicolumn.NotFoundError):
            asker.query([[4.0]])
