"""A call's options for what counts as near in an index of table rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from minicolumn.arguments import refuse_given, require_size
from minicolumn.errors import ArgumentError
from minicolumn.limits import MOST_WEIGHT

Within = float | Mapping[str, float]
Weights = Mapping[str, float]
ByFeature = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Matching:
    """Checked options. They can be a key, so a measure is made once for each snapshot and set of options."""

    radius: float | None = None
    within_all: float | None = None
    within: ByFeature = ()
    weights: ByFeature = ()

    @classmethod
    def of(cls, radius: float | None, within: Within | None, weights: Weights | None) -> "Matching":
        if radius is None and within is None and weights is None:
            return _DEFAULTS
        if not isinstance(weights, Mapping | None):
            raise ArgumentError("weights maps feature names to whole numbers, as in {'height': 2}.")
        within_all, by_feature = None, within if isinstance(within, Mapping) else {}
        if within is not None and not isinstance(within, Mapping):
            within_all = require_size(within, "within")
            refuse_given("where one tolerance is given for all features", radius=radius)
        return cls(
            None if radius is None else require_size(radius, "radius"),
            within_all,
            tuple(
                (str(name), require_size(size, f"within for {name!r}")) for name, size in by_feature.items()
            ),
            tuple((str(name), _weight(name, weight)) for name, weight in (weights or {}).items()),
        )


_DEFAULTS = Matching()


def _weight(name: str, weight: object) -> float:
    if not isinstance(weight, Real) or weight not in range(MOST_WEIGHT + 1):
        raise ArgumentError(
            f"The weight of {name!r} must be a whole number from 0 to {MOST_WEIGHT}, not {weight!r}."
        )
    return float(weight)
