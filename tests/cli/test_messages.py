"""Messages speak in flags, give commands that run, and show no password."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from minicolumn import Call, Option
from minicolumn_cli import hints
from minicolumn_cli.main import cli

PYTHON_SPELLING = re.compile(
    r"ReadOptions|\w\(['\w)]|(?<![-\w])[a-z_]+=(['\"(\[{]|True|False|[ .,]|$)|\b[a-z]+_[a-z]+\b"
)


def worded(command, *parts, **params):
    with click.Context(cli.get_command(root := click.Context(cli), command), root) as context:
        context.params = {"address": "my data.db", "name": None} | params
        return hints.worded(*parts)


@pytest.mark.parametrize(
    ("command", "option", "spelled"),
    [
        ("ingest", Option("text", "zip code"), "--text 'zip code'"),
        ("ingest", Option("keep", ("a", "b")), "--keep a --keep b"),
        ("ingest", Option("file_format", "csv"), "--input-format csv"),
        ("export", Option("file_format", "csv"), "--format csv"),
        ("ingest", Option("header", False), "--no-header"),
        ("ingest", Option("skip", 0), "--skip 0"),
        ("ingest", Option("append", True), "--append"),
        ("ingest", Option("client"), "--scheduler"),
        ("query", Option("name"), "--index"),
        ("query", Option("k", 3), "-k 3"),
        ("query", Option("weights", {"x": 2}), "--weight x=2"),
        ("query", Option("inhibition", False), "--no-inhibition"),
        ("query", Option("rejects", "bad.csv"), "--rejects bad.csv"),
        ("query", Option("rows"), "FILE"),
    ],
)
def test_an_option_is_shown_as_its_flag(command, option, spelled):
    assert worded(command, option) == spelled


def test_a_call_is_shown_with_the_database_and_the_index():
    repair = Call("check", options=(Option("repair", True),))
    assert worded("query", "Run ", repair) == "Run `minicolumn check 'my data.db' --repair`"
    assert worded("query", repair, name="old") == "`minicolumn check 'my data.db' --index old --repair`"
    learn = Call("mac learn", ("a.txt",), (Option("name", "new"),))
    assert (
        worded("query", "\n  ", learn, name="old")
        == "\n  minicolumn mac learn 'my data.db' a.txt --index new"
    )
    assert "s3cret" not in worded("query", repair, address="postgresql://ada:s3cret@/db")


def test_the_commands_in_messages_run(shell):
    shell("ingest a.db t.csv --index other")
    (advice,) = re.findall("`minicolumn (.*)`", shell("drop a.db --index other").stderr)
    assert shell(advice).stderr == "Compacted.\n"


MISTAKES = """
ingest a.db t.csv --append --replace
ingest a.db t.csv --sets
ingest a.db t.csv --keep x
ingest a.db words.csv
ingest a.db t.csv --rejects t.csv
ingest new.db ragged.csv
ingest new.db t.csv --delimiter ab
ingest new.db t.csv --encoding nothing
ingest new.db t.csv --input-format nothing
ingest a.db t.csv --memory much
query a.db t.csv --index nothing
query a.db t.csv --radius -1
query a.db t.csv --within -1
query a.db t.csv --within 1 --within 2
query a.db t.csv --weight x=-1
query a.db t.csv --weight x=0.5
query a.db t.csv --no-inhibition
query a.db t.csv --items x
query a.db t.csv -k 100000000
query a.db t.csv --where 'x >> 1'
query b.db --like 0 --radius 1
query b.db --like 0 --weight x=1
classify b.db sets.txt
classify a.db t.csv --level 2
explain b.db --like 0 --show classes
evaluate a.db t.csv --sample 2
evaluate a.db --group nothing
tune b.db
mac score a.db t.csv
mac learn a.db sets.txt --index default
mac learn m.db sets.txt --units 0
export a.db out.zip
info absent.db
"""


def test_no_message_shows_python_spelling(shell):
    Path("words.csv").write_text("id,x,y,kind\nd,one,2,cat\n")
    Path("ragged.csv").write_text("x,y\n1,2\n3,4\n5\n6,7\n")
    Path("sets.txt").write_text("milk tea\ntea rice\n")
    shell("ingest b.db sets.txt --sets")
    messages = [shell(line, status=1).stderr for line in MISTAKES.strip().splitlines()]
    assert [text for text in messages if PYTHON_SPELLING.search(re.sub(r"/\S+", "", text))] == []


@pytest.mark.parametrize(
    "url", ["postgresql://ada:s3cret@/db?host={}", "postgresql://ada@/db?host={}&password=s3cret"]
)
def test_a_url_in_the_wrong_place_shows_and_stores_no_password(shell, tmp_path, url):
    lines = [
        "URL info",
        "--URL",
        "mac URL t.csv",
        "query a.db t.csv URL",
        "query a.db -k URL",
        "query a.db URL",
        "query a.db t.csv --weight URL",
        "query a.db t.csv --where URL",
        "query a.db t.csv --memory URL",
        "query a.db t.csv --format URL",
        "classify a.db t.csv --voters URL",
        "get a.db URL",
        "ingest a.db URL",
        "ingest a.db t.csv --index URL",
        "ingest new.db t.csv --label URL",
        "ingest new.db t.csv --delimiter URL",
        "export a.db URL",
        "info a.db --plot URL.png",
    ]
    results = {line: shell(line.replace("URL", url.format(tmp_path)), status=None) for line in lines}
    assert [
        line for line, result in results.items() if "s3cret" in result.output or not result.exit_code
    ] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db", "t.csv"]


def in_own_process(body):
    """Run the program with one more command, which has this body."""
    script = (
        "import sys, warnings\nfrom minicolumn_cli.main import cli, main\n"
        f"@cli.command()\ndef trial():\n {body}\nmain()"
    )
    return subprocess.run([sys.executable, "-c", script, "trial"], capture_output=True, text=True)


def test_tracebacks_and_warnings_show_no_password():
    done = in_own_process("url = 'postgresql://ada:s3' + 'cret@/db'; warnings.warn(url); raise KeyError(url)")
    assert "Traceback" in done.stderr and done.stderr.count("postgresql://ada") >= 2
    assert "s3cret" not in done.stderr


def test_pandas_and_scipy_are_imported_only_by_those_who_use_them():
    done = in_own_process(
        "import minicolumn; db = minicolumn.connect(':memory:'); index = db.create_vectors(); "
        "index.add([{'x': 1, 'y': 'a'}]); index.query([{'x': 1, 'y': 'a'}]).to_arrow(); "
        "assert not {'pandas', 'scipy'} & set(sys.modules); "
        "import pandas, pyarrow, scipy.linalg; print(pyarrow.table({'x': [7]}).to_pandas().x[0])"
    )
    assert done.stdout == "7\n", done.stderr


def test_many_files_are_summed_up_in_one_line(shell):
    Path("days").mkdir()
    for day in range(6):
        Path(f"days/{day}.csv").write_text(f"x,y\n{day},1\n{day},2\n")
    shell("ingest d.db days/0.csv")
    assert shell("ingest d.db days").stderr.splitlines()[-2:] == [
        "6 files: added 10 rows; 1 file had been ingested already.",
        "The index 'default' holds 12 rows.",
    ]
    assert shell("ingest d.db days").stderr.startswith(
        "6 files: already ingested, so nothing was added.\nThe"
    )
