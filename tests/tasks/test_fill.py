"""Filling in missing cells."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import cleaning_twin
import minicolumn
import twin
from minicolumn import ArgumentError, LimitError

pytestmark = pytest.mark.filterwarnings("ignore::minicolumn.UnknownTextWarning")


def indexed(db, rows, **roles):
    index = db.create_vectors(**roles)
    index.add(rows)
    return index


@pytest.mark.parametrize(
    "styles, missing, options",
    [
        (["normal", "normal", "single", "text"], 0.2, {}),
        (["normal", "small", "rare", "names", "constant"], 0.3, {"k": 5}),
        (["normal", "normal", "text"], 0.8, {"k": 8}),
        (["text", "text"], 0.3, {}),
        (["normal", "single", "normal"], 0.2, {"weights": {"normal0": 0, "single1": 2.5}}),
        (["normal", "times"], 0.2, {"k": 200}),
        (["normal"] * 7, 0.2, {"k": 5}),  # some rows have more numbers than donors, and some fewer
    ],
)
def test_it_equals_the_twin(lite, styles, missing, options):
    rng = np.random.default_rng(len(styles))
    stored, queries = (twin.random_table(rng, styles, count, missing) for count in (120, 30))
    index = indexed(lite, stored)
    expected = cleaning_twin.fill(stored, queries, twin.spreads_of(index), **options)
    filled = index.fill(queries, **options)
    for name, cells in filled.to_pydict().items():
        wanted = [row[name] for row in expected]
        assert cells == (
            pytest.approx(wanted, rel=0, abs=1e-5) if filled[name].type == pa.float64() else wanted
        )


def test_stored_rows_come_back_filled_and_the_index_stays_as_it_is(db):
    rows = {
        "sku": list("abcde"),
        "x": [1, 2, 3, 4, 5],
        "y": [10, 20, None, 40, 50],
        "kind": [*"pp", None, *"qq"],
    }
    index = indexed(db, rows, id="sku", label="kind")
    index.delete(["a"])
    filled = index.fill().to_pydict()
    assert filled == {name: cells[1:] for name, cells in rows.items()} | {
        "y": [20, pytest.approx(30, abs=2), 40, 50]
    }
    assert index.get("c")["y"].to_pylist() == [None]
    assert index.fill(where="x > 9").column_names == list(rows)


def test_a_frame_keeps_its_other_columns_their_order_and_the_types_of_complete_ones(lite):
    days = pd.date_range("2026-01-01", periods=40)
    frame = pd.DataFrame({"n": range(40), "on": np.arange(40) > 9, "day": days, "size": np.arange(40) * 2.0})
    index = indexed(lite, frame)
    asked = frame.iloc[[5, 20], ::-1].rename(columns={"n": "N"}).assign(note=["x", None], size=[np.nan, 7.5])
    filled = index.fill(asked)
    assert filled.column_names == list(asked)
    pd.testing.assert_frame_equal(
        filled.to_pandas().drop(columns="size"), asked.drop(columns="size").reset_index(drop=True)
    )
    assert filled["size"].to_pylist() == [pytest.approx(10, abs=1), 7.5]


def test_dates_are_filled_as_dates(lite, tmp_path):
    days = pd.date_range("2026-01-01", periods=41, tz="UTC")
    index = indexed(lite, pd.DataFrame({"n": range(41), "day": days}))
    (tmp_path / "new.csv").write_text("n,day,code\n20,,007\n")
    (row,) = index.fill(tmp_path / "new.csv", k=3).to_pylist()
    assert row == {"n": 20, "day": dt.datetime(2026, 1, 21, tzinfo=dt.UTC), "code": "007"}
    assert index.fill()["day"].to_pylist() == list(days)


def test_batches_have_one_schema_and_the_budget_changes_nothing(tmp_path):
    rng = np.random.default_rng(0)
    stored = twin.random_table(rng, ["normal", "small", "text"], 400, 0.2)
    asked = {name: [None] * 3000 + cells for name, cells in stored.items()}
    with minicolumn.connect(tmp_path / "a.db") as db:
        expected = indexed(db, stored).fill(asked)
    with minicolumn.connect(tmp_path / "a.db", memory="4MB") as db:
        batches = list(db.index().fill_batches(asked))
    assert len(batches) > 2
    assert pa.concat_tables(batches).equals(expected)
    assert not any(column.null_count for column in expected.columns)


def test_filters_and_cut_offs_decide_who_gives(lite):
    index = indexed(lite, {"x": [0, 1, 10, 11], "y": [5, 5, 9, 9], "unseen": [None] * 4})
    asked = {"x": [0, 100], "y": [None, None], "unseen": [None, "u"]}
    assert index.fill(asked, where="x > 5")["y"].to_pylist() == [9, 9]
    assert index.fill(asked, max_distance=1).to_pydict() == asked | {"y": [5, None]}
    assert index.fill(asked, within=2)["y"].to_pylist() == [5, None]


def test_what_tune_switched_off_still_guides(lite):
    rng = np.random.default_rng(0)
    signal, hidden = rng.normal(size=(2, 600))
    rows = {"signal": signal, "a": hidden, "b": 2 * hidden, "c": rng.normal(size=600), "y": signal > 0}
    index, asked = indexed(lite, rows, label="y"), {"signal": [0.0], "a": [1.0], "b": [None], "c": [0.0]}
    before, defaults = index.fill(asked), index.defaults()
    index.tune()
    assert index.defaults() != defaults
    assert index.fill(asked).equals(before)
    assert before["b"][0].as_py() == pytest.approx(2, abs=0.2)


def test_empty_input_and_refusals(lite):
    index = lite.create_vectors()
    with pytest.raises(ArgumentError, match="no rows to fill from"):
        index.fill([[1, None]])
    index.add(np.array([[1.0, 2.0]]))
    assert index.fill(np.array([[np.nan, np.nan]])).to_pydict() == {"1": [1], "2": [2]}
    assert index.fill(np.empty((0, 2))).shape == (0, 2)
    with pytest.raises(LimitError, match="limit for filling"):
        index.fill(k=501)
    with pytest.raises(ArgumentError, match="every feature off"):
        index.fill(weights={"1": 0, "2": 0})
    with pytest.raises(ArgumentError, match="no effect on stored rows"):
        index.fill(read=minicolumn.ReadOptions(delimiter=";"))
