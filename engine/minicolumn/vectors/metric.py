"""From a call's options and an index's defaults to the arrays that the kernels compare with."""

import numpy as np

from minicolumn.arguments import refuse_given
from minicolumn.arrays import Flags, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.settings import Defaults, MeasureName, Settings
from minicolumn.limits import MOST_WEIGHT
from minicolumn.native.simd import aligned
from minicolumn.search.measure import ALLOWANCE
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.kernels.layout import REACH, SCALE, WEIGHT
from minicolumn.vectors.loading import padded
from minicolumn.vectors.matching import Matching


def measure_name(matching: Matching, defaults: Defaults) -> MeasureName:
    """Settle the measure, and refuse the options that it has no use for. Those of votes imply votes."""
    within = matching.within or matching.within_all
    of_votes = {
        "radius": matching.radius,
        "within": within,
        "min_votes": matching.needs_votes or matching.min_votes,
    }
    is_implied = any(value is not None for value in of_votes.values())
    name = matching.measure or ("votes" if is_implied else defaults.measure)
    if name != "votes":
        refuse_given(f"under the measure {name}, in which votes play no part", **of_votes)
    elif not matching.scale:
        raise ArgumentError(
            Option("scale", False), " needs ", Option("measure", "l1"), " or ", Option("measure", "l2"), "."
        )
    return name


def make_metric(codec: VectorCodec, settings: Settings, matching: Matching, measure: MeasureName) -> Reals:
    """Give the rows REACH, SCALE and WEIGHT, over the features in the codec's order. Options overrule defaults."""
    is_number = np.array([codec.schema.kinds.get(name) == "number" for name in codec.order], bool)
    spreads = np.where(is_number, settings.spreads or 0.0, 0.0)
    weights = _weights(codec, settings.defaults, matching, measure)
    metric = aligned((3, padded(len(spreads))), np.float64)
    metric[:] = 0
    with np.errstate(all="ignore"):
        units = spreads if matching.scale else is_number * 1.0
        # Under L2 the weight multiplies the square.
        metric[SCALE, : len(spreads)] = np.where(
            units > 0, (1 if measure == "l2" else weights) / units, np.nan
        )
        metric[REACH, : len(spreads)] = (
            _radii(codec, settings.defaults, matching, spreads, is_number) * ALLOWANCE
        )
    metric[WEIGHT, : len(spreads)] = weights
    return metric


def _weights(codec: VectorCodec, defaults: Defaults, matching: Matching, measure: MeasureName) -> Reals:
    for name, weight in matching.weights if measure == "votes" else ():
        if weight not in range(MOST_WEIGHT + 1):
            raise ArgumentError(
                f"The weight of {name!r} must be a whole number from 0 to {MOST_WEIGHT}, not {weight:g}, "
                "since it counts votes. ",
                Option("measure", "l1"),
                " takes any.",
            )
    # Weights that were tuned for a distance need not be whole.
    saved = {} if measure == "votes" != defaults.measure else defaults.weights
    weights = np.ones(len(codec.order))
    for given in (saved.items(), matching.weights):
        for number, weight in codec.by_number(given).items():
            weights[number] = weight
    return weights


def _radii(
    codec: VectorCodec, defaults: Defaults, matching: Matching, spreads: Reals, is_number: Flags
) -> Reals:
    radii = (defaults.radius if matching.radius is None else matching.radius) * spreads
    if matching.within_all is not None:
        radii = np.where(is_number, matching.within_all, 0.0)
    for number, tolerance in codec.by_number(matching.within).items():
        if codec.is_text[number]:
            raise ArgumentError(
                f"{codec.order[number]!r} holds text, which matches only exactly, so it takes no ",
                Option("within"),
                ".",
            )
        radii[number] = tolerance * is_number[number]
    return radii
