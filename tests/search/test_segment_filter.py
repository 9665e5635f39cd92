"""A filter on features reads no more than it needs, and picks the same rows wherever it learns of them."""

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

import minicolumn
import states
from minicolumn.index.loader import Loader


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("stored") / "a.db"
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=6000).round(2),
            "few": rng.choice([1, 2, 3, np.nan], 6000),
            "city": rng.choice(["Oslo", "Rome", "Lima", None], 6000),
            "name": [f"n{number}" for number in rng.integers(0, 900, 6000)],
            "lot": rng.integers(0, 50, 6000),
        }
    )
    frame = pd.concat([frame, frame[::7]], ignore_index=True).sample(frac=1, random_state=0)
    frame["far"] = (frame["x"] * 100).round()
    frame["high"] = frame["x"].where(frame["x"] > 0.9)
    frame["key"] = range(len(frame))
    with minicolumn.connect(path) as db, states.segments_of(1024, run=8):
        db.create_vectors(id="key", keep="lot").add(frame)
    return path, frame


@pytest.mark.parametrize(
    ("where", "pandas"),
    [
        ("x > 0.37", "x > 0.37"),
        ("high is null and far != 12", "high.isna() and far != 12"),
        ("not high < 2", "high >= 2"),
        ("not x between -0.5 and 0.11", "x < -0.5 or x > 0.11"),
        ("x in (0.5, -1.01, 9) or few is null", "x in (0.5, -1.01) or few.isna()"),
        ("x != 0.5 and few != 2", "x != 0.5 and few in (1, 3)"),
        ("city != Oslo and x <= -2", "city in ('Rome', 'Lima') and x <= -2"),
        (
            "name in (n1, n77) or city like 'l%' and lot = 3",
            "name in ('n1', 'n77') or city == 'Lima' and lot == 3",
        ),
        ("name != n5 and key < 9 and x < 1", "name != 'n5' and key < 9 and x < 1"),
    ],
)
@pytest.mark.parametrize("searched", [False, True])
def test_cold_and_warm_pick_the_rows_that_pandas_picks(stored, tmp_path, where, pandas, searched):
    path, frame = stored
    with minicolumn.connect(path) as db:
        if searched:
            db.index().query(frame, k=1)
        db.index().export(tmp_path / "out.parquet", where=where)
    picked = pyarrow.parquet.read_table(tmp_path / "out.parquet")["key"].to_pylist()
    assert picked == frame.query(pandas)["key"].tolist() != []


@pytest.mark.parametrize(
    ("where", "unread"),
    [
        ("few = 2 or few is null or city = Rome", {"values"}),
        ("x > 99 or x is null", {"values", "postings"}),
        ("x > 0 and far > 1e9", {"values", "postings"}),
        ("lot > 99 and x > 0", {"values", "postings"}),
        ("key = 5 and x > 0", {"postings"}),
    ],
)
def test_what_is_settled_is_not_read(stored, monkeypatch, where, unread):
    read, blocks, postings = set(), Loader.blocks, Loader.postings

    def noting_blocks(loader, segment, name, *numbers):
        found = blocks(loader, segment, name, *numbers)
        read.add(name)
        return found

    monkeypatch.setattr(Loader, "blocks", noting_blocks)
    monkeypatch.setattr(Loader, "postings", lambda *given: read.add("postings") or postings(*given))
    with minicolumn.connect(stored[0]) as db:
        db.index().delete(where=where, dry_run=True)
    assert not read & unread
