"""How full a mac is: estimates from the share of set weights, and witnesses that show real damage.

An estimate can be far off for frames that recur or differ in size. So a mac of frames also keeps a sample of
questions with their right answers, and it is past its capacity when it gets too many of them wrong.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Hashes, Reals
from minicolumn.errors import LimitError, Option, Part
from minicolumn.mac.kernels.reuse import SMALLEST_TAGGED
from minicolumn.mac.kernels.weights import Sequences
from minicolumn.mac.settings import MOST_UNITS, Settings

MOST_WITNESSES = 256
_SPARE = 1.5  # the advised size holds this many times what is needed
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Witness(NamedTuple):
    """A code of one stored sequence, and what replay must come to after some steps from it."""

    rank: int  # a hash; the lowest are kept, which makes an even sample of the distinct sequences
    code: list[int]
    steps: int
    answer: list[int]  # a code in paired wiring, and a frame in full wiring


def hashes_of(codes: Sequences) -> Hashes:
    """Give a hash of each code."""
    mixed = (codes.values.astype(np.uint64) + np.uint64(1)) * _SPREAD
    mixed ^= mixed >> np.uint64(29)
    mixed *= _SPREAD
    return np.add.reduceat(mixed, codes.frames[:-1])


def sampled(kept: Sequence[Witness], ranks: Hashes, witness: Callable[[int, int], Witness]) -> list[Witness]:
    """Give the sample after new sequences have come. `witness` makes one from a rank and its place in `ranks`."""
    by_rank = {each.rank: each for each in kept}
    bar = kept[-1].rank if len(kept) == MOST_WITNESSES else math.inf
    lowest, places = (part[:MOST_WITNESSES].tolist() for part in np.unique(ranks, return_index=True))
    for rank, place in zip(lowest, places, strict=True):
        if rank < bar and rank not in by_rank:
            by_rank[rank] = witness(rank, place)
    return sorted(by_rank.values())[:MOST_WITNESSES]


class Damage(NamedTuple):
    """How badly a mac answers its witnesses."""

    failed: int = 0  # witnesses
    level: float = 0.0  # 1 is the most that is tolerated

    @classmethod
    def of(cls, witnesses: Sequence[Witness], answers: Sequence[list[int]], tolerance: float) -> "Damage":
        """`tolerance` is a share of missed and stray numbers, among all that were given or should have been."""
        pairs = [(set(each.answer), set(answer)) for each, answer in zip(witnesses, answers, strict=True)]
        share = sum(len(a ^ b) for a, b in pairs) / sum(len(a | b) for a, b in pairs)
        return cls(sum(a != b for a, b in pairs), share / tolerance)


def exposure(density: Reals | float) -> Reals:
    """Give how often each weight was drawn, on average, if this share is set. Random learning raises it evenly."""
    drawn: Reals = -np.log1p(-np.minimum(density, 0.999_999))
    return drawn


def load_until(exposures: Reals, sources: int, chance: float, growth: float = 1.0) -> float:
    """Give what is learned, as a share of what can be before all `sources` weights to a target are set by `chance`.

    There is an exposure for each group of targets, and it rises as the sequences held to the power `growth`.
    """
    low, high = 1e-9, 1e3
    for _ in range(20):
        load = math.sqrt(low * high)
        densities = -np.expm1(-exposures / load**growth)
        low, high = (load, high) if np.mean(densities**sources) > chance else (low, load)
    return high


def refusal(name: str, held: int, settings: Settings, load: float, smallest_frame: int) -> LimitError:
    """Say that a mac cannot take more. `load` is what it was asked to hold, as a share of its capacity."""
    # The weights from the inputs, which fill first in full wiring, grow only as the units do.
    is_linear = settings.wiring == "full"
    units = math.ceil(settings.units * (_SPARE * load) ** (1 if is_linear else 0.5))
    advice: list[Part] = ["Even the largest mac may be too small, so share the sequences among several."]
    if settings.wiring == "paired" and smallest_frame < SMALLEST_TAGGED:
        advice = [
            f"Paired wiring holds little where a frame has fewer than {SMALLEST_TAGGED} inputs. "
            "Learn everything into a new mac with ",
            Option("wiring", "full"),
            ".",
        ]
    elif units * settings.modules <= MOST_UNITS:
        advice = [
            "Learn everything into a new mac: what was read so far needs about ",
            Option("units", units),
            f", and twice the units hold {'twice' if is_linear else 'four times'} as much.",
        ]
    kept = f"It still holds the {held:,} that it had" if held else "Nothing was stored"
    return LimitError(
        f"The mac {name!r} has no room for these sequences: past its capacity, recall fails for old and new "
        f"ones alike. {kept}. ",
        *advice,
        " To learn them in spite of the damage, use ",
        Option("overfill", True),
        ".",
    )
