"""The changes of one transaction to an index."""

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from minicolumn.arrays import Integers
from minicolumn.index.budget import most_builders
from minicolumn.index.building import Built, build_all
from minicolumn.index.codec import Dealer
from minicolumn.index.connectivity import connectivity_of
from minicolumn.index.places import Places, groups
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Settings
from minicolumn.native.threads import Threads
from minicolumn.store import ids, segments
from minicolumn.store.segments import Segment


class Writer:
    """Changes an index. Its `reader` sees each change at once, so earlier `Places` do not outlast one."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.connection = reader, reader.loader.connection
        self._snapshot, self.index_id = reader.snapshot, reader.snapshot.record.id
        self._statistics = reader.codec.statistics(reader.loader, self.index_id, reader.settings)

    def update(self, settings: Settings) -> None:
        """Go on with other settings, such as a schema that has learnt from new rows."""
        before, self._snapshot.settings = self.reader.schema, settings
        if settings.schema != before:
            self._snapshot.codec = type(self.reader.codec)(settings.schema)
        if settings.schema.features != before.features:  # only while there are no rows
            self._statistics = self.reader.codec.statistics(self.reader.loader, self.index_id, settings)

    def build(
        self,
        tables: Sequence[pa.Table],
        rows: Integers | None,
        run: str | None = None,
        dealer: Dealer | None = None,
    ) -> Iterator[Built]:
        """Do what `build_all` does, on as many threads as the budget has room for."""
        loader, codec = self.reader.loader, self.reader.codec
        builders = Threads(min(loader.threads.count, most_builders(codec, loader.cache.budget)))
        return build_all(codec, tables, builders.map, rows, run, dealer)

    def append(self, built: Iterable[Built], keys: Sequence[bytes] | None) -> range:
        """Add segments whose rows are numbered from 0, and give the numbers that those get.

        Rows that were retired to be stored again have numbers below 0. `keys` has the id of each other row in
        their order. A row replaces any earlier one with its id.
        """
        first = end = self.reader.settings.next_row
        for each in built:
            self._insert([each.store(self.connection, self.index_id, first)])
            self._statistics.add(each.digest)
            end = max(end, first + each.segment.last_row + 1)
        self.update(replace(self.reader.settings, next_row=end))
        if keys is not None:
            self._take_over(keys, range(first, end))
        return range(first, end)

    def delete(self, places: Places) -> None:
        """Delete live rows."""
        if self.reader.schema.roles.id is not None:
            ids.remove(self.connection, self.index_id, self.reader.id_keys(places))
        self.retire(places)

    def retire(self, places: Places) -> None:
        """Take rows out of their segments, but leave their ids to the rows that will follow them."""
        stored = self.reader.segments
        for number, group in groups(places.segments):
            positions = places.positions[group]
            self._statistics.remove(stored[number], positions)
            stored[number] = replace(stored[number], live=stored[number].live - BitMap(positions.tolist()))
            if stored[number].live:
                segments.update(self.connection, stored[number])
            else:
                segments.remove(self.connection, stored[number].id)
        stored[:] = [segment for segment in stored if segment.live]

    def merge(
        self, numbers: Sequence[int], run: str | None = None, dealer: Dealer | None = None
    ) -> list[Segment]:
        """Rewrite some segments from their live rows' values alone, as `build_all` does, and give the new ones."""
        reader, stored = self.reader, self.reader.segments
        places = [reader.places(number).in_row_order() for number in numbers]
        tables, rows = list(map(reader.take, places)), np.concatenate([each.rows for each in places])
        del places
        for number in sorted(numbers, reverse=True):
            segments.remove(self.connection, stored.pop(number).id)
        written = [
            each.store(self.connection, self.index_id, 0) for each in self.build(tables, rows, run, dealer)
        ]
        self._insert(written)
        return written

    def rebuild_derived(self) -> None:
        """Make the table of ids and the statistics anew from the segments."""
        reader = self.reader
        ids.clear(self.connection, self.index_id)
        for places in map(reader.places, range(len(reader.segments))) if reader.schema.roles.id else ():
            rows = dict(zip(reader.id_keys(places), places.rows.tolist(), strict=True))
            ids.add(self.connection, self.index_id, rows)
        self.update(self._statistics.save(reader.settings, reader.segments, rebuild=True))

    def finish(self) -> None:
        """Put all changes into the index's record, which the transaction saves as it commits."""
        reader, record = self.reader, self._snapshot.record
        self.update(self._statistics.save(reader.settings, reader.segments, rebuild=False))
        roles = reader.schema.roles
        record.settings = reader.settings.dump()
        record.summary |= summarise(reader.segments) | connectivity_of(reader.segments)._asdict()
        record.summary.update(features=len(reader.schema.features), label=roles.label, id=roles.id)
        if roles.target is not None:
            record.summary["target"] = roles.target

    def _insert(self, new: list[Segment]) -> None:
        for segment in new:
            insort(self.reader.segments, segment, key=attrgetter("first_row"))

    def _take_over(self, keys: Sequence[bytes], rows: range) -> None:
        """Lead each id to the last of these rows that has it, and retire its other rows."""
        latest = dict(zip(keys, rows, strict=True))
        replaced = ids.find(self.connection, self.index_id, list(latest))
        ids.remove(self.connection, self.index_id, list(replaced))
        ids.add(self.connection, self.index_id, latest)
        repeated = set(rows).difference(latest.values()) if len(latest) < len(rows) else ()
        if replaced or repeated:
            self.retire(self.reader.locate_ids(keys, np.array([*replaced.values(), *repeated], np.int64)))


def summarise(stored: Sequence[Segment]) -> dict[str, int]:
    live = sum(len(segment.live) for segment in stored)
    return {"rows": live, "segments": len(stored), "deleted": sum(each.row_count for each in stored) - live}
