"""The answer of `explain`."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import pyarrow as pa

from minicolumn.results import Result, counted
from minicolumn.search.hits import Found
from minicolumn.tasks.classes import Classes, require_query


@dataclass(frozen=True, repr=False)
class Explanation(Result, Generic[Found]):
    """Why some queries got their best rows and their classes."""

    queries: list[Any]  # their ids, or their numbers from 0
    hits: Found
    classes: Classes | None  # None if the index has no labels
    _details: pa.Table  # by `pair`, which counts the real entries of `hits`

    def __len__(self) -> int:
        return len(self.queries)

    def _title(self) -> str:
        return f"How the best rows compare with {counted(len(self), 'query', 'queries')}"

    def details(self, query: int = 0, rank: int = 1) -> list[dict[str, Any]]:
        """Tell how a query compares with its row of that rank: a record for each feature, or element of a set."""
        found, query = self.hits.found, require_query(query, len(self))
        if not 1 <= rank <= found[query]:
            return []
        pair = found[:query].sum() + rank - 1
        first, end = np.searchsorted(self._details["pair"].to_numpy(), [pair, pair + 1])
        return list(self._details.slice(first, end - first).drop_columns("pair").to_pylist())

    def to_arrow(self) -> pa.Table:
        """Give all details, each after the fields of its hit."""
        hits, details = self.hits.to_arrow(), self._details.drop_columns("pair")
        names = hits.column_names[: hits.num_columns - len(self.hits.kept)]
        hits = hits.select(names).take(self._details["pair"])
        return pa.Table.from_arrays(hits.columns + details.columns, names + details.column_names)
