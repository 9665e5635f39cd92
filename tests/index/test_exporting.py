"""An export ingests back, with no flags, to the same rows, votes and classes."""

import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
import states
import twin


def copied(db, index, tmp_path, name="copy", **roles):
    path = tmp_path / f"{name}.parquet"
    assert index.export(path) == len(index)
    copy = db.open_or_create(name)
    copy.ingest(path, **roles)
    return copy


def assert_same(copy, index, queries):
    assert states.rows_of(copy) == states.rows_of(index)
    assert (copy.columns, copy.features) == (index.columns, index.features)
    hits, expected = copy.query(queries), index.query(queries)
    assert hits.to_arrow().drop_columns("id") == expected.to_arrow().drop_columns("id")
    assert copy.classify(queries).to_arrow() == index.classify(queries).to_arrow()


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    styles=st.lists(st.sampled_from(twin.COLUMN_STYLES), min_size=1, max_size=8),
    labels=st.sampled_from([[1, 2], [0.5, -1.0], [True, None], ["007", "NA", "=1", ""], [["a", "b"], ["b"]]]),
    keyed=st.booleans(),
)
def test_any_table_comes_back(tmp_path_factory, seed, styles, labels, keyed):
    rng = np.random.default_rng(seed)
    table = twin.random_table(rng, styles, 40, missing=0.2)
    with minicolumn.connect(":memory:") as db, states.segments_of(16):
        index = db.create_vectors()
        index.add(
            table, [labels[n] for n in rng.integers(len(labels), size=40)], range(40) if keyed else None
        )
        index.delete([0, 20])
        assert_same(copied(db, index, tmp_path_factory.mktemp("export")), index, twin.take(table, range(5)))


def test_roles_kinds_and_defaults_come_back(db, tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "".join(f"k{n},{n % 3}{n % 2},,{n / 7},junk,2026-01-{n + 1:02},c{n % 2}\n" for n in range(20))
    )
    index = db.create_vectors(id=1, text=[2, 3], ignore=5, label="last")
    index.ingest(path)
    with index._index.handle.writing() as (_, record):
        record.settings["defaults"] = {"radius": 0.25, "voters": 3, "weights": {"4": 3}}
    copy = copied(db, index, tmp_path)
    assert_same(copy, index, path)
    assert [feature.weight for feature in copy.features] == [1, 1, 3, 1]
    assert copy.ingest(path)[0].rows == len(copy) == 20  # later files without a header still fit


@pytest.mark.parametrize("sets", [[[1.5, 1.5, 8.0], [], [2.0]], [["a", "NA"], ["007"], ["a"]]])
def test_sets_come_back(lite, tmp_path, sets):
    index, copy = lite.create_sets(), lite.open_or_create("copy", "sets")
    index.add(sets, labels=[1, 2, 1], ids=["p", "q", "r"])
    index.export(tmp_path / "out.parquet")
    copy.ingest(tmp_path / "out.parquet")
    assert states.rows_of(copy) == states.rows_of(index)
    assert copy.query(sets).to_arrow() == index.query(sets).to_arrow()


@pytest.fixture
def index(lite, tmp_path):
    index = lite.create_vectors(**states.ROLES)
    index.ingest(states.write(tmp_path / "a.csv", range(20)))
    return index


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ({"label": "LABEL", "id": "id"}, "id number number text label"),
        ({"text": "y"}, "id number text text label"),
        ({"label": "colour"}, "id number number label kept"),
        ({"ignore": ["id", "x"]}, "ignored ignored number text label"),
    ],
)
def test_flags_overrule_what_an_export_says(lite, index, tmp_path, roles, expected):
    copy = copied(lite, index, tmp_path, **roles)
    assert [column.kind or column.role for column in copy.columns] == expected.split()


def test_an_export_that_another_tool_changed(lite, index, tmp_path):
    index.export(path := tmp_path / "out.parquet")
    pq.write_table(pq.read_table(path).drop_columns(["x", "id"]), path)
    lite.open_or_create("copy").ingest(path)
    assert [column.role for column in lite["copy"].columns] == ["feature", "feature", "label"]


def test_csv_escapes_formulas_and_json_lines_does_not(lite, tmp_path):
    texts = ["=1+1", "@x", "-1", "+2.5", "-1+cmd", "a\n=b", "x;=y"]
    index = lite.create_vectors()
    index.add({"=name": texts, "n": [-1.5] * 7}, labels=texts)
    index.export(tmp_path / "out.csv")
    index.export(tmp_path / "out.jsonl")
    with open(tmp_path / "out.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n", "label"]
    assert rows == [[text, "-1.5", text] for text in ["'=1+1", "'@x", "-1", "+2.5", "'-1+cmd", *texts[5:]]]
    assert '"x;=y"' in (tmp_path / "out.csv").read_text()
    assert [json.loads(line)["label"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == texts


def test_a_file_appears_whole_or_not_at_all(index, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (path := folder / "out.parquet").write_text("precious")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError):
        index.export(path, progress=lambda _: 1 / 0)
    assert list(folder.iterdir()) == [path] and path.read_text() == "precious"
    assert index.export(path) == 20 and path.stat().st_mode & 0o777 == 0o600


def test_targets_that_are_refused(index, tmp_path):
    with pytest.raises(minicolumn.ArgumentError, match="the database itself"):
        index.export(index._index.handle.store.label, file_format="csv")
    with pytest.raises(minicolumn.ArgumentError, match=r"Cannot export as \.gz"):
        index.export(tmp_path / "out.csv.gz")
    with pytest.raises(minicolumn.StorageError, match="Cannot write"):
        index.export(tmp_path / "absent" / "out.csv")


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.jsonl"])
def test_an_index_without_rows(lite, index, tmp_path, name):
    index.delete(where="y >= 0", all=True)
    assert index.export(tmp_path / name) == lite.create_vectors("new").export(tmp_path / f"new-{name}") == 0


def test_links_and_padded_labels_survive_an_export(lite, tmp_path):
    index, copy = lite.create_vectors("t"), lite.create_vectors("copy")
    index.add(np.eye(2), labels=np.array([" a", "a"]))
    index.link({" a": "left", "a": "right"})
    index.export(tmp_path / "rows.parquet")
    copy.ingest(tmp_path / "rows.parquet")
    assert copy.classify(np.eye(2)).labels.tolist() == [" a", "a"]
    assert copy.classify(np.eye(2), level=2).labels.tolist() == ["left", "right"]


@pytest.mark.parametrize("kind", ["vectors", "sets", "mac"])
def test_no_kind_of_index_exports_over_its_own_file(lite, tmp_path, kind):
    (path := tmp_path / "in.jsonl").write_text(text := '{"x": 1}\n' if kind == "vectors" else '["a", "b"]\n')
    (index := lite.open_or_create(kind=kind)).ingest(path)
    with pytest.raises(minicolumn.ArgumentError, match="an index is read from"):
        index.export(path)
    assert path.read_text() == text
