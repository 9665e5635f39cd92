"""Merging, compaction, and changing rows by id."""

import math
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minicolumn
import states
from minicolumn.index.merge_policy import next_merge
from minicolumn.index.writer import Writer
from minicolumn.store import connection
from states import random_rows, sql


def settled(sizes, capacity, thorough=False):
    """The sizes after all merges, and the number of rows that those rewrote."""
    rewritten = 0
    while run := next_merge(sizes, capacity, thorough):
        live = sum(live for _, live in sizes[run.start : run.stop])
        assert live <= capacity
        sizes, rewritten = [*sizes[: run.start], (live, live), *sizes[run.stop :]], rewritten + live
    return sizes, rewritten


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 100)).map(lambda two: (max(two), min(two)))))
def test_merges_end_with_no_mostly_deleted_segment(sizes):
    assert all(2 * live >= stored for stored, live in settled(sizes, 100)[0])
    compacted, _ = settled(sizes, 100, thorough=True)
    assert sum(stored for stored, _ in compacted) == sum(live for _, live in sizes)


@pytest.mark.parametrize("batches", [[1], [1, 50], [7, 1, 1, 300]])
def test_many_adds_leave_few_segments_and_rewrite_each_row_seldom(batches):
    sizes, rows, rewritten = [], 0, 0
    for size in batches * (2000 // len(batches)):
        sizes, more = settled([*sizes, (size, size)], 65_536)
        rows, rewritten = rows + size, rewritten + more
        assert len(sizes) <= 10 + 3 * math.log2(rows)
    assert rewritten <= rows * math.log(rows, 4)


def test_small_segments_merge_by_themselves(db):
    index, rows = db.create_vectors(), random_rows(32)
    for row in rows:
        index.add(row)
    assert index.info()["segments"] == 2
    index.delete(range(10))
    assert index.info()["deleted"] == 0
    assert index.query(rows[10:], k=1).ids.ravel().tolist() == list(range(10, 32))


def test_compaction_holds_one_segment_at_a_time(lite, monkeypatch):
    index, merge, held = lite.create_vectors(), Writer.merge, []

    def watched(writer, run):
        held.append(sum(len(writer.reader.segments[place].live) for place in run))
        merge(writer, run)

    with states.segments_of(50):
        index.add(random_rows(1000))
        index.delete(range(0, 1000, 2))
        monkeypatch.setattr(Writer, "merge", watched)
        index.compact()
    assert held == [50] * 10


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
