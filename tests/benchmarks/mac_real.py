"""Token macs with their defaults on real data, beside n-gram models.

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


def halves(items, share):
    items = random.Random(0).sample(items, len(items))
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


def hdfs(db, folder):
    def distinct(name):
        with gzip.open(folder / name, "rt") as lines:
            return list(dict.fromkeys(tuple(line.partition(",")[2].split()) for line in lines))

    normal = distinct("hdfs_normal.txt.gz")
    abnormal = sorted(set(distinct("hdfs_abnormal.txt.gz")) - set(normal))
    stored, held_out = halves(normal, 0.8)
    print(f"HDFS: {len(stored)} stored, {len(held_out)} held out, {len(abnormal)} abnormal")
    mac = db.create_mac("hdfs")
    mac.learn(stored)
    tested, is_normal = held_out + abnormal, [True] * len(held_out) + [False] * len(abnormal)
    scores = mac.score(tested)
    results = {"mac": (scores.sequences, scores.lowest)}
    for n in (2, 3, 5):
        steps = list(map(NGrams(n, stored).log_probabilities, tested))
        results[f"{n}-gram"] = (list(map(np.mean, steps)), list(map(min, steps)))
    for name, (means, lowest) in results.items():
        by_mean, by_lowest = (roc_auc_score(is_normal, values) for values in (means, lowest))
        print(f"  {name:7} AUC by mean {by_mean:.3f}, by lowest {by_lowest:.3f}")
    normal_flagged, caught = (np.mean(part < 0.5) for part in np.split(scores.lowest, [len(held_out)]))
    print(
        f"  lowest < 0.5 flags {caught:.1%} of abnormal and {normal_flagged:.1%} of held-out normal sequences"
    )


if __name__ == "__main__":
    with minicolumn.connect(":memory:") as database:
        for study in (republic, hdfs):
            study(database, Path(sys.argv[1]) / "sequences")
