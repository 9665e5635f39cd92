"""Reading a table or view of the user's own, in one snapshot. Its names are quoted, whatever they contain."""

import difflib
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import cast

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError, InputError, NotFoundError, Option

Groups = NDArray[np.uint16]
Digests = Mapping[int, int]  # of the rows in each group that has any; a row's id decides its group

_FETCHED_CELLS = 2**12
_PYTHON_CELL_BYTES = 64  # an object, and its places in a row and in a column


@dataclass
class Grouping:
    """This makes a read note each row's group in `UserTable.digests`, and lets it take `only` some groups."""

    id: str
    only: Collection[int] | None
    found: list[Groups] = field(default_factory=list)  # each is filled when the columns of its rows are made


class Rows(ABC):
    """These are some rows as the database sent them. Any thread can turn them into columns."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def columns(self) -> Mapping[str, pa.Array | Sequence[object]]:
        """Give each column as an Arrow array, or as Python values where it has no one type."""


class UserTable(ABC):
    """This is a table or view within a read transaction."""

    name: str
    columns: list[str]
    primary_key: str | None  # if it is a single column
    is_typed: bool  # otherwise text may stand for numbers or dates
    list_columns: Sequence[str] = ()
    decimal_columns: Collection[str] = ()  # numbers that come as their exact text

    @abstractmethod
    def read(
        self, names: Sequence[str], most_rows: int, most_bytes: int, grouping: Grouping | None = None
    ) -> Generator[Rows, None, None]:
        """Yield the rows of some columns. Close the generator before the transaction ends."""

    def sample(self, name: str) -> Rows | None:
        """Give the first cells of one of the `list_columns` that are not missing, if it has any."""
        return None

    def digests(self, names: Sequence[str], id: str) -> Digests | None:
        """Sum up some columns by groups of rows, where the database does that faster than it sends them."""
        return None

    @abstractmethod
    def id_type(self, name: str) -> str | None:
        """Give the SQL type that joins with this column, or None if its values must tell."""


class SQLiteTable(UserTable):
    """A table or view in SQLite, where each cell has its own type."""

    is_typed = False

    def __init__(self, connection: sa.Connection, name: str, label: str, id: str | None) -> None:
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        found = self._driver.execute(f"{listing} AND name = ? COLLATE NOCASE", [name]).fetchall()
        if not found:
            raise no_such_table(name, label, (each for (each,) in self._driver.execute(listing).fetchall()))
        self.name = found[0][0]
        query = "SELECT name, pk, upper(type) FROM pragma_table_xinfo(?) WHERE hidden != 1"
        described = self._driver.execute(query, [self.name]).fetchall()
        self._declared = {column: kind for column, _, kind in described}
        self.columns = list(self._declared)
        keys = [column for column, place, _ in described if place]
        self.primary_key = keys[0] if len(keys) == 1 else None
        if id == "rowid" and id not in map(str.lower, self.columns):
            self.columns.insert(0, id)

    def read(
        self, names: Sequence[str], most_rows: int, most_bytes: int, grouping: Grouping | None = None
    ) -> Generator[Rows, None, None]:
        # Without the table's name before it, SQLite would take an unknown column for a string.
        fields = ", ".join(f"own.{quoted(name)}" for name in names)
        cursor = self._driver.execute(f"SELECT {fields} FROM {quoted(self.name)} AS own")
        step = max(1, min(_FETCHED_CELLS // len(names), 64))
        held: list[tuple[object, ...]] = []
        size = 0
        try:
            while fetched := cursor.fetchmany(min(step, most_rows - len(held))):
                held += fetched
                text = sum(len(cell) for cell in fetched[0] if isinstance(cell, str | bytes))
                size += len(fetched) * (text + _PYTHON_CELL_BYTES * len(names))
                if len(held) == most_rows or size >= most_bytes:
                    yield _Tuples(names, held)
                    held, size = [], 0
        except sqlite3.OperationalError as error:
            if str(error).startswith("Could not decode"):
                raise InputError(
                    f"{self.name} holds text that is not UTF-8 ({error!s:.80}). Correct it, or use ",
                    Option("ignore"),
                    ".",
                ) from None
            raise
        finally:
            cursor.close()
        if held:
            yield _Tuples(names, held)

    def id_type(self, name: str) -> str | None:
        return "text" if re.search("CHAR|CLOB|TEXT", self._declared.get(name, "")) else None


class _Tuples(Rows):
    """Rows as the driver of SQLite gave them."""

    def __init__(self, names: Sequence[str], rows: list[tuple[object, ...]]) -> None:
        self._names, self._rows = names, rows

    def __len__(self) -> int:
        return len(self._rows)

    def columns(self) -> Mapping[str, Sequence[object]]:
        cells = list(chain.from_iterable(self._rows))  # slicing this is several times faster than `zip`
        return {name: cells[place :: len(self._names)] for place, name in enumerate(self._names)}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def checked_name(name: object) -> str:
    """Refuse what no database takes as the name of a table or column."""
    if (
        not isinstance(name, str)
        or not name
        or "\0" in name
        or name.encode(errors="replace").decode() != name
    ):
        raise ArgumentError(f"{name!r:.60} cannot be the name of a table or column.")
    return name


def no_such_table(name: str, label: str, known: Iterable[str]) -> NotFoundError:
    by_lower = {each.lower(): each for each in known if not each.startswith(("minicolumn_", "sqlite_"))}
    close = difflib.get_close_matches(name.lower(), by_lower, 1)
    advice = (
        (f"Did you mean {by_lower[close[0]]!r}?",)
        if close
        else ("For another database, use ", Option("source"), ".")
    )
    return NotFoundError(f"There is no table or view {name!r} in {label}. ", *advice)
