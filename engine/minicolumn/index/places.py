"""Where stored rows lie."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minicolumn.arrays import Flags, Integers


class Places(NamedTuple):
    """Some rows of one snapshot, in flat arrays. All fields are -1 for an entry that stands for no row."""

    rows: Integers  # their numbers
    segments: Integers  # the place of each row's segment in the snapshot
    positions: Integers  # the place of each row in its segment

    @classmethod
    def joined(cls, parts: list["Places"]) -> "Places":
        return cls(*(np.concatenate(field) for field in zip(NOWHERE, *parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.rows)

    def pick(self, which: Integers | Flags | slice) -> "Places":
        return Places(self.rows[which], self.segments[which], self.positions[which])

    def aligned(self, rows: Integers) -> "Places":
        """Give an entry for each of these row numbers, from places that are in row order."""
        at = np.searchsorted(self.rows, rows)
        padded = Places(*(np.append(field, -1) for field in self))
        return padded.pick(np.where(padded.rows[at] == rows, at, -1))

    def in_row_order(self) -> "Places":
        return self.pick(np.argsort(self.rows))


NOWHERE = Places(*np.empty((3, 0), np.int64))


def groups(keys: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each distinct key with the indexes that have it, both in rising order."""
    if len(keys):
        small = keys.min() >= -(2**15) and keys.max() < 2**15  # NumPy sorts these by radix
        order = np.argsort(keys.astype(np.int16) if small else keys, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            yield int(keys[group[0]]), group


def inverse(order: Integers) -> Integers:
    """Give the permutation that undoes this one."""
    undone = np.empty_like(order)
    undone[order] = np.arange(len(order))
    return undone
