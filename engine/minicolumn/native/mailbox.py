"""Handing a short job to threads that stand by inside a kernel.

Waking a thread through Python, and waiting for it, takes as long as most single queries do. So a helper that was
woken once watches a **mailbox** for a moment, and a kernel that soon has work again posts it there.
"""

import os
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from minicolumn.native.compiler import inlined
from minicolumn.native.simd import atomic_load, atomic_store, atomic_swap, int64s
from minicolumn.native.threads import Threads

# The words of a mailbox: a lock on the others, the job's address, its number, and the threads that are on it.
_LOCK, _JOB, _SERIAL, _WORKERS = range(4)
_LOOKS = 2**20  # that a helper takes before it gives up, in about a third of a millisecond


class Mailbox:
    def __init__(self, threads: int) -> None:
        self.words = np.zeros(8, np.int64)
        self._threads, self._watching, self._lock = Threads(threads), 0, threading.Lock()

    def staff(self, helpers: int, watch: Callable[[], object]) -> None:
        """See to it that so many threads are calling `watch`, without waiting for them."""
        for _ in range(min(helpers, self._threads.count - 1) - self._watching):
            with self._lock:
                self._watching += 1
            self._threads.submit(self._watch, watch)

    def _watch(self, watch: Callable[[], object]) -> None:
        try:
            watch()
        finally:
            with self._lock:
                self._watching -= 1


mailbox_of = cache(Mailbox)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=mailbox_of.cache_clear)


@inlined
def _lock(mailbox: int) -> None:
    while atomic_swap(mailbox + 8 * _LOCK, 1):
        pass


@inlined
def post(mailbox: int, job: int) -> bool:
    """Offer a job to the helpers, unless they have another. If so, it must be withdrawn before its memory goes."""
    _lock(mailbox)
    words = int64s(mailbox)
    is_free = words[_WORKERS] == 0
    if is_free:
        words[_JOB], words[_SERIAL], words[_WORKERS] = job, words[_SERIAL] + 1, 1
    atomic_store(mailbox + 8 * _LOCK, 0)
    return bool(is_free)


@inlined
def withdraw(mailbox: int) -> None:
    """Let no more helpers join, and wait for those that have."""
    _lock(mailbox)
    int64s(mailbox)[_JOB] = 0
    atomic_store(mailbox + 8 * _LOCK, 0)
    while atomic_load(mailbox + 8 * _WORKERS) > 1:
        pass
    leave(mailbox)


@inlined
def join(mailbox: int, seen: int) -> tuple[int, int]:
    """Wait a moment for a job other than the one with the number `seen`, and give its address, or 0, and number."""
    for _ in range(_LOOKS):
        if atomic_load(mailbox + 8 * _SERIAL) != seen:
            _lock(mailbox)
            words = int64s(mailbox)
            job, seen = words[_JOB], words[_SERIAL]
            words[_WORKERS] += job != 0
            atomic_store(mailbox + 8 * _LOCK, 0)
            if job:
                return job, seen
    return 0, seen


@inlined
def leave(mailbox: int) -> None:
    _lock(mailbox)
    int64s(mailbox)[_WORKERS] -= 1
    atomic_store(mailbox + 8 * _LOCK, 0)
