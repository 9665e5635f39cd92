import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from formats.reading import batches, read
from minicolumn.errors import InputError, NotFoundError
from minicolumn.formats import ReadOptions, open_lists

NUMBERS = [[1.5, 2, 2], [3], [4, 5]]
BASKETS = [["whole milk", "tea"], ["NA"], ["tea", "jam", "rye bread"]]
IDS = ["a", "b", "c"]


def lists(data, want="infer", options=None, **asked):
    """The ids, if there are any, and the lists."""
    source = open_lists(data, options or ReadOptions(), **asked)
    columns = read(source, dict.fromkeys(source.columns, "verbatim") | {source.items: want}, rows=2)
    found = columns.pop(source.items)
    return (next(iter(columns.values())), found) if columns else found


@pytest.mark.parametrize(
    ("text", "asked", "wanted"),
    [
        ("1.5 2 2 \n3\n\n  4\t5", {}, NUMBERS),
        ("1.5, 2, 2\r\n3\r\n4, 5\r\n", {}, NUMBERS),
        ("1.5,2,2\n3,,\n,,\n4,NA,5\n", {}, NUMBERS),
        ("1,5 2 2\n3\n4 5\n", {}, NUMBERS),
        ("1,5;2;2\n3\n4;5\n", {}, NUMBERS),
        ("[1.5, 2, 2]\n[3]\n[4, 5]\n", {}, NUMBERS),
        ("[[1.5, 2, 2], [3], [4, 5]]", {}, NUMBERS),
        ("whole milk,tea\nNA\ntea,jam,rye bread\n", {}, BASKETS),
        ('"whole milk","tea"\n"NA"\n"tea","jam","rye bread"\n', {}, BASKETS),
        ("a,1.5 2 2\nb,3\nc,4 5\n", {"id": "block"}, (IDS, NUMBERS)),
        ("a\t1.5 2 2\nb\t3\nc\t4 5\n", {"id": "first"}, (IDS, NUMBERS)),
        ("a,1.5,2,2\nb,3\nc,4,5\n", {"id": "1"}, (IDS, NUMBERS)),
        ("1.5 2 2\n3\n4 5\n", {"id": "block", "items": "mz", "expect": ["mz"]}, NUMBERS),
        ("a,1 2 3\nb,4 5 6\n", {}, (["a", "b"], [[1, 2, 3], [4, 5, 6]])),
        ("a,1 2 3\na,4 5 6\n", {"id": "1"}, (["a", "a"], [[1, 2, 3], [4, 5, 6]])),
        ("id,mz\na,1.5\nb,3\na,2\nc,4\nc,5\na,2\n", {"id": "ID"}, (IDS, NUMBERS)),
        ("a,1.5\nb,3\na,2\nc,4\nc,5\na,2\n", {"id": "1"}, (IDS, NUMBERS)),
        ("1.5,a\n3,b\n2,a\n4,c\n5,c\n2,a\n", {"id": "2", "items": "1"}, (IDS, NUMBERS)),
        ("id,mz\na,1.5 2 2\nb,3\nc,4 5\n", {"id": "id", "items": "mz"}, (IDS, NUMBERS)),
        ('id,mz\na,"[1.5, 2, 2]"\nb,[3]\nc,"[4, 5]"\n', {"items": "mz"}, (IDS, NUMBERS)),
        (pd.DataFrame({"id": IDS, "b": BASKETS}).to_csv(index=False), {"id": "id"}, (IDS, BASKETS)),
        ("id,item\nq,whole milk\n", {"id": "id"}, (["q"], [["whole milk"]])),
        (
            'so it was, "and so it is\nto be seen, by all of us\n',
            {},
            [["so", "it", "was,", '"and', "so", "it", "is"], ["to", "be", "seen,", "by", "all", "of", "us"]],
        ),
        ("", {}, []),
    ],
)
def test_lists_in_text(file, text, asked, wanted):
    path = file(text)
    assert lists(path, **asked) == wanted
    stored = ReadOptions(**asdict(open_lists(path, **asked).options))
    assert lists(path, options=stored, **asked) == wanted


def test_a_list_column_is_found_alone(file, tmp_path):
    table = {"id": IDS, "mz": NUMBERS}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    records = [{"id": id, "mz": mz} for id, mz in zip(IDS, NUMBERS, strict=True)]
    json_lines = file("".join(json.dumps(record) + "\n" for record in records), "a.jsonl")
    frames = pd.DataFrame(table), pl.from_arrow(pa.table(table))
    for data in (table, records, *frames, tmp_path / "a.parquet", json_lines):
        assert lists(data) == (IDS, NUMBERS)


