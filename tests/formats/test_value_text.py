"""A value has one text, alone or in an array, and it is the one that stored indexes hold."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from minicolumn.formats.value_text import array_text, value_text

STORED = [
    (1.0, "1"),
    (-0.0, "0"),
    (1e-5, "0.00001"),
    (1e-7, "1e-7"),
    (1e18, "1000000000000000000"),
    (1e19, "1e+19"),
    (12345678901.5, "1.23456789015e+10"),
    (float("inf"), "inf"),
    (float("nan"), None),
    (np.float32(1.1), "1.100000023841858"),
    (np.uint64(2**64 - 1), "18446744073709551615"),
    (np.True_, "true"),
    (b"caf\xc3\xa9", "café"),
    (b"\xff", "\\xff"),
    ({"a": 1}, '{"a": 1}'),
    (decimal.Decimal("1.50"), "1.50"),
    (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (datetime.date(2026, 1, 2), "2026-01-02"),
    (datetime.datetime(2026, 1, 2, 3, 4, 5, 500_000), "2026-01-02 03:04:05.5"),
    (datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), "2026-01-02 00:00:00Z"),
    (np.datetime64("2026-01-02T00:00:00.000000100"), "2026-01-02 00:00:00.0000001"),
    (datetime.timedelta(seconds=1), "1000000"),
]


@pytest.mark.parametrize(("value", "text"), STORED)
def test_the_stored_spelling(value, text):
    assert value_text(value) == text
    is_uuid = isinstance(value, uuid.UUID)  # older releases of pyarrow do not infer that type
    array = pa.array([value.bytes, None], pa.uuid()) if is_uuid else pa.array([value, None])
    assert array_text(array).to_pylist() == [text, None]


def test_floats_of_every_size_are_spelled_alike_both_ways():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=3000) * 10.0 ** rng.integers(-25, 25, 3000)
    texts = array_text(pa.array(numbers)).to_pylist()
    assert texts == [value_text(number) for number in numbers]
    assert [float(text) for text in texts] == numbers.tolist()


def test_nanoseconds_are_not_lost():
    assert value_text(pd.Timestamp("2026-01-02 00:00:00.000000100")) == "2026-01-02 00:00:00.0000001"
    assert value_text(pd.Timestamp(100, tz="Europe/Paris")) == "1970-01-01 01:00:00.0000001+0100"
    assert value_text(np.timedelta64(1500, "ns")) == value_text(pd.Timedelta(1500)) == "1.5"
    assert value_text(np.datetime64("2026-01-02")) == "2026-01-02 00:00:00"
    assert [value_text(gap) for gap in (None, pd.NA, pd.NaT, np.datetime64("NaT", "s"))] == [None] * 4
