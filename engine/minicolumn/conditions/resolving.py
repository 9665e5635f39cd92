"""Fits the names of a clause to an index's columns, and its values to what those hold."""

from minicolumn.conditions.clauses import Clause, Group, Not, Predicate
from minicolumn.conditions.columns import NumberColumn, Stored, TextColumn
from minicolumn.conditions.criteria import Criterion, Pattern
from minicolumn.conditions.logic import ColumnTest, Condition, Junction
from minicolumn.errors import ArgumentError, LimitError, NotFoundError
from minicolumn.formats import match_columns
from minicolumn.index.schema import listed
from minicolumn.limits import MOST_COMPARISONS, MOST_CONDITION_DEPTH, MOST_PATTERN_LENGTH


def resolve_clause(clause: Clause, stored: Stored) -> Condition:
    """Give the condition that a clause stands for in an index."""
    condition = _resolved(clause, stored, negated=False, depth=0)
    if sum(1 for _ in condition.tests()) > MOST_COMPARISONS:
        raise LimitError(
            f"The condition has more than {MOST_COMPARISONS:,} comparisons, which is the limit. "
            "List a column's values after one `in`."
        )
    return condition


def _resolved(clause: Clause, stored: Stored, negated: bool, depth: int) -> Condition:
    """Give the condition for a clause, or for its negation."""
    if depth > MOST_CONDITION_DEPTH:
        raise LimitError(
            f"The condition is nested more than {MOST_CONDITION_DEPTH} deep, which is the limit."
        )
    if isinstance(clause, Not):
        return _resolved(clause.part, stored, not negated, depth + 1)
    if isinstance(clause, Group):
        parts = tuple(_resolved(part, stored, negated, depth + 1) for part in clause.parts)
        return parts[0] if len(parts) == 1 else Junction(clause.needs_all != negated, parts)
    column = _column(clause.name, stored)
    # Only `is` is never unknown: a missing cell is null, and is neither true nor false.
    passes_missing = clause.operator == "is" and bool(clause.values) == negated
    return ColumnTest(column.name, _criterion(clause, column, negated), negated, passes_missing)


def _column(name: str, stored: Stored) -> NumberColumn | TextColumn:
    """Find a column. `id` and `label` stand for those roles, unless a column is called so."""
    schema = stored.schema
    columns = [*schema.carried, *schema.features]
    found = match_columns(columns, [name]).get(name)
    found = found or {"id": schema.roles.id, "label": schema.roles.label}.get(name.lower())
    if found is None:
        if name.lower() == "id":
            return NumberColumn(None, "uint63")
        raise NotFoundError(f"There is no column {name!r} in the index, only {listed(columns)}.")
    if stored.holds_sets and found not in schema.carried:
        raise ArgumentError(f"{found!r} holds the sets. Filter on the id, the label or a kept column.")
    if schema.kinds.get(found) == "number":
        return NumberColumn(found, schema.widths.get(found, "float64"))
    if schema.types.get(found) in ("int", "float") and found not in schema.mixed:
        return NumberColumn(
            found, schema.widths.get(found, "float64"), has_digits=schema.types[found] == "int"
        )
    return TextColumn(found, stored)


def _criterion(predicate: Predicate, column: NumberColumn | TextColumn, negated: bool) -> Criterion:
    values = predicate.values
    if predicate.operator in ("in", "is"):
        return column.one_of(values, negated)
    if predicate.operator == "like":
        if len(values[0].text) > MOST_PATTERN_LENGTH:
            raise LimitError(
                f"A pattern is longer than {MOST_PATTERN_LENGTH:,} characters, which is the limit."
            )
        column.check_pattern(values[0])
        return Pattern.of(*(value.text for value in values))
    signs = (">=", "<=") if predicate.operator == "between" else (predicate.operator,)
    return column.span(dict(zip(signs, values, strict=True)))
