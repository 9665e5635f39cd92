"""Accuracy on public tables, with plain and tuned defaults, beside scikit-learn's kNN and random forest.

python tests/benchmarks/accuracy.py DATA [TABLE...] [--splits N] [--cache FILE]
python tests/benchmarks/accuracy.py DATA --covertype
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import minicolumn

NEIGHBOURS = (1, 3, 5, 7, 9, 15, 21, 31, 51)
BARE = {"header": None}
# The label, the columns that are no features, and how pandas reads the file.
TABLES = {
    "adult-train.csv": (14, [], BARE),
    "bank-full.csv": ("y", [], {"sep": ";"}),
    "horse-colic.csv": (23, [2, 22, 24, 25, 26, 27], BARE),
    "ionosphere.csv": (34, [], BARE),
    "letterdata.csv": ("letter", [], {}),
    "magic04.data": (10, [], BARE),
    "mushrooms.csv": ("type", [], {}),
    "pendigits.tra": ("class", [], {}),
    "phoneme.csv": (5, [], BARE),
    "sat.trn": (36, [], BARE | {"sep": " "}),
    "shuttle.csv": ("Class", [], {}),
    "sonar.csv": (60, [], BARE),
    "spambase.data": (57, [], BARE),
    "winequality-white.csv": ("quality", [], {"sep": ";"}),
    "wisc_bc_data.csv": ("diagnosis", ["id"], {}),
}
LARGE = {
    "chest_accel.csv": ("activity", ["subject", "seq"], {}),
    "covtype.csv": ("Cover_Type", [], {}),
    "daily_sports_fifth.csv": ("activity", ["subject", "segment"], {}),
    "kddcup_10_percent.csv": (41, [], BARE),
    "tcga_rnaseq.csv": ("label", ["sample"], {}),
}
SAMPLE = 10_000  # rows of a large table


def load(path, label, dropped, options):
    table = pd.read_csv(path, na_values="?", skipinitialspace=True, **options)
    return table.drop(columns=[label, *dropped]).add_prefix("x"), pd.factorize(table[label])[0]


def peers(train, test, known, truth):
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    train, test = encoder.fit_transform(train), encoder.transform(test)
    # One search gives the leave-one-out accuracy of every k.
    nearest = known[KNeighborsClassifier(max(NEIGHBOURS)).fit(train, known).kneighbors(return_distance=False)]
    ballots = np.eye(known.max() + 1, dtype=np.uint8)[nearest]
    k = max(NEIGHBOURS, key=lambda k: np.mean(ballots[:, :k].sum(axis=1).argmax(axis=1) == known))
    return {
        "tuned kNN": 100 * KNeighborsClassifier(k).fit(train, known).score(test, truth),
        "forest": 100 * RandomForestClassifier(random_state=0).fit(train, known).score(test, truth),
    }


def timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def ours(train, test, known, truth):
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors()
        index.add(train, labels=known)
        index.classify(test[:100])  # loads the kernels and the rows
        plain, before = timed(lambda: index.classify(test).labels)
        _, seconds = timed(index.tune)
        tuned, after = timed(lambda: index.classify(test).labels)
    scores = {"defaults": 100 * np.mean(plain == truth), "tuned": 100 * np.mean(tuned == truth)}
    return scores | {"seconds to tune": seconds, "slowdown": after / before}


def tables(folder, names, splits, cache):
    cached = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name in names:
        rows, labels = load(
            folder / ("large" if name in LARGE else "tables") / f"{name}.gz", *(TABLES | LARGE)[name]
        )
        if name in LARGE:
            chosen = np.random.default_rng(0).permutation(len(rows))[:SAMPLE]
            rows, labels = rows.iloc[chosen], labels[chosen]
        for seed in range(splits):
            split = train_test_split(rows, labels, test_size=0.25, random_state=seed)
            key = f"{name} {seed}"
            if key not in cached:
                cached[key] = peers(*split)
                if cache:
                    cache.write_text(json.dumps(cached))
            yield {"table": name} | cached[key] | ours(*split)


def covertype(folder):
    rows, labels = load(folder / "large" / "covtype.csv.gz", "Cover_Type", [], {})
    yield {"table": "covtype.csv"} | ours(*train_test_split(rows, labels, test_size=0.5, random_state=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/ and large/")
    parser.add_argument("tables", nargs="*", default=list(TABLES | LARGE), help="default: all")
    parser.add_argument("--splits", type=int, default=3, help="random splits of each table")
    parser.add_argument("--cache", type=Path, help="a file that keeps the peers' results between runs")
    parser.add_argument("--covertype", action="store_true", help="random halves of Covertype instead")
    given = parser.parse_args()
    records = (
        covertype(given.data)
        if given.covertype
        else tables(given.data, given.tables, given.splits, given.cache)
    )
    means = pd.DataFrame(records).groupby("table").mean()
    means.loc["mean"] = means.mean()
    print(means.round(2).to_string())


if __name__ == "__main__":
    main()
