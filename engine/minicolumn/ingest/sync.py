"""Making an index equal to a table or view, in its own database or in another."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
import sqlalchemy as sa

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, DamageError, Option, StorageError
from minicolumn.formats import ReadOptions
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
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.postgresql_tables import PostgreSQLTable
from minicolumn.store.user_tables import Digests, Grouping, SQLiteTable, UserTable, checked_name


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
        return with_retries(self._attempt, self.sink)

    def _attempt(self) -> Synced:
        room = None if self.dry_run else self.sink.index.cache.budget // 4
        with closing(Mirror(self.sink, self.progress, room)) as mirror:
            (before, agreed), roles = self._remembered(), mirror.rows.schema.roles
            options = overruled(before.read if before else ReadOptions(), self.read or ReadOptions())
            with self._opened(before, options) as (address, table, whole):
                source = self.sink.open(whole, options)
                plan, shortcut = mirror.rows.planned(source), None
                id_column = plan.binding.id_column or ""
                if source is whole:  # otherwise its rows were gathered into sets
                    whole.narrow(plan.wants())
                    if (digests := table.digests(whole.fetched, id_column)) is not None:
                        shortcut = _Shortcut(mirror, options, digests, id_column, agreed)
                        whole.grouping = shortcut.grouping
                if shortcut is None or shortcut.has_news:
                    mirror.compare(source)
            now = Following(table.name, address, table.id_type(id_column), options)
            changes = mirror.decide(table.name, self.force or self.dry_run, may_repeat_ids=False)

            def remember(connection: sa.Connection, record: IndexRecord, state: State | None) -> None:
                now.save(connection, record.id)
                record.summary["follows"] = (
                    now.table if now.source is None else f"{now.table} in {now.source}"
                )
                if shortcut is not None and state is not None:
                    shortcut.agreement(state, changes.numbers).save(connection, record.id)

            result, is_known = mirror.result, (now, mirror.rows.schema.roles) == (before, roles)
            # Without a commit, other processes have nothing to load again.
            has_news = result.rows or result.removed or not is_known or (shortcut and shortcut.has_news)
            if has_news and not self.dry_run:
                mirror.commit(changes, remember)
            return result

    def _remembered(self) -> tuple[Following | None, Agreement | None]:
        if not self.sink.handle.record().id:
            return None, None
        with self.sink.handle.reading() as (connection, record):
            try:
                return Following.load(connection, record.id), Agreement.load(connection, record.id)
            except DamageError as error:
                if self.table is not None:
                    return None, None
                raise StorageError(
                    f"Damaged data: {error.finding}. Name the table, and its source if any, again."
                ) from None

    @contextmanager
    def _opened(
        self, before: Following | None, options: ReadOptions
    ) -> Iterator[tuple[str | None, UserTable, SqlSource]]:
        """Open the table, and give the address to remember of its database."""
        name = before.table if before and self.table is None else self.table
        if name is None:
            raise ArgumentError(
                f"The index {self.sink.handle.name!r} has not been synced yet. Name a table or view."
            )
        if hide_passwords(checked_name(name)) != name or "://" in name:
            raise ArgumentError("Name a table or view. Its database's URL goes in ", Option("source"), ".")
        own = store = self.sink.handle.store
        with ExitStack() as stack:
            address = before.source if before and self.source is None else self.source
            if address is not None:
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


class _Shortcut:
    """This leaves out the groups of rows whose digests are the same as when the index last equalled the table."""

    def __init__(
        self, mirror: Mirror, options: ReadOptions, digests: Digests, id: str, agreed: Agreement | None
    ) -> None:
        self._reading, self._digests = [vars(mirror.rows.schema.roles), asdict(options)], digests
        self._rows, self._groups, changed = np.empty(0, np.int64), np.empty(0, np.uint16), None
        if agreed is not None and agreed.basis == self._basis(mirror.state):
            changed = {group for group, _ in digests.items() ^ agreed.digests.items()}
            is_equal = ~np.isin(agreed.groups, list(changed))
            self._rows, self._groups = mirror.skip(is_equal), agreed.groups[is_equal]
        self.grouping, self.has_news = Grouping(id, changed), changed != set()

    def agreement(self, state: State, numbers: Integers) -> Agreement:
        """Give what holds once the rows that were read are stored under these numbers."""
        order = np.argsort(np.concatenate([self._rows, numbers]), kind="stable")
        groups = np.concatenate([self._groups, *self.grouping.found])
        return Agreement(self._basis(state), self._digests, groups[order])

    def _basis(self, state: State) -> int:
        """Sum up all but the table itself that decides whether the index equals it."""
        return checksum(json.dumps([state, self._reading]))
