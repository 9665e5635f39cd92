"""How a condition's values are read for a column, which depends on what the column holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Protocol

import numpy as np

from minicolumn.conditions.clauses import Value
from minicolumn.conditions.content import Content
from minicolumn.conditions.criteria import Bound, Criterion, OneOf, Span, is_code
from minicolumn.conditions.doubts import doubt
from minicolumn.conditions.logic import ColumnTest, Condition
from minicolumn.conditions.scales import Moments, Numbers, Scale
from minicolumn.errors import ArgumentError
from minicolumn.formats.notation import NO_NUMBER, TRUTH
from minicolumn.index.cells import text_of
from minicolumn.index.labels import stored_label
from minicolumn.index.schema import Schema

_PLAIN, _ANY_NUMBER, _ISO = Numbers(), Numbers((".",)), Moments()
_TRUTH_SPELLINGS = {0: ("false", "False", "FALSE", "0"), 1: ("true", "True", "TRUE", "1")}
_HAS_SPELLINGS = re.compile(r"(true|false|0|1)$|\d{4}-", re.IGNORECASE)  # truth values and dates
_CALENDAR_DIGITS = re.compile(r"(19|20)(\d\d){1,3}")  # 2026 or 20260413, which as seconds would be in 1970
_ISO_DATE = "ISO date such as 2026-04-13"
_MOST_DIGITS = 76  # of a stored integer


class Stored(Protocol):
    """What resolving may ask of an index."""

    schema: Schema
    holds_sets: bool

    def content(self, column: str) -> Content:
        """Tell what a column that is stored as text holds."""

    def has(self, condition: Condition) -> bool:
        """Tell whether any live row meets a condition."""


@dataclass(frozen=True)
class NumberColumn:
    """A number feature, the row number, or an id, label or kept column that came as numbers."""

    name: str | None
    width: str
    has_digits: bool = False  # it is integers that are stored as text

    def one_of(self, values: Sequence[Value], negated: bool) -> OneOf:
        """Give the criterion for `=` and `in`."""
        texts: list[str] = []
        for value in values:
            if self.has_digits and value.text.isascii() and value.text.isdigit():  # spares long lists of ids
                texts.append(value.text.lstrip("0") or "0")
            else:
                texts += map(self._spelled, self._amounts(value))
        return OneOf(tuple(texts))

    def span(self, limits: Mapping[str, Value]) -> Span:
        """Give the criterion for one or two of `<`, `<=`, `>` and `>=`."""
        return Span(tuple(_bound(sign, self._amounts(value)) for sign, value in limits.items()), _ANY_NUMBER)

    def check_pattern(self, pattern: Value) -> None:
        """Refuse `like`, unless there is only one way to write each cell."""
        if not self.has_digits:
            raise ArgumentError(f"The column {self.name or 'id'!r} holds numbers, and `like` is for text.")
        if not pattern.quoted and doubt(pattern.text, picks_others=False):
            raise _unquoted_pattern(pattern)

    def _amounts(self, value: Value) -> list[Decimal]:
        amount = _number(value.text)
        amount = _ISO.exact(value.text) if amount is None else amount
        if self.width == "time" and (amount is None or _CALENDAR_DIGITS.fullmatch(value.text)):
            raise _misfit(self.name or "", "dates", value, _ISO_DATE)
        if amount is None:
            raise _misfit(self.name or "id", "numbers", value, "number or ISO date")
        return [amount] if self.has_digits else _as_floats(amount, self.width)

    def _spelled(self, amount: Decimal) -> str:
        is_integer = amount.is_finite() and amount.adjusted() < _MOST_DIGITS and amount == int(amount)
        if self.has_digits:
            return str(int(amount) if is_integer else amount)
        return text_of(float(amount))


@dataclass(frozen=True)
class TextColumn:
    """A text feature, or an id, label or kept column that came as text, dates or truth values."""

    name: str
    stored: Stored

    def one_of(self, values: Sequence[Value], negated: bool) -> OneOf:
        """Give the criterion for `=` and `in`."""
        texts, amounts = [value.text for value in values], []
        if self.name == self.stored.schema.roles.label:
            texts += [stored_label(text, self.stored.schema) for text in texts]
        for value in values:
            if value.quoted and not _HAS_SPELLINGS.match(value.text):
                continue  # it is exact text, whatever the column holds
            spellings, same = self._equals(value)
            texts += spellings
            amounts += same
            if not (value.quoted or same) and (reason := self._doubt(value, negated)):
                self._require(OneOf((value.text, *spellings)), value, reason)
        if not amounts:
            return OneOf(tuple(texts))
        return OneOf(tuple(texts), self._content.scale or _ISO, tuple(amounts))

    def span(self, limits: Mapping[str, Value]) -> Span:
        """Give the criterion for one or two of `<`, `<=`, `>` and `>=`."""
        scale = self._content.scale or self._scale_among_words(list(limits.values()))
        bounds = []
        for sign, value in limits.items():
            if scale is None:
                if not value.quoted and (reason := self._doubt(value, picks_others=True)):
                    self._require(OneOf((value.text,)), value, reason)
                bounds.append(Bound(value.text, sign[0] == ">", "=" in sign))
                continue
            amounts = self._numbers(value) if isinstance(scale, Numbers) else _moments(value)
            if not amounts:
                wanted = "number" if isinstance(scale, Numbers) else _ISO_DATE
                raise _misfit(self.name, self._content.kind, value, wanted)
            bounds.append(_bound(sign, amounts))
        return Span(tuple(bounds), scale)

    def check_pattern(self, pattern: Value) -> None:
        """Refuse a pattern that may have swallowed more of the condition."""
        if not pattern.quoted and (" " in pattern.text or doubt(pattern.text, picks_others=False)):
            raise _unquoted_pattern(pattern)

    @cached_property
    def _content(self) -> Content:
        return self.stored.content(self.name)

    @cached_property
    def _column_names(self) -> set[str]:
        return set(map(str.casefold, self.stored.schema.known))

    def _scale_among_words(self, values: Sequence[Value]) -> Scale | None:
        """A number or date is compared with those cells that are numbers or dates, if there are any."""
        are_numbers = all(not value.quoted and _PLAIN.exact(value.text) is not None for value in values)
        if not (are_numbers or all(map(_moments, values))):
            return None
        scale = _PLAIN if are_numbers else _ISO
        if self._content.kind == "nothing" or self.stored.has(ColumnTest(self.name, Span((), scale))):
            return scale
        if values[0].quoted:
            return None
        raise ArgumentError(
            f"The column {self.name!r} holds no {'numbers' if are_numbers else 'dates'} to compare with "
            f"{values[0].text}. To order it as text, put the value in quotes."
        )

    def _numbers(self, value: Value) -> list[Decimal]:
        amount = _number(value.text)
        if amount is None:
            return []
        came_as_floats = self.stored.schema.widths.get(self.name) in ("float32", "either")
        return [amount, *_as_floats(amount, "either")[1:]] if came_as_floats else [amount]

    def _equals(self, value: Value) -> tuple[Sequence[str], list[Decimal]]:
        """Give the other texts, and the amounts, that a value stands for."""
        kind, roles = self._content.kind, self.stored.schema.roles
        if kind == "truth values":
            amount = _number(value.text)
            return _TRUTH_SPELLINGS[amount == 1] if amount in (0, 1) else (), []
        if kind == "numbers":
            # Ids and --text columns are names, in which 3.1 is not 3.10.
            is_name = value.quoted or self.name in (roles.id, *roles.text) or is_code(value.text)
            return (), [] if is_name else self._numbers(value)
        if not value.quoted and value.text.lower() in TRUTH:
            return _TRUTH_SPELLINGS[value.text.lower() == "true"][:-1], []
        return (), _moments(value)

    def _doubt(self, value: Value, picks_others: bool) -> str | None:
        kind, text = self._content.kind, value.text
        amount = _number(text)
        if kind == "numbers" and amount is not None:
            is_integer = text.removeprefix("-").isdigit() and not is_code(text)
            return "It is compared as text" if picks_others and not is_integer else None
        if kind == "truth values" and amount in (0, 1):
            return None
        if kind not in ("words", "nothing"):
            return doubt(text, picks_others=False) or f"The column holds {kind}"
        if kind == "words" and text.lower() in TRUTH:
            return "The column holds no truth values"
        if text.casefold() in self._column_names and amount is None:
            return "It names a column, and two columns cannot be compared"
        return doubt(text, picks_others)

    def _require(self, criterion: Criterion, value: Value, reason: str) -> None:
        if not self.stored.has(ColumnTest(self.name, criterion)):
            raise ArgumentError(
                f"No row has {value.text!r} in {self.name!r}. {reason}. To mean this text, put it in quotes."
            )


def _number(text: str) -> Decimal | None:
    """Read a plain number, a truth value, or a time of day as its seconds. 1,900 could be a list or a fraction."""
    return (_ANY_NUMBER if ":" in text or text.lower() in TRUTH else _PLAIN).exact(text)


def _moments(value: Value) -> list[Decimal]:
    moment = _ISO.exact(value.text)
    return [] if moment is None else [moment]


def _as_floats(amount: Decimal, width: str) -> list[Decimal]:
    """Give the floats that a number stands for: a float32 cell that shows as 1.1 is really 1.10000002."""
    double = float(amount)
    floats = [double]
    if width in ("float32", "either") and 1e-45 <= abs(double) <= float(np.finfo(np.float32).max):
        single = np.float32(double)
        if width == "float32":
            floats = [float(single)]
        elif float(str(single)) == double and not double.is_integer():
            floats.append(float(single))
    return [Decimal(text_of(number)) for number in floats]


def _bound(sign: str, amounts: Sequence[Decimal]) -> Bound:
    """Give the bound at which all these amounts count as equal to the value."""
    return Bound(min(amounts) if sign in ("<", ">=") else max(amounts), sign[0] == ">", "=" in sign)


def _misfit(name: str, kind: str, value: Value, wanted: str) -> ArgumentError:
    advice = " To find missing cells, write `is null`." if value.text.lower() in NO_NUMBER else ""
    return ArgumentError(f"The column {name!r} holds {kind}, and {value.text!r} is no {wanted}.{advice}")


def _unquoted_pattern(pattern: Value) -> ArgumentError:
    return ArgumentError(f"Cannot tell where the pattern {pattern.text!r} ends. Put it in quotes.")
