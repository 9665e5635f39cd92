"""A database that the first release wrote still answers, resumes and changes."""

import gzip
import json

import pytest

import minicolumn
import states
import twin
from minicolumn.store import sources
from store.format_1 import make


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((make.HERE / "database.db.gz").read_bytes()))
    with minicolumn.connect(tmp_path / "old.db") as db:
        yield db


def test_it_is_sound_and_gives_the_recorded_answers(old):
    expected = json.loads((make.HERE / "answers.json").read_text())
    for hit in expected["baskets"]:
        assert hit.pop("label") is None  # an index with no label had this field too
    for _ in range(2):
        assert [problem for name in old for problem in old[name].check().problems] == []
        assert make.answers(old) == expected
        old.compact()


def test_its_answers_are_those_of_brute_force(old):
    rows = states.rows_of(old["rows"])
    stored, spreads = (
        {name: [row[name] for row in rows] for name in states.QUERIES},
        twin.spreads_of(old["rows"]),
    )
    for query, found in zip(
        twin.rows_of(states.QUERIES), twin.answers(old["rows"].query(states.QUERIES)), strict=True
    ):
        assert found == [(rows[row]["id"], *rest) for row, *rest in twin.ranking(stored, query, spreads)[:10]]


def test_its_file_is_known_and_goes_on(old, tmp_path):
    index, path = old["rows"], states.write(tmp_path / "moved.csv", make.ROWS)
    assert index.ingest(path)[0].rows == 0
    states.append(path, states.lines([5, 600]))
    assert index.ingest(path)[0].rows == 2
    assert len(index) == 601 and index.check()


def with_classes(db, labels):
    """An index as the first release left it, which took each spelling of a label for a class."""
    index = db.create_vectors(label="y", text="y")
    index.add({"x": range(len(labels)), "y": labels})
    with index._index.handle.writing() as (_, record):
        schema = record.settings["schema"]
        del schema["widths"], schema["spellings"]
        schema["roles"] = schema["roles"] | {"text": []}
    return index


@pytest.mark.parametrize("labels", [["3.1", "3.10"], ["1", "1.0", "2"], ["True", "true"], ["1.0", "2.0"]])
def test_classes_that_differ_in_spelling_survive_adds_and_exports(lite, tmp_path, labels):
    index = with_classes(lite, labels)
    for copies in (1, 2):
        index.export(path := tmp_path / f"{copies}.parquet")
        (copy := lite.create_vectors(f"copy {copies}")).ingest(path)
        assert [row["y"] for row in states.rows_of(copy)] == labels * copies
        index.add({"x": range(len(labels)), "y": labels})


@pytest.mark.parametrize("name", ["in", "moved"])
@pytest.mark.parametrize("values", [(10, 20, 10, 30), (10, 20, 10)])
def test_a_repeat_that_it_passed_over_undoes_no_later_file(lite, tmp_path, values, name):
    (folder := tmp_path / "in").mkdir()
    index = lite.create_vectors(id="id")
    for day, value in enumerate(values):
        (folder / f"{day}.csv").write_text(f"id,x\n1,{value}\n")
        if value not in values[:day]:
            index.ingest(folder / f"{day}.csv")
    with index._index.handle.writing() as (connection, record):
        for each in sources.every(connection, record.id):
            del each.progress["modified"]
            sources.remove(connection, [each])
            sources.add(connection, record.id, each.path, each.fingerprint, each.progress)
    folder = folder.rename(tmp_path / name)
    for _ in range(2):
        index.ingest(folder)
        assert index.get("1")["x"].to_pylist() == [values[-1]]
