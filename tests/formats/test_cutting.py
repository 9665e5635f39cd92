"""Chunks, positions and resuming."""

import csv
import gzip
import io
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.reading import batches, read
from minicolumn.errors import InputError, SourceChangedError
from minicolumn.formats import Position, ReadOptions, open_source

PACKINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "utf-16": lambda text: text.encode("utf-16"),
}


def lines(start, stop):
    return "".join(f"{n},{'é' * 20}{n % 7}\n" for n in range(start, stop))


@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(st.text('ab,"\n\r é', max_size=6), st.floats(-1e15, 1e15)), max_size=20),
    size=st.integers(1, 8),
    piece_bytes=st.integers(1, 64),
    ending=st.sampled_from(["\n", "\r\n"]),
    is_open=st.booleans(),
)
def test_any_cut_gives_what_the_csv_module_wrote(tmp_path_factory, rows, size, piece_bytes, ending, is_open):
    def line(row):
        text = io.StringIO()
        csv.writer(text).writerow(row)
        return text.getvalue().removesuffix("\r\n")

    path = tmp_path_factory.getbasetemp() / "cut.csv"
    path.write_bytes((ending.join(map(line, [("t", "x"), *rows])) + ending * (not is_open)).encode())
    source = open_source(path, ReadOptions(delimiter=",", quote='"', header=True, skip=0))
    source._parser.piece_bytes = piece_bytes
    wanted = {"t": [text.strip() or None for text, _ in rows], "x": [number for _, number in rows]}
    assert read(source, {"t": "verbatim", "x": "number"}, rows=size) == wanted


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_grown_file_continues_and_a_changed_one_does_not(file, packing):
    pack = PACKINGS[packing]
    chunks = list(open_source(file(pack("n,t\n" + lines(0, 30_000)))).chunks(12_000))
    assert [len(chunk.read({"n": "number"}, {}).table) for chunk in chunks] == [12_000, 12_000, 6_000]
    assert chunks[-1].fraction == 1

    grown = open_source(file(pack("n,t\n" + lines(0, 30_005) + "oops,x\n")))
    assert grown.continues(chunks[1].end)
    rest = next(batches(grown, {"n": "number"}, rows=10_000, start=chunks[1].end, reject=True))
    assert rest.table["n"].to_pylist() == list(range(24_000, 30_005))
    assert [record.line for record in rest.rejects] == [30_007]

    changed = open_source(file(pack("n,t\n" + lines(0, 30_000).replace("\n77,", "\n78,"))))
    assert not changed.continues(chunks[0].end)
    with pytest.raises(SourceChangedError):
        next(changed.chunks(10, chunks[0].end))
    assert not open_source(file(pack("n,t\n" + lines(0, 10)))).continues(chunks[0].end)


def test_gzip_members_that_were_appended_continue(file):
    first = gzip.compress(b"n\n1\n2\n")
    (chunk,) = open_source(file(first)).chunks(10)
    grown = open_source(file(first + gzip.compress(b"3\n")))
    assert grown.continues(chunk.end)
    assert read(grown, start=chunk.end) == {"n": [3]}


def test_a_chunk_of_a_plain_file_refers_to_it(file):
    path = file("n,t\n" + lines(0, 30_000))
    packed = pickle.dumps(next(open_source(path).chunks(30_000)))
    assert len(packed) < 2000
    with path.open("a") as growing:
        growing.write("1,a\n")
    assert len(pickle.loads(packed).read({"n": "number"}, {}).table) == 30_000
    file(path.read_bytes().replace(b"\n77,", b"\n78,"))
    with pytest.raises(SourceChangedError):
        pickle.loads(packed).read({"n": "number"}, {})


