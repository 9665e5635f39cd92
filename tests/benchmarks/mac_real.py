"""Token macs with their defaults on real data and on simulated traces, beside n-gram models.

python tests/benchmarks/mac_real.py DATA_FOLDER
"""

import gzip
import math
import random
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import minicolumn

START, END = "<s>", "</s>"
SPLITS = range(3)


class NGrams:
    """Counts of what follows each context of up to n - 1 tokens."""

    def __init__(self, n, sequences):
        self.n, self.after = n, defaultdict(Counter)
        for sequence in sequences:
            for context, token in self.steps(sequence):
                for cut in range(n):
                    self.after[context[cut:]][token] += 1
        self.best = {context: counts.most_common(1)[0][0] for context, counts in self.after.items()}

    def steps(self, sequence):
        padded = (*[START] * (self.n - 1), *sequence, END)
        return [(padded[at : at + self.n - 1], padded[at + self.n - 1]) for at in range(len(sequence) + 1)]

    def complete(self, prompt, steps):
        """The commonest continuation, backing off to shorter contexts."""
        context, found = self.steps(prompt)[-1][0], []
        for _ in range(steps):
            token = next(self.best[context[cut:]] for cut in range(self.n) if context[cut:] in self.best)
            if token == END:
                break
            found.append(token)
            context = (*context[1:], token)
        return found

    def log_probabilities(self, sequence, smoothing=0.01):
        kinds, nothing = len(self.after[()]) + 1, Counter()
        seen = [(self.after.get(context, nothing), token) for context, token in self.steps(sequence)]
        return [
            math.log((counts[token] + smoothing) / (counts.total() + smoothing * kinds))
            for counts, token in seen
        ]


def halves(items, share, seed=0):
    items = random.Random(seed).sample(items, len(items))
    return items[: int(share * len(items))], items[int(share * len(items)) :]


def republic(db, folder):
    text = gzip.decompress((folder / "republic.txt.gz").read_bytes()).decode()
    sentences = [tuple(re.findall(r"[a-z']+", sentence)) for sentence in re.split(r"[.!?]", text.lower())]
    stored, held_out = halves([s for s in dict.fromkeys(sentences) if len(s) >= 8], 0.9)
    mac, start = db.create_mac("republic"), time.perf_counter()
    mac.learn(stored)
    print(f"Republic: {sum(map(len, stored)):,} words in {time.perf_counter() - start:.1f} s", mac.info())

    models = {"mac": mac.recall}
    for n in (3, 5, 8):
        model = NGrams(n, stored)
        models[f"{n}-gram"] = lambda prompts, steps, model=model: [model.complete(p, steps) for p in prompts]
    longest = max(map(len, stored))
    for words in (3, 5):
        prompts = [sentence[:words] for sentence in stored]
        print(f"whole sentences from {words} words (at most {len(set(prompts)) / len(stored):.1%}):", end="")
        for name, complete in models.items():
            pairs = zip(complete(prompts, longest), stored, strict=True)
            print(f"  {name} {np.mean([tuple(rest) == s[words:] for rest, s in pairs]):.1%}", end="")
        print()
    cases = [(sentence[:at], sentence[at]) for sentence in held_out for at in range(1, len(sentence))]
    print("next word of held-out sentences:", end="")
    for name, complete in models.items():
        pairs = zip(complete([prompt for prompt, _ in cases], 1), cases, strict=True)
        print(f"  {name} {np.mean([guess == [word] for guess, (_, word) in pairs]):.1%}", end="")
    print()


def anomalies(db, name, splits):
    """Print means over splits, each of which is the stored, the held-out normal and the abnormal sequences."""
    aucs, flagged = defaultdict(list), []
    for stored, held_out, abnormal in splits:
        mac = db.create_mac(name)
        mac.learn(stored)
        tested, is_normal = held_out + abnormal, [True] * len(held_out) + [False] * len(abnormal)
        scores = mac.score(tested)
        results = {"mac": (scores.sequences, scores.lowest)}
        for n in (2, 3, 5):
            steps = list(map(NGrams(n, stored).log_probabilities, tested))
            results[f"{n}-gram"] = (list(map(np.mean, steps)), list(map(min, steps)))
        for model, both in results.items():
            aucs[model].append([roc_auc_score(is_normal, values) for values in both])
        flagged.append([np.mean(part < 0.5) for part in np.split(scores.lowest, [len(held_out)])])
        db.drop(name)
    print(f"{name}: {len(stored)} stored, {len(held_out)} held out, {len(abnormal)} abnormal")
    for model, values in aucs.items():
        print("  {:7} AUC by mean {:.3f}, by lowest {:.3f}".format(model, *np.mean(values, axis=0)))
    print(
        "  lowest < 0.5 flags {:.1%} of held-out normal and {:.1%} of abnormal".format(
            *np.mean(flagged, axis=0)
        )
    )


def hdfs(db, folder):
    def distinct(name):
        with gzip.open(folder / name, "rt") as lines:
            return list(dict.fromkeys(tuple(line.partition(",")[2].split()) for line in lines))

    normal = distinct("hdfs_normal.txt.gz")
    abnormal = sorted(set(distinct("hdfs_abnormal.txt.gz")) - set(normal))
    anomalies(db, "HDFS", [(*halves(normal, 0.8, seed), abnormal) for seed in SPLITS])


def zipf(count, power):
    shares = np.arange(1.0, count + 1) ** -power
    return shares / shares.sum()


def simulated_traces(seed):
    """A trace runs 20 to 149 of a program's routines. An abnormal one takes 3% of them from another program."""
    rng = np.random.default_rng(seed)
    own, foreign = (
        [rng.choice(60, rng.integers(3, 12), p=zipf(60, 1)).tolist() for _ in range(150)] for _ in range(2)
    )

    def trace(foreign_share):
        routines = rng.choice(150, rng.integers(20, 150), p=zipf(150, 1.5))
        return [call for at in routines for call in (foreign if rng.random() < foreign_share else own)[at]]

    return [[trace(share) for _ in range(count)] for count, share in [(400, 0), (200, 0), (200, 0.03)]]


if __name__ == "__main__":
    with minicolumn.connect(":memory:") as database:
        for study in (republic, hdfs):
            study(database, Path(sys.argv[1]) / "sequences")
        anomalies(database, "Long traces", map(simulated_traces, SPLITS))
