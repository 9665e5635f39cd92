"""The threads that run kernels.

numba's own pool survives neither forks nor concurrent callers, and that of `concurrent.futures` refuses
work once the main thread has ended.
"""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import TypeVar, TypeVarTuple

from minicolumn.native.cores import core_count

# pyarrow imports pandas on first use, and pandas needs this module, which cannot load after the main thread ends.
with suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# The caller waits for so many seconds at a time. A signal does not end a wait if it comes just before it, or if
# a library such as polars has asked for interrupted system calls to be restarted.
_SPELL = 0.05


class Threads:
    """This runs work on `count` threads, which it shares with every other `Threads` of that count."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or core_count()

    def submit(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Future[Result]:
        future: Future[Result] = Future()
        _pool(self.count).put(partial(_settle, future, partial(function, *arguments)))
        return future

    def together(self, work: Callable[[], object], stop: Callable[[], None], *, brief: bool) -> None:
        """Call a kernel on every thread. The calls share out the work themselves.

        Python handles Ctrl-C only between calls, so the caller takes part only in `brief` work, and otherwise
        waits. If it is interrupted, `stop` tells the kernels to return. `work` must hold a reference to every
        array that they read, so that none is freed under them even if that wait is interrupted too.
        """
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        helpers = [_Helper(work, outcomes) for _ in range(self.count - brief)]
        try:
            for helper in helpers:
                _pool(self.count).put(helper.run)
            if brief:
                work()
            elif error := _next_outcome(outcomes):
                raise error
            # Once one call has returned no work is left, so those that have not begun need not.
            _dismiss(helpers)
            while not outcomes.empty():
                if error := outcomes.get():
                    raise error
        except BaseException:
            stop()
            _dismiss(helpers)
            raise

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield results in order, with few items in flight. `items` is advanced on the calling thread."""
        if self.count == 1:
            yield from map(function, items)
            return
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(self.submit(function, item))
                if len(running) > self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


def _settle(future: Future[Result], call: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)


class _Helper:
    """This is one call of a kernel on another thread. A `Future` would cost as much as a short search."""

    def __init__(self, work: Callable[[], object], outcomes: SimpleQueue[BaseException | None]) -> None:
        self.work: Callable[[], object] | None = work
        self.is_running = False
        self.ended: SimpleQueue[None] = (
            SimpleQueue()
        )  # unlike a lock, an interrupted wait cannot leave it held
        self._outcomes = outcomes

    def run(self) -> None:
        self.is_running = True  # before `work` is read, so that whoever calls it off sees either
        try:
            if (work := self.work) is not None:
                work()
                self._outcomes.put(None)
        except BaseException as error:
            self._outcomes.put(error)
        finally:
            self.is_running = False
            self.ended.put(None)


def _next_outcome(outcomes: SimpleQueue[BaseException | None]) -> BaseException | None:
    while True:
        with suppress(Empty):
            return outcomes.get(timeout=_SPELL)


def _dismiss(helpers: list[_Helper]) -> None:
    """Call off the helpers that have not begun, and wait for the others."""
    for helper in helpers:
        helper.work = None
    for helper in helpers:
        while helper.is_running:
            with suppress(Empty):
                helper.ended.get(timeout=_SPELL)


class _Pool:
    """This is a queue of jobs with up to `size` threads, which start as they are needed."""

    def __init__(self, size: int) -> None:
        self._size, self._process = size, os.getpid()
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._hiring = threading.Lock()
        atexit.register(self._finish)  # this runs after the program's own threads have ended

    def put(self, job: Callable[[], None]) -> None:
        if len(self._workers) < self._size and not self._hire():
            job()
        else:
            self._jobs.put(job)

    def _hire(self) -> bool:
        """Start another thread, and tell whether there is any. Python may refuse one while it exits."""
        with self._hiring:
            if len(self._workers) < self._size:
                worker = threading.Thread(target=self._serve, name="minicolumn", daemon=True)
                try:
                    worker.start()
                except RuntimeError:
                    return bool(self._workers)
                self._workers.append(worker)
            return True

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None:
            job()
            del job  # it may hold large arrays

    def _finish(self) -> None:
        """Let running jobs end before the interpreter frees what they use."""
        if os.getpid() == self._process:
            workers, self._workers = self._workers, []
            for _ in workers:
                self._jobs.put(None)
            for worker in workers:
                worker.join()


_pool = cache(_Pool)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
