"""The changes of one transaction to an index."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from pyroaring import BitMap

from minicolumn.index.building import Built, build
from minicolumn.index.connectivity import connectivity_of
from minicolumn.index.places import Places, groups
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Settings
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

    def append(self, built: Iterable[Built], keys: Sequence[bytes] | None) -> range:
        """Add segments whose rows are numbered from 0, and give the numbers that those get.

        `keys` has the id of each row in that order. A row replaces any earlier one with its id.
        """
        first = end = self.reader.settings.next_row
        for each in built:
            self.reader.segments.append(each.store(self.connection, self.index_id, first))
            self._statistics.add(each.digest)
            end += each.segment.row_count
        self.update(replace(self.reader.settings, next_row=end))
        if keys is not None:
            self._take_over(keys, range(first, end))
        return range(first, end)

    def delete(self, places: Places) -> None:
        """Delete live rows."""
        if self.reader.schema.roles.id is not None:
            ids.remove(self.connection, self.index_id, self.reader.id_keys(places))
        self._retire(places)

    def merge(self, numbers: range) -> None:
        """Rewrite neighbouring segments as one, from their live rows' values alone."""
        places = Places.joined([self.reader.places(number) for number in numbers]).in_row_order()
        built = build(self.reader.codec, self.reader.take(places), places.rows)
        for number in numbers:
            segments.remove(self.connection, self.reader.segments[number].id)
        self.reader.segments[numbers.start : numbers.stop] = [built.store(self.connection, self.index_id, 0)]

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

    def _take_over(self, keys: Sequence[bytes], rows: range) -> None:
        """Lead each id to the last of these rows that has it, and retire its other rows."""
        latest = dict(zip(keys, rows, strict=True))
        replaced = ids.find(self.connection, self.index_id, list(latest))
        ids.remove(self.connection, self.index_id, list(replaced))
        ids.add(self.connection, self.index_id, latest)
        repeated = set(rows).difference(latest.values()) if len(latest) < len(rows) else ()
        if replaced or repeated:
            self._retire(self.reader.locate_ids(keys, np.array([*replaced.values(), *repeated], np.int64)))

    def _retire(self, places: Places) -> None:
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


def summarise(stored: Sequence[Segment]) -> dict[str, int]:
    live = sum(len(segment.live) for segment in stored)
    return {"rows": live, "segments": len(stored), "deleted": sum(each.row_count for each in stored) - live}
