"""Running the same ingest again is always right."""

import csv
import gzip
import json

import pyarrow.csv
import pyarrow.parquet
import pytest

import minicolumn
from states import HEADER, ROLES, UNKEYED, append, ids_of, lines, named, rows_of, segments_of, state_of, write


@pytest.fixture(autouse=True)
def small_segments():
    with segments_of(10):
        yield


@pytest.fixture
def index(lite):
    return lite.create_vectors(**UNKEYED)


@pytest.fixture
def keyed(lite):
    return lite.create_vectors("keyed", **ROLES)


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a.csv", range(25))


def added(index, *paths, **options):
    return sum(result.rows for result in index.ingest(list(paths), **options))


def stop(_):
    raise KeyboardInterrupt


def test_a_finished_file_adds_nothing_even_renamed(db, path):
    index = db.create_vectors(**UNKEYED)
    assert index.ingest(path) == [minicolumn.Ingested(str(path), 25)]
    assert index.ingest(path) == [minicolumn.Ingested(str(path), 0, resumed=True)]
    assert added(index, path.rename(path.with_name("b.csv"))) == 0
    assert added(db.create_vectors("other", **UNKEYED), path.with_name("b.csv")) == 25


@pytest.mark.parametrize("form", ["csv", "csv.gz", "parquet", "jsonl"])
@pytest.mark.parametrize("renamed", [False, True])
def test_an_interrupted_file_goes_on(index, path, form, renamed):
    other, table = path.with_name(f"b.{form}"), pyarrow.csv.read_csv(path)
    if form == "parquet":
        pyarrow.parquet.write_table(table, other)
    elif form == "jsonl":
        other.write_text("".join(f"{json.dumps(row)}\n" for row in table.to_pylist()))
    else:
        other.write_bytes(gzip.compress(path.read_bytes()) if form == "csv.gz" else path.read_bytes())
    with pytest.raises(KeyboardInterrupt):
        index.ingest(other, progress=stop)
    other = other.rename(path.with_name(f"c.{form}")) if renamed else other
    assert index.ingest(other) == [minicolumn.Ingested(str(other), 15, resumed=True)]
    assert ids_of(index) == named(range(25))


@pytest.mark.parametrize("renamed", [False, True])
def test_a_grown_file_adds_its_new_rows(index, path, renamed):
    index.ingest(path)
    path = path.rename(path.with_name("b.csv")) if renamed else path
    append(path, lines(range(25, 40)))
    assert added(index, path) == 15 and added(index, path) == 0
    assert ids_of(index) == named(range(40))


def test_files_that_only_begin_alike_are_both_read(index, path):
    assert added(index, write(path.with_name("b.csv"), range(3)), path) == 28


def grow(lite, path, text, kind="vectors", **roles):
    """An index of a file that was ingested after each byte from its third line on, and one of the whole file."""
    growing, clean = (lite.open_or_create(name, kind) for name in ("growing", "clean"))
    for size in range(len("".join(text.splitlines(keepends=True)[:3])), len(text) + 1):
        path.write_bytes(text[:size].encode())
        try:
            growing.ingest(path, **roles)
        except minicolumn.InputError as error:
            assert "line" in str(error) and size < len(text)
    clean.ingest(path, **roles)
    assert growing.check()
    return growing, clean


@pytest.mark.parametrize("order", ["id x y colour label", "label colour x y id", "id label colour x y"])
def test_a_file_may_be_ingested_at_any_byte_of_its_growth(lite, tmp_path, order):
    names = order.split()
    records = csv.DictReader([HEADER, *lines([1, 2, 12, 123]).splitlines()])
    text = "".join(
        ",".join(row) + "\r\n" for row in [names, *([row[name] for name in names] for row in records)]
    )
    growing, clean = grow(lite, tmp_path / "log.csv", text, **ROLES)
    assert state_of(growing) == state_of(clean)


def test_so_may_a_file_of_sets(lite, tmp_path):
    text = "1,a b c\n2,b c\n3,a d e\n12,x y z\n123,p q\n"
    growing, clean = grow(lite, tmp_path / "log.txt", text, "sets", id="id")
    assert rows_of(growing) == rows_of(clean) and len(clean) == 5


def test_a_last_line_without_an_end_is_stored_once(index, path):
    append(path, "r25,1,2,red,c")
    assert added(index, path) == 26 and added(index, path) == 0
    append(path, "\n" + "r26,1,2,red,c")
    assert added(index, path) == 1
    assert index.get(25)["id"].to_pylist() == ["r25"]  # it kept its number
    append(path, "at\n")
    assert added(index, path) == 1
    assert [row["label"] for row in rows_of(index)[25:]] == ["c", "cat"]
    assert added(index, path, replace=True) == 0


def test_an_id_that_may_be_cut_short_replaces_no_row(db, tmp_path):
    index, path = db.create_vectors(id="id"), tmp_path / "a.csv"
    path.write_text("x,id\n5,1\n6,2\n7,1")
    for _ in range(2):
        with pytest.raises(minicolumn.InputError, match="id '1' may be cut short"):
            index.ingest(path)
        assert rows_of(index) == [{"x": 5, "id": "1"}, {"x": 6, "id": "2"}]
    append(path, "2")
    assert added(index, path) == 1
    path.write_text("x,id\n8,1\n6,2\n9,12")  # a new version may replace the file's own rows
    assert added(index, path) == 3
    assert index.get([1, 12])["x"].to_pylist() == [8, 9] and len(index) == 3


def test_a_changed_file_is_upserted_where_there_are_ids(keyed, path):
    keyed.ingest(path)
    assert added(keyed, write(path, range(20, 30), shift=100)) == 10
    assert ids_of(keyed) == named(range(30)) and keyed.get("r20")["y"].to_pylist() == [108]
    assert added(keyed, path, replace=True) == 10
    assert ids_of(keyed) == named(range(20, 30))


