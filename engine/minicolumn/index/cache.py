"""Decoded parts of segments, kept under a memory budget."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_MOST_BUNDLES = 16


class Cache:
    """Least recently used out first. Segments are immutable, so an entry is never stale, only unused."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.used = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        # Entries bound together for one search. They would pin evicted entries, so an eviction drops them.
        self.bundles: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        self.make_room(size)
        with self._lock:
            self.used += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = (value, size)

    def make_room(self, size: int) -> None:
        with self._lock:
            while self._entries and self.used + size > self.budget:
                self.used -= self._entries.popitem(last=False)[1][1]
                self.bundles.clear()

    def keep_bundle(self, key: Hashable, bundle: Any) -> None:
        with self._lock:
            if len(self.bundles) >= _MOST_BUNDLES:
                del self.bundles[next(iter(self.bundles))]
            self.bundles[key] = bundle

    def forget(self, segments: set[Hashable]) -> None:
        """Free what belongs to segments that are gone. An entry's key is (segment, part)."""
        with self._lock:
            keys = self._entries if segments else ()
            for key in [key for key in keys if isinstance(key, tuple) and key[0] in segments]:
                self.used -= self._entries.pop(key)[1]
            self.bundles.clear()

    def clear(self) -> None:
        self.make_room(self.budget + 1)
