"""The sink that turns chunks of files into segments."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import Option, StaleError
from minicolumn.formats import ReadOptions, Source, Want, match_columns
from minicolumn.formats.base import Omitted
from minicolumn.index import cells, merging
from minicolumn.index.appending import Appender
from minicolumn.index.budget import is_full_run
from minicolumn.index.building import Built, checked_ids
from minicolumn.index.codec import Codec
from minicolumn.index.index import Index
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema
from minicolumn.ingest.binding import Binding, bind_rows
from minicolumn.ingest.heritage import Heritage
from minicolumn.ingest.omissions import Omissions
from minicolumn.ingest.sink import Plan, Sink
from minicolumn.roles import Roles
from minicolumn.store.indexes import Json

Opener = Callable[[Any, ReadOptions, Schema], Source]  # reads a user's data as one kind of index does


@dataclass(frozen=True)
class NewRows:
    """Rows under the index's own column names."""

    table: pa.Table | None  # None once a worker has staged them
    keys: list[bytes] | None  # their ids, if the index has an id column
    learnt: Schema  # what they show of the columns
    staged: list[Built] | None = None
    omissions: Omissions | None = None


@dataclass(frozen=True)
class RowPlan(Plan[NewRows]):
    before: Schema  # as stored when the plan was made
    binding: Binding
    codec_type: type[Codec]
    last_column: str | None = None  # of each line, in delimited text
    heritage: Heritage | None = None  # of an export that is the first source

    @cached_property
    def codec(self) -> Codec:
        return self.codec_type(self.binding.schema)

    @property
    def chunk_rows(self) -> int:
        return self.codec.capacity

    def wants(self) -> dict[str, Want]:
        wants, id_column = self.binding.wants(), self.binding.id_column
        return wants if id_column is None else wants | {id_column: "id"}

    def roles(self) -> Json:
        return vars(self.binding.schema.roles)

    def trailing_id(self, table: pa.Table) -> str | None:
        id_column, last = self.binding.id_column, table[-1:].to_pylist()[0]
        # A line of an id and its items also ends in the id while it has no item yet.
        if id_column is not None and (id_column == self.last_column or last.get(self.last_column) == []):
            return cells.text_of(last[id_column])
        return None

    def prepare(self, table: pa.Table, supplied: Mapping[str, pa.ChunkedArray] | None = None) -> NewRows:
        rows, learnt = self.binding.rows(table, supplied)
        id_column = self.binding.schema.roles.id
        keys = None if id_column is None else checked_ids(rows[id_column], id_column)
        return NewRows(self.codec.normalised(rows), keys, learnt)

    def with_omitted(self, content: NewRows, omitted: Omitted, source: str) -> NewRows:
        named = {name: omitted[column] for name, column in self.binding.columns.items() if column in omitted}
        if content.keys is None or not named:
            return content
        return replace(content, omissions=Omissions.of(source, content.table, content.keys, named))

    def after(self, content: NewRows) -> Self:
        return self.having(content.learnt)

    def having(self, learnt: Schema) -> Self:
        return replace(self, binding=replace(self.binding, schema=self.binding.schema.joined(learnt)))

    def schema_after(self, stored: Schema, rows: NewRows) -> Schema:
        """Give the schema of an index once these rows have joined it."""
        planned = self.binding.schema
        if (stored.roles, list(stored.features)) not in [
            (each.roles, list(each.features)) for each in (self.before, planned)
        ]:
            raise StaleError
        return planned.joined(stored).joined(rows.learnt)


