"""Conditions on ids, labels, kept columns and features. A missing cell meets none of them."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from minicolumn.arrays import Flags
from minicolumn.errors import ArgumentError
from minicolumn.formats import find_column
from minicolumn.formats.arrays import is_list
from minicolumn.formats.value_text import is_missing
from minicolumn.index import cells
from minicolumn.index.reader import View, live_positions
from minicolumn.index.schema import Schema, require_column
from minicolumn.search.grammar import split_conditions
from minicolumn.store.segments import SegmentRecord

Where = str | Mapping[str, Any] | Sequence[str | tuple[str, str, Any]] | None

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS = {"=": "in", "==": "in", "in": "in", "!=": "not in", "<>": "not in", "not in": "not in"}
_TRUTHS = {"true": "1", "false": "0"}
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]|$)")
_FORMS = "Give text such as 'x > 3', a dict, or a list of (column, operator, value)."


@dataclass(frozen=True)
class Condition:
    column: str | None  # None for the row number
    operator: str  # "in", "not in", or one of _ORDERS
    values: tuple[str, ...]

    @cached_property
    def digest(self) -> bytes:
        """What the cache knows it by. A long list of values would take more room there than its result."""
        return xxhash.xxh3_128_digest(ascii((self.column, self.operator, self.values)).encode())


def is_given(where: Where) -> bool:
    if where is not None and not isinstance(where, str | Mapping | list | tuple):
        raise ArgumentError(f"Cannot read a condition of the type {type(where).__name__}. {_FORMS}")
    return bool(where)


def parse(where: Where, schema: Schema) -> tuple[Condition, ...]:
    """Conditions that must all hold."""
    if not is_given(where) or not schema.features:
        return ()
    if isinstance(where, Mapping):
        return tuple(_condition((name, "in", value), schema) for name, value in where.items())
    parts: list[Any] = []
    for part in where if isinstance(where, list | tuple) and not _is_triple(where) else [where]:
        parts += split_conditions(part) if isinstance(part, str) else [part]
    return tuple(_condition(part, schema) for part in parts)


def _is_triple(part: Any) -> bool:
    sign = part[1] if isinstance(part, tuple | list) and len(part) == 3 else None
    return isinstance(sign, str) and (sign in _OPERATORS or sign in _ORDERS)


def _condition(part: Any, schema: Schema) -> Condition:
    if not _is_triple(part):
        raise ArgumentError(f"Cannot read the condition {part!r:.80}. {_FORMS}")
    name, sign, value = str(part[0]), str(_OPERATORS.get(part[1], part[1])), part[2]
    several = sign not in _ORDERS and np.iterable(value) and not isinstance(value, str | bytes)
    if several and (isinstance(value, Mapping) or len(getattr(value, "shape", ())) > 1):
        raise ArgumentError(f"Give the values for {name!r} as a flat list or as one column.")
    listed = (value.to_pylist() if hasattr(value, "to_pylist") else value) if several else [value]
    values = tuple(_spelled(each, name) for each in listed)
    if sign in _ORDERS and isinstance(value, float) and math.isinf(value):
        values = (values[0].replace("inf", "1e999"),)
    column = _column(name, schema)
    kind = "number" if column is None else schema.kinds.get(column) or schema.types.get(column)
    if kind == "number":
        values = tuple(_numeral(text, name) for text in values)
    elif kind in ("int", "float") and sign in _ORDERS and column not in schema.mixed:
        values = (_numeral(values[0], name),)
    elif kind in ("int", "float", "bool") and sign not in _ORDERS:
        values += tuple(map(_as_stored, values))
    return Condition(column, sign, values)


def _column(name: str, schema: Schema) -> str | None:
    """`id` and `label` stand for those roles, unless a column is called so."""
    columns = [*schema.carried, *schema.features]
    if find_column(columns, name) is None:
        if name.lower() == "id":
            return schema.roles.id
        if name.lower() == "label" and schema.roles.label is not None:
            return schema.roles.label
    return require_column(columns, name, "the index")


def _spelled(value: Any, name: str) -> str:
    if is_missing(value):
        raise ArgumentError(f"The condition on {name!r} has no value. A missing cell meets no condition.")
    return cells.text_of(value)


def _numeral(text: str, name: str) -> str:
    """A number, a truth value or a date, written as a number."""
    if re.match(_NUMBER, text := _TRUTHS.get(text.lower(), text)):
        return text
    if (seconds := _seconds(text)) is None:
        raise ArgumentError(f"The column {name!r} holds numbers, and {text!r} is no number or ISO date.")
    return repr(seconds)


def _as_stored(text: str) -> str:
    """Cells that came as numbers or truth values have one spelling: 1.50 is stored as 1.5."""
    if re.fullmatch(r"[-+]?\d{1,30}", text):
        return str(int(text))
    return cells.text_of(float(text)) if re.match(_NUMBER, text) else text.lower()


def _seconds(text: str) -> float | None:
    """An ISO date in UTC seconds."""
    if not _DATE.match(text):  # Python would also take codes such as 20200101-07
        return None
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
        flags &= view.cached(segment, condition.digest, partial(_meets, view, segment, condition))
    return flags


def _meets(view: View, segment: SegmentRecord, condition: Condition) -> Flags:
    members, schema = view.members(segment), view.snapshot.schema
    if condition.column is None:
        return _numbers_meet((members.rows + segment.first_row).astype(np.float64), condition)
    if condition.column in schema.carried:
        column = members.column(condition.column)
    else:
        column = view.table(segment, np.arange(segment.row_count), [condition.column])[0]
    if is_list(column.type):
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
    values = np.array(condition.values, np.float64)
    if condition.operator in _ORDERS:
        return np.asarray(_ORDERS[condition.operator](numbers, values[0]))
    return np.asarray(np.isin(numbers, values, invert=condition.operator == "not in") & ~np.isnan(numbers))


def _moments(texts: Sequence[str]) -> NDArray[np.float64]:
    """NaN for each text that is no date."""
    return np.array([_seconds(text) for text in texts], np.float64)


def _texts_meet(texts: Any, condition: Condition) -> Flags:
    # A date has many spellings, so it is compared as a moment.
    moments = _moments(condition.values)
    dated = not np.isnan(moments).all()
    if condition.operator not in _ORDERS:
        among = np.array(pc.is_in(texts, pa.array(condition.values, cells.TEXT)), bool)
        if dated:
            among |= np.isin(_moments(texts.to_pylist()), moments)
        return among if condition.operator == "in" else ~among
    compare, value = _ORDERS[condition.operator], condition.values[0]
    if dated:
        return np.asarray(compare(_moments(texts.to_pylist()), moments[0]))
    if not re.match(_NUMBER, value):
        return np.asarray(compare(texts.to_numpy(zero_copy_only=False), value), bool)
    # Against a number, cells are ordered as numbers, so that 9 < 10.
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), pc.utf8_trim_whitespace(texts), None)
    approximate = cells.to_numbers(numbers.cast(pa.float64()))
    met = np.asarray(compare(approximate, float(value)))
    for place in np.flatnonzero(approximate == float(value)):  # long ids can round to the same float
        met[place] = compare(Decimal(numbers[place].as_py()), Decimal(value))
    return met
