"""A mac with paired wiring: input i drives module i."""

from typing import Self

import numpy as np

from minicolumn.arrays import Flags, Integers
from minicolumn.mac.capacity import Damage, Witness, exposure, hashes_of, load_until, sampled
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.frames import FrameModel
from minicolumn.mac.kernels import paired, replay
from minicolumn.mac.kernels.reuse import SMALLEST_TAGGED, Degrees
from minicolumn.mac.kernels.weights import Sequences, Units, summed
from minicolumn.mac.record import Tally
from minicolumn.mac.results import Familiarity, Recalled, cut_to_steps
from minicolumn.mac.running import interruptibly
from minicolumn.mac.sequences import Given, frame_list, from_lists, from_rows, without_gaps
from minicolumn.mac.settings import Settings


class Paired(FrameModel):
    _FOR_MORE_INPUTS = "For more, create a mac with more modules, or with full wiring and that many inputs."
    _TOLERANCE = 0.03  # the share of wrong units in the last codes of sequences
    _TOLERANCE_A_STEP = 0.01  # the last code of a short sequence is most of it
    _DENSEST = 0.8  # however large the frames, reuse fails where more weights than this are set

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.degrees = Degrees(np.zeros(settings.total, np.int64), np.zeros(settings.total, np.int64))

    def restore(self, tally: Tally) -> None:
        super().restore(tally)
        total = self.settings.total
        incoming = summed(self.net.weights, np.arange(total, dtype=np.int32))[:total]
        self.degrees = Degrees(incoming.astype(np.int64), self.out_degrees())

    def fork(self) -> Self:
        other = super().fork()
        other.degrees = Degrees(*map(np.copy, self.degrees))
        return other

    def _learn(self, sequences: Sequences) -> Units:
        winners = interruptibly(
            lambda net: paired.learn(net, self.degrees, sequences, self.count),
            self.net,
            len(sequences.frames),
        )
        codes = sequences._replace(values=winners)
        hashes, replayable = hashes_of(codes), _is_replayable(sequences)
        firsts, lasts = sequences.starts[:-1][replayable], sequences.starts[1:][replayable] - 1

        def witness(rank: int, place: int) -> Witness:
            first, last = int(firsts[place]), int(lasts[place])
            return Witness(rank, frame_list(codes, first), last - first, frame_list(codes, last))

        self.witnesses = sampled(self.witnesses, hashes[firsts] ^ (hashes[lasts] >> np.uint64(1)), witness)
        return winners

    def _code_lists(self, sequences: Sequences, learned: Units) -> CodeLists:
        return CodeLists.of(sequences._replace(values=learned))

    def _damage(self) -> Damage:
        """A witness runs from a sequence's first code to its last, where any failed step shows, and must end."""
        steps = np.array([each.steps for each in self.witnesses])
        replayed = self._replay(from_lists([each.code for each in self.witnesses]), steps + 1)
        ends = replayed.frames[replayed.starts[1:]]
        lasts = replayed.frames[np.minimum(replayed.starts[:-1] + steps - 1, replayed.starts[1:])]
        answers = [replayed.values[last:end].tolist() for last, end in zip(lasts, ends, strict=True)]
        tolerance = min(self._TOLERANCE, self._TOLERANCE_A_STEP * float(steps.mean()))
        return Damage.of(self.witnesses, answers, tolerance)

    def _estimated_load(self) -> float:
        total, modules = self.settings.total, self.settings.modules
        if not self.net.weights.any():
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
        return load_until(by_module, sources, strays / total, growth)

    def _replay(self, codes: Sequences, steps: Integers) -> Sequences:
        return interruptibly(
            lambda net: replay.replay(net, self.degrees, codes, steps), self.net, int(steps.sum())
        )

    def _recognise(self, frames: Sequences) -> tuple[Familiarity, Units]:
        last = np.full((len(frames.starts) - 1, max(self.net.sizes[1], 1) * 2), -1, np.int32)
        fit = interruptibly(
            lambda net: paired.recognise(net, self.degrees, frames, last), self.net, len(frames.frames)
        )
        codes = CodeLists.of(without_gaps(frames._replace(values=fit.winners)))
        return Familiarity(fit.frames, frames.starts, codes), last

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        familiarity, last = self._recognise(self._prepare(given))
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        frames = codes._replace(values=codes.values // self.settings.units)
        return cut_to_steps(CodeLists.of(frames), steps, last[:, 0] >= 0, familiarity)


def _is_replayable(sequences: Sequences) -> Flags:
    """Tell which sequences an empty mac could replay: not one of one frame, nor where a lone input recurs."""
    sizes = np.diff(sequences.frames)
    before = np.roll(np.where(sizes == 1, sequences.values[sequences.frames[:-1]], -1), 1)
    before[sequences.starts[:-1]] = -1
    recurs = np.repeat(before, sizes) == sequences.values
    is_stuck: Flags = np.logical_or.reduceat(recurs, sequences.frames[sequences.starts[:-1]])
    return ~is_stuck & (np.diff(sequences.starts) > 1)
