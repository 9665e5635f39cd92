"""What estimating and tuning need of a measure beyond searching. Only measures of table rows offer it."""

from collections.abc import Sequence
from typing import Protocol, cast

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Defaults
from minicolumn.search.measure import AnyMeasure
from minicolumn.search.searcher import Searcher


class Features(Protocol):
    """Sees rows as (row, feature) arrays, with NaN for a missing cell. Its probes start with those columns."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def is_text(self) -> Flags: ...

    @property
    def spreads(self) -> Reals:
        """The unit of each feature's gaps, or 0 where cells are only equal or not."""

    @property
    def weights(self) -> Reals: ...

    @property
    def is_default(self) -> bool:
        """Whether the call gave no matching option."""

    @property
    def switched_off(self) -> set[str]:
        """The features to which the call gave the weight 0."""

    def values(self, reader: Reader, places: Places, features: Integers | None = None) -> Reals:
        """Give some stored rows, with all features or with these."""

    def probes_of(self, values: Reals) -> Reals: ...

    def under(self, reader: Reader, defaults: Defaults) -> AnyMeasure:
        """Give the measure that a call with no options would have if the index had these defaults."""


def features_of(searcher: Searcher) -> Features:
    return cast(Features, searcher.measure)
