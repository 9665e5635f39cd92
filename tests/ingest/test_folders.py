"""Many files at once, and change files that repeat older ones."""

import shutil

import pytest

import minicolumn
from minicolumn.store import indexes
from states import HEADER, ROLES, UNKEYED, ids_of, lines, named, write


def change(folder, name, value):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"id,x\n1,{value}\n")
    return folder / name


def value_of(index):
    return index.get(["1"])["x"][0].as_py()


@pytest.mark.parametrize("habit", ["kept", "removed", "one name", "one call"])
def test_a_value_may_go_back(db, tmp_path, habit):
    index, folder = db.create_vectors(id="id"), tmp_path / "in"
    for day, value in enumerate((10, 20, 10)):
        path = change(folder, "today.csv" if habit == "one name" else f"{day}.csv", value)
        if habit != "one call":
            index.ingest(path)
            assert value_of(index) == value
        if habit == "removed":
            path.unlink()
    if habit != "removed":
        index.ingest(folder)
    assert value_of(index) == 10 and len(index) == 1


@pytest.mark.parametrize("values", [(10, 20, 10, 30), (10, 10, 20), (10, 20, 20, 10)])
def test_neither_a_second_run_nor_a_move_changes_anything(lite, tmp_path, values):
    index = lite.create_vectors(id="id")
    for day, value in enumerate(values):
        index.ingest(change(tmp_path / "in", f"{day}.csv", value))
    index.add([{"id": "1", "x": 99}])
    assert lite.already_ingested([str(tmp_path / "in")])
    assert sum(each.rows for each in index.ingest(tmp_path / "in")) == 0
    shutil.move(tmp_path / "in", tmp_path / "done")
    for _ in range(2):
        assert sum(each.rows for each in index.ingest(tmp_path / "done")) == 0
    assert value_of(index) == 99


def test_small_files_are_committed_together(db, tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for number in range(40):
        write(folder / f"{number:02}.csv", range(3 * number, 3 * number + 3))
    shutil.copy(folder / "07.csv", folder / "40.csv")
    index, save, commits = db.create_vectors(**UNKEYED), indexes.save, []
    monkeypatch.setattr(indexes, "save", lambda *given: commits.append(save(*given)))
    assert [each.rows for each in index.ingest(folder)] == [3] * 40 + [0]
    assert len(commits) <= 3 and ids_of(index) == named(range(120))
    assert not any(each.rows for each in index.ingest(folder))


@pytest.mark.parametrize("roles", [ROLES, UNKEYED])
def test_files_before_a_bad_one_are_kept(lite, tmp_path, roles):
    paths, index = [write(tmp_path / f"{n}.csv", [n]) for n in range(5)], lite.create_vectors(**roles)
    paths[3].write_text(HEADER + "r3,oops,1,red,c0\n")
    with pytest.raises(minicolumn.InputError, match=r"3\.csv"):
        index.ingest(paths)
    assert ids_of(index) == named(range(3))
    paths[3].write_text(HEADER + lines([3]))
    assert [each.rows for each in index.ingest(paths)] == [0, 0, 0, 1, 1]


def test_skipped_lines_are_reported_once(lite, tmp_path):
    (path := tmp_path / "a.csv").write_text("# made on Monday\nx,y\n1,2\n3,4\n")
    (result,) = (index := lite.create_vectors()).ingest(path)
    assert (result.rows, result.skipped_count, [each.line for each in result.skipped]) == (2, 1, [1])
    path.write_text(path.read_text() + "5,6\n")
    assert [(each.rows, each.skipped) for each in index.ingest(path)] == [(1, [])]
