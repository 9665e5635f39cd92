"""The recipe for web apps runs as the manual shows it."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import references
from minicolumn_cli.main import cli

BLOCKS = dict(re.findall(r"^```(\w+)\n(.*?)^```", (references.DOCS / "web.md").read_text(), re.S | re.M))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "docs").symlink_to(references.DOCS)
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(cli, shlex.split(BLOCKS["sh"])[1:]).exit_code == 0


def test_the_app_answers_and_refuses(tmp_path):
    (tmp_path / "app.py").write_text(BLOCKS["python"])
    client = runpy.run_path("app.py")["app"].test_client()
    path, answer = re.fullmatch(r'\$ curl "localhost:5000(.*?)"\n(.*)', BLOCKS["text"], re.S).groups()
    assert client.get(path).json == [pytest.approx(hit) for hit in json.loads(answer)]
    for query, cause in [("beak=3", "'beak'"), ("body_mass_g=heavy", "'body_mass_g'"), ("", "at least")]:
        response = client.get(f"/similar?{query}")
        assert response.status_code == 400 and cause in response.json["error"]
    assert client.get("/similar?sex=male&year=2008 or year > 0").json == []


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_another_language_keeps_the_command_open(tmp_path):
    (tmp_path / "lookup.mjs").write_text(BLOCKS["js"])
    (tmp_path / "minicolumn").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m minicolumn_cli "$@"\n')
    (tmp_path / "minicolumn").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["node", "lookup.mjs"], env=os.environ | path, text=True)
    assert printed.split() == re.findall(r"; // (\w+)", BLOCKS["js"])
