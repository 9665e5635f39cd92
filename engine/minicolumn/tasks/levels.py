"""Links from labels to parent labels, which make the levels of voting above the labels.

Level 1 is the labels, level 2 their parents, and so on. A label with no parent stands for itself higher up.
"""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pyarrow as pa

from minicolumn.errors import ArgumentError, InputError, LimitError
from minicolumn.formats import ReadOptions, open_source
from minicolumn.index import cells
from minicolumn.index.reader import Snapshot
from minicolumn.index.schema import Schema
from minicolumn.limits import MOST_LEVELS
from minicolumn.tasks.index import require_count

Links = dict[str, list[Any]]  # a label's text, and its parents as they went in


class Levels:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._parents = {label: list(map(cells.text_of, parents)) for label, parents in links.items()}
        heights: dict[str, int] = {}
        try:
            for label in TopologicalSorter(self._parents).static_order():
                heights[label] = 1 + max(map(heights.__getitem__, self._parents.get(label, ())), default=0)
        except CycleError as error:
            cycle = " -> ".join(map(repr, error.args[1][::-1][:MOST_LEVELS]))
            raise ArgumentError(f"A label cannot be its own ancestor: {cycle}. Leave a link out.") from None
        self.count = max(heights.values(), default=1)
        if self.count > MOST_LEVELS:
            raise LimitError(f"These links make {self.count:,} levels; the limit is {MOST_LEVELS}.")

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Levels":
        if "levels" not in snapshot.memo:
            snapshot.memo["levels"] = cls(snapshot.record.settings.get("links", {}))
        return cast(Levels, snapshot.memo["levels"])

    def require(self, level: Any) -> int:
        if require_count(level, "level") > self.count:
            raise ArgumentError(
                f"There is no level {level}; the highest is {self.count}. `link` gives labels their parents."
            )
        return int(level)

    def above(self, text: str, steps: int) -> list[str]:
        """The distinct ancestors of a row's labels."""
        labels = text.split(cells.SEPARATOR)
        for _ in range(steps):
            labels = list({up: None for label in labels for up in self._parents.get(label, [label])})
        return labels

    def raised(self, texts: Any, steps: int = 1) -> Any:
        """`above` for an Arrow array, with each row's ancestors joined."""
        codes, distinct = cells.to_codes(texts)
        joined = [cells.SEPARATOR.join(self.above(text, steps)) for text in distinct.to_pylist()]
        return pa.array(joined, cells.TEXT).take(pa.array(codes, mask=codes < 0))

    def sizes(self, counts: Mapping[str, int], steps: int) -> Counter[str]:
        """The rows under each class, from the number of rows with each list of labels."""
        sizes: Counter[str] = Counter()
        for text, count in counts.items():
            sizes.update(dict.fromkeys(self.above(text, steps), count))
        return sizes

    def schema(self, schema: Schema, level: int) -> Schema:
        """A schema whose label column has the type of a level's classes."""
        label = schema.roles.label or ""
        if level == 1 or self._kinds == {schema.types.get(label, "text")}:
            return schema
        types = {**schema.types, label: min(self._kinds - {"text"}, default=schema.types.get(label, "text"))}
        return replace(schema, types=types, mixed=[label])

    @cached_property
    def _kinds(self) -> set[str]:
        parents = (parent for parents in self._links.values() for parent in parents)
        return {"text" if isinstance(parent, str) else type(parent).__name__ for parent in parents}


def read_links(given: Any, read: ReadOptions | None) -> Links:
    """From a mapping of labels to a parent or several, from (label, parent) pairs, or from a file."""
    if isinstance(given, str | os.PathLike):
        given = _pairs_in(given, read or ReadOptions())
    links: dict[str, dict[str, Any]] = {}
    for pair in given.items() if hasattr(given, "items") else given if np.iterable(given) else [given]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ArgumentError(f"Cannot read the link {pair!r:.60}. Write links like {{'oak': 'tree'}}.")
        own = links.setdefault(cells.text_of(_label(pair[0])), {})
        for parent in pair[1] if isinstance(pair[1], list | tuple | np.ndarray) else [pair[1]]:
            own[cells.text_of(_label(parent))] = _label(parent)
    return {label: list(parents.values()) for label, parents in links.items()}


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or value in ("", np.inf, -np.inf) or value != value:
        raise ArgumentError(f"A link joins labels, which are text or numbers, not {value!r:.60}.")
    if cells.SEPARATOR in str(value):
        raise ArgumentError(f"The label {value!r:.60} contains the control character U+001F. Remove it.")
    return value


def _pairs_in(path: Any, read: ReadOptions) -> list[tuple[Any, Any]]:
    """Each column holds the parents of the column before it."""
    source = open_source(path, read)
    if len(source.columns) < 2:
        raise InputError(f"{source.name} needs a column of labels and then one of their parents.")
    pairs = []
    for chunk in source.chunks(2**16):
        columns = chunk.read(dict.fromkeys(source.columns, "verbatim"), {}).table.to_pydict().values()
        for row in zip(*columns, strict=True):
            pairs += [pair for pair in pairwise(row) if None not in pair]
    return pairs
