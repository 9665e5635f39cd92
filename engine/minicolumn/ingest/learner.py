"""What the resumable ingest needs of a kind of index."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from minicolumn.formats import ReadOptions, Source, Want
from minicolumn.index.handle import IndexHandle

Writer = TypeVar("Writer")


class StaleError(Exception):
    """A chunk was prepared for a state that has passed. Nothing was committed; start again from the current one."""


class Plan(ABC):
    """How one source is read and prepared. It is picklable, and equal to another that would act alike."""

    @property
    @abstractmethod
    def chunk_rows(self) -> int: ...

    @abstractmethod
    def wants(self) -> dict[str, Want]: ...

    @abstractmethod
    def prepare(self, table: Any) -> Any:
        """The work that needs no database. The table has at least one row."""

    def trailing_id(self, table: Any) -> str | None:
        """The id of the table's last row, if its line ends in that id, which may then be cut short."""
        return None


class Learner(ABC, Generic[Writer]):
    handle: IndexHandle

    @abstractmethod
    def open(self, path: str, options: ReadOptions) -> Source: ...

    @abstractmethod
    def plan(self, source: Source) -> Plan:
        """A plan for the index as it is now."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[tuple[sa.Connection, int, Writer]]:
        """A write transaction: its connection, the index's id, and what `add` and `forget` work on."""

    @abstractmethod
    def add(self, writer: Writer, plan: Plan, prepared: Any) -> range:
        """Store prepared rows and give their numbers. May raise StaleError."""

    @abstractmethod
    def forget(self, writer: Writer, rows: range) -> None:
        """Take back rows of a replaced file, or a half-written last line."""

    def finish(self, writer: Writer, plan: Plan) -> None:
        """Called in the transaction that marks a source as finished."""

    def row_of(self, writer: Writer, key: str) -> int | None:
        """The number of the row that has this id."""
        return None

    def holds(self, rows: range) -> bool:
        """Whether none of these rows has been deleted or replaced."""
        return True

    def upserts(self) -> bool:
        """Whether a changed file can simply be read again, because its rows replace their former selves."""
        return False

    def explaining(self, plan: Plan, rows_before: int) -> AbstractContextManager[None]:
        """Around each chunk, for errors that must be told where in the file it lies."""
        return nullcontext()

    def committed(self) -> None:
        """Called after each commit, outside its transaction."""
