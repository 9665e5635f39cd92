"""A mac stops before it spoils what it holds, and keeps to the memory budget."""

import json
import tracemalloc

import numpy as np
import pytest

import minicolumn
from benchmarks.mac_study import accuracy, lexicon, uncorrelated
from minicolumn.mac import sink
from minicolumn.mac.kernels import context

# Each has more than its mac holds.
WORKLOADS = {
    "reuse": ({"units": 8}, lambda rng: uncorrelated(rng, 600)),
    "random": ({"units": 8, "rule": "random"}, lambda rng: uncorrelated(rng, 300)),
    "few frames": ({"units": 16}, lambda rng: lexicon(rng, 600, words=5)),
    "long": ({"units": 8}, lambda rng: uncorrelated(rng, 60, 100)),
    "full": ({"wiring": "full", "units": 30}, lambda rng: uncorrelated(rng, 500, inputs=2048)),
    "tokens": ({"units": 64}, lambda rng: rng.integers(500, size=(1500, 12))),
}


def held_share(mac, sequences, codes):
    """How much of the stored sequences comes back."""
    if mac.info()["wiring"] == "paired":
        return accuracy(mac.replay([each[0] for each in codes]), [each[1:] for each in codes])
    recalled, rests = mac.recall(sequences[:, :4]), sequences[:, 4:].tolist()
    if sequences.ndim == 3:
        return accuracy(recalled, rests)
    return np.mean([got == rest for got, rest in zip(recalled, rests, strict=True)])


def advice(error):
    return {option.name: option.value for option in error.options if option.name != "overfill"}


@pytest.mark.parametrize("name", WORKLOADS)
def test_learning_stops_shortly_before_recall_fails(lite, rng, name):
    settings, make = WORKLOADS[name]
    sequences, mac, codes = make(rng), lite.create_mac(**settings), []
    with pytest.raises(minicolumn.LimitError, match="overfill=True") as refused:
        for part in np.array_split(sequences, 20):
            before = mac.info(), mac.edges().tobytes()
            codes += mac.learn(part)
    held = len(codes)
    assert (mac.info(), mac.edges().tobytes()) == before
    assert held_share(mac, sequences[:held], codes) >= 0.97

    codes += mac.learn(sequences[held : 2 * held], overfill=True)
    assert held_share(mac, sequences[: 2 * held], codes) < 0.97
    assert (mac.info()["room"], mac.info()["nearly_full"]) == (0, True)
    with pytest.raises(minicolumn.LimitError):
        mac.learn(sequences[-1:])

    larger, wanted = (
        lite.create_mac("larger", **settings | advice(refused.value)),
        sequences[: held + len(part)],
    )
    assert held_share(larger, wanted, larger.learn(wanted)) >= 0.97


def test_one_sequence_at_a_time_is_stopped_too(url, rng):
    sequences, codes = uncorrelated(rng, 80, inputs=30, active=10), []
    with minicolumn.connect(url) as db:
        db.create_mac("m", modules=30, units=8, rule="random")
    with pytest.raises(minicolumn.LimitError, match="still holds"):
        for sequence in sequences:
            with minicolumn.connect(url) as db:
                codes += db["m"].learn([sequence])
    with minicolumn.connect(url) as db:
        assert len(db["m"]) == len(codes) > 10
        assert held_share(db["m"], sequences, codes) >= 0.9


def test_small_frames_are_sent_to_full_wiring(lite, ragged):
    sequences = ragged(60, sizes=(1, 12))
    with pytest.raises(minicolumn.LimitError, match="fewer than 6 inputs") as refused:
        lite.create_mac().learn(sequences)
    mac = lite.create_mac("advised", **advice(refused.value))
    codes = mac.learn(sequences)
    assert accuracy(mac.replay([each[0] for each in codes]), [each[1:] for each in codes]) >= 0.97


def test_an_ingest_that_was_stopped_goes_on_with_overfill(db, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "CHUNK_SEQUENCES", 50)
    sequences, path = uncorrelated(rng, 300), tmp_path / "frames.jsonl"
    path.write_text("".join(f"{json.dumps(sequence)}\n" for sequence in sequences.tolist()))
    mac, whole = (db.create_mac(name, units=8, rule="random") for name in ("parts", "whole"))
    with pytest.raises(minicolumn.LimitError, match="no room"):
        mac.ingest(path)
    assert len(mac) < 130
    mac.ingest(path, overfill=True)
    whole.learn(sequences, overfill=True)
    assert mac.edges().tobytes() == whole.edges().tobytes()


def test_far_too_much_is_refused_early(lite, rng, monkeypatch):
    learn, learned = context.learn, []
    monkeypatch.setattr(
        context, "learn", lambda *given: learned.append(len(given[1].values)) or learn(*given)
    )
    with pytest.raises(minicolumn.LimitError, match="Nothing was stored"):
        lite.create_mac(units=64).learn(rng.integers(500, size=(100_000, 10)))
    assert sum(learned) < 50_000


def test_learning_takes_a_few_bytes_a_token_beside_the_weights(lite, rng):
    mac, sequences = lite.create_mac(units=512), rng.integers(1000, size=(10_000, 30)).tolist()
    lite.create_mac("compiled", units=8).learn([[1, 2]])
    tracemalloc.start()
    try:
        codes = mac.learn(sequences)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**23 + 40 * 300_000
    assert (len(codes), len(codes[-1]), len(codes[-1][0])) == (10_000, 30, 16)


def test_weights_that_exceed_the_budget_are_refused_with_the_budget_that_they_need(tmp_path):
    with minicolumn.connect(tmp_path / "m.db", memory="1MB") as db:
        db.create_mac("default").learn([["a", "b"]])
        with pytest.raises(minicolumn.LimitError, match="269 MB of memory to learn") as refused:
            db.create_mac("large", units=2048).learn([["a", "b"]])
    with minicolumn.connect(tmp_path / "m.db", **advice(refused.value)) as db:
        db["large"].learn([["a", "b"]])
        assert db["large"].recall([["a"]]) == [["b"]]
