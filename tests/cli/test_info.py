"""What `info` tells of a database and of one index."""

import json
import os

import numpy as np
import pytest

import minicolumn


def test_one_index_is_described_with_its_columns_and_sizes(shell):
    lines = [line.split() for line in shell("info a.db --format table").stdout.splitlines()]
    assert ["Rows", "3"] in lines and ["kind", "label"] in lines
    assert [line[:3] for line in lines if line[:1] in (["On"], ["x"])] == [
        ["On", "disk", "about"],
        ["x", "feature", "number"],
    ]
    assert not any(line[:1] == ["C"] for line in lines)


def test_several_indexes_are_listed_and_one_can_be_picked(shell):
    shell("mac learn a.db - --index words --units 64", input="a b c\n")
    assert shell("info a.db --format table").stdout.startswith("name ")
    assert "In memory" in shell("info a.db --index words --format table").stdout
    assert [line.split(",")[0] for line in shell("info a.db --show sizes").stdout.split()] == [
        "name",
        "default",
        "words",
    ]
    assert "holds no rows" in shell("info a.db --index words --show columns", 1).stderr
    assert "no effect on a mac" in shell("info a.db --index words --connectivity", 2).stderr


def test_indexes_with_no_label_are_listed_without_that_column(shell):
    shell("ingest b.db t.csv --index one")
    shell("ingest b.db t.csv --index two")
    assert shell("info b.db --format table").stdout.split("\n")[0].split() == [
        "name",
        "kind",
        "rows",
        "features",
    ]


def test_the_papers_figures_are_behind_a_flag(shell):
    assert shell("info a.db").stdout.startswith("name,kind,rows,segments,deleted,features,label,id\n")
    assert json.loads(shell("info a.db --connectivity --format jsonl").stdout)["F"] == 2
    assert "no effect" in shell("info a.db --connectivity --show sizes", 2).stderr


def test_columns_are_records_too(shell):
    lines = shell("info a.db --show columns").stdout.split()
    assert lines[:2] == ["column,role,kind,spread,weight", "id,id,,,"] and len(lines) == 5


@pytest.mark.parametrize("kind", ["vectors", "sets"])
def test_sizes_are_near_those_of_the_file_and_of_the_cache(tmp_path, postgres, kind):
    rows, sizes = np.random.default_rng(0).normal(size=(20_000, 12)).round(2), []
    for address in (postgres.new_database(), tmp_path / "a.db"):
        with minicolumn.connect(address) as db:
            index = db.open_or_create(kind=kind)
            index.add(rows)
            sizes.append(index.sizes())
            index.query(rows[:2000], 1)
            assert 0.5 < sizes[-1].memory_bytes / db._cache.used < 2
    assert sizes[0] == sizes[1] and 0.6 < sizes[1].disk_bytes / os.path.getsize(tmp_path / "a.db") <= 1


def test_an_empty_index_has_sizes(lite):
    for index in (lite.create_vectors("v"), lite.create_sets("s"), lite.create_mac("m")):
        assert index.sizes() == (0, 0)
