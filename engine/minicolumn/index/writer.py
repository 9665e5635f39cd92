"""Changes to an index within one write transaction."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from minicolumn.errors import DamageError
from minicolumn.index import cells
from minicolumn.index.codec import Built, Layout, Positions, build
from minicolumn.index.connectivity import measure
from minicolumn.index.reader import View, live_positions
from minicolumn.store import ids, segments
from minicolumn.store.segments import SegmentRecord

Located = Iterator[tuple[SegmentRecord, Positions]]

_RANGE_ROWS = 2**20


class Edit:
    def __init__(self, view: View) -> None:
        """The view's snapshot is this transaction's own, and follows its changes."""
        self.view, self.connection, self.snapshot = view, view.connection, view.snapshot
        self.record = view.snapshot.record
        self._statistics = self.snapshot.layout.statistics(view)

    def adopt(self, layout: Layout) -> None:
        """Go on with a schema that has learnt from new rows."""
        self.snapshot.layout = layout
        self.record.settings["schema"] = layout.schema.dump()

    def append(self, built: Built) -> range:
        """Add a segment after all others, replacing the rows whose ids it has. Gives its row numbers."""
        first = self.record.settings.get("next_row", 0)
        rows = range(first, first + len(built.rows))
        self.record.settings["next_row"] = rows.stop
        self.snapshot.segments.append(built.stored(self.connection, self.record.id, first))
        self._statistics.add(built.encoded.digest)
        if built.ids is not None:
            latest = dict(zip(built.ids, rows, strict=True))
            replaced = ids.find(self.connection, self.record.id, list(latest))
            ids.remove(self.connection, self.record.id, list(replaced))
            ids.add(self.connection, self.record.id, latest)
            repeated = set(rows).difference(latest.values()) if len(latest) < len(rows) else ()
            outdated = np.array([*replaced.values(), *repeated], np.int64)
            for segment, positions in _confirmed(self.view, latest, outdated):
                self._retire(segment, positions)
        return rows

    def delete(self, segment: SegmentRecord, positions: Positions) -> int:
        """Delete live rows of a segment."""
        if self.snapshot.schema.roles.id is not None:
            ids.remove(self.connection, self.record.id, stored_ids(self.view, segment, positions))
        self._retire(segment, positions)
        return len(positions)

    def merge(self, run: range) -> None:
        """Rewrite neighbouring segments as one, from their live rows' values alone."""
        old = self.snapshot.segments[run.start : run.stop]
        ordered = [self.view.in_row_order(segment, live_positions(segment)) for segment in old]
        tables = [
            self.view.table(segment, positions) for segment, (positions, _) in zip(old, ordered, strict=True)
        ]
        rows = np.concatenate([numbers for _, numbers in ordered])
        built = build(self.snapshot.layout, pa.concat_tables(tables), rows - rows[0])
        for segment in old:
            segments.remove(self.connection, segment.id)
        merged = built.stored(self.connection, self.record.id, int(rows[0]))
        self.snapshot.segments[run.start : run.stop] = [merged]

    def rebuild_derived(self) -> None:
        """Make the table of ids and the statistics anew from the segments."""
        ids.clear(self.connection, self.record.id)
        for segment in self.snapshot.segments if self.snapshot.schema.roles.id is not None else ():
            positions, rows = self.view.in_row_order(segment, live_positions(segment))
            keys = stored_ids(self.view, segment, positions)
            ids.add(self.connection, self.record.id, dict(zip(keys, rows.tolist(), strict=True)))
        self._statistics.save(rebuild=True)

    def finish(self) -> None:
        self._statistics.save(rebuild=False)
        stored, schema = self.snapshot.segments, self.snapshot.schema
        self.record.summary |= summarise(stored) | measure(stored)._asdict()
        self.record.summary.update(
            features=len(schema.features), label=schema.roles.label, id=schema.roles.id
        )

    def _retire(self, segment: SegmentRecord, positions: Positions) -> None:
        self._statistics.remove(segment, positions)
        place = [other.id for other in self.snapshot.segments].index(segment.id)
        if live := segment.live - BitMap(positions.tolist()):
            self.snapshot.segments[place] = replace(segment, live=live)
            segments.update(self.connection, self.snapshot.segments[place])
        else:
            del self.snapshot.segments[place]
            segments.remove(self.connection, segment.id)


def locate_range(view: View, rows: range) -> Located:
    """The live ones among consecutive row numbers, a bounded number at a time."""
    for first in range(rows.start, rows.stop, _RANGE_ROWS):
        yield from view.locate(np.arange(first, min(first + _RANGE_ROWS, rows.stop)))


def locate_ids(view: View, keys: Sequence[Any], rows: Positions) -> Located:
    """Where the rows are that `View.row_numbers` gave for these ids."""
    if view.snapshot.schema.roles.id is None:
        return view.locate(rows)
    return _confirmed(view, set(map(cells.id_key, keys)), rows[rows >= 0])


def _confirmed(view: View, keys: Collection[bytes], rows: Positions) -> Located:
    """The table of ids has no checksums, so what it says is compared with the segments, which have."""
    confirmed = 0
    for segment, positions in view.locate(rows):
        if all(key in keys for key in stored_ids(view, segment, positions)):
            confirmed += len(positions)
            yield segment, positions
    if confirmed != len(np.unique(rows)):
        raise DamageError("minicolumn_ids leads to a row that has another id")


def stored_ids(view: View, segment: SegmentRecord, positions: Positions) -> list[bytes]:
    column = view.table(segment, positions, [view.snapshot.schema.roles.id or ""])[0]
    return list(column.cast(pa.large_binary()).to_pylist())


def summarise(stored: Sequence[SegmentRecord]) -> dict[str, int]:
    live = sum(len(segment.live) for segment in stored)
    return {
        "rows": live,
        "segments": len(stored),
        "deleted": sum(segment.row_count for segment in stored) - live,
    }
