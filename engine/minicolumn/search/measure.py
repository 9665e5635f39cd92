"""What a way of ranking stored rows has to offer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import ANY_MINOR, Heaps
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.search.neighbours import Neighbours

ALLOWANCE = 1 + 1e-9  # on a radius; lets 0.3 and 0.4 match within 0.1

Scores = Mapping[str, NDArray[np.float64] | NDArray[np.int64]]


class Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Self: ...


Probes = TypeVar("Probes", bound=Sliceable)


class Measure(ABC, Generic[Probes]):
    """Ranks stored rows against probes, which are the rows asked about in the form that its kernel takes.

    A measure has all its options settled for one snapshot. It never changes, and can be sent to workers.
    """

    has_distance: ClassVar[bool] = False  # its scores include "distance"
    form: SegmentForm  # how it wants segments in memory
    batch_rows: int  # the most probes to hold at once
    minor_limit = ANY_MINOR  # a row with a higher minor rank is no match

    @abstractmethod
    def probes(self, table: pa.Table) -> Probes:
        """Give the probes for a table that has the index's features."""

    def plain_probes(self, data: Any, most: int) -> Probes | None:
        """Give at most so many probes straight from an array or from lists of cells, or None if they need a reader."""
        return None

    def borrowed_probes(self, data: NDArray[Any]) -> Probes | None:
        """Give probes that use a user's array as it is, if that pays. They are only for searching at once."""
        return None

    @abstractmethod
    def totals(self, probes: Probes) -> Integers:
        """Give the number for each probe that `bars` and `scores` need, such as the most votes it can give."""

    def bars(self, totals: Integers) -> Integers | None:
        """Give the highest key that a match of each probe can have, or None if any will do."""
        return None

    def box_keys(self, boxes: Reals, probes: Probes) -> Integers:
        """Give the lowest key that a row can have, as (probe, box), from segments' boxes as (box, 2, feature)."""
        return np.zeros((len(probes), len(boxes)), np.int64)

    @abstractmethod
    def run(self, loader: Loader, bundle: Bundle, probes: Probes, heaps: Heaps, once: bool) -> None:
        """Offer the bundle's best rows to the heaps. With `once`, read no more than these probes need."""

    @abstractmethod
    def scores(self, neighbours: Neighbours) -> Scores:
        """Tell how well each row matches, by the name of a field. The first is the one that ranks."""

    def without_tie_break(self) -> "Measure[Probes]":
        """Give the measure that ranks by the first score alone."""
        return self

    @abstractmethod
    def compare(self, asked: pa.Table, stored: pa.Table) -> pa.Table:
        """Explain how each row of `asked` compares with the same row of `stored`.

        There is a record for each feature or element. They are sorted by `pair`, which is that row's place,
        and the other columns are the measure's own. They have the same types when the tables have no rows.
        """


AnyMeasure = Measure[Any]
