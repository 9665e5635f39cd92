"""Which runs to rewrite as one. A run is the segments whose rows were put in order together."""

from collections.abc import Sequence
from typing import NamedTuple

# A merge makes a run so many times larger than its largest part, so a row is rewritten seldom. Each large run
# costs every search a descent of its own, so fewer of those may wait.
_GROWTH_OF_SMALL, _GROWTH_OF_LARGE = 4, 2
_LARGE = 1 / 8  # of a segment


class Size(NamedTuple):
    """What a run's live rows take."""

    segments: float  # as a number of full segments
    memory: float  # as a share of what one merge may hold


def next_merge(runs: Sequence[Size], thorough: bool = False) -> range | None:
    """Give the next neighbouring runs to merge, if any. The runs come oldest first.

    A merge that fills more than one segment includes the newest run, so that one write has little to do.
    A `thorough` pass ends with no neighbours that would fit one segment.
    """
    for first in range(len(runs)):
        segments = memory = largest = 0.0
        chosen = None
        for last in range(first, len(runs)):
            segments, memory = segments + runs[last].segments, memory + runs[last].memory
            largest = max(largest, runs[last].segments)
            if memory > 1 + 1e-9:
                break
            growth = _GROWTH_OF_LARGE if largest >= _LARGE else _GROWTH_OF_SMALL
            is_due = thorough or segments >= growth * largest * (1 - 1e-9)
            may_merge = segments <= 1 + 1e-9 or (last == len(runs) - 1 and not thorough)
            if last > first and is_due and may_merge:
                chosen = range(first, last + 1)
        if chosen:
            return chosen
    return None
