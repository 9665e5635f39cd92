"""fill, outliers, duplicates and MinicolumnNeighbors on public tables, beside scikit-learn.

python tests/benchmarks/cleaning.py DATA fill|outliers|duplicates|large|neighbors [TABLE...]

Every database is in memory.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import minicolumn
from accuracy import CLASSES, LARGE, load
from minicolumn.sklearn import MinicolumnNeighbors

TARGETS = [
    f"{name}.csv"
    for name in ["airfoil", "ames", "churn", "concrete", "credit", "diamonds", "flights", "insurance"]
]
MISSING = 0.1  # of the cells
ODD = 1 / 30  # rows of other classes, for each row of the commonest
QUERIES = 2000


def table(given, name):
    """The features, and the classes where there are any."""
    if name in CLASSES | LARGE:
        return load(given.data, "large" if name in LARGE else "classes", name)
    return pd.read_csv(given.data / "targets" / f"{name}.gz").drop(columns="date", errors="ignore"), None


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def indexed(given, rows):
    index = minicolumn.connect(":memory:", threads=given.threads).create_vectors()
    index.add(rows)
    return index


def fill(given):
    """Hide a tenth of the numbers. Errors are in standard deviations, and KNNImputer gets scaled columns."""

    def ours(index, holed):
        return np.column_stack([column.to_numpy() for column in index.fill(holed).columns])

    def theirs(holed):
        scaler = StandardScaler().fit(holed)
        return scaler.inverse_transform(KNNImputer().fit_transform(scaler.transform(holed)))

    for name in given.tables or sorted({*CLASSES, *TARGETS} - {"mushrooms.csv"}):
        numbers = table(given, name)[0].select_dtypes("number").to_numpy(float)
        for seed in range(given.splits):
            rng = np.random.default_rng(seed)
            truth = numbers[rng.permutation(len(numbers))[: given.rows]]
            truth = truth[:, np.nanstd(truth, axis=0) > 0]
            hidden = (rng.random(truth.shape) < MISSING) & ~np.isnan(truth)
            holed = np.where(hidden, np.nan, truth)
            if not seed:
                ours(indexed(given, holed), holed)  # loads the kernels
            index, storing = timed(indexed, given, holed)
            (our_cells, our_time), (their_cells, their_time) = timed(ours, index, holed), timed(theirs, holed)
            errors = np.array(
                [((cells - truth) / np.nanstd(truth, axis=0))[hidden] for cells in (our_cells, their_cells)]
            )
            yield {
                "table": name,
                "rows": len(truth),
                "RMSE ratio": np.divide(*np.sqrt((errors**2).mean(axis=1))),
                "MAE ratio": np.divide(*abs(errors).mean(axis=1)),
                "speed-up": their_time / our_time,
                "with storing": their_time / (our_time + storing),
            }


def outliers(given):
    """Average precision. Diamonds are odd if a size is 0 or over 30 mm; elsewhere, rows of the other classes are."""
    for name in given.tables or ["diamonds.csv", *CLASSES]:
        rows, labels = table(given, name)
        for seed in range(1 if labels is None else given.splits):
            if labels is None:
                sizes = rows[["x", "y", "z"]]
                chosen, is_odd = rows, ((sizes == 0) | (sizes > 30)).any(axis=1).to_numpy()
            else:
                order = np.random.default_rng(seed).permutation(len(rows))
                is_usual = labels[order] == np.bincount(labels).argmax()
                usual = order[is_usual][: given.rows]
                picked = np.append(usual, order[~is_usual][: int(len(usual) * ODD)])
                chosen, is_odd = rows.iloc[picked], np.arange(len(picked)) >= len(usual)
            numbers = chosen.select_dtypes("number")
            scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
            encoded = pd.get_dummies(chosen.drop(columns=numbers.columns).join(scaled)).to_numpy(float)
            distances = NearestNeighbors(n_neighbors=20).fit(encoded).kneighbors()[0]
            scores = {f"kNN, k={k}": distances[:, k - 1] for k in (5, 10, 20)}
            scores["ours"] = indexed(given, chosen).outliers(top="all").scores
            yield {"table": name} | {
                key: average_precision_score(is_odd, each) for key, each in scores.items()
            }


def duplicates(given):
    """Pairwise scores on Febrl's files, as the pairs are listed and as their groups imply. Nothing is chosen."""
    for path in map(Path, given.tables or [given.data / "targets" / "febrl3.csv.gz"]):
        index = minicolumn.connect(":memory:", threads=given.threads).create_vectors()
        index.ingest(path, id="rec_id")
        index.duplicates()  # loads the kernels
        found, seconds = timed(index.duplicates)
        pairs, groups = found.to_pandas(), found.groups().to_pandas()
        true = pair_count(pd.read_csv(path).rec_id.map(person).value_counts())
        listed = (pairs.id.map(person) == pairs.other_id.map(person)).sum()
        implied = pair_count(groups.groupby(["group", groups.id.map(person)]).size())
        yield {
            "table": path.name,
            "min_votes": found.min_votes,
            "precision": listed / len(pairs),
            "F1 of pairs": 2 * listed / (len(pairs) + true),
            "F1 of groups": 2 * implied / (pair_count(groups.group.value_counts()) + true),
            "seconds": seconds,
        }


