"""The stored rows as their own test set: each is held out alone, or together with its group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError
from minicolumn.formats import find_column
from minicolumn.formats.arrays import is_list, whole
from minicolumn.index import cells
from minicolumn.index.reader import View
from minicolumn.index.schema import require_column
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.search.matches import Matches
from minicolumn.search.search import Request, Searcher, search
from minicolumn.tasks.deciding import Absent, count_texts
from minicolumn.tasks.leaving_out import search_without


@dataclass
class Held:
    """Rows that can be searched for together."""

    chosen: Integers  # into the arrays of their Holdout
    rows: Integers
    others: Condition | None  # what the rows outside their groups meet
    absent: Absent

    def search(self, view: View, searcher: Searcher, queries: Any, request: Request) -> Matches:
        if self.others is None:
            return search_without(view, searcher, queries, request, self.rows)
        return search(
            view, searcher, queries, replace(request, conditions=(*request.conditions, self.others))
        )


class Holdout:
    """The rows that meet the conditions, by row number."""

    def __init__(self, view: View, conditions: Sequence[Condition], group: str | None, most_folds: int):
        self.view, schema = view, view.snapshot.schema
        places, rows = [], []
        for number, segment in enumerate(view.snapshot.segments):
            passing = np.flatnonzero(filters.passing(view, segment, conditions))
            positions, numbers = view.in_row_order(segment, passing)
            places.append(number << 32 | positions)
            rows.append(numbers)
        if sum(map(len, rows)) < 2:
            raise ArgumentError(
                f"Holding rows out takes at least two with a label, and the index "
                f"{view.snapshot.record.name!r} has {sum(map(len, rows))} to use. Ingest more, or widen --where."
            )
        self.places, self.rows = np.concatenate(places), np.concatenate(rows)
        self.labels = self._column(schema.roles.label or "")
        self.protocol = "leave-one-out"
        self.groups: NDArray[np.int32] | None = None
        if group is not None:
            self._split(str(group), most_folds)

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, count: int) -> Integers:
        """At most `count` rows in random order, the same ones each time."""
        return np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)

    def batches(self, chosen: Integers, size: int) -> Iterator[Held]:
        chosen = np.sort(chosen)
        for fold in [None] if self.groups is None else np.unique(self.folds[chosen]).tolist():
            own, others, absent = chosen, None, None
            if fold is not None:
                own = chosen[self.folds[chosen] == fold]
                others = filters.outside(self._group, self._values[fold])
                absent = Absent(count_texts(self.labels.filter(self.folds == fold)))
            for first in range(0, len(own), size):
                part = own[first : first + size]
                yield Held(part, self.rows[part], others, absent or Absent(own=self.labels.take(part)))

    def table(self, chosen: Integers, names: Sequence[str] | None = None) -> Any:
        return rows_at(self.view, self.places[chosen], names)

    def _column(self, name: str) -> Any:
        return whole(rows_at(self.view, self.places, [name])[0])

    def _split(self, name: str, most_folds: int) -> None:
        schema = self.view.snapshot.schema
        if find_column(schema.roles.ignore, name):
            raise ArgumentError(
                f"The column {name!r} was not stored. Ingest with --keep in place of --ignore."
            )
        self._group = require_column([*schema.carried, *schema.features], name, "the index")
        column = self._column(self._group)
        if is_list(column.type) or self._group == schema.roles.label:
            raise ArgumentError(f"Rows cannot be grouped by {name!r}. Name a kept column, such as a subject.")
        if column.null_count:
            raise ArgumentError(
                f"{column.null_count:,} rows have no {self._group!r}, so their group is unknown. "
                "Fill those cells, or leave the rows out with --where."
            )
        self.groups, values = cells.to_codes(cells.to_text(column, name)[0])
        if len(values) < 2:
            raise ArgumentError(f"All rows have the same {self._group!r}. --group needs at least two groups.")
        count = min(len(values), most_folds)
        folds = np.random.default_rng(0).permutation(len(values)) % count
        self.folds = folds[self.groups]
        self._values = [tuple(values.filter(folds == fold).to_pylist()) for fold in range(count)]
        scheme = "leave-one-group-out" if count == len(values) else f"{count} folds of groups"
        self.protocol = f"{scheme} by {self._group} ({len(values):,} groups)"


def rows_at(view: View, places: Integers, names: Sequence[str] | None = None) -> Any:
    """The stored rows at one or more places, in that order."""
    order = np.argsort(places >> 32, kind="stable")
    tables = [
        view.table(view.snapshot.segments[part[0] >> 32], part & 0xFFFF, names)
        for part in np.split(places[order], np.flatnonzero(np.diff(places[order] >> 32)) + 1)
    ]
    table = pa.concat_tables(tables)
    return table if (np.diff(order) == 1).all() else table.take(np.argsort(order))
