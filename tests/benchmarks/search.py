"""Exact top-10 search through the public API, beside other stores on the same cores.

python tests/benchmarks/search.py DATA [--sets covtype,uniform] [--avx2] [--faiss-only] [--stores]
    [--pgvector BIN] [--plot FILE]
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_info

import minicolumn
import peers
import suite

sys.path.insert(0, str(Path(__file__).parents[1]))
from postgres_server import PostgresServer

WIDEST = {
    "sqlite-vec": 8192,
    "pgvector": 2000,
    "cKDTree": 1000,
}  # columns that each can take, or store in line
OURS = {"ours": {}, "L1": {"measure": "l1"}, "radius 16": {"radius": 16}}
SAME_NEIGHBOURS = {"measure": "l2", "scale": False}  # on the very rows that the peers get
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_SIMD_LEVEL": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
}


def per_query(search, queries, size, budget=1.5):
    """The median seconds a query, over different calls of `size` queries, after a warm-up."""
    search(queries[:size])
    times, started = [], time.perf_counter()
    while (
        not times
        or (time.perf_counter() - started < budget and len(times) < 300)
        or len(times) < 3 * (size == 1)
    ):
        first = (len(times) + 1) * size % (len(queries) - size + 1)
        times.append(suite.seconds(search, queries[first : first + size]) / size)
    return float(np.median(times))


def time_faiss(rows, queries):
    """The faster of its two paths, for each size of call."""
    times = {("faiss", size): np.inf for size in (1000, 100, 1)}
    for blas in (True, False):
        with peers.faiss_flat(rows, blas) as search:
            times = {key: min(least, per_query(search, queries, key[1])) for key, least in times.items()}
    return times


def require_same_neighbours(index, rows, queries):
    """faiss rounds in float32 and breaks ties in its own way, so both sides' rows are measured in float64."""
    with peers.faiss_flat(rows, blas=False) as search:
        theirs = np.sort(np.linalg.norm(rows[search(queries)[1]] - queries[:, None].astype(float), axis=2))
    found = index.query(queries, k=10, **SAME_NEIGHBOURS).ids
    ours = np.linalg.norm(rows[found] - queries[:, None].astype(float), axis=2)
    assert (ours <= theirs * (1 + 1e-12)).all() and np.isclose(ours, theirs, rtol=1e-4).mean() > 0.95


def time_ours(index, queries, name, options, sizes):
    return {
        (name, size): per_query(lambda q: index.query(q, k=10, **options).ids, queries, size)
        for size in sizes
    }


def measure(name, arguments, stores):
    split = suite.load(name, arguments.data)
    count = min(max(len(split.queries), 1000), 5000)  # the gene table has too few, so they repeat
    split.queries = split.queries.iloc[np.arange(count) % len(split.queries)]
    times = {}
    with tempfile.TemporaryDirectory() as folder, minicolumn.connect(f"{folder}/ours.db") as db:
        index = db.create_vectors("t")
        index.add(split.plain(split.stored), labels=split.labels)
        queries = split.plain(split.queries)
        for ours, options in OURS.items():
            times |= time_ours(index, queries, ours, options, (1000,) if options else (1000, 100, 1))
    rows, queries = split.scaled()
    with tempfile.TemporaryDirectory() as folder, minicolumn.connect(f"{folder}/same.db") as db:
        index = db.create_vectors("t")
        index.add(rows)
        require_same_neighbours(index, rows, queries[:20])
        times |= time_ours(index, queries, "L2", SAME_NEIGHBOURS, (1000, 1))
    times |= time_faiss(rows, queries)
    others = {} if arguments.faiss_only else {"scikit-learn": peers.scikit_learn, "cKDTree": peers.kd_tree}
    for peer, build in others.items():
        if rows.shape[1] <= WIDEST.get(peer, np.inf):
            with build(rows) as search:
                # A tree gains nothing from a larger batch, and where it is slow it is very slow.
                tried = per_query(search, queries, 20, 0) if peer == "cKDTree" else 0
                times[peer, 1000] = tried if tried > 1e-3 else per_query(search, queries, 1000)
    for peer, build in stores.items():
        if rows.shape[1] <= WIDEST.get(peer, np.inf):
            with build(rows) as search:
                times[peer, 1] = per_query(search, queries, 1, 0.5)
    return split.stored.shape, times


