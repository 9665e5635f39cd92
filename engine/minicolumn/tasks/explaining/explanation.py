"""The answer of `explain`."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import pyarrow as pa

from minicolumn.errors import ArgumentError, Option
from minicolumn.results import Result, counted
from minicolumn.search.hits import Found
from minicolumn.tasks.classifying.classes import Classes, require_query
from minicolumn.tasks.predicting.predict import Estimates

_NO_EVIDENCE = pa.table({name: pa.nulls(0) for name in ("query", "label", "against", "feature", "log_odds")})


@dataclass(frozen=True, repr=False)
class Explanation(Result, Generic[Found]):
    """Why some queries got their best rows and their classes or estimates."""

    queries: list[Any]  # their ids, or their numbers from 0
    hits: Found
    classes: Classes | None  # None if the index has no labels
    _details: pa.Table  # by `pair`, which counts the real entries of `hits`
    estimates: Estimates | None = None  # the numbers and their ranges, or None if classes were explained
    _comparables: pa.Table | None = None  # of estimates, with a record for each pair
    _evidence: pa.Table | None = None  # if `tune` has saved a blend, by `number` of the query

    def __len__(self) -> int:
        return len(self.queries)

    def _title(self) -> str:
        title = f"How the best rows compare with {counted(len(self), 'query', 'queries')}"
        if len(self) == 1 and self.estimates is not None and np.isfinite(self.estimates.values[0]):
            return f"{title}, whose {self.estimates.target} is estimated at {self.estimates.values[0]:,.6g}"
        if len(self) == 1 and self.classes is not None:
            label = self.classes.labels[0]
            return f"{title}, whose class is {'unknown' if label is None else label}"
        return title

    def _shown(self) -> pa.Table:
        table = self.to_arrow()
        return table.select(["query", "rank", "id", *self._details.drop_columns("pair").column_names])

    def details(self, query: int = 0, rank: int = 1) -> list[dict[str, Any]]:
        """Tell how a query compares with its row of that rank: a record for each feature, or element of a set."""
        found, query = self.hits.found, require_query(query, len(self))
        if not 1 <= rank <= found[query]:
            return []
        pair = found[:query].sum() + rank - 1
        first, end = np.searchsorted(self._details["pair"].to_numpy(), [pair, pair + 1])
        return list(self._details.slice(first, end - first).drop_columns("pair").to_pylist())

    def comparables(self) -> pa.Table:
        """Give the hits of an estimate, each with its `share` of it, its `amount`, and that amount `adjusted`.

        The estimate is the sum of `share` times `adjusted` over all voters. `details` has each feature's part
        of the `adjustment`.
        """
        if self._comparables is None:
            raise ArgumentError(
                "Only an estimate has comparables. Name a column of numbers with ", Option("target"), "."
            )
        hits = self.hits.to_arrow()
        names = [
            name for name in ("query", "rank", "id", "votes", "distance") if name in hits.column_names[:5]
        ]
        return pa.Table.from_arrays(
            hits.select(names).columns + self._comparables.columns, names + self._comparables.column_names
        )

    def evidence(self, query: int | None = None) -> pa.Table:
        """Tell what each feature's curve adds to the log odds of the answer against the runner-up.

        The record with no `feature` has the rest, which is due to the voters and the classes' sizes. There are
        records for one query or for all, and only if `tune` has saved a blend.
        """
        if (table := self._evidence) is None:
            return _NO_EVIDENCE
        if query is not None:
            table = table.filter(table["number"].to_numpy() == require_query(query, len(self)))
        return table.drop_columns("number")

    def to_arrow(self) -> pa.Table:
        """Give all details, each after the fields of its hit."""
        hits, details = self.hits.to_arrow(), self._details.drop_columns("pair")
        names = hits.column_names[: hits.num_columns - len(self.hits.kept)]
        hits = hits.select(names).take(self._details["pair"])
        return pa.Table.from_arrays(hits.columns + details.columns, names + details.column_names)