def test_a_last_line_with_no_end_is_read_and_read_again(file):
    (chunk,) = open_source(file("a,b\n1,2\n3,4")).chunks(10)
    batch = chunk.read({"b": "number"}, {})
    assert (chunk.open_ended, batch.open_row, batch.table["b"].to_pylist()) == (True, True, [2, 4])
    grown = open_source(file("a,b\n1,2\n3,45\n"))
    assert grown.continues(chunk.end)
    assert read(grown, start=chunk.end) == {"a": [3], "b": [45]}


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n3", "a,b\n1,2\n3,4e", 'a,b\n1,2\n3,"4', '{"a": 1, "b": 2}\n{"a": 3, "b'], ids=repr
)
def test_rows_before_a_half_written_line_can_be_committed(file, text):
    whole, half = open_source(file(text)).chunks(10)
    wants = {"a": "number", "b": "number"}
    assert whole.read(wants, {}).table.to_pydict() == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="line"):
        half.read(wants, {})
    batch = half.read(wants, {}, reject=True)
    assert (half.end, len(batch.table), len(batch.rejects), batch.open_row) == (whole.end, 0, 1, False)


def test_a_rejected_last_line_is_not_the_open_row(file):
    (batch,) = batches(open_source(file("a,b\n1,2\nx,4")), "number", reject=True)
    assert (len(batch.table), batch.open_row) == (1, False)


@pytest.mark.parametrize("text", ["", "\n\n", "a,b", "a,b\n", "a,b\n\n,\n", "\ufeff"])
def test_no_records_make_no_chunk(file, text):
    assert not list(open_source(file(text)).chunks(10))


@pytest.mark.parametrize("group_rows", [3, 10, 25, 100])
@pytest.mark.parametrize("form", ["parquet", "npy"])
def test_counted_files_resume_only_if_unchanged(tmp_path, form, group_rows):
    path = tmp_path / f"table.{form}"

    def save(count):
        if form == "npy":
            np.save(path, np.arange(count).reshape(-1, 1))
        else:
            pq.write_table(pa.table({"1": range(count)}), path, row_group_size=group_rows)

    save(47)
    chunks = [pickle.loads(pickle.dumps(chunk)) for chunk in open_source(path).chunks(10)]
    assert [len(chunk.read({"1": "number"}, {}).table) for chunk in chunks] == [10, 10, 10, 10, 7]
    again = open_source(path)
    assert again.continues(chunks[2].end)
    assert read(again, rows=10, start=chunks[2].end) == {"1": list(range(30, 47))}
    save(48)
    assert not open_source(path).continues(chunks[2].end)
    with pytest.raises(SourceChangedError):
        read(again, rows=10)


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_pipe_is_read_once(tmp_path, packing):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_bytes, args=[PACKINGS[packing]("n,t\n" + lines(0, 30_000))])
    writer.start()
    source = open_source(path)
    assert source.path is None
    assert read(source, rows=7000)["n"] == list(range(30_000))
    writer.join()
    with pytest.raises(InputError, match="twice"):
        read(source)


def test_small_input_needs_no_heavy_import():
    script = """
import sys, numpy
from minicolumn.formats import open_lists, open_source
for source in (open_source("-"), open_source({"a": 1, "b": "x"}), open_source(numpy.eye(2)), open_lists([["a"]])):
    for chunk in source.chunks(10):
        print(len(chunk.read(dict.fromkeys(source.columns, "infer"), {}).table))
print(*{"polars", "charset_normalizer", "arff", "pyarrow.parquet"} & set(sys.modules))
"""
    text = "a,b,c,d\n1.5,é,2026-01-01,007\nNA,?,,1\n"
    done = subprocess.run(
        [sys.executable, "-c", script], input=text.encode(), capture_output=True, check=True
    )
    assert done.stdout.split() == [b"2", b"1", b"2", b"1"]


@pytest.mark.parametrize(
    ("top", "rows"),
    [("a,b\n", "{0},1,2\n"), ("a,b\nlength,number\n", "1,2\n"), ("a,b\n", "1,C:\\\\new\n")],
    ids=["short header", "unknown units", "backslashes"],
)
def test_a_file_that_is_now_refused_from_the_top_still_resumes(file, top, rows):
    # Release 0.1.0 guessed at these files, and stored these options and this position.
    options = ReadOptions("csv", ",", header=True, skip=0)
    done = (top + "".join(map(rows.format, range(1, 6)))).encode()
    position = Position(len(done), done.count(b"\n"), xxhash.xxh3_128_hexdigest(done))
    source = open_source(file(done + rows.format(6).encode()), options, expect=["a", "b"])
    assert source.continues(position)
    assert read(source, {"a": "number"}, start=position) == {"a": [1]}
