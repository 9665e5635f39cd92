"""A table or view of an SQL database as a source."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats.arrays import Column, from_values
from minicolumn.formats.base import Want
from minicolumn.formats.cells import Origin
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.tables import Block, BlockSource
from minicolumn.formats.text_columns import read_numbers
from minicolumn.read_options import ReadOptions
from minicolumn.store.user_tables import Grouping, Rows, UserTable


class SqlSource(BlockSource):
    """This reads a table while its transaction lasts. `readings` must be closed before that ends."""

    def __init__(self, table: UserTable, options: ReadOptions, readings: ExitStack) -> None:
        super().__init__(Origin(table.name, options), table.columns, None, named=True)
        self.list_columns, self.fetched = table.list_columns, table.columns
        self._table, self._readings = table, readings
        self.grouping: Grouping | None = None

    def narrow(self, wanted: Collection[str]) -> None:
        """Fetch only the columns that the `wanted` ones come from."""
        lists = {name.rpartition(".")[0] for name in wanted} & self.origin.lengths.keys()
        self.fetched = [name for name in self._table.columns if name in wanted or name in lists]

    def first_cells(self, name: str) -> pa.Array:
        rows = self._table.sample(name)
        return pa.nulls(0) if rows is None else rows.columns()[name]

    def blocks(self, rows: int, start: int, most_bytes: int) -> Iterator[Block]:
        reading = closing(self._table.read(self.fetched, rows, most_bytes, self.grouping))
        parts = self._readings.enter_context(reading)
        return (Block(len(part), _SqlBlock(part, self._table, self.options).columns) for part in parts)


@dataclass
class _SqlBlock:
    rows: Rows
    table: UserTable
    options: ReadOptions

    def columns(self, wants: Mapping[str, Want]) -> dict[str, Column]:
        cells = self.rows.columns()
        if not self.table.is_typed:
            return {name: self._loose(from_values(cells[name]).array, want) for name, want in wants.items()}
        decimals = {name for name in self.table.decimal_columns if wants.get(name) in ("number", "infer")}
        return {
            name: Column(pc.cast(cells[name], pa.float64()) if name in decimals else cells[name])
            for name in wants
        }

    def _loose(self, cells: pa.Array, want: Want) -> Column:
        """Read text as numbers or dates where it is that, as in a CSV file. Other text stays exactly as it is."""
        if not pa.types.is_string(cells.type) or want not in ("number", "infer"):
            return Column(cells)
        trimmed, conventions = pc.utf8_trim_whitespace(cells), Conventions(self.options, {})
        return Column(
            cells, untyped=want == "number" or read_numbers(trimmed, conventions, infer=True) is not None
        )
