"""The answer of `classify`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.carried import arrow_values, python_values
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Label
from minicolumn.results import Result, counted
from minicolumn.tasks.classifying.class_sizes import ClassSizes
from minicolumn.tasks.classifying.election import Decision
from minicolumn.tasks.classifying.labels import find_class, label_order
from minicolumn.tasks.classifying.levels import Levels
from minicolumn.tasks.classifying.poll import Chances


class Decided(NamedTuple):
    """Some consecutive queries."""

    names: pa.Array
    levels: list[Decision]  # from the labels up
    chances: list[Chances] | None  # likewise, unless finding them takes another search


@dataclass(frozen=True)
class Taxonomy:
    """What an answer must know of its index's classes once the transaction has ended."""

    schema: Schema
    levels: Levels
    sizes: ClassSizes

    @classmethod
    def of(cls, reader: Reader, level: int) -> "Taxonomy":
        """Give the taxonomy of an index, which must have this level."""
        Levels.of(reader).require(level)
        return cls(reader.schema, Levels.of(reader), ClassSizes.of(reader))


class Classes(Result):
    """The class of each query at one level, with the scores of all classes."""

    _blanks: ClassVar = {"label": "(unknown)"}

    def __init__(
        self,
        taxonomy: Taxonomy,
        level: int,
        parts: list[Decided],
        positive: str | None,
        later: Callable[[], list[list[Chances]]] | None,
    ) -> None:
        """`later` finds the chances that the parts lack."""
        self._positive, self._later = positive, later and cache(later)
        self.level, self._taxonomy, self._parts = int(level), taxonomy, parts
        self._schema = taxonomy.levels.schema(taxonomy.schema, level)
        self._batches = [part.levels[level - 1] for part in parts]

    def __len__(self) -> int:
        return sum(len(batch.winners) for batch in self._batches)

    def _title(self) -> str:
        return f"The classes of {counted(len(self), 'query', 'queries')}"

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each query's label as it went in, or None where it is unknown."""
        return self._values(self._texts)

    @cached_property
    def confidence(self) -> Reals:
        """The winning class's share of the voters' weight, or 0 where it is unknown."""
        return np.concatenate([batch.confidence for batch in self._batches])

    @cached_property
    def classes(self) -> NDArray[Any]:
        """All classes of the index at this level, sorted."""
        return self._values(self._columns)

    @cached_property
    def scores(self) -> Reals:
        """The class histograms, as (queries, classes)."""
        scores, first = np.zeros((len(self), len(self._columns))), 0
        for batch in self._batches:
            columns = pc.index_in(batch.tally.classes, self._columns).to_numpy()
            scores[first + batch.tally.queries, columns[batch.tally.codes]] = batch.tally.scores
            first += len(batch.winners)
        return scores

    @cached_property
    def levels(self) -> list["Classes"]:
        """The answer at every level: the labels, then their parents, and so on."""
        positives = {self.level: self._positive}
        return [
            Classes(self._taxonomy, level, self._parts, positives.get(level), self._later)
            for level in range(1, self._taxonomy.levels.count + 1)
        ]

    def probability(self, label: Label) -> Reals:
        """Give each query's probability of having this label. It has enough voters to rank by and to set thresholds.

        Unless `classify` was given `positive`, or `tune` has saved a blend, the first call searches once more.
        Rows that were added since play no part in that.
        """
        text = find_class(self._taxonomy.sizes.at(self.level - 1).texts, label)
        found = [part.chances for part in self._parts if part.chances is not None]
        if len(found) < len(self._parts):
            if self._later is None:
                raise ArgumentError(
                    "These classes have no probabilities. Name a class with ", Option("positive"), "."
                )
            found = self._later()
        return np.concatenate([chances[self.level - 1].of_class(text) for chances in found])

    def histogram(self, query: int) -> dict[Label, float]:
        """Give one query's score for each class that its voters have, highest first."""
        query = require_query(query, len(self))
        for batch in self._batches:
            if query < len(batch.winners):
                break
            query -= len(batch.winners)
        own = _ranked(batch, np.arange(*np.searchsorted(batch.tally.queries, [query, query + 1])))
        labels = self._values(batch.tally.classes.take(batch.tally.codes[own]))
        return dict(zip(labels.tolist(), batch.tally.scores[own].tolist(), strict=True))

    def to_arrow(self) -> pa.Table:
        """Give one record for each query, with the fields that the command prints."""
        names = pa.concat_arrays([part.names for part in self._parts])
        labels = arrow_values(self._texts, self._schema, self._schema.roles.label, single=True)
        fields = {"query": names, "label": labels, "confidence": self.confidence}
        if self._positive is not None:
            fields["probability"] = self.probability(self._positive)
        return pa.table(fields)

    def histograms(self) -> pa.Table:
        """Give a record for each query, level and class that has a voter. With links, labels are text."""
        schema, levels, tables = self._taxonomy.schema, self._taxonomy.levels, []
        for names, decisions, _ in self._parts:
            parts, queries = [], []
            for level, decision in enumerate(decisions, 1):
                tally, order = decision.tally, _ranked(decision, np.arange(len(decision.tally.codes)))
                labels = tally.classes.take(tally.codes[order])
                if levels.count == 1:
                    labels = arrow_values(labels, schema, schema.roles.label, single=True)
                queries.append(tally.queries[order])
                fields = {"query": names.take(queries[-1]), "level": np.full(len(order), level)}
                parts.append(pa.table(fields | {"label": labels, "score": tally.scores[order]}))
            tables.append(pa.concat_tables(parts).take(np.argsort(np.concatenate(queries), kind="stable")))
        return pa.concat_tables(tables)

    @cached_property
    def _texts(self) -> pa.Array:
        return pa.concat_arrays([batch.texts for batch in self._batches])

    @cached_property
    def _columns(self) -> pa.Array:
        texts = self._taxonomy.sizes.at(self.level - 1).texts.unique()
        keys = list(map(label_order, self._values(texts).tolist()))
        return texts.take(np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64))

    def _values(self, texts: pa.Array) -> NDArray[Any]:
        return python_values(texts, self._schema, self._schema.roles.label, single=True)


def require_query(query: int, count: int) -> int:
    if not isinstance(query, int | np.integer) or not -count <= query < count:
        raise ArgumentError(f"There is no query {query!r}. Give the place of one of the {count:,}, from 0.")
    return int(query) % count


def _ranked(decision: Decision, entries: Integers) -> Integers:
    """Sort entries by query, with its winner first and then by falling score."""
    tally = decision.tally
    queries = tally.queries[entries]
    keys = [tally.first_place, tally.first_row, tally.nearest, -tally.scores]
    return entries[
        np.lexsort([*(key[entries] for key in keys), entries != decision.winners[queries], queries])
    ]
