"""The forms that `where` may take: text, a dict, a triple, or a list of texts and triples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minicolumn.conditions.clauses import OPERATORS, Clause, Group, Value, predicate
from minicolumn.errors import ArgumentError
from minicolumn.formats.value_text import is_missing
from minicolumn.index.cells import text_of

Where = str | Mapping[str, Any] | Sequence[str | tuple[str, str, Any]] | tuple[str, str, Any] | None
Reusable = str | Clause | None  # a `where` that means the same each time that it is read

_TAKE_LISTS = {"=", "==", "!=", "<>", "in", "not in", "between", "not between"}
_FORMS = "Give text such as 'x > 3', a dict, or a list of (column, operator, value)."


def reusable(where: Where | Clause) -> Reusable:
    """Read a condition's values, which may come from iterators. If there is no condition, give None."""
    if isinstance(where, Clause):
        return where
    if where is not None and not isinstance(where, str | Mapping | list | tuple):
        raise ArgumentError(f"Cannot read a condition of the type {type(where).__name__}. {_FORMS}")
    return (where if isinstance(where, str) else read_where(where)) if where else None


def read_where(where: Where) -> Clause:
    """Give the one clause that says that all parts of `where` hold."""
    if isinstance(where, Mapping):
        return Group(True, tuple(_from_triple(name, "in", value) for name, value in where.items()))
    parts = where if isinstance(where, list | tuple) and not _is_triple(where) else [where]
    return Group(True, tuple(map(_from_part, parts)))


def _from_part(part: Any) -> Clause:
    if isinstance(part, str):
        from minicolumn.conditions.grammar import parse  # lark takes 50 ms to import

        return parse(part)
    if not _is_triple(part):
        raise ArgumentError(f"Cannot read the condition {part!r:.80}. {_FORMS}")
    return _from_triple(part[0], part[1].lower(), part[2])


def _is_triple(part: object) -> bool:
    operator = part[1] if isinstance(part, tuple | list) and len(part) == 3 else None
    return isinstance(operator, str) and operator.lower() in OPERATORS


def _from_triple(name: object, operator: str, given: Any) -> Clause:
    if operator.startswith("is"):
        if given is None:
            return predicate(str(name), operator, ())
        if not isinstance(given, bool):
            raise ArgumentError(f"`{operator}` takes None, True or False, not {given!r:.60}.")
    if operator not in _TAKE_LISTS or isinstance(given, str | bytes) or not np.iterable(given):
        given = [given]
    elif isinstance(given, Mapping) or len(getattr(given, "shape", ())) > 1:
        raise ArgumentError(f"Give the values for {name!r} as a flat list or as one column.")
    values = tuple(
        _value(name, each) for each in (given.to_pylist() if hasattr(given, "to_pylist") else given)
    )
    if operator.endswith("between") and (len(values) != 2 or isinstance(given, set | frozenset)):
        raise ArgumentError(f"`{operator}` takes the lowest and the highest value of {name!r}, as a pair.")
    return predicate(str(name), operator, values)


def _value(name: object, given: object) -> Value:
    if isinstance(given, str):
        return Value(given, True)
    if is_missing(given):
        raise ArgumentError(
            f"The condition on {name!r} has no value. To find missing cells, write `is null`."
        )
    return Value(text_of(given), isinstance(given, bytes))
