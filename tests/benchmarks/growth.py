"""What ten times the rows cost, in time and in memory, on log-normal data of 12 columns.

python tests/benchmarks/growth.py [warm cold daily memory]
"""

import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import minicolumn
import suite

sys.path.insert(0, str(Path(__file__).parents[1]))
from postgres_server import PostgresServer, find_binaries

SIZES = (10**6, 10**7)
BUDGET = "500MB"


def log_normal(count, seed):
    """Four hidden factors and some noise, with a label that follows the factors."""
    mixing, rng = np.random.default_rng(0).normal(size=(4, 12)) / 2, np.random.default_rng(seed)
    factors = rng.normal(size=(count, 4))
    values = np.exp(factors @ mixing + 0.1 * rng.normal(size=(count, 12))).astype(np.float32)
    return pa.table(
        {f"x{n}": column for n, column in enumerate(values.T)} | {"label": factors.argmax(axis=1)}
    )


@cache
def table_file(folder, count):
    with pq.ParquetWriter(path := folder / f"{count}.parquet", log_normal(1, 0).schema) as writer:
        for part in range(count // 10**6):
            writer.write_table(log_normal(10**6, 100 + part))
    return path


@cache
def compacted(folder, count, url=None):
    url = url or folder / f"{count}.db"
    with minicolumn.connect(url) as db:
        db.create_vectors(label="label").ingest(table_file(folder, count))
        db.compact()
    return url


def batch_times(urls):
    """The median time of a warm batch of 1,000 on each database. They take turns, so a busy moment slows all."""
    queries = np.column_stack(log_normal(1000, 1).columns[:12])
    with ExitStack() as stack:
        indexes = [stack.enter_context(minicolumn.connect(url, memory="12GB")).index() for url in urls]
        return np.median(
            [[suite.seconds(index.query, queries) for index in indexes] for _ in range(10)][1:], axis=0
        )


def warm(folder):
    small, large = batch_times([compacted(folder, count) for count in SIZES])
    print(f"A warm batch of 1,000: {small * 1e3:.1f} ms and {large * 1e3:.1f} ms, {large / small:.2f}x")


def cold(folder):
    def measure(name, urls):
        times = []
        for seed in range(7):
            pa.csv.write_csv(log_normal(1, seed), folder / "one.csv")
            times.append([suite.cli("query", url, folder / "one.csv")[0] for url in urls])
        small, large = map(median, zip(*times, strict=True))
        print(f"A cold command with one row, {name}: {small:.2f} s and {large:.2f} s, {large / small:.2f}x")

    measure("SQLite", [compacted(folder, count) for count in SIZES])
    with PostgresServer(find_binaries()) as server:
        measure("PostgreSQL", [compacted(folder, count, server.new_database()) for count in SIZES])


def daily(folder):
    for rows in (3_000, 27_000):
        grown, tidy, took = folder / f"grown{rows}.db", folder / f"tidy{rows}.db", []
        with minicolumn.connect(grown) as db:
            index = db.create_vectors(label="label")
            for day in range(365):
                pq.write_table(log_normal(rows, 1000 + day), path := folder / f"day{day}.parquet")
                took.append(suite.seconds(index.ingest, path))
                path.unlink()
        tidy.write_bytes(grown.read_bytes())
        with minicolumn.connect(tidy) as db:
            db.compact()
        slow, quick = batch_times([grown, tidy])
        print(
            f"365 days of {rows:,} rows: a batch takes {slow / quick:.2f}x that of a compacted copy; "
            f"a day's ingest takes {np.mean(took):.2f} s on average and {max(took):.1f} s at most"
        )


def memory(folder):
    pa.csv.write_csv(log_normal(10_000, 1), queries := folder / "queries.csv")
    peaks = {}
    for count in SIZES:
        database = folder / f"memory{count}.db"
        for command, *words in (
            ("ingest", table_file(folder, count), "--label", "label"),
            ("compact",),
            ("query", queries),
            ("classify", queries),
            ("evaluate", "--sample", 20_000),
            ("export", folder / "out.parquet"),
        ):
            seconds, peak = suite.cli(command, database, *words, "--memory", BUDGET)
            peaks.setdefault(command, []).append(f"{peak:,.0f} MB, {seconds:.1f} s")
    suite.print_table(
        [f"Under {BUDGET}", *(f"{count:,} rows" for count in SIZES)], [[n, *p] for n, p in peaks.items()]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for job in sys.argv[1:] or ["warm", "cold", "daily", "memory"]:
            globals()[job](Path(scratch))
