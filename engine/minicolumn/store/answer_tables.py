"""Creating and filling a table of the user's own, within the caller's transaction."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from minicolumn.errors import ArgumentError, ExistsError, Option
from minicolumn.store.user_tables import checked_name, quoted

_MOST_NAME_BYTES = 63  # PostgreSQL would cut a longer name short
_BATCH_CELLS = 2**18
# The other types are kept as text.
_IN_SQLITE = {"bigint": "INTEGER", "boolean": "INTEGER", "double precision": "REAL"}
_SQLITE_KIND = "SELECT type FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type != 'trigger'"
_POSTGRESQL_KIND = """
    SELECT CASE WHEN relkind IN ('r', 'p') THEN 'table' WHEN relkind IN ('v', 'm') THEN 'view' ELSE 'object' END
    FROM pg_class WHERE oid = to_regclass(%s)"""
_SQLITE_COLUMNS = "SELECT name, upper(type) FROM pragma_table_info(?)"
_POSTGRESQL_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""


class AnswerTable:
    """This is the table of some name, which need not exist."""

    def __init__(self, connection: sa.Connection, name: str) -> None:
        self._driver = cast(Any, connection.connection.driver_connection)
        self._is_sqlite = connection.dialect.name == "sqlite"
        self.name, self._quoted = name, self._quote(name)
        self._key = [name if self._is_sqlite else self._quoted]
        if name.lower().startswith(("minicolumn_", "sqlite_" if self._is_sqlite else "pg_")):
            raise ArgumentError(f"Names that start like {name!r} are reserved. Choose another for the table.")

    def exists(self, may_replace: bool) -> bool:
        """Tell whether there is a table to replace, and refuse anything else that has the name."""
        found = self._driver.execute(
            _SQLITE_KIND if self._is_sqlite else _POSTGRESQL_KIND, self._key
        ).fetchall()
        if found and found[0][0] != "table":
            raise ExistsError(f"The {found[0][0]} {self.name!r} is not a table. Choose another name.")
        if found and not may_replace:
            raise ExistsError(
                f"The table {self.name!r} exists already. Choose another name, or use ",
                Option("replace", True),
                ".",
            )
        return bool(found)

    def write(self, types: Mapping[str, str], tables: Iterable[pa.Table], may_replace: bool) -> None:
        """Make the table hold these rows. `types` has each column's type as PostgreSQL names it."""
        if self._is_sqlite:
            types = {name: _IN_SQLITE.get(kind, "TEXT") for name, kind in types.items()}
        columns = ", ".join(f"{self._quote(name)} {kind}" for name, kind in types.items())
        create = f"CREATE TABLE {self._quoted} ({columns})"
        if not self.exists(may_replace):
            self._driver.execute(create)
        elif self._columns() == list(types.items()):  # its indexes, grants and views then stay
            self._driver.execute(f"DELETE FROM {self._quoted}")
        else:
            self._driver.execute(f"DROP TABLE {self._quoted}")
            self._driver.execute(create)
        batches = (batch for table in tables for batch in table.to_batches(_BATCH_CELLS // len(types) + 1))
        (self._insert if self._is_sqlite else self._copy)(batches)

    def _columns(self) -> list[tuple[str, str]]:
        return list(
            self._driver.execute(_SQLITE_COLUMNS if self._is_sqlite else _POSTGRESQL_COLUMNS, self._key)
        )

    def _insert(self, batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            statement = f"INSERT INTO {self._quoted} VALUES ({', '.join('?' * batch.num_columns)})"
            self._driver.executemany(statement, zip(*map(_python_cells, batch.columns), strict=True))

    def _copy(self, batches: Iterable[pa.RecordBatch]) -> None:
        with self._driver.cursor().copy(f"COPY {self._quoted} FROM STDIN (FORMAT csv)") as copy:
            for batch in batches:
                pyarrow.csv.write_csv(
                    batch, text := pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
                )
                copy.write(memoryview(text.getvalue()))

    def _quote(self, name: str) -> str:
        if len(checked_name(name).encode()) > _MOST_NAME_BYTES and not self._is_sqlite:
            raise ArgumentError(
                f"PostgreSQL takes names of up to {_MOST_NAME_BYTES} bytes, and {name!r} is longer."
            )
        return quoted(name)


def _python_cells(column: pa.Array) -> list[object]:
    is_plain = not column.null_count and pa.types.is_primitive(column.type)
    return list(column.to_numpy(zero_copy_only=False).tolist() if is_plain else column.to_pylist())
