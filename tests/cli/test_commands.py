"""The commands that load, change and look after an index, as a user runs them."""

import csv
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import states
from minicolumn_cli.main import cli
from minicolumn_cli.terminal import format_table
from postgres_server import free_port

COMMAND = [sys.executable, "-m", "minicolumn_cli"]
ROLES = ["--id", "id", "--label", "label"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    states.write(tmp_path / "a.csv", range(25))
    with states.segments_of(10):
        yield tmp_path


def run(*arguments, status=0, input=None):
    result = CliRunner().invoke(cli, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(*arguments):
    return list(csv.DictReader(run(*arguments).stdout.splitlines(keepends=True)))


def test_a_life_of_an_index(url):
    first = run("ingest", url, "a.csv", *ROLES)
    assert first.stdout == "" and "a.csv: added 25 rows" in first.stderr
    assert " ".join(first.stderr.split()).startswith(
        "id: id feature, number: x, y feature, text: colour label:"
    )
    assert "already ingested, so nothing was added" in run("ingest", url, "a.csv", *ROLES).stderr
    states.append("a.csv", states.lines([25]))
    assert "added 1 row after those of an earlier run" in run("ingest", url, "a.csv").stderr

    assert records("get", url, "r1") == [
        {"id": "r1", "x": "9.25", "y": "11", "colour": "green", "label": "c1"}
    ]
    assert [hit["id"] for hit in records("query", url, "--like", "r1", "-k", "1")] == ["r1"]
    assert {hit["label"] for hit in records("query", url, "a.csv", "--where", "label in c1,c2")} == {
        "c1",
        "c2",
    }
    assert "Deleted 2 rows" in run("delete", url, "r0", "r1").stderr
    assert "Deleted 6 rows" in run("delete", url, "--where", "label = c2", "--where", "y >= 0").stderr
    run("compact", url)
    assert run("check", url).stdout == "default: ok\n"

    assert "Wrote 18 rows" in run("export", url, "out.parquet").stderr
    run("ingest", url, "out.parquet", "--index", "copy")
    for command in ("query", "classify"):
        assert run(command, url, "a.csv", "--index", "copy").stdout == run(command, url, "a.csv").stdout
    run("drop", url, "--index", "copy")
    assert "added 26 rows" in run("ingest", url, "a.csv", "--replace").stderr
    info = json.loads(run("info", url, "--format", "jsonl").stdout)
    assert (info["name"], info["kind"], info["rows"]) == ("default", "vectors", 26)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("ingest DB a.csv absent.csv", "no file or folder absent.csv"),
        ("ingest DB b.csv --index new --label lable", "no column 'lable' in b.csv, only 'id', 'x'"),
        ("ingest DB narrow.csv", "2 columns, but the index has 3 features"),
        ("ingest new.db a.csv --label lable", "no column 'lable'"),
        ("ingest absent/new.db a.csv", "its folder does not exist"),
        ("ingest a.csv b.csv", "a.csv is not a minicolumn database"),
        ("ingest . a.csv", "is not a minicolumn database"),
        ("ingest CLOSED a.csv", "Check that the server is running"),
        ("ingest new.db CLOSED", "no file or folder postgresql://me:***@127"),
        ("query DB absent.csv", "no file or folder absent.csv"),
        ("query DB narrow.csv", "2 columns, but the index has 3 features"),
        ("query DB a.csv --index forst", "no index 'forst'"),
        ("query DB a.csv --where z=1", "no column 'z'"),
        ("classify new.db a.csv", "no database at new.db"),
        ("get DB r99", "no row with the id 'r99'"),
        ("info new.db", "no database at new.db"),
        ("check new.db", "no database at new.db"),
        ("drop DB --index forst", "no index 'forst'"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(folder, command, words):
    run("ingest", "DB", "a.csv", *ROLES)
    states.write(folder / "b.csv", range(3))
    Path("narrow.csv").write_text("1,2\n3,4\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(
        *command.replace("CLOSED", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x").split(), status=1
    )
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert result.stderr.startswith("Error: ") and words in result.stderr and "hunter2" not in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command", ["delete DB", "delete DB 1 --where x=1", "ingest DB", "query DB a.csv -k 0"]
)
def test_wrong_usage(command):
    assert "Usage:" in run(*command.split(), status=2).stderr


def test_a_dry_run_shows_roles_and_likely_ids_and_stores_nothing(folder):
    with states.segments_of(100):
        shown = records("ingest", "new.db", "a.csv", "--label", "last", "--ignore", "y", "--dry-run")
    roles = [column["kind"] or column["role"] for column in shown]
    assert roles == ["text", "number", "ignored", "text", "label"]
    assert [column["name"] for column in shown if "looks like an id" in column["note"]] == ["id"]
    assert not (folder / "new.db").exists()


def test_a_bad_row_and_rejects():
    states.append("a.csv", "r25,1\n")
    message = run("ingest", "DB", "a.csv", *ROLES, status=1).stderr
    assert "a.csv, line 27" in message and "This run committed 20 rows" in message
    assert "wrote 1 bad row to bad.csv" in run("ingest", "DB", "a.csv", *ROLES, "--rejects", "bad.csv").stderr
    assert '"r25,1"' in Path("bad.csv").read_text()


def test_the_rebuild_command_for_a_column_that_proves_to_be_text(url, monkeypatch, postgres):
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    Path("my data.csv").write_text(states.HEADER + states.lines(range(25, 40)) + "r40,1,12b,red,c\n")
    run("ingest", url, "a.csv", *ROLES, "--missing", "red")
    message = run("ingest", url, "my data.csv", "--missing", "red", status=1).stderr
    assert postgres.password not in message
    (command,) = (line for line in message.splitlines() if line.startswith("  minicolumn "))
    run(*shlex.split(command)[1:])
    run("drop", url, "--index", "default")
    assert records("info", url)[0]["rows"] == "41"
    assert [(row["y"], row["colour"]) for row in records("get", url, "r1", "r40")] == [
        ("11", "green"),
        ("12b", ""),
    ]


def test_a_changed_file_offers_append_and_replace(folder):
    run("ingest", "DB", "a.csv")
    states.write(folder / "a.csv", range(5, 8))
    assert "--append" in run("ingest", "DB", "a.csv", status=1).stderr
    assert "holds 3 rows" in run("ingest", "DB", "a.csv", "--replace").stderr


def test_standard_input_says_what_it_committed():
    text = Path("a.csv").read_text()
    assert "standard input: added 25 rows" in run("ingest", "DB", "-", input=text).stderr
    message = run("ingest", "DB", "-", input=text + "ragged\n", status=1).stderr
    assert "committed 20 rows. Standard input cannot resume" in message


def test_check_exits_1_on_damage_and_repairs(url):
    run("ingest", url, "a.csv")
    states.sql(url, "DELETE FROM minicolumn_postings WHERE feature = 0")
    assert "default: damaged: minicolumn_postings" in run("check", url, status=1).stdout
    assert "default: repaired: " in run("check", url, "--repair").stdout
    run("query", url, "a.csv")
    states.sql(url, "DELETE FROM minicolumn_blocks WHERE name = 'values'")
    assert "Damaged data: minicolumn_blocks" in run("query", url, "a.csv", status=1).stderr


def test_csv_output_escapes_formulas_but_not_numbers():
    Path("odd.csv").write_text("id,x,label,note\n=a(),1,-1,@b\n")
    run("ingest", "DB", "odd.csv", *ROLES, "--keep", "note", "--index", "+x")
    (hit,) = records("query", "DB", "odd.csv")
    assert (hit["query"], hit["id"], hit["label"], hit["note"]) == ("'=a()", "'=a()", "-1", "'@b")
    assert records("info", "DB")[0]["name"] == "'+x"
    assert json.loads(run("query", "DB", "odd.csv", "--format", "jsonl").stdout)["id"] == "=a()"


def on_terminal(*arguments):
    leader, follower = pty.openpty()

    def child():
        with open(follower, "w") as sys.stdout:
            sys.stderr = sys.stdout
            with pytest.raises(SystemExit):
                cli(arguments)

    states.Child(child).result()
    shown = os.read(leader, 2**16).decode()
    os.close(leader), os.close(follower)
    return shown


def test_a_terminal_shows_control_characters_and_markup_as_text():
    Path("odd.csv").write_text("x\x1b[2J,label\n1,[red]\x1b]0;title\x07\x9b2J\n")
    shown = on_terminal("ingest", "DB", "odd.csv", "--label", "label")
    shown += on_terminal("query", "DB", "odd.csv", "--where", "z=1") + on_terminal("export", "DB", "-")
    for style in ("table", "csv", "jsonl"):
        shown += (row := on_terminal("get", "DB", "0", "--format", style))
        assert "[red]" in row and "0;title" in row
    assert not any(code in shown for code in ("\x1b[2J", "\x1b]", "\x07", "\x9b"))


def imports(*arguments):
    """The modules that a command imports, and its messages."""
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["ingest", "--help"], ["info", "DB"]])
def test_help_and_info_import_neither_numba_nor_pyarrow(arguments):
    run("ingest", "DB", "a.csv")
    imported = imports(*arguments)
    assert "click" in imported and not imported & {"numba", "pyarrow", "alembic"}


def test_a_finished_file_is_known_without_numba():
    run("ingest", "DB", "a.csv", "--label", "last")
    imported = imports("ingest", "DB", "a.csv", "--label", "last")
    assert "a.csv: already ingested, so nothing was added." in imported and "numba" not in imported
    assert "'x' is a feature" in run("ingest", "DB", "a.csv", "--keep", "x", status=1).stderr


def test_ctrl_c_ends_with_a_message(folder):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "ingest", "DB", "a.csv", "-"], **pipes) as process:
        assert process.stderr.readline().startswith("feature")  # printed after the first commit
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert "Stopped.\nThis run committed 25 rows." in process.stderr.read()


