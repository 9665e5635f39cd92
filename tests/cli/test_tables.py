"""`sync`, `ingest --mirror` and `--into` on the command line, and the manual's recipe for them."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import references
from states import lines, sql


def test_sync_remembers_its_flags(shell):
    sql("own.db", "CREATE TABLE t (sku text PRIMARY KEY, x real, kind text, note text)")
    sql("own.db", "INSERT INTO t VALUES ('a', 1, 'cat', ''), ('b', -9, 'dog', ''), ('c', 3, 'dog', '')")
    assert (
        "dry run" in shell("sync new.db t --source own.db --dry-run").stderr and not Path("new.db").exists()
    )
    said = shell("sync new.db t --source own.db --label kind --ignore note --missing -9").stderr
    assert re.search(r"id: +sku", said) and "t: 3 added, 0 updated, 0 removed and 0 unchanged" in said
    sql("own.db", "UPDATE t SET x = CASE sku WHEN 'a' THEN -9 ELSE x END")
    assert shell("sync new.db").stderr == (
        "t: 0 added, 1 updated, 0 removed and 2 unchanged. The index 'default' holds 3 rows.\n"
    )
    assert shell("get new.db a").stdout.splitlines()[1] == "a,,cat"
    sql("own.db", "DELETE FROM t")
    assert "use --force." in shell("sync new.db", status=1).stderr
    assert "holds 0 rows" in shell("sync new.db --force").stderr
    assert "is a SQLite database" in shell("export new.db own.db", status=1).stderr


def test_a_pipe_is_mirrored(shell):
    said = shell("ingest a.db - --mirror", input="id,x,y,kind\nb,3,5,dog\nc,4,5,dog\nd,0,0,cat").stderr
    assert "1 added, 1 updated, 1 removed and 1 unchanged" in said
    assert "use --force." in shell("ingest a.db - --mirror", input="", status=1).stderr
    # The file is known, but its rows are no longer what the index holds.
    assert "1 added, 1 updated, 1 removed" in shell("ingest a.db t.csv --mirror").stderr
    assert "0 added, 0 updated, 0 removed" in shell("ingest a.db t.csv --mirror").stderr


@pytest.mark.parametrize(
    "line",
    [
        "query a.db t.csv",
        "query a.db --like a",
        "classify a.db t.csv",
        "classify a.db t.csv --histograms",
        "explain a.db t.csv",
        "evaluate a.db",
        "evaluate a.db --show confusion",
        "get a.db a c",
        "mac score a.db s.txt --index m",
        "mac recall a.db s.txt --index m",
    ],
)
def test_each_answer_can_go_into_a_table(shell, line):
    if "mac" in line:
        Path("s.txt").write_text(lines(range(3)).replace(",", " "))
        shell("mac learn a.db s.txt --index m")
    header, *records = shell(line).stdout.splitlines()
    done = shell(f"{line} --into 'my answers'")
    assert not done.stdout and f"Wrote {len(records)} row" in done.stderr
    assert "use --replace." in shell(f"{line} --into 'my answers'", status=1).stderr
    shell(f"{line} --into 'my answers' --replace")
    stored = sql("a.db", 'SELECT * FROM "my answers"')
    assert len(stored) == len(records) and ",".join(stored[0]._fields) == header


@pytest.mark.parametrize(
    "line",
    [
        "query a.db t.csv --replace",
        "query a.db t.csv --into t --format csv",
        "ingest a.db t.csv --force",
        "ingest a.db t.csv --mirror --append",
        "ingest a.db t.csv --mirror --dry-run",
    ],
)
def test_flags_that_would_do_nothing(shell, line):
    assert "would have no effect" in shell(line, status=2).stderr


def test_the_recipe_runs_as_shown(postgres, tmp_path):
    page, url = (references.DOCS / "tables.md").read_text(), postgres.new_database()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("postgresql:///field", url)
    (tmp_path / "docs").symlink_to(references.DOCS)
    (tmp_path / "recipe.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    done = subprocess.run(
        [
            "sh",
            "-ec",
            f'minicolumn() {{ "$0" -m minicolumn_cli "$@"; }}\n{script}"$0" recipe.py',
            sys.executable,
        ],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{postgres.binaries}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert all(line in done.stderr for line in re.findall("^# (.*)", script, re.MULTILINE))
    assert re.search(r"1 \| +1 \| Torgersen \| +3900.*\(3 rows\)\s+343\n$", done.stdout, re.DOTALL)


def test_a_command_gives_up_after_its_lock_timeout(shell):
    with closing(sqlite3.connect("a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        for line in ("delete a.db a", "query a.db t.csv --into hits", "ingest a.db t.csv --mirror"):
            assert "longer than --lock-timeout" in shell(f"{line} --lock-timeout 0", status=1).stderr
