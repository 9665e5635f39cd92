"""Making an index equal to a table or view, in its own database or in another."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace

import pyarrow as pa
import sqlalchemy as sa

from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import ReadOptions
from minicolumn.index import cells
from minicolumn.ingest.comparing import State
from minicolumn.ingest.following import Agreement, Following
from minicolumn.ingest.history import overruled
from minicolumn.ingest.mirror import Mirror, Synced, with_retries
from minicolumn.ingest.rows import RowSink
from minicolumn.ingest.sql_source import SqlSource
from minicolumn.passwords import hide_passwords, without_passwords
from minicolumn.progress import Report
from minicolumn.store.checksums import checksum
from minicolumn.store.connection import Store
from minicolumn.store.postgresql_tables import PostgreSQLTable
from minicolumn.store.user_tables import Digests, Picked, SQLiteTable, UserTable, checked_name

_IDS_AT_ONCE = 2**17


@dataclass
class Sync:
    """These are one call's settings. What it leaves out is taken from the call before."""

    sink: RowSink
    table: str | None
    source: str | os.PathLike[str] | None
    read: ReadOptions | None
    force: bool
    dry_run: bool
    progress: Report | None

    def run(self) -> Synced:
        return with_retries(self._attempt)

    def _attempt(self) -> Synced:
        with closing(Mirror(self.sink, self.progress)) as mirror:
            (before, agreed), roles = self._remembered(), mirror.rows.schema.roles
            options = overruled(before.read if before else ReadOptions(), self.read or ReadOptions())
            with self._opened(before, options) as (address, table, source):
                digests, id_column = self._compare(mirror, table, source, agreed)
            now = Following(table.name, address, table.id_type(id_column), options)
            changes = mirror.decide(table.name, self.force or self.dry_run, may_repeat_ids=False)

            def agreement(state: State) -> Agreement | None:
                return None if digests is None else Agreement(_basis(mirror, state, options), digests)

            def remember(connection: sa.Connection, index_id: int, state: State | None) -> None:
                now.save(connection, index_id)
                if state is not None and (reached := agreement(state)):
                    reached.save(connection, index_id)

            is_known = (now, mirror.rows.schema.roles) == (before, roles) and agreement(mirror.state) in (
                None,
                agreed,
            )
            # Without a commit, other processes have nothing to load again.
            if not self.dry_run and (mirror.result.rows or mirror.result.removed or not is_known):
                mirror.commit(changes, remember)
            return mirror.result

    def _compare(
        self, mirror: Mirror, table: UserTable, whole: SqlSource, agreed: Agreement | None
    ) -> tuple[Digests | None, str]:
        """Read the rows that may have changed since the index `agreed` with the table.

        Give the table's digests now, and its column of ids.
        """
        source = self.sink.open(whole, whole.options)
        plan = mirror.rows.planned(source)
        wanted, id_column, digests = plan.wants(), plan.binding.id_column or "", None
        if source is whole:  # otherwise its rows were gathered into sets
            source = whole.narrowed(wanted)
            digests = table.digests(source.fetched, id_column)
        if digests is not None and agreed and agreed.basis == _basis(mirror, mirror.state, whole.options):
            changed = {group for group, _ in digests.items() ^ agreed.digests.items()}
            if not changed:
                mirror.assume_all_equal()
                return digests, id_column
            if mirror.assume_equal(_ids(whole, Picked(id_column, changed, inside=False))):
                source = whole.narrowed(wanted, Picked(id_column, changed, inside=True))
        mirror.compare(source)
        return digests, id_column

    def _remembered(self) -> tuple[Following | None, Agreement | None]:
        if not self.sink.handle.record().id:
            return None, None
        with self.sink.handle.reading() as (connection, record):
            return Following.load(connection, record.id), Agreement.load(connection, record.id)

    @contextmanager
    def _opened(
        self, before: Following | None, options: ReadOptions
    ) -> Iterator[tuple[str | None, UserTable, SqlSource]]:
        """Open the table, and give the address to remember of its database."""
        name = self.table if self.table is not None or before is None else before.table
        if name is None:
            raise ArgumentError(
                f"The index {self.sink.handle.name!r} has not been synced yet. Name a table or view."
            )
        if hide_passwords(checked_name(name)) != name or "://" in name:
            raise ArgumentError("Name a table or view. Its database's URL goes in ", Option("source"), ".")
        own = store = self.sink.handle.store
        with ExitStack() as stack:
            if (
                address := self.source if self.source is not None or before is None else before.source
            ) is not None:
                store = stack.enter_context(closing(Store(os.fspath(address), own.backend.lock_timeout)))
            connection = stack.enter_context(store.visiting())
            id_column = self.sink.asked.id or self.sink.index.settings().schema.roles.id
            table = (
                SQLiteTable(connection, name, store.label, id_column)
                if store.backend.is_local
                else PostgreSQLTable(connection, name, store.label)
            )
            if id_column is None:
                self._take_primary_key(table)
            public = [
                each.backend.address if each.backend.is_local else without_passwords(each.backend.address)
                for each in (store, own)
            ]
            yield None if public[0] == public[1] else public[0], table, SqlSource(table, options, stack)

    def _take_primary_key(self, table: UserTable) -> None:
        if table.primary_key is None:
            raise ArgumentError(
                f"{table.name} has no primary key of one column. Name a column that tells its rows apart with ",
                Option("id"),
                ".",
            )
        self.sink.asked = replace(self.sink.asked, id=table.primary_key)


def _basis(mirror: Mirror, state: State, options: ReadOptions) -> int:
    """Sum up all but the table itself that decides whether the index equals it."""
    return checksum(json.dumps([state, vars(mirror.rows.schema.roles), asdict(options)]))


def _ids(source: SqlSource, picked: Picked) -> pa.ChunkedArray:
    """Give the ids of some rows as an index stores them."""
    chunks = source.narrowed([picked.id], picked).chunks(_IDS_AT_ONCE)
    columns = (chunk.read({picked.id: "id"}, {}).table[0] for chunk in chunks)
    return pa.chunked_array([cells.to_text(column, picked.id)[0] for column in columns], cells.TEXT)
