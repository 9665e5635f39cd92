"""The threads that run kernels. numba's own pool survives neither forks nor concurrent callers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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

    def together(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Call a kernel on every thread, this one included. The calls share out the work themselves."""
        helpers = [self.submit(function, *arguments) for _ in range(self.count - 1)]
        try:
            function(*arguments)
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()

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
