"""Connections that stand by to tell whether an index has changed."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import DBAPICursor

from minicolumn.store import forks
from minicolumn.store.backends import Backend
from minicolumn.store.bulk import placeholder


class Watchers:
    """Every query asks, so these go straight to the driver: SQLAlchemy would take longer than the search."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._query = (
            f"SELECT stamp FROM minicolumn_indexes WHERE name = {placeholder(backend.engine.dialect)}"
        )
        self._idle: list[tuple[sa.PoolProxiedConnection, DBAPICursor]] = []

    def stamp(self, index: str) -> int | None:
        """Give the index's stamp, or None if it takes a transaction to find out what is the matter."""
        if forks.under_way.locked():
            return None
        try:
            watcher, cursor = self._idle.pop()
        except IndexError:
            if (opened := self._backend.watcher()) is None:
                return None
            watcher, cursor = opened, opened.cursor()
        try:
            cursor.execute(self._query, (index,))
            found = cursor.fetchall()
        except self._backend.driver_error:
            watcher.invalidate()
            return None
        self._idle.append((watcher, cursor))
        return int(found[0][0]) if found else None

    def release(self, inherited: bool) -> None:
        """Close these and the backend's idle connections, or in a forked child let go of them untouched."""
        with suppress(IndexError):
            while True:
                watcher, cursor = self._idle.pop()
                if not inherited:
                    cursor.close()
                    watcher.close()
        if inherited:
            self._backend.engine.dispose(close=False)
        else:
            self._backend.engine.pool.dispose()  # in place, so that busy connections come back to it