@pytest.mark.parametrize(
    "data",
    [
        NUMBERS,
        [np.array(items, float) for items in NUMBERS],
        np.array([[1.5, 2, 2], [3, np.nan, np.nan], [4, 5, np.nan]]),
        pa.array(NUMBERS),
        pd.Series(NUMBERS),
        [(1.5, 2, None, 2), {3}, range(4, 6)],
    ],
)
def test_lists_in_memory(data):
    assert lists(data) == NUMBERS


def test_one_list_empty_lists_and_frames():
    assert lists([1, 2]) == lists({1, 2}) == lists(np.array([1, 2])) == [[1, 2]]
    assert lists([[], None, ["a"]]) == [[], [], ["a"]]
    assert lists([[[1, 2], []], [[3]]], "verbatim") == [[[1, 2], []], [[3]]]
    assert lists(np.arange(4).reshape(1, 2, 2), "verbatim") == [[[0, 1], [2, 3]]]


def test_wants_apply_to_the_elements(file):
    assert lists([[1, 2.0]], "text") == [["1", "2"]]
    assert lists(file("007 12\n"), "infer") == lists(file("007 12\n"), "verbatim") == [["007", "12"]]
    path = file("1 2\n3 x y\n4\n")
    with pytest.raises(InputError, match="line 2, column 'items': 'x' is not a number"):
        lists(path, "number")
    (batch,) = batches(open_lists(path), "number", reject=True)
    assert (batch.table["items"].to_pylist(), batch.rejects[0].text) == ([[1, 2], [4]], "3 x y")


def test_a_long_table_keeps_each_ids_first_other_cells():
    table = {"id": [7, 3, 7], "label": ["x", "y", "z"], "event": ["a", "b", "c"]}
    source = open_lists(table, id="id", expect=["label"])
    assert read(source, "verbatim") == {"id": [7, 3], "label": ["x", "y"], "event": [["a", "c"], ["b"]]}


@pytest.mark.parametrize(
    ("text", "asked", "error", "message"),
    [
        ('{"a": [1], "b": [2]}\n', {}, InputError, "items="),
        ('{"a": [1]}\n', {"items": "b"}, NotFoundError, "no column 'b'"),
        ("[[1], [2]]", {"items": "b"}, NotFoundError, "no column 'b'"),
        ("id,item\n1,a\n2,b\n", {"items": "itme"}, NotFoundError, "no column 'itme'"),
        ("id,item\n1,a\n1,b\n", {}, InputError, "id= and items="),
        ("id,item\n1,a\n,b\n", {"id": "id"}, InputError, "record 2: column 'id' is empty"),
        ("id,item\n1,a\n1,b\n2,c,d\n", {"id": "id"}, InputError, "line 4"),
    ],
)
def test_unclear_lists_are_refused(file, text, asked, error, message):
    with pytest.raises(error, match=message):
        lists(file(text), **asked)


def test_a_grown_file_of_lists_continues(file):
    (chunk,) = open_lists(file("1 2\n3 4")).chunks(10)
    grown = open_lists(file("1 2\n3 45 6\n"))
    assert grown.continues(chunk.end)
    assert read(grown, start=chunk.end) == {"items": [[3, 45, 6]]}


def test_without_line_ids_the_first_field_is_an_item(file):
    assert lists(file("tea,jam\ntea,rye\n"), id="1", line_ids=False) == [["tea", "jam"], ["tea", "rye"]]


def test_prose_that_starts_like_an_id_keeps_its_first_word(tmp_path):
    (tmp_path / "prompt.txt").write_text("Certainly, he replied to me and\n")
    source = open_lists(tmp_path / "prompt.txt", ReadOptions(delimiter=" "), line_ids=False)
    table = next(source.chunks(9)).read({source.items: "text"}, {}).table
    assert table[0].to_pylist() == [["Certainly,", "he", "replied", "to", "me", "and"]]


@pytest.mark.parametrize("text", ["1 2\n3 4 5\n", "[1, 2]\n[3]\n", "[[1, 2], [3]]", None])
def test_bare_lists_refuse_a_column_of_items(file, tmp_path, text):
    np.save(tmp_path / "a.npy", np.eye(2))
    for data in [file(text)] if text else [tmp_path / "a.npy", [[1, 2]], np.eye(2)]:
        with pytest.raises(NotFoundError, match=r"but bare lists\. Leave out items="):
            open_lists(data, items="mz")
