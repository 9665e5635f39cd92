"""`ingest(mirror=True)` leaves the rows of a snapshot and no others."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
from minicolumn import ArgumentError, InputError
from minicolumn.formats.spool import Spool
from states import HEADER, ROLES, UNKEYED, append, ids_of, lines, named, rows_of, segments_of, write


def counts(results):
    (result,) = results
    return result.added, result.updated, result.removed, result.unchanged


ROWS = st.lists(st.tuples(st.sampled_from("abcdef"), st.integers(0, 2), st.sampled_from("pq")), max_size=12)


@pytest.mark.parametrize("has_ids", [True, False])
@settings(max_examples=25)
@given(days=st.lists(ROWS, min_size=2, max_size=4))
def test_each_snapshot_is_what_a_dict_or_a_bag_would_hold(tmp_path, has_ids, days):
    with minicolumn.connect(":memory:") as db, segments_of(4):
        index, before = db.create_vectors(label="kind", **{"id" if has_ids else "keep": "key"}), Counter()
        for rows in days:
            (tmp_path / "t.csv").write_text(
                "key,x,kind\n" + "".join("{},{},{}\n".format(*row) for row in rows)
            )
            wanted = Counter({row[0]: row for row in rows}.values() if has_ids else rows)
            (result,) = index.ingest(tmp_path / "t.csv", mirror=True, force=True)
            assert Counter((row["key"], row["x"], row["kind"]) for row in rows_of(index)) == wanted
            assert (result.rows, result.unchanged) == ((wanted - before).total(), (wanted & before).total())
            assert result.removed + result.updated == (before - wanted).total()
            before = wanted
        assert index.check()


def test_rows_from_a_plain_ingest_are_recognised_in_any_format(db, tmp_path):
    index = db.create_vectors(**ROLES)
    index.ingest(write(tmp_path / "a.csv", range(30)))
    index.export(tmp_path / "a.parquet")
    table = pq.read_table(tmp_path / "a.parquet")
    pq.write_table(
        table.select(table.column_names[::-1]).take(list(range(29, 0, -1))), tmp_path / "b.parquet"
    )
    assert counts(index.ingest(tmp_path / "b.parquet", mirror=True)) == (0, 0, 1, 29)


@pytest.mark.parametrize("text", ["", HEADER, HEADER + lines(range(4))])
def test_an_empty_or_cut_off_snapshot_takes_force(lite, tmp_path, text):
    index, path = lite.create_vectors(**ROLES), write(tmp_path / "a.csv", range(10))
    index.ingest(path, mirror=True)
    path.write_text(text)
    with pytest.raises(ArgumentError, match=r"would be removed.*force=True"):
        index.ingest(path, mirror=True)
    assert len(index) == 10
    index.ingest(path, mirror=True, force=True)
    assert len(index) == max(0, text.count("\n") - 1)


def test_a_bad_last_row_changes_nothing_unless_it_is_set_aside(lite, tmp_path):
    index, path = lite.create_vectors(**ROLES), write(tmp_path / "a.csv", range(20))
    with segments_of(4):
        index.ingest(path)
        before = rows_of(index)
        append(write(path, range(19), shift=1), "r19,many,1,red,c0\n")
        with pytest.raises(InputError, match="line 21"):
            index.ingest(path, mirror=True)
        assert rows_of(index) == before
        (result,) = index.ingest(path, mirror=True, rejects=tmp_path / "bad.csv")
    assert (result.updated, result.removed, result.rejected) == (19, 1, 1)
    assert "r19,many" in (tmp_path / "bad.csv").read_text()


def test_files_are_known_afterwards_as_far_as_their_rows_are_there(lite, tmp_path):
    (folder := tmp_path / "today").mkdir()
    index, old = lite.create_vectors(**UNKEYED), write(tmp_path / "old.csv", range(8))
    index.ingest(old)
    even, odd = write(folder / "even.csv", range(2, 12, 2)), write(folder / "odd.csv", range(1, 12, 2))
    assert counts(index.ingest(folder, mirror=True)) == (4, 0, 1, 7)
    assert [result.rows for result in index.ingest(folder)] == [0, 0]
    with pytest.raises(ArgumentError):
        index.export(odd)
    index.ingest(write(even, [20]), replace=True)
    assert sorted(ids_of(index)) == sorted(named([20, *range(1, 12, 2)]))
    assert index.ingest(old)[0].rows == 8


def test_a_column_that_starts_empty_is_settled_by_a_later_chunk(lite, tmp_path):
    (path := tmp_path / "a.csv").write_text("x,code\n" + "1,\n" * 4 + "2,abc\n" * 4 + "3,17\n" * 12)
    with segments_of(4):
        (index := lite.create_vectors()).ingest(path, mirror=True)
        assert counts(index.ingest(path, mirror=True)) == (0, 0, 0, 20)
    assert Counter(row["code"] for row in rows_of(index)) == {None: 4, "abc": 4, "17": 12}


@pytest.mark.parametrize(
    "options", [{"mirror": True, "append": True}, {"mirror": True, "replace": True}, {"force": True}]
)
def test_options_that_would_do_nothing_are_refused(lite, tmp_path, options):
    with pytest.raises(ArgumentError, match="mirror=True"):
        lite.create_vectors().ingest(write(tmp_path / "a.csv", range(3)), **options)


def test_a_spool_gives_back_what_did_not_fit_in_memory():
    tables = [pa.table({"a": cells}) for cells in ([1], ["x"] * 100, [None], [2.5] * 100, [3])]
    spool = Spool(budget=50)
    for table in tables:
        spool.add(table)
    assert list(spool.drain()) == tables
    spool.close()
