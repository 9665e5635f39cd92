"""Fixtures for running commands in a folder of their own."""

import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from minicolumn_cli.main import cli


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A function that runs a command line. a.db holds t.csv, with ids and labels."""
    monkeypatch.chdir(tmp_path)

    def shell(line, status=0, input=None):
        result = CliRunner().invoke(cli, shlex.split(line), input=input, catch_exceptions=False)
        assert status is None or result.exit_code == status, result.output
        return result

    Path("t.csv").write_text("id,x,y,kind\na,1,2,cat\nb,3,5,dog\nc,4,4,dog\n")
    shell("ingest a.db t.csv --id id --label kind")
    return shell
