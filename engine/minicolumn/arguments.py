"""Checks of arguments that several public methods take."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from minicolumn.errors import ArgumentError, Call, LimitError, Option, Part
from minicolumn.limits import MOST_K

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def require_count(value: Any, name: str) -> int:
    """Give a whole number of at least 1, such as k."""
    if not (type(value) is int or isinstance(value, Integral)) or isinstance(value, bool) or int(value) < 1:
        raise ArgumentError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if int(value) > MOST_K:
        raise LimitError(
            f"{name} is {value:,}; the limit is {MOST_K:,}. To read many rows, use ", Call("export"), "."
        )
    return int(value)


def require_size(value: Any, name: str) -> float:
    """Give a finite number of at least 0, such as a radius."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a finite number of at least 0, not {value!r:.60}.")
    return float(value)


def refuse_given(reason: str, **options: object) -> None:
    """Refuse any of these options that is not None, since it would have no effect."""
    for name, value in options.items():
        if value is not None:
            raise ArgumentError(Option(name), f" has no effect {reason}. Leave it out.")


def own_options(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make an index's method refuse another kind's options, such as `radius` for sets, with an error of ours."""
    known = frozenset(inspect.signature(method).parameters)

    @wraps(method)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if not known.issuperset(options):
            unknown, kind = min(options.keys() - known), getattr(arguments[0], "kind", "")
            advice: tuple[Part, ...] = ()
            if unknown == "radius" and "within" in known:
                advice = (" Give the tolerance with ", Option("within"), ", in the elements' own units.")
            raise ArgumentError(f"An index of {kind} has no option ", Option(unknown), " here.", *advice)
        return method(*arguments, **options)

    return checked
