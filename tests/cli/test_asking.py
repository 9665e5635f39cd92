"""Queries on the command line, the columns that answers show, and the help that leads to them."""

import re
from pathlib import Path

import pytest

from minicolumn_cli import terminal
from minicolumn_cli.main import cli


@pytest.fixture
def stones(shell):
    Path("s.csv").write_text('carat,cut,"a=b","w,h",price\n1,Ideal,x=y,5,900\n0.3,Very Good,z,6,100\n')
    shell("ingest s.db s.csv --keep price")
    return shell


@pytest.mark.parametrize(
    "words, id",
    [("carat=0.3", 1), ("'CUT=Very Good' carat=", 1), ("a=b=x=y", 0), ("carat=0,3 --decimal ,", 1)],
)
def test_a_row_is_written_on_the_command_line(stones, words, id):
    result = stones(f"query s.db {words} -k 1")
    assert result.stdout.splitlines()[1].startswith(f"0,1,{id},1,0,") and not result.stderr


def test_classify_and_explain_take_such_a_row(shell):
    assert shell("classify a.db id=rex x=4 y=4").stdout.splitlines()[1].startswith("rex,dog,")
    assert "0,1,a,1,0,cat,x,1,1,true" in shell("explain a.db x=1").stdout


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("carat=1 colour=D", 2, "'colour=D' names neither a file nor a feature. The features are carat, cut"),
        ("day=1/part.csv", 2, "neither a file nor a feature"),
        ("carat=1 price=5", 2, "use --where"),
        ("cut=Very Good", 2, "with quotes around"),
        ("carat=1 Carat=2", 2, "two different values"),
        ("carat=big", 1, "'big' is not a number. Correct it, or use --missing big."),
        ("carat=1 --delimiter ';'", 2, "--delimiter would have no effect"),
        ("carat=1 --like 0", 2, "Give either"),
        ("carat=1 --nested --format csv", 2, "no effect"),
        ("carat=1 --nested --into found", 2, "no effect"),
        ("carat=1 --columns cut,colour", 1, "no column 'colour'"),
    ],
)
def test_no_word_is_ignored(stones, words, status, message):
    assert message in stones(f"query s.db {words}", status).stderr


def test_a_pair_names_the_longest_column_and_never_one_of_two(shell):
    Path("c.jsonl").write_text('{"color": "red", "color=red": 1, "Ab": 1, "aB": 2}\n')
    shell("ingest c.db c.jsonl")
    assert ",color=red,1,1,true" in shell("explain c.db color=red=1").stdout
    assert ",aB,2,2,true" in shell("explain c.db aB=2").stdout
    assert "neither a file nor a feature" in shell("query c.db ab=2", 2).stderr


def test_all_may_stand_in_a_list_of_columns(stones):
    header = stones("query s.db carat=1 --columns cut,all").stdout.splitlines()[0]
    assert header.endswith(',price,cut,carat,a=b,"w,h"')


def test_a_file_may_have_an_equals_sign_in_its_name(stones):
    Path("carat=1").write_text(Path("s.csv").read_text())
    assert len(stones("query s.db carat=1 -k 1").stdout.splitlines()) == 3


def test_text_in_another_case_is_noted_beside_the_answer(stones):
    result = stones("query s.db carat=1 cut=ideal")
    assert result.stderr.startswith("Note: No stored row has 'ideal'") and "has 'Ideal'" in result.stderr
    assert result.stdout.count("\n") == 2


@pytest.mark.parametrize(
    "flags, fields",
    [
        ("", ""),
        ("--format table", ""),
        ("--columns all", ',carat,cut,a=b,"w,h"'),
        ("--columns 'cut, carat' --columns w,h", ',cut,carat,"w,h"'),
    ],
)
def test_a_pipe_gets_only_the_columns_that_were_named(stones, flags, fields):
    header = stones(f"query s.db --like 0 {flags}").stdout.splitlines()[0]
    assert re.sub(" +", ",", header) == "query,rank,id,votes,distance,price" + fields


@pytest.mark.parametrize(
    "width, fields, hidden", [(80, "cut carat a=b w,h", 0), (53, "cut carat", 2), (39, "", 4)]
)
def test_a_terminal_shows_the_features_that_fit(stones, monkeypatch, width, fields, hidden):
    monkeypatch.setattr(terminal, "width", lambda: width)
    result = stones("query s.db cut=Ideal --format table")
    assert result.stdout.splitlines()[0].split()[6:] == fields.split()
    assert result.stderr.startswith(f"{hidden} more features did not fit") if hidden else not result.stderr


def test_help_lists_each_command_once_under_its_task(shell):
    sections = shell("--help").stdout.partition("Store rows:")[2]
    assert sorted(re.findall(r"^  (\w+) ", sections, re.MULTILINE)) == sorted(cli.list_commands(None))
    assert re.search(r"\nAsk:\n  query ", sections)


def test_a_commands_help_starts_with_its_own_flags(shell):
    titles = re.findall(r"^(\w.*):$", shell("classify --help").stdout, re.MULTILINE)
    assert (titles[0], titles[-1]) == ("Options", "Flags for the database") and "Flags for matching" in titles


def test_defaults_are_set_and_shown(shell):
    shown = shell("defaults a.db --measure l1 --weight X=0.5 --format table").stdout
    assert "Measure     l1" in shown and "Weight 0.5  x" in shown and "Radius" not in shown
    assert shell("query a.db x=1").stdout.startswith("query,rank,id,distance,label\n")
    assert "--radius has no effect" in shell("defaults a.db --radius 2", 1).stderr


def test_setting_a_default_says_when_it_removes_what_tune_fitted(shell):
    rows = [f"{x},{x * 7 % 40},{3 * x + 5 * (x * 7 % 40)}" for x in range(300)]
    Path("p.csv").write_text("\n".join(["x,y,price", *rows]))
    shell("ingest p.db p.csv --target price")
    shell("tune p.db")
    assert not shell("defaults p.db").stderr
    assert "are gone" in shell("defaults p.db --weight x=2").stderr
    assert not shell("defaults p.db --weight x=3").stderr
