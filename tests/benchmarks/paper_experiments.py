"""Experiments 1 to 3 of Mikhailov and Karavay's paper through the engine, and its Figures 3 to 5.

python tests/benchmarks/paper_experiments.py [FOLDER for the pictures, by default docs/images]

docs/paper.md says how the paper's description is read.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

import minicolumn

COLUMNS, PATTERNS, SEEDS = 256, 1280, range(5)
PERCENTS = np.arange(1, 101)
SET_RADII = np.union1d(np.arange(13), np.arange(1, 33) * COLUMNS // 100)
VECTOR_RADII = np.arange(COLUMNS)


def distorted(rng, values, noise):
    return np.clip(np.round(values * (1 + rng.uniform(-noise, noise, values.shape))), 0, COLUMNS - 1)


def random_sets(rng, size):
    """The stored sets and their noisy copies. Lengths are normal, with three deviations to the interval's ends."""
    half = 0.05 * COLUMNS
    lengths = np.clip(rng.normal(size, half / 3, PATTERNS), size - half, size + half)
    lengths = np.clip(np.round(lengths), 1, COLUMNS).astype(int)
    shuffled = rng.permuted(np.tile(np.arange(COLUMNS), (PATTERNS, 1)), axis=1)
    values, starts = shuffled[np.arange(COLUMNS) < lengths[:, None]], np.append(0, np.cumsum(lengths))
    return [pa.LargeListArray.from_arrays(starts, items) for items in (values, distorted(rng, values, 0.05))]


def accuracy(index, queries, **matching):
    return 100 * np.mean(index.query(queries, 1, **matching).ids[:, 0] == np.arange(PATTERNS))


def experiment_1(seed, percents=PERCENTS):
    """For each pattern size: the density, the accuracy at r = 7 with inhibition, and at r = 0 without."""
    rng, results = np.random.default_rng(seed), []
    with minicolumn.connect(":memory:") as db:
        for percent in percents:
            stored, queries = random_sets(rng, percent * COLUMNS / 100)
            index = db.create_sets()
            index.add(stored)
            wide, exact = accuracy(index, queries, within=7), accuracy(index, queries, inhibition=False)
            results.append([index.info()["D"], wide, exact, accuracy(index, queries)])
            db.drop(index.name)
    return np.transpose(results)


def experiment_2(seed, radii=SET_RADII):
    """For each radius, the accuracy with inhibition and without."""
    stored, queries = random_sets(np.random.default_rng(seed), 64)
    with minicolumn.connect(":memory:") as db:
        index = db.create_sets()
        index.add(stored)
        return np.array(
            [[accuracy(index, queries, within=r, inhibition=on) for r in radii] for on in (True, False)]
        )


def experiment_3(seed, radii=VECTOR_RADII):
    """For 50% and 100% noise and each radius: the accuracy, and the same where a tie in votes counts as wrong."""
    rng, results = np.random.default_rng(seed), []
    stored = rng.integers(0, COLUMNS, (PATTERNS, 128))
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors()
        index.add(stored)
        for noise in (0.5, 1):
            queries = distorted(rng, stored, noise)
            for radius in radii:
                hits = index.query(queries, 2, within=int(radius))
                right = hits.ids[:, 0] == np.arange(PATTERNS)
                results.append([right.mean(), (right & (hits.votes[:, 0] > hits.votes[:, 1])).mean()])
    return 100 * np.reshape(results, (2, len(radii), 2)).transpose(0, 2, 1)


def draw(path, title, xlabel, curves, marks=()):
    """`curves` has (label, x, y, style), and `marks` the paper's own figures as (x, y, colour)."""
    figure = Figure(figsize=(7.5, 4.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for label, x, y, style in curves:
        axes.plot(x, y, style, label=label)
    for number, (x, y, colour) in enumerate(marks):
        axes.plot(
            x, y, "D", color=colour, markeredgecolor="black", label=None if number else "stated in the paper"
        )
    axes.set(title=title, xlabel=xlabel, ylabel="Patterns recognised, %", ylim=(-2, 104))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(path)


def span(radii, is_good):
    """The first and last good radius, and whether all between are good."""
    good = radii[is_good]
    return f"r = {good[0]} to {good[-1]}{' with gaps' if (np.diff(good) > 1).any() else ''}"


def main(folder):
    density, wide, exact, inhibited = np.mean([experiment_1(seed) for seed in SEEDS], axis=0)
    print(
        "Experiment 1: size in %, density, accuracy at r = 7, at r = 0 without inhibition, at r = 0 with it"
    )
    for n in [0, 1, 2, 4, 7, 9, 14, 19, 24, 29, 39, 49, 59, 79, 99]:
        print(f"{PERCENTS[n]:5} {density[n]:7.0f} {wide[n]:6.1f} {exact[n]:6.1f} {inhibited[n]:6.1f}")
    for name, curve in (("r = 7", wide), ("r = 0", exact), ("r = 0 with inhibition", inhibited)):
        print(f"best at {name}: {curve.max():.1f}% at a density of {density[curve.argmax()]:.0f}")
    curves = [("r = 7, with inhibition", density, wide, "C0"), ("r = 0, without", density, exact, "C1")]
    draw(folder / "paper_figure_3.png", "Figure 3: sets at 5% noise", "Density D, patterns a column", curves)

    inhibited, free = np.mean([experiment_2(seed) for seed in SEEDS], axis=0)
    print("Experiment 2: radius, accuracy with inhibition, without")
    for row in zip(SET_RADII[:16], inhibited, free, strict=False):
        print("{:5} {:6.1f} {:6.1f}".format(*row))
    curves = [("with inhibition", SET_RADII, inhibited, "C0.-"), ("without", SET_RADII, free, "C1.-")]
    marks = [(7, 95, "C0"), (2, 54, "C1")]
    draw(
        folder / "paper_figure_4.png",
        "Figure 4: sets of 64 at 5% noise",
        "Radius r, of 256 values",
        curves,
        marks,
    )

    curves, marks = [], []
    results = np.mean([experiment_3(seed) for seed in SEEDS], axis=0)
    for (ranked, by_votes), noise, (low, high), colour in zip(
        results, (50, 100), ((6, 205), (28, 152)), ("C0", "C1"), strict=True
    ):
        print(f"Experiment 3 at {noise}% noise")
        for name, curve in (("as ranked", ranked), ("by votes alone", by_votes)):
            lowest = low + curve[low : high + 1].argmin()
            print(
                f"  {name}: lowest in r = {low} to {high} is {curve[lowest]:.2f}% at r = {lowest};", end=" "
            )
            print(f"99% or more for {span(VECTOR_RADII, curve >= 99)}")
        curves.append((f"{noise}% noise", VECTOR_RADII, ranked, colour))
        curves.append((f"{noise}% noise, a tie in votes is wrong", VECTOR_RADII, by_votes, f"{colour}:"))
        marks.append(([low, high], [100, 100], colour))
    draw(folder / "paper_figure_5.png", "Figure 5: vectors of 128", "Radius r, of 256 values", curves, marks)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2] / "docs/images")
