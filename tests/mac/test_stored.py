"""Macs in SQL: identical weights however they were learned, and what is written, checked and dropped."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from pyroaring import BitMap

import minicolumn
from minicolumn.mac import sink
from minicolumn.store import indexes

KINDS = {
    "random": {"rule": "random", "units": 8},
    "reuse": {"units": 8},
    "full": {"wiring": "full", "units": 30, "inputs": 100},
    "tokens": {"units": 64},
}
KILLED = """
import os, signal, sys
import minicolumn
from minicolumn.mac import sink
from minicolumn.store import indexes

sink.CHUNK_SEQUENCES, save, commits = 20, indexes.save, iter(range(3))
sink._COMMIT_BYTES = 1
# The fourth transaction has written its edges when the process dies.
indexes.save = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(commits, None) is None else save(*given)
minicolumn.connect(sys.argv[1])["m"].ingest(sys.argv[2])
"""


@pytest.fixture
def data(ragged, sentences):
    """Enough to overfill the small macs, so that chance plays its part too."""
    return lambda kind: sentences(200, 50) if kind == "tokens" else ragged(200)


def sql(db, statement):
    with db._store.backend.transaction("test") as connection:
        result = connection.execute(sa.text(statement))
        return result.all() if result.returns_rows else None


def written(path, sequences):
    path.write_text("".join(f"{json.dumps(sequence)}\n" for sequence in sequences))
    return path


def state(mac):
    return mac.edges().tobytes(), mac.edges("input").tobytes(), mac.info() | {"name": None}


@pytest.mark.parametrize("kind", KINDS)
def test_one_run_and_ten_give_identical_weights(url, lite, data, kind):
    sequences, whole = data(kind), lite.create_mac(**KINDS[kind])
    codes = whole.learn(sequences, overfill=True)
    with minicolumn.connect(url) as db:
        db.create_mac("m", **KINDS[kind])
    for first in range(0, 200, 20):
        with minicolumn.connect(url) as db:
            assert db["m"].learn(sequences[first : first + 20], overfill=True) == codes[first : first + 20]
    with minicolumn.connect(url) as db:
        assert state(db["m"]) == state(whole)
        assert db["m"].recall([s[:2] for s in sequences[:9]]) == whole.recall([s[:2] for s in sequences[:9]])
        assert db["m"].check().ok


@pytest.mark.parametrize("kind", ["reuse", "tokens"])
def test_a_killed_run_resumes_to_identical_weights(url, db, lite, data, kind, tmp_path):
    sequences, whole = data(kind), lite.create_mac(**KINDS[kind])
    whole.learn(sequences)
    mac, path = db.create_mac("m", **KINDS[kind]), written(tmp_path / "sequences.jsonl", sequences)
    assert subprocess.run([sys.executable, "-c", KILLED, url, path]).returncode == -signal.SIGKILL
    assert len(mac) == 60
    assert [(result.rows, result.resumed) for result in mac.ingest(path)] == [(140, True)]
    assert mac.ingest(path)[0].rows == 0
    assert state(mac) == state(whole)


def test_a_failed_commit_changes_nothing(db, ragged, monkeypatch):
    mac = db.create_mac(units=8)
    mac.learn(ragged(5))
    before = state(mac)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(indexes, "save", lambda *_: 1 / 0)
        mac.learn(ragged(5))
    assert state(mac) == before
    assert mac.check().ok


def test_writers_and_readers_see_each_others_commits(url, db, ragged):
    sequences, reader = ragged(24), db.create_mac("m")
    assert reader.recall([sequences[0][:1]]) == [[]]

    def learn(part):
        with minicolumn.connect(url) as own:
            for sequence in part:
                own["m"].learn([sequence])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(learn, [sequences[start::3] for start in range(3)]))
    assert reader.recall([sequence[:1] for sequence in sequences]) == [sequence[1:] for sequence in sequences]


def test_only_changed_rows_are_written(db, ragged):
    mac = db.create_mac()
    mac.learn(ragged(50))
    sql(db, "UPDATE minicolumn_edges SET checksum = 0")
    [[first, _]] = mac.learn(ragged(1, lengths=(2, 3)))
    rewritten = {source for (source,) in sql(db, "SELECT source FROM minicolumn_edges WHERE checksum <> 0")}
    assert rewritten == set(first)


def test_the_table_is_readable_without_minicolumn(db, ragged):
    mac = db.create_mac(units=20)
    mac.learn(ragged(120))
    rows = sql(db, "SELECT source, encoding, targets FROM minicolumn_edges ORDER BY source")
    read = {
        "roaring": BitMap.deserialize,
        "bits": lambda data: np.flatnonzero(np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")),
    }
    assert {row.encoding for row in rows} == set(read)
    assert [
        [source, t] for source, kind, data in rows for t in read[kind](bytes(data))
    ] == mac.edges().tolist()


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE minicolumn_edges SET checksum = 1 WHERE source < 64", "should have checksum 1"),
        ("UPDATE minicolumn_edges SET source = source + 5000 WHERE source < 64", "should have checksum"),
        ("DELETE FROM minicolumn_edges WHERE source < 64", "edges, and its rows hold"),
        ("DELETE FROM minicolumn_parts", "tokens, and its rows hold 0"),
    ],
)
def test_damage_is_found_and_never_answered_from(url, db, sentences, statement, finding):
    db.create_mac("m", units=64).learn(sentences(5, 20))
    sql(db, statement)
    assert finding in db["m"].check().problems[0]
    with minicolumn.connect(url) as other, pytest.raises(minicolumn.DamageError):
        other["m"].recall([["w0"]])


def test_drop_leaves_nothing_of_a_mac_and_all_of_another(db, sentences, ragged):
    db.create_mac("gone", units=64).learn(sentences(5, 20))
    db.drop("gone")
    assert sql(db, "SELECT 1 FROM minicolumn_edges UNION SELECT 1 FROM minicolumn_parts") == []
    for name in ("gone", "kept"):
        db.create_mac(name).learn(ragged(3))
    db.drop("gone")
    assert db["kept"].check().ok


def test_a_database_of_the_first_format_is_migrated(url, db, ragged):
    db.create_vectors("points").add(np.eye(3))
    sql(db, "DROP TABLE minicolumn_edges")
    sql(db, "UPDATE minicolumn_version SET version_num = '0001'")
    with minicolumn.connect(url) as old:
        old.create_mac("m").learn(ragged(3))
        assert (len(old["points"]), old["m"].check().ok) == (3, True)


def test_export_writes_both_projections(lite, ragged, tmp_path):
    mac = lite.create_mac(**KINDS["full"])
    mac.learn(ragged(3))
    assert mac.export(tmp_path / "edges.parquet") == mac.info()["edges"]
    expected = [(*edge, name) for name in ("horizontal", "input") for edge in mac.edges(name).tolist()]
    assert [tuple(row.values()) for row in pq.read_table(tmp_path / "edges.parquet").to_pylist()] == expected


def test_a_bad_frame_is_named_by_its_place_in_the_file(lite, ragged, tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "CHUNK_SEQUENCES", 4)
    sequences, mac = ragged(12), lite.create_mac()
    sequences[9][1].append(100)
    for _ in range(2):
        with pytest.raises(minicolumn.InputError, match=r"bad\.jsonl, sequence 9 .*frame 1 holds 100"):
            mac.ingest(written(tmp_path / "bad.jsonl", sequences))
    sequences[9][1].pop()
    assert mac.ingest(written(tmp_path / "bad.jsonl", sequences))[0].rows == 4


def test_a_mac_says_that_it_cannot_forget(lite, tmp_path):
    mac, path = lite.create_mac(units=64), tmp_path / "lines.txt"
    for text, rows in [("a b c\nd e f", 2), ("a b c\nd e f\ng h", 1)]:
        path.write_text(text)
        assert mac.ingest(path)[0].rows == rows
    path.write_text("a b c\nd e f\ng h i\n")
    with pytest.raises(minicolumn.InputError, match="no line end"):
        mac.ingest(path)
    path.write_text("x y z\n")
    with pytest.raises(minicolumn.SourceChangedError, match="cannot forget: use append=True") as caught:
        mac.ingest(path)
    assert "replace" not in str(caught.value)
    assert mac.ingest(path, append=True)[0].rows == 1


def test_all_batches_of_a_file_are_answered_from_one_state(lite, tmp_path):
    mac = lite.create_mac(units=64)
    assert mac and not len(mac)
    mac.learn([["a", "b"]])
    (tmp_path / "asked").mkdir()
    for name in ("1.txt", "2.txt"):
        (tmp_path / "asked" / name).write_text("x y z\n")
    batches = mac.score_batches(tmp_path / "asked")
    before = next(batches)
    mac.learn([["x", "y", "z"]])
    assert before["familiarity"].to_pylist() == next(batches)["familiarity"].to_pylist() == [0]
    assert next(mac.score_batches(tmp_path / "asked"))["familiarity"].to_pylist() == [1]
