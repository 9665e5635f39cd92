"""A mac with paired wiring: input i drives module i."""

from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from minicolumn.mac.kernels import paired, replay
from minicolumn.mac.kernels.reuse import SMALLEST_TAGGED, Degrees
from minicolumn.mac.kernels.weights import Offsets, Sequences, summed
from minicolumn.mac.model import Familiarity, Model, Recalled, completions, exposure, load_until
from minicolumn.mac.record import Tally
from minicolumn.mac.sequences import Given, from_rows, nested, split, without_gaps
from minicolumn.mac.settings import Settings
from minicolumn.ragged import starts_of


class Paired(Model):
    _ADVICE = "For more, create a mac with more modules, or with full wiring and that many inputs."
    _WATCHED = 20  # sequences that are replayed after learning
    _failing = False
    _DENSEST = 0.8  # however large the frames, reuse fails where more weights than this are set

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.degrees = Degrees(np.zeros(settings.total, np.int64), np.zeros(settings.total, np.int64))

    def tally(self) -> Tally:
        return replace(super().tally(), failing=self._failing)

    def restore(self, tally: Tally) -> None:
        super().restore(tally)
        self._failing = tally.failing
        total = self.settings.total
        incoming = summed(self.net.weights, np.arange(total, dtype=np.int32))[:total]
        self.degrees = Degrees(incoming.astype(np.int64), self._out_degrees())

    def fork(self) -> Self:
        other = super().fork()
        other.degrees = Degrees(*map(np.copy, self.degrees))
        return other

    def _learn(self, given: Given) -> Sequences:
        frames = self._frames(given, self._ADVICE)
        codes = frames._replace(values=paired.learn(self.net, self.degrees, frames, self.count))
        self._failing = self._fails(codes)
        return codes

    def _fails(self, codes: Sequences) -> bool:
        """Whether the latest sequences replay badly. Much-repeated frames can fail before the estimate says so."""
        if len(codes.starts) <= self._WATCHED:
            return self._failing
        starts = codes.starts[-self._WATCHED - 1 :]
        latest = [split(codes.values, codes.frames[a : b + 1][:10]) for a, b in pairwise(starts.tolist())]
        firsts = [each[0] for each in latest]
        replayed = self.replay(
            Sequences(np.concatenate(firsts), starts_of(list(map(len, firsts))), starts), 8
        )
        right = sum(
            len(set(got) & set(wanted.tolist()))
            for after, each in zip(nested(replayed), latest, strict=True)
            for got, wanted in zip(after, each[1:], strict=False)
        )
        return right < 0.8 * sum(len(code) for each in latest for code in each[1:])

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
        units = np.arange(total, dtype=np.int32).reshape(modules, -1)
        blocks = [summed(self.net.weights, own)[:total].reshape(modules, -1).sum(axis=1) for own in units]
        between = exposure(np.array(blocks) / self.settings.units**2)
        # Busy modules send most of the weights, and are most of a code too.
        senders = between.sum(axis=1)
        by_module = between.sum(axis=0) * np.square(senders).mean() / senders.mean() ** 2 / (modules - 1)
        return max(load_until(by_module, sources, strays / total, growth), self._failing)

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        return replay.replay(self.net, self.degrees, codes, steps)

    def _recognise(self, given: Given) -> tuple[Familiarity, NDArray[np.int32]]:
        frames = self._frames(given, self._ADVICE)
        values = np.zeros(len(frames.frames) - 1)
        last = np.full((len(frames.starts) - 1, max(self.net.sizes[1], 1) * 2), -1, np.int32)
        winners = paired.recognise(self.net, self.degrees, frames, values, last)
        return Familiarity(values, without_gaps(frames._replace(values=winners))), last

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        familiarity, last = self._recognise(given)
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        frames = codes._replace(values=codes.values // self.settings.units)
        return completions(nested(frames), steps, last[:, 0] >= 0, familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(given)[0]
