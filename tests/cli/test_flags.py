"""No flag is accepted and then ignored."""

from pathlib import Path

import click
import pytest

import references


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("query a.db t.csv -k 1 -k 2", "-k takes one value"),
        ("query a.db t.csv -k1 -k 2", "-k takes one value"),
        ("drop a.db --index=a --index default", "--index takes one value"),
        ("ingest a.db t.csv --header --no-header", "--header/--no-header takes one value"),
        ("mac learn m.db t.csv --id id --id kind", "--id takes one column"),
        ("capacity -C 1 --columns 2 -D 3 -F 4", "-C/--columns takes one value"),
        ("query a.db t.csv --weight x=1 --weight x=2", "'x' is given two different numbers"),
        ("query a.db t.csv --within x=1 --within x=2", "'x' is given two different numbers"),
        ("query a.db t.csv --within 1 --radius 2", "--radius would have no effect"),
        ("query a.db --like a --delimiter ';' --skip 0", "--delimiter and --skip would have no effect"),
        ("query a.db --like a --items x", "--items would have no effect"),
        ("query a.db '' --like a", "Give either FILE, COL=VALUE or --like"),
        ("explain a.db --like a --no-header", "no effect with no file"),
        ("explain a.db --like a --show details --voters 1", "--voters would have no effect"),
        ("explain a.db --like a --show classes -k 1", "-k would have no effect"),
        ("query a.db t.csv --radius 2 --within 1", "--radius would have no effect"),
        ("sync a.db --dry-run --force", "--force would have no effect"),
        ("evaluate a.db --target y --show classes --plot p.png", "--show classes is for classes"),
        ("explain a.db --like a --target y --show evidence", "--show evidence is for classes"),
        ("evaluate a.db --missing none", "--missing would have no effect"),
        ("classify a.db t.csv --histograms --level 1", "--level would have no effect"),
        ("classify a.db t.csv --histograms --min-votes 1", "--min-votes would have no effect"),
        ("link a.db --encoding utf-16", "--encoding would have no effect"),
        ("link a.db cat=pet --skip 1", "--skip would have no effect"),
        ("link a.db cat=pet --format csv", "--format would have no effect"),
        ("link a.db cat=pet --file ''", "Give either"),
        ("ingest a.db t.csv --format csv", "--format would have no effect.*--input-format"),
        ("ingest a.db t.csv --dry-run --rejects bad.csv", "--rejects would have no effect"),
        ("ingest a.db t.csv --dry-run --scheduler ''", "--scheduler would have no effect"),
        ("ingest a.db t.csv --dry-run --append --replace", "--append and --replace would have no effect"),
        ("query a.db t.csv --where ''", "condition is empty"),
        ("export a.db out.csv --where ' '", "condition is empty"),
        ("delete a.db --where x=1 --where ''", "condition is empty"),
    ],
)
def test_a_flag_that_would_be_ignored_is_wrong_usage(shell, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = shell(line, status=2).stderr
    assert all(part in message for part in words.split(".*"))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("name", "command"), list(references.commands()), ids=lambda value: str(value)[:30])
def test_every_single_flag_refuses_a_second_value(shell, name, command):
    arguments = ["a.db" for each in command.params if isinstance(each, click.Argument) and each.required]
    for flag in command.params:
        if isinstance(flag, click.Option) and not flag.multiple and not flag.is_flag:
            values = getattr(flag.type, "choices", "12")[:2]
            words = [*name.split()[1:], *arguments, *(f"{flag.opts[0]} {value}" for value in values)]
            assert "was given several" in shell(" ".join(words), status=2).stderr


def test_a_flag_may_be_repeated_with_its_value(shell):
    once = shell("query a.db t.csv -k 1 --weight x=2").stdout
    assert shell("query a.db t.csv -k 1 -k 1 --weight x=2 --weight x=2.0").stdout == once


@pytest.mark.parametrize(
    "line",
    [
        "ingest a.db t.csv --rejects a.db",
        "ingest a.db t.csv --scheduler ''",
        "ingest a.db t.csv --label ''",
        "ingest new.db t.csv --id ''",
        "ingest new.db t.csv --keep ''",
        "ingest a.db t.csv absent.csv --dry-run",
        "evaluate a.db --plot ''",
        "evaluate a.db --group ''",
        "evaluate a.db ''",
        "info a.db --plot ''",
        "info a.db --index ''",
        "link a.db --file ''",
    ],
)
def test_an_empty_or_wrong_value_is_judged_even_for_a_finished_file(shell, line):
    assert shell(line, status=1).stderr.startswith("Error: ")


def test_a_dry_run_says_that_it_read_only_the_first_file(shell):
    Path("u.csv").write_text("x\n1\n")
    assert "1 other file went unread" in shell("ingest new.db t.csv u.csv --dry-run").stderr


def test_delete_counts_first_and_spares_a_whole_index(shell):
    assert "would delete 2 of 3 rows" in shell("delete a.db --where 'kind = dog' --dry-run").stderr
    assert "add --all" in shell("delete a.db --where 'x > 0'", status=1).stderr
    shell("delete a.db a --all", status=2)
    assert "Deleted 3 rows" in shell("delete a.db --where 'x > 0' --all").stderr


def test_skipped_lines_are_listed(shell, tmp_path):
    (tmp_path / "notes.csv").write_text("# made on Monday\nx,y\n1,2\n3,4\n")
    assert "Skipped line 1 of notes.csv, a comment" in shell("ingest b.db notes.csv").stderr
