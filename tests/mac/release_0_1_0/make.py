"""Write macs.db.gz and answers.json.gz beside this file. Run it with release 0.1.0 installed."""

import gzip
import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np

import minicolumn

SETTINGS = {
    "tokens": {"units": 32},
    "reuse": {"modules": 30, "units": 12},
    "random": {"modules": 30, "units": 12, "rule": "random"},
    "full": {"wiring": "full", "modules": 12, "units": 40, "inputs": 200},
}


def answers(mac, asked):
    recalled = mac.recall([sequence[:2] for sequence in asked])
    scores = mac.score(asked)
    return {
        "recalled": [[list(each), each.ended, round(each.familiarity, 9)] for each in recalled],
        "scores": [values.round(9).tolist() for values in scores.frames],
        "codes": scores.codes,
        "edges": hashlib.sha256(mac.edges().tobytes() + mac.edges("input").tobytes()).hexdigest(),
    }


def sequences(name, rng):
    if name == "tokens":
        return [[f"w{word}" for word in row] for row in rng.integers(6, size=(24, 8))]
    return np.sort(rng.random((24, 5, 200 if name == "full" else 30)).argsort()[:, :, :10]).tolist()


def main():
    here, rng = Path(__file__).parent, np.random.default_rng(0)
    cases = {name: {"sequences": sequences(name, rng)} for name in SETTINGS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "macs.db"
        with minicolumn.connect(path) as db:
            for name, case in cases.items():
                db.create_mac(name, **SETTINGS[name]).learn(case["sequences"][:12])
                case["stored"] = answers(db[name], case["sequences"])
        (here / "macs.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        with minicolumn.connect(path) as db:
            for name, case in cases.items():
                db[name].learn(case["sequences"][12:18])
                case["after more"] = answers(db[name], case["sequences"])
    (here / "answers.json.gz").write_bytes(gzip.compress(json.dumps(cases).encode(), mtime=0))


if __name__ == "__main__":
    main()
