"""Checks of arguments that several public methods take."""

import math
from numbers import Integral, Real

from minicolumn.errors import ArgumentError, Call, LimitError, Option
from minicolumn.limits import MOST_K


def require_count(value: object, name: str) -> int:
    """Give a whole number of at least 1, such as k."""
    if type(value) is int and 1 <= value <= MOST_K:
        return value
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ArgumentError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if int(value) > MOST_K:
        raise LimitError(
            f"{name} is {value:,}; the limit is {MOST_K:,}. To read many rows, use ", Call("export"), "."
        )
    return int(value)


def require_size(value: object, name: str) -> float:
    """Give a finite number of at least 0, such as a radius."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a finite number of at least 0, not {value!r:.60}.")
    return float(value)


def refuse_given(reason: str, **options: object) -> None:
    """Refuse any of these options that is not None, since it would have no effect."""
    for name, value in options.items():
        if value is not None:
            raise ArgumentError(Option(name), f" has no effect {reason}. Leave it out.")
