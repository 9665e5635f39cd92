"""A call's options for what counts as near in an index of table rows."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, TypedDict, get_args

import numpy as np

from minicolumn.arguments import refuse_given, require_size
from minicolumn.errors import ArgumentError
from minicolumn.index.settings import MeasureName
from minicolumn.keywords import Default, Options

Within = float | Mapping[str, float]
Weights = Mapping[str, float]
ByFeature = tuple[tuple[str, float], ...]

_MEASURES: tuple[MeasureName, ...] = get_args(MeasureName)


class MatchingOptions(TypedDict, total=False):
    """The keywords that the docstring of `Vectors` describes."""

    measure: MeasureName | None
    scale: Annotated[bool, Default(True)]
    radius: float | None
    within: Within | None
    weights: Weights | None


class CutOffOptions(MatchingOptions, total=False):
    """A row beyond either of these is no match."""

    max_distance: float | None
    min_votes: float | None


class Matching(NamedTuple):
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
    def of(cls, options: Options) -> "Matching":
        """Take the `CutOffOptions` among a call's keywords."""
        if _KEYWORDS.isdisjoint(options):
            return _DEFAULTS
        measure, scale, radius = options.get("measure"), options.get("scale", True), options.get("radius")
        within, weights = options.get("within"), options.get("weights")
        max_distance, min_votes = options.get("max_distance"), options.get("min_votes")
        if not (measure is None or (isinstance(measure, str) and measure in _MEASURES)):
            raise ArgumentError(f'measure must be "votes", "l1" or "l2", not {measure!r:.60}.')
        if not isinstance(scale, (bool, np.bool_)):
            raise ArgumentError(f"scale must be True or False, not {scale!r:.60}.")
        if not (weights is None or isinstance(weights, Mapping)):
            raise ArgumentError("weights maps feature names to numbers, as in {'height': 2}.")
        within_all = None
        if not (within is None or isinstance(within, Mapping)):
            within_all, within = require_size(within, "within"), None
            refuse_given("where one tolerance is given for all features", radius=radius)
        return cls(
            None if radius is None else require_size(radius, "radius"),
            within_all,
            _by_feature(within, "within for") if within else (),
            _by_feature(weights, "The weight of") if weights else (),
            measure,
            bool(scale),
            None if max_distance is None else require_size(max_distance, "max_distance") + 0.0,
            None if min_votes is None else require_size(min_votes, "min_votes"),
        )

    @classmethod
    def for_voters(cls, options: Options) -> "Matching":
        """Take the keywords of a call that chooses a class, whose `min_votes` judges the best row alone."""
        if options.get("min_votes") is None:
            return cls.of(options)
        return cls.of({**options, "min_votes": None})._replace(needs_votes=True)


_DEFAULTS = Matching()
_KEYWORDS = frozenset(CutOffOptions.__annotations__)


def _by_feature(sizes: Mapping[str, float], what: str) -> ByFeature:
    return tuple((str(name), require_size(size, f"{what} {name!r}")) for name, size in sizes.items())
