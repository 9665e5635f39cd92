"""Conditions on ids, labels, kept columns and features. A missing cell meets none of them."""

import csv
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError
from minicolumn.readers import find_column
from minicolumn.segments import cells
from minicolumn.segments.schema import Schema, require_column
from minicolumn.segments.view import View, live_positions
from minicolumn.store.segments import SegmentRecord

Where = str | Mapping[str, Any] | Sequence[str | tuple[str, str, Any]] | None
Flags = NDArray[np.bool_]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS = {"=": "in", "==": "in", "in": "in", "!=": "not in", "<>": "not in", "not in": "not in"}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CONDITION = re.compile(
    rf"\s*({_QUOTED}|.+?)\s*(<=|>=|!=|<>|==|=|<|>|\snot in(?=[\s(])|\sin(?=[\s(]))(.*)", re.I | re.S
)
_JOINT = re.compile(rf"(?<![^\s=<>(,]){_QUOTED}|\s(and|or|&&|\|\|)\s", re.I)
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


@dataclass(frozen=True)
class Condition:
    column: str | None  # None for the row number
    operator: str  # "in", "not in", or one of _ORDERS
    values: tuple[str, ...]


def parse(where: Where, schema: Schema) -> tuple[Condition, ...]:
    """Conditions that must all hold."""
    if not where or not schema.features:
        return ()
    parts: list[Any]
    if isinstance(where, Mapping):
        parts = [(name, "in", value) for name, value in where.items()]
    else:
        single = isinstance(where, str) or (
            isinstance(where, tuple) and len(where) == 3 and where[1] in {*_OPERATORS, *_ORDERS}
        )
        parts = [
            t
            for part in ([where] if single else where)
            for t in (_split(part) if isinstance(part, str) else [part])
        ]
    return tuple(_condition(part, schema) for part in parts)


def _split(text: str) -> list[tuple[str, str, Any]]:
    for joint in _JOINT.finditer(text):
        rest = _CONDITION.fullmatch(text[joint.end() :]) if joint[1] else None
        if rest and _CONDITION.fullmatch(text[: joint.start()]):
            if joint[1].lower() in ("or", "||"):
                raise ArgumentError(f"Cannot read the condition {text!r}: there is no 'or'. Use COL in A,B.")
            return _split(text[: joint.start()]) + _split(text[joint.end() :])
    match = _CONDITION.fullmatch(text)
    if match is None or not match[3].strip():
        raise ArgumentError(
            f"Cannot read the condition {text!r}. Write COL=VALUE; or use != < <= > >= or COL in A,B."
        )
    name, sign, value = _unquoted(match[1]), match[2].strip().lower(), match[3].strip()
    if not sign.endswith("in"):
        return [(name, sign, _unquoted(value))]
    value = value[1:-1].strip() if value[0] + value[-1] in ("()", "[]") else value
    values = next(csv.reader([value], quotechar="'" if value[:1] == "'" else '"', skipinitialspace=True))
    return [(name, sign, [item.strip() for item in values])]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _condition(part: Any, schema: Schema) -> Condition:
    if not isinstance(part, tuple | list) or len(part) != 3 or part[1] not in {*_OPERATORS, *_ORDERS}:
        raise ArgumentError(f"Cannot read the condition {part!r}. Give text, or (column, operator, value).")
    name, sign, value = str(part[0]), str(_OPERATORS.get(part[1], part[1])), part[2]
    several = sign not in _ORDERS and np.iterable(value) and not isinstance(value, str)
    values = tuple(
        v.isoformat() if isinstance(v, date) else cells.text_of(v) for v in (value if several else [value])
    )
    columns = [*schema.carried, *schema.features]
    role = {"id": schema.roles.id or "", "label": schema.roles.label}.get(name.lower())
    column = (
        role
        if role is not None and find_column(columns, name) is None
        else require_column(columns, name, "the index")
    )
    if not column or schema.kinds.get(column) == "number":
        for text in values:
            if _number(text) is None:
                raise ArgumentError(
                    f"The column {name!r} holds numbers, and {text!r} is no number or ISO date."
                )
    return Condition(column or None, sign, values)


def _number(text: str) -> float | None:
    if re.match(_NUMBER, text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def passing(view: View, segment: SegmentRecord, conditions: Sequence[Condition]) -> Flags:
    """For each position, whether its row is live and meets the conditions."""
    flags = np.ones(segment.row_count, bool)
    if len(segment.live) < segment.row_count:
        flags[:] = False
        flags[live_positions(segment)] = True
    for condition in conditions:
        flags &= view.cached(segment, condition, lambda: _meets(view, segment, condition))  # noqa: B023
    return flags


def _meets(view: View, segment: SegmentRecord, condition: Condition) -> Flags:
    members, schema = view.members(segment), view.snapshot.schema
    if condition.column is None:
        return _numbers_meet((members.rows + segment.first_row).astype(np.float64), condition)
    if condition.column in schema.carried:
        column = members.column(condition.column)
    else:
        column = view.table(segment, np.arange(segment.row_count), [condition.column])[0]
    if cells.is_list(column.type):
        raise ArgumentError(
            f"{condition.column!r} holds the sets. Filter on the id, the label or a kept column."
        )
    if cells.kind_of(column.type) == "number":
        return _numbers_meet(cells.to_numbers(column), condition)
    codes, texts = cells.to_codes(column)
    if condition.column == schema.roles.label and schema.several_labels:
        labels = pc.split_pattern(texts, cells.SEPARATOR)
        met = _texts_meet(labels.flatten(), condition)
        # One label is enough to be in a class, and none may be if the row is to be outside it.
        combine = np.logical_and if condition.operator == "not in" else np.logical_or
        met = combine.reduceat(met, labels.offsets.to_numpy()[:-1])
    else:
        met = _texts_meet(texts, condition)
    return np.asarray(np.append(met, False)[codes])


def _numbers_meet(numbers: NDArray[np.float64], condition: Condition) -> Flags:
    values = np.array([_number(text) for text in condition.values], np.float64)
    if condition.operator in _ORDERS:
        return np.asarray(_ORDERS[condition.operator](numbers, values[0]))
    return np.asarray(np.isin(numbers, values, invert=condition.operator == "not in") & ~np.isnan(numbers))


def _texts_meet(texts: Any, condition: Condition) -> Flags:
    if condition.operator not in _ORDERS:
        return np.asarray(pc.is_in(texts, pa.array(condition.values, cells.TEXT))) != (
            condition.operator == "not in"
        )
    compare, value = _ORDERS[condition.operator], condition.values[0]
    if not re.match(_NUMBER, value):
        return np.asarray(compare(texts.to_numpy(zero_copy_only=False), value), bool)
    # Against a number, cells are ordered as numbers, so that 9 < 10.
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), pc.utf8_trim_whitespace(texts), None)
    approximate = cells.to_numbers(numbers.cast(pa.float64()))
    met = np.asarray(compare(approximate, float(value)))
    for place in np.flatnonzero(approximate == float(value)):  # long ids can round to the same float
        met[place] = compare(Decimal(numbers[place].as_py()), Decimal(value))
    return met
