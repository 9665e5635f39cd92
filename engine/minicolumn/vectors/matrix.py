"""The features of a large table that are plain floats, from which rows are picked in one pass."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.ragged import starts_of
from minicolumn.vectors.kernels.gathering import gather


class Matrix:
    """Reads the cells where the table has them. Arrow's `take` would copy them twice."""

    def __init__(self, table: pa.Table, numbers: Mapping[str, int]) -> None:
        """`numbers` has the number of each feature."""
        self.names = [
            name
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name in numbers and column.type in (pa.float32(), pa.float64()) and not column.null_count
        ]
        self._table = table.select(self.names)  # keeps the addresses valid
        batches = [batch for batch in self._table.to_batches() if len(batch)]
        self._starts = starts_of([len(batch) for batch in batches])
        self._features = np.array([numbers[name] for name in self.names], np.int64)
        self._widths = np.array([kind.byte_width for kind in self._table.schema.types], np.int64)
        self._addresses = np.empty((len(self.names), len(batches)), np.int64)
        for number, batch in enumerate(batches):
            self._addresses[:, number] = list(map(_address, batch.columns))

    def copy(self, rows: Integers, columns: Reals) -> None:
        """Copy these features of some rows to their places in an array of (feature, row)."""
        pieces = np.searchsorted(self._starts, rows, "right") - 1
        gather(self._addresses, self._widths, self._features, pieces, rows - self._starts[pieces], columns)


def _address(piece: pa.Array) -> int:
    return int(piece.buffers()[1].address + piece.offset * piece.type.byte_width)
