"""C·D = F·N, as `info` measures it and `capacity` solves it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

import minicolumn
from minicolumn_cli.main import cli


def four(index):
    return [index.info()[name] for name in "CDFN"]


def test_the_papers_figure_2(db):
    index = db.create_sets("s")
    assert four(index) == [0, 0, 0, 0]
    index.add([[1, 2, 3, 4], [3, 4, 5, 6]])
    assert four(index) == [6, 4 / 3, 4, 2]


def test_segments_continue_the_same_columns(lite):
    index = lite.create_sets("s")
    index.add([[1, 2], [2, 3], [1, 3]] * 10)
    index.add([[1, 2]] * 3)
    assert index.info()["segments"] == 2
    assert four(index) == [3, 22, 2, 33]
    index.delete([0, 1, 2])
    assert four(index) == [3, 22, 2, 33]  # the postings still list them
    index.compact()
    assert four(index) == [3, 20, 2, 30]


def test_vectors_agree_with_the_table_of_postings(lite, tmp_path):
    rng, index = np.random.default_rng(0), lite.create_vectors("v")
    rows = np.where(rng.random((900, 5)) < 0.2, np.nan, rng.random((900, 5)))
    index.add(rows)
    with closing(sqlite3.connect(tmp_path / "lite.db")) as connection:
        counted = connection.execute("SELECT count(*), avg(count) FROM minicolumn_postings").fetchone()
    assert four(index) == pytest.approx([*counted, np.isfinite(rows).sum() / 900, 900])


def test_info_and_capacity_need_neither_numba_nor_pyarrow(lite, tmp_path):
    lite.create_sets("s").add([[1, 2]])
    script = (
        "import sys, minicolumn; minicolumn.capacity(C=1, D=1, F=1);"
        "print(minicolumn.connect(sys.argv[1]).info()[0]['C'], {'numba', 'pyarrow'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "lite.db"], text=True)
        == "2 set()\n"
    )


@pytest.mark.parametrize("sets", [[[1]], [[0, n] for n in range(1, 500)]])
def test_the_plot_keeps_a_name_as_text(db, tmp_path, sets):
    db.create_sets(r"$\nonsense{$").add(sets)
    assert db.info(plot=tmp_path / "density.svg")[0]["N"] == len(sets)
    assert r"$\nonsense{$" in (tmp_path / "density.svg").read_text()


def test_a_plot_that_cannot_be_drawn_says_why(lite, tmp_path):
    index = lite.create_sets("s")
    with pytest.raises(minicolumn.ArgumentError, match="no postings"):
        lite.info(plot=tmp_path / "density.png")
    index.add([[1]])
    with pytest.raises(minicolumn.ArgumentError, match="End its name"):
        lite.info(plot=tmp_path / "lite.db")
    with pytest.raises(minicolumn.StorageError, match="Cannot write"):
        lite.info(plot=tmp_path / "absent" / "density.png")


@pytest.mark.parametrize("unknown", "CDFN")
def test_capacity_solves_the_papers_example_for_each(unknown):
    known = {"C": 1000, "D": 100_000, "F": 100, "N": 1_000_000}
    given = {name: value for name, value in known.items() if name != unknown}
    assert minicolumn.capacity(**given)._asdict() == known
    flags = [f"-{name}{value}" for name, value in given.items()]
    assert json.loads(CliRunner().invoke(cli, ["capacity", *flags, "--format", "jsonl"]).stdout) == known


@pytest.mark.parametrize(
    "given", [{}, {"D": 1, "N": 1}, {"D": 0}, {"D": -1}, {"D": float("nan")}, {"D": "3"}]
)
def test_capacity_refuses_what_has_no_one_answer(given):
    with pytest.raises(minicolumn.ArgumentError):
        minicolumn.capacity(C=1, F=1, **given)
