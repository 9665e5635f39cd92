"""A mac with full wiring: every input reaches every unit."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.mac.kernels import full, replay
from minicolumn.mac.kernels.weights import Offsets, Sequences
from minicolumn.mac.model import Familiarity, Model, Recalled, completions, exposure, load_until
from minicolumn.mac.sequences import Given, from_rows, nested, without_gaps
from minicolumn.mac.settings import Settings


class Full(Model):
    _ADVICE = "For more, create a mac with more inputs."
    _PROBES = 16  # random sequences of three frames, whose G stands for chance
    _RECOGNISED = 0.15  # an input-driven code always exists; below this familiarity it is no stored one

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, input_rows=settings.inputs)
        self._chances: dict[int, tuple[float, float]] = {}

    def _learn(self, given: Given) -> Sequences:
        self._chances = {}
        return from_rows(full.learn(self.net, self._frames(given, self._ADVICE)), given.starts)

    def _load(self, out_degrees: Offsets) -> float:
        total, modules, inputs = self.settings.total, self.settings.modules, self.settings.inputs
        within, upward = exposure(out_degrees[:total].mean() / total), exposure(out_degrees[total:] / total)
        # Inputs differ in use partly by luck, and that part will not last.
        lasting = max(1 - upward.mean() / self.settings.units / (upward.var() or 1), 0) ** 0.5
        upward = upward.mean() + lasting * (upward - upward.mean())
        # Recall fails when a code calls up stray inputs, or a stray unit ties with a winner.
        return max(load_until(upward, modules, 0.3 / inputs), load_until(within, modules - 1, 0.1 / total))

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        return replay.replay(self.net, None, codes, steps)

    def _recognise(self, given: Given) -> tuple[Familiarity, NDArray[np.int32]]:
        frames = self._frames(given, self._ADVICE)
        raw = np.zeros(len(frames.frames) - 1)
        codes = full.recognise(self.net, frames, raw)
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
            full.recognise(self.net, from_rows(probes, np.arange(self._PROBES + 1) * 3), raw.ravel())
            self._chances[size] = raw[:, 0].mean(), raw[:, 1:].mean()
        return self._chances[size]

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        familiarity, last = self._recognise(given)
        found = familiarity.sequences >= self._RECOGNISED
        last[~found] = -1
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        return completions(nested(full.frames_of(self.net, codes)), steps, found, familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(given)[0]
