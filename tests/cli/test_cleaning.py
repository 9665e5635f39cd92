"""fill, outliers and duplicates on the command line."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import minicolumn

PENGUINS = Path(__file__).parents[2] / "docs" / "penguins.csv"


def records(result):
    return list(csv.DictReader(result.stdout.splitlines()))


def test_fill_gives_back_a_file_with_all_of_its_columns(shell):
    text = 'note;Y;x;kind\n"=1+1";;3;\n007;2,5;1;cat\n'
    Path("new.csv").write_text(text)
    expected = "note,Y,x,kind\n'=1+1,5,3,\n007,2.5,1,cat\n"
    assert shell("fill a.db new.csv -k 1").stdout == expected
    assert shell("fill a.db - -k 1", input=text).stdout == expected
    assert records(shell("fill a.db x=1 -k 1")) == [{"x": "1", "y": "2"}]
    Path("none.csv").write_text("x,y,note\n")
    assert shell("fill a.db none.csv").stdout == "x,y,note\n"


def test_fill_refuses_a_folder_of_unlike_files(shell):
    Path("new").mkdir()
    Path("new/1.csv").write_text("x,y\n1,\n")
    Path("new/2.csv").write_text("y,x\n,3\n")
    assert shell("fill a.db new -k 1").stdout == "x,y\n1,2\n3,5\n"
    Path("new/3.csv").write_text("x,y,note\n1,,a\n")
    assert "different columns" in shell("fill a.db new", status=1).stderr


@pytest.mark.parametrize(
    "line, ask",
    [
        ("fill", lambda index: index.fill()),
        ("outliers --top 4 -k 3", lambda index: index.outliers(top=4, k=3).to_arrow()),
        ("outliers --top all --measure l1", lambda index: index.outliers(top="all", measure="l1").to_arrow()),
        ("duplicates --min-votes 6", lambda index: index.duplicates(min_votes=6).to_arrow()),
        ("duplicates --max-distance 0.5 --groups", lambda index: index.duplicates(max_distance=0.5).groups()),
    ],
)
def test_commands_give_what_the_methods_give(shell, line, ask):
    shell(f"ingest p.db {PENGUINS} --label species")
    with minicolumn.connect("p.db") as db:
        expected = ask(db.index()).to_pylist()
    assert expected
    assert list(map(json.loads, shell(f"{line} p.db --format jsonl").stdout.splitlines())) == expected
    shell(f"{line} p.db --into answers")
    with closing(sqlite3.connect("p.db")) as connection:
        assert connection.execute("select count(*) from answers").fetchall() == [(len(expected),)]


def test_outliers_of_standard_input(shell):
    text = "id,x,y\np,3,4\nq,3,90\n"
    assert [row["id"] for row in records(shell("outliers a.db -", input=text))] == ["q", "p"]
    assert [row["id"] for row in records(shell("outliers a.db - --top all", input=text))] == ["p", "q"]


def test_an_infinite_score_is_valid_json(shell):
    (line,) = shell("outliers a.db x=90 y=90 --max-distance 1 --format jsonl").stdout.splitlines()
    assert json.loads(line, parse_constant=pytest.fail)["score"] is None


def test_duplicates_says_which_rule_it_used(shell):
    assert "Only identical rows" in shell("duplicates a.db").stderr
    Path("people.csv").write_text(
        "a,b,c,d,e\n" + "".join(f"{n},{n},{n},{n},{n}\n" for n in range(20)) + "3,3,3,3,33\n"
    )
    shell("ingest p.db people.csv")
    result = shell("duplicates p.db")
    assert [(row["id"], row["other_id"], row["votes"]) for row in records(result)] == [("3", "20", "4")]
    assert "Found 1 pair in 1 group.\nRows paired if they were identical or had 3 votes" in result.stderr


def test_sets_have_duplicates_and_nothing_to_fill(shell):
    Path("baskets.txt").write_text("milk bread jam\nmilk bread\ntea\n")
    shell("ingest s.db baskets.txt --sets")
    assert records(shell("duplicates s.db")) == []
    assert [row["other_id"] for row in records(shell("duplicates s.db --min-score 0.6"))] == ["1"]
    assert "has no option --min-votes" in shell("duplicates s.db --min-votes 2", status=1).stderr
    assert "Only an index of vectors can fill cells" in shell("fill s.db", status=1).stderr
