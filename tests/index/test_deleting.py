"""A slip in a delete or an upsert costs no data."""

import numpy as np
import pandas as pd
import pytest

import minicolumn
import states


@pytest.fixture
def index(db):
    index = db.create_vectors(id="id", label="kind", keep="note")
    index.add(
        [{"id": "a", "x": 1, "kind": "oat", "note": "dry"}, {"id": "b", "x": 2, "kind": "rye", "note": "wet"}]
    )
    return index


def cells_of(index, *ids):
    return [(row["x"], row["kind"], row["note"]) for row in index.get(ids).to_pylist()]


def test_a_dry_run_only_counts(index):
    assert index.delete(where="x > 1", dry_run=True) == 1
    assert index.delete(where="x > 0", dry_run=True) == index.delete(all=True, dry_run=True) == 2
    assert index.delete(["a", "zz"], dry_run=True) == 1
    assert states.ids_of(index) == ["a", "b"]


def test_every_row_goes_only_with_all(index):
    with pytest.raises(minicolumn.ArgumentError, match=r"All 2 rows.*all=True"):
        index.delete(where="x > 0")
    for arguments in ({}, {"where": []}, {"where": {}}, {"ids": ["a"], "all": True}):
        with pytest.raises(minicolumn.ArgumentError):
            index.delete(**arguments)
    assert index.delete(where="x > 1", all=True) == 1 and states.ids_of(index) == ["a"]
    assert index.delete(all=True) == 1 and len(index) == 0


@pytest.mark.parametrize("rows", [[{"id": "b", "x": 6}], pd.DataFrame({"id": ["b"], "x": [6]})])
def test_an_upsert_keeps_the_cells_that_it_does_not_mention(index, rows):
    index.add(rows)
    index.add([[7], [8]], ids=["a", "c"])
    assert cells_of(index, "a", "b", "c") == [(7, "oat", "dry"), (6, "rye", "wet"), (8, None, None)]


def test_each_dict_mentions_its_own_cells(index):
    index.add(
        [
            {"id": "a", "x": 3, "note": None},
            {"id": "b", "x": 4, "kind": "barley"},
            {"id": "b", "x": 5},
            {"id": "c", "x": 6, "note": "new"},
            {"id": "c", "x": 7},
        ]
    )
    assert cells_of(index, "a", "b", "c") == [(3, "oat", None), (5, "barley", "wet"), (7, None, "new")]


def test_values_from_an_iterator_are_read_once(index):
    assert index.query([1.0], within=9, where={"kind": iter(["oat"])}).found.tolist() == [1]
    assert index.delete(where=[("kind", "not in", iter(["oat"]))]) == 1
    assert states.ids_of(index) == ["a"]


@pytest.mark.parametrize(
    "form", [iter, np.array, lambda rows: dict(enumerate(rows)).values(), lambda rows: map(pd.Series, rows)]
)
def test_dicts_in_any_container_keep_what_they_do_not_mention(index, form):
    index.add(form([{"id": "a", "x": 3}, {"id": "b", "x": 4, "kind": "rice", "note": None}]))
    assert cells_of(index, "a", "b") == [(3, "oat", "dry"), (4, "rice", None)]
