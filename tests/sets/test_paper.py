"""The paper's experiments at a few points, on one seed. The benchmark draws the whole curves."""

from benchmarks.paper_experiments import experiment_1, experiment_2, experiment_3


def test_accuracy_rises_and_falls_with_density():
    _, (low, middle, high), exact, _ = experiment_1(0, [1, 15, 80])
    assert low < 90 < middle
    assert high < 50
    assert max(exact) < 25


def test_sets_need_inhibition():
    inhibited, free = experiment_2(0, [2, 7])
    assert inhibited[1] >= 97
    assert free[1] < free[0] < 60


def test_vectors_bear_much_noise():
    (half, _), (full, _) = experiment_3(0, [6, 28, 152, 205])
    assert min(half) >= 99
    assert min(full[1:3]) >= 97
