"""A condition as it was written, before its names and values are matched with an index."""

from dataclasses import dataclass


@dataclass(slots=True)
class Value:
    """One value in a condition."""

    text: str
    quoted: bool  # in quotes, or a Python string

    def __post_init__(self) -> None:
        if not self.text.isascii():  # text that is not valid Unicode is stored with backslashes
            self.text = self.text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Predicate:
    """Says something of one column. `is` with no value stands for `is null`."""

    name: str
    operator: str  # in, is, like, between, <, <=, > or >=
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Not:
    """Holds where its part is false."""

    part: "Clause"


@dataclass(frozen=True)
class Group:
    """Joins clauses by `and`, or by `or`."""

    needs_all: bool
    parts: tuple["Clause", ...]


Clause = Predicate | Not | Group

_ALIASES = {"=": "in", "==": "in", "!=": "not in", "<>": "not in", "is not": "not is"}
_BASIC = {"<", "<=", ">", ">=", "is", "in", "like", "between"}
OPERATORS = {*_BASIC, *_ALIASES, "not in", "not like", "not between"}


def predicate(name: str, operator: str, values: tuple[Value, ...]) -> Clause:
    """Give the clause for any of `OPERATORS`."""
    *negation, basic = _ALIASES.get(operator, operator).split()
    clause = Predicate(name, basic, values)
    return Not(clause) if negation else clause
