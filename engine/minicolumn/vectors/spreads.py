"""Each feature's spread, from the distinct live rows with the lowest hashes.

Which rows those are depends on no order of arrival. The stored sample keeps some more than it uses, so
that only a long series of deletes makes it read the whole index again.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Hashes, Reals
from minicolumn.errors import DamageError
from minicolumn.index import packing
from minicolumn.index.codec import Positions, Statistics
from minicolumn.index.reader import View, live_positions
from minicolumn.store import indexes
from minicolumn.store.segments import SegmentRecord
from minicolumn.vectors.kernels.sampling import measure_spreads

EVERY_HASH = 2**64 - 1
_HEADER = struct.Struct("<Q")


def sample_size(features: int) -> int:
    return min(4096, max(2**22 // max(features, 1), 256))


@dataclass
class Sample:
    """Exactly the distinct rows whose hash is at most `limit`, by rising hash."""

    hashes: Hashes
    counts: NDArray[np.int64]  # of live rows with each hash
    columns: Reals
    limit: int

    @classmethod
    def of(cls, columns: Reals, hashes: Hashes, size: int) -> "Sample":
        room = size + size // 4
        ordered = np.sort(hashes)
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        limit = int(distinct[room - 1]) if len(distinct) > room else EVERY_HASH
        rows = np.flatnonzero(hashes <= np.uint64(limit))
        kept, firsts, counts = np.unique(hashes[rows], return_index=True, return_counts=True)
        return cls(kept, counts, columns.take(rows[firsts], axis=1), limit)

    def joined(self, other: "Sample", size: int) -> "Sample":
        """Both samples' rows. Negative counts take rows away."""
        limit, room = min(self.limit, other.limit), size + size // 4
        hashes, firsts, groups = np.unique(
            np.concatenate([self.hashes, other.hashes]), return_index=True, return_inverse=True
        )
        counts = np.bincount(groups, np.concatenate([self.counts, other.counts])).astype(np.int64)
        kept = np.flatnonzero((counts > 0) & (hashes <= np.uint64(limit)))
        limit = int(hashes[kept[room - 1]]) if len(kept) > room else limit
        columns = np.concatenate([self.columns, other.columns], axis=1).take(firsts[kept[:room]], axis=1)
        return Sample(hashes[kept[:room]], counts[kept[:room]], columns, limit)

    def spreads(self, size: int) -> list[float]:
        spreads = np.empty(len(self.columns))
        measure_spreads(np.sort(self.columns[:, :size], axis=1) + 0.0, spreads)
        return list(spreads.tolist())

    def to_bytes(self) -> bytes:
        numbers = self.hashes.astype("<u8").tobytes() + self.counts.astype("<i8").tobytes()
        return _HEADER.pack(len(self.hashes)) + numbers + packing.pack(self.columns)

    @classmethod
    def from_bytes(cls, data: bytes, limit: int) -> "Sample":
        (count,) = _HEADER.unpack_from(data)
        hashes, counts = np.frombuffer(data, "<u8", 2 * count, _HEADER.size).reshape(2, count)
        return cls(hashes, counts.astype(np.int64), packing.unpack(data[_HEADER.size + 16 * count :]), limit)


class Spreads(Statistics):
    def __init__(self, view: View) -> None:
        self.view, self.record = view, view.snapshot.record
        self._changed: Sample | None = None

    @property
    def _layout(self) -> Any:
        return self.view.snapshot.layout

    @property
    def _size(self) -> int:
        return sample_size(len(self._layout.order))

    @property
    def _limit(self) -> int:
        return (
            self._changed.limit
            if self._changed
            else int(self.record.settings.get("sample_limit", EVERY_HASH))
        )

    def add(self, digest: Sample) -> None:
        if "spreads" not in self.record.settings and self._changed is None:
            self._changed = digest
        elif len(digest.hashes) and int(digest.hashes[0]) <= self._limit:
            self._changed = (self._changed or self._stored()).joined(digest, self._size)

    def remove(self, segment: SegmentRecord, positions: Positions) -> None:
        columns = self._columns(segment, positions)
        hashes = self._layout.hashes(columns)
        hashes, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
        within = hashes <= np.uint64(self._limit)
        self.add(Sample(hashes[within], -counts[within], columns.take(firsts[within], axis=1), EVERY_HASH))

    def save(self, rebuild: bool) -> None:
        sample = self._changed
        if rebuild or (sample and sample.limit != EVERY_HASH and len(sample.hashes) < self._size):
            sample = self._from_segments()
        if sample and self._layout.order:
            self.record.settings.update(spreads=sample.spreads(self._size), sample_limit=sample.limit)
            indexes.write_part(self.view.connection, self.record.id, "sample", sample.to_bytes())
        self._changed = None

    def problems(self) -> Iterator[str]:
        if "spreads" not in self.record.settings:
            return
        stored, actual = self._stored(), self._from_segments()
        same = np.array_equal(stored.counts[: self._size], actual.counts[: self._size])
        if not (
            same
            and self.record.settings["spreads"] == stored.spreads(self._size) == actual.spreads(self._size)
        ):
            yield "the sample that the spreads come from disagrees with the live rows"

    def _stored(self) -> Sample:
        data = indexes.read_part(self.view.connection, self.record.id, "sample")
        if data is None:
            raise DamageError("minicolumn_parts row 'sample' is missing")
        return Sample.from_bytes(data, self._limit)

    def _columns(self, segment: SegmentRecord, positions: Positions) -> Any:
        return self._layout.values(self.view, segment, self.view.members(segment).patterns[positions])

    def _from_segments(self) -> Sample:
        sample = Sample(
            np.empty(0, np.uint64), np.empty(0, np.int64), np.empty((len(self._layout.order), 0)), EVERY_HASH
        )
        for segment in self.view.snapshot.segments:
            columns = self._columns(segment, live_positions(segment))
            sample = sample.joined(Sample.of(columns, self._layout.hashes(columns), self._size), self._size)
        return sample
