"""From a call's radius, tolerances and weights to the arrays that the kernels compare with."""

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.settings import Settings
from minicolumn.native.simd import aligned
from minicolumn.search.measure import ALLOWANCE
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.kernels.counting import REACH, SCALE, WEIGHT
from minicolumn.vectors.loading import padded
from minicolumn.vectors.matching import Matching


def make_metric(codec: VectorCodec, settings: Settings, matching: Matching) -> Reals:
    """Give the rows REACH, SCALE and WEIGHT, over the features in the codec's order. Options overrule defaults."""
    kinds, defaults = codec.schema.kinds, settings.defaults
    is_number = np.array([kinds.get(name) == "number" for name in codec.order], bool)
    spreads = np.where(is_number, settings.spreads or 0.0, 0.0)
    weights = np.ones(len(spreads))
    for given in (defaults.weights.items(), matching.weights):
        for number, weight in codec.by_number(given).items():
            weights[number] = weight

    metric = aligned((3, padded(len(spreads))), np.float64)
    metric[:] = 0
    with np.errstate(all="ignore"):
        radii = (defaults.radius if matching.radius is None else matching.radius) * spreads
        if matching.within_all is not None:
            radii = matching.within_all * is_number
        for number, tolerance in codec.by_number(matching.within).items():
            if kinds.get(name := codec.order[number]) == "text":
                raise ArgumentError(
                    f"{name!r} holds text, which matches only exactly, so it takes no ", Option("within"), "."
                )
            radii[number] = tolerance * is_number[number]
        metric[REACH, : len(spreads)] = radii * ALLOWANCE
        metric[SCALE, : len(spreads)] = np.where(spreads > 0, weights / spreads, np.nan)
    metric[WEIGHT, : len(spreads)] = weights
    return metric