def test_a_first_file_with_only_a_header_gives_its_roles():
    Path("head.csv").write_text(Path("a.csv").read_text().splitlines(keepends=True)[0])
    run("ingest", "a.db", "head.csv", *ROLES)
    run("ingest", "a.db", "a.csv")
    (record,) = records("info", "a.db")
    assert (record["rows"], record["id"], record["label"]) == ("25", "id", "label")


def test_an_export_of_sets_needs_no_flag():
    Path("b.txt").write_text("milk tea rice\ntea rice salt\n")
    run("ingest", "a.db", "b.txt", "--sets")
    run("export", "a.db", "b.parquet")
    run("ingest", "b.db", "b.parquet")
    assert records("info", "b.db") == records("info", "a.db")


def test_a_second_label_column_is_refused():
    assert "one column" in run("ingest", "a.db", "a.csv", *ROLES, "--label", "colour", status=2).stderr


def test_an_empty_scheduler_address_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "address is empty" in run("ingest", "a.db", "a.csv", "--scheduler", "", status=1).stderr


def test_labels_in_another_spelling_do_not_pass_for_mistakes():
    Path("train.csv").write_text("x,y\n1,1.0\n2,2.0\n3,\n")
    Path("test.csv").write_text("x,y\n1,1\n2,2\n")
    run("ingest", "a.db", "train.csv", "--label", "y")
    assert "separate test rows,2,1," in run("evaluate", "a.db", "test.csv").stdout


def test_a_wide_table_is_shown_in_blocks_that_fit(monkeypatch):
    record = {"id": 7} | {f"column_{number}": 1000 + number for number in range(20)}
    assert len(format_table([record], list(record)).splitlines()) == 3
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text, shown = click.unstyle(format_table([record], list(record))), {}
    for block in text.split("\n\n"):
        names, _, cells = map(str.split, block.splitlines())
        assert names[0] == "id"
        shown |= zip(names, map(int, cells), strict=True)
    assert shown == record and max(map(len, text.splitlines())) <= 80
