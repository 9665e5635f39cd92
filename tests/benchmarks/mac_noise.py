"""Full wiring under noise: Q = 20, K = 200, 2,048 inputs, 10 frames of 20 with 30% of them replaced.

python tests/benchmarks/mac_noise.py
"""

import numpy as np
from sklearn.metrics import roc_auc_score

import minicolumn
from mac_study import accuracy, uncorrelated, with_noise

INPUTS = 2048


def main():
    print("stored  code units  frames after 3  AUC     familiarity: noisy  new")
    for count in (100, 1500, 2000):
        rng = np.random.default_rng(0)
        stored, new = (uncorrelated(rng, count, inputs=INPUTS) for _ in range(2))
        noisy = with_noise(rng, stored, INPUTS, 6)
        with minicolumn.connect(":memory:") as db:
            mac = db.create_mac(wiring="full", modules=20, units=200, inputs=INPUTS)
            codes = mac.learn(stored, overfill=True)
            known, unknown = mac.score(noisy), mac.score(new)
            frames = accuracy(mac.recall(noisy[:, :3]), stored[:, 3:].tolist())
        recovered = np.mean(np.array(known.codes) == codes)
        auc = roc_auc_score([1] * count + [0] * count, [*known.sequences, *unknown.sequences])
        means = f"{known.sequences.mean():18.2f}  {unknown.sequences.mean():.2f}"
        print(f"{count:6}  {recovered:10.1%}  {frames:14.1%}  {auc:.4f}  {means}")


if __name__ == "__main__":
    main()
