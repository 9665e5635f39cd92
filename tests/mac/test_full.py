"""Full wiring: noise anywhere, calibrated scores, and forks."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.mac_study import accuracy, uncorrelated, with_noise

INPUTS = 2048


@pytest.mark.parametrize("rule", ["random", "reuse"])
def test_the_weights_are_those_from_frames_and_codes(lite, ragged, rule):
    sequences = ragged(20, 300, sizes=(1, 15), lengths=(1, 6))
    mac = lite.create_mac(wiring="full", modules=7, units=33, inputs=300, rule=rule)
    codes = mac.learn(sequences)
    assert all([unit // 33 for unit in code] == list(range(7)) for each in codes for code in each)
    shown = [pair for both in zip(sequences, codes, strict=True) for pair in zip(*both, strict=True)]
    assert set(map(tuple, mac.edges("input").tolist())) == {(i, u) for f, c in shown for i in f for u in c}
    steps = [pair for each in codes for pair in pairwise(each)]
    horizontal = {(a, b) for code, after in steps for a in code for b in after if a // 33 != b // 33}
    assert set(map(tuple, mac.edges().tolist())) == horizontal


@pytest.mark.parametrize("count", [30, 1500])
def test_noisy_sequences_are_recognised_and_new_ones_are_not(lite, rng, count):
    stored, mac = uncorrelated(rng, count, inputs=INPUTS), lite.create_mac(wiring="full")
    codes, stored = mac.learn(stored)[:200], stored[:200]
    noisy, new = with_noise(rng, stored, INPUTS, 6), uncorrelated(rng, len(stored), inputs=INPUTS)
    known, unknown = mac.score(noisy), mac.score(new)
    assert np.mean(np.array(known.codes) == codes) >= 0.98
    assert roc_auc_score(np.repeat([1, 0], len(stored)), [*known.sequences, *unknown.sequences]) >= 0.99
    # Calibrated: the same figures at both loads.
    assert known.sequences.mean() == pytest.approx(0.7, abs=0.05)
    assert unknown.sequences.max() < 0.05
    assert mac.score(stored).lowest.min() == 1
    assert accuracy(mac.recall(noisy[:, :3]), stored[:, 3:].tolist()) >= 0.99
    assert not any(each or each.ended for each in mac.recall(new[:, :3]))


@pytest.mark.parametrize(("words", "capacity"), [(20, 330), (100, 750), (20_000, 2000)])
def test_the_room_left_allows_for_frames_that_recur(lite, rng, words, capacity):
    stored = uncorrelated(rng, words, 1, inputs=INPUTS)[:, 0][rng.integers(words, size=(2 * capacity, 10))]
    mac, held = lite.create_mac(wiring="full"), capacity // 2
    mac.learn(stored[:held])
    assert not mac.info()["nearly_full"]
    assert accuracy(mac.recall(stored[:50, :5]), stored[:50, 5:].tolist()) >= 0.97
    mac.learn(stored[held:], overfill=True)
    assert mac.info()["room"] == 0
    assert accuracy(mac.recall(stored[:50, :5]), stored[:50, 5:].tolist()) < 0.97


def test_recall_starts_anywhere_and_stops_at_the_end(lite, ragged):
    sequences, mac = ragged(100, INPUTS, lengths=(4, 9)), lite.create_mac(inputs=INPUTS)
    codes = mac.learn(sequences)
    recalled = mac.recall([sequence[2:3] for sequence in sequences])
    assert recalled == [sequence[3:] for sequence in sequences]
    assert all(each.ended for each in recalled)
    assert mac.replay([each[0] for each in codes]) == [each[1:] for each in codes]


def test_a_foreign_frame_is_flagged_and_the_thread_is_found_again(lite, rng):
    stored, mac = uncorrelated(rng, 200, inputs=INPUTS), lite.create_mac(wiring="full")
    mac.learn(stored)
    stored[:, 4] = uncorrelated(rng, 200, 1, inputs=INPUTS)[:, 0]
    by_step = np.mean(mac.score(stored).frames, axis=0)
    assert by_step[4] < 0.05
    assert by_step[[0, 1, 2, 3, 6, 7, 8, 9]].min() == 1


def test_familiar_frames_keep_their_codes_and_a_fork_is_not_blended(lite, rng):
    a, b, c, d, e = uncorrelated(rng, 1, 5, inputs=INPUTS)[0].tolist()
    mac = lite.create_mac(wiring="full")
    first, second, again, part = mac.learn([[a, b, c], [a, b, d, e], [a, b, c], [a, b[:12], e]])
    assert (again, second[:2]) == (first, first[:2])
    assert part[1] != first[1]
    assert mac.recall([[a], [a, b, d]]) == [[b, c], [e]]