def person(record_id):
    return record_id.split("-")[1]


def pair_count(sizes):
    return int((sizes * (sizes - 1) // 2).sum())


def large(given):
    """Seconds for each task with no options. fill gets 20,000 rows that lack a tenth of their cells."""
    for name in given.tables or ["chest_accel.csv", "covtype.csv", "kddcup_10_percent.csv"]:
        rows = table(given, name)[0]
        index, asked = indexed(given, rows), rows.sample(20_000, random_state=0)
        holed = asked.mask(np.random.default_rng(0).random(asked.shape) < MISSING)
        found, seconds = timed(index.duplicates)
        record = {"table": name, "rows": len(rows), "pairs": len(found), "duplicates": seconds}
        yield record | {"outliers": timed(index.outliers)[1], "fill": timed(index.fill, holed)[1]}


def neighbors(given):
    """Speed-ups over NearestNeighbors on scaled numbers. The radius is the median distance of the 10th row."""
    for name in given.tables or ["letterdata.csv", "diamonds.csv", "daily_sports_fifth.csv", "covtype.csv"]:
        rows = StandardScaler().fit_transform(table(given, name)[0].select_dtypes("number"))
        asked = rows[np.random.default_rng(0).choice(len(rows), QUERIES)]
        ours, theirs = (
            MinicolumnNeighbors(10, threads=given.threads),
            NearestNeighbors(n_neighbors=10, n_jobs=given.threads),
        )
        radius = np.median(ours.fit(rows).kneighbors(asked)[0][:, -1])
        times = [
            [
                timed(each.fit, rows)[1],
                timed(each.kneighbors_graph, asked)[1],
                timed(each.radius_neighbors_graph, asked, radius, "distance")[1],
            ]
            for each in (theirs, ours)
        ]
        speeds = dict(zip(["fit", "kneighbors", "radius_neighbors"], np.divide(*times), strict=True))
        yield {
            "table": name,
            "rows": len(rows),
            **speeds,
            "fit and kneighbors": sum(times[0][:2]) / sum(times[1][:2]),
        }


def main():
    jobs = {job.__name__: job for job in (fill, outliers, duplicates, large, neighbors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, targets/ and large/")
    parser.add_argument("job", choices=jobs)
    parser.add_argument("tables", nargs="*", help="names of tables; for duplicates, paths of Febrl's files")
    parser.add_argument("--splits", type=int, default=3, help="random draws from each table")
    parser.add_argument("--rows", type=int, default=5000, help="the most rows of one draw")
    parser.add_argument("--threads", type=int, default=1, help="for both sides")
    given = parser.parse_args()
    with threadpool_limits(given.threads):
        means = pd.DataFrame(jobs[given.job](given)).groupby("table").mean()
    means.loc["geometric mean"] = np.exp(np.log(means).mean())
    print(jobs[given.job].__doc__, means.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
