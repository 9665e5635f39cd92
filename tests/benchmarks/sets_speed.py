"""Top 10 of sets against a compiled row scan, SciPy's sparse products and SetSimilaritySearch.

python tests/benchmarks/sets_speed.py DATA_FOLDER [dense] [repeats] [reals] [retail] [massbank] [tokens]

Each peer's answers are compared with ours before a time is reported.
"""

import gzip
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
from scipy import sparse

import minicolumn
from suite import print_table, seconds

K, THREADS = 10, 2
POOL = ThreadPoolExecutor(THREADS)


@numba.njit(nogil=True)
def _scan(values, starts, query, reach, branchless):
    """Merge the query with every sorted row. A row whose length rules it out is passed over."""
    rows, scores = np.full(K, -1), np.zeros(K)
    for row in range(len(starts) - 1):
        a, b, end, pairs = np.uint64(0), np.uint64(starts[row]), np.uint64(starts[row + 1]), 0
        size, length = np.uint64(len(query)), starts[row + 1] - starts[row]
        if min(len(query), length) <= scores[-1] * max(len(query), length) * (1 - 1e-12):
            continue
        while a < size and b < end:
            gap = query[a] - values[b]
            if branchless:
                pairs += abs(gap) <= reach
                a, b = a + np.uint64(gap <= reach), b + np.uint64(gap >= -reach)
            elif gap > reach:
                b += np.uint64(1)
            elif gap < -reach:
                a += np.uint64(1)
            else:
                pairs, a, b = pairs + 1, a + np.uint64(1), b + np.uint64(1)
        score, place = pairs / (len(query) + length - pairs), K - 1
        if score > scores[-1]:
            while place and score > scores[place - 1]:
                rows[place], scores[place] = rows[place - 1], scores[place - 1]
                place -= 1
            rows[place], scores[place] = row, score
    return rows, scores


def row_scan(stored, within):
    """The faster of a scan with branches and one without, on rows sorted beforehand in their narrowest type."""
    values, starts = stored.flatten().to_numpy(), stored.offsets.to_numpy().astype(np.int64)
    values = values[np.lexsort([values, stored.value_parent_indices().to_numpy()])]
    is_whole = values.dtype.kind in "iu"
    values, reach = (values.astype(np.int16), int(within)) if is_whole else (values, within * (1 + 1e-9))

    def one(query, branchless):
        return _scan(values, starts, np.sort(np.array(query, values.dtype)), reach, branchless)

    trial = stored[:3].to_pylist()
    one(trial[0], True)
    branchless = min((True, False), key=lambda way: sum(seconds(one, query, way) for query in trial))
    return lambda queries: np.array([found[1] for found in POOL.map(lambda q: one(q, branchless), queries)])


def incidence(lists, columns):
    items = lists.flatten().to_numpy()
    return sparse.csr_array((np.ones(len(items), np.int32), items, lists.offsets), (len(lists), columns))


def sparse_products(stored, columns):
    """Exact Jaccard from blocks of queries times the stored sets; SciPy's product releases the GIL."""
    matrix = incidence(stored, columns)
    lengths, matrix = np.diff(matrix.indptr), matrix.T.tocsr()

    def block(queries):
        shared, best = incidence(pa.array(queries), columns) @ matrix, np.zeros((len(queries), K))
        for row, query in enumerate(queries):
            own = slice(*shared.indptr[row : row + 2])
            scores = shared.data[own] / (len(query) + lengths.take(shared.indices[own]) - shared.data[own])
            top = scores[np.argpartition(-scores, K)[:K]] if len(scores) > K else scores
            best[row, : len(top)] = np.sort(top)[::-1]
        return best

    return lambda queries: np.vstack(
        list(POOL.map(block, (queries[n : n + 8] for n in range(0, len(queries), 8))))
    )


def similarity_search(stored, threshold):
    """It has no top k, and finds only sets above a threshold fixed when it is built. It holds the GIL."""
    from SetSimilaritySearch import SearchIndex

    index = SearchIndex(stored.to_pylist(), "jaccard", threshold)

    def one(query):
        return (sorted((score for _, score in index.query(query)), reverse=True) + [0] * K)[:K]

    return lambda queries: np.array([one(query) for query in queries])


def compare(name, stored, queries, peers, within=0):
    """`peers` has (name, function, number of queries, whether it is exact)."""
    with tempfile.TemporaryDirectory() as folder:
        with minicolumn.connect(f"{folder}/warm.db") as db:  # so that no time below is the compiler's
            db.create_sets().add(stored[:50])
            db.index().query(queries[:5], within=within)
        with minicolumn.connect(f"{folder}/sets.db", threads=THREADS) as db:
            index = db.create_sets()
            learning = seconds(index.add, stored)
            first = seconds(index.query, queries[:1], within=within)
            scores = index.query(queries, K, within=within).scores
            alone = np.median([seconds(index.query, [query], K, within=within) for query in queries[:200]])
            rows = []
            for peer, function, count, is_exact in peers:
                right = np.isclose(function(queries[:count]), scores[:count], rtol=1e-12).all(axis=1).mean()
                assert right == 1 or not is_exact, f"{peer} disagrees"
                turns = [
                    (seconds(index.query, queries, K, within=within), seconds(function, queries[:count]))
                    for _ in range(3)
                ]
                ours, theirs = np.min(turns, axis=0) / [len(queries), count] * 1e6
                peer += "" if is_exact else f" (whole top 10 for {right:.0%})"
                rows.append([name, peer, f"{theirs:,.0f}", f"{ours:,.1f}", f"{theirs / ours:,.1f}x"])
        size = Path(f"{folder}/sets.db").stat().st_size / len(stored.flatten())
    costs = [name, f"{learning:.2f}", f"{size:.1f}", f"{first:.2f}", f"{alone * 1e3:.2f}"]
    return rows, costs


