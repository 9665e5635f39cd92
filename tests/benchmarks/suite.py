"""The tables of the search benchmarks, each split into stored rows and queries, and a timer."""

import gzip
import itertools
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's package dataset-fashion-mnist
NAMES = ["covtype", "daily_sports", "chest_accel", "kddcup", "fashion", "genes", "uniform"]


@dataclass
class Split:
    stored: pd.DataFrame
    queries: pd.DataFrame  # shuffled
    labels: np.ndarray
    query_labels: np.ndarray

    def plain(self, frame):
        """Rows as our API takes them fastest: an array, unless there is text."""
        numeric = all(kind.kind in "fiu" for kind in frame.dtypes)
        return np.ascontiguousarray(frame.to_numpy()) if numeric else frame

    def scaled(self):
        """Stored rows and queries for the peers: one-hot, standardised, float32."""
        both = pd.get_dummies(pd.concat([self.stored, self.queries])).to_numpy(np.float32)
        stored = both[: len(self.stored)]
        both = np.ascontiguousarray((both - stored.mean(0)) / np.where(stored.std(0) > 0, stored.std(0), 1))
        return both[: len(self.stored)], both[len(self.stored) :]


def load(name, folder):
    rng, large = np.random.default_rng(0), Path(folder) / "large"

    def split(frame, label, is_stored, drop=()):
        stored, queries = frame[is_stored], frame[~is_stored].sample(frac=1, random_state=0)
        features = [column for column in frame.columns if column not in (label, *drop)]
        return Split(stored[features], queries[features], stored[label].to_numpy(), queries[label].to_numpy())

    def share(frame, part):
        return rng.permutation(len(frame)) < part * len(frame)

    if name == "covtype":
        frame = pd.read_csv(large / "covtype.csv.gz").sample(frac=1, random_state=1)
        return split(frame, "Cover_Type", share(frame, 0.5))
    if name == "daily_sports":
        frame = pd.read_csv(large / "daily_sports_fifth.csv.gz")
        return split(
            frame, "activity", frame.subject.isin(sorted(set(frame.subject))[:6]), ["subject", "segment"]
        )
    if name == "chest_accel":
        frame = pd.read_csv(large / "chest_accel.csv.gz")
        return split(frame, "activity", frame.subject <= 12, ["subject", "seq"])
    if name == "kddcup":
        frame = pd.read_csv(large / "kddcup_10_percent.csv.gz", names=[f"c{n}" for n in range(42)])
        return split(frame, "c41", share(frame, 0.9))
    if name == "genes":
        frame = pd.read_csv(large / "tcga_rnaseq.csv.gz")
        return split(frame, "label", share(frame, 0.8), ["sample"])
    if name == "fashion":
        images, labels = (
            np.concatenate([_idx(FASHION / f"{part}-{kind}-ubyte.gz", header) for part in ("train", "t10k")])
            for kind, header in (("images-idx3", 16), ("labels-idx1", 8))
        )
        rows, stored = images.reshape(-1, 784), 60_000
    else:
        rows, stored = rng.random((1_010_000, 128), np.float32), 1_000_000
        labels = rng.integers(0, 10, len(rows))
    frame = pd.DataFrame(rows, columns=[f"x{n}" for n in range(rows.shape[1])])
    return Split(frame[:stored], frame[stored:], labels[:stored], labels[stored:])


def _idx(path, header):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(header, rows):
    """As Markdown, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def write_csv(frame, path, **more_columns):
    table = pa.Table.from_pandas(frame.assign(**more_columns), preserve_index=False)
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


# A child starts with its parent's peak memory on record, so a small process stands in between.
_MEASURED = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=open(sys.argv[1], "w"), stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
assert status == 0, sys.argv[2:]
print(time.perf_counter() - start, usage.ru_maxrss / 1000)
"""


def python(*words, out=os.devnull):
    """The seconds and peak megabytes of a new Python process."""
    command = [sys.executable, "-c", _MEASURED, out, sys.executable, *words]
    return tuple(
        map(float, subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout.split())
    )


def cli(*words, **options):
    return python("-m", "minicolumn_cli", *words, **options)


def sensor_rows(folder, count, seed):
    """Made-up rows of 45 features: rows of the sports table, each moved by a tenth of each column's deviation."""
    real, rng = load("daily_sports", folder), np.random.default_rng(seed)
    stored = real.stored.to_numpy()
    for first in range(0, count, 65_536):
        chosen = rng.integers(0, len(stored), min(65_536, count - first))
        rows = (stored[chosen] + rng.normal(size=(len(chosen), 45)) * stored.std(0) / 10).round(4)
        yield pa.table(
            {**dict(zip(real.stored.columns, rows.T, strict=True)), "activity": real.labels[chosen]}
        )


def sensor_file(folder, count, path, seed=0):
    """Write `sensor_rows` as Parquet, a row group for each segment."""
    tables = sensor_rows(folder, count, seed)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)
    return path
