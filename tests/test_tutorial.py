"""The manual's sessions print what the manual says they do."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from minicolumn_cli import terminal
from minicolumn_cli.main import cli

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(console|pycon|csv)\n(.*?)^```", re.S | re.M)
AS_ON_A_TERMINAL = {name: {"style": "table"} for name in cli.list_commands(None)}


def run_session(text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        program, *arguments = shlex.split(command)
        result = CliRunner().invoke(cli, arguments, default_map=AS_ON_A_TERMINAL, catch_exceptions=False)
        assert (program, result.exit_code) == ("minicolumn", 0), result.output
        printed = re.sub(r" +\n", "\n", result.output)
        assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), (
            f"$ {command}\n{printed}"
        )


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "tutorial.md",
        "searching.md",
        "classifying.md",
        "numbers.md",
        "risks.md",
        "cleaning.md",
        "neighbours.md",
    ],
)
def test_the_page_runs_as_shown(page, tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    shutil.copy(DOCS / "penguins.csv", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal, "width", lambda: 120)
    monkeypatch.setenv("COLUMNS", "120")
    names, blocks = {}, BLOCK.findall((DOCS / page).read_text(encoding="utf-8"))
    assert blocks
    for file, language, text in blocks:
        if language == "csv":
            Path(file).write_text(text, encoding="utf-8")
        elif language == "console":
            run_session(text)
        else:
            session = doctest.DocTestParser().get_doctest(text, names, page, None, 0)
            assert not doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed
            names = session.globs