def lists_of(array):
    return pa.ListArray.from_arrays(
        np.arange(0, array.size + 1, array.shape[1], dtype=np.int32), array.ravel()
    )


def noisy(name, stored):
    """The queries are stored sets with 5% noise, as in the paper's Experiment 2."""
    rng = np.random.default_rng(1)
    queries = stored[rng.choice(len(stored), 200)] * rng.uniform(0.95, 1.05, (200, stored.shape[1]))
    queries = np.clip(np.round(queries), 0, 255).astype(int) if stored.dtype.kind == "u" else queries
    stored = lists_of(stored)
    return compare(name, stored, queries.tolist(), [("row scan", row_scan(stored, 7), 8, True)], 7)


def dense(_):
    rng, every = np.random.default_rng(0), np.tile(np.arange(256, dtype=np.uint8), (50_000, 1))
    return noisy("1M x 64 of 256", np.vstack([rng.permuted(every, axis=1)[:, :64] for _ in range(20)]))


def repeats(_):
    return noisy("the same with repeats", np.random.default_rng(0).integers(0, 256, (10**6, 64), np.uint8))


def reals(_):
    return noisy("250k x 64 reals", np.random.default_rng(0).uniform(0, 256, (250_000, 64)))


def retail(folder):
    with gzip.open(folder / "sets/retail.dat.gz", "rt") as lines:
        baskets = [list(map(int, line.split())) for line in lines]
    stored, queries = pa.array(baskets[:-2000]), baskets[-2000:]
    peers = [("SciPy sparse products", sparse_products(stored, 1 + max(map(max, baskets))), 2000, True)]
    for threshold in (0.1, 0.5):
        peers.append((f"SetSimilaritySearch at {threshold}", similarity_search(stored, threshold), 40, False))
    return compare("retail", stored, queries, peers)


def tokens(_):
    """Baskets of 20 from 3.1 million distinct items, a few of them common."""
    rng = np.random.default_rng(0)
    drawn = np.exp(rng.uniform(0, np.log(10**8), (502_000, 20))).astype(int)
    baskets = [sorted(set(basket)) for basket in np.unique(drawn, return_inverse=True)[1].tolist()]
    stored, queries = pa.array(baskets[:-2000]), baskets[-2000:]
    peer = sparse_products(stored, 1 + max(map(max, baskets)))
    return compare("500k sparse baskets", stored, queries, [("SciPy sparse products", peer, 200, True)])


def read_massbank(folder):
    """Every tenth spectrum is held out."""
    with gzip.open(folder / "sets/massbank.jsonl.gz", "rt") as lines:
        records = list(map(json.loads, lines))
    return [record for number, record in enumerate(records, 1) if number % 10], records[9::10]


def massbank(folder):
    library, unknown = read_massbank(folder)
    stored, queries = pa.array(record["mz"] for record in library), [record["mz"] for record in unknown]
    labels, truth = (np.array([record["inchikey"] for record in part]) for part in (library, unknown))
    with minicolumn.connect(":memory:") as db:
        db.create_sets().add(stored, labels)
        is_known = np.isin(truth, labels)
        print(
            f"{len(labels):,} stored, {len(truth):,} held out, {is_known.sum():,} of them of a stored compound"
        )
        for within in (0, 0.01):
            right = db.index().query(queries, K, within=within).labels == truth[:, None]
            voted = db.index().classify(queries, within=within).labels == truth
            shares = {"best row": right[:, 0], "among 10": right.any(axis=1), "classify": voted}
            print(
                within,
                *(f"{way} {hit.mean():.1%} ({hit[is_known].mean():.1%})" for way, hit in shares.items()),
            )
    return compare(
        "MassBank", stored, queries, [("row scan", row_scan(stored, 0.01), len(queries), True)], 0.01
    )


if __name__ == "__main__":
    cases = {case.__name__: case for case in (dense, repeats, reals, retail, tokens, massbank)}
    results = [cases[name](Path(sys.argv[1])) for name in sys.argv[2:] or cases]
    header = ["Data", "Peer", "Peer, µs a query", "Ours", "Ratio"]
    print_table(header, [row for rows, _ in results for row in rows])
    header = ["Data", "Add, s", "Bytes an element", "First query, s", "One query, ms"]
    print_table(header, [costs for _, costs in results])
