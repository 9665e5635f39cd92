"""Paths, column names and the file of rejects."""

import csv

import pytest
import xxhash

from minicolumn.errors import ArgumentError, NotFoundError
from minicolumn.formats import (
    Reject,
    expand_paths,
    find_column,
    fingerprint,
    match_columns,
    open_source,
    write_rejects,
)


def test_a_folder_gives_its_data_files_in_order(tmp_path):
    data = ["a[1].CSV", "b/c.jsonl.gz", "b/part-0.gz", "z.parquet"]
    for name in [
        *data,
        ".hidden.csv",
        ".git/x.csv",
        "README.txt",
        "notes.md",
        "my.db",
        "my.db-wal",
        "~$a.xlsx",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert expand_paths([tmp_path, "-", tmp_path / "notes.md"]) == [
        *(str(tmp_path / name) for name in data),
        "-",
        str(tmp_path / "notes.md"),
    ]


def test_what_is_not_there_is_named(tmp_path):
    for path in (tmp_path / "*.csv", tmp_path):
        with pytest.raises(NotFoundError, match=tmp_path.name):
            expand_paths([path])
    with pytest.raises(NotFoundError, match="absent"):
        open_source(tmp_path / "absent")


def test_the_fingerprint_covers_the_whole_file(file):
    content = bytes(range(256)) * 3000
    assert fingerprint(file(content)) == xxhash.xxh3_128_hexdigest(content)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("x", "x"),
        (" AGE ", "Age"),
        ("1", "1"),
        ("2", "X"),
        ("first", "x"),
        ("last", "1"),
        ("0", None),
        ("5", None),
        ("y", None),
    ],
)
def test_finding_a_column(name, column):
    assert find_column(["x", "X", "Age", "1"], name) == column


def test_no_column_is_matched_twice_or_by_a_guess():
    assert match_columns(["a", "B", "cc", "CC", "d"], ["a", "A", "b", "Cc", "2"]) == {"a": "a", "b": "B"}


def test_rejects_are_appended_as_safe_csv(tmp_path):
    path = tmp_path / "rejects.csv"
    write_rejects(path, "a.csv", [Reject(2, "why", '=1,"x"\ny')])
    write_rejects(path, "b.csv", [Reject(3, "why", "plain")])
    with path.open(newline="") as saved:
        assert list(csv.reader(saved)) == [
            ["file", "line", "reason", "record"],
            ["a.csv", "2", "why", '\'=1,"x"\ny'],
            ["b.csv", "3", "why", "plain"],
        ]


def test_rejects_never_go_into_another_file(file, tmp_path):
    for path in (file("a,b\n1,2\n"), tmp_path / "no folder" / "rejects.csv"):
        with pytest.raises(ArgumentError, match="rejects="):
            write_rejects(path, "a.csv", [Reject(2, "why", "x")])
    assert (tmp_path / "table.csv").read_text() == "a,b\n1,2\n"
