"""A mac with context wiring, which holds tokens."""

from functools import partial
from itertools import pairwise

import numpy as np

from minicolumn.errors import ArgumentError, InputError
from minicolumn.mac.capacity import exposure
from minicolumn.mac.codes import CodeList, CodeLists
from minicolumn.mac.kernels import context
from minicolumn.mac.kernels.sightings import WINNERS
from minicolumn.mac.kernels.weights import Net, Offsets, Sequences, Units, summed
from minicolumn.mac.model import Model
from minicolumn.mac.results import Familiarity, Recalled, cut_to_steps
from minicolumn.mac.running import interruptibly
from minicolumn.mac.sequences import Given, Tokens, from_rows
from minicolumn.mac.tokens import refuse_measurements
from minicolumn.ragged import starts_of


class Context(Model):
    NEARLY_FULL = 0.5  # from here on, over one unseen pair in a hundred passes for a seen one
    _FULL_DENSITY = 0.91  # short sequences begin to fail at 0.95
    _DECIDING_WEIGHTS = 108  # those of a step that come from the last level or go to it
    _RISK = 0.01  # that the longest sequence takes a wrong turn

    def _numbered(self, given: Given, *, learning: bool = False) -> Sequences:
        """Give each token as a frame of one number."""
        if not isinstance(given, Tokens):
            raise InputError(
                "This mac holds sequences of tokens, not of frames. Use another index for frames."
            )
        refuse_measurements(given, self.vocabulary)
        if learning:
            self.vocabulary.extend(given.distinct)
        numbers = self.vocabulary.numbers(given.distinct, context.UNKNOWN)
        return from_rows(numbers[given.places, None], given.starts)

    def _prepare(self, given: Given) -> Sequences:
        return self._numbered(given, learning=True)

    def _learn(self, sequences: Sequences) -> Units:
        counting = self.settings.counting
        interruptibly(lambda net: context.learn(net, sequences, counting), self.net, len(sequences.values))
        return sequences.values

    def _code_lists(self, sequences: Sequences, learned: Units) -> CodeLists:
        shape, starts = self.net._replace(weights=self.net.weights[:0].copy()), sequences.starts
        return CodeLists(len(starts) - 1, partial(_codes_of, shape, learned, starts))

    def _estimated_load(self) -> float:
        """The level of whole beginnings decides recall. Hashing fills it evenly, so this is no mere guess."""
        band = self.settings.modules // WINNERS * self.settings.units
        level = np.arange((WINNERS - context.PER_LEVEL) * band, WINNERS * band)
        edges = int(summed(self.net.weights, level.astype(np.int32))[level].sum())
        full = min(self._FULL_DENSITY, (self._RISK / max(self.longest, 1)) ** (1 / self._DECIDING_WEIGHTS))
        return float(exposure(edges / (len(level) * (len(level) - band))) / exposure(full))

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        raise ArgumentError("The codes of tokens follow from the tokens before them. Use recall, not replay.")

    def _recognise(self, tokens: Sequences, *, whole: bool) -> Familiarity:
        counting = whole and self.settings.counting
        values = interruptibly(
            lambda net: context.recognise(net, tokens, whole, counting), self.net, len(tokens.values)
        )
        return Familiarity(values, tokens.starts, self._code_lists(tokens, tokens.values))

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        prompts, tokens = self._numbered(given), self.vocabulary.tokens
        found, starts = interruptibly(
            lambda net: context.complete(net, prompts, len(tokens), steps),
            self.net,
            len(prompts.values) + steps * (len(prompts.starts) - 1),
        )
        words = (
            [tokens[number - 1] for number in found[first:end].tolist() if number != context.END]
            for first, end in pairwise(starts.tolist())
        )
        has_ended = np.diff(starts_of(found == context.END)[starts]) > 0
        return cut_to_steps(words, steps, has_ended, self._recognise(prompts, whole=False))

    def score(self, given: Given) -> Familiarity:
        return self._recognise(self._numbered(given), whole=True)


def _codes_of(shape: Net, tokens: Units, starts: Offsets, number: int) -> CodeList:
    codes: CodeList = context.codes_of(shape, tokens[starts[number] : starts[number + 1]]).tolist()
    return codes
