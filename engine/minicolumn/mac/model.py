"""A mac in memory: its weights and counts, and what each wiring must offer."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sized
from numbers import Integral
from typing import Self

import numpy as np

from minicolumn.errors import ArgumentError
from minicolumn.mac.capacity import Witness
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.kernels.weights import VECTOR_BYTES, Net, Offsets, Sequences, Units, Words
from minicolumn.mac.record import Tally
from minicolumn.mac.results import Familiarity, Recalled
from minicolumn.mac.sequences import Frames, Given, part_of
from minicolumn.mac.settings import MOST_STEPS, Settings
from minicolumn.mac.vocabulary import Vocabulary
from minicolumn.native.simd import aligned

_FIRST_STAGE = 16_384  # frames or tokens
_BLOCK_ROWS = 1024


class Model(ABC):
    """A mac in memory. There is a subclass for each wiring."""

    NEARLY_FULL = 0.8  # of the capacity

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.count = 0  # sequences learned
        self.longest = 0
        self.frame_sizes: Counter[int] = Counter()
        self.vocabulary = Vocabulary()
        self.witnesses: list[Witness] = []  # copies share the list, so `sampled` gives a new one
        words = _row_bytes(settings) // 8
        units, own = np.arange(settings.total), _zeros(settings.modules + 1, words)
        np.bitwise_or.at(
            own, (units // settings.units, units >> 6), np.uint64(1) << (units & 63).astype(np.uint64)
        )
        self.net = Net(
            weights=_zeros(settings.sources, words),
            own=own,
            modules=settings.modules,
            units=settings.units,
            seed=settings.seed,
            random=settings.rule == "random",
            sizes=np.zeros(2, np.int64),
            stop=np.zeros(1, np.int64),
        )

    def tally(self) -> Tally:
        """Give the counts to store."""
        return Tally(self.count, self.longest, sorted(self.frame_sizes.items()))

    def restore(self, tally: Tally) -> None:
        """Take up stored counts, once the weights are in place."""
        self.count, self.longest = tally.count, tally.longest
        self.frame_sizes = Counter(dict(tally.frame_sizes))
        self.net.sizes[:] = min(self.frame_sizes, default=0), max(self.frame_sizes, default=0)

    def fork(self) -> Self:
        """Give a copy to learn on, so that readers and a failed commit never see half-learned weights."""
        other, weights = copy.copy(self), aligned(self.net.weights.shape, np.uint64)
        for rows in row_blocks(weights):
            weights[rows] = self.net.weights[rows]
        other.net = self.net._replace(weights=weights, sizes=self.net.sizes.copy())
        other.frame_sizes, other.vocabulary = self.frame_sizes.copy(), self.vocabulary.copy()
        return other

    def learn(self, given: Given, when_full: Callable[[float], None] | None = None) -> CodeLists:
        """Learn in stages that double, so that a caller can give up early on far too many sequences.

        Where the weights look overfull after a stage, `when_full` is told what share of the work is done.
        """
        sequences, winners, first = self._prepare(given), [], 0
        starts = sequences.starts
        while first < len(starts) - 1:
            if first and when_full and self._estimated_load() > 1:
                when_full(starts[first] / starts[-1])
            end = min(int(np.searchsorted(starts, 2 * starts[first] + _FIRST_STAGE)), len(starts) - 1)
            stage = part_of(sequences, first, end)
            winners.append(self._learn(stage))
            self.count += end - first
            self.longest = max(self.longest, int(np.diff(stage.starts).max()))
            if isinstance(given, Frames):
                counts = np.bincount(np.diff(stage.frames))
                self.frame_sizes.update({int(size): int(counts[size]) for size in np.flatnonzero(counts)})
            first = end
        return self._code_lists(sequences, np.concatenate(winners))

    def steps(self, asked: int | None) -> int:
        """Check a number of steps. The default suffices for any stored sequence; an overfull mac may never end."""
        if asked is None:
            return self.longest
        if not isinstance(asked, Integral) or not 0 <= asked <= MOST_STEPS:
            raise ArgumentError(f"steps must be a whole number from 0 to {MOST_STEPS:,}, not {asked!r}.")
        return int(asked)

    def load(self) -> float:
        """Give the share of the capacity that is used. It passes 1 where recall has begun to fail."""
        return self._estimated_load()

    def out_degrees(self) -> Offsets:
        """Count the weights that are set from each source."""
        weights = self.net.weights
        return np.concatenate(
            [np.bitwise_count(weights[rows]).sum(axis=1, dtype=np.int64) for rows in row_blocks(weights)]
        )

    def sizes(self) -> dict[str, int]:
        """Give the counts that `info` shows, and that loading verifies."""
        return {"edges": int(self.out_degrees().sum()), "tokens": len(self.vocabulary.tokens)}

    def summary(self, load: float) -> dict[str, float | None]:
        """Give all that `info` shows of a mac that uses this share of its capacity."""
        total, sizes = self.settings.total, self.sizes()
        possible = total * (len(self.net.weights) - self.settings.units)
        return {
            "rows": self.count,
            **sizes,
            "saturation": round(sizes["edges"] / possible, 4),
            "room": max(int(self.count / load) - self.count, 0) if load else None,
            "nearly_full": bool(load >= self.NEARLY_FULL),
        }

    @abstractmethod
    def _prepare(self, given: Given) -> Sequences:
        """Check sequences that are to be learned, and give them as the kernels take them."""

    @abstractmethod
    def _learn(self, sequences: Sequences) -> Units:
        """Set the weights, and give what `_code_lists` needs to tell the codes."""

    @abstractmethod
    def _code_lists(self, sequences: Sequences, learned: Units) -> CodeLists:
        """Give the codes of sequences, from what `_learn` gave for them."""

    @abstractmethod
    def _estimated_load(self) -> float:
        """Estimate from the weights what share of the capacity is used."""

    @abstractmethod
    def replay(self, codes: Sequences, steps: int) -> Sequences:
        """Give up to `steps` codes after each code."""

    @abstractmethod
    def recall(self, given: Given, steps: int) -> list[Recalled]:
        """Give up to `steps` frames or tokens after each prompt."""

    @abstractmethod
    def score(self, given: Given) -> Familiarity:
        """Rate how familiar each frame or token is."""


def row_blocks(rows: Sized) -> Iterator[slice]:
    """Cut the rows of the weights into blocks. Work on one needs little memory, and does not hold up Ctrl-C."""
    return (slice(first, first + _BLOCK_ROWS) for first in range(0, len(rows), _BLOCK_ROWS))


def weight_bytes(settings: Settings) -> int:
    """Give the memory that the weights of a mac with these settings take."""
    return settings.sources * _row_bytes(settings)


def _row_bytes(settings: Settings) -> int:
    return -(-settings.total // (8 * VECTOR_BYTES)) * VECTOR_BYTES


def _zeros(rows: int, words: int) -> Words:
    """Give an empty matrix whose rows start on cache lines."""
    matrix = aligned((rows, words), np.uint64)
    for block in row_blocks(matrix):
        matrix[block] = 0
    return matrix
