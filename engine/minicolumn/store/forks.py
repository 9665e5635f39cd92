"""Keeping connections out of forked children.

A PostgreSQL connection must not be used, or even closed, on both sides of a fork. SQLite is stricter: a
child that inherits any connection to a file believes that it holds the parent's locks, and could hang or
damage the file. So a fork waits for other threads' transactions and closes all idle connections.
"""

import os
import sqlite3
import threading
import time
import weakref
from typing import Protocol

from minicolumn.errors import StorageError

_PATIENCE = 10  # seconds


class Holder(Protocol):
    def release(self, inherited: bool) -> None:
        """Close idle connections, or in the child let go of them untouched."""


class Connection(sqlite3.Connection):
    path: str
    thread: int | None = None  # that is in a transaction on it

    def track(self, path: str) -> None:
        if path in _inherited:
            self.close()
            raise StorageError(
                f"This process was forked while {path} was being read or written, so SQLite cannot use that "
                "file safely here. Fork between calls, or use multiprocessing's 'spawn' start method."
            )
        self.path = path
        _open[id(self)] = self

    def close(self) -> None:
        super().close()
        _open.pop(id(self), None)


holders: "weakref.WeakSet[Holder]" = weakref.WeakSet()
under_way = threading.Lock()  # held during a fork, so that no new transaction starts
_open: "weakref.WeakValueDictionary[int, Connection]" = weakref.WeakValueDictionary()
_inherited: dict[str, list[Connection]] = {}  # kept alive, since closing one could checkpoint the file


def _connections() -> list[Connection]:
    return [connection for reference in _open.valuerefs() if (connection := reference()) is not None]


def _before() -> None:
    under_way.acquire()
    deadline = time.monotonic() + _PATIENCE
    while True:
        for holder in list(holders):
            holder.release(inherited=False)
        busy = [other for other in _connections() if other.thread != threading.get_ident()]
        if not busy or time.monotonic() > deadline:
            return
        time.sleep(0.002)


def _in_child() -> None:
    for connection in _connections():
        _inherited.setdefault(connection.path, []).append(connection)
    _open.clear()
    for holder in list(holders):
        holder.release(inherited=True)
    under_way.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=under_way.release, after_in_child=_in_child)
