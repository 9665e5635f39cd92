"""A mac with context wiring, which holds tokens."""

import numpy as np
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError, InputError
from minicolumn.mac.kernels import context
from minicolumn.mac.kernels.weights import Offsets, Sequences, summed
from minicolumn.mac.model import Familiarity, Model, Recalled, completions, exposure
from minicolumn.mac.sequences import Given, Tokens, from_rows, split
from minicolumn.ragged import starts_of


class Context(Model):
    _FULL_DENSITY = 0.7

    def _tokens(self, given: Given) -> Tokens:
        if not isinstance(given, Tokens):
            raise InputError(
                "This mac holds sequences of tokens, not of frames. Use another index for frames."
            )
        return given

    def _numbers(self, given: Given) -> NDArray[np.int32]:
        return self.vocabulary.numbers(self._tokens(given).values, context.UNKNOWN)

    def _learn(self, given: Given) -> Sequences:
        self.vocabulary.extend(self._tokens(given).values)
        return from_rows(context.learn(self.net, self._numbers(given), given.starts), given.starts)

    def _load(self, out_degrees: Offsets) -> float:
        # The level of whole beginnings gains weights with every new token, and fills first.
        band = self.settings.modules // context.WINNERS * self.settings.units
        level = np.arange((context.WINNERS - context.PER_LEVEL) * band, context.WINNERS * band)
        edges = int(summed(self.net.weights, level.astype(np.int32))[level].sum())
        return float(exposure(edges / (len(level) * (len(level) - band))) / exposure(self._FULL_DENSITY))

    def replay(self, codes: Sequences, steps: int) -> Sequences:
        raise ArgumentError("The codes of tokens follow from the tokens before them. Use recall, not replay.")

    def _recognise(self, numbers: NDArray[np.int32], starts: Offsets, *, whole: bool) -> Familiarity:
        values = np.zeros(len(numbers))
        codes = context.recognise(self.net, numbers, starts, whole, values)
        return Familiarity(values, from_rows(codes, starts))

    def recall(self, given: Given, steps: int) -> list[Recalled]:
        numbers, tokens = self._numbers(given), self.vocabulary.tokens
        found, starts = context.complete(self.net, numbers, given.starts, len(tokens), steps)
        ends = starts_of(found == context.END)[starts]
        words = [tokens[number - 1] for number in found[found != context.END].tolist()]
        familiarity = self._recognise(numbers, given.starts, whole=False)
        return completions(split(words, starts - ends), steps, np.diff(ends), familiarity)

    def score(self, given: Given) -> Familiarity:
        return self._recognise(self._numbers(given), given.starts, whole=True)
