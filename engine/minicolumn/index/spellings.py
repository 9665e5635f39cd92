"""One class may be spelled in several ways: 1 and 1.0, True and true. An index keeps the first that it meets."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError, Option

Spellings = Mapping[str, str]  # from a label's plain spelling to the one that the index stores

MOST_SPELLINGS = 1000  # that a schema lists; numbers used as labels can be as many as the rows
_HAS_VARIANTS = r"^(-?(0|[1-9]\d*)(\.\d+)?|(?i:true|false))$"  # 007 is a code, and has none
_WHOLE = re.compile(r"-?\d+(\.0)?")


def plain(texts: pa.Array) -> pa.Array:
    """Give truth values in lower case, and numbers without the zeros that end a fraction."""
    return pc.replace_substring_regex(pc.ascii_lower(texts), r"\.0+$|(\.\d*[1-9])0+$", r"\1")


def with_variants(texts: pa.Array) -> pa.Array:
    """Keep those texts that are numbers or truth values."""
    return texts.filter(pc.match_substring_regex(texts, _HAS_VARIANTS))


def is_certain(label: str) -> bool:
    """Tell whether a number or truth value surely means the same as its plain spelling, as 1.0 and True do."""
    return label.isalpha() or _WHOLE.fullmatch(label) is not None


def first_spellings(labels: pa.Array) -> dict[str, str]:
    """Give the first spelling of each number and truth value among some labels."""
    spelled = with_variants(labels.unique())
    keys = plain(spelled)
    if keys.equals(spelled):
        return {label: label for label in spelled[: MOST_SPELLINGS + 1].to_pylist()}
    first: dict[str, str] = {}
    for key, label in zip(keys.to_pylist(), spelled.to_pylist(), strict=True):
        first.setdefault(key, label)
    return first


def respelled(labels: pa.Array, spellings: Spellings, column: str) -> pa.Array:
    """Give labels as `spellings` has them. Numbers such as 3.1 and 3.10 may be two classes, and are refused."""
    spelled = with_variants(labels.unique())
    known = pa.array(list(spellings.values()), labels.type)
    wanted = known.take(pc.index_in(plain(spelled), pa.array(list(spellings), labels.type)))
    differs = pc.not_equal(spelled, wanted)
    spelled, wanted = spelled.filter(differs), wanted.filter(differs)
    if not len(spelled):
        return labels
    for label, first in zip(spelled.to_pylist(), wanted.to_pylist(), strict=True):
        if not (is_certain(label) and is_certain(first)):
            raise _two_spellings(column, first, label)
    return pc.coalesce(wanted.take(pc.index_in(labels, spelled)), labels)


def joined(stored: Spellings, learnt: Spellings, column: str) -> Spellings:
    """Give the spellings of an index once it has more rows, which were prepared without knowing `stored`."""
    for key in learnt.keys() & stored.keys():
        if learnt[key] != stored[key]:
            raise _two_spellings(column, stored[key], learnt[key])
    both = {**stored, **learnt}
    if len(both) <= MOST_SPELLINGS:
        return both
    # Labels past the limit cannot be looked up, so all whole numbers must then be written in one way.
    ways = {label.endswith(".0"): label for label in both.values() if _WHOLE.fullmatch(label)}
    if len(ways) > 1:
        raise _two_spellings(column, *ways.values())
    return dict(sorted(both.items(), key=lambda pair: "." in pair[0])[:MOST_SPELLINGS])


def _two_spellings(column: str, first: str, second: str) -> InputError:
    return InputError(
        f"The labels in {column!r} are spelled in two ways, such as {first!r} and {second!r}. "
        "Spell them alike or, if each spelling is a class of its own, use ",
        Option("text", column),
        ".",
    )
