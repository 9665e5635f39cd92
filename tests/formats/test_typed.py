"""Typed values arrive as they were, or are refused."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from formats.reading import batches, read
from minicolumn import limits
from minicolumn.errors import InputError, LimitError
from minicolumn.formats import expand_paths, open_source, streams

WORDS = pa.array(["a", "b"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (pc.run_end_encode(pa.array([1.5, 1.5, None, 4])).slice(1), [1.5, None, 4]),
        (pc.run_end_encode(pa.array(["a", "a", "b"])), ["a", "a", "b"]),
        (pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 5, None], pa.int8())), [0, 1, None]),
        (
            pa.chunked_array([WORDS.dictionary_encode(), WORDS[::-1].dictionary_encode()]),
            ["a", "b", "b", "a"],
        ),
        (pd.Series(pd.PeriodIndex(["2026Q1", None, "2026Q2"], freq="Q")), ["2026Q1", None, "2026Q2"]),
        (pd.Series(pd.PeriodIndex(["2026-01-02"], freq="D")), [datetime(2026, 1, 2, tzinfo=UTC)]),
        (
            [timedelta(minutes=1), np.timedelta64(2, "h"), pd.Timedelta(1500, "ns"), None],
            [60, 7200, 1.5e-6, None],
        ),
        ([Decimal("0.1"), Decimal("12345678901234.5")], [0.1, 12345678901234.5]),
    ],
)
def test_a_typed_column_gives_its_values(cells, values):
    assert read({"x": cells}) == {"x": values}


def test_periods_in_parquet_are_not_their_ordinals(tmp_path):
    pd.DataFrame({"x": pd.PeriodIndex(["2026-04"], freq="M")}).to_parquet(tmp_path / "a")
    assert read(tmp_path / "a") == {"x": ["2026-04"]}


def test_a_decimal_that_would_round_is_refused():
    with pytest.raises(InputError, match=r"row 2.*more digits"):
        read({"x": [Decimal(1), Decimal("12345678901234567.89")]})


def test_spark_dates_do_not_wrap(tmp_path):
    days = [datetime(1, 1, 2), datetime(9999, 12, 31)]
    pq.write_table(
        pa.table({"x": days}), tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read(tmp_path / "a") == {"x": [day.replace(tzinfo=UTC) for day in days]}


NANOSECONDS = np.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_002], "M8[ns]")


@pytest.mark.parametrize(
    ("cells", "array"),
    [
        ([7, 2**63, 2**64 - 1], pa.array([7, 2**63, 2**64 - 1], pa.uint64())),
        ([-1, 2**70], pa.array([-1, 2**70], pa.decimal256(76, 0))),
        (NANOSECONDS, pa.array(NANOSECONDS)),
        (list(NANOSECONDS), pa.array(NANOSECONDS)),
        (list(map(pd.Timestamp, NANOSECONDS)), pa.array(NANOSECONDS)),
    ],
)
def test_ids_pass_verbatim(cells, array):
    (batch,) = batches(open_source({"x": cells}), "verbatim")
    assert batch.table["x"].chunk(0) == array


def test_float32_stays_float32(tmp_path):
    matrix = np.array([[0.1, 0.2]], "f4")
    pd.DataFrame(matrix, columns=["a", "b"]).to_parquet(tmp_path / "a")
    for data in (matrix, pd.DataFrame(matrix), {"emb": matrix}, tmp_path / "a"):
        (batch,) = batches(open_source(data), "number")
        assert batch.table.schema.types == [pa.float32()] * 2


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_that_only_its_log_describes_is_refused(tmp_path, log, kind):
    for name in (log, "data/old.parquet"):
        (tmp_path / "table" / name).parent.mkdir(parents=True)
        (tmp_path / "table" / name).touch()
    for folder in (tmp_path, tmp_path / "table", tmp_path / "table" / "data"):
        with pytest.raises(InputError, match=kind):
            expand_paths(folder)


def test_chunks_of_one_large_row_group_are_small_to_send_and_read_in_any_order(tmp_path):
    pq.write_table(pa.table({"x": np.arange(100_000)}), tmp_path / "a")
    packed = [pickle.dumps(chunk) for chunk in open_source(tmp_path / "a").chunks(9_000)]
    assert max(map(len, packed)) < 2000

    def cells(number):
        return pickle.loads(packed[number]).read({"x": "number"}, {}).table["x"].to_numpy()

    order = [0, 1, 5, 3, 2, 4, 11, 6, 7, 7, 8, 10, 9]
    with ThreadPoolExecutor(3) as pool:
        parts = dict(zip(order, pool.map(cells, order), strict=True))
    assert np.array_equal(np.concatenate([parts[number] for number in range(12)]), np.arange(100_000))


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "arrow"])
def test_chunks_are_bounded_by_bytes(tmp_path, form):
    cells = pa.DictionaryArray.from_arrays(np.zeros(300, "i4"), ["x" * 10_000])
    data, table = tmp_path / "a", pa.table({"n": range(300), "t": cells})
    if form == "parquet":
        pq.write_table(table, data, store_schema=False)
    elif form == "csv":
        table.to_pandas().to_csv(data, index=False)
    else:
        table.to_pandas().to_json(data, orient="records", lines=True)
    chunks = open_source(table if form == "arrow" else data).chunks(1000, most_bytes=200_000)
    tables = [chunk.read({"n": "number", "t": "text"}, {}).table for chunk in chunks]
    assert max(part.nbytes for part in tables) < 300_000
    assert pa.concat_tables(tables)["n"].to_pylist() == list(range(300))


def test_parquet_past_a_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    cells = pa.DictionaryArray.from_arrays(np.zeros(6000, "i4"), ["x" * (limits.MOST_CELL_BYTES + 1)])
    table = pa.table({"n": range(6000), "t": cells})
    pq.write_table(
        table, tmp_path / "a", store_schema=False, compression="zstd", dictionary_pagesize_limit=2**24
    )
    with pytest.raises(LimitError, match=r"column 't': the cells are past the limit"):
        read(tmp_path / "a", rows=6000)
    assert read(tmp_path / "a", {"n": "number"}, rows=6000)["n"] == list(range(6000))


@pytest.mark.parametrize("error", [pa.ArrowMemoryError("malloc of size 9 failed"), OSError("std::bad_alloc")])
def test_running_out_of_memory_is_not_blamed_on_the_file(error):
    with pytest.raises(MemoryError), streams.reading("a.parquet"):
        raise error


def test_options_for_cells_apply_to_typed_strings():
    table = {"x": ["1,5", "2"], "day": ["03/04/2026", None], "code": ["12", "7"]}
    assert read(table) == table
    assert read(table, decimal=",", dates="mdy") == table | {
        "x": [1.5, 2],
        "day": [datetime(2026, 3, 4, tzinfo=UTC), None],
    }


def test_one_long_cell_in_parquet_can_be_set_aside(tmp_path):
    pq.write_table(pa.table({"t": ["x" * (limits.MOST_CELL_BYTES + 1), *"ab" * 50]}), tmp_path / "a")
    found = list(batches(open_source(tmp_path / "a"), reject=True))
    assert (sum(len(batch.table) for batch in found), [bad.line for bad in found[0].rejects]) == (100, [1])
