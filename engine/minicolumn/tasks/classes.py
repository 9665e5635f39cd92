"""The answer of `classify`."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError
from minicolumn.index import cells
from minicolumn.index.schema import Schema
from minicolumn.search.results import arrow_values, python_values
from minicolumn.tasks.deciding import Decision
from minicolumn.tasks.levels import Levels


class Classes:
    """The class of each query at one level, with the scores of all classes that got a vote."""

    def __init__(self, schema: Schema, levels: Levels, level: int, batches: Iterable[list[Decision]]) -> None:
        self.level, batches = levels.require(level), list(batches)
        self._all = schema, levels, batches
        self._schema, self._batches = levels.schema(schema, level), [batch[level - 1] for batch in batches]

    def __len__(self) -> int:
        return sum(len(batch.winners) for batch in self._batches)

    def __repr__(self) -> str:
        return f"<Classes of {len(self)} queries>"

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each query's label as it went in, or None where it is unknown."""
        return self._values(self._texts)

    @cached_property
    def confidence(self) -> NDArray[np.float64]:
        """The winning class's share of the voters' weight, or 0 where it is unknown."""
        return np.concatenate([np.append(batch.tally.scores, 0.0)[batch.winners] for batch in self._batches])

    @cached_property
    def classes(self) -> NDArray[Any]:
        """The labels that got a vote from any query, sorted."""
        return cells.to_array(list(self._columns))

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """The class histograms, as (queries, classes)."""
        scores, first = np.zeros((len(self), len(self.classes))), 0
        for batch in self._batches:
            columns = np.array(
                [self._columns[label] for label in self._values(batch.tally.classes).tolist()], np.int64
            )
            scores[first + batch.tally.queries, columns[batch.tally.codes]] = batch.tally.scores
            first += len(batch.winners)
        return scores

    @cached_property
    def levels(self) -> list["Classes"]:
        """The answer at every level: the labels, then their parents, and so on."""
        schema, levels, batches = self._all
        return [Classes(schema, levels, level, batches) for level in range(1, levels.count + 1)]

    def histogram(self, query: int) -> dict[Any, float]:
        """One query's score for each class that it voted for, highest first."""
        query = require_query(query, len(self))
        for batch in self._batches:
            if query < len(batch.winners):
                break
            query -= len(batch.winners)
        own = _ranked(batch, np.arange(*np.searchsorted(batch.tally.queries, [query, query + 1])))
        labels = self._values(batch.tally.classes.take(batch.tally.codes[own]))
        return dict(zip(labels.tolist(), batch.tally.scores[own].tolist(), strict=True))

    def to_arrow(self) -> Any:
        """One record for each query, with the fields that the command prints."""
        names = pa.concat_arrays([batch.names for batch in self._batches])
        labels = arrow_values(self._texts, self._schema, self._schema.roles.label, single=True)
        return pa.table({"query": names, "label": labels, "confidence": self.confidence})

    def histograms(self) -> Any:
        """An Arrow record for each query, level and class that got a vote. With links, labels are text."""
        schema, levels, batches = self._all
        tables = []
        for batch in batches:
            parts, queries = [], []
            for level, decision in enumerate(batch, 1):
                tally, order = decision.tally, _ranked(decision, np.arange(len(decision.tally.codes)))
                labels = tally.classes.take(tally.codes[order])
                if levels.count == 1:
                    labels = arrow_values(labels, schema, schema.roles.label, single=True)
                queries.append(tally.queries[order])
                fields = {"query": decision.names.take(queries[-1]), "level": np.full(len(order), level)}
                parts.append(pa.table(fields | {"label": labels, "score": tally.scores[order]}))
            tables.append(pa.concat_tables(parts).take(np.argsort(np.concatenate(queries), kind="stable")))
        return pa.concat_tables(tables)

    @cached_property
    def _texts(self) -> Any:
        return pa.concat_arrays([batch.texts for batch in self._batches])

    @cached_property
    def _columns(self) -> dict[Any, int]:
        labels = {label for batch in self._batches for label in self._values(batch.tally.classes).tolist()}
        return {label: n for n, label in enumerate(sorted(labels, key=label_order))}

    def _values(self, texts: Any) -> NDArray[Any]:
        return python_values(texts, self._schema, self._schema.roles.label, single=True)


def require_query(query: Any, count: int) -> int:
    if not isinstance(query, int | np.integer) or not -count <= query < count:
        raise ArgumentError(f"There is no query {query!r}. Give the place of one of the {count:,}, from 0.")
    return int(query) % count


def label_order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label


def _ranked(decision: Decision, entries: Integers) -> Integers:
    """By query, with its winner first and then by falling score."""
    tally = decision.tally
    queries = tally.queries[entries]
    keys = [tally.first_place, tally.first_row, tally.nearest, -tally.scores]
    return entries[
        np.lexsort([*(key[entries] for key in keys), entries != decision.winners[queries], queries])
    ]
