"""Paired wiring against a twin made of sets, and the capacity of both rules."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.mac_study import accuracy, lexicon, recall_accuracy, replay_accuracy, uncorrelated, with_noise

RULES = ["random", "reuse"]


def twin_edges(codes, units):
    steps = (pair for sequence in codes for pair in pairwise(sequence))
    return {(a, b) for code, following in steps for a in code for b in following if a // units != b // units}


def twin_step(targets, code, units, frame_size):
    inputs = Counter(target for source in code for target in targets.get(source, ()))
    threshold = max(min(len(code), frame_size) - 1 + max(len(code) - frame_size, 0) // 3, 1)
    winners = {}
    for unit in sorted(inputs, key=lambda unit: (-inputs[unit], unit)):
        if inputs[unit] >= threshold:
            winners.setdefault(unit // units, unit)
    return sorted(winners.values())


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("modules", "units"), [(30, 7), (32, 16), (27, 19)])
def test_the_weights_are_those_from_each_code_to_the_next(lite, ragged, rule, modules, units):
    sequences = ragged(30, modules, sizes=(1, 12), lengths=(1, 6))
    mac = lite.create_mac(modules=modules, units=units, rule=rule)
    codes = mac.learn(sequences, overfill=True)
    assert [[[unit // units for unit in code] for code in each] for each in codes] == sequences
    assert mac.edges().tolist() == sorted(map(list, twin_edges(codes, units)))


@pytest.mark.parametrize("count", [5, 40, 70])
def test_threshold_recall_equals_the_twin_even_when_overfull(lite, rng, count):
    mac = lite.create_mac(modules=40, units=9, rule="random")
    codes = mac.learn(uncorrelated(rng, count, 6, inputs=40, active=11), overfill=True)
    targets = {}
    for source, target in twin_edges(codes, 9):
        targets.setdefault(source, []).append(target)
    for (code, *_), replayed in zip(codes, mac.replay([c[0] for c in codes], 6), strict=True):
        assert replayed == [code := twin_step(targets, code, 9, 11) for _ in range(6)]


@pytest.mark.parametrize(("kind", "held", "lost"), [(lexicon, 2565, 2835), (uncorrelated, 2945, 3255)])
def test_the_papers_rule_has_the_papers_capacity(lite, rng, kind, held, lost):
    sequences, mac = kind(rng, lost), lite.create_mac(modules=100, units=40, rule="random")
    codes = list(mac.learn(sequences[:held]))
    assert replay_accuracy(mac, codes[::2]) >= 0.97
    codes += mac.learn(sequences[held:], overfill=True)
    assert replay_accuracy(mac, codes[::2]) < 0.97


@pytest.mark.parametrize(("units", "count"), [(8, 340), (16, 1400)])
def test_the_default_rule_holds_far_more(lite, rng, units, count):
    sequences = uncorrelated(rng, count)
    default, paper = (lite.create_mac(rule, units=units, rule=rule) for rule in ("reuse", "random"))
    assert replay_accuracy(default, default.learn(sequences)) >= 0.97
    assert replay_accuracy(paper, paper.learn(sequences[: count // 2], overfill=True)) < 0.97


def test_three_frames_prompt_8000_lexicon_sequences(lite, rng):
    sequences, mac = lexicon(rng, 8000), lite.create_mac()
    mac.learn(sequences)
    assert recall_accuracy(mac, sequences[::8]) >= 0.97


@pytest.mark.parametrize(("count", "length", "active"), [(60, 10, 70), (60, 100, 20), (300, 10, 4)])
def test_dense_long_and_sparse_sequences_stay_apart(lite, rng, count, length, active):
    sequences, mac = uncorrelated(rng, count, length, active=active), lite.create_mac()
    assert replay_accuracy(mac, mac.learn(sequences)) >= 0.999


def test_sequences_of_few_frames_stay_apart(lite, rng):
    mac = lite.create_mac()
    sequences = lexicon(rng, 1000, words=5)
    assert replay_accuracy(mac, mac.learn(sequences[:300])) == 1
    mac.learn(sequences[300:], overfill=True)
    assert mac.info()["nearly_full"]  # their few modules fill long before the mac does


@pytest.mark.parametrize("rule", RULES)
def test_ragged_sequences_are_recalled_to_their_ends(lite, ragged, rule):
    sequences, mac = ragged(150), lite.create_mac(rule=rule)
    mac.learn(sequences)
    recalled = mac.recall([sequence[:1] for sequence in sequences])
    assert recalled == [sequence[1:] for sequence in sequences]
    assert all(each.ended and each.familiarity == 1 for each in recalled)
    cut = mac.recall([sequence[:1] for sequence in sequences], steps=3)
    assert [(len(each), each.ended) for each in cut] == [(min(len(s) - 1, 3), len(s) <= 4) for s in sequences]


def test_an_end_is_an_end_in_a_nearly_full_mac(lite, rng):
    sequences, mac = uncorrelated(rng, 1300), lite.create_mac(units=16)
    codes = mac.learn(sequences)
    assert mac.replay([c[-1] for c in codes], 2) == [[[], []]] * 1300


def test_a_shared_beginning_continues_as_the_first_sequence_that_had_it(lite, rng):
    a, b, c, d, e, f = uncorrelated(rng, 1, 6)[0].tolist()
    mac = lite.create_mac()
    codes = mac.learn([[a, b, c, d], [a, b, e, f], [a, b, e, d, c], [a, b]])
    assert mac.recall([[a], [a, b, e], [a, b, e, d]]) == [[b, c, d], [f], [c]]
    assert mac.replay([each[0] for each in codes]) == [each[1:] for each in codes]


def test_the_default_rule_stores_a_repeat_once(lite, rng):
    sequences, mac = lexicon(rng, 200, words=10).tolist(), lite.create_mac()
    sequences.append(sequences[0][:2])
    codes, edges = mac.learn(sequences), mac.info()["edges"]
    assert mac.learn(sequences) == codes
    assert mac.info()["edges"] == edges


@pytest.mark.parametrize("count", [20, 1200])
def test_scores_mean_the_same_at_any_load(lite, rng, count):
    sequences, new = uncorrelated(rng, count), uncorrelated(rng, 50)
    mac = lite.create_mac(units=16)
    codes = mac.learn(sequences)
    assert mac.score(sequences[:20]).codes == codes[:20]
    assert mac.score(sequences[:20]).lowest.tolist() == [1] * 20
    assert mac.score(new).sequences.max() < 0.05
    assert [(each, each.ended) for each in mac.recall(new[:, :2])] == [([], False)] * 50


def test_noise_after_the_opening_is_scored_and_corrected(lite, rng):
    sequences, mac = uncorrelated(rng, 50), lite.create_mac()
    mac.learn(sequences)
    noisy = np.concatenate([sequences[:, :1], with_noise(rng, sequences[:, 1:4], 100, 4)], axis=1)
    assert np.allclose(mac.score(noisy).frames, [1, 0.75, 0.75, 0.75])
    assert accuracy(mac.recall(noisy), sequences[:, 4:].tolist()) == 1


@pytest.mark.parametrize(("rule", "capacity"), [("random", 525), ("reuse", 1600)])
def test_the_room_left_is_near_the_truth(lite, rng, rule, capacity):
    mac = lite.create_mac(units=16, rule=rule)
    for expected in (False, False, True):
        mac.learn(uncorrelated(rng, int(capacity * 0.29)))
        state = mac.info()
        assert state["rows"] + state["room"] == pytest.approx(capacity, rel=0.2)
        assert state["saturation"] == pytest.approx(len(mac.edges()) / (1600 * 1584), abs=1e-4)
        assert state["nearly_full"] == expected
