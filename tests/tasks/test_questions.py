"""Queries that leave features out or have new text, and the stored cells that come back with hits."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import minicolumn
import states
from minicolumn import InputError, NotFoundError, UnknownTextWarning

STONES = [
    {"sku": "s1", "carat": 1.0, "cut": "Ideal", "rank": 3, "price": 900},
    {"sku": "s2", "carat": 0.3, "cut": "Fair", "rank": None, "price": 100},
    {"sku": "s3", "carat": 1.1, "cut": None, "rank": 1, "price": 800},
]


@pytest.fixture
def stones(lite):
    index = lite.create_vectors(id="sku", keep="price")
    index.add(STONES[:2])
    index.add(STONES[2:])
    return index


@pytest.mark.parametrize(
    "partial", [{"carat": 1}, [{"carat": 1}], {"Carat": "1"}, {"carat": [1]}, {"carat": 1, "price": 5}]
)
def test_a_feature_that_is_left_out_is_missing(stones, partial):
    whole = {"carat": 1, "cut": None, "rank": None}
    assert stones.query(partial).to_arrow() == stones.query(whole).to_arrow()
    assert stones.explain(partial).to_arrow() == stones.explain(whole).to_arrow()


def test_each_dict_may_leave_out_other_features(stones, tmp_path):
    (tmp_path / "q.jsonl").write_text('{"carat": 1.1}\n{"cut": "Fair"}\n')
    for rows in ([{"carat": 1.1}, {"cut": "Fair"}], tmp_path / "q.jsonl"):
        assert stones.query(rows, 1).ids.tolist() == [["s3"], ["s2"]]


@pytest.mark.parametrize(
    "rows, message",
    [
        ({"carat": 1, "cutt": "Ideal"}, "no column 'cutt'"),
        ([{"carat": 1}, {"karat": 1}], "no column 'karat'"),
        ({"price": 900}, "0 of the index's 3 features"),
        (pd.DataFrame({"carat": [1]}), "lacks 'cut', 'rank'"),
    ],
)
def test_a_likely_mistake_is_no_partial_query(stones, rows, message):
    with pytest.raises(InputError, match=message):
        stones.query(rows)


def test_a_whole_row_may_still_have_other_keys(stones):
    assert stones.query(STONES[1] | {"note": "x"}, 1).by_query()[0]["query"] == "s2"


@pytest.mark.parametrize("form", [lambda row: row, lambda row: pa.Table.from_pylist([row] * 50)])
def test_new_text_is_pointed_out(stones, form):
    def said(cut):
        with warnings.catch_warnings(record=True, action="always") as caught:
            stones.query(form({"carat": 1, "cut": cut, "rank": 1}))
        assert all((each.category, each.filename) == (UnknownTextWarning, __file__) for each in caught)
        return list({str(each.message) for each in caught})  # a call that finds nothing cached starts again

    absent = "No stored row has {!r} in the column 'cut', so that matches nothing.".format
    assert said("Fair") == said(None) == []
    assert said("Poor") == said("Poor") == [absent("Poor")]
    assert said("IDEAL") == [absent("IDEAL") + " Letter case counts, and the index has 'Ideal'."]
    stones.add({"sku": "s4", "carat": 2, "cut": "Poor", "rank": 1})
    stones.delete("s2")
    assert (said("Poor"), said("Fair")) == ([], [absent("Fair")])


def test_a_column_whose_text_is_always_new_stops_warning(stones):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for number in range(150):
            stones.query({"cut": f"cut {number}"})
    assert len({str(each.message) for each in caught}) == 100


def test_hits_bring_the_columns_that_were_asked_for(stones):
    hits = stones.query({"carat": 1}, 4, radius=9, columns="all")
    table = hits.to_arrow()
    assert table.column_names == [
        *["query", "rank", "id", "votes", "distance", "price", "carat", "cut", "stored_rank"]
    ]
    stored = table.select(["id", "carat", "cut", "stored_rank", "price"]).rename_columns(list(STONES[0]))
    assert stored.to_pylist() == [STONES[0], STONES[2], STONES[1]]
    assert hits.columns["cut"].tolist() == [["Ideal", None, "Fair", None]]
    np.testing.assert_array_equal(hits.columns["rank"], [[3, 1, np.nan, np.nan]])
    assert list(stones.query(like="s1", columns=["CUT", "price", "cut"]).columns) == ["price", "cut"]
    with pytest.raises(NotFoundError, match="no column 'colour'"):
        stones.query(like="s1", columns="colour")


def test_columns_keep_their_types_where_nothing_is_found(stones):
    found, nothing = (stones.query({"carat": carat}, columns="all") for carat in (1, 99))
    assert found.to_arrow().schema == nothing.to_arrow().schema
    assert nothing.by_query() == [{"query": 0, "hits": []}]


def test_sets_bring_their_elements(lite):
    baskets = lite.create_sets()
    baskets.add([["milk", "tea"], ["jam"]])
    found, nothing = (baskets.query([[item]], columns="all").to_arrow() for item in ("tea", "soap"))
    assert sorted(found["items"][0].as_py()) == ["milk", "tea"] and found.schema == nothing.schema


def test_an_index_with_no_label_has_no_label_field(stones):
    assert "label" not in stones.explain(like="s1").to_arrow().column_names
    assert isinstance(hits := stones.query(like="s1"), minicolumn.Hits) and hits.labels[0, 0] is None


def test_new_text_is_told_from_stored_text_in_any_segment(lite):
    words = [f"w{number}" for number in range(40)]
    with states.segments_of(8, run=5):
        index = lite.create_vectors()
        index.add({"word": [*words, None], "x": range(41)})
    assert index.info()["segments"] > 3
    with warnings.catch_warnings(record=True, action="always") as caught:
        for word in [*words, "W39"]:
            index.query({"word": word})
    assert {str(each.message)[-17:] for each in caught} == {" index has 'w39'."}


def test_a_query_imports_no_other_task(tmp_path):
    with minicolumn.connect(tmp_path / "a.db") as db:
        db.create_vectors("t").add([[1, 2], [3, 4]])
    program = "import sys, minicolumn; minicolumn.connect('a.db')['t'].query([1, 2]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    tasks = {name.split(".")[2] for name in done.stdout.split() if name.startswith("minicolumn.tasks.")}
    assert tasks == {"asking", "find", "options", "request", "rows"}


def test_stored_rows_as_questions_report_progress(lite):
    index, reports = lite.create_vectors(), []
    index.add([[1, 2], [3, 4]])
    index.query(like=[0, 1], progress=reports.append)
    assert [(report.rows, report.fraction) for report in reports] == [(2, 1)]


def test_no_ids_in_a_new_index_of_sets(lite):
    assert len(lite.create_sets().query(like=[])) == 0
