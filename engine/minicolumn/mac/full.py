"""A mac with full wiring: every input reaches every unit."""

import numpy as np

from minicolumn.arrays import Flags, Integers
from minicolumn.mac.capacity import Damage, Witness, exposure, hashes_of, load_until, sampled
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.frames import FrameModel
from minicolumn.mac.kernels import full, replay
from minicolumn.mac.kernels.weights import Sequences, Units
from minicolumn.mac.results import Familiarity, Recalled, cut_to_steps
from minicolumn.mac.running import interruptibly
from minicolumn.mac.sequences import Given, frame_list, from_lists, from_rows, without_gaps
from minicolumn.mac.settings import Settings


class Full(FrameModel):
    _FOR_MORE_INPUTS = "For more, create a mac with more inputs."
    _PROBES = 16  # random sequences of three frames, whose G stands for chance
    _RECOGNISED = 0.15  # an input-driven code always exists; below this familiarity it is no stored one
    _TOLERANCE = 0.005  # the share of wrong inputs in the last frames of sequences

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._chances: dict[int, tuple[float, float]] = {}

    def _learn(self, sequences: Sequences) -> Units:
        self._chances = {}
        fresh = np.zeros(len(sequences.frames) - 1, np.bool_)
        codes = interruptibly(lambda net: full.learn(net, sequences, fresh), self.net, len(fresh))
        self._take_witnesses(sequences, from_rows(codes, sequences.starts), fresh)
        return codes

    def _take_witnesses(self, frames: Sequences, codes: Sequences, fresh: Flags) -> None:
        """A witness starts at a sequence's first fresh code, which is past all its forks, and runs to its end."""
        hashes, lasts = hashes_of(codes), frames.starts[1:] - 1
        candidates = np.append(np.flatnonzero(fresh), len(fresh))
        firsts = np.minimum(candidates[np.searchsorted(candidates, frames.starts[:-1])], lasts)

        def witness(rank: int, place: int) -> Witness:
            first, last = int(firsts[place]), int(lasts[place])
            return Witness(rank, frame_list(codes, first), last - first, frame_list(frames, last))

        self.witnesses = sampled(self.witnesses, hashes[firsts], witness)
        if self.net.random:
            # This rule stops at a fork in any mac, so a code that is used again vouches for its own frame only.
            ranks = np.array([each.rank for each in self.witnesses], np.uint64)
            again = np.flatnonzero(~fresh & np.isin(hashes, ranks))
            used_at = dict(zip(hashes[again].tolist(), again.tolist(), strict=True))
            for place, each in enumerate(self.witnesses):
                if each.rank in used_at:
                    self.witnesses[place] = each._replace(
                        steps=0, answer=frame_list(frames, used_at[each.rank])
                    )

    def _code_lists(self, sequences: Sequences, learned: Units) -> CodeLists:
        return CodeLists.of(from_rows(learned, sequences.starts))

    def _damage(self) -> Damage:
        steps = np.array([each.steps for each in self.witnesses])
        replayed = CodeLists.of(self._replay(from_lists([each.code for each in self.witnesses]), steps))
        arrived = {
            place: [each.code, *after][-1]
            for place, (each, after) in enumerate(zip(self.witnesses, replayed, strict=True))
            if len(after) == each.steps
        }
        [frames] = self._frames_of(from_lists(list(arrived.values())))
        answers = dict(zip(arrived, frames, strict=True))
        return Damage.of(self.witnesses, [answers.get(at, []) for at in range(len(steps))], self._TOLERANCE)

    def _frames_of(self, codes: Sequences) -> CodeLists:
        return CodeLists.of(
            interruptibly(lambda net: full.frames_of(net, codes), self.net, len(codes.frames))
        )

    def _estimated_load(self) -> float:
        out_degrees = self.out_degrees()
        total, modules, inputs = self.settings.total, self.settings.modules, self.settings.inputs
        within, upward = exposure(out_degrees[:total].mean() / total), exposure(out_degrees[total:] / total)
        # Inputs differ in use partly by luck, and that part will not last.
        lasting = max(1 - upward.mean() / self.settings.units / (upward.var() or 1), 0) ** 0.5
        upward = upward.mean() + lasting * (upward - upward.mean())
        # Recall fails when a code calls up stray inputs, or a stray unit ties with a winner.
        return max(load_until(upward, modules, 0.3 / inputs), load_until(within, modules - 1, 0.1 / total))

    def _replay(self, codes: Sequences, steps: Integers) -> Sequences:
        return interruptibly(lambda net: replay.replay(net, None, codes, steps), self.net, int(steps.sum()))

    def _recognise(self, frames: Sequences) -> tuple[Familiarity, Units]:
        raw = np.zeros(len(frames.frames) - 1)
        codes = interruptibly(lambda net: full.recognise(net, frames, raw), self.net, len(raw))
        sizes, which = np.unique(np.diff(frames.frames), return_inverse=True)
        later = np.ones(len(raw), np.intp)
        later[frames.starts[:-1]] = 0
        chance = np.array([self._chance(size) for size in sizes.tolist()])[which, later]
        values = np.clip((raw - chance) / np.maximum(1 - chance, 1e-9), 0, 1)
        last = codes[frames.starts[1:] - 1]
        return Familiarity(values, frames.starts, self._code_lists(frames, codes)), last

    def _chance(self, size: int) -> tuple[float, float]:
        """Give the G of random frames of this size, first in a sequence and later. It rises as the mac fills."""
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
        familiarity, last = self._recognise(self._prepare(given))
        found = familiarity.sequences >= self._RECOGNISED
        last[~found] = -1
        codes = self.replay(without_gaps(from_rows(last, given.starts)), steps + 1)
        return cut_to_steps(self._frames_of(codes), steps, found, familiarity)
