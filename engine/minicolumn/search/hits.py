"""The answer of `query`, as NumPy arrays and as an Arrow table. Each part is worked out when it is first asked for."""

from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.index.carried import arrow_values, python_values
from minicolumn.index.reader import Reader
from minicolumn.results import Result, counted
from minicolumn.search.measure import AnyMeasure, Scores
from minicolumn.search.neighbours import Neighbours

Names: TypeAlias = int | pa.Array  # of some queries: their ids, or the number of the first


def listed_names(names: Names, count: int) -> pa.Array:
    return pa.array(np.arange(names, names + count)) if isinstance(names, int) else names


def joined_names(parts: list[Names]) -> Names:
    """Give the names of consecutive batches of queries."""
    return parts[0] if len(parts) == 1 or isinstance(parts[0], int) else pa.concat_arrays(parts)


class Hits(Result):
    """The best rows for each query, best first. Arrays are (queries, k).

    Entries beyond `found[i]` hold -1 for a row number, and None for any other id, label or kept cell.
    """

    def __init__(self, reader: Reader, measure: AnyMeasure, neighbours: Neighbours, names: Names) -> None:
        self._schema, self._measure, self._neighbours, self._names = reader.schema, measure, neighbours, names
        places = neighbours.places()
        self._texts = {name: reader.promise(places, name) for name in self._schema.carried}

    def __len__(self) -> int:
        return len(self._neighbours)

    def _title(self) -> str:
        return f"The best {counted(self._neighbours.k, 'row')} for {counted(len(self), 'query', 'queries')}"

    @property
    def rows(self) -> Integers:
        """The numbers of the rows."""
        return self._neighbours.best.rows

    @property
    def found(self) -> Integers:
        """For each query, how many of its entries are real."""
        return np.asarray(self._neighbours.found.sum(axis=1))

    @property
    def ids(self) -> NDArray[Any]:
        """The values of the id column, or the row numbers if the index has none."""
        return self.rows if self._schema.roles.id is None else self._id_values

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The labels as they went in. In an index where rows have several, each is a list."""
        return self._values(self._schema.roles.label)

    @cached_property
    def kept(self) -> dict[str, NDArray[Any]]:
        """The cells of each kept column."""
        return {name: self._values(name) for name in self._schema.roles.keep}

    def to_arrow(self) -> pa.Table:
        """Give one record for each real entry, with the fields that the command prints."""
        roles, real = self._schema.roles, self._neighbours.found
        queries, ranks = np.nonzero(real)

        def carried(name: str | None) -> pa.Array:
            texts = self._column(name)
            return arrow_values(
                texts if len(ranks) == real.size else texts.filter(real.ravel()), self._schema, name
            )

        fields = {"query": listed_names(self._names, len(self)).take(queries), "rank": ranks + 1}
        fields["id"] = self.rows[real] if roles.id is None else carried(roles.id)
        fields |= {name: values[real] for name, values in self._scores.items()}
        fields["label"] = carried(roles.label)
        for name in roles.keep:
            fields[f"kept_{name}" if name in fields else name] = carried(name)
        return pa.table(fields)

    @cached_property
    def _scores(self) -> Scores:
        return self._measure.scores(self._neighbours)

    @cached_property
    def _id_values(self) -> NDArray[Any]:
        return self._values(self._schema.roles.id)

    def _column(self, name: str | None) -> pa.Array:
        return pa.nulls(self.rows.size, pa.large_string()) if name is None else self._texts[name]()

    def _values(self, name: str | None) -> NDArray[Any]:
        return python_values(self._column(name), self._schema, name).reshape(self.rows.shape)


Found = TypeVar("Found", bound=Hits, covariant=True)  # the hits of one kind of index
