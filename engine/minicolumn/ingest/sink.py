"""What the resumable ingest needs of a kind of index."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, Self, TypeVar

import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import Option, Part
from minicolumn.formats import ReadOptions, Source, Want
from minicolumn.formats.base import Omitted
from minicolumn.index.handle import IndexHandle
from minicolumn.store.indexes import Json

Content = TypeVar("Content")
Transaction = TypeVar("Transaction")


class Plan(ABC, Generic[Content]):
    """Says how one source is read and prepared. It is picklable, and equal to another that would act alike."""

    @property
    @abstractmethod
    def chunk_rows(self) -> int:
        """The most records to read at once."""

    @abstractmethod
    def wants(self) -> dict[str, Want]:
        """Tell which columns to read, and how."""

    @abstractmethod
    def prepare(self, table: pa.Table) -> Content:
        """Do the work that needs no database. The table has at least one row."""

    def with_omitted(self, content: Content, omitted: Omitted, source: str) -> Content:
        """Tell prepared rows which keys their records left out."""
        return content

    def after(self, content: Content) -> Self:
        """Give the plan for the chunks after this content, which need not be committed yet."""
        return self

    def roles(self) -> Json | None:
        """Give the roles that the columns are stored with, for `Sink.new_roles`."""
        return None

    def trailing_id(self, table: pa.Table) -> str | None:
        """Give the id of the table's last row if its line ends in that id, which may then be cut short."""
        return None


Planned = TypeVar("Planned", bound=Plan[Any])


class Sink(ABC, Generic[Transaction, Planned, Content]):
    """Takes prepared chunks. One transaction may hold any number of them, from any number of files."""

    handle: IndexHandle
    # What to do about a file that has changed, and whose rows have no ids.
    advice_on_change: tuple[Part, ...] = (
        "Use ",
        Option("append", True),
        " to add all of its rows beside the old ones, or ",
        Option("replace", True),
        " to take the old ones out first.",
    )
    advice_on_reloading: tuple[Part, ...] = (
        "To read it again in that way, add ",
        Option("replace", True),
        ".",
    )

    @abstractmethod
    def open(self, path: str, options: ReadOptions) -> Source:
        """Open a file as this kind of index reads it."""

    @abstractmethod
    def plan(self, source: Source) -> Planned:
        """Give a plan for the index as it is now."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[tuple[sa.Connection, int, Transaction]]:
        """Open a transaction, and give its connection, the index's id, and what `add` and `forget` work on."""

    @abstractmethod
    def add(self, transaction: Transaction, plan: Planned, content: Content) -> range:
        """Store prepared rows and give their numbers. It may raise StaleError."""

    @abstractmethod
    def forget(self, transaction: Transaction, rows: range) -> None:
        """Take back rows of a replaced file, or a half-written last line."""

    @abstractmethod
    def is_news(self, plan: Planned, content: Content) -> bool:
        """Tell whether committing this content would change the plans for later chunks and files."""

    @abstractmethod
    def is_enough(self, plan: Planned, rows: int, size: int) -> bool:
        """Tell whether chunks of so many rows and bytes make a commit."""

    def finish(self, transaction: Transaction, plan: Planned) -> None:
        """Hear that the transaction marks a source as finished."""

    def row_of(self, transaction: Transaction, key: str) -> int | None:
        """Give the number of the row that has this id."""
        return None

    def holds(self, rows: range) -> bool:
        """Tell whether none of these rows has been deleted or replaced."""
        return True

    def new_roles(self, used: Json | None) -> list[Option]:
        """Give the roles that this call asks for, and for which a file that was read with these must be read again."""
        return []

    def upserts(self) -> bool:
        """Tell whether a changed file can simply be read again, because its rows replace their former selves."""
        return False

    def explaining(self, plan: Planned, rows_before: int) -> AbstractContextManager[None]:
        """Surround the work on a chunk, for errors that must be told where in the file it lies."""
        return nullcontext()

    def committed(self) -> None:
        """Hear of a commit, outside its transaction."""


AnyPlan = Plan[Any]
AnySink = Sink[Any, Any, Any]