class RowSink(Sink[Appender, RowPlan, NewRows]):
    """Adds rows to an index of vectors or sets, with the roles that one call asked for."""

    def __init__(self, index: Index, opener: Opener, asked: Roles) -> None:
        self.handle, self.index, self._opener, self.asked = index.handle, index, opener, asked
        self._has_workers = False

    def open(self, path: Any, options: ReadOptions) -> Source:
        schema = self.index.settings().schema
        expected = Schema(self.asked).known + schema.known
        roles = replace(schema.roles, id=schema.roles.id or self.asked.id)  # it groups a long table of sets
        return self._opener(path, options, replace(schema, roles=roles, columns=expected))

    def plan(self, source: Source) -> RowPlan:
        before = schema = self._schema()
        asked, heritage = self.asked, None
        if not before.features:
            heritage = Heritage.of(source, self.handle.kind, before.roles.extended(asked, fresh=True))
            if heritage is not None:
                schema, asked = heritage.schema, Roles()
        last_column = source.columns[-1] if source.columns and source.options.file_format == "csv" else None
        return RowPlan(before, bind_rows(schema, asked, source), self.index.codec_type, last_column, heritage)

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int, Appender]]:
        with self.index.writer() as writer:
            appender = Appender(writer)
            yield writer.connection, writer.index_id, appender
            appender.flush()

    def add(self, transaction: Appender, plan: RowPlan, content: NewRows) -> range:
        settings = transaction.settings
        if not settings.schema.features and plan.heritage is not None:
            settings = plan.heritage.handed_to(settings)
        schema = plan.schema_after(transaction.reader.spelled_schema(), content)
        transaction.update(replace(settings, schema=schema))
        if content.omissions is not None:
            content.omissions.check(transaction)
        if content.staged is not None:
            self._has_workers = True
            return transaction.flush().append(content.staged, content.keys)
        return transaction.add(content.table, content.keys)

    def is_news(self, plan: RowPlan, content: NewRows) -> bool:
        stored = self._schema()
        return plan.schema_after(stored, content) != stored

    def is_enough(self, plan: RowPlan, rows: int, size: int) -> bool:
        # What workers have staged is in order already, so it need not wait for more.
        return self._has_workers or is_full_run(plan.codec, rows, size, self.index.cache.budget)

    def finish(self, transaction: Appender, plan: RowPlan) -> None:
        """Give the index its roles even if its first file has no rows."""
        settings = transaction.settings
        if not settings.schema.features and settings.schema.roles == plan.before.roles:
            transaction.update(replace(settings, schema=Schema(plan.binding.schema.roles)))

    def forget(self, transaction: Appender, rows: range) -> None:
        writer = transaction.flush()
        for places in writer.reader.between(rows.start, rows.stop):
            writer.delete(places)

    def row_of(self, transaction: Appender, key: str) -> int | None:
        reader = transaction.reader_of([cells.id_key(key)])
        row = int(reader.row_numbers([cells.id_key(key)])[0]) if reader.segments else -1
        return None if row < 0 else row

    def holds(self, rows: range) -> bool:
        with self.index.reader() as reader:
            return sum(places.size for places in reader.between(rows.start, rows.stop)) == len(rows)

    def new_roles(self, used: Json | None) -> list[Option]:
        had = self._first_roles if used is None else Roles.of(**used)
        # A column that had no role then was a feature, which cannot change, or was not in the file.
        known = [*had.carried, *had.ignore]
        wanted = [("label", self.asked.label, [had.label]), ("target", self.asked.target, [had.target])]
        wanted += [("keep", name, [*had.carried]) for name in self.asked.keep]
        return [
            Option(role, name)
            for role, name, holders in wanted
            if name is not None and match_columns(known, [name]).get(name) not in (None, *holders)
        ]

    @cached_property
    def _first_roles(self) -> Roles:
        """The roles before this call, which stand in for those that release 0.1.0 did not record."""
        return self.index.settings().schema.roles

    def upserts(self) -> bool:
        return self.index.settings().schema.roles.id is not None

    def committed(self) -> None:
        merging.tidy(self.index, small_only=self._has_workers)  # large merges here would keep workers waiting

    def _schema(self) -> Schema:
        schema = self.index.settings().schema
        return schema if schema.spellings is not None else self.index.read(Reader.spelled_schema)