def test_a_changed_file_without_ids_needs_a_decision(index, path):
    index.ingest([path, write(path.with_name("b.csv"), [99])])
    write(path, range(5, 10))
    with pytest.raises(minicolumn.SourceChangedError, match=r"append=True.*replace=True"):
        index.ingest(path)
    with pytest.raises(minicolumn.ArgumentError, match="not both"):
        index.ingest(path, append=True, replace=True)
    assert len(index) == 26
    assert [added(index, path, append=True) for _ in range(2)] == [5, 0]
    assert ids_of(index) == named([*range(25), 99, *range(5, 10)])
    assert [added(index, write(path, [7]), replace=True) for _ in range(2)] == [1, 0]
    assert ids_of(index) == named([99, 7]) and index.check()


def test_an_interrupted_replace_goes_on(index, path):
    index.ingest(path)
    with pytest.raises(KeyboardInterrupt):
        index.ingest(write(path, range(50, 75)), replace=True, progress=stop)
    assert added(index, path, replace=True) == 15
    assert ids_of(index) == named(range(50, 75))


@pytest.mark.parametrize("gone", ["y < 20", "y >= 0"])
def test_replace_reloads_a_file_that_lost_rows(index, path, gone):
    index.ingest(path)
    index.delete(where=gone, all=True)
    assert added(index, path) == 0
    assert [added(index, path, replace=True) for _ in range(2)] == [25, 0]
    assert ids_of(index) == named(range(25))


def test_replace_reloads_a_file_with_other_reading_flags(index, path):
    index.ingest(path)
    read = minicolumn.ReadOptions(missing=("red",))
    assert [added(index, path, replace=True, read=read) for _ in range(2)] == [25, 0]
    assert {row["colour"] for row in rows_of(index)} == {None, "green", "blue"} and len(index) == 25


def test_a_finished_file_does_not_hide_a_role_that_comes_too_late(lite, path):
    index = lite.open_or_create()
    index.ingest(path)
    with pytest.raises(minicolumn.ArgumentError, match="'label' is a feature"):
        index.ingest(path, label="label")


def test_folders_and_many_files(index, tmp_path):
    (tmp_path / "data" / "more").mkdir(parents=True)
    (tmp_path / "data" / "README.txt").write_text("Not a table.")
    write(tmp_path / "data" / "a.csv", range(3))
    write(tmp_path / "data" / "empty.csv", [])
    assert added(index, tmp_path / "data") == 3
    write(tmp_path / "data" / "more" / "b.csv", range(3, 6))
    assert added(index, tmp_path / "data", write(tmp_path / "c.csv", [6]), tmp_path / "c.csv") == 4
    assert index.ingest(tmp_path.glob("c.*"))[0].resumed
    assert ids_of(index) == named(range(7))


def test_a_bad_row_stops_after_what_was_committed_and_can_be_mended(index, path):
    append(path, "r25,oops,2,red,c\n" + lines([26]))
    with pytest.raises(minicolumn.InputError, match=r"a\.csv, line 27, column 'x'.*rejects="):
        index.ingest(path)
    assert len(index) == 20
    assert added(index, write(path, range(27))) == 7


def test_rejects_carry_on_and_are_written_once(keyed, path):
    append(path, "r25,oops,2,red,c\n,1,2,red,c\nr27,1\n" + lines([28]))
    with pytest.raises(minicolumn.ArgumentError, match="cannot be written"):
        keyed.ingest(path, rejects=path.parent / "absent" / "bad.csv")
    rejects = path.with_name("bad.csv")
    for expected in [(6, 3), (0, 0)]:
        (result,) = keyed.ingest(path.parent, rejects=rejects)
        assert (result.rows, result.rejected) == expected
    assert ids_of(keyed) == named([*range(25), 28])
    records = list(csv.DictReader(rejects.read_text().splitlines()))
    assert [record["line"] for record in records] == ["27", "28", "29"]
    assert records[1]["record"] == ",1,2,red,c" and "is empty" in records[1]["reason"]
    for taken in (path, keyed._index.handle.store.label):
        with pytest.raises(minicolumn.ArgumentError, match="a file of its own"):
            keyed.ingest(path, rejects=taken)


@pytest.mark.parametrize("threads", [1, 4])
def test_later_chunks_are_read_with_the_kinds_that_earlier_ones_settled(tmp_path, threads):
    codes = ["abc"] * 10 + ["1"] * 19 + ["x"] + ["2"] * 10
    (path := tmp_path / "a.csv").write_text("code,n\n" + "".join(f"{code},1\n" for code in codes))
    with minicolumn.connect(":memory:", threads=threads) as db:
        index = db.create_vectors()
        index.ingest(path, rejects=tmp_path / "bad.csv")
        assert [row["code"] for row in rows_of(index)] == codes and not (tmp_path / "bad.csv").exists()


@pytest.mark.parametrize("replace", [False, True])
def test_a_rotated_log_keeps_its_rows(db, tmp_path, replace):
    log, older = tmp_path / "log.csv", tmp_path / "log.1.csv"
    index = db.create_vectors()
    log.write_text("x,y\n1,1\n2,2\n")
    index.ingest(log)
    log.rename(older)
    assert not db.already_ingested([str(older)])  # its record has yet to follow it
    log.write_text("x,y\n7,7\n")
    assert [each.rows for each in index.ingest([older, log], replace=replace)] == [0, 1]
    assert len(index) == 3
    assert db.already_ingested([str(older), str(log)])
    older.write_text("x,y\n1,8\n2,2\n")
    with pytest.raises(minicolumn.SourceChangedError):
        index.ingest(older)
