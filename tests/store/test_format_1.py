"""A database that the first release wrote still answers, resumes and changes."""

import gzip
import json

import pytest

import minicolumn
import states
import twin
from store.format_1 import make


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((make.HERE / "database.db.gz").read_bytes()))
    with minicolumn.connect(tmp_path / "old.db") as db:
        yield db


def test_it_is_sound_and_gives_the_recorded_answers(old):
    expected = json.loads((make.HERE / "answers.json").read_text())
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
