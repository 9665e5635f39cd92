"""From a call's radius, tolerances and weights to the arrays that the kernels compare with."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError
from minicolumn.limits import MOST_WEIGHT
from minicolumn.native.simd import aligned
from minicolumn.search.search import ALLOWANCE
from minicolumn.vectors.codec import VectorLayout
from minicolumn.vectors.kernels.counting import REACH, SCALE, WEIGHT
from minicolumn.vectors.loading import padded

_OPTIONS = ("radius", "within", "weights")


def make_metric(
    layout: VectorLayout, settings: Mapping[str, Any], matching: Mapping[str, Any]
) -> NDArray[np.float64]:
    """Rows REACH, SCALE and WEIGHT, over the features in the layout's order. Options overrule saved defaults."""
    if unknown := [name for name in matching if name not in _OPTIONS]:
        raise ArgumentError(f"An index of vectors has no option {unknown[0]!r}, only {', '.join(_OPTIONS)}.")
    schema, defaults = layout.schema, settings.get("defaults", {})
    radius, within, given_weights = (matching.get(name) for name in _OPTIONS)
    radius = _size(defaults.get("radius", 1) if radius is None else radius, "radius")
    is_number = np.array([schema.kinds.get(name) == "number" for name in layout.order], bool)
    spreads = np.where(is_number, settings.get("spreads", 0.0), 0.0)

    weights = np.ones(len(spreads))
    if not isinstance(given_weights, Mapping | None):
        raise ArgumentError("weights maps feature names to whole numbers, as in {'height': 2}.")
    for name, weight in [*defaults.get("weights", {}).items(), *(given_weights or {}).items()]:
        if not isinstance(weight, Real) or weight not in range(MOST_WEIGHT + 1):
            raise ArgumentError(
                f"The weight of {name!r} must be a whole number from 0 to {MOST_WEIGHT}, not {weight!r}."
            )
        weights[_number_of(layout, name)] = weight

    metric = aligned((3, padded(len(spreads))), np.float64)
    metric[:] = 0
    with np.errstate(all="ignore"):
        radii = radius * spreads
        for name, tolerance in within.items() if isinstance(within, Mapping) else ():
            if schema.kinds.get(layout.order[number := _number_of(layout, name)]) == "text":
                raise ArgumentError(
                    f"{name!r} holds text, which matches only exactly, so it takes no --within."
                )
            radii[number] = _size(tolerance, f"within for {name!r}") * is_number[number]
        if within is not None and not isinstance(within, Mapping):
            radii = _size(within, "within") * is_number
        metric[REACH, : len(spreads)] = radii * ALLOWANCE
        metric[SCALE, : len(spreads)] = np.where(spreads > 0, weights / spreads, np.nan)
    metric[WEIGHT, : len(spreads)] = weights
    return metric


def _number_of(layout: VectorLayout, name: Any) -> int:
    return layout.numbers[name if name in layout.numbers else layout.schema.find_feature(name)]


def _size(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return float(value)
