"""The sequences and the accuracy measure of the capacity study, for benchmarks and tests."""

from itertools import zip_longest

import numpy as np


def uncorrelated(rng, count, length=10, inputs=100, active=20):
    """An array of (sequence, frame, active input), each frame drawn at random."""
    draws = rng.random((count, length, inputs), np.float32)
    return np.sort(draws.argpartition(active - 1)[..., :active])


def lexicon(rng, count, length=10, words=100):
    """Sequences drawn with replacement from a lexicon of random frames."""
    return uncorrelated(rng, words, 1)[:, 0][rng.integers(words, size=(count, length))]


def with_noise(rng, sequences, inputs, replaced):
    """The sequences with some inputs of every frame replaced by inputs that were off."""
    noisy = sequences.copy()
    for frame in noisy.reshape(-1, noisy.shape[-1]):
        off = np.setdiff1d(rng.choice(inputs, len(frame) + replaced, replace=False), frame)
        frame[rng.choice(len(frame), replaced, replace=False)] = rng.permutation(off)[:replaced]
    return noisy


def accuracy(recalled, stored):
    """(should fire - missed) / (should fire + extra), over all steps of all sequences."""
    right = either = 0
    for got, wanted in zip(recalled, stored, strict=True):
        for fired, should in zip_longest(got, wanted, fillvalue=()):
            right += len(set(fired) & set(should))
            either += len(set(fired) | set(should))
    return right / either


def replay_accuracy(mac, codes):
    """Prompted by each sequence's first code, as in the study."""
    return accuracy(mac.replay([c[0] for c in codes], len(codes[0]) - 1), [c[1:] for c in codes])


def recall_accuracy(mac, sequences, prompt=3):
    """Prompted by each sequence's first frames, and measured on the frames that come back."""
    steps = sequences.shape[1] - prompt
    return accuracy(mac.recall(sequences[:, :prompt], steps), sequences[:, prompt:].tolist())
