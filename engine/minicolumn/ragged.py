"""Lists of any lengths in one flat array: list i is `items[starts[i] : starts[i + 1]]`."""

from typing import Any

import numpy as np

from minicolumn.arrays import Integers


def starts_of(lengths: Any) -> Integers:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def places_of(starts: Integers, lists: Integers) -> tuple[Integers, Integers]:
    """Where the items of some lists are, and the starts of those lists once they are taken out."""
    lengths = starts[lists + 1] - starts[lists]
    taken = starts_of(lengths)
    places = np.repeat(starts[lists] - taken[:-1], lengths)
    places += np.arange(len(places))
    return places, taken
