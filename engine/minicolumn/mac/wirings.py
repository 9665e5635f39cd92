"""The three wirings, each a thin driver of its kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError, InputError
from minicolumn.kernels import mac_context, mac_full, mac_paired, mac_replay
from minicolumn.kernels.mac_reuse import SMALLEST_TAGGED, Degrees
from minicolumn.kernels.mac_weights import Offsets, Sequences, summed
from minicolumn.mac.model import Familiarity, Model, Recalled, completions, crowding, exposure
from minicolumn.mac.sequences import Given, Tokens, from_rows, nested, offsets, split, without_gaps
from minicolumn.mac.settings import Settings


class Paired(Model):
    _ADVICE = "For more, create a mac with more modules, or with full wiring and that many inputs."
    _DENSEST = 0.8  # however large the frames, reuse fails where more weights than this are set
    _FITS = 0.5  # a prompt whose last frame is less familiar than this has left the stored sequence

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.degrees = Degrees(np.zeros(settings.total, np.int64), np.zeros(settings.total, np.int64))

    def restore(self, counts: dict[str, Any]) -> None:
        super().restore(counts)
        total = self.settings.total
        incoming = summed(self.net.weights, np.arange(total, dtype=np.int32))[:total]
        self.degrees = Degrees(incoming.astype(np.int64), self._out_degrees())

    def _learn(self, given: Given) -> Sequences:
        frames = self._frames(given, self._ADVICE)
        return frames._replace(values=mac_paired.learn(self.net, self.degrees, frames, self.count))

    def _load(self, out_degrees: Offsets) -> float:
        total, modules = self.settings.total, self.settings.modules
        if not out_degrees.any():
            return 0.0
        # Small frames fail first: take the size that one frame in a hundred is below.
        sizes, counts = np.array(sorted(self.frame_sizes.items())).T
        size = int(sizes[np.searchsorted(counts.cumsum(), counts.sum() / 100)])
        # The stray units a step at which recall falls to 97%, and how exposure grows with the sequences held.
        if self.net.random:
            strays, sources, growth = 0.2 / size, max(size - 1, 1), 1.0
        else:
            strays, sources, growth = 3.0 if size >= SMALLEST_TAGGED else 0.03, size, 0.85
            strays = min(strays, total * self._DENSEST**size)
        by_module = exposure(out_degrees.reshape(modules, -1).mean(axis=1) / (total - self.settings.units))
        skew = crowding(by_module)
        # The load is the factor by which learning would have to shrink to give just that many strays.
        low, high = 1e-9, 1e3
        for _ in range(20):
            load = math.sqrt(low * high)
            densities = -np.expm1(-by_module * skew / load**growth)
            low, high = (load, high) if total * np.mean(densities**sources) > strays else (low, load)
        return high

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        return mac_replay.replay(self.net, self.degrees, codes, steps)

    def _recognise(self, given: Given) -> tuple[Familiarity, NDArray[np.int32]]:
        frames = self._frames(given, self._ADVICE)
        values = np.zeros(len(frames.frames) - 1)
        last = np.full((len(frames.starts) - 1, max(self.net.sizes[1], 1) * 2), -1, np.int32)
        winners = mac_paired.recognise(self.net, self.degrees, frames, values, last)
        last[values[frames.starts[1:] - 1] < self._FITS] = -1
        return Familiarity(values, without_gaps(frames._replace(values=winners))), last

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        familiarity, last = self._recognise(given)
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        frames = codes._replace(values=codes.values // self.settings.units)
        return completions(nested(frames), steps, last[:, 0] >= 0, familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(given)[0]


class Full(Model):
    _ADVICE = "For more, create a mac with more inputs."
    _PROBES = 16  # random sequences of three frames, whose G stands for chance
    _RECOGNISED = 0.15  # an input-driven code always exists; below this familiarity it is no stored one

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, input_rows=settings.inputs)
        self._chances: dict[int, tuple[float, float]] = {}

    def _learn(self, given: Given) -> Sequences:
        self._chances = {}
        return from_rows(mac_full.learn(self.net, self._frames(given, self._ADVICE)), given.starts)

    def _load(self, out_degrees: Offsets) -> float:
        total, modules, inputs = self.settings.total, self.settings.modules, self.settings.inputs
        within, upward = out_degrees[:total], out_degrees[total:]
        # Recall fails when a code calls up stray inputs, or a stray unit ties with a winner.
        loads = (
            exposure(upward.mean() / total * crowding(upward)) / exposure((0.3 / inputs) ** (1 / modules)),
            exposure(within.mean() / total) / exposure((0.1 / total) ** (1 / (modules - 1))),
        )
        return float(max(loads))

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        return mac_replay.replay(self.net, None, codes, steps)

    def _recognise(self, given: Given) -> tuple[Familiarity, NDArray[np.int32]]:
        frames = self._frames(given, self._ADVICE)
        raw = np.zeros(len(frames.frames) - 1)
        codes = mac_full.recognise(self.net, frames, raw)
        sizes, which = np.unique(np.diff(frames.frames), return_inverse=True)
        later = np.ones(len(raw), np.intp)
        later[frames.starts[:-1]] = 0
        chance = np.array([self._chance(size) for size in sizes.tolist()])[which, later]
        values = np.clip((raw - chance) / np.maximum(1 - chance, 1e-9), 0, 1)
        return Familiarity(values, from_rows(codes, frames.starts)), codes[frames.starts[1:] - 1]

    def _chance(self, size: int) -> tuple[float, float]:
        """G of random frames of this size, first in a sequence and later. It rises as the mac fills."""
        if size not in self._chances:
            use = np.bitwise_count(self.net.weights[self.settings.total :]).sum(axis=1) + 1.0
            # The earliest arrivals of exponential clocks: a draw without replacement, in proportion to use.
            clocks = np.random.default_rng(self.settings.seed).exponential(
                1 / use, (3 * self._PROBES, len(use))
            )
            probes = np.sort(clocks.argpartition(size - 1)[:, :size]).astype(np.int32)
            raw = np.zeros((self._PROBES, 3))
            mac_full.recognise(self.net, from_rows(probes, np.arange(self._PROBES + 1) * 3), raw.ravel())
            self._chances[size] = raw[:, 0].mean(), raw[:, 1:].mean()
        return self._chances[size]

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        familiarity, last = self._recognise(given)
        found = familiarity.sequences >= self._RECOGNISED
        last[~found] = -1
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        return completions(nested(mac_full.frames_of(self.net, codes)), steps, found, familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(given)[0]


class Context(Model):
    _FULL_DENSITY = 0.7

    def _tokens(self, given: Given) -> Tokens:
        if not isinstance(given, Tokens):
            raise InputError(
                "This mac holds sequences of tokens, not of frames. Use another index for frames."
            )
        return given

    def _numbers(self, given: Given) -> NDArray[np.int32]:
        return self.vocabulary.numbers(self._tokens(given).values, mac_context.UNKNOWN)

    def _learn(self, given: Given) -> Sequences:
        self.vocabulary.extend(self._tokens(given).values)
        return from_rows(mac_context.learn(self.net, self._numbers(given), given.starts), given.starts)

    def _load(self, out_degrees: Offsets) -> float:
        # The level of whole beginnings gains weights with every new token, and fills first.
        band = self.settings.modules // mac_context.WINNERS * self.settings.units
        level = np.arange((mac_context.WINNERS - mac_context.PER_LEVEL) * band, mac_context.WINNERS * band)
        edges = int(summed(self.net.weights, level.astype(np.int32))[level].sum())
        return float(exposure(edges / (len(level) * (len(level) - band))) / exposure(self._FULL_DENSITY))

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        raise ArgumentError("The codes of tokens follow from the tokens before them. Use recall, not replay.")

    def _recognise(self, numbers: NDArray[np.int32], starts: Offsets, *, whole: bool) -> Familiarity:
        values = np.zeros(len(numbers))
        codes = mac_context.recognise(self.net, numbers, starts, whole, values)
        return Familiarity(values, from_rows(codes, starts))

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        numbers, tokens = self._numbers(given), self.vocabulary.tokens
        found, starts = mac_context.complete(self.net, numbers, given.starts, len(tokens), steps)
        ends = offsets(found == mac_context.END)[starts]
        words = [tokens[number - 1] for number in found[found != mac_context.END].tolist()]
        familiarity = self._recognise(numbers, given.starts, whole=False)
        return completions(split(words, starts - ends), steps, np.diff(ends), familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(self._numbers(given), given.starts, whole=True)


def new_model(settings: Settings) -> Model:
    wirings: dict[str, type[Model]] = {"paired": Paired, "full": Full, "context": Context}
    return wirings[settings.wiring](settings)
