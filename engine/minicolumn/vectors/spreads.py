"""Each feature's spread, from the distinct live rows with the lowest hashes.

Which rows those are depends on no order of arrival. The stored sample keeps some more than it uses, so
that only a long series of deletes makes it read the whole index again.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Hashes, Integers, Reals
from minicolumn.errors import DamageError
from minicolumn.index import packing
from minicolumn.index.codec import Statistics
from minicolumn.index.loader import Loader
from minicolumn.index.settings import EVERY_HASH, Settings
from minicolumn.store import indexes
from minicolumn.store.segments import Segment
from minicolumn.vectors.kernels.sampling import measure_spreads

_HEADER = struct.Struct("<Q")


def sample_size(features: int) -> int:
    return min(4096, max(2**22 // max(features, 1), 256))


def middles_and_spreads(sample: NDArray[np.generic]) -> tuple[Reals, Reals]:
    """Give each feature's median and spread in a (feature, row) array. With no present cell they are NaN and 0."""
    ordered, spreads = np.array(sample, np.float64, order="C"), np.empty(len(sample))
    ordered.sort(axis=1)
    middles = ordered[np.arange(len(ordered)), np.count_nonzero(ordered == ordered, axis=1) // 2]
    measure_spreads(ordered, spreads)
    return middles, spreads


@dataclass
class Sample:
    """Exactly the distinct rows whose hash is at most `limit`, by rising hash."""

    hashes: Hashes
    counts: Integers  # of live rows with each hash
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
        """Give both samples' rows. Negative counts take rows away."""
        limit, room = min(self.limit, other.limit), size + size // 4
        hashes, firsts, groups = np.unique(
            np.concatenate([self.hashes, other.hashes]), return_index=True, return_inverse=True
        )
        counts = np.bincount(groups, np.concatenate([self.counts, other.counts])).astype(np.int64)
        kept = np.flatnonzero((counts > 0) & (hashes <= np.uint64(limit)))
        limit = int(hashes[kept[room - 1]]) if len(kept) > room else limit
        kept = kept[:room]
        own, others = (np.searchsorted(each.hashes, np.uint64(limit), "right") for each in (self, other))
        places = np.where(firsts[kept] < own, firsts[kept], firsts[kept] - len(self.hashes) + own)
        columns = np.concatenate([self.columns[:, :own], other.columns[:, :others]], axis=1)
        return Sample(hashes[kept], counts[kept], columns.take(places, axis=1), limit)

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


class RowValues(Protocol):
    """What the spreads need of the codec."""

    @property
    def order(self) -> list[str]: ...

    def values(self, loader: Loader, segment: Segment, distinct: Integers) -> Reals: ...

    def column_hashes(self, columns: Reals) -> Hashes: ...


class Spreads(Statistics):
    """Keeps the stored sample, and the spreads in the settings, in step with one transaction."""

    def __init__(self, codec: RowValues, loader: Loader, index_id: int, settings: Settings) -> None:
        self._codec, self._loader, self._index_id = codec, loader, index_id
        self._size = sample_size(len(codec.order))
        self._spreads, self._limit = settings.spreads, settings.sample_limit
        self._changed: Sample | None = None

    def add(self, digest: Sample) -> None:
        if self._spreads is None and self._changed is None:
            self._changed = digest
        elif len(digest.hashes) and int(digest.hashes[0]) <= self._limit:
            self._changed = (self._changed or self._stored()).joined(digest, self._size)
        self._limit = self._changed.limit if self._changed else self._limit

    def remove(self, segment: Segment, positions: Integers) -> None:
        columns = self._columns(segment, positions)
        hashes, firsts, counts = np.unique(
            self._codec.column_hashes(columns), return_index=True, return_counts=True
        )
        within = hashes <= np.uint64(self._limit)
        self.add(Sample(hashes[within], -counts[within], columns.take(firsts[within], axis=1), EVERY_HASH))

    def save(self, settings: Settings, segments: Sequence[Segment], rebuild: bool) -> Settings:
        sample, self._changed = self._changed, None
        if rebuild or (sample and sample.limit != EVERY_HASH and len(sample.hashes) < self._size):
            sample = self._from_segments(segments)
        if not (sample and self._codec.order):
            return settings
        self._spreads, self._limit = sample.spreads(self._size), sample.limit
        indexes.write_part(self._loader.connection, self._index_id, "sample", sample.to_bytes())
        return replace(settings, spreads=self._spreads, sample_limit=self._limit)

    def problems(self, segments: Sequence[Segment]) -> Iterator[str]:
        if self._spreads is None:
            return
        stored, actual = self._stored(), self._from_segments(segments)
        same = np.array_equal(stored.counts[: self._size], actual.counts[: self._size])
        if not (same and self._spreads == stored.spreads(self._size) == actual.spreads(self._size)):
            yield "the sample that the spreads come from disagrees with the live rows"

    def _stored(self) -> Sample:
        data = indexes.read_part(self._loader.connection, self._index_id, "sample")
        if data is None:
            raise DamageError("minicolumn_parts row 'sample' is missing")
        return Sample.from_bytes(data, self._limit)

    def _columns(self, segment: Segment, positions: Integers) -> Reals:
        return self._codec.values(self._loader, segment, self._loader.numbering(segment).distinct(positions))

    def _from_segments(self, segments: Sequence[Segment]) -> Sample:
        nothing = np.empty((len(self._codec.order), 0))
        sample = Sample(np.empty(0, np.uint64), np.empty(0, np.int64), nothing, EVERY_HASH)
        for segment in segments:
            columns = self._columns(segment, segment.live_positions())
            sample = sample.joined(
                Sample.of(columns, self._codec.column_hashes(columns), self._size), self._size
            )
        return sample
