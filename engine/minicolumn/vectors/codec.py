"""How table rows are kept in a segment: postings, blocks of values, and the text behind hashes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from minicolumn.arrays import Codes, Flags, Hashes, Integers, Reals
from minicolumn.errors import ArgumentError
from minicolumn.index import cells, packing
from minicolumn.index.codec import SEGMENT_ROWS, Codec, Dealer, Encoded, Encoder, Statistics, with_repeats
from minicolumn.index.loader import Loader
from minicolumn.index.posting_checks import posting_problems
from minicolumn.index.settings import Settings
from minicolumn.index.tables import rows_of
from minicolumn.native.hashing import hash_rows
from minicolumn.native.packing import FRACTIONAL, NEEDS_DOUBLE
from minicolumn.search.bundles import SEARCH_PART
from minicolumn.store.segments import Segment
from minicolumn.vectors.kernels.layout import TILE
from minicolumn.vectors.matrix import Matrix
from minicolumn.vectors.ordering import SAMPLE_A_PART, Splits, box_of
from minicolumn.vectors.postings import WIDE, arrange
from minicolumn.vectors.spreads import Sample, Spreads, sample_size
from minicolumn.vectors.tiling import strip_order
from minicolumn.vectors.values import HoldsValues, StoredValues, block_rows_for

_SEGMENT_CELLS = 2**24
_ROW_BITS = SEGMENT_ROWS.bit_length() - 1
_NARROW = 64  # features
_MOST_BOXED = 1024  # features; with more, a box rules out next to nothing
_PLAIN_TYPES = {kind.id for kind in (pa.null(), pa.float32(), pa.float64(), cells.TEXT)}  # ids hash quicker


class VectorCodec(Codec):
    @cached_property
    def order(self) -> list[str]:
        """The features in the order of their numbers. It goes by name, so the order of columns changes nothing."""
        return sorted(sorted(self.schema.features), key=len)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.order)}

    def by_number(self, given: Iterable[tuple[str, float]]) -> dict[int, float]:
        """Key a user's values by the numbers of the features that they name. An empty index takes any names."""
        found: dict[int, float] = {}
        for name, value in given if self.order else ():
            number = self.numbers[name if name in self.numbers else self.schema.find_feature(name)]
            if found.setdefault(number, value) != value:
                raise ArgumentError(f"The feature {self.order[number]!r} is given two values. Leave one out.")
        return found

    @cached_property
    def is_text(self) -> Flags:
        return np.array([self.schema.kinds.get(name) == "text" for name in self.order], bool)

    @cached_property
    def _salts(self) -> Hashes:
        return np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in self.order], np.uint64)

    @property
    def capacity(self) -> int:
        # Wider rows get smaller segments, which keeps an ingest's memory low.
        most = SEGMENT_ROWS if len(self.schema.features) <= _NARROW else SEGMENT_ROWS // 2
        return min(most, -(-_SEGMENT_CELLS // (max(len(self.schema.features), 1) * TILE)) * TILE)

    @property
    def orders_rows(self) -> bool:
        return len(self.order) <= _MOST_BOXED

    def parts(self, rows: pa.Table, most_rows: int) -> Iterator[Integers]:
        count = -(-len(rows) // most_rows)
        if count == 1 or not self.orders_rows:
            return super().parts(rows, most_rows)
        sampled = np.random.default_rng(0).choice(
            len(rows), min(SAMPLE_A_PART * max(count, 4), len(rows)), replace=False
        )
        splits = self._splits(rows_of(rows, np.sort(sampled)), count)
        return splits.even_parts(partial(self._column, rows), len(rows))

    def dealer(self, sample: pa.Table, groups: int) -> Dealer:
        splits = self._splits(sample, groups)
        return lambda rows: splits.fixed_parts(partial(self._column, rows), len(rows))

    def _splits(self, sample: pa.Table, parts: int) -> Splits:
        return Splits(self.columns(sample), self._flags(self._texts(sample)), parts)

    def _texts(self, table: pa.Table) -> list[str]:
        """List the features that a table has as text. A worker's schema may not know their kinds yet."""
        named = zip(table.column_names, table.schema.types, strict=True)
        return [name for name, kind in named if cells.kind_of(kind) == "text" and name in self.numbers]

    def _flags(self, names: Iterable[str]) -> Flags:
        flags = np.zeros(len(self.order), bool)
        flags[[self.numbers[name] for name in names]] = True
        return flags

    def _column(self, rows: pa.Table, feature: int) -> Iterator[Reals]:
        return map(cells.to_numbers, rows[self.order[feature]].chunks)

    def columns(self, table: pa.Table) -> Reals:
        """Give a table's features as (feature, row). Those that it lacks are left unset."""
        columns, numbers = np.empty((len(self.order), len(table))), self.numbers
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name in numbers:
                columns[numbers[name]] = cells.to_numbers(column)
        return columns

    def normalised(self, rows: pa.Table) -> pa.Table:
        if all(kind.id in _PLAIN_TYPES for kind in rows.schema.types):
            return rows
        return pa.Table.from_arrays(list(map(_plain, rows.columns)), rows.column_names)

    def hashes(self, rows: pa.Table) -> Hashes:
        return self.column_hashes(self.columns(rows))

    def column_hashes(self, columns: Reals) -> Hashes:
        """Give the hash of each row of a (feature, row) array."""
        hashes = np.zeros(columns.shape[1], np.uint64)
        hash_rows(columns, self._salts, hashes)
        return hashes

    def encoder(self, table: pa.Table) -> Encoder:
        texts = self._texts(table)
        matrix = Matrix(table, self.numbers) if self.orders_rows and len(table) > self.capacity else None
        others = table.select(sorted(self.numbers.keys() - matrix.names)) if matrix else table

        def encode(rows: Integers, labels: Codes) -> Encoded:
            own = rows_of(others, rows)
            columns = self.columns(own)
            if matrix:
                matrix.copy(rows, columns)
            return self._encode(columns, own.select(texts), labels)

        return encode

    def _encode(self, columns: Reals, texts: pa.Table, labels: Codes) -> Encoded:
        hashes = self.column_hashes(columns)
        leaders = _first_equal_rows(columns, hashes, labels)
        tiled = np.flatnonzero(leaders == np.arange(len(leaders)))
        if len(columns) <= WIDE:
            tiled = strip_order(columns, self._flags(texts.column_names), tiled)
        order, runs = with_repeats(tiled, leaders)
        sample = Sample.of(columns, hashes, sample_size(len(columns)))
        columns, postings = arrange(columns, order, len(tiled))
        block_rows = block_rows_for(len(columns))
        values, needs = packing.pack_blocks(columns, block_rows)
        named = dict(zip(texts.column_names, texts.columns, strict=True))
        blocks = {"values": values, "texts": [packing.pack_texts(named, tiled)]}
        return Encoded(
            order,
            runs,
            postings,
            blocks,
            {"type": _narrowest(needs, postings.buckets), "block_rows": block_rows},
            texts.nbytes,
            sample,
            box_of(columns) if self.orders_rows else None,
        )

    def values(
        self,
        loader: Loader,
        segment: Segment,
        distinct: Integers,
        features: list[int] | Integers | slice = slice(None),
    ) -> Reals:
        """Give the distinct rows at some positions as (feature, row), from only the blocks that hold them."""
        loaded = loader.cache.get((segment.meta.token, SEARCH_PART))
        if isinstance(loaded, HoldsValues) and loaded.values is not None:
            # A few rows must not cost a copy of whole columns.
            is_few = 8 * len(distinct) < len(loaded.values)
            picked = loaded.values[distinct][:, features] if is_few else loaded.values[:, features][distinct]
            return np.array(picked.T, np.float64, order="C")
        return StoredValues(segment).picked(loader, distinct, np.arange(len(self.order))[features])

    def decode(
        self, loader: Loader, segment: Segment, distinct: Integers, names: Sequence[str]
    ) -> list[pa.Array]:
        kinds = self.schema.kinds
        decoded = dict.fromkeys(names, pa.nulls(len(distinct)))
        if numeric := [name for name in names if kinds.get(name) == "number"]:
            values = self.values(loader, segment, distinct, [self.numbers[name] for name in numeric])
            decoded.update(
                (name, pa.array(column, from_pandas=True))
                for name, column in zip(numeric, values, strict=True)
            )
        if textual := [name for name in names if kinds.get(name) == "text"]:
            texts = loader.cached(segment, "texts", lambda: _stored_texts(loader, segment))
            for name in set(textual).intersection(texts.column_names):
                decoded[name] = texts[name].take(distinct)
            decoded |= {name: decoded[name].cast(cells.TEXT) for name in textual}
        return list(decoded.values())

    def problems(self, loader: Loader, segment: Segment) -> Iterator[str]:
        columns = self.values(loader, segment, np.arange(segment.meta.distinct))
        for name, texts in packing.unpack_texts(loader.blocks(segment, "texts")[0]).items():
            if not np.array_equal(cells.to_numbers(texts), columns[self.numbers[name]], equal_nan=True):
                yield f"the text of {name!r} in segment {segment.id} disagrees with its values"
        if segment.meta.box is not None and not np.array_equal(
            segment.meta.box, box_of(columns), equal_nan=True
        ):
            yield f"the box of segment {segment.id} disagrees with its values"
        distinct = loader.numbering(segment).distinct(np.arange(segment.row_count))
        present = (
            (np.flatnonzero(row == row), row[row == row]) for row in (column[distinct] for column in columns)
        )
        yield from posting_problems(segment, loader.postings(segment), present)

    def statistics(self, loader: Loader, index_id: int, settings: Settings) -> Statistics:
        return Spreads(self, loader, index_id, settings)


def _stored_texts(loader: Loader, segment: Segment) -> pa.RecordBatch:
    return pa.record_batch(packing.unpack_texts(loader.blocks(segment, "texts")[0]))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type.id in _PLAIN_TYPES:
        return column
    return (
        column.cast(cells.TEXT)
        if cells.kind_of(column.type) == "text"
        else pa.array(cells.to_numbers(column))
    )


def _first_equal_rows(columns: Reals, hashes: Hashes, labels: Codes) -> Integers:
    """Find for each row the first one with the same values and label."""
    # A row's number rides below its hash, since sorting values is far quicker than sorting indices.
    leaders = np.arange(len(hashes))
    tagged = np.sort((hashes.view(np.int64) + labels) * SEGMENT_ROWS + leaders)
    keys, rows = tagged >> _ROW_BITS, tagged & SEGMENT_ROWS - 1
    is_first = np.append(True, keys[1:] != keys[:-1])
    later = np.flatnonzero(~is_first)
    repeats, originals = rows[later], rows.compress(is_first)[later - np.arange(len(later)) - 1]
    is_same = labels[repeats] == labels[originals]  # equal hashes prove nothing
    for column in columns.view(np.int64) if len(repeats) else ():
        is_same &= column[repeats] == column[originals]
    leaders[repeats[is_same]] = originals[is_same]
    return leaders


def _narrowest(needs: int, buckets: NDArray[Any]) -> str:
    for name in () if needs & FRACTIONAL else ("uint8", "int16"):
        if np.iinfo(name).min <= buckets["low"].min() and buckets["high"].max() <= np.iinfo(name).max:
            return name
    return "float64" if needs & NEEDS_DOUBLE else "float32"
