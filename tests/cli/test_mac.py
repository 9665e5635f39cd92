"""`minicolumn mac`, and the other commands on a mac."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.mac_study import uncorrelated
from minicolumn_cli.main import cli

EVENTS = {"a": ["open", "read", "close"], "b": ["login", "007", "NA", "logout"]}
FORMS = {
    "lines.txt": ("open read close\nlogin 007 NA logout\n", []),
    "ids.txt": ("a,open read close\nb,login 007 NA logout\n", []),
    "bare.jsonl": ("".join(f"{json.dumps(events)}\n" for events in EVENTS.values()), []),
    "keyed.jsonl": (
        "".join(f"{json.dumps({'id': k, 'events': v})}\n" for k, v in EVENTS.items()),
        ["--id", "id"],
    ),
    "long.csv": (
        "id,event\na,open\nb,login\nb,007\na,read\nb,NA\na,close\nb,logout\n",
        ["--id", "id", "--items", "event"],
    ),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, files=None, status=0):
        for name, text in (files or {}).items():
            (tmp_path / name).write_text(text)
        result = CliRunner().invoke(cli, list(words), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def lines(sequences):
    return "".join(f"{json.dumps(sequence)}\n" for sequence in sequences.tolist())


@pytest.mark.parametrize("name", FORMS)
def test_tokens_go_in_and_come_out(run, name):
    text, flags = FORMS[name]
    assert (
        "holds 2 sequences"
        in run("mac", "learn", "m.db", name, "--units", "64", *flags, files={name: text}).stderr
    )
    assert "already ingested" in run("mac", "learn", "m.db", name, *flags).stderr
    recalled = run(
        "mac", "recall", "m.db", "p.txt", "--format", "jsonl", files={"p.txt": "open\nlogin 007\nquit\n"}
    )
    assert records(recalled) == [
        {"query": 0, "familiarity": 1, "ended": True, "tokens": ["read", "close"]},
        {"query": 1, "familiarity": 1, "ended": True, "tokens": ["NA", "logout"]},
        {"query": 2, "familiarity": 0, "ended": False, "tokens": []},
    ]
    scores = records(run("mac", "score", "m.db", name, "--format", "jsonl", *flags))
    assert [score["query"] for score in scores] == (
        [0, 1] if name in ("lines.txt", "bare.jsonl") else ["a", "b"]
    )
    assert [score["frames"] for score in scores] == [[1] * 3, [1] * 4]


def test_prose_keeps_its_commas_and_text_stays_text(run):
    prose = "Yes, he said, and went down to the harbour with all of his friends that day\nsum =A1 \x1b[2J\n"
    run("mac", "learn", "m.db", "a.txt", "--units", "64", files={"a.txt": prose})
    result = run("mac", "recall", "m.db", "p.txt", "--steps", "3", files={"p.txt": "Yes, he\nsum\n"})
    assert [row["tokens"] for row in csv.DictReader(io.StringIO(result.stdout))] == [
        "said, and went",
        "'=A1 \x1b[2J",
    ]
    table = run("mac", "recall", "m.db", "p.txt", "--format", "table").stdout
    assert "that day" in table
    assert "\\x1b[2J" in table


@pytest.mark.parametrize("flags", [[], ["--rule", "random"], ["--wiring", "full", "--inputs", "500"]])
def test_frames_go_in_and_come_out(run, flags):
    sequences = uncorrelated(np.random.default_rng(0), 5, 4)
    run("mac", "learn", "m.db", "f.jsonl", *flags, files={"f.jsonl": lines(sequences)})
    result = run("mac", "recall", "m.db", "one.txt", files={"one.txt": lines(sequences[:1, :2])})
    [row] = csv.DictReader(io.StringIO(result.stdout))
    assert (json.loads(row["frames"]), row["ended"]) == (sequences[0, 2:].tolist(), "true")


def test_learn_warns_and_then_stops_as_the_mac_fills(run):
    sequences = uncorrelated(np.random.default_rng(0), 200)
    files = {f"{n}.jsonl": lines(part) for n, part in enumerate(np.split(sequences, [60, 120]))}
    learn = ["mac", "learn", "m.db", "--units", "8", "--rule", "random"]
    assert "Warning" not in run(*learn, "0.jsonl", files=files).stderr
    assert "nearly full." in run(*learn, "1.jsonl").stderr
    refused = run(*learn, "2.jsonl", status=1).stderr
    assert all(words in refused for words in ("still holds the 120", "--units 1", "--overfill"))
    overfilled = run(*learn, "2.jsonl", "--overfill").stderr
    assert "holds 200 sequences" in overfilled
    assert "is full." in overfilled


def test_a_folder_is_asked_as_it_is_learned(run, tmp_path):
    (tmp_path / "days").mkdir()
    files = {"days/1.txt": "a b c\nd e f\n", "days/2.txt": "g h i\n"}
    run("mac", "learn", "m.db", "days", "--units", "64", files=files)
    scores = records(run("mac", "score", "m.db", "days", "--format", "jsonl"))
    assert [(score["query"], score["lowest"]) for score in scores] == [(0, 1), (1, 1), (2, 1)]
    recalled = records(run("mac", "recall", "m.db", "days", "--format", "jsonl"))
    assert [(each["query"], each["ended"]) for each in recalled] == [(0, True), (1, True), (2, True)]


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("a.txt", "0.51 0.73 1.2\n0.4 3 0.9\n", []),
        ("a.txt", "0.51,0.73,1.2\n0.4,3,0.9\n", []),
        ("a.jsonl", "[0.51, 0.73, 1.2]\n", []),
        ("a.csv", "id,volts\na,0.51\na,0.73\nb,1e-05\n", ["--id", "id", "--items", "volts"]),
    ],
)
def test_real_numbers_are_no_tokens(run, name, text, flags):
    refused = run("mac", "learn", "m.db", name, "--units", "64", *flags, files={name: text}, status=1).stderr
    assert "0.51 is among its tokens" in refused
    assert "Round real numbers" in refused


@pytest.mark.parametrize(
    ("name", "text", "prompt", "rest"),
    [
        ("levels.txt", "5 7 12\n4 30 9\n", "5\n", ["7", "12"]),
        ("codes.jsonl", '["250.01", "401.9", "272.4"]\n', "250.01\n", ["401.9", "272.4"]),
        ("prose.txt", "it costs 2.50 today\n", "it\n", ["costs", "2.50", "today"]),
    ],
)
def test_levels_quoted_codes_and_prices_in_prose_are_tokens(run, name, text, prompt, rest):
    run("mac", "learn", "m.db", name, "--units", "64", files={name: text})
    [recalled] = records(run("mac", "recall", "m.db", "p.txt", "--format", "jsonl", files={"p.txt": prompt}))
    assert recalled["tokens"] == rest


def test_refusals(run, tmp_path):
    bad = run("mac", "learn", "m.db", "f.jsonl", files={"f.jsonl": "[[1, 2], [3, 400]]\n"}, status=1)
    assert "frame 1 holds 400" in bad.stderr
    assert "default" not in CliRunner().invoke(cli, ["info", "m.db"]).stdout
    run("mac", "learn", "m.db", "f.jsonl", "--modules", "401", "--units", "4")
    assert "created with units 4" in run("mac", "learn", "m.db", "f.jsonl", "--units", "5", status=1).stderr
    run("ingest", "m.db", "t.csv", "--index", "table", files={"t.csv": "x,y\n1,2\n3,4\n"})
    assert "Name a mac" in run("mac", "score", "m.db", "f.jsonl", "--index", "table", status=1).stderr


def test_the_other_commands_cover_macs(run, url, tmp_path):
    run("mac", "learn", url, "a.txt", "--units", "64", files={"a.txt": "a b c\n"})
    script = (
        "import sys; from minicolumn_cli.main import cli; cli(sys.argv[1:], standalone_mode=False); "
        "assert not {'numpy', 'numba', 'pyarrow', 'minicolumn_cli.commands.query'} & set(sys.modules)"
    )
    info = json.loads(
        subprocess.check_output([sys.executable, "-c", script, "info", url, "--format", "jsonl"])
    )
    assert (info["kind"], info["rows"], info["tokens"]) == ("mac", 1, 3)
    assert info["saturation"] > 0
    assert info["room"] > 100
    assert run("check", url).stdout == "default: ok\n"
    run("export", url, "edges.csv")
    header, *edges = (tmp_path / "edges.csv").read_text().splitlines()
    assert (header, len(edges)) == ("source,target", info["edges"])
    run("compact", url)
    run("drop", url, "--yes")
    assert run("info", url, "--format", "jsonl").stdout == ""


def test_text_is_refused_by_a_mac_of_frames(run):
    refused = run("mac", "learn", "m.db", "a.txt", "--wiring", "full", files={"a.txt": "a b c\n"}, status=1)
    assert "line 1: this is not a JSON array" in refused.stderr


def test_a_table_s_columns_are_remembered(run):
    text, flags = FORMS["long.csv"]
    run("mac", "learn", "m.db", "a.csv", "--units", "64", *flags, files={"a.csv": text})
    run("mac", "learn", "m.db", "b.csv", files={"b.csv": "id,event\nc,event\nc,ends\n"})
    [score] = records(run("mac", "score", "m.db", "b.csv", "--format", "jsonl"))
    assert (score["query"], score["frames"]) == ("c", [1, 1])
    [recalled] = records(
        run("mac", "recall", "m.db", "p.txt", "--format", "jsonl", files={"p.txt": "event\n"})
    )
    assert recalled["tokens"] == ["ends"]


def test_prompts_are_read_like_the_learned_lines(run):
    run(
        "mac", "learn", "m.db", "a.txt", "--units", "64", files={"a.txt": "log in,add to cart,pay\nlog out\n"}
    )
    [recalled] = records(
        run("mac", "recall", "m.db", "p.txt", "--format", "jsonl", files={"p.txt": "log in\n"})
    )
    assert recalled["tokens"] == ["add to cart", "pay"]

    run("mac", "learn", "n.db", "b.txt", "--units", "64", files={"b.txt": "I went down\n"})
    files = {"p.txt": "Well, I went down\n"}
    [score] = records(run("mac", "score", "n.db", "p.txt", "--format", "jsonl", files=files))
    assert (score["query"], score["lowest"]) == (0, 0)


def test_append_learns_a_line_that_was_half_written(run):
    run("mac", "learn", "m.db", "a.txt", "--units", "64", files={"a.txt": "a b\nc d"})
    grown = {"a.txt": "a b\nc d e\nf g\n"}
    assert "--append" in run("mac", "learn", "m.db", "a.txt", files=grown, status=1).stderr
    run("mac", "learn", "m.db", "a.txt", "--append")
    assert [s["lowest"] for s in records(run("mac", "score", "m.db", "a.txt", "--format", "jsonl"))] == [
        1
    ] * 3


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("long.csv", ["--items", "event"], "no column 'block'. Give --id one of 'id', 'event'"),
        ("keyed.jsonl", [], "no column 'block'"),
        ("lines.txt", [], "no ids. Leave out --id"),
        ("bare.jsonl", [], "no ids. Leave out --id"),
    ],
)
def test_an_id_that_the_file_lacks_is_refused(run, name, flags, message):
    empty = {"empty.txt": "", "empty.jsonl": ""}
    run("mac", "learn", "m.db", "a.txt", "--units", "64", files={"a.txt": "a b\n"})
    run("mac", "learn", "m.db", *empty, "--id", "block", files=empty)
    for command in ("learn", "score", "recall"):
        files = {name: FORMS[name][0]}
        assert (
            message
            in run("mac", command, "m.db", name, "--id", "block", *flags, files=files, status=1).stderr
        )
