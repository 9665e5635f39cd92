"""The time to answer one line through an open pipe, beside the Python call for the same row.

python tests/benchmarks/pipe.py DATA
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import minicolumn
import suite

TABLES = {
    "targets/diamonds.csv.gz": "cut",
    "tables/bank-full.csv.gz": "y",
    "large/covtype.csv.gz": "Cover_Type",
}
QUERIES = 300


def median_ms(ask, questions):
    """Give the median of a second round, so that loading and compiling do not count."""
    for _ in range(2):
        times = [suite.seconds(ask, question) for question in questions]
    return 1000 * np.median(times)


def through_pipe(words, header, lines):
    command = [sys.executable, "-m", "minicolumn_cli", *words]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(line):
            process.stdin.write(line)
            process.stdin.flush()
            assert process.stdout.readline().startswith(b'{"query"')

        process.stdin.write(header)
        return median_ms(ask, lines)


def compare(path, label, database):
    frame = pd.read_csv(path, sep=";" if "bank" in path.name else ",").sample(frac=1, random_state=0)
    asked = frame[:QUERIES].drop(columns=label)
    rows = asked.to_dict("records")
    header, *lines = asked.to_csv(index=False).encode().splitlines(keepends=True)
    inputs = [(b"", [json.dumps(row).encode() + b"\n" for row in rows]), (header, lines)]
    with minicolumn.connect(database) as db:
        index = db.create_vectors(label=label)
        index.add(frame[QUERIES:])
        for name, flags in (("query", ["--nested"]), ("classify", ["--format", "jsonl"])):
            call = median_ms(getattr(index, name), rows)
            piped = [through_pipe([name, database, "-", *flags], *each) for each in inputs]
            figures = (f"{each:.2f}" for each in (call, *piped, 3 * call + 1))
            yield [f"{path.name.split('.')[0]}, {len(index):,} x {asked.shape[1]}", name, *figures]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            line
            for number, (file, label) in enumerate(TABLES.items())
            for line in compare(Path(sys.argv[1]) / file, label, f"{scratch}/{number}.db")
        ]
    suite.print_table(["Table", "Command", "Python, ms", "JSON line", "CSV line", "3 calls + 1 ms"], results)
