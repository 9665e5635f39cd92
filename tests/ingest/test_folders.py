"""Many files at once, and change files that repeat older ones."""

import os
import shutil

import pytest

import minicolumn
from minicolumn.ingest import pipeline
from minicolumn.store import indexes
from states import HEADER, ROLES, UNKEYED, ids_of, lines, named, rows_of, write


def change(folder, name, value):
    folder.mkdir(parents=True, exist_ok=True)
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


def test_small_files_are_committed_together(db, tmp_path, monkeypatch, parsing):
    (folder := tmp_path / "in").mkdir()
    for number in range(40):
        write(folder / f"{number:02}.csv", range(3 * number, 3 * number + 3))
    shutil.copy(folder / "07.csv", folder / "40.csv")
    index, save, commits = db.create_vectors(**UNKEYED), indexes.save, []
    monkeypatch.setattr(indexes, "save", lambda *given: commits.append(save(*given)))
    assert [each.rows for each in index.ingest(folder)] == [3] * 40 + [0]
    assert len(commits) <= 3 and ids_of(index) == named(range(120))
    assert not any(each.rows for each in index.ingest(folder))


@pytest.fixture(params=["in turn", "side by side"])
def parsing(request, monkeypatch):
    if request.param == "side by side":
        monkeypatch.setattr(pipeline, "_FEWEST_THREAD_BYTES", 0)


def test_a_later_file_is_read_as_the_one_before_it_has_settled(lite, tmp_path, parsing):
    paths = [tmp_path / f"{n}.csv" for n in range(6)]
    for path, code in zip(paths, ["", "", "", "abc", "17", ""], strict=True):
        path.write_text(f"x,code\n{path.stem},{code}\n")
    (index := lite.create_vectors()).ingest(paths)
    assert [row["code"] for row in rows_of(index)] == [None, None, None, "abc", "17", None]


@pytest.mark.parametrize("roles", [ROLES, UNKEYED])
@pytest.mark.parametrize("text", [HEADER + "r3,oops,1,red,c0\n", "id,z\nr3,1\n"], ids=["row", "header"])
def test_files_before_a_bad_one_are_kept(lite, tmp_path, roles, text, parsing):
    paths, index = [write(tmp_path / f"{n}.csv", [n]) for n in range(5)], lite.create_vectors(**roles)
    paths[3].write_text(text)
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


@pytest.mark.parametrize("pattern", ["{}.csv", "{}/c.csv", "{}/out/c.csv"])
def test_a_value_may_go_back_in_files_of_one_time_that_are_removed(lite, tmp_path, pattern):
    index, paths = lite.create_vectors(id="id"), [tmp_path / pattern.format(day) for day in range(3)]
    for path, value in zip(paths, (10, 20, 10), strict=True):
        os.utime(change(path.parent, path.name, value), (1e9, 1e9))
    for path, value in zip(paths, (10, 20, 10), strict=True):
        index.ingest(path)
        path.unlink()
        assert value_of(index) == value


def test_a_change_that_begins_like_a_removed_one_is_applied_whole(lite, tmp_path):
    index = lite.create_vectors(id="id")
    for day, value in enumerate((10, 20, "10\n2,5")):
        index.ingest(path := change(tmp_path, f"{day}.csv", value))
        path.unlink()
    assert value_of(index) == 10 and len(index) == 2


@pytest.mark.parametrize("habit", ["copied", "copied and removed", "unpacked elsewhere", "renamed"])
def test_the_same_files_in_another_place_change_nothing(lite, tmp_path, habit):
    index, old, new = lite.create_vectors(id="id"), tmp_path / "in", tmp_path / "other" / "in"
    index.ingest([change(old, f"{day}.csv", value) for day, value in enumerate((10, 20, 10))])
    index.add([{"id": "1", "x": 99}])
    if habit == "renamed":
        for path in sorted(old.iterdir()):
            os.renames(path, new / f"done {path.name}")
    else:
        shutil.copytree(old, new, copy_function=shutil.copy2 if "copied" in habit else shutil.copy)
    if habit in ("copied and removed", "unpacked elsewhere"):
        shutil.rmtree(old)
    for _ in range(2):
        assert not any(each.rows for each in index.ingest(new)) and value_of(index) == 99


@pytest.mark.parametrize("pattern", ["{}.csv", "{}/c.csv"])
@pytest.mark.parametrize("since", ["nothing", "a later file", "removed"])
def test_a_folder_that_is_copied_without_its_times_changes_nothing(lite, tmp_path, pattern, since):
    index, old, new = lite.create_vectors(id="id"), tmp_path / "in", tmp_path / "backup"
    paths = [old / pattern.format(day) for day in range(4)]
    for path, value in zip(paths, (10, 20, 10), strict=False):
        os.utime(change(path.parent, path.name, value), (1e9, 1e9))
        index.ingest(path)
    shutil.copytree(old, new, copy_function=shutil.copy)
    if since == "a later file":
        os.utime(change(paths[3].parent, paths[3].name, 99), (4e9, 4e9))
        index.ingest(paths[3])
    else:
        index.add([{"id": "1", "x": 99}])
    if since == "removed":
        shutil.rmtree(old)
    for _ in range(2):
        assert not any(each.rows for each in index.ingest(sorted(new.rglob("*.csv"))))
        assert value_of(index) == 99


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize("other", [None, "id,x\n2,5\n"])
def test_a_folder_that_repeats_only_one_file_is_a_new_change(lite, tmp_path, other, is_removed):
    index, monday, tuesday = lite.create_vectors(id="id"), tmp_path / "monday", tmp_path / "tuesday"
    for name, value in (("a.csv", 10), ("b.csv", 20)):
        os.utime(change(monday, name, value), (1e9, 1e9))
    index.ingest(monday)
    if is_removed:
        shutil.rmtree(monday)
    change(tuesday, "a.csv", 10)
    if other:
        (tuesday / "b.csv").write_text(other)
    index.ingest(tuesday)
    assert value_of(index) == 10


@pytest.mark.parametrize(("roles", "expected"), [({"id": "id"}, [30]), ({"keep": "id"}, [10, 20, 30])])
def test_rotated_files_are_known_by_their_new_names(lite, tmp_path, roles, expected):
    index, folder = lite.create_vectors(**roles), tmp_path / "in"
    for day, value in enumerate((10, 20, 30)):
        for age in reversed(range(day)):
            (folder / f"{age}.csv").rename(folder / f"{age + 1}.csv")
        change(folder, "0.csv", value)
        assert [each.rows for each in index.ingest(folder)] == [1] + [0] * day
    assert [row["x"] for row in rows_of(index)] == expected


@pytest.mark.parametrize(("first", "then"), [("ignore", "keep"), ("ignore", "label"), ("keep", "label")])
def test_a_new_role_for_finished_files_is_refused_or_obeyed(lite, tmp_path, first, then):
    index, paths = lite.create_vectors(), [write(tmp_path / f"{n}.csv", [n]) for n in range(3)]
    index.ingest(paths, **{first: "label"})
    with pytest.raises(minicolumn.SourceChangedError, match=f"{then}='LABEL'.*replace=True"):
        index.ingest(paths, **{then: "LABEL"})
    with pytest.raises(minicolumn.NotFoundError, match="no column 'lable'"):
        index.ingest(paths, **{then: "lable"})
    index.ingest(paths[0], replace=True, **{then: "label"})  # as if a run had been killed there
    for expected in ([0, 1, 1], [0, 0, 0]):
        assert [each.rows for each in index.ingest(paths, replace=True, **{then: "label"})] == expected
    assert [row["label"] for row in rows_of(index)] == ["c0", "c1", "c2"]
