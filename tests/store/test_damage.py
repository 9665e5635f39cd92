"""Damage is a named error, never a wrong answer, and `check` finds it."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest
import sqlalchemy as sa

import minicolumn
import states
from minicolumn.store import segments, tables
from states import sql, state_of

BLOBS = [
    tables.postings.c.bitmap,
    tables.blocks.c.data,
    tables.segments.c.live,
    tables.parts.c.data,
    tables.ids.c.id,
]


@pytest.fixture
def index(db, tmp_path):
    index = db.create_vectors(**states.ROLES)
    with states.segments_of(40):
        index.ingest(states.write(tmp_path / "a.csv", range(80)))
        index.delete(["r3", "r50"])
    return index


def reopened(url):
    return minicolumn.connect(url).index()


def test_200_bit_flips_are_all_caught(db, url, index):
    rng, sound = random.Random(0), state_of(index)

    def change(column, row, value):
        keys = [key == row[key.name] for key in column.table.primary_key]
        with db._store.writing("tampering") as connection:
            assert connection.execute(column.table.update().where(*keys), {column.name: value}).rowcount == 1
        return {**row, column.name: value}

    with db._store.reading() as connection:
        stored = {column: connection.execute(sa.select(column.table)).mappings().all() for column in BLOBS}
    for flip in range(200):
        column = BLOBS[flip % len(BLOBS)]
        row = rng.choice(stored[column])
        flipped = bytearray(row[column.name])
        flipped[rng.randrange(len(flipped))] ^= 1 << rng.randrange(8)
        if column.table is tables.ids and any(other["id"] == flipped for other in stored[column]):
            flipped[0] ^= 0x80  # the primary key refuses the other flip by itself
        damaged = change(column, row, bytes(flipped))
        assert not index.check(), (column, row)
        db._cache.clear()
        index._index.latest = None
        with suppress(minicolumn.DamageError):
            assert state_of(index) == sound
        change(column, damaged, row[column.name])
    assert index.check()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE minicolumn_postings SET high = high + 1 WHERE feature = 0 AND bucket = 0",
        "UPDATE minicolumn_postings SET bitmap = substr(bitmap, 1, 9) WHERE feature = 1",
        "DELETE FROM minicolumn_postings",
        "DELETE FROM minicolumn_ids WHERE row_number < 9",
        "UPDATE minicolumn_ids SET row_number = row_number + 1",
        "DELETE FROM minicolumn_parts",
    ],
)
def test_repair_rebuilds_what_the_values_determine(url, index, statement):
    sound = state_of(index)
    sql(url, statement)
    found = index.check()
    assert found.problems and not found.repaired
    repaired = index.check(repair=True)
    assert (repaired.problems, repaired.repaired) == ([], found.problems)
    assert state_of(reopened(url)) == sound
    assert reopened(url).get("r7")["y"].to_pylist() == [24]


@pytest.mark.parametrize(
    ("statement", "table"),
    [
        ("UPDATE minicolumn_blocks SET checksum = 1 WHERE name = 'values'", "minicolumn_blocks"),
        ("UPDATE minicolumn_segments SET first_row = first_row + 1", "minicolumn_segments"),
        ("UPDATE minicolumn_segments SET live = substr(live, 1, 4)", "minicolumn_segments"),
        (
            "UPDATE minicolumn_indexes SET settings = replace(settings, 'colour', 'color')",
            "minicolumn_indexes",
        ),
    ],
)
def test_what_cannot_be_repaired_is_named_and_can_be_dropped(db, url, index, statement, table):
    sql(url, statement)
    with pytest.raises(minicolumn.DamageError, match=table):
        state_of(reopened(url))
    assert table in index.check(repair=True).problems[0]
    db.drop("default")
    assert all(sql(url, f"SELECT count(*) FROM {name}") == [(0,)] for name in tables.metadata.tables)


def test_a_lost_segment_is_noticed(url, index):
    sql(url, "DELETE FROM minicolumn_segments WHERE first_row = 0")
    with pytest.raises(minicolumn.DamageError, match="should have 78 rows, but its segments hold 39"):
        state_of(reopened(url))


def test_a_damaged_id_never_leads_to_another_row(url, index):
    sql(url, "UPDATE minicolumn_ids SET row_number = 9 WHERE row_number = 7")
    upsert = {"id": "r7", "x": 1, "y": 1, "colour": "red"}
    for call in (lambda: index.get("r7"), lambda: index.delete("r7"), lambda: index.add([upsert])):
        with pytest.raises(minicolumn.DamageError, match="another id"):
            call()
    assert len(index) == 78


def test_a_damaged_bookmark_stops_the_ingest(url, index, tmp_path):
    sql(url, "UPDATE minicolumn_sources SET progress = replace(progress, 'true', 'false')")
    with pytest.raises(minicolumn.DamageError, match="minicolumn_sources"):
        index.ingest(tmp_path / "a.csv")
    assert not index.check()


def test_postings_with_a_right_checksum_are_still_compared_with_the_values(db, url, index):
    sql(url, "UPDATE minicolumn_postings SET low = low + 0.1 WHERE feature = 0 AND bucket = 0")
    with index._index.handle.writing() as (connection, record):
        for segment in segments.of_index(connection, record.id):
            with pytest.raises(minicolumn.DamageError) as caught:
                segments.read_postings(connection, segment)
            actual = int(caught.value.finding.split()[-1])
            segments.update(connection, replace(segment, postings_checksum=actual))
    assert "disagree with its values" in index.check().problems[0]
    assert index.check(repair=True)


@pytest.mark.parametrize("harm", ["cut short", "overwritten"])
def test_a_broken_sqlite_file(tmp_path, harm):
    with minicolumn.connect(path := tmp_path / "a.db") as db:
        db.create_vectors().add(states.random_rows(20_000))
    data = path.read_bytes()
    half = len(data) // 2
    path.write_bytes(data[:half] + bytes(len(data) - half) * (harm == "overwritten"))
    with pytest.raises(minicolumn.DamageError):
        reopened(path).query(states.random_rows(100), k=1000)
