"""Ten million rows on one machine, and several million on two Dask workers.

python tests/benchmarks/scale.py DATA [large cluster]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from distributed import Client, LocalCluster

import minicolumn
import suite

sys.path.insert(0, str(Path(__file__).parents[1]))
from postgres_server import PostgresServer, find_binaries

SEARCH = """
import sys, time, numpy, minicolumn
index, queries = minicolumn.connect(sys.argv[1], memory=sys.argv[2])["default"], numpy.load(sys.argv[3])
for count in (1000, 1000, 20_000):
    start = time.perf_counter()
    index.query(queries[:count])
    print(f"{time.perf_counter() - start:.2f}")
"""


def large(data, folder):
    start_up = suite.cli("ingest", folder / "tiny.db", suite.sensor_file(data, 100, folder / "tiny.parquet"))[
        0
    ]
    for count in (10**6, 10**7):
        path, database = suite.sensor_file(data, count, folder / "rows.parquet"), folder / f"{count}.db"
        os.sync()
        seconds, peak = suite.cli("ingest", database, path, "--label", "activity")
        per_row, size = (seconds - start_up) / count * 1e6, os.path.getsize(database) / 1e6
        print(f"{count:,} rows: {per_row:.2f} µs a row, peak {peak:,.0f} MB, database {size:,.0f} MB")
    seconds, peak = suite.cli("compact", database)
    print(f"compact: {seconds:.0f} s, peak {peak:,.0f} MB", flush=True)
    np.save(folder / "queries.npy", suite.load("daily_sports", data).queries[:20_000].to_numpy())
    lines = []
    for budget in ("16GB", "1GB"):
        _, peak = suite.python("-c", SEARCH, database, budget, folder / "queries.npy", out=folder / "times")
        lines.append([budget, *(folder / "times").read_text().split(), f"{peak:,.0f}"])
    suite.print_table(
        ["Budget", "First 1,000 queries, s", "Next 1,000, s", "Next 20,000, s", "Peak memory, MB"], lines
    )


def cluster(data, folder):
    path = suite.sensor_file(data, 3_000_000, folder / "rows.parquet")
    small = suite.sensor_file(data, 300_000, folder / "small.parquet", seed=1)
    queries, times, found = suite.load("daily_sports", data).queries[:4000].to_numpy(), [], []
    pa.set_cpu_count(1)
    with (
        PostgresServer(find_binaries(), durable=True) as server,
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        Client(local) as workers,
    ):
        for client in (None, workers) * 3:
            with minicolumn.connect(server.new_database(), threads=1) as db:
                db.create_vectors("warm-up", label="activity").ingest(small, client=client)
                index = db.create_vectors("t", label="activity")
                server.execute("CHECKPOINT")  # so that no run pays for the one before
                loading = suite.seconds(index.ingest, path, client=client)
                found.append(index.query(queries, client=client).ids)
                times.append([loading, suite.seconds(index.query, queries, client=client)])
            server.drop_databases()
    print("Seconds of each run:", np.round(times, 2).tolist())
    times = np.median(np.reshape(times, (3, 2, 2)), axis=0)
    assert (found[0] == found[1]).all()
    lines = [
        [work, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x"]
        for work, one, two in zip(["Ingest", "4,000 queries"], *times, strict=True)
    ]
    suite.print_table(["Work", "One process, s", "Two workers, s", "Speed-up"], lines)


if __name__ == "__main__":
    for job in sys.argv[2:] or ["large", "cluster"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\n## {job}", flush=True)
            globals()[job](sys.argv[1], Path(scratch))
