"""The answer of `classify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.segments import cells
from minicolumn.segments.matches import Integers
from minicolumn.segments.results import arrow_values, python_values
from minicolumn.segments.schema import Schema
from minicolumn.voting.tally import Tally


@dataclass
class Decision:
    """One batch of queries."""

    names: Any  # of the queries, as an Arrow array
    tally: Tally
    winners: Integers  # entries of the tally; -1 for unknown

    @property
    def texts(self) -> Any:
        return self.tally.classes.take(
            pa.array(np.append(self.tally.codes, 0)[self.winners], mask=self.winners < 0)
        )


class Classes:
    """The class of each query, with the scores of all classes that got a vote."""

    def __init__(self, schema: Schema, batches: Sequence[Decision]) -> None:
        self._schema, self._batches = schema, batches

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

    def histogram(self, query: int) -> dict[Any, float]:
        """One query's score for each class that it voted for, highest first."""
        query = range(len(self))[query]
        for batch in self._batches:
            if query < len(batch.winners):
                break
            query -= len(batch.winners)
        own = np.arange(*np.searchsorted(batch.tally.queries, [query, query + 1]))
        own = own[np.lexsort([-batch.tally.scores[own], own != batch.winners[query]])]
        labels = self._values(batch.tally.classes.take(batch.tally.codes[own]))
        return dict(zip(labels.tolist(), batch.tally.scores[own].tolist(), strict=True))

    def to_arrow(self) -> Any:
        """One record for each query, with the fields that the command prints."""
        names = pa.concat_arrays([batch.names for batch in self._batches])
        labels = arrow_values(self._texts, self._schema, self._schema.roles.label, single=True)
        return pa.table({"query": names, "label": labels, "confidence": self.confidence})

    @cached_property
    def _texts(self) -> Any:
        return pa.concat_arrays([batch.texts for batch in self._batches])

    @cached_property
    def _columns(self) -> dict[Any, int]:
        labels = {label for batch in self._batches for label in self._values(batch.tally.classes).tolist()}
        return {
            label: n
            for n, label in enumerate(sorted(labels, key=lambda label: (isinstance(label, str), label)))
        }

    def _values(self, texts: Any) -> NDArray[Any]:
        return python_values(texts, self._schema, self._schema.roles.label, single=True)
