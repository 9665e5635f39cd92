"""A mac in memory: its weights and counts, and what each wiring must offer."""

import copy
import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError, InputError
from minicolumn.mac.kernels.weights import VECTOR_BYTES, Net, Offsets, Sequences, Words
from minicolumn.mac.record import Tally
from minicolumn.mac.sequences import Frames, Given, Vocabulary, nested, split
from minicolumn.mac.settings import MOST_STEPS, Settings
from minicolumn.native.simd import aligned

NEARLY_FULL = 0.8


class Recalled(list[Any]):
    """The frames or tokens after a prompt."""

    ended: bool = False  # the stored sequence ends here
    familiarity: float = 0.0  # of the prompt


@dataclass(frozen=True)
class Familiarity:
    """How well sequences are known, from 0 (no better than chance) to 1 (stored)."""

    _values: NDArray[np.float64] = field(repr=False)
    _codes: Sequences = field(repr=False)

    @cached_property
    def sequences(self) -> NDArray[np.float64]:
        """The mean over each sequence's frames."""
        return np.add.reduceat(self._values, self._codes.starts[:-1]) / np.diff(self._codes.starts)

    @cached_property
    def lowest(self) -> NDArray[np.float64]:
        """That of each sequence's least familiar frame."""
        return np.minimum.reduceat(self._values, self._codes.starts[:-1])

    @cached_property
    def frames(self) -> list[NDArray[np.float64]]:
        """Per sequence, per frame or token."""
        return split(self._values, self._codes.starts)

    @cached_property
    def codes(self) -> list[list[list[int]]]:
        """Per sequence, per frame: the units that it called up."""
        return nested(self._codes)


class Model(ABC):
    def __init__(self, settings: Settings, input_rows: int = 0) -> None:
        self.settings = settings
        self.count = 0  # sequences learned
        self.longest = 0
        self.frame_sizes: Counter[int] = Counter()
        self.vocabulary = Vocabulary()
        bits = -(-settings.total // (8 * VECTOR_BYTES)) * 8 * VECTOR_BYTES
        rows = settings.total + input_rows
        own = np.zeros((settings.modules + 1, bits), bool)
        own[np.arange(settings.total) // settings.units, np.arange(settings.total)] = True
        self.net = Net(
            weights=_lined_up(np.zeros((rows, bits // 64), np.uint64)),
            own=_lined_up(np.packbits(own, axis=1, bitorder="little").view(np.uint64)),
            scratch=_lined_up(np.zeros(bits // 64, np.uint64)),
            modules=settings.modules,
            units=settings.units,
            seed=settings.seed,
            random=settings.rule == "random",
            sizes=np.zeros(2, np.int64),
        )

    def tally(self) -> Tally:
        """Give what is stored beside the weights and the vocabulary."""
        return Tally(self.count, self.longest, sorted(self.frame_sizes.items()))

    def edge_count(self) -> int:
        return int(self._out_degrees().sum())

    def restore(self, tally: Tally) -> None:
        """Take up stored counts, once the weights are in place."""
        self.count, self.longest = tally.count, tally.longest
        self.frame_sizes = Counter(dict(tally.frame_sizes))
        self.net.sizes[:] = min(self.frame_sizes, default=0), max(self.frame_sizes, default=0)

    def fork(self) -> Self:
        """A copy to learn on, so that readers and a failed commit never see half-learned weights."""
        other, net = copy.copy(self), self.net
        other.net = net._replace(
            weights=_lined_up(net.weights), scratch=_lined_up(net.scratch), sizes=net.sizes.copy()
        )
        other.frame_sizes, other.vocabulary = self.frame_sizes.copy(), Vocabulary(self.vocabulary.tokens)
        return other

    def learn(self, given: Given) -> Sequences:
        codes = self._learn(given)
        self.count += len(given.starts) - 1
        self.longest = max(self.longest, int(np.diff(given.starts).max()))
        if isinstance(given, Frames):
            tally = np.bincount(np.diff(given.frames))
            self.frame_sizes.update({int(size): int(tally[size]) for size in np.flatnonzero(tally)})
        return codes

    def steps(self, asked: int | None) -> int:
        """Check a number of steps. The default suffices for any stored sequence; an overfull mac may never end."""
        if asked is None:
            return self.longest
        if not isinstance(asked, Integral) or not 0 <= asked <= MOST_STEPS:
            raise ArgumentError(f"steps must be a whole number from 0 to {MOST_STEPS:,}, not {asked!r}.")
        return int(asked)

    def summary(self) -> dict[str, Any]:
        total, units = self.settings.total, self.settings.units
        degrees = self._out_degrees()
        load = self._load(degrees)
        possible = total * (total - units) + total * (len(degrees) - total)
        return {
            "rows": self.count,
            "saturation": round(int(degrees.sum()) / possible, 4),
            "room": max(int(self.count / load) - self.count, 0) if load else None,
            "nearly_full": bool(load >= NEARLY_FULL),
        }

    def _out_degrees(self) -> Offsets:
        degrees: Offsets = np.bitwise_count(self.net.weights).sum(axis=1, dtype=np.int64)
        return degrees

    def _frames(self, given: Given, advice: str) -> Sequences:
        if not isinstance(given, Frames):
            raise InputError(
                f"This mac has {self.settings.wiring} wiring, so each sequence must be a list of frames, and each "
                "frame a list of input numbers. For tokens, create a mac without wiring, rule or inputs."
            )
        return given.checked(self.settings.inputs, advice)

    @abstractmethod
    def _learn(self, given: Given) -> Sequences:
        """Set the weights, and give the codes."""

    @abstractmethod
    def _load(self, out_degrees: Offsets) -> float:
        """An estimate of the share of the capacity that is used."""

    @abstractmethod
    def replay(self, codes: Sequences, steps: int) -> Sequences:
        """Up to `steps` codes after each code."""

    @abstractmethod
    def recall(self, given: Given, steps: int) -> list[Recalled]: ...

    @abstractmethod
    def score(self, given: Given) -> Familiarity: ...


def _lined_up(words: Words) -> Words:
    """A copy whose rows start on cache lines."""
    copied = aligned(words.shape, np.uint64)
    copied[...] = words
    return copied


def exposure(density: Any) -> Any:
    """How often each weight was drawn, on average, if this share is set. Random learning raises it evenly."""
    return -np.log1p(-np.minimum(density, 0.999_999))


def load_until(exposures: Any, sources: int, chance: float, growth: float = 1.0) -> float:
    """What is learned, as a share of what can be before all `sources` weights to a target are set by `chance`.

    There is an exposure for each group of targets, and it rises as the sequences held to the power `growth`.
    """
    low, high = 1e-9, 1e3
    for _ in range(20):
        load = math.sqrt(low * high)
        densities = -np.expm1(-exposures / load**growth)
        low, high = (load, high) if np.mean(densities**sources) > chance else (low, load)
    return high


def completions(items: list[list[Any]], steps: int, found: Any, familiarity: Familiarity) -> list[Recalled]:
    """Cut what was recalled to `steps`. Whatever was found and ran no further has ended."""
    results = [Recalled(after[:steps]) for after in items]
    for result, after, known, value in zip(
        results, items, found, familiarity.sequences.tolist(), strict=True
    ):
        result.ended, result.familiarity = bool(known) and len(after) <= steps, value
    return results
