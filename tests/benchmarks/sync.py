"""What following a million-row PostgreSQL table costs, against COPY to a CSV file and `ingest`.

python tests/benchmarks/sync.py [floats|mixed|wide ...] [--into sqlite] [--rows N]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from postgres_server import PostgresServer, find_binaries

TABLES = {
    "floats": ["n AS id", *(f"random() * 100 AS x{number}" for number in range(12))],
    "mixed": [
        "CAST(md5(CAST(n AS text)) AS uuid) AS id",
        *(f"CAST(random() * 1000 AS numeric(8, 2)) AS x{number}" for number in range(4)),
        *(f"'word' || floor(random() * {count}) AS text{count}" for count in (5, 50, 5000)),
        "timestamptz '2020-01-01' + random() * interval '2000 days' AS sold",
        "random() < 0.3 AS is_new",
    ],
    "wide": [
        "n AS id",
        *(f"CAST(random() * {number % 5 * 50 + 1} AS integer) AS x{number}" for number in range(54)),
    ],
}


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def minicolumn(*arguments):
    return seconds(sys.executable, "-m", "minicolumn_cli", *arguments)


def measure(server, name, rows, into, scratch):
    url, file = server.new_database(), scratch / f"{name}.csv"
    columns = ", ".join([*TABLES[name], "'c' || n % 7 AS kind"])
    server.execute(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, {rows}) AS n", url)
    server.execute("ALTER TABLE t ADD PRIMARY KEY (id)", url)
    server.execute("VACUUM ANALYZE t", url)
    plain, synced = (
        (server.new_database(), url) if into == "postgresql" else (scratch / f"{name}{n}.db" for n in "ab")
    )
    roles = ["--id", "id", "--label", "kind"]

    server.execute("CHECKPOINT")
    copy = seconds(server.binaries / "psql", url, "-c", f"\\copy t TO '{file}' (FORMAT csv, HEADER)")
    ingest = minicolumn("ingest", plain, file, *roles)
    server.execute("CHECKPOINT")
    first = minicolumn("sync", synced, "t", "--source", url, *roles)

    some = "id IN (SELECT id FROM t ORDER BY random() LIMIT {})".format
    new_id = "gen_random_uuid()" if name == "mixed" else f"id + {rows}"
    server.execute(f"UPDATE t SET x0 = x0 + 1 WHERE {some(50)}; DELETE FROM t WHERE {some(25)}", url)
    server.execute(
        f"CREATE TEMP TABLE new AS SELECT * FROM t WHERE {some(25)}; "
        f"UPDATE new SET id = {new_id}; INSERT INTO t TABLE new",
        url,
    )
    again, idle = (minicolumn("sync", synced, "--source", url) for _ in range(2))
    print(
        f"{name}: COPY {copy:.1f} s and ingest {ingest:.1f} s; first sync {first:.1f} s, "
        f"{first / (copy + ingest):.2f} of those; "
        f"after 100 changes {again:.1f} s, {again / first:.2f} of the first; after none {idle:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument(
        "--into", choices=["postgresql", "sqlite"], default="postgresql", help="where the index lives"
    )
    parser.add_argument("--rows", type=int, default=10**6)
    given = parser.parse_args()
    with PostgresServer(find_binaries(), durable=True) as server, tempfile.TemporaryDirectory() as scratch:
        for table in given.tables:
            measure(server, table, given.rows, given.into, Path(scratch))
