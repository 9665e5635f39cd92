"""Keys that a JSON object or a dict leaves out, where its row replaces another.

Some programs leave out what is missing, and others what is unchanged. So neither is guessed where it would matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Flags, Integers
from minicolumn.errors import InputError
from minicolumn.formats.arrays import is_list
from minicolumn.formats.base import Omitted
from minicolumn.index.appending import Appender


@dataclass(frozen=True)
class Omissions:
    """The rows of a chunk that leave out a column, and are its first with their id."""

    source: str
    keys: list[bytes]
    omitted: Omitted

    @classmethod
    def of(cls, source: str, table: pa.Table, keys: Sequence[bytes], omitted: Omitted) -> "Omissions":
        """Find them, and check the other rows against the earlier ones that they replace."""
        latest, earlier = dict[bytes, int](), np.empty(len(keys), np.int64)
        for row, key in enumerate(keys):
            earlier[row], latest[key] = latest.get(key, -1), row
        every, omits = cls(source, list(keys), omitted), np.any(list(omitted.values()), axis=0)
        repeats = np.flatnonzero(omits & (earlier >= 0))
        every.pick(repeats).refuse_losses(table.select(list(omitted)).take(earlier[repeats]))
        return every.pick(np.flatnonzero(omits & (earlier < 0)))

    def pick(self, rows: Integers) -> "Omissions":
        keys = [self.keys[row] for row in rows.tolist()]
        return Omissions(self.source, keys, {name: flags[rows] for name, flags in self.omitted.items()})

    def check(self, appender: Appender) -> None:
        """Check the rows against those that the index has."""
        reader = appender.reader_of(self.keys)
        if reader.segments:
            numbers = reader.row_numbers(self.keys)
            known = self.pick(np.flatnonzero(numbers >= 0))
            places = reader.locate_ids(known.keys, numbers).aligned(numbers[numbers >= 0])
            known.refuse_losses(reader.take(places, list(self.omitted)))

    def refuse_losses(self, replaced: pa.Table) -> None:
        for name, flags in self.omitted.items():
            if (lost := flags & _is_present(replaced[name])).any():
                raise InputError(
                    f"In {self.source}, the row with the id {self.keys[lost.argmax()].decode()!r:.60} leaves out "
                    f"{name!r}, and would replace a row that has a value there. Give the value, or null to blank it."
                )


def _is_present(column: pa.ChunkedArray) -> Flags:
    if is_list(column.type):
        return np.asarray(pc.list_value_length(column).fill_null(0)) > 0
    return ~np.asarray(column.is_null(nan_is_null=True), bool)
