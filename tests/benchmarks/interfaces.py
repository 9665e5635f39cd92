"""Whole jobs through the command and the Python API: ingest, cold start, PostgreSQL, output, filters, shapes.

python tests/benchmarks/interfaces.py DATA [ingest classify cold output filters shapes]
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pyarrow.csv

import minicolumn
import peers
import suite

sys.path.insert(0, str(Path(__file__).parents[1]))
from postgres_server import PostgresServer, find_binaries

PENGUINS = Path(__file__).parents[2] / "docs" / "penguins.csv"
BASELINE = """
import click, numba, numpy, pyarrow, pyroaring, sqlalchemy
numba.njit(cache=True)(lambda values: values[0])(numpy.ones(1))
"""
# With the command's own savings: numba would also import SciPy, and the collector would slow the imports.
LEAN_BASELINE = f"import gc, sys; gc.disable(); sys.modules['scipy'] = None {BASELINE}gc.freeze()"


def best(function, *arguments, runs=3, **options):
    return min(suite.seconds(function, *arguments, **options) for _ in range(runs))


def ingest_file(address, path):
    with minicolumn.connect(address) as db:
        db.create_vectors("t", label="label").ingest(path)


def ingest(data, folder):
    def peer(path):
        table = pyarrow.csv.read_csv(path).drop_columns("label")
        rows = np.empty((len(table), table.num_columns), np.float32)
        for number, column in enumerate(table.columns):
            rows[:, number] = column.to_numpy()
        peers.sqlite_vec_table(folder / "peer.db", rows).close()

    with minicolumn.connect(folder / "warm.db") as db:
        db.create_vectors("t").ingest(PENGUINS)
    lines, ratios = [], []
    for name in ["covtype", "daily_sports", "chest_accel", "fashion", "uniform"]:  # what sqlite-vec can hold
        split = suite.load(name, data)
        path = suite.write_csv(split.stored, folder / "rows.csv", label=split.labels)
        os.sync()
        ours, theirs = suite.seconds(ingest_file, folder / "ours.db", path), suite.seconds(peer, path)
        _, peak = suite.cli("ingest", folder / "cli.db", path, "--label", "label")
        sizes = [f"{os.path.getsize(file) / 1e6:,.0f}" for file in (path, folder / "ours.db")]
        lines.append([name, f"{ours:.2f}", f"{theirs / ours:.1f}x", *sizes, f"{peak:,.0f}"])
        ratios.append(theirs / ours)
        for database in folder.glob("*.db"):
            database.unlink()
    lines.append(["Geometric mean", "", f"{suite.geometric_mean(ratios):.1f}x", "", "", ""])
    suite.print_table(
        ["Table", "Seconds", "pyarrow + sqlite-vec", "CSV, MB", "Database, MB", "Peak memory, MB"], lines
    )


def classify(data, folder):
    split = suite.load("covtype", data)
    (rows, queries), found = split.scaled(), {}

    def ours():
        with minicolumn.connect(folder / "classify.db") as db:
            index = db.create_vectors("t")
            index.add(split.plain(split.stored), labels=split.labels)
            found["ours"] = index.classify(split.plain(split.queries)).labels

    def hnsw():
        index = faiss.IndexHNSWFlat(rows.shape[1], 16)
        index.add(rows)
        index.hnsw.efSearch = 32
        votes = split.labels[index.search(queries, 15)[1]]
        found["HNSW"] = np.argmax([(votes == label) @ (1 / np.arange(1, 16)) for label in range(8)], axis=0)

    for name, job in [("ours", ours), ("HNSW", hnsw)]:
        seconds, right = suite.seconds(job), np.mean(found[name] == split.query_labels)
        print(f"{name}: index and classify in {seconds:.1f} s, {right:.2%} right")


def cold(data, folder):
    frame = pd.read_parquet(suite.sensor_file(data, 10**6, folder / "million.parquet"))
    path = suite.write_csv(frame, folder / "million.csv")
    query = suite.write_csv(suite.load("daily_sports", data).queries[:1], folder / "one.csv")
    for name, script in [("plain", BASELINE), ("lean", LEAN_BASELINE)]:
        (folder / "baseline.py").write_text(script)
        seconds = min(suite.python(folder / "baseline.py")[0] for _ in range(5))
        print(f"imports and one cached kernel, {name}: {seconds:.2f} s")
    with PostgresServer(find_binaries(), durable=True) as server:
        for name, address in [("SQLite", folder / "million.db"), ("PostgreSQL", server.new_database())]:
            os.sync()
            loading = suite.cli("ingest", address, path, "--label", "activity")[0]
            asking = min(suite.cli("query", address, query)[0] for _ in range(5))
            print(f"{name}: ingest {loading:.2f} s, cold query {asking:.2f} s")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "nothing compiled")
    first = suite.cli("ingest", folder / "penguins.db", PENGUINS, "--label", "species")[0]
    second = suite.cli("classify", folder / "penguins.db", PENGUINS)[0]
    print(f"first run ever of the README's example: {first + second:.1f} s")
    del os.environ["NUMBA_CACHE_DIR"]


def output(data, folder):
    split, address = suite.load("covtype", data), folder / "output.db"
    ingest_file(address, suite.write_csv(split.stored, folder / "train.csv", label=split.labels))
    many, few = (suite.write_csv(split.queries[:count], folder / f"{count}.csv") for count in (100_100, 100))
    with minicolumn.connect(address) as db:
        for command in ("query", "classify"):
            start_up, whole = (
                min(suite.cli(command, address, file, out=folder / "out.csv")[0] for _ in range(3))
                for file in (few, many)
            )
            call = best(lambda: getattr(db["t"], command)(many).labels)  # noqa: B023
            print(
                f"{command}: command {whole - start_up:.2f} s, call {call:.2f} s, {(whole - start_up) / call:.2f}x"
            )


def filters(data, folder):
    frame = pd.read_parquet(suite.sensor_file(data, 10**6, folder / "million.parquet"))
    queries = suite.load("daily_sports", data).queries[:1000].to_numpy()
    frame["lot"] = np.random.default_rng(0).integers(0, 100_000, len(frame))
    with minicolumn.connect(folder / "filters.db") as db:
        index = db.create_vectors("t", label="activity", keep="lot")
        index.add(frame)
        plain, lines = best(index.query, queries), []
        for column in ("lot", "T_xacc"):
            for share in (0.5, 0.01, 0.00001):
                limit = np.quantile(frame[column], share, method="lower")
                search = partial(index.query, queries, where=f"{column} <= {limit}")
                first, later = suite.seconds(search), best(search)
                assert (frame[column].to_numpy()[search().ids[search().ids >= 0]] <= limit).all()
                lines.append([column, f"{share:.3%}", f"{first / plain:.2f}x", f"{later / plain:.2f}x"])
    suite.print_table(["Column", "Rows kept", "First call", "Later calls"], lines)


def shapes(data, folder):
    """Other k, radii and weights, and small and textual tables."""
    split, lines = suite.load("covtype", data), []
    tables = {"covtype": (split.plain(split.stored), split.plain(split.queries[:1000]))}
    for name, file in [
        ("sonar", "sonar.csv.gz"),
        ("mushrooms", "mushrooms.csv.gz"),
        ("adult", "adult-train.csv.gz"),
    ]:
        frame = (
            pd.read_csv(Path(data) / "tables" / file)
            .sample(frac=1, random_state=0)
            .rename(columns=lambda n: f"c{n}")
        )
        tables[name] = (
            frame[len(frame) // 5 :],
            frame[: len(frame) // 5].sample(1000, replace=True, random_state=0),
        )
    heavy = {"weights": {str(n): 4 for n in (1, 4, 6, 10)}}
    cases = [
        ("covtype", options) for options in ({}, {"k": 1}, {"k": 1000}, {"radius": 0.1}, {"radius": 5}, heavy)
    ]
    with minicolumn.connect(folder / "shapes.db") as db:
        for name, (stored, _) in tables.items():
            db.create_vectors(name).add(stored)
        for name, options in [*cases, *((name, {}) for name in list(tables)[1:])]:
            stored, queries = map(pd.DataFrame, tables[name])
            rows, scaled = suite.Split(stored, queries, None, None).scaled()
            flat = faiss.IndexFlatL2(rows.shape[1])
            flat.add(rows)
            ours, theirs = (
                best(db[name].query, tables[name][1], **options),
                best(flat.search, scaled, options.get("k", 10)),
            )
            described = ", ".join(
                "four weights of 4" if key == "weights" else f"{key}={value}"
                for key, value in options.items()
            )
            lines.append(
                [f"{name}, {len(stored):,} rows", described, f"{ours * 1000:,.0f}", f"{theirs / ours:.2g}x"]
            )
    suite.print_table(["Table", "Options", "µs a query", "faiss, 1,000"], lines)


if __name__ == "__main__":
    for job in sys.argv[2:] or ["ingest", "classify", "cold", "output", "filters", "shapes"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n## {job}", flush=True)
            globals()[job](sys.argv[1], Path(scratch))
