"""Redraw the capacity study's charts for both rules: sequences held at 97% accuracy, for K = 8 to 40.

python tests/benchmarks/mac_capacity.py [--chart docs/images/mac-capacity.png] [--seeds 3]
"""

import argparse
import math

import numpy as np
from matplotlib.figure import Figure

import minicolumn
from mac_study import lexicon, recall_accuracy, replay_accuracy, uncorrelated

MODULES, SIZES, TARGET = 100, (8, 16, 24, 32, 40), 0.97
KINDS = {"uncorrelated": uncorrelated, "lexicon": lexicon}
RULES = {"random": "the paper's rule", "reuse": "the default rule"}
SAMPLE = 1000  # evenly spaced sequences are tested, at most


def capacity(rule, kind, units, seed, by_frames=False):
    """Learn until accuracy falls below the target, and interpolate between the last two loads."""
    sequences = KINDS[kind](np.random.default_rng(seed), 10 * units**2)
    with minicolumn.connect(":memory:") as db:
        mac = db.create_mac(modules=MODULES, units=units, wiring="paired", rule=rule, seed=seed)
        codes, before, step = [], (0, 1.0), int(units**2 * (1.3 if rule == "random" else 4))
        while True:
            codes += mac.learn(sequences[len(codes) : len(codes) + step], overfill=True)
            held, every = len(codes), -(-len(codes) // SAMPLE)
            now = (
                recall_accuracy(mac, sequences[:held:every])
                if by_frames
                else replay_accuracy(mac, codes[::every])
            )
            if now < TARGET:
                return np.interp(TARGET, [now, before[1]], [held, before[0]])
            before, step = (held, now), max(mac.info()["room"] * 2 // 3, held // 40)


def weights(units):
    return MODULES * units * (MODULES - 1) * units


def draw(held, path):
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    by_units, by_weights, by_bits = figure.subplots(1, 3)
    units = np.array(SIZES)
    for (rule, kind), counts in held.items():
        style = {"color": f"C{list(RULES).index(rule)}", "linestyle": "--" if kind == "lexicon" else "-"}
        by_units.plot(MODULES * units, counts, marker="o", label=f"{RULES[rule]}, {kind}", **style)
        by_weights.plot(weights(units) / 1e6, counts, marker="o", **style)
        if kind == "uncorrelated":
            by_bits.plot(weights(units) / 1e6, bits_a_synapse(counts, units), marker="o", **style)
    by_units.set(xlabel="Units", ylabel="Sequences held at 97% accuracy")
    by_weights.set(xlabel="Weights (millions)", ylabel="Sequences held at 97% accuracy")
    by_bits.set(xlabel="Weights (millions)", ylabel="Bits a synapse, uncorrelated")
    by_units.legend(frameon=False)
    for axes in figure.axes:
        axes.set_ylim(bottom=0, top=axes.get_ylim()[1] * 1.05)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def bits_a_synapse(counts, units):
    """Only the nine recalled frames of a sequence count, each a choice of 20 from 100 inputs."""
    return counts * 9 * math.log2(math.comb(100, 20)) / weights(units)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", default="mac-capacity.png")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    def mean(*case, **more):
        return np.mean([capacity(*case, seed, **more) for seed in range(arguments.seeds)])

    held = {}
    print(f"{'K':24}", *(f"{units:7}" for units in SIZES))
    for kind in KINDS:
        for rule in RULES:
            held[rule, kind] = np.array([mean(rule, kind, units) for units in SIZES])
            print(f"{kind:13} {rule:10}", *(f"{count:7,.0f}" for count in held[rule, kind]), flush=True)
        print(f"{kind:13} {'ratio':10}", *(f"{x:7.2f}" for x in held["reuse", kind] / held["random", kind]))
    for rule in RULES:
        bits = bits_a_synapse(held[rule, "uncorrelated"], np.array(SIZES))
        print(f"bits a synapse, {rule:8}", *(f"{x:7.3f}" for x in bits))
    print(
        f"lexicon, reuse, K = 40, prompted by three frames: {mean('reuse', 'lexicon', 40, by_frames=True):,.0f}"
    )
    draw(held, arguments.chart)


if __name__ == "__main__":
    main()
