"""Decoded parts of segments, kept under a memory budget."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable
from typing import NamedTuple

Key = tuple[str, Hashable]  # a segment's token, and the name of a part of it

_MOST_BUNDLES = 16  # of one index


class _Entry(NamedTuple):
    value: object
    size: int


class _Bundle(NamedTuple):
    value: object
    keys: frozenset[Key]


class Cache:
    """Drops the least recently used entry first. Segments are immutable, so an entry is never stale, only unused.

    A bundle is something that holds on to many entries, such as the segments of one search. Its entries are
    used without being asked for, so they are dropped last, and the bundle goes with the first of them.
    """

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.used = 0
        self._entries: OrderedDict[Key, _Entry] = OrderedDict()
        self._bundles: dict[str, dict[Hashable, _Bundle]] = {}  # by the name of their index
        self._lock = threading.Lock()

    def get(self, key: Key) -> object:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key].value

    def put(self, key: Key, value: object, size: int) -> None:
        self.make_room(size)
        with self._lock:
            self._remove(key)
            self._entries[key] = _Entry(value, size)
            self.used += size

    def make_room(self, size: int) -> None:
        with self._lock:
            if self.used + size <= self.budget:
                return
            bundles = [bundle for own in self._bundles.values() for bundle in own.values()]
            held = frozenset[Key]().union(*(bundle.keys for bundle in bundles))
            for key in sorted(self._entries, key=held.__contains__):
                if self.used + size <= self.budget:
                    break
                self._remove(key)

    def bundle(self, index: str, name: Hashable) -> object:
        found = self._bundles.get(index, {}).get(name)
        return found and found.value

    def keep_bundle(self, index: str, name: Hashable, value: object, keys: Collection[Key]) -> None:
        """Keep something that holds on to the entries with these keys, for as long as they all stay."""
        with self._lock:
            if all(key in self._entries for key in keys):
                own = self._bundles.setdefault(index, {})
                own[name] = _Bundle(value, frozenset(keys))
                if len(own) > _MOST_BUNDLES:
                    del own[next(iter(own))]

    def drop_bundle(self, index: str, name: Hashable) -> None:
        with self._lock:
            self._bundles.get(index, {}).pop(name, None)

    def forget(self, index: str, tokens: Collection[str]) -> None:
        """After a commit to an index, drop its bundles and the parts of its segments that are gone."""
        with self._lock:
            self._bundles.pop(index, None)
            for key in [key for key in self._entries if key[0] in tokens] if tokens else ():
                self._remove(key)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bundles.clear()
            self.used = 0

    def _remove(self, key: Key) -> None:
        if (entry := self._entries.pop(key, None)) is not None:
            self.used -= entry.size
            for own in self._bundles.values():
                for name in [name for name, bundle in own.items() if key in bundle.keys]:
                    del own[name]
