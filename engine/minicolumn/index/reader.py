"""One committed state of an index, and the one way to its stored cells."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.errors import DamageError
from minicolumn.formats import whole
from minicolumn.formats.outputs import Protected
from minicolumn.index import cells
from minicolumn.index.codec import Codec
from minicolumn.index.labels import with_stored_spellings
from minicolumn.index.loader import Loader
from minicolumn.index.places import Places, groups, inverse
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Settings
from minicolumn.store import ids, sources
from minicolumn.store.indexes import IndexRecord
from minicolumn.store.segments import Segment

Value = TypeVar("Value")
Pages = Callable[[Segment, str, int], pa.DictionaryArray]

_FEW_ROWS = 32  # are quicker to fetch one by one
_MOST_MEMOS = 64
_MOST_HINTS = 2**24


@dataclass
class Snapshot:
    """What one commit left: the settings and the list of segments, but none of their content."""

    record: IndexRecord
    settings: Settings
    codec: Codec
    segments: list[Segment]
    memos: dict[Hashable, object] = field(default_factory=dict)


class Reader:
    """Reads one snapshot."""

    def __init__(self, snapshot: Snapshot, loader: Loader) -> None:
        self.snapshot, self.loader = snapshot, loader
        self.name, self.segments = snapshot.record.name, snapshot.segments

    @property
    def settings(self) -> Settings:
        return self.snapshot.settings

    @property
    def schema(self) -> Schema:
        return self.snapshot.settings.schema

    @property
    def codec(self) -> Codec:
        return self.snapshot.codec

    @property
    def row_count(self) -> int:
        return int(self.snapshot.record.summary["rows"])

    def memo(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Give something small that follows from this snapshot, and make it only once."""
        memos = self.snapshot.memos
        if (value := memos.get(key)) is None:
            if len(memos) >= _MOST_MEMOS:
                memos.clear()
            value = memos[key] = make()
        return cast(Value, value)

    def protected(self) -> Protected:
        """Tell which files no output may replace, because an index of the database was read from them."""
        return Protected(files=tuple(sources.files(self.loader.connection)))

    def spelled_schema(self) -> Schema:
        """Give the schema with the spellings of its labels, which an index of format 1 did not record."""
        if self.schema.spellings is not None:
            return self.schema
        label = self.schema.roles.label or ""
        pages = (page for segment in self.segments for page in self.pages(segment, label))
        return self.memo("spellings", partial(with_stored_spellings, self.schema, pages))

    def places(self, segment: int, positions: Integers | None = None) -> Places:
        """Give some rows of the segment at this place in the snapshot; by default, its live ones."""
        stored = self.segments[segment]
        positions = stored.live_positions() if positions is None else positions
        rows = self.loader.numbering(stored).rows[positions] + stored.first_row
        return Places(rows, np.full(len(rows), segment), positions)

    def locate(self, rows: Integers) -> Places:
        """Find the live ones among some row numbers, and give them once each, in rising order."""
        rows, found = np.sort(rows, axis=None), []
        rows = rows[np.diff(rows, prepend=rows[:1] - 1) != 0]  # `np.unique` hashes, which is far slower
        # Any segment of a run may hold any of them, so a table of their last bits sorts most rows out first.
        mask = min(1 << (64 * len(rows)).bit_length(), _MOST_HINTS) - 1
        hints, left = np.zeros(mask + 1, bool), len(rows)
        hints[rows & mask] = True
        for number, segment in reversed(list(enumerate(self.segments))):
            if left and np.diff(np.searchsorted(rows, [segment.first_row, segment.last_row + 1])):
                own = self.loader.numbering(segment).rows + segment.first_row
                hinted = np.flatnonzero(hints.take(own & mask))
                hinted = hinted[rows.take(np.searchsorted(rows, own[hinted]), mode="clip") == own[hinted]]
                found.append(self.places(number, hinted[segment.live_flags()[hinted]]))
                left -= len(hinted)
        return Places.joined(found).in_row_order()

    def size_of(self, segment: Segment) -> int:
        """Tell about how many bytes a segment's rows take as a table."""
        if segment.meta.size is not None:
            return segment.meta.size
        pages = (page for name in self.schema.carried for page in self.pages(segment, name))
        return 8 * segment.meta.cells + sum(page.cast(cells.TEXT).nbytes for page in pages)

    def between(self, first: int, end: int) -> Iterator[Places]:
        """Yield the live rows whose numbers are in a range, a segment at a time.

        It goes from the last segment to the first, so that a writer may delete the rows as they come.
        """
        for number in reversed(range(len(self.segments))):
            if self.segments[number].first_row < end and first <= self.segments[number].last_row:
                live = self.places(number)
                yield live.pick((first <= live.rows) & (live.rows < end))

    def row_numbers(self, keys: Sequence[bytes]) -> Integers:
        """Give the row that each id stands for, or -1. Without an id column, that row may be deleted."""
        if self.schema.roles.id is None:
            return np.array([int(key) if key.isdigit() and len(key) < 19 else -1 for key in keys], np.int64)
        found = ids.find(self.loader.connection, self.snapshot.record.id, keys)
        return np.array([found.get(key, -1) for key in keys], np.int64)

    def locate_ids(self, keys: Sequence[bytes], rows: Integers) -> Places:
        """Find the rows that the table of ids gave for these ids, and confirm them, as that has no checksums."""
        rows = rows[rows >= 0]
        places = self.locate(rows)
        if self.schema.roles.id is not None and (
            places.size != len(np.unique(rows)) or not set(keys).issuperset(self.id_keys(places))
        ):
            raise DamageError("minicolumn_ids leads to a row that has another id")
        return places

    def id_keys(self, places: Places) -> list[bytes]:
        """Give the ids of some rows as the table of ids holds them."""
        return list(self.take(places, [self.schema.roles.id or ""])[0].cast(pa.large_binary()).to_pylist())

    def take(self, places: Places, columns: Sequence[str] | None = None) -> pa.Table:
        """Give stored cells in the form that segments are built from: all columns, or the named ones.

        Ids, labels and kept cells are text. An entry that stands for no row gives nulls.
        """
        schema = self.schema
        columns = [*schema.features, *schema.carried] if columns is None else columns
        taken = {
            name: _carried(self.segments, self.loader.page, places, name)
            for name in columns
            if name in schema.carried
        }
        if features := [name for name in columns if name not in taken]:
            taken.update(zip(features, self._features(places, features), strict=True))
        return pa.Table.from_arrays([taken[name] for name in columns], list(columns))

    def texts(self, places: Places, column: str) -> pa.Array:
        """Give one id, label or kept column of some rows."""
        return _carried(self.segments, self.loader.page, places, column)

    def promise(self, places: Places, column: str) -> Callable[[], pa.Array]:
        """Give a function that does what `texts` does, and that still works after this reader's transaction.

        Most callers never ask for most columns of their hits, and taking the cells can cost more than a search.
        """
        used = (
            places.segments
            if places.size <= _FEW_ROWS
            else np.flatnonzero(np.bincount(places.segments + 1)) - 1
        )
        pages, room = {}, self.loader.cache.budget // 16
        for segment in [self.segments[number] for number in set(used.tolist()) if number >= 0]:
            if room < 0 or segment.page_rows(column) < segment.row_count:
                return partial(whole, self.texts(places, column))
            page = pages[segment.id] = self.loader.page(segment, column, 0)
            room -= page.get_total_buffer_size()
        return partial(_carried, self.segments, lambda segment, *_: pages[segment.id], places, column)

    def pages(self, segment: Segment, column: str) -> Iterator[pa.DictionaryArray]:
        """Yield an id, label or kept column of all of a segment's positions, a bounded part at a time."""
        count = -(-segment.row_count // segment.page_rows(column))
        return (self.loader.page(segment, column, number) for number in range(count))

    def _features(self, places: Places, names: Sequence[str]) -> list[pa.ChunkedArray]:
        parts, order = [], []
        for number, group in groups(places.segments):
            if number >= 0:
                segment = self.segments[number]
                distinct = self.loader.numbering(segment).distinct(places.positions[group])
                parts.append(pa.table(self.codec.decode(self.loader, segment, distinct, names), list(names)))
                order.append(group)
        if not parts:
            return [pa.nulls(places.size)] * len(names)
        table = pa.concat_tables(parts)
        if len(parts) > 1 or len(table) < places.size:
            back = np.full(places.size, -1)
            back[np.concatenate(order)] = np.arange(len(table))
            table = table.take(pa.array(back, mask=back < 0))
        return list(table.columns)


def _carried(segments: Sequence[Segment], pages: Pages, places: Places, column: str) -> pa.Array:
    """Gather a column's cells from the pages that hold them."""
    known: dict[tuple[int, int], pa.DictionaryArray] = {}

    def cell(number: int, position: int) -> str | None:
        page, offset = divmod(position, segments[number].page_rows(column))
        if (found := known.get((number, page))) is None:
            found = known[number, page] = pages(segments[number], column, page)
        return cast("str | None", found[offset].as_py())

    if places.size <= _FEW_ROWS:
        pairs = zip(places.segments.tolist(), places.positions.tolist(), strict=True)
        return pa.array(
            [cell(number, position) if number >= 0 else None for number, position in pairs], cells.TEXT
        )
    page_rows = np.array([*(segment.page_rows(column) for segment in segments), 1])
    page_numbers, offsets = np.divmod(np.maximum(places.positions, 0), page_rows[places.segments])
    most_pages = int(page_numbers.max()) + 1
    pieces, order = [], []
    for key, group in groups(places.segments * most_pages + page_numbers):
        number, page = divmod(key, most_pages)
        taken = (
            pa.nulls(len(group)) if number < 0 else pages(segments[number], column, page).take(offsets[group])
        )
        pieces.append(taken.cast(cells.TEXT))
        order.append(group)
    return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces).take(inverse(np.concatenate(order)))
