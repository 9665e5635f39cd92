"""The threads that run kernels. numba's own pool survives neither forks nor concurrent callers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="minicolumn")


class Threads:
    def __init__(self, count: int | None = None) -> None:
        self.count = count or core_count()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return _pool(self.count).submit(function, *arguments)

    def together(self, work: Callable[[], object], stop: Callable[[], None], *, brief: bool) -> None:
        """Call a kernel on every thread. The calls share out the work themselves.

        Python handles Ctrl-C only between calls, so the caller takes part only in `brief` work, and otherwise
        waits. If it is interrupted, `stop` tells the kernels to return. `work` must hold a reference to every
        array that they read, so that none is freed under them even if that wait is interrupted too.
        """
        helpers: list[Future[object]] = []
        try:
            helpers.extend(self.submit(work) for _ in range(self.count - brief))
            if brief:
                work()
            for number, helper in enumerate(helpers):
                # Once one call has returned no work is left, so those that have not begun need not.
                if not ((brief or number) and helper.cancel()):
                    helper.result()
        except BaseException:
            stop()
            wait([helper for helper in helpers if not helper.cancel()])
            raise

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order, with few items in flight. `items` is advanced on the calling thread."""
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


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
