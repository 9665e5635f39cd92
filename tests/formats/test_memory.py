"""Typed sources: arrays, lists, data frames and Parquet."""

from collections import namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from formats.reading import batches, read
from minicolumn.errors import InputError
from minicolumn.formats import NotANumberError, open_source

TABLE = {"x": [1.5, None, 3], "t": ["a", "b", None]}
ROWS = list(zip(*TABLE.values(), strict=True))
NAMED = {
    "columns": lambda: TABLE,
    "dicts": lambda: [{"x": 1.5, "t": "a"}, {"t": "b"}, {"t": float("nan"), "x": np.int8(3)}],
    "named tuples": lambda: [namedtuple("Row", "x t")(*row) for row in ROWS],
    "pandas": lambda: pd.DataFrame(TABLE),
    "pandas objects": lambda: pd.DataFrame(TABLE, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(TABLE).convert_dtypes(),
    "pandas categories": lambda: pd.DataFrame(TABLE).astype("category"),
    "polars": lambda: pl.DataFrame(TABLE, strict=False),
    "polars categories": lambda: pl.DataFrame(TABLE, strict=False).cast({"t": pl.Categorical}),
    "arrow": lambda: pa.table(TABLE),
    "arrow batch": lambda: pa.record_batch(TABLE),
    "arrow reader": lambda: pa.table(TABLE).to_reader(1),
    "structured": lambda: np.array([(1.5, "a"), (np.nan, "b"), (3, "")], [("x", ">f4"), ("t", "U1")]),
}
NAMELESS = {
    "rows": lambda: ROWS,
    "iterator": lambda: iter(ROWS),
    "objects": lambda: np.array(ROWS, object),
    "strings": lambda: np.array([[1.5, "a"], [np.nan, "b"], [3, ""]]),
    "pandas": lambda: pd.DataFrame(ROWS),
}


@pytest.mark.parametrize("form", NAMED)
def test_named_tables(form):
    assert read(NAMED[form](), rows=2) == TABLE


@pytest.mark.parametrize("form", NAMELESS)
def test_nameless_tables(form):
    source = open_source(NAMELESS[form]())
    assert not source.named
    assert read(source, rows=2) == {"1": TABLE["x"], "2": TABLE["t"]}


@pytest.mark.parametrize(
    "row", [[1, 2], np.array([1, 2]), {"1": 1, "2": 2}, pd.Series([1, 2]), pd.Series({"1": 1, "2": 2})]
)
def test_one_row(row):
    assert read(row) == {"1": [1], "2": [2]}


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u8", "?"])
def test_matrices_of_any_type_and_order(dtype):
    matrix = (np.arange(600).reshape(200, 3) % 5).astype(dtype)
    for array in (matrix, np.asfortranarray(matrix), matrix[::-2]):
        assert read(array, {"3": "number", "1": "infer"}, rows=64) == {
            "3": array[:, 2].tolist(),
            "1": array[:, 0].tolist(),
        }


def test_masked_cells_are_missing():
    assert read(np.ma.masked_equal([[1, 2], [3, 9]], 9)) == {"1": [1, 3], "2": [2, None]}
    assert read(np.array([[1, -999]]), missing=("-999",)) == {"1": [1], "2": [None]}


def test_typed_text_stays_as_it_is(tmp_path):
    table = {"t": ["NA", "007", "12", " x ", ""], "n": ["1", "2", "3", "4", "5"]}
    pq.write_table(pa.table(table), tmp_path / "a")
    pd.DataFrame(table).to_json(tmp_path / "b", orient="records", lines=True)
    for data in (table, pd.DataFrame(table), tmp_path / "a", tmp_path / "b"):
        assert read(data) == table


def test_typed_values_as_numbers():
    moment = datetime(2026, 1, 2, tzinfo=UTC)
    table = {
        "flag": [True],
        "decimal": pa.array([Decimal("1.10")]),
        "day": [date(2026, 1, 2)],
        "zoned": pd.Series([pd.Timestamp("2026-01-02 01:00", tz="Europe/Paris")]),
        "numpy": np.array(["2026-01-02"], "M8[D]"),
        "span": [timedelta(minutes=1)],
    }
    assert [cells[0] for cells in read(table).values()] == [1, 1.1, moment, moment, moment, 60]
    assert read({"x": ["1.5", "NA"], "y": [1, "?"]}, "number") == {"x": [1.5, None], "y": [1, None]}


def test_typed_numbers_as_text_and_verbatim():
    table = {"i": [1, None], "f": [1.0, 0.1], "h": np.array([0.1, np.nan], "f4"), "b": [True, False]}
    assert read(table, "text") == {
        "i": ["1", None],
        "f": ["1", "0.1"],
        "h": ["0.1", None],
        "b": ["true", "false"],
    }
    (batch,) = batches(open_source(table | {"l": [["a", "b"], []]}), "verbatim")
    assert batch.table.schema.types == [
        pa.int64(),
        pa.float64(),
        pa.float32(),
        pa.bool_(),
        pa.list_(pa.string()),
    ]
    assert batch.table["h"].null_count == 1


def test_a_pandas_index_is_a_column_when_asked_for():
    frame = pd.DataFrame({"id": ["a"], "x": [1]}).set_index("id")
    assert read(frame) == {"x": [1]}
    assert read(frame, expect=["id"]) == {"id": ["a"], "x": [1]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.array([[1, 2], [3, np.inf]]), "row 2, column '2': inf is not a finite"),
        (np.array([[1], [2**53 + 1]]), "row 2, column '1': 9007199254740993 has more digits"),
        ({"x": [0.5, 2**53 + 1]}, "row 2, column 'x'.* has more digits"),
        ({"x": [1, 2**70 + 1]}, "row 2, column 'x'.* has more digits"),
        ({"x": [1, 2, "three"]}, "row 3, column 'x': 'three' is not a number"),
        ({"x": [[1], [2, 3]]}, "only lists of numbers that all have one length"),
        ({"x": [1], "y": [1, 2]}, "same length"),
        ([[1, 2], [3]], "row 2"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.array([[1j]]), "complex"),
        (5, "not a table"),
    ],
)
def test_what_is_no_table_of_features_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data, rows=2 if isinstance(data, np.ndarray) else 10)


def test_typed_words_are_not_numbers():
    with pytest.raises(NotANumberError):
        read({"x": ["one"]}, "number")
