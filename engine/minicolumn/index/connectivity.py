"""The connectivity equation C·D = F·N: columns times their density is pattern size times patterns."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

from minicolumn.errors import ArgumentError

if TYPE_CHECKING:  # `capacity` needs no database
    from minicolumn.store.segments import Segment


class Connectivity(NamedTuple):
    """Both C·D and F·N count the connections between columns and patterns."""

    C: float  # the number of columns
    D: float  # density: the mean number of patterns that a column connects to
    F: float  # the mean number of columns in a pattern
    N: float  # the number of patterns


def capacity(
    *, C: float | None = None, D: float | None = None, F: float | None = None, N: float | None = None
) -> Connectivity:
    """Given three of C (columns), D (density), F (pattern size) and N (patterns), solve C·D = F·N for the fourth."""
    given = {name: value for name, value in {"C": C, "D": D, "F": F, "N": N}.items() if value is not None}
    if len(given) != 3:
        raise ArgumentError(
            f"Give exactly three of C, D, F and N, not {len(given)}; the fourth is worked out."
        )
    for name, value in given.items():
        if not isinstance(value, Real) or not 1e-100 <= value <= 1e100:
            raise ArgumentError(f"{name} must be a positive number from 1e-100 to 1e100, not {value!r:.40}.")
    own, other = ("FN", "CD") if C and D else ("CD", "FN")
    unknown, known = sorted(own, key=given.__contains__)
    given[unknown] = math.prod(float(given[name]) for name in other) / given[known]
    return Connectivity(**{name: _plain(value) for name, value in given.items()})


def connectivity_of(stored: Sequence["Segment"]) -> Connectivity:
    """Measure the postings as they are stored: a deleted row is in them until its segment is rewritten.

    Each segment continues the same columns over its own rows, so C is the most postings in one, not their sum.
    """
    connections = sum(segment.meta.cells for segment in stored)
    columns = max((segment.meta.postings for segment in stored), default=0)
    patterns = sum(segment.row_count for segment in stored)
    return Connectivity(columns, connections / max(columns, 1), connections / max(patterns, 1), patterns)


def _plain(value: float) -> float:
    return int(value) if value == int(value) and value < 2**53 else float(value)
