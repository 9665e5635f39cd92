"""Which segments to rewrite as one. Only neighbours merge, so segments stay in the order of their rows."""

from collections.abc import Sequence

GROWTH = 4  # a merge makes a segment this much larger than its largest part, so a row is rewritten seldom


def next_merge(sizes: Sequence[tuple[int, int]], capacity: int, thorough: bool = False) -> range | None:
    """Given each segment's (stored, live) rows, the next run of segments to merge, if any.

    A `thorough` pass ends with no deleted row stored and no neighbours that would fit one segment.
    """
    for first, (stored, live) in enumerate(sizes):
        total = largest = 0
        chosen = None
        for last in range(first, len(sizes)):
            total, largest = total + sizes[last][1], max(largest, sizes[last][1])
            if total > capacity:
                break
            if last > first and (thorough or total >= GROWTH * largest):
                chosen = range(first, last + 1)
        if chosen:
            return chosen
        if 2 * live < stored or (thorough and live < stored):
            return range(first, first + 1)
    return None
