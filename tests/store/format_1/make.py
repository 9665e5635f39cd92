"""Writes the database and the answers beside it, which every later release must still read and give.

Once the format is released, do not run this again: make a folder for the next format.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

import minicolumn  # noqa: E402
import states  # noqa: E402
from minicolumn.store import sources  # noqa: E402

ROWS = range(600)  # more than a tile
PEAKS, TOKENS = [[1.5, 8.0, 8.0], [2.0], [1.4, 3.0, 8.2]], [["milk", "tea"], ["tea"], ["jam", "milk", "egg"]]


def fill(db, folder):
    rows = db.create_vectors("rows", **states.ROLES)
    rows.ingest(states.write(folder / "rows.csv", ROWS))
    more = {
        "id": ["r1", "twin", "twin 2"],
        "x": [None, 1e300, 1e300],
        "y": [-2.5, 7, 7],
        "colour": ["é", None, None],
    }
    rows.add(more, labels=["c9"] * 3)
    rows.delete(["r0", "r300"])
    with rows._handle.writing() as (connection, record):  # so that it names no folder of this machine
        (source,) = sources.every(connection, record.id)
        sources.remove(connection, [source])
        sources.add(connection, record.id, "/data/rows.csv", source.fingerprint, source.progress)
    db.create_vectors("points").add(states.random_rows(20), labels=[[n % 2, 7] for n in range(20)])
    db["points"].delete(3)
    db.create_sets("peaks").add(PEAKS, labels=[1, 2, 1])
    db.create_sets("baskets").add(TOKENS, ids=["a", "b", "c"])
    db["baskets"].delete("b")
    db.create_mac("mac").learn([["to", "be", "or", "not"], ["that", "is", "the", "question"]])
    db._store.vacuum()


def answers(db):
    tables = {
        "rows": db["rows"].query(states.QUERIES, k=5).to_arrow(),
        "classes": db["rows"].classify(states.QUERIES).to_arrow(),
        "stored": db["rows"].get(["r1", "r599", "twin 2"]),
        "points": db["points"].query([[0.5, 0.5, 0.5]], k=3).to_arrow(),
        "peaks": db["peaks"].query([[1.45, 8.1]], within=0.2).to_arrow(),
        "baskets": db["baskets"].query([["milk", "tea"]]).to_arrow(),
    }
    found = {name: table.to_pylist() for name, table in tables.items()}
    found["mac"] = [list(tokens) for tokens in db["mac"].recall([["to", "be"]], steps=2)]
    return found | {"sizes": {record["name"]: record["rows"] for record in db.info()}}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with minicolumn.connect(path := Path(scratch, "format_1.db")) as database:
            fill(database, Path(scratch))
            (HERE / "answers.json").write_text(json.dumps(answers(database), indent=1) + "\n")
        (HERE / "database.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