def report(results, stores):
    def ratio(name, peer, size, ours="ours"):
        times = results[name][1]
        return times[peer, size] / times[ours, size] if (peer, size) in times else None

    def fastest(name):
        return min(
            (seconds, peer)
            for (peer, size), seconds in results[name][1].items()
            if size == 1000 and peer not in (*OURS, "L2")
        )[1]

    def shown(value):
        return (
            ""
            if value is None
            else f"{value:.2f}x"
            if value < 1
            else f"{value:.1f}x"
            if value < 20
            else f"{value:,.0f}x"
        )

    def mean(peer, size, ours="ours"):
        fair = [name for name in results if name != "chest_accel"]  # its 3 columns flatter us against a scan
        return shown(suite.geometric_mean(filter(None, (ratio(name, peer, size, ours) for name in fair))))

    columns = [("L2", 1000), ("L2", 1), ("L1", 1000), ("radius 16", 1000)]
    measures = [
        [name, f"{times['L2', 1000] * 1e6:,.0f}", *(shown(ratio(name, "faiss", size, ours)) for ours, size in columns),
         f"{shown(ratio(name, fastest(name), 1000, 'L2'))} ({fastest(name)})"]
        for name, (_, times) in results.items()
    ]  # fmt: skip
    best = shown(suite.geometric_mean(ratio(name, fastest(name), 1000, "L2") for name in results))
    suite.print_table(
        [
            "Table",
            "L2, µs a query",
            "L2, 1,000",
            "L2, one",
            "L1, 1,000",
            "Radius 16, 1,000",
            "L2, fastest exact peer",
        ],
        [*measures, ["Geometric mean", "", *(mean("faiss", size, ours) for ours, size in columns), best]],
    )
    print()
    batches = [
        [name, f"{shape[0]:,} x {shape[1]:,}", f"{times['ours', 1000] * 1e6:,.0f}", shown(ratio(name, "faiss", 1000)),
         shown(ratio(name, "faiss", 100)), f"{shown(ratio(name, fastest(name), 1000))} ({fastest(name)})"]
        for name, (shape, times) in results.items()
    ]  # fmt: skip
    best = shown(suite.geometric_mean(ratio(name, fastest(name), 1000) for name in results))
    header = ["Table", "Stored", "µs a query", "faiss, 1,000", "faiss, 100", "Fastest exact peer, 1,000"]
    suite.print_table(
        header, [*batches, ["Geometric mean", "", "", mean("faiss", 1000), mean("faiss", 100), best]]
    )
    print()
    names = ["faiss", *stores]
    singles = [
        [name, f"{times['ours', 1] * 1e6:,.0f}", *(shown(ratio(name, peer, 1)) for peer in names)]
        for name, (_, times) in results.items()
    ]
    suite.print_table(
        ["Table", "µs a query", *names],
        [*singles, ["Geometric mean", "", *(mean(peer, 1) for peer in names)]],
    )
    return {
        label: {name: ratio(name, "faiss", size, "L2") for name in results}
        for label, size in [("batches of 1,000", 1000), ("one at a time", 1)]
    }


def plot(ratios, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for number, (label, values) in enumerate(ratios.items()):
        heights = np.array(list(values.values()))
        bars = axes.barh(np.arange(len(values)) + 0.4 * number - 0.2, heights - 1, 0.38, left=1, label=label)
        axes.bar_label(
            bars,
            [f"{value:.2g}x" if value < 10 else f"{value:.0f}x" for value in heights],
            padding=3,
            fontsize=8,
        )
    axes.set_yticks(range(len(values)), list(values))
    axes.set(
        xscale="log",
        xlim=(0.05, 700),
        xlabel="L2 with the same neighbours, times as fast as faiss IndexFlatL2 (left of the line: slower)",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sets", default=",".join(suite.NAMES))
    parser.add_argument(
        "--avx2", action="store_true", help="keep both sides to the instructions of a Haswell"
    )
    parser.add_argument("--faiss-only", action="store_true", help="leave out scikit-learn and cKDTree")
    parser.add_argument("--stores", action="store_true", help="also time sqlite-vec and LanceDB")
    parser.add_argument("--pgvector", metavar="BIN", help="the bin folder of a PostgreSQL that has pgvector")
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    if arguments.avx2 and not AVX2.items() <= os.environ.items():  # the libraries read these as they load
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | AVX2)
    # An OpenBLAS that does not know the processor falls back to a kernel four times slower.
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    print(
        f"faiss {faiss.__version__} on {faiss.omp_get_max_threads()} threads; BLAS kernels: {', '.join(kernels)}\n"
    )
    stores = {"sqlite-vec": peers.sqlite_vec, "LanceDB": peers.lance} if arguments.stores else {}
    with PostgresServer(arguments.pgvector) if arguments.pgvector else contextlib.nullcontext() as server:
        stores |= {"pgvector": partial(peers.pgvector, server=server)} if server else {}
        results = {name: measure(name, arguments, stores) for name in arguments.sets.split(",")}
    ratios = report(results, stores)
    if arguments.plot:
        plot(ratios, arguments.plot)


if __name__ == "__main__":
    main()
