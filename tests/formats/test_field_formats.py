"""ARFF, LIBSVM, and columns of embeddings."""

import gzip
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minicolumn
from formats.reading import batches, read
from minicolumn.errors import InputError
from minicolumn.formats import open_source

ARFF = """% Seeds, dried, weighed
@RELATION 'some seeds'

@attribute 'dry mass' REAL
@ATTRIBUTE count integer % as counted
@attribute kind {oat, 'wild rye', 3}
@attribute note string
@attribute day date "yyyy-MM-dd"
@DATA
1.5, 2, oat, 'it\\'s, fine', 2026-01-02
% between
?,3,'wild rye',NA,?
{0 2.5, 2 3, 3 x, 4 2026-01-03}
"""
SEEDS = {
    "dry mass": [1.5, None, 2.5],
    "count": [2, 3, 0],
    "kind": ["oat", "wild rye", "3"],
    "note": ["it's, fine", "NA", "x"],
    "day": [datetime(2026, 1, 2, tzinfo=UTC), None, datetime(2026, 1, 3, tzinfo=UTC)],
}


@pytest.mark.parametrize(
    "content", [ARFF, ARFF.replace("\n", "\r\n"), ARFF.encode("utf-8-sig"), gzip.compress(ARFF.encode())]
)
def test_arff_gives_its_declared_columns(file, content):
    assert read(file(content, "seeds"), rows=2) == SEEDS


def test_arff_accounts_for_each_line(file):
    source = open_source(file(ARFF + "1,2\n1,2,barley,x,?\n7,8,oat,y,?\n"))
    (batch,) = batches(source, reject=True)
    assert batch.table["count"].to_pylist() == [2, 3, 0, 8]
    assert [line.line for line in (*source.skipped, *batch.skipped, *batch.rejects)] == [1, 11, 14, 15]


@pytest.mark.parametrize(
    "text", ["@relation r\n@attribute a real\n", "@relation r\n@attribute a relational\n@data\n"]
)
def test_an_arff_header_that_cannot_be_used_is_named(file, text):
    with pytest.raises(InputError, match="ARFF"):
        open_source(file(text))


def test_libsvm_gives_a_label_and_zeros_for_absent_features(file):
    path = file("# heart\n+1 1:0.5 3:-2 \n-1 2:1e-3 # odd\n+1 1:7\n", "heart_scale")
    assert read(path, rows=2) == {
        "label": [1, -1, 1],
        "f1": [0.5, 0, 7],
        "f2": [0, 0.001, 0],
        "f3": [-2, 0, 0],
    }
    assert list(open_source(path, expect=["f1", "f5"]).columns) == ["label", "f1", "f2", "f3", "f4", "f5"]


def test_libsvm_with_queries_and_several_labels(file):
    assert read(file("2 qid:7 0:1\n1 qid:8 1:3\n")) == {
        "label": [2, 1],
        "qid": [7, 8],
        "f0": [1, 0],
        "f1": [0, 3],
    }
    assert read(file("1,2 1:5\n3 1:6\n", "a.svm"), {"label": "verbatim"}) == {"label": [[1, 2], [3]]}


def test_a_broken_libsvm_file_is_named_and_clock_times_are_none(file):
    with pytest.raises(InputError, match="LIBSVM"):
        read(file("1 1:5\n1 2:x\n", "a.svm"))
    assert read(file("1 9:30\n2 10:45\n3 11:00\n"))["2"] == ["9:30", "10:45", "11:00"]


VECTORS = np.arange(12, dtype="f4").reshape(3, 4) / 4
IDS = ["a", "b", "c"]


def as_parquet(folder):
    pq.write_table(pa.table({"id": IDS, "emb": VECTORS.tolist()}), folder / "a")
    return folder / "a"


def as_json_lines(folder):
    lines = (json.dumps({"id": id, "emb": row}) + "\n" for id, row in zip(IDS, VECTORS.tolist(), strict=True))
    (folder / "a").write_text("".join(lines))
    return folder / "a"


EMBEDDINGS = {
    "parquet": as_parquet,
    "json lines": as_json_lines,
    "pandas": lambda _: pd.DataFrame({"id": IDS, "emb": list(VECTORS)}),
    "polars": lambda _: pl.DataFrame({"id": IDS, "emb": VECTORS}),
    "matrix in a dict": lambda _: {"id": IDS, "emb": VECTORS},
    "tensor": lambda _: pa.table(
        {"id": IDS, "emb": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS.reshape(3, 2, 2))}
    ),
    "stream": lambda _: pa.table({"id": IDS, "emb": VECTORS.tolist()}).to_reader(1),
}


@pytest.mark.parametrize("form", EMBEDDINGS)
def test_lists_of_one_length_become_columns(tmp_path, form):
    assert read(EMBEDDINGS[form](tmp_path), rows=2) == {"id": IDS} | {
        f"emb.{n}": VECTORS[:, n].tolist() for n in range(4)
    }


@pytest.mark.parametrize("form", ["parquet", "json lines", "pandas"])
def test_embeddings_are_searched(tmp_path, form):
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors(id="id")
        data = EMBEDDINGS[form](tmp_path)
        index.add(data) if form == "pandas" else index.ingest(data)
        assert index.query(data, k=1).ids[:, 0].tolist() == IDS
        assert index.query({"emb": VECTORS[1].tolist()}, k=1).ids.tolist() == [["b"]]
        assert index.query(VECTORS[::-1], k=1).ids[:, 0].tolist() == IDS[::-1]


def test_a_list_of_another_length_is_a_bad_row_and_a_missing_one_has_missing_cells():
    source = open_source({"emb": [[1, 2]] * 20 + [None, [1, 2, 3]]})
    (batch,) = batches(source, reject=True)
    assert batch.table.slice(19).to_pydict() == {"emb.0": [1, None], "emb.1": [2, None]}
    assert [record.line for record in batch.rejects] == [22]


def test_a_list_column_that_the_caller_names_stays_one():
    assert list(open_source({"tags": [[1, 2], [3, 4]], "x": [1, 2]}, expect=["tags"]).columns) == [
        "tags",
        "x",
    ]
