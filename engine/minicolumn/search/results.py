"""Answers, as NumPy arrays and as Arrow tables. Each is worked out when it is first asked for."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.index.carried import arrow_values as arrow_values
from minicolumn.index.carried import python_values as python_values
from minicolumn.native import top_k
from minicolumn.search.matches import Matches


def query_names(names: Any, count: int) -> Any:
    return pa.array(np.arange(names, names + count)) if isinstance(names, int) else names


class Hits(ABC):
    """The best rows for each query, best first. Arrays are (queries, k).

    Entries beyond `found[i]` hold -1 for a row number, and None for any other id, label or kept cell.
    """

    def __init__(self, matches: Matches, k: int) -> None:
        self._matches, self._schema = matches, matches.snapshot.schema
        self._entries = matches.entries
        if (lacking := k - self._entries.shape[1]) > 0:
            self._entries = np.pad(self._entries, [(0, 0), (0, lacking), (0, 0)], constant_values=-1)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: the best {self._entries.shape[1]} rows for {len(self)} queries>"

    @property
    def rows(self) -> NDArray[np.int64]:
        """Row numbers."""
        return self._entries[:, :, top_k.ROW]

    @property
    def found(self) -> NDArray[np.int64]:
        """For each query, how many of its entries are real."""
        return np.asarray((self.rows >= 0).sum(axis=1))

    @property
    def ids(self) -> NDArray[Any]:
        """Values of the id column, or row numbers if the index has none."""
        return self.rows if self._schema.roles.id is None else self._id_values

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Labels as they went in; lists of them in an index where rows have several."""
        return self._values(self._schema.roles.label or "")

    @cached_property
    def kept(self) -> dict[str, NDArray[Any]]:
        """The cells of each kept column."""
        return {name: self._values(name) for name in self._schema.roles.keep}

    def to_arrow(self) -> Any:
        """One record for each real entry, with the fields that the command prints."""
        schema, matches = self._schema, self._matches
        real = self.rows >= 0
        queries, ranks = np.nonzero(real)
        places = self._entries[:, :, top_k.PLACE][real]

        def carried(name: str | None) -> Any:
            return arrow_values(matches.texts(name or "", places), schema, name)

        fields = {"query": query_names(matches.names, len(self)).take(queries), "rank": ranks + 1}
        fields["id"] = self.rows[real] if schema.roles.id is None else carried(schema.roles.id)
        fields |= {name: values[real] for name, values in self._measures().items()}
        fields["label"] = carried(schema.roles.label)
        for name in schema.roles.keep:
            fields[f"kept_{name}" if name in fields else name] = carried(name)
        return pa.table(fields)

    @abstractmethod
    def _measures(self) -> dict[str, NDArray[Any]]:
        """How well the rows match, by field name. The first is the one that ranks, higher being better."""

    @cached_property
    def _id_values(self) -> NDArray[Any]:
        return self._values(self._schema.roles.id or "")

    def _values(self, name: str) -> NDArray[Any]:
        texts = self._matches.texts(name, self._entries[:, :, top_k.PLACE].ravel())
        return python_values(texts, self._schema, name).reshape(self.rows.shape)
