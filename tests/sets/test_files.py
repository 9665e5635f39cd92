"""Each way of writing sets down gives the same index, from Python and from the command line."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from click.testing import CliRunner

import minicolumn
from minicolumn_cli.main import cli

SETS = {"a": [1.5, 8, 8], "b": [2], "c": [1.5, 3]}
RECORDS = [{"key": key, "mz": items, "other": [0]} for key, items in SETS.items()]
FILES = {
    "lists.jsonl": ("".join(f"{json.dumps(record)}\n" for record in RECORDS), {"items": "mz", "id": "key"}),
    "long.csv": ("key,mz\na,1.5\nb,2\na,8\nc,1.5\nc,3\na,8\n", {"items": "mz", "id": "key"}),
    "long_by_id.csv": ("key,mz\na,1.5\nb,2\na,8\nc,1.5\nc,3\na,8\n", {"id": "key"}),
    "cells.csv": ("key,mz\na,1.5 8 8\nb,2\nc,1.5 3\n", {"items": "mz", "id": "key"}),
    "keyed.txt": ("a,1.5,8,8\nb,2\nc,1.5,3\n", {"id": "1"}),
    "spaces.txt": ("1.5 8 8\n2\n1.5 3\n", {}),
    "commas.csv": ("1.5,8,8\r\n2\r\n1.5,3\r\n", {}),
    "lists.parquet": (None, {"items": "mz", "id": "key"}),
}


def write(folder, name):
    if FILES[name][0] is None:
        pq.write_table(pa.Table.from_pylist(RECORDS), folder / name)
    else:
        (folder / name).write_text(FILES[name][0])
    return folder / name


def run(*words, status=0):
    result = CliRunner().invoke(cli, list(map(str, words)))
    assert result.exit_code == status, result.output
    return result.output if status else result.stdout


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("roles_at", ["create", "ingest"])
def test_every_form_of_file(lite, tmp_path, name, roles_at):
    path, roles = write(tmp_path, name), FILES[name][1]
    index = lite.create_sets("s", **(roles if roles_at == "create" else {}))
    index.ingest(path, **(roles if roles_at == "ingest" else {}))
    assert [result.rows for result in index.ingest(path)] == [0]
    assert index.query([[1.5, 8]], 3).scores.tolist() == [[2 / 3, 1 / 3, 0]]
    own = index.query(path, 1).to_arrow().to_pydict()
    assert own["score"] == [1, 1, 1]
    assert own["query"] == own["id"] == (list(SETS) if roles else [0, 1, 2])


def test_lines_of_queries_have_no_id_unless_the_stored_lines_had(lite, tmp_path):
    index = lite.create_sets("s", items="mz", id="key")
    index.ingest(write(tmp_path, "lists.jsonl"))
    assert index.query(write(tmp_path, "commas.csv"), 1).scores.tolist() == [[1], [1], [1]]


def test_a_grown_file_is_resumed(db, tmp_path):
    path, index = tmp_path / "baskets.txt", db.create_sets("s")
    path.write_text("milk bread\neggs\n")
    index.ingest(path)
    path.write_text("milk bread\neggs\nmilk tea jam\n")
    assert [result.rows for result in index.ingest(path)] == [1]
    assert index.query([["milk"]], 3).ids.tolist() == [[0, 2, -1]]


def test_an_unclear_or_absent_column_is_named(lite, tmp_path):
    path, index = write(tmp_path, "lists.jsonl"), lite.create_sets("s")
    with pytest.raises(minicolumn.InputError, match="items="):
        index.ingest(path)
    with pytest.raises(minicolumn.NotFoundError, match="'peaks'"):
        index.ingest(path, items="peaks")
    with pytest.raises(minicolumn.ArgumentError, match="colour="):
        index.ingest(path, colour="red")


def test_the_commands(tmp_path):
    db, queries = tmp_path / "s.db", tmp_path / "queries.jsonl"
    run("ingest", db, write(tmp_path, "lists.jsonl"), "--sets", "--items", "mz", "--label", "key")
    queries.write_text('{"peaks": [1.4, 8], "mz": [2]}\n')

    def best(*flags):
        return json.loads(run("query", db, queries, "-k", 1, "--format", "jsonl", *flags))

    assert best() == {"query": 0, "rank": 1, "id": 1, "score": 1, "label": "b"}
    assert best("--items", "peaks")["score"] == 1 / 4
    assert best("--items", "peaks", "--within", 0, "--within", 0.1)["score"] == 1.5 / 3.5
    assert best("--items", "peaks", "--no-inhibition")["score"] == 2 / 5
    assert best("--items", "peaks", "--min-score", 0.25)["score"] == 1 / 4
    assert "0.25" not in run("query", db, queries, "--items", "peaks", "--min-score", 0.26)
    assert run("classify", db, queries, "--items", "peaks").splitlines()[1] == "0,a,1"
    assert "0,1,0,0.25,a,8,8,true" in run("explain", db, queries, "--items", "peaks")
    assert "--within" in run("query", db, queries, "--radius", 2, status=1)


def test_flags_for_sets_are_refused_for_vectors(tmp_path):
    db, path = tmp_path / "v.db", write(tmp_path, "long.csv")
    run("ingest", db, path)
    assert "inhibition" in run("query", db, path, "--no-inhibition", status=1)
    assert "--min-score" in run("query", db, path, "--min-score", 0.5, status=1)
    assert "holds vectors" in run("ingest", db, path, "--sets", "--index", "default", status=1)


@pytest.mark.parametrize(
    ("stored", "line", "items"),
    [
        ("whole milk,tea\nrye bread,jam\n", "whole milk", ["whole milk"]),
        ("whole milk,tea\nrye bread,jam\n", "tea,whole milk in a can", ["tea", "whole milk in a can"]),
        ("the cat sat on the mat\nwell, he said that it was fine\n", "well, he", ["well,", "he"]),
        ("milk,tea\nbread,jam\n", "milk tea", ["milk", "tea"]),
        ("items for sale\nthe cat sat\n", "items for you", ["items", "for", "you"]),
    ],
)
def test_a_lone_line_is_parted_like_the_stored_ones(db, tmp_path, stored, line, items):
    (tmp_path / "stored.txt").write_text(stored)
    (tmp_path / "line.txt").write_text(f"{line}\n")
    index = db.create_sets()
    index.ingest(tmp_path / "stored.txt")
    scores = index.query(tmp_path / "line.txt").scores
    assert scores.any()
    assert scores.tolist() == index.query([items]).scores.tolist()
    index.ingest(tmp_path / "line.txt")
    assert index.get([2])["items"].to_pylist() == [items]


def test_a_sparse_matrix_is_refused_with_the_way_to_give_it(lite):
    matrix, index = scipy.sparse.csr_matrix([[0, 1, 1], [1, 0, 0]]), lite.create_sets()
    with pytest.raises(minicolumn.InputError, match="tolil"):
        index.add(matrix)
    index.add(matrix.tolil().rows)
    assert index.get([0, 1])["items"].to_pylist() == [[1, 2], [0]]
