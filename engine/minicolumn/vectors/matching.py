"""A call's options for what counts as near in an index of table rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np

from minicolumn.arguments import refuse_given, require_size
from minicolumn.errors import ArgumentError
from minicolumn.index.settings import MeasureName

Within = float | Mapping[str, float]
Weights = Mapping[str, float]
ByFeature = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Matching:
    """Checked options. They can be a key, so a measure is made once for each snapshot and set of options.

    Whether they suit each other depends on the index's default measure, so `measure_name` checks that.
    """

    radius: float | None = None
    within_all: float | None = None
    within: ByFeature = ()
    weights: ByFeature = ()
    measure: MeasureName | None = None
    scale: bool = True
    max_distance: float | None = None
    min_votes: float | None = None
    needs_votes: bool = False  # whether the choice of a class has a `min_votes`, which cuts no row off

    @classmethod
    def of(
        cls,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        measure: MeasureName | None = None,
        scale: bool = True,
        max_distance: float | None = None,
        min_votes: float | None = None,
    ) -> "Matching":
        given = radius, within, weights, measure, max_distance, min_votes
        if scale is True and not [option for option in given if option is not None]:
            return _DEFAULTS
        if not (measure is None or (isinstance(measure, str) and measure in get_args(MeasureName))):
            raise ArgumentError(f'measure must be "votes", "l1" or "l2", not {measure!r:.60}.')
        if not isinstance(scale, bool | np.bool_):
            raise ArgumentError(f"scale must be True or False, not {scale!r:.60}.")
        if not isinstance(weights, Mapping | None):
            raise ArgumentError("weights maps feature names to numbers, as in {'height': 2}.")
        within_all, by_feature = None, within if isinstance(within, Mapping) else {}
        if within is not None and not isinstance(within, Mapping):
            within_all = require_size(within, "within")
            refuse_given("where one tolerance is given for all features", radius=radius)
        return cls(
            None if radius is None else require_size(radius, "radius"),
            within_all,
            _by_feature(by_feature, "within for"),
            _by_feature(weights or {}, "The weight of"),
            measure,
            bool(scale),
            None if max_distance is None else require_size(max_distance, "max_distance") + 0.0,
            None if min_votes is None else require_size(min_votes, "min_votes"),
        )


_DEFAULTS = Matching()


def _by_feature(sizes: Mapping[str, float], what: str) -> ByFeature:
    return tuple((str(name), require_size(size, f"{what} {name!r}")) for name, size in sizes.items())
