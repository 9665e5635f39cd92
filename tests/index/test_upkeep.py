"""Merging, compaction, and changing rows by id."""

import math
import os
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minicolumn
import states
from minicolumn.index.merge_policy import Size, next_merge
from minicolumn.index.writer import Writer
from minicolumn.store import connection
from states import random_rows, sql


def settled(runs, capacity, memory, thorough=False):
    """The rows of each run after all merges, and the number of rows that those rewrote."""
    rewritten = 0
    while chosen := next_merge([Size(rows / capacity, rows / memory) for rows in runs], thorough):
        rows = sum(runs[chosen.start : chosen.stop])
        assert rows <= (capacity if thorough else memory)
        runs, rewritten = [*runs[: chosen.start], rows, *runs[chosen.stop :]], rewritten + rows
    return runs, rewritten


@given(st.lists(st.integers(1, 100)))
def test_thorough_merges_end_with_no_neighbours_that_fit_one_segment(runs):
    merged, _ = settled(runs, 100, 400, thorough=True)
    assert sum(merged) == sum(runs) and all(one + next > 100 for one, next in pairwise(merged))


@pytest.mark.parametrize("batches", [[1], [1, 50], [7, 1, 1, 300]])
def test_many_adds_leave_few_segments_and_rewrite_each_row_seldom(batches):
    runs, rows, rewritten = [], 0, 0
    for size in batches * (2000 // len(batches)):
        runs, more = settled([*runs, size], 65_536, 2_000_000)
        rows, rewritten = rows + size, rewritten + more
        assert len(runs) <= 10 + 3 * math.log2(rows)
    assert rewritten <= rows * math.log(rows, 4)


@pytest.mark.parametrize("daily", [3000, 27_000, 200_000])
def test_a_year_of_days_ends_in_few_large_runs(daily):
    runs, rewritten = [], 0
    for day in range(365):
        runs, more = settled([*runs, daily + day * 37 % 101], 65_536, 2_000_000)
        rewritten += more
        assert more <= 2 * 2_000_000
    assert len(runs) <= 8 + sum(runs) / 1_000_000 and rewritten <= 8 * sum(runs)


def test_small_segments_merge_by_themselves(db):
    index, rows = db.create_vectors(), random_rows(32)
    for row in rows:
        index.add(row)
    assert index.info()["segments"] == 2
    index.delete(range(10))
    assert index.info()["deleted"] == 0
    assert index.query(rows[10:], k=1).ids.ravel().tolist() == list(range(10, 32))


def test_no_segment_stays_mostly_deleted(lite):
    index = lite.create_vectors()
    with states.segments_of(50, run=4):
        index.add(random_rows(1000))
        for seed in range(6):
            index.delete(np.random.default_rng(seed).integers(0, 1000, 400))
            assert all(2 * len(each.live) >= each.row_count for each in index._index.latest.segments)
    assert index.check()


def test_compaction_holds_one_run_at_a_time(lite, monkeypatch):
    index, merge, held = lite.create_vectors(), Writer.merge, []

    def watched(writer, numbers, *others):
        held.append(sum(len(writer.reader.segments[number].live) for number in numbers))
        return merge(writer, numbers, *others)

    with states.segments_of(50, run=2):
        index.add(random_rows(1000))
        index.delete(range(0, 1000, 3))
        monkeypatch.setattr(Writer, "merge", watched)
        index.compact()
        assert max(held) <= 100 and sum(held) <= 3 * len(index)
        held.clear()
        index.compact()
    assert held == []


def size_of(url):
    if "://" in url:
        ours = "relname LIKE 'minicolumn%' AND relkind = 'r'"
        return int(sql(url, f"SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE {ours}")[0][0])
    return sum(os.path.getsize(path) for path in (url, f"{url}-wal") if os.path.exists(path))


def test_compaction_keeps_churn_bounded_and_gives_disk_back(db, url):
    index, sizes = db.create_vectors(), []
    for turn in range(4):
        index.add(random_rows(6000, turn, 20), ids=range(turn, turn + 6000))
        if turn % 3 == 0:
            index.compact()
            sizes.append(size_of(url))
    assert sizes[1] < 1.2 * sizes[0]
    index.delete(where="id < 5990")
    index.compact()
    assert size_of(url) < sizes[0] / 4


@pytest.mark.parametrize("removal", ["delete", "upsert", "drop"])
def test_compaction_leaves_no_deleted_value_in_the_file(lite, removal):
    secret, number = "qZx8-vK2w-private", 987654.321987
    index = lite.create_vectors(id="id")
    index.add({"id": ["a", "b", secret], "x": [1.1, 2.2, number], "t": ["p", "q", secret[::-1]]})

    def traces():
        folder = Path(lite._store.label).parent
        # Read by another process: closing a file here would drop this one's locks on it.
        data = states.Child(lambda: b"".join(path.read_bytes() for path in folder.iterdir())).result()
        return [
            trace in data for trace in (secret[::-1].encode(), struct.pack(">d", number), secret.encode())
        ]

    assert all(traces())
    if removal == "upsert":
        index.add([{"id": secret, "x": 3.3, "t": "r"}])
    else:
        index.delete(secret) if removal == "delete" else lite.drop("default")
    lite.compact()
    assert traces() == [False, False, removal == "upsert"]


def test_compaction_says_so_when_a_reader_is_in_the_way(db, monkeypatch):
    monkeypatch.setattr(connection, "VACUUM_PATIENCE", 0)
    index = db.create_vectors()
    index.add(random_rows(10))
    for _ in index.query_batches(random_rows(1)):
        index.delete(0)
        with pytest.raises(minicolumn.StorageError, match="Run compact again"):
            index.compact()
    index.compact()


def test_replacing_an_id_clears_its_old_votes(db):
    index = db.create_vectors()
    index.add([[1.0], [2.0], [3.0]], labels=["a", "b", "c"], ids=["p", "q", "p"])
    index.add([[9.0]], labels=["z"], ids=["q"])
    assert index.query([[1.0], [2.0], [3.0], [9.0]], within=0).found.tolist() == [0, 0, 1, 1]
    assert index.get(["q", "p", "q"])["label"].to_pylist() == ["z", "c", "z"]
    assert index.query(like=["q"], k=1).to_arrow().select(["query", "id"]).to_pylist() == [
        {"query": "q", "id": "q"}
    ]
    assert index.delete(["p", "p", "absent"]) == 1
    for call in (index.get, lambda ids: index.query(like=ids)):
        with pytest.raises(minicolumn.NotFoundError, match="no row with the id 'p'"):
            call(["q", "p"])


def test_rows_far_outside_the_first_range_are_found(db):
    index = db.create_vectors()
    index.add(random_rows(600))
    index.add(far := random_rows(5) * 1e12 - 5e11)
    index.compact()
    assert np.array_equal(index.query(far, k=1).ids.ravel(), range(600, 605))
