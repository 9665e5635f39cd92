"""Following the advice in a message gives the right rows."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import minicolumn
from formats.reading import read
from minicolumn.errors import ReadOption
from minicolumn.formats import open_lists

SOME = "".join(f"{n},{n}\n" for n in range(1, 5))
APRIL, MARCH = (datetime(2026, *day, tzinfo=UTC).timestamp() for day in [(4, 3), (3, 4)])
SHORT = "a,b\n1,5,6\n2,7,8\n"
DITTO = 'a,b\n1,North\n2,"\n3,"\n4,South\n'
BACKSLASHES = "a,b\n1,C:\\\\new\n"

# Each case has a file, the option to take from the message, a value if it leaves that open, and column b.
CASES = [
    (f"a,b\n{SOME}5,many\n", "text", None, ["1", "2", "3", "4", "many"]),
    (f"a,b\n{SOME}5,many", "text", None, ["1", "2", "3", "4", "many"]),
    (f"a,b\n{SOME}5,12-", None, None, [1, 2, 3, 4, -12]),
    (f"a,b\n{SOME}5,12-3", "text", None, ["1", "2", "3", "4", "12-3"]),
    (f"a,b\n{SOME}5,many\n", "missing", None, [1, 2, 3, 4, None]),
    (f"a,b\n{SOME}5,many\n", "rejects", None, [1, 2, 3, 4]),
    (f"a,b\n{SOME}5\n", "rejects", None, [1, 2, 3, 4]),
    (f"a,b\n{SOME}Total,10\n", "rejects", None, [1, 2, 3, 4]),
    (f"a,b\n{SOME}5,-inf\n", "missing", None, [1, 2, 3, 4, None]),
    ("a,b\n1,9007199254740993\n", "text", None, ["9007199254740993"]),
    ('a,b\n1,1.5\n2,2.5\n3,"3,5"\n', "text", None, ["1.5", "2.5", "3,5"]),
    ('a,b\n1,"1,234"\n', "decimal", ",", [1.234]),
    ('a,b\n1,"1,234"\n', "decimal", ".", [1234]),
    ("a,b\n1,03/04/2026\n", "dates", "dmy", [APRIL]),
    ("a,b\n1,03/04/2026\n", "dates", "mdy", [MARCH]),
    ("a,b\n1,2026-04-03\n2,2026-03-04\n3,never\n", "missing", None, [APRIL, MARCH, None]),
    ("a,b\n1,1 kg\n2,2 kg\n3,3 kg\n4,4 kg\n", "text", None, ["1 kg", "2 kg", "3 kg", "4 kg"]),
    (SHORT, "row_names", True, [6, 8]),
    (SHORT, "row_names", False, [5, 7]),
    ("exported,today\na,b,c,d\nw,x,y,z\nw,y,x,z\n", "skip", None, ["x", "y"]),
    (DITTO, "quote", "none", ["North", '"', '"', "South"]),
    (DITTO, "quote", '"', ["North", "3,", "South"]),
    ('a,b\n1,"Big\n2,small\n', "quote", "none", ['"Big', "small"]),
    ("a,b\n" + "1,x\n" * 300 + '2,"5\\" disk"\n', "escape", None, ["x"] * 300 + ['5" disk']),
    (BACKSLASHES, "escape", "\\", ["C:\\new"]),
    (BACKSLASHES, "escape", "none", ["C:\\\\new"]),
    ("a,b\n1,'it''s'\n", "quote", "'", ["it's"]),
    ("a,b\n1,'it''s'\n", "quote", '"', ["'it''s'"]),
    ("a:b\n1:x,y\n2:z\n3:w\n", "delimiter", ":", ["x,y", "z", "w"]),
    ("a,b\n1,Москва и Тверь\n".encode("cp1251"), "encoding", "cp1251", ["Москва и Тверь"]),
    ("[\n1,2\n3,4\n".replace("[", "[{a},b"), "file_format", "csv", [2, 4]),
    ('{"a": 1, "b": [1]}\n{"a": 2, "b": [2, 3]}\n', "ignore", None, None),
]


@pytest.mark.parametrize(("content", "name", "value", "cells"), CASES, ids=[str(case[1]) for case in CASES])
def test_advice_works(file, tmp_path, monkeypatch, content, name, value, cells):
    monkeypatch.chdir(tmp_path)
    path, arguments = file(content), {}
    if name is not None:
        with minicolumn.connect("a.db") as db, pytest.raises(minicolumn.InputError) as refusal:
            db.open_or_create("t").ingest(path)
        assert "--" not in str(refusal.value)
        option = next(
            each
            for each in refusal.value.options
            if (each.name == name and each.value in (value, None)) or (each.name == name and value is None)
        )
        arguments = {name: option.value if value is None else value}
        if isinstance(option, ReadOption):
            arguments = {"read": replace(minicolumn.ReadOptions(), **arguments)}
    with minicolumn.connect("a.db") as db:
        index = db.open_or_create("t")
        index.ingest(path, **arguments)
        assert index.get(range(len(index))).to_pydict().get("b") == cells


def test_rejects_are_not_advised_where_they_would_take_most_rows(file):
    with minicolumn.connect(":memory:") as db, pytest.raises(minicolumn.InputError) as refusal:
        db.create_vectors().ingest(file("a,b,c\n" + SOME))
    assert [option.name for option in refusal.value.options] == ["delimiter", "skip"]


def advised(refusal, name):
    return [option.value for option in refusal.value.options if option.name == name]


def test_advice_for_one_object_of_objects_works(file):
    path = file(json.dumps({f"r{n}": {"x": n} for n in range(30)}))
    with pytest.raises(minicolumn.InputError) as refusal:
        read(path)
    assert read(path, file_format=advised(refusal, "file_format")[0])["r29.x"] == [29]


def test_advice_for_a_late_key_works(file):
    lines = [{"a": "x" * 1000}] * 1100 + [{"a": "x", "b": 1}]
    with pytest.raises(minicolumn.InputError, match="Add it to the first line, with null"):
        read(file("\n".join(map(json.dumps, lines))))
    lines[0] = lines[0] | {"b": None}
    assert read(file("\n".join(map(json.dumps, lines))))["b"] == [None] * 1100 + [1]


def test_advice_for_a_long_cell_works(file):
    path = file(f"a,b\n1,{'x' * 2**20}y\n")
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors()
        with pytest.raises(minicolumn.LimitError) as refusal:
            index.ingest(path)
        index.ingest(path, ignore=advised(refusal, "ignore"))
        assert index.get([0])["a"].to_pylist() == [1]


def test_advice_for_lists_that_look_like_a_table_works(file):
    path = file("key,item\n1,a\n1,b\n2,c\n")
    with pytest.raises(minicolumn.InputError) as refusal:
        open_lists(path)

    def lists(**asked):
        source = open_lists(path, **asked)
        return read(source, {source.items: "text"})[source.items]

    assert lists(id="key", items="item") == [["a", "b"], ["c"]]
    firsts = [lists(options=minicolumn.ReadOptions(header=each))[0] for each in advised(refusal, "header")]
    assert firsts == [["1", "a"], ["key", "item"]]
