"""Links from labels to parent labels, which make the levels above the labels.

Level 1 is the labels, level 2 their parents, and so on. A label with no parent stands for itself higher up.
"""

from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import pyarrow as pa

from minicolumn.arguments import require_count
from minicolumn.errors import ArgumentError, Call, LimitError
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Links
from minicolumn.limits import MOST_LEVELS


class Levels:
    """Knows the ancestors of each label."""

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
    def of(cls, reader: Reader) -> "Levels":
        return reader.memo("levels", lambda: cls(reader.settings.links))

    def require(self, level: int) -> int:
        if require_count(level, "level") > self.count:
            raise ArgumentError(
                f"There is no level {level}; the highest is {self.count}. ",
                Call("link"),
                " gives labels their parents.",
            )
        return int(level)

    def above(self, text: str, steps: int) -> list[str]:
        """Give the distinct ancestors of a row's labels."""
        labels = text.split(cells.SEPARATOR)
        for _ in range(steps):
            labels = list({up: None for label in labels for up in self._parents.get(label, [label])})
        return labels

    def raised(self, texts: pa.Array, steps: int = 1) -> pa.Array:
        """Do what `above` does for each row, and join its ancestors."""
        codes, distinct = cells.to_codes(texts)
        joined = [cells.SEPARATOR.join(self.above(text, steps)) for text in distinct.to_pylist()]
        return pa.array(joined, cells.TEXT).take(pa.array(codes, mask=codes < 0))

    def schema(self, schema: Schema, level: int) -> Schema:
        """Give a schema whose label column has the type of a level's classes."""
        label = schema.roles.label or ""
        if level == 1 or self._kinds == {schema.types.get(label, "text")}:
            return schema
        types = {**schema.types, label: min(self._kinds - {"text"}, default=schema.types.get(label, "text"))}
        return replace(schema, types=types, mixed=[label])

    @cached_property
    def _kinds(self) -> set[str]:
        parents = (parent for parents in self._links.values() for parent in parents)
        return {"text" if isinstance(parent, str) else type(parent).__name__ for parent in parents}
