import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def ragged(rng):
    """Makes sequences that differ in length, of frames that differ in size."""

    def make(count, inputs=100, sizes=(8, 25), lengths=(2, 12)):
        def frame():
            return sorted(rng.choice(inputs, rng.integers(*sizes), replace=False).tolist())

        return [[frame() for _ in range(rng.integers(*lengths))] for _ in range(count)]

    return make


@pytest.fixture
def sentences(rng):
    """Makes token sequences whose words follow Zipf's law."""

    def make(count, words):
        shares = 1 / np.arange(1, words + 1)
        drawn = rng.choice(words, (count, 20), p=shares / shares.sum())
        return [[f"w{word}" for word in row[: rng.integers(5, 21)]] for row in drawn]

    return make
