"""The manual agrees with the code, and its links lead somewhere."""

import os
import re
import subprocess
import sys

import pytest

import references

ROOT = references.DOCS.parent
PAGES = [ROOT / "README.md", *sorted(references.DOCS.glob("*.md"))]


@pytest.mark.parametrize("file", references.PAGES)
def test_references_are_up_to_date(file):
    assert (references.DOCS / file).read_text() == references.PAGES[file](), "run: python tests/references.py"


@pytest.mark.parametrize("name, command", list(references.commands()), ids=lambda value: str(value)[:30])
def test_each_command_has_an_example_and_a_whole_summary(name, command):
    assert f"{name} " in command.help.partition("Example")[2]
    assert not command.get_short_help_str(62).endswith("...")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name in (ROOT / "README.md").read_text() or page.name == "README.md"
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_runs(tmp_path):
    readme = (ROOT / "README.md").read_text()
    (tmp_path / "docs").symlink_to(references.DOCS)
    steps = re.search(r"```sh\n(.*)\n", readme)[1].split(" && ")
    job = " && ".join(step for step in steps if step.startswith(".venv/bin/minicolumn"))
    done = subprocess.run(
        job.replace(".venv/bin/minicolumn", f"{sys.executable} -m minicolumn_cli"),
        shell=True,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.count("Gentoo") > 100
    script = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Gentoo" in done.stdout


def test_the_shell_completes_commands_and_flags():
    def completions(line):
        words = {
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
            "_MINICOLUMN_COMPLETE": "bash_complete",
        }
        return subprocess.check_output(
            [sys.executable, "-m", "minicolumn_cli"], env=os.environ | words, text=True
        ).split()

    assert completions("minicolumn cl") == ["plain,classify"]
    assert completions("minicolumn query x.db --ra") == ["plain,--radius"]
