"""Keeping connections and locks out of forked children.

A PostgreSQL connection must not be used, or even closed, on both sides of a fork. SQLite is stricter: a
child that inherits any connection to a file believes that it holds the parent's locks, and could hang or
damage the file. It also inherits the mutex of any thread that was inside SQLite. So a fork waits for other
threads to leave SQLite and closes all idle connections.
"""

import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from minicolumn.errors import StorageError

_PATIENCE = 10  # seconds


class Holder(Protocol):
    def release(self, inherited: bool) -> None:
        """Close idle connections, or in the child let go of them untouched."""


class Connection(sqlite3.Connection):
    """This is a SQLite connection that a fork knows about."""

    path: str
    thread: int | None = None  # that is in a transaction on it
    lasting = True  # it takes locks, so it sees later commits and may be used again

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
migration = threading.RLock()  # Alembic keeps the running migration in a global
_held = ExitStack()
_visitors: list[int] = []  # a thread for each `postponed` block
_open: "weakref.WeakValueDictionary[int, Connection]" = weakref.WeakValueDictionary()
_inherited: dict[str, list[Connection]] = {}  # kept alive, since closing one could checkpoint the file


@contextmanager
def postponed() -> Iterator[None]:
    """Make other threads' forks wait for this block."""
    thread = threading.get_ident()
    with ExitStack() as gate:
        if thread not in _visitors:  # otherwise the fork is waiting for this very thread
            gate.enter_context(under_way)
        _visitors.append(thread)
    try:
        yield
    finally:
        if thread in _visitors:  # a child forgets its parent's other threads
            _visitors.remove(thread)


def connections() -> list[Connection]:
    """List this process's open connections to SQLite files."""
    return [connection for reference in _open.valuerefs() if (connection := reference()) is not None]


def _before() -> None:
    _held.enter_context(under_way)
    thread, deadline = threading.get_ident(), time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        alone = set(_visitors) <= {thread}
        for holder in list(holders):
            holder.release(inherited=False)
        if alone and all(connection.thread == thread for connection in connections()):
            break
        time.sleep(0.002)
    # These come last, because a thread may need them to finish its transaction.
    _held.enter_context(migration)
    if compiler := getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None):
        _held.enter_context(compiler)


def _after() -> None:
    _held.pop_all().close()  # the next fork may begin to fill the stack at once


def _in_child() -> None:
    for connection in connections():
        _inherited.setdefault(connection.path, []).append(connection)
    _open.clear()
    _visitors[:] = [thread for thread in _visitors if thread == threading.get_ident()]
    _after()
    for holder in list(holders):
        holder.release(inherited=True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)
