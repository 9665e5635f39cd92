"""The cells of the best rows of some queries."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.formats import whole
from minicolumn.index import cells
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader


@dataclass(frozen=True)
class Surroundings:
    """Each stored row is read once, however many queries have found it."""

    table: pa.Table
    entries: Integers  # as (query, rank): the row of the table, or -1

    @classmethod
    def read(cls, reader: Reader, places: Places, k: int, names: list[str]) -> "Surroundings":
        """Read the named features of rows that are listed query by query, k for each."""
        found = np.flatnonzero(places.rows >= 0)
        encoded = pa.array(places.rows[found]).dictionary_encode()
        entries, chosen = np.full(places.size, -1), np.empty(len(encoded.dictionary), np.int64)
        entries[found] = encoded.indices.to_numpy()
        chosen[entries[found]] = found
        return cls(reader.take(places.pick(chosen), names), entries.reshape(-1, k))

    def numbers(self, name: str, queries: Integers) -> Reals:
        """Give a number feature as (query, rank), with NaN where there is no cell."""
        return np.append(cells.to_numbers(self.table[name]), np.nan)[self.entries[queries]]

    def commonest(self, name: str, queries: Integers, weights: Reals) -> tuple[pa.Array, Integers]:
        """Give each query the text that has the most weight, and the number of its rows that have any text.

        Of texts with equal weight, that of the best row wins.
        """
        codes, texts = cells.to_codes(self.table[name])
        codes = np.append(codes, -1)[self.entries[queries]]
        keys = np.arange(len(codes))[:, None] * (len(texts) + 1) + codes
        kinds = np.unique(keys.ravel(), return_inverse=True)[1]
        support = np.bincount(kinds, (weights * (codes >= 0)).ravel())[kinds].reshape(codes.shape)
        winners = codes[np.arange(len(codes)), support.round(9).argmax(axis=1)]
        chosen = whole(texts.take(pa.array(winners, mask=winners < 0)))
        return chosen.cast(cells.TEXT), (codes >= 0).sum(axis=1)
