"""Segments hold similar rows, and nothing that users see depends on which rows those are."""

from threading import get_ident

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minicolumn
import states
import twin
from minicolumn.index import building, compacting, scanning
from minicolumn.index.loader import Loader
from minicolumn.tasks import rows as stored_rows


def segments_of(index):
    with index._index.reader() as reader:
        return reader.segments


def overlap(index):
    """How many segments' boxes hold a point of the unit square, on average."""
    return sum(np.prod(np.diff(each.meta.box, axis=0)) for each in segments_of(index))


def test_one_add_cuts_space_into_boxes(lite):
    index = lite.create_vectors()
    with states.segments_of(100, run=16):
        index.add(states.random_rows(1500, features=2))
    assert [each.row_count for each in segments_of(index)] == [100] * 15
    assert 0.8 < overlap(index) <= 1.001


@pytest.mark.parametrize("earlier", [np.float32, np.float64])
def test_many_new_rows_take_a_small_run_along(db, earlier):
    index, rows = db.create_vectors(), states.random_rows(500, features=2)
    rows = [*rows[:100].astype(earlier), *rows[100:].astype(np.float32)]
    with states.segments_of(100, run=16):
        index.add(np.array(rows[:100]), ids=range(100))
        index.add(np.array(rows[100:]), ids=range(90, 490))
    assert overlap(index) <= 1.001 and index.check()
    assert (np.column_stack(index.get(range(490)).columns[1:]) == [*rows[:90], *rows[100:]]).all()


def test_compact_orders_more_rows_than_it_holds(db):
    index, rows = db.create_vectors(), states.random_rows(1200, features=2)
    with states.segments_of(50, run=3):
        index.add(rows)
        assert overlap(index) > 3
        index.compact()
    assert overlap(index) <= 1.001 and len(index) == 1200 and index.check()
    assert (np.column_stack(index.get(range(1200)).columns[1:]) == rows).all()


def test_days_merge_into_ordered_runs(lite):
    index = lite.create_vectors()
    with states.segments_of(40, run=8):
        for day in range(32):
            index.add(states.random_rows(20, seed=day, features=2))
    assert overlap(index) <= 2.002 and index.check()


@pytest.mark.parametrize(
    "styles", [["normal", "text"], ["constant"], ["small", "rare", "names", "wild", "empty"]]
)
def test_awkward_columns_are_ordered_and_answered_exactly(lite, styles):
    rng = np.random.default_rng(1)
    stored, index = twin.random_table(rng, styles, 400, missing=0.2), lite.create_vectors()
    with states.segments_of(20, run=3):
        index.add(stored)
        before = states.rows_of(index)
        index.compact()
    assert states.rows_of(index) == before and index.check()
    twin.assert_exact(index, stored, twin.random_table(rng, styles, 10, missing=0.2), 7)


def test_an_export_keeps_the_order_of_rows_in_any_memory(lite, tmp_path, monkeypatch):
    index = lite.create_vectors(**states.ROLES)
    with states.segments_of(30, run=4):
        index.ingest(states.write(tmp_path / "a.csv", range(500)))
        index.compact()
        index.ingest(states.write(tmp_path / "b.csv", range(450, 600)))
    index.delete(states.named(range(0, 600, 7)))
    monkeypatch.setattr(stored_rows, "_FEWEST_BYTES", 3000)
    monkeypatch.setattr(scanning, "_TABLE_BYTES", 1000)
    with minicolumn.connect(tmp_path / "lite.db", memory=0) as small:
        small.index().export(tmp_path / "out.parquet", where="label != c1")
    expected = [n for n in range(600) if n % 7 and n % 4 != 1]
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == states.named(expected)


def test_a_compaction_that_is_killed_at_any_step_loses_nothing(new_url, tmp_path):
    def die_at(url, step):
        steps = iter(range(step))
        with minicolumn.connect(url) as db:
            db.compact(progress=lambda _: next(steps))

    with minicolumn.connect(url := new_url()) as db, states.segments_of(20, run=2):
        index = db.create_vectors(**states.ROLES)
        index.ingest(states.write(tmp_path / "a.csv", range(150)))
        expected = states.state_of(index)
        for step in (0, 2, 5):
            with pytest.raises(StopIteration):
                die_at(url, step)
            assert states.state_of(index) == expected and index.check()


