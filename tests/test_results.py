"""Every answer is a table for other libraries, and shows itself with its data as plain text."""

import html
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minicolumn

HOSTILE = "<script>alert(1)</script> $x$ \\(y\\) \x1b[31m&amp;"


@pytest.fixture
def index(lite):
    index = lite.create_vectors(label="kind", keep=["<i>account</i>"])
    index.add(
        [
            {"x": 1, "y": 2, "kind": HOSTILE, "<i>account</i>": 2**60 + 1},
            {"x": 3, "y": 5, "kind": "dog", "<i>account</i>": None},
            {"x": 4, "y": 4, "kind": "dog", "<i>account</i>": 7},
        ]
    )
    return index


@pytest.fixture(params=["query", "classify", "explain", "evaluate", "score"])
def result(request, lite, index):
    if request.param == "score":
        mac = lite.create_mac("mac", modules=16, units=64)
        mac.learn([["a", "b", "c"]])
        return mac.score([["a", "b"], ["z"]])
    return getattr(index, request.param)(None if request.param == "evaluate" else [[1, 2], [4, 4]])


def test_other_libraries_take_a_result(result):
    table = result.to_arrow()
    assert isinstance(result, minicolumn.Result) and len(table)
    assert pa.table(result) == table
    assert pl.DataFrame(result).to_dicts() == table.to_pylist()
    assert list(result.to_pandas()) == table.column_names and len(result.to_pandas()) == len(table)


def test_data_stays_text_in_a_display(result):
    page, text = result._repr_html_(), repr(result)
    assert set(re.findall(r"<(\w+)", page)) <= {
        *["div", "p", "b", "table", "thead", "tbody", "tr", "th", "td", "span"]
    }
    assert "\x1b" not in page + text and "$x$" not in page and "\\(" not in page
    if not isinstance(result, minicolumn.Familiarity | minicolumn.Explanation):
        spelled = HOSTILE.replace("\x1b", "\\x1b")
        assert spelled in text and spelled in html.unescape(re.sub("<.*?>", "", page))


def test_large_integers_stay_exact_beside_missing_ones(index):
    accounts = index.query([1, 2], radius=100).to_pandas()["<i>account</i>"]
    assert accounts[0] == 2**60 + 1 and accounts.dtype == pd.Int64Dtype() and accounts.isna().sum() == 1


def test_a_display_counts_what_it_leaves_out(lite):
    index = lite.create_vectors(keep=[f"k{n}" for n in range(30)])
    index.add(pd.DataFrame(np.ones((9, 31)), columns=["x", *(f"k{n}" for n in range(30))]))
    hits = index.query(np.ones((5, 1)), k=9)
    assert repr(hits).startswith("The best 9 rows for 5 queries\n")
    assert re.search(r"… and 25 more records and 1\d more fields$", repr(hits))
    assert hits._repr_html_().count("<tr>") == 21


def test_an_empty_result_has_a_display(index):
    assert repr(index.query([])).startswith("No row was found for 0 queries\nquery")
    assert "<tbody></tbody>" in index.query([])._repr_html_()


def test_to_pandas_says_how_to_get_pandas(index, monkeypatch):
    hits = index.query([1, 2])
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(minicolumn.MissingExtraError, match="pandas"):
        hits.to_pandas()


def test_each_block_of_a_wide_display_names_its_rows(index, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    blocks = repr(index.query([4, 4], columns="all")).partition("\n")[2].split("\n\n")
    assert len(blocks) > 1 and all(block.startswith("query  rank  ") for block in blocks)


def test_a_title_tells_what_was_found(lite):
    index = lite.create_vectors(label="kind")
    index.add({"x": [1, 2, 9], "y": [5, 5, 5], "kind": ["a", "a", "b"]})
    assert repr(index.query([1, 5])).startswith("The best 3 rows for 1 query")
    assert repr(index.query([1, 5], where="x > 9")).startswith("No row was found for 1 query")
    assert "1 query, whose class is a\n" in repr(index.explain([1, 5]))
    assert "1 query, whose y is estimated at 5\n" in repr(index.explain({"x": 1}, target="y"))


def test_hits_show_a_feature_of_dates_as_dates(lite):
    days, index = pd.to_datetime(["2020-01-01 08:00:00.250", None], utc=True), lite.create_vectors()
    index.add(pd.DataFrame({"x": [1, 2], "day": days}))
    hits = index.query({"x": 1}, k=3, measure="l1", columns="day")
    assert hits.to_arrow()["day"].to_pylist() == [days[0], None]
    assert np.isnat(hits.columns["day"]).tolist() == [[False, True, True]]
    assert (
        index.query({"x": 1}, where="x > 9", columns="day").to_arrow()["day"].type
        == hits.to_arrow()["day"].type
    )
