"""Files as pandas, R, spreadsheets and SQL shells leave them."""

import io
import pickle

import pandas as pd
import pytest

from formats.reading import read
from minicolumn import InputError
from minicolumn.formats import expand_paths

TABLE = {"kind": ["oak", "fir", "oak", "elm"], "site": ["a", "b", "b", "a"], "height": [1.5, 2.25, 8, 4]}
FRAME = pd.DataFrame(TABLE, index=[3, 9, 4, 0])
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
REREAD = pd.read_csv(io.StringIO(FRAME.to_csv()))

FORMS = {
    "index read back": REREAD.to_csv(index=False),
    "index read back and written again": REREAD.to_csv(),
    "index read back by readr": "...1" + FRAME.to_csv(),
    "psql": f"{HEADER}\n-----+-----+----\n{BODY}(4 rows)\n\n".replace(",", " | "),
    "sqlcmd": f"{HEADER}\n----,----,------\n{BODY}\n(4 rows affected)\n",
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
    "indented": FRAME.to_json(indent=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_export_gives_the_clean_table(file, form):
    assert read(file(FORMS[form])) == TABLE


def test_row_numbers_stay_if_they_are_named(file):
    assert read(file(FORMS["index read back"]), expect=["unnamed: 0"])["Unnamed: 0"] == [3, 9, 4, 0]


@pytest.mark.parametrize("rows", [3, 1000])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("names", [list(TABLE), ["kind", "site"]])
def test_files_joined_end_to_end_lose_their_later_headers(file, names, index, mark, rows):
    text = mark + FRAME[names].to_csv(index=index)
    assert read(file(text * 2), rows=rows) == {name: TABLE[name] * 2 for name in names}


def test_a_repeated_row_of_words_is_no_header(file):
    assert read(file("a,yes\na,yes\nb,no\nc,no\n"))["1"] == ["a", "a", "b", "c"]


def test_partitioned_parquet_takes_columns_from_its_folders(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "site": ["a b/c", "d", None], "year": [2025, 2026, 2026]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["year", "site"])
    paths = expand_paths(tmp_path / "parts")
    parts = sorted(map(read, paths), key=lambda part: part["x"])
    assert parts == [
        {"x": [1], "year": [2025], "site": ["a b/c"]},
        {"x": [2], "year": [2026], "site": ["d"]},
        {"x": [3], "year": [2026], "site": [None]},
    ]
    assert read(paths[0], {"year": "verbatim"}) == {"year": ["2025"]}


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    ordered = FRAME.sort_values("kind")
    ordered.set_index(["kind", "site"]).to_excel(tmp_path / "a.xlsx", startrow=1, startcol=2)
    cells = read(tmp_path / "a.xlsx")
    assert cells == ordered.to_dict("list")


def test_a_nested_record_is_one_row_and_a_large_frame_with_named_rows_is_ambiguous(file):
    assert read(file('{"a": {"x": 1}, "b": {"x": 2}}')) == {"a.x": [1], "b.x": [2]}
    with pytest.raises(InputError, match="orient"):
        read(file(pd.DataFrame({"a": 1, "b": 2}, index=[f"r{n}" for n in range(30)]).to_json()))


def test_spreadsheet_errors_among_numbers_are_missing(file):
    assert read(file("a,b\n#DIV/0!,1\n#VALUE!,2\n1.5,3\n"))["a"] == [None, None, 1.5]


def test_clock_times_and_durations_are_seconds(file):
    text = "at,took\n09:30:00,0 days 00:01:30\n23:59:59.5,2 days 01:00:00\n"
    assert read(file(text)) == {"at": [34200, 86399.5], "took": [90, 176400]}


def test_a_database_null_is_no_label(file):
    assert read(file("x\ty\n1\tNA\n2\t\\N\n"), {"y": "verbatim"}) == {"y": ["NA", None]}


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("<!DOCTYPE html>\n<html>\n</html>\n", "web page"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        (pickle.dumps(TABLE), "pickle"),
    ],
)
def test_a_file_that_is_no_table_is_named(file, content, kind):
    with pytest.raises(InputError, match=kind):
        read(file(content))
