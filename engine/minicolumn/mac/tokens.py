"""What may be a token: text or a whole number, but no measurement."""

import re

import numpy as np

from minicolumn.mac.sequences import NO_REAL_TOKENS, SequenceError, Tokens
from minicolumn.mac.vocabulary import Vocabulary

_WHOLE = re.compile(r"[+-]?\d+")
_REAL = re.compile(r"[+-]?(\d*[.,]\d+([eE][+-]?\d+)?|\d+[eE][+-]\d+)")
_SAMPLE = 1000  # tokens


def refuse_measurements(given: Tokens, vocabulary: Vocabulary) -> None:
    """Raise if a file of text holds mostly numbers, with a real one among them that the mac does not know.

    A price in a sentence is only a word. A mac that already has many such tokens takes them for codes.
    """
    if not given.spelled:
        return
    numbers, reals = np.zeros((2, len(given.distinct)), np.bool_)
    for place, token in enumerate(map(str, given.distinct)):
        is_real = _REAL.fullmatch(token) is not None
        numbers[place] = is_real or _WHOLE.fullmatch(token) is not None
        reals[place] = is_real and token not in vocabulary
    if not reals.any() or numbers[given.places].mean() < 0.5:
        return
    known = vocabulary.tokens[:_SAMPLE]
    if 10 * sum(bool(_REAL.fullmatch(str(token))) for token in known) > len(known):
        return
    at = int(reals[given.places].argmax())
    raise SequenceError.at(
        given.starts,
        at,
        f"{given.distinct[given.places[at]]} is among its tokens. {NO_REAL_TOKENS} If they are codes and not "
        "measurements, give them as quoted text in JSON Lines.",
    )
