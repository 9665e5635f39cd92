"""Keywords that several methods share are declared once, in a TypedDict, and taken as `**options: Unpack[...]`.

Type checkers read that as it is. `spelled_out` does the rest: it shows each keyword in `help()`, and refuses others.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import wraps
from typing import Annotated, Any, NamedTuple, ParamSpec, TypeVar, get_args, get_origin

from minicolumn.errors import ArgumentError, Option, Part

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Options = Mapping[str, Any]  # a call's keywords as the user gave them


class Default(NamedTuple):
    """What a signature shows for a keyword whose default is not None, as in `Annotated[bool, Default(True)]`."""

    value: object


def spelled_out(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Give an index's method a signature that lists its shared keywords, and make it refuse any other."""
    signature = inspect.signature(method)
    signature = signature.replace(parameters=list(_parameters(signature)))
    known = frozenset(signature.parameters)

    @wraps(method)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if not known.issuperset(options):
            unknown, kind = min(options.keys() - known), getattr(arguments[0], "kind", "")
            raise ArgumentError(
                f"An index of {kind} has no option ", Option(unknown), " here.", *_advice(unknown, known)
            )
        return method(*arguments, **options)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    return checked


def _parameters(signature: inspect.Signature) -> Iterator[inspect.Parameter]:
    for parameter in signature.parameters.values():
        if parameter.kind is not parameter.VAR_KEYWORD:
            yield parameter
            continue
        (shared,) = get_args(parameter.annotation)
        for name, hint in shared.__annotations__.items():
            hint, default = get_args(hint) if get_origin(hint) is Annotated else (hint, Default(None))
            yield inspect.Parameter(name, parameter.KEYWORD_ONLY, default=default.value, annotation=hint)


def _advice(unknown: str, known: Collection[str]) -> tuple[Part, ...]:
    from difflib import get_close_matches

    if unknown == "radius" and "within" in known:
        return " Give the tolerance with ", Option("within"), ", in the elements' own units."
    alike = get_close_matches(unknown, known, 1, cutoff=0.75)
    return (" Did you mean ", Option(alike[0]), "?") if alike else ()