def test_writes_between_the_steps_of_a_compaction_are_kept(lite):
    index, doomed = lite.create_vectors(), iter(range(0, 300, 10))

    def meddle(_):
        if (row := next(doomed, None)) is not None:
            index.delete(range(row, row + 10))
            index.add([[5.0, 5.0, row]])

    with states.segments_of(20, run=2):
        index.add(states.random_rows(600))
        compacting.compact(index._index, meddle)
    assert len(index) == 600 - 300 + 30 and index.check()


def test_long_kept_text_is_read_a_page_at_a_time(lite, monkeypatch):
    monkeypatch.setattr(building, "_PAGE_BYTES", 5000)
    notes = [f"{n} " * 100 for n in range(500)]
    index = lite.create_vectors(keep="note")
    index.add(pa.table({"x": np.arange(500.0), "note": notes}))
    hits = index.query([[7.0], [400.0]], k=1)
    assert hits.kept["note"].ravel().tolist() == [notes[7], notes[400]]
    assert sum(key[1][:2] == ("page", "note") for key in lite._cache._entries) == 2
    assert index.get(range(500))["note"].to_pylist() == notes and index.check()


def test_a_segment_is_bounded_in_bytes(lite, monkeypatch):
    monkeypatch.setattr(building, "_SEGMENT_TEXT_BYTES", 10_000)
    index = lite.create_vectors(keep="note")
    index.add(pa.table({"x": np.arange(100.0), "note": ["a" * 1000] * 100}))
    assert max(each.row_count for each in segments_of(index)) <= 10


@pytest.mark.parametrize("measure", ["votes", "l2"])
def test_a_search_reads_only_the_segments_that_can_win(url, monkeypatch, measure):
    rows, fetched, postings = states.random_rows(6400, features=2), [], Loader.postings
    with minicolumn.connect(url) as db, states.segments_of(100, run=64):
        db.create_vectors().add(rows)
        expected = db.index().query(rows[:300] + 0.001, measure=measure).ids
    monkeypatch.setattr(Loader, "postings", lambda *given: fetched.append(given[1].id) or postings(*given))
    with minicolumn.connect(url) as db:
        for _ in range(2):
            assert (db.index().query(rows[0] + 0.001, measure=measure).ids == expected[:1]).all()
        assert 1 <= len(fetched) <= 5
        for row, ids in zip(rows, expected, strict=False):
            assert (db.index().query(row + 0.001, measure=measure).ids == ids).all()
    assert len(fetched) == len(set(fetched)) == 64


def test_a_batch_of_hits_is_bounded_in_bytes(lite):
    index = lite.create_vectors(keep="note")
    index.add(pa.table({"x": np.arange(20.0), "note": [f"{n}" * 100_000 for n in range(20)]}))
    sizes = [len(hits) for hits in index.query_batches(np.zeros((100, 1)), radius=100)]
    assert sum(sizes) == 100 and max(sizes) * 10 * 150_000 <= 2**25


def test_segments_get_the_cells_of_any_type_from_any_piece(lite):
    rng = np.random.default_rng(0)
    singles, doubles = rng.random(330, np.float32), rng.random(330)
    table = pa.table(
        {
            "single": singles,
            "double": doubles,
            "gaps": pa.array(doubles[::-1], mask=singles < 0.3),
            "text": rng.choice(["a", "b", "c"], 330),
            "empty": pa.nulls(330),
        }
    )[7:]
    index = lite.create_vectors()
    with states.segments_of(40, run=16):
        index.add(table)
    assert len({each.meta.run for each in segments_of(index)}) == 1 and index.check()
    assert index.get(range(len(table))).select(table.column_names).to_pylist() == table.to_pylist()


def test_the_first_rows_of_a_file_are_built_once_with_the_others(lite, tmp_path, monkeypatch):
    index, build, built = lite.create_vectors(**states.ROLES), building._built, []
    monkeypatch.setattr(building, "_built", lambda *given: built.append(1) or build(*given))
    with states.segments_of(50, run=16):
        index.ingest(states.write(tmp_path / "a.csv", range(300)))
    assert len(built) == len(segments_of(index)) == 6


def test_merges_build_on_no_more_threads_than_the_budget_allows(tmp_path, monkeypatch):
    build, builders = building._built, set()
    monkeypatch.setattr(building, "_built", lambda *given: builders.add(get_ident()) or build(*given))
    with minicolumn.connect(tmp_path / "a.db", threads=8, memory=0) as db, states.segments_of(20, run=30):
        db.create_vectors().add(states.random_rows(1200))
        builders.clear()
        db.compact()
    assert 1 <= len(builders - {get_ident()}) <= 2
