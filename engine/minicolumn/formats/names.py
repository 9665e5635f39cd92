"""Column names: making them unique, and finding the one that a user means."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from minicolumn.errors import LimitError
from minicolumn.limits import MOST_COLUMNS


def folded(name: str) -> str:
    """Give a name without its letter case and padding."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_place(name: str) -> bool:
    """Tell whether this may give a column by its position."""
    return (name.isdecimal() and len(name) < 10) or name in ("first", "last")


def match_columns(columns: Sequence[str], names: Iterable[str]) -> dict[str, str]:
    """Give the column of each name that has one: the exact name, or else the only one in another case."""
    known, names = set(columns), list(names)
    exact = {name for name in names if name in known}
    if len(exact) == len(names):
        return {name: name for name in names}
    spare: dict[str, list[str]] = {}
    for column in known - exact:
        spare.setdefault(folded(column), []).append(column)
    keys = {name: folded(name) for name in names if name not in exact}
    claims = Counter(keys.values())
    return {
        name: name if name in exact else spare[keys[name]][0]
        for name in names
        if name in exact or len(spare.get(keys[name], ())) == claims[keys[name]] == 1
    }


def find_column(columns: Sequence[str], name: str) -> str | None:
    """Find the column with this name, or at this place: "first", "last" or a number counted from 1."""
    name = str(name)
    if match := match_columns(columns, [name]):
        return match[name]
    place = folded(name)
    if not is_place(place):
        return None
    number = 1 if place == "first" else len(columns) if place == "last" else int(place)
    return columns[number - 1] if 1 <= number <= len(columns) else None


def check_width(source_name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise LimitError(
            f"{source_name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Leave some out, or transpose the table if its rows are features."
        )


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def unique_names(header: Iterable[str]) -> list[str]:
    """Give a header with "column 3" for an empty name, and "x (2)" for a second "x"."""
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    taken, uses = set(names), Counter[str]()
    for place, name in enumerate(names):
        uses[name] += 1
        if uses[name] > 1:
            while f"{name} ({uses[name]})" in taken:
                uses[name] += 1
            names[place] = f"{name} ({uses[name]})"
            taken.add(names[place])
    return names
