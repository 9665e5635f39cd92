"""Opening an index of the kind that a command works on.

Kinds are told apart by their names, because naming a class would import its kernels.
"""

import click

import minicolumn
from minicolumn import ArgumentError, Call, Option


def rows_index(db: "minicolumn.Database", name: str | None) -> "minicolumn.Vectors | minicolumn.Sets":
    """Give an index of vectors or of sets."""
    index = db.index(name)
    if index.kind == "mac":
        raise ArgumentError(
            f"{index.name!r} is a mac, which holds no rows. Ask it with ",
            Call("mac recall"),
            " or ",
            Call("mac score"),
            ".",
        )
    return index


def vectors_index(db: "minicolumn.Database", name: str | None, job: str) -> "minicolumn.Vectors":
    """Give an index of vectors. `job` says what only such an index can do."""
    index = db.index(name)
    if index.kind != "vectors":
        raise ArgumentError(
            f"Only an index of vectors can {job}, and {index.name!r} is of the kind {index.kind!r}. "
            "Name another with ",
            Option("name"),
            ".",
        )
    return index


def mac_index(db: "minicolumn.Database", name: str | None) -> "minicolumn.Mac":
    index = db.index(name)
    if index.kind != "mac":
        raise ArgumentError(f"{index.name!r} holds {index.kind}. Name a mac with ", Option("name"), ".")
    return index


def require_classes(index: "minicolumn.Vectors | minicolumn.Sets", target: str | None, flag: str) -> None:
    """Refuse a flag that is for classes, if the answer is a number: the index's target, or the one given."""
    if target := target or index.info().get("target"):
        raise click.UsageError(f"{flag} is for classes, and {target!r} is a number.")


def index_to_fill(
    db: "minicolumn.Database", name: str | None, sets: bool, like: str | None = None
) -> "minicolumn.Vectors | minicolumn.Sets":
    """Give an index of rows, which its first commit creates if it is new."""
    index = db.open_or_create(name, "sets" if sets else None, like=like)
    if index.kind == "mac":
        raise ArgumentError(
            f"{index.name!r} is a mac. Use ", Call("mac learn"), ", or another ", Option("name"), "."
        )
    return index
