"""What we write never costs a database or an input, and all CSV is written alike."""

import csv
import datetime
import io
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicolumn import ArgumentError, write_tables
from minicolumn.formats.base import Reject
from minicolumn.formats.outputs import Protected
from minicolumn.formats.paths import fingerprint
from minicolumn.formats.rejects import check_rejects, write_rejects
from minicolumn.formats.writing import export_tables
from minicolumn.plots.confusion import draw_confusion
from minicolumn.record_text import format_records

TABLE = pa.table({"x": [1, 2]})
WRITERS = {
    "export": lambda path, protected: export_tables([TABLE], path, "csv", protected),
    "rejects": check_rejects,
    "plot": lambda path, protected: draw_confusion(path, "", ["a"], np.ones((1, 3), int), protected),
}


@pytest.fixture
def protected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train.csv", "grown.csv", "old.csv"):
        Path(name).write_text(f"x\n{name}\n")
    files = tuple((str(path), fingerprint(path)) for path in tmp_path.iterdir())
    Path("grown.csv").write_text("x\ngrown.csv\nmore\n")
    os.rename("old.csv", "moved.png")
    with closing(sqlite3.connect("other.png")) as other:
        other.execute("create table notes (body)")
    os.link("grown.csv", "hard.png")
    for link, target in {
        "to_input.png": "train.csv",
        "to_other.png": "other.png",
        "to_own.png": "own",
    }.items():
        os.symlink(target, link)
    return Protected(str(tmp_path / "own"), files)


def contents():
    return {path: path.exists() and path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("the database itself", "own ./own-wal own-shm own-journal to_own.png"),
        ("a SQLite database", "other.png other.png-wal other.png-shm other.png-journal to_other.png"),
        ("an index is read from", "train.csv grown.csv moved.png hard.png to_input.png"),
        ("a URL", "postgresql://ada:s3cret@/db.png"),
    ],
)
def test_no_output_replaces_a_database_or_an_input(protected, writer, words, names):
    before = contents()
    for name in names.split():
        if writer == "plot" and not name.endswith(".png"):
            continue
        with pytest.raises(ArgumentError, match=words):
            WRITERS[writer](name, protected)
    assert contents() == before


def test_an_export_may_be_replaced_even_if_it_equals_the_input(protected):
    export_tables([pa.table({"x": ["train.csv"]})], "out.csv", None, protected)
    assert Path("out.csv").read_bytes() == Path("train.csv").read_bytes()
    export_tables([TABLE], "out.csv", None, protected)
    assert Path("out.csv").read_text() == "x\n1\n2\n"


def test_a_database_that_appears_during_an_export_stays(protected):
    def tables():
        os.rename("other.png", "out.csv")
        yield TABLE

    with pytest.raises(ArgumentError, match="a SQLite database"):
        export_tables(tables(), "out.csv", None, protected)
    assert Path("out.csv").read_bytes().startswith(b"SQLite")


def test_a_file_that_the_shell_opened_keeps_what_it_held(protected):
    with open("log.csv", "a") as log:
        print("earlier", file=log, flush=True)
        export_tables([TABLE], f"/dev/fd/{log.fileno()}", "csv", protected)
    assert Path("log.csv").read_text() == "earlier\nx\n1\n2\n"


def test_rejects_go_on_in_a_file_with_windows_line_ends(protected):
    Path("bad.csv").write_bytes(b'file,line,reason,record\r\n"a.csv","2","why","x"\r\n')
    check_rejects("bad.csv", protected)
    write_rejects("bad.csv", "b.csv", [Reject(3, "why", "a;=b")])
    assert Path("bad.csv").read_text().endswith('"x"\nb.csv,3,why,"a;=b"\n')


def written(table, file_format):
    write_tables([table], stream := io.BytesIO(), file_format)
    return stream.getvalue().decode()


TEXTS = st.text("a1 ,;\"\t\r\n=-+@'\x0b\x0c\uff1d", max_size=4)
KINDS = [TEXTS, st.floats(), st.integers(-(2**63), 2**63 - 1), st.booleans(), st.lists(TEXTS, max_size=2)]


@given(st.dictionaries(TEXTS, st.sampled_from(KINDS), min_size=1, max_size=3), st.data())
def test_tables_and_records_are_written_alike(kinds, data):
    record = st.fixed_dictionaries({name: st.none() | kind for name, kind in kinds.items()})
    records = [{name: drawn[name] for name in kinds} for drawn in data.draw(st.lists(record, max_size=6))]
    table = pa.table({name: [record[name] for record in records] for name in kinds})
    for file_format in ("csv", "jsonl"):
        assert written(table, file_format) == format_records(records, list(kinds), file_format)
    rows = csv.reader(io.StringIO(written(table, "csv"), newline=""))
    assert list(map(len, rows)) == [len(kinds)] * (len(records) + 1)


def test_how_each_kind_of_value_is_written():
    record = {
        "f": "=1",
        "s": "a;b",
        "b": True,
        "l": [1, 2],
        "whole": 2.0,
        "small": 1e-5,
        "big": 1e10,
        "n": None,
    }
    line = '\'=1,"a;b",true,"[1, 2]",2,0.00001,1e+10,\n'
    assert written(pa.Table.from_pylist([record]), "csv").partition("\n")[2] == line


def test_times_and_short_floats_keep_their_digits():
    table = pa.table(
        {
            "time": pa.array([100], pa.timestamp("ns")),
            "day": [datetime.date(2026, 1, 3)],
            "short": pa.array([0.1], pa.float32()),
        }
    )
    cells = ["1970-01-01 00:00:00.000000100", "2026-01-03", 0.1]
    assert list(json.loads(written(table, "jsonl")).values()) == cells
    assert written(table, "csv").splitlines()[1] == ",".join(map(str, cells))


def test_no_output_replaces_the_file_of_another_index(lite, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text(f"{name},y\n1,2\n")
    lite.create_vectors("a").ingest(tmp_path / "a.csv")
    other = lite.create_vectors("b")
    other.ingest(tmp_path / "b.csv")
    with pytest.raises(ArgumentError, match="an index is read from"):
        other.export(tmp_path / "a.csv")
    with pytest.raises(ArgumentError, match="an index is read from"):
        lite.create_vectors("c").ingest(tmp_path / "b.csv", rejects=tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "a,y\n1,2\n"
