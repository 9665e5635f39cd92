"""What growing an index a little at a time costs, each as a ratio within one run.

python tests/benchmarks/upkeep.py DATA_FOLDER [churn|add|again|ids ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.csv

import minicolumn


def seconds(action, *arguments, **keywords):
    began = time.perf_counter()
    action(*arguments, **keywords)
    return time.perf_counter() - began


def alternating(first, second, inputs):
    """The median times of two actions that take turns, so that a busy moment slows both."""
    pairs = [(seconds(first, each), seconds(second, each)) for each in inputs]
    return map(median, zip(*pairs, strict=True))


def churn(data, scratch):
    """Queries on half of Covertype whose last 5,000 rows came one at a time, against a fresh build."""
    table = pa.csv.read_csv(data / "large" / "covtype.csv.gz")
    cells = np.column_stack(table.columns)[np.random.default_rng(0).permutation(len(table))]
    rows, labels, half = cells[:, :-1].astype(float), cells[:, -1], len(table) // 2
    with minicolumn.connect(scratch / "fresh.db") as one, minicolumn.connect(scratch / "grown.db") as other:
        fresh, grown = one.create_vectors(), other.create_vectors()
        fresh.add(rows[:half], labels[:half])
        grown.add(rows[: half - 5000], labels[: half - 5000])
        for row in range(half - 5000, half):
            grown.add(rows[row : row + 1], labels[row : row + 1])
        queries = rows[half : half + 15_000]
        assert np.array_equal(fresh.query(queries).ids, grown.query(queries).ids)
        print(f"segments: {grown.info()['segments']} after the adds, {fresh.info()['segments']} fresh")
        for size, turns in ((1000, 15), (1, 2000)):
            slow, fast = alternating(grown.query, fresh.query, np.split(queries[: size * turns], turns))
            show(f"a query in batches of {size}, after 5,000 adds and fresh", slow / size, fast / size)


def add(_, scratch):
    """Adding one row with an id to a million rows of 16 features, against adding it to ten thousand."""
    rows = np.random.default_rng(0).random((1_000_300, 16))
    with minicolumn.connect(scratch / "large.db") as one, minicolumn.connect(scratch / "small.db") as other:

        def filled(db, count):
            index = db.create_vectors()
            index.add(rows[:count], ids=np.arange(count))
            return lambda turn: index.add(rows[[10**6 + turn]], ids=[count + turn])

        show(
            "one row added to 1,000,000 and to 10,000",
            *alternating(filled(one, 10**6), filled(other, 10**4), range(300)),
        )


def write_csv(path, rows, features):
    rng = np.random.default_rng(0)
    columns = {f"x{number}": rng.random(rows).round(5) for number in range(features)}
    keys = np.char.add("key-", rng.permutation(rows).astype(str))
    pa.csv.write_csv(pa.table({"id": keys, **columns}), path)
    return path


def ingest(*arguments):
    command = [sys.executable, "-m", "minicolumn_cli", "ingest", *arguments]
    return seconds(subprocess.run, command, check=True, capture_output=True)


def again(_, scratch):
    """Ingest of a finished 400 MB file against its first run: as a call, and as a command, which also starts Python."""
    path = write_csv(scratch / "large.csv", 1_000_000, 49)

    def call(name, path):
        with minicolumn.connect(scratch / name) as db:
            db.open_or_create().ingest(path, keep="id")

    call("warm.db", write_csv(scratch / "warm.csv", 2000, 2))
    calls = [seconds(call, "call.db", path) for _ in range(4)]
    commands = [ingest(scratch / "command.db", path, "--keep", "id") for _ in range(4)]
    for way, (first, *later) in (("call", calls), ("command", commands)):
        show(f"the {way} on {path.stat().st_size / 1e6:.0f} MB, again and at first", median(later), first)


def ids(_, scratch):
    """A million rows of 16 features and a shuffled text key, as their id and as a kept column."""
    path = write_csv(scratch / "keys.csv", 1_000_000, 16)
    kept, keyed = (ingest(scratch / f"{flag}.db", path, flag, "id") for flag in ("--keep", "--id"))
    show("ingest with --id and with --keep", keyed, kept)


def show(title, measured, reference):
    print(f"{title}: {measured * 1e3:,.3f} ms / {reference * 1e3:,.3f} ms = {measured / reference:.2f}x")


def main():
    parts = {part.__name__: part for part in (churn, add, again, ids)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](options.data, Path(scratch))


if __name__ == "__main__":
    main()
