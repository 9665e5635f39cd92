"""The answer of `query`, as NumPy arrays and as an Arrow table. Each part is worked out when it is first asked for."""

from collections.abc import Callable, Container, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.dates import as_times
from minicolumn.formats import is_list, whole
from minicolumn.index.carried import arrow_values, python_values
from minicolumn.index.cells import to_numbers
from minicolumn.index.places import Places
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
    """The best stored rows for each query, best first. Each array has a row for each query, and k columns.

    Query i has `found[i]` real entries, which may be fewer than k. The rest hold -1 for a row number, and None
    for any other id, label or kept cell.
    """

    def __init__(
        self,
        reader: Reader,
        measure: AnyMeasure,
        neighbours: Neighbours,
        names: Names,
        features: Sequence[str] = (),
    ) -> None:
        self._schema, self._measure, self._neighbours, self._names = reader.schema, measure, neighbours, names
        self._texts: dict[str, Callable[[], pa.Array]] = {}
        self._features: dict[str, pa.Array] = {}
        if (carried := self._schema.carried) or features:
            places = neighbours.places()
            self._texts = {name: reader.promise(places, name) for name in carried}
            self._features = _features(reader, places, features) if features else {}

    def __len__(self) -> int:
        return len(self._neighbours)

    def _title(self) -> str:
        queries, most = counted(len(self), "query", "queries"), int(self.found.max(initial=0))
        return f"The best {counted(most, 'row')} for {queries}" if most else f"No row was found for {queries}"

    @property
    def rows(self) -> Integers:
        """The numbers of the stored rows, which count from 0 in the order of arrival."""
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
    def targets(self) -> Reals:
        """The values of the target column, with NaN where a row has none."""
        return to_numbers(self._column(self._schema.roles.target).cast(pa.float64())).reshape(self.rows.shape)

    @cached_property
    def kept(self) -> dict[str, NDArray[Any]]:
        """The cells of each kept column."""
        return {name: self._values(name) for name in self._schema.roles.keep}

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The stored cells of each kept column, and of each feature that `columns=` asked for.

        Dates of a feature are UTC times. A missing one is NaT, a missing number NaN, and any other cell None.
        """
        features = {name: cells.to_numpy(zero_copy_only=False) for name, cells in self._features.items()}
        return self.kept | {name: cells.reshape(self.rows.shape) for name, cells in features.items()}

    def to_arrow(self) -> pa.Table:
        """Give one record for each row that was found, with the fields that the command prints."""
        roles, real = self._schema.roles, self._neighbours.found
        queries, ranks = np.nonzero(real)

        def found(cells: pa.Array) -> pa.Array:
            return cells if len(ranks) == real.size else cells.filter(real.ravel())

        def carried(name: str) -> pa.Array:
            return arrow_values(found(self._column(name)), self._schema, name)

        names = self._names
        fields = {
            "query": queries + names if isinstance(names, int) else names.take(queries),
            "rank": ranks + 1,
        }
        fields["id"] = self.rows[real] if roles.id is None else carried(roles.id)
        fields |= {name: values[real] for name, values in self._scores.items()}
        if roles.label is not None:
            fields["label"] = carried(roles.label)
        if roles.target is not None:
            fields["target"] = carried(roles.target)
        for name in roles.keep:
            fields[_unused(name, "kept_", fields)] = carried(name)
        for name, cells in self._features.items():
            fields[_unused(name, "stored_", fields)] = found(cells)
        return pa.table(fields)

    def by_query(self) -> list[dict[str, Any]]:
        """Give the same records as plain values: for each query, its name in `query` and its list of `hits`."""
        records, names = iter(self.to_arrow().to_pylist()), listed_names(self._names, len(self)).to_pylist()
        answers = [
            {"query": name, "hits": list(islice(records, count))}
            for name, count in zip(names, self.found.tolist(), strict=True)
        ]
        for hit in (hit for answer in answers for hit in answer["hits"]):
            del hit["query"]
        return answers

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


def _features(reader: Reader, places: Places, names: Sequence[str]) -> dict[str, pa.Array]:
    if reader.segments and not (places.rows >= 0).any():
        # Any stored row tells the columns' types, which all batches of an answer must share.
        types = reader.take(reader.places(0).pick(slice(1)), names).schema.types
        columns = [pa.nulls(places.size, kind) for kind in types]
    else:
        columns = list(map(whole, reader.take(places, names).columns))
    dates = {name for name in names if reader.schema.widths.get(name) == "time"}
    return {
        name: as_times(to_numbers(cells)) if name in dates and not is_list(cells.type) else cells
        for name, cells in zip(names, columns, strict=True)
    }


def _unused(name: str, prefix: str, taken: Container[str]) -> str:
    """Give a stored column a name that none of the answer's own fields has."""
    while name in taken:
        name = prefix + name
    return name


Found = TypeVar("Found", bound=Hits, covariant=True)  # the hits of one kind of index
