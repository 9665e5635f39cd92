"""explain, evaluate, tune, defaults, link and unlink on the command line."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner

import minicolumn
from minicolumn_cli.main import cli

PENGUINS = Path(__file__).parents[2] / "docs" / "penguins.csv"


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(*arguments):
    """The JSON Lines, once CSV has proved to have the same fields and as many records."""
    found = [json.loads(line) for line in run(*arguments, "--format", "jsonl").stdout.splitlines()]
    piped = list(csv.DictReader(run(*arguments).stdout.splitlines()))
    assert list(map(list, piped)) == list(map(list, found))
    return found


@pytest.fixture
def birds(tmp_path):
    run("ingest", tmp_path / "birds.db", PENGUINS, "--label", "species", "--keep", "year")
    return tmp_path / "birds.db"


def test_each_part_equals_the_python_answer(birds):
    with minicolumn.connect(birds) as db:
        evaluation = db.index().evaluate(group="year", voters=3, vote_by="distance", radius=0.2, min_votes=5)
        explanation = db.index().explain(like=[5, 3], k=2, weights={"sex": 0})
    evaluate = ["evaluate", birds, "--group", "year", "--voters", 3, "--vote-by", "distance"]
    evaluate += ["--radius", 0.2, "--min-votes", 5]
    assert records(*evaluate) == [evaluation.summary()]
    assert records(*evaluate, "--show", "classes") == evaluation.class_table().to_pylist()
    assert records(*evaluate, "--show", "confusion") == evaluation.confusion_table().to_pylist()
    explain = ["explain", birds, "--like", 5, "--like", 3, "--weight", "sex=0"]
    assert records(*explain, "-k", 2) == explanation.to_arrow().to_pylist()
    assert records(*explain, "--show", "classes") == explanation.classes.histograms().to_pylist()


def test_a_plot_is_drawn_and_a_failed_one_keeps_the_figures(birds, tmp_path):
    run("evaluate", birds, PENGUINS, "--plot", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    failed = run("evaluate", birds, "--plot", tmp_path / "plot.txt", status=1)
    assert "leave-one-out,344" in failed.stdout
    assert ".png" in failed.stderr


def test_tune_saves_unless_dry_and_defaults_resets(tmp_path):
    rows, path = np.random.default_rng(0).normal(size=(400, 8)), tmp_path / "t.db"
    with minicolumn.connect(path) as db:
        db.create_vectors().add(rows, labels=rows[:, 0] * rows[:, 1] > 0)
    plain = records("defaults", path)
    dry = json.loads(run("tune", path, "--dry-run", "--format", "jsonl").stdout)
    assert records("defaults", path) == plain
    shown = run("tune", path, "--format", "table")
    assert f"{dry['tuned_accuracy']:.2%} tuned" in shown.stdout
    assert "Saved" in shown.stderr
    assert records("defaults", path) == [{name: dry[name] for name in plain[0]}] != plain
    assert records("defaults", path, "--reset") == plain


def test_links_make_levels(birds):
    assert "2 levels" in run("link", birds, "Adelie=small", "Chinstrap=small", "Gentoo=large").stderr
    assert {record["label"] for record in records("classify", birds, PENGUINS, "--level", 2)} == {
        "small",
        "large",
    }
    assert records("classify", birds, PENGUINS, "--histograms")[1] == {
        "query": 0,
        "level": 2,
        "label": "small",
        "score": 1,
    }
    assert "own ancestor" in run("link", birds, "small=Adelie", status=1).stderr
    run("unlink", birds, "Adelie", "Gentoo")
    assert records("link", birds) == [{"label": "Chinstrap", "parent": "small"}]


def test_users_text_stays_text(tmp_path):
    labels, path = ["=1+1", "[red]\x1b[2J"] * 2, tmp_path / "t.db"
    with minicolumn.connect(path) as db:
        db.create_vectors().add({"@x\x07": labels}, labels=labels)
    for arguments in (["evaluate", path], ["explain", path, "--like", 1]):
        shown = CliRunner().invoke(cli, [*map(str, arguments), "--format", "table"], color=True).stdout
        assert r"[red]\x1b[2J" in shown
        assert "\x1b[2J" not in shown
        assert "\x07" not in shown
    assert "'=1+1" in run("evaluate", path, "--show", "classes").stdout


def test_long_tables_are_cut_on_a_terminal(tmp_path):
    rows, path = np.random.default_rng(0).normal(size=(200, 50)), tmp_path / "t.db"
    with minicolumn.connect(path) as db:
        db.create_vectors().add(rows, labels=np.arange(200) % 40)
    assert "and 20 more; --show details" in run("explain", path, "--like", 0, "--format", "table").stdout
    shown = run("evaluate", path, "--format", "table").stdout
    assert "and 10 more; --show classes" in shown
    assert "The commonest mistakes" in shown


@pytest.mark.parametrize(
    "arguments",
    [["explain"], ["explain", PENGUINS, "--like", 1], ["link", "a"], ["link", "a=b", "--file", PENGUINS]],
)
def test_wrong_usage_exits_2(birds, arguments):
    run(arguments[0], birds, *arguments[1:], status=2)


def test_numbers_and_risks_equal_the_python_answers(tmp_path):
    path, plot = tmp_path / "mass.db", tmp_path / "errors.svg"
    run("ingest", path, PENGUINS, "--target", "body_mass_g", "--keep", "year")
    run("ingest", path, PENGUINS, "--index", "islands", "--label", "island")
    with minicolumn.connect(path) as db:
        mass, islands = db["default"], db["islands"]
        asked = {
            ("predict", PENGUINS, "--voters", 9, "--no-adjust"): mass.predict(
                PENGUINS, voters=9, adjust=False
            ),
            ("predict", "sex=male", "--target", "bill_depth_mm"): mass.predict(
                {"sex": "male"}, target="bill_depth_mm"
            ),
            ("evaluate", "--split-by", "year", "--plot", plot): mass.evaluate(split_by="year"),
            ("explain", "--like", 3, "--show", "comparables"): mass.explain(like=3).comparables(),
            (
                "classify",
                PENGUINS,
                "--index",
                "islands",
                "--positive",
                "Dream",
                "--threshold",
                0.3,
            ): islands.classify(PENGUINS, positive="Dream", threshold=0.3),
            ("evaluate", "--index", "islands", "--positive", "Dream", "--show", "risks"): islands.evaluate(
                positive="Dream"
            ).risk_table(),
        }
        for (command, *arguments), answer in asked.items():
            assert records(command, path, *arguments) == pa.table(answer).to_pylist()
    assert "True body_mass_g" in plot.read_text()
    assert records("tune", path, "--metric", "mae", "--sample", 30, "--dry-run")[0]["metric"] == "mae"


def test_a_label_that_is_a_quantity_gets_a_hint(tmp_path):
    run("ingest", tmp_path / "mass.db", PENGUINS, "--label", "body_mass_g")
    assert "use --target body_mass_g." in run("evaluate", tmp_path / "mass.db").stderr
