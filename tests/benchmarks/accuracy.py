"""How good the answers are on public tables, plain and tuned, beside scikit-learn's kNN, forest and boosting.

python tests/benchmarks/accuracy.py DATA classes|large|numbers|risks [TABLE...] [--splits N] [--cache FILE]
python tests/benchmarks/accuracy.py DATA covertype

Classes are scored by accuracy, numbers by R squared and risks by AUC, all times 100. Everything runs on one thread.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, metrics, neighbors
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import minicolumn

NEIGHBOURS = (1, 3, 5, 7, 9, 15, 21, 31, 51)
BARE = {"header": None}
# The answer, the columns that are no features, and how pandas reads the file.
CLASSES = {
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
NUMBERS = {
    "airfoil.csv": ("sound", [], {}),
    "ames.csv": ("Sale_Price", [], {}),
    "concrete.csv": ("compressive_strength", [], {}),
    "diamonds.csv": ("price", [], {}),
    "insurance.csv": ("charges", [], {}),
    "winequality-white.csv": CLASSES["winequality-white.csv"],
}
RISKS = {
    "churn.csv": ("churn", [], {}),
    "credit.csv": ("Status", [], {}),
    "flights.csv": ("late", [], {}),
} | {
    name: CLASSES[name]
    for name in ("adult-train.csv", "bank-full.csv", "magic04.data", "phoneme.csv", "spambase.data")
}
TASKS = {"classes": CLASSES, "large": LARGE, "numbers": NUMBERS, "risks": RISKS}
SAMPLE = 10_000  # rows of a large table
FIRST_TEST_DAY = "2013-10-01"  # of the flights, which have this one split


def load(folder, task, name):
    answer, dropped, options = TASKS[task][name]
    table = pd.read_csv(next(folder.glob(f"*/{name}.gz")), na_values="?", skipinitialspace=True, **options)
    answers = table[answer].to_numpy(float) if task == "numbers" else pd.factorize(table[answer])[0]
    return table.drop(columns=[answer, *dropped]).add_prefix("x"), answers


def splits_of(folder, task, name, count):
    """Yields the rows to learn and to test, and then the answers of each."""
    rows, answers = load(folder, task, name)
    if task == "large":
        chosen = np.random.default_rng(0).permutation(len(rows))[:SAMPLE]
        rows, answers = rows.iloc[chosen], answers[chosen]
    if name == "flights.csv":
        late = (rows["xdate"] >= FIRST_TEST_DAY).to_numpy()
        yield rows[~late], rows[late], answers[~late], answers[late]
    else:
        for seed in range(count):
            yield train_test_split(rows, answers, test_size=0.25, random_state=seed)


def score(task, truth, answers):
    measure = {"numbers": metrics.r2_score, "risks": metrics.roc_auc_score}.get(task, metrics.accuracy_score)
    return 100 * measure(truth, answers)


def best_k(task, train, known):
    """One search gives the leave-one-out score of every k."""
    nearest = known[neighbors.NearestNeighbors(n_neighbors=max(NEIGHBOURS)).fit(train).kneighbors()[1]]
    if task in ("numbers", "risks"):
        return max(NEIGHBOURS, key=lambda k: score(task, known, nearest[:, :k].mean(axis=1)))
    ballots = np.eye(known.max() + 1, dtype=np.uint8)[nearest]
    return max(NEIGHBOURS, key=lambda k: score(task, known, ballots[:, :k].sum(axis=1).argmax(axis=1)))


def peers(task, train, test, known, truth):
    train, test = (rows.drop(columns="xdate", errors="ignore") for rows in (train, test))
    kind = "Regressor" if task == "numbers" else "Classifier"

    def scored(model, train, test):
        model.fit(train, known)
        return score(task, truth, model.predict_proba(test)[:, 1] if task == "risks" else model.predict(test))

    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    encoded = encoder.fit_transform(train), encoder.transform(test)
    texts = dict.fromkeys(train.select_dtypes(exclude="number"), "category")
    nearest = getattr(neighbors, f"KNeighbors{kind}")(best_k(task, encoded[0], known))
    boosting = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    return {
        "tuned kNN": scored(nearest, *encoded),
        "forest": scored(getattr(ensemble, f"RandomForest{kind}")(random_state=0), *encoded),
        # On the genes it would take hours.
        "boosting": scored(boosting, train.astype(texts), test.astype(texts))
        if train.shape[1] < 1000
        else None,
    }


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def ours(task, train, test, known, truth):
    def answer():
        if task == "numbers":
            guess = index.predict(test)
            return guess.values, 100 * np.mean((guess.low <= truth) & (truth <= guess.high))
        if task == "risks":
            return index.classify(test, positive=1).probability(1), None
        return index.classify(test).labels, None

    with minicolumn.connect(":memory:", threads=1) as db:
        split_by = "xdate" if "xdate" in train else None
        index = db.create_vectors(keep=split_by or ())
        index.add(train, **{"targets" if task == "numbers" else "labels": known})
        index.query(test[:100])  # loads the kernels and the rows
        (plain, plain_cover), before = timed(answer)
        _, seconds = timed(lambda: index.tune(metric="auc" if task == "risks" else None, split_by=split_by))
        (tuned, tuned_cover), after = timed(answer)
    scores = {"defaults": score(task, truth, plain), "tuned": score(task, truth, tuned)}
    if task == "numbers":
        scores |= {"covered": plain_cover, "covered, tuned": tuned_cover}
    return scores | {"seconds to tune": seconds, "slowdown": after / before}


def tables(folder, task, names, splits, cache):
    cached = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for name in names or TASKS[task]:
        for number, split in enumerate(splits_of(folder, task, name, splits)):
            if (key := f"{task} {name} {number}") not in cached:
                cached[key] = peers(task, *split)
                if cache:
                    cache.write_text(json.dumps(cached))
            yield {"table": name} | cached[key] | ours(task, *split)


def covertype(folder):
    halves = train_test_split(*load(folder, "large", "covtype.csv"), test_size=0.5, random_state=0)
    yield {"table": "covtype.csv"} | ours("classes", *halves)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, large/ and targets/")
    parser.add_argument("task", choices=[*TASKS, "covertype"])
    parser.add_argument("tables", nargs="*", help="default: all of the task")
    parser.add_argument("--splits", type=int, default=3, help="random splits of each table")
    parser.add_argument("--cache", type=Path, help="a file that keeps the peers' results between runs")
    given = parser.parse_args()
    records = (
        covertype(given.data)
        if given.task == "covertype"
        else tables(given.data, given.task, given.tables, given.splits, given.cache)
    )
    warnings.simplefilter("ignore", minicolumn.UnknownTextWarning)
    with threadpool_limits(1):
        means = pd.DataFrame(records).groupby("table").mean()
    means.loc["mean"] = means.mean()
    print(means.round(2).to_string())


if __name__ == "__main__":
    main()
