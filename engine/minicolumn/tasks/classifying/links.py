"""Reading and changing the links from labels to their parents."""

import os
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from minicolumn.arguments import refuse_given
from minicolumn.errors import ArgumentError, InputError, NotFoundError
from minicolumn.formats import ReadOptions, open_source
from minicolumn.index import cells
from minicolumn.index.index import Index
from minicolumn.index.labels import stored_label
from minicolumn.index.schema import listed
from minicolumn.index.settings import Label, Links, Settings
from minicolumn.tasks.classifying.levels import Levels


def given_links(settings: Settings) -> dict[Label | None, list[Label]]:
    """Give the parents of each label, with all labels in the types that they came in."""
    given = {cells.text_of(parent): parent for parents in settings.links.values() for parent in parents}
    kind = settings.schema.types.get(settings.schema.roles.label or "")
    return {
        given.get(text, cells.from_text(text, kind)): list(parents)
        for text, parents in settings.links.items()
    }


def relink(index: Index, new: Links, unlinked: list[Label]) -> int:
    """Give labels new parents or none, and give the number of levels."""
    with index.writer() as writer:
        settings = writer.reader.settings
        spelled = partial(stored_label, schema=writer.reader.spelled_schema())
        removed = [text if text in settings.links else spelled(text) for text in map(cells.text_of, unlinked)]
        new = {
            spelled(label): [spelled(parent) if isinstance(parent, str) else parent for parent in parents]
            for label, parents in new.items()
        }
        if absent := [label for label in removed if label not in settings.links]:
            raise NotFoundError(
                f"The label {listed(absent)} has no parent in the index {writer.reader.name!r}."
            )
        changed: Links = {**settings.links, **new} | {label: [] for label in removed}
        links = {label: parents for label, parents in changed.items() if parents}
        writer.update(replace(settings, links=links))
        return Levels(links).count


def read_links(given: Any, read: ReadOptions | None) -> Links:
    """Read a mapping of labels to a parent or several, (label, parent) pairs, or a file."""
    if isinstance(given, str | os.PathLike):
        given = _pairs_in(given, read or ReadOptions())
    elif read != ReadOptions():
        refuse_given("on links that are not in a file", read=read)
    links: dict[str, dict[str, Label]] = {}
    for pair in given.items() if hasattr(given, "items") else given if np.iterable(given) else [given]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ArgumentError(f"Cannot read the link {pair!r:.60}. Write links like {{'oak': 'tree'}}.")
        own = links.setdefault(cells.text_of(_label(pair[0])), {})
        for parent in pair[1] if isinstance(pair[1], list | tuple | np.ndarray) else [pair[1]]:
            own[cells.text_of(_label(parent))] = _label(parent)
    return {label: list(parents.values()) for label, parents in links.items()}


def _label(value: object) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or value in ("", np.inf, -np.inf) or value != value:
        raise ArgumentError(f"A link joins labels, which are text or numbers, not {value!r:.60}.")
    if cells.SEPARATOR in str(value):
        raise ArgumentError(f"The label {value!r:.60} contains the control character U+001F. Remove it.")
    return value


def _pairs_in(path: str | os.PathLike[str], read: ReadOptions) -> list[tuple[Label, Label]]:
    """Read a file in which each column holds the parents of the column before it."""
    source = open_source(path, read)
    if len(source.columns) < 2:
        raise InputError(f"{source.name} needs a column of labels and then one of their parents.")
    pairs = []
    for chunk in source.chunks(2**16):
        columns = chunk.read(dict.fromkeys(source.columns, "verbatim"), {}).table.to_pydict().values()
        for row in zip(*columns, strict=True):
            pairs += [pair for pair in pairwise(row) if None not in pair]
    return pairs
