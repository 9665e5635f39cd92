"""What sets share with vectors: ids, deletes, merges, filters, export and check. And sets of unusual sizes."""

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

import minicolumn
from minicolumn.sets import codec, elements
from set_twin import assert_exact, random_sets


@pytest.mark.parametrize("style", ["tenths", "tokens"])
def test_a_random_history_equals_a_plain_map(db, style):
    rng, index = np.random.default_rng(0), db.create_sets("s", id="id", label="label")
    within, plain, added = 0 if style == "tokens" else 0.2, {}, 0
    for step in range(14):
        ids, sets = rng.integers(0, 60, 10).tolist(), random_sets(rng, style, 10, 12)
        index.add(sets, labels=[key % 2 for key in ids], ids=ids)
        plain |= {key: (added + n, items) for n, (key, items) in enumerate(zip(ids, sets, strict=True))}
        added += len(ids)
        gone = rng.choice(list(plain), 3, replace=False).tolist()
        assert index.delete(gone) == 3
        plain = {key: entry for key, entry in plain.items() if key not in gone}
        if step == 9:
            index.compact()
        queries = random_sets(rng, style, 2, 12)
        assert_exact(index, dict(plain.values()), queries, 5, within=within)
    odd = {row: items for key, (row, items) in plain.items() if key % 2}
    assert_exact(index, odd, queries, 5, where="label = 1", within=within)
    assert len(index) == len(plain)
    assert index.check().problems == []


def test_sets_come_back_as_they_went_in(db):
    numbers, words = db.create_sets("numbers"), db.create_sets("words")
    numbers.add([[3, 0.1, 3], [], None, [float("nan"), -7]])
    words.add([["b", "007", "b"], [], ["=1+1", "$x$", "é"]])
    assert numbers.get([0, 1, 2, 3])["items"].to_pylist() == [[3, 0.1, 3], [], [], [-7]]
    assert words.get([2, 0, 1])["items"].to_pylist() == [["=1+1", "$x$", "é"], ["b", "007"], []]
    assert words.query(like=[0], k=1).scores.tolist() == [[1]]


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv"])
@pytest.mark.parametrize("sets", [[[1.5, 2, 2], [], [3]], [["whole milk", "a,b"], [], ["=x"]]])
def test_an_export_can_be_ingested_again(lite, tmp_path, ending, sets):
    first, second = lite.create_sets("first"), lite.create_sets("second")
    first.add(sets)
    assert first.export(tmp_path / f"out.{ending}") == 3
    second.ingest(tmp_path / f"out.{ending}")
    assert second.get([0, 1, 2])["items"].to_pylist() == sets


@pytest.mark.parametrize("later", [[[1, 2]], [["a", "b"]]])
def test_empty_sets_decide_nothing_and_match_nothing(db, later):
    index = db.create_sets("s")
    assert index.query([[1], []]).found.tolist() == [0, 0]
    index.add([[], [None]])
    assert index.query([[1], []]).found.tolist() == [0, 0]
    assert index.get([1])["items"].to_pylist() == [[]]
    index.add(later)
    for _ in ("before merging", "after"):
        assert index.query([later[0], []], 3).ids.tolist() == [[2, -1, -1], [-1, -1, -1]]
        assert index.get([0, 2])["items"].to_pylist() == [[], later[0]]
        assert index.check().problems == []
        index.compact()
    index.add([[None]])
    assert index.check().problems == []
    assert len(index.query([])) == 0


def test_elements_of_another_kind_are_refused(lite):
    index = lite.create_sets("s")
    index.add([[1, 2]])
    with pytest.raises(minicolumn.InputError, match="milk"):
        index.add([["milk"]])
    with pytest.raises(minicolumn.InputError, match="flatten"):
        index.add([[[1], [2]]])
    assert len(index) == 1


@pytest.mark.parametrize("distinct", [50, 10**9])
def test_a_huge_set_among_small_ones(lite, distinct):
    rng, index = np.random.default_rng(0), lite.create_sets("s")
    huge, small = rng.integers(0, distinct, 300_000), rng.integers(0, 50, (600, 5))
    index.add([*small, huge])
    hits = index.query([huge[:200_000], small[7]], 2)
    assert hits.ids[:, 0].tolist() == [600, 7]
    assert hits.scores[:, 0].tolist() == [2 / 3, 1]
    # So wide that every element pairs, or without inhibition every two.
    assert index.query([huge], 2, within=distinct).scores.tolist() == [[1, 5 / 300_000]]
    assert index.query([huge], 1, within=distinct, inhibition=False).scores.tolist() == [[150_000]]
    assert index.check().problems == []


def test_a_set_past_the_limit_is_refused(lite, monkeypatch):
    monkeypatch.setattr(elements, "MOST_ELEMENTS", 5)
    index = lite.create_sets("s")
    for call in (index.add, index.query):
        with pytest.raises(minicolumn.LimitError, match="6 elements; the limit is 5"):
            call([[1], [1, 2, 3, 4, 5, 6]])


def test_distinct_tokens_share_buckets(lite):
    tokens = pa.array(np.arange(300_000)).cast(pa.string())
    index = lite.create_sets("s", text="items")
    index.add(pa.ListArray.from_arrays(np.arange(0, 300_001, 10, dtype=np.int32), tokens))
    assert index.info()["C"] < 20_000
    hits = index.query([["123450", "123451", "299999", "unseen"]], 3)
    assert hits.ids.tolist() == [[12345, 29999, -1]]
    assert hits.scores.tolist() == [[2 / 12, 1 / 13, 0]]
    assert index.get([20_000])["items"][0].as_py() == [str(200_000 + n) for n in range(10)]


def test_segments_are_bounded_in_elements(lite, monkeypatch):
    monkeypatch.setattr(codec, "SEGMENT_ROWS", 4)
    monkeypatch.setattr(codec.SetCodec, "capacity", 4)
    stored = [list(range(length)) for length in (200, 150, 100, 1000, 5, 5)]
    index = lite.create_sets("s")
    index.add(stored)
    index.compact()
    assert index.info()["segments"] == 4  # 384 elements fit one
    assert_exact(index, stored, [list(range(120))], 6, within=1)
    index.delete([3])
    index.compact()
    assert (index.info()["segments"], index.info()["deleted"]) == (2, 0)


@pytest.mark.parametrize(
    "damage",
    ["UPDATE minicolumn_postings SET count = count + 1", "DELETE FROM minicolumn_postings WHERE feature = 1"],
)
def test_damaged_postings_are_found_and_rebuilt(url, damage):
    stored = [[1, 1, 2], [2, 3]]
    with minicolumn.connect(url) as db:
        db.create_sets("s").add(stored)
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:") if "://" in url else f"sqlite:///{url}"
    )
    with engine.begin() as connection:
        connection.execute(sa.text(damage))
    engine.dispose()
    with minicolumn.connect(url) as db:
        with pytest.raises(minicolumn.DamageError):
            db["s"].query([[1]])
        assert not db["s"].check()
        assert db["s"].check(repair=True).repaired
        assert_exact(db["s"], stored, [[1, 1, 3]], 2)


def test_check_compares_postings_with_the_sets(lite, monkeypatch):
    make_postings = codec.make_postings
    monkeypatch.setattr(codec, "make_postings", lambda sets: make_postings(sets.take(np.array([1, 0]))))
    index = lite.create_sets("s")
    index.add([[1, 2], [2, 3]])
    assert "disagree with its values" in index.check().problems[0]
