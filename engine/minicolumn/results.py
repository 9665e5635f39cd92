"""What every answer offers: its records for other libraries, and a display for people."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import pyarrow as pa

from minicolumn.errors import import_extra
from minicolumn.table_text import Record, format_table, html_table, html_text, printable

if TYPE_CHECKING:
    import pandas as pd

_MOST_RECORDS, _MOST_FIELDS = 20, 24  # of a display


class Result(ABC):
    """An answer that is also a table of records.

    Printing it shows the first records, and so does a notebook. Libraries that read the Arrow stream protocol
    take it as it is, as in `polars.DataFrame(result)`.
    """

    _blanks: ClassVar[Mapping[str, str]] = {}  # what a display shows for a field's missing values

    @abstractmethod
    def to_arrow(self) -> pa.Table:
        """Give the records that the command of the same name prints, as an Arrow table."""

    def to_pandas(self) -> "pd.DataFrame":
        """Give the same records as a pandas DataFrame. Whole numbers stay exact, even beside missing values."""
        pandas, table = import_extra("pandas", "pandas"), self.to_arrow()
        gapped = {
            column.type: pandas.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
            for column in table.columns
            if column.null_count and pa.types.is_integer(column.type)
        }
        return table.to_pandas(types_mapper=gapped.get)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        records, names, rest = self._excerpt()
        table = format_table(records, names, self._blanks, shutil.get_terminal_size((120, 24)).columns)
        return "\n".join(filter(None, [printable(self._title()), table, rest]))

    def _repr_html_(self) -> str:
        records, names, rest = self._excerpt()
        title, table = html_text(printable(self._title())), html_table(records, names, self._blanks)
        return f"<div><p><b>{title}</b></p>{table}{f'<p>{rest}</p>' if rest else ''}</div>"

    @abstractmethod
    def _title(self) -> str:
        """Say in one line what this is."""

    def _shown(self) -> pa.Table:
        """Give the table whose first records a display shows."""
        return self.to_arrow()

    def _excerpt(self) -> tuple[list[Record], list[str], str]:
        """Give the first records, their first fields, and a line that counts what is left out."""
        table = self._shown()
        shown = table.slice(0, _MOST_RECORDS).select(range(min(table.num_columns, _MOST_FIELDS)))
        hidden = {"more record": len(table) - len(shown), "more field": table.num_columns - shown.num_columns}
        rest = " and ".join(counted(count, noun) for noun, count in hidden.items() if count)
        return shown.to_pylist(), shown.column_names, rest and f"… and {rest}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Give a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
