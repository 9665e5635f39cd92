"""How table rows are kept in a segment: postings, tiles of values, their boxes, and the text behind hashes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.index import cells, packing
from minicolumn.index.checking import posting_problems
from minicolumn.index.codec import SEGMENT_ROWS, Encoded, Layout, Positions, Statistics, with_repeats
from minicolumn.index.reader import View, token
from minicolumn.native.packing import FRACTIONAL, NEEDS_DOUBLE
from minicolumn.store import segments
from minicolumn.store.segments import SegmentRecord
from minicolumn.vectors.kernels.counting import TILE
from minicolumn.vectors.kernels.sampling import hash_rows
from minicolumn.vectors.postings import Buckets
from minicolumn.vectors.spreads import Sample, Spreads, sample_size
from minicolumn.vectors.tiling import tile_order

_SEGMENT_CELLS = 2**24


class VectorLayout(Layout):
    @cached_property
    def order(self) -> list[str]:
        """The features in the order of their numbers. It goes by name, so the order of columns changes nothing."""
        return sorted(self.schema.features, key=lambda name: (len(name), name))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.order)}

    @cached_property
    def _salts(self) -> NDArray[np.uint64]:
        return np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in self.order], np.uint64)

    @property
    def capacity(self) -> int:
        return min(SEGMENT_ROWS, -(-_SEGMENT_CELLS // (max(len(self.schema.features), 1) * TILE)) * TILE)

    def columns(self, table: Any) -> Reals:
        """A table's features as (feature, row)."""
        columns, numbers = np.empty((len(self.order), len(table))), self.numbers
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name in numbers:
                columns[numbers[name]] = cells.to_numbers(column)
        return columns

    def hashes(self, columns: Reals) -> NDArray[np.uint64]:
        hashes = np.zeros(columns.shape[1], np.uint64)
        hash_rows(columns, self._salts, hashes)
        return hashes

    def encode(self, rows: Any, labels: NDArray[np.int32]) -> Encoded:
        columns = self.columns(rows)
        hashes = self.hashes(columns)
        leaders = _first_equal_rows(columns, hashes + labels.astype(np.uint64), labels)
        is_leader = leaders == np.arange(len(leaders))
        buckets = Buckets.of(columns, np.flatnonzero(is_leader))
        tiled = tile_order(columns, buckets, np.flatnonzero(is_leader))
        order, runs = with_repeats(tiled, leaders)
        sample = Sample.of(columns, hashes, sample_size(len(columns)))

        # In place, since a second copy would be the largest part of an ingest's memory.
        for column in columns:
            column[: len(tiled)] = column[tiled]
        columns = np.ascontiguousarray(columns[:, : len(tiled)])
        values, needs = packing.pack_blocks(columns, TILE)
        texts = {
            name: rows[name]
            for name, kind in zip(rows.column_names, rows.schema.types, strict=True)
            if name in self.numbers and cells.kind_of(kind) == "text"
        }
        blocks = {
            "values": values,
            "boxes": [packing.pack(_boxes(columns))],
            "texts": [packing.pack_texts(texts, tiled)],
        }
        postings = buckets.postings(order)
        notes = {"postings": len(postings.buckets), "cells": int(postings.buckets["count"].sum())}
        return Encoded(
            order, runs, postings, blocks, {**notes, "type": _narrowest(needs, postings.buckets)}, sample
        )

    def values(
        self, view: View, segment: SegmentRecord, patterns: Positions, features: Any = slice(None)
    ) -> Reals:
        """Some stored patterns as (feature, pattern), from only the tiles that hold them."""
        loaded = view.cache.get((token(segment), "search"))
        if loaded is not None and loaded.present.all():
            return np.array(loaded.values[:, features][patterns].T, np.float64, order="C")
        tiles, places = np.unique(patterns // TILE, return_inverse=True)
        unpacked = [
            packing.unpack(block)[features] for block in view.blocks(segment, "values", tiles.tolist())
        ]
        if not unpacked:
            return np.asarray(np.empty((len(self.order), 0))[features])
        return np.concatenate(unpacked, axis=1).take(places * TILE + patterns % TILE, axis=1)

    def decode(
        self, view: View, segment: SegmentRecord, patterns: Positions, names: Sequence[str]
    ) -> list[Any]:
        kinds = self.schema.kinds
        decoded = dict.fromkeys(names, pa.nulls(len(patterns)))
        if numeric := [name for name in names if kinds.get(name) == "number"]:
            values = self.values(view, segment, patterns, [self.numbers[name] for name in numeric])
            decoded.update(
                (name, pa.array(column, from_pandas=True))
                for name, column in zip(numeric, values, strict=True)
            )
        if textual := [name for name in names if kinds.get(name) == "text"]:
            texts = packing.unpack_texts(view.blocks(segment, "texts")[0])
            for name in textual:
                decoded[name] = (texts[name].take(patterns) if name in texts else decoded[name]).cast(
                    cells.TEXT
                )
        return list(decoded.values())

    def problems(self, view: View, segment: SegmentRecord) -> Iterator[str]:
        columns = self.values(view, segment, np.arange(segment.layout["patterns"]))
        for name, texts in packing.unpack_texts(view.blocks(segment, "texts")[0]).items():
            if not np.array_equal(cells.to_numbers(texts), columns[self.numbers[name]], equal_nan=True):
                yield f"the text of {name!r} in segment {segment.id} disagrees with its values"
        if not np.array_equal(
            packing.unpack(view.blocks(segment, "boxes")[0]), _boxes(columns), equal_nan=True
        ):
            yield f"the boxes of segment {segment.id} disagree with its values"
        patterns = view.members(segment).patterns
        present = (
            (np.flatnonzero(row == row), row[row == row]) for row in (column[patterns] for column in columns)
        )
        yield from posting_problems(segment, segments.read_postings(view.connection, segment), present)

    def statistics(self, view: View) -> Statistics:
        return Spreads(view)


def _first_equal_rows(columns: Reals, keys: NDArray[np.uint64], labels: NDArray[np.int32]) -> Positions:
    """For each row, the first one with the same values and label."""
    rows, ordered = np.arange(len(keys)), np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return rows
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    repeats = np.flatnonzero(leaders != rows)
    originals = leaders[repeats]
    differs = labels[repeats] != labels[originals]  # equal hashes prove nothing
    for column in columns.view(np.int64):
        differs |= column[repeats] != column[originals]
    leaders[repeats[differs]] = repeats[differs]
    return leaders


def _boxes(columns: Reals) -> Reals:
    """Each feature's lowest value in each tile, then its highest.

    A missing cell may be nearer than any value, so it makes the box endless. With no value, the box is NaN.
    """
    starts = np.arange(0, columns.shape[1], TILE)
    lows, highs = np.minimum.reduceat(columns, starts, axis=1), np.maximum.reduceat(columns, starts, axis=1)
    if np.isnan(lows).any():
        partly = np.isnan(lows) & np.logical_or.reduceat(columns == columns, starts, axis=1)
        lows[partly], highs[partly] = -np.inf, np.inf
    return np.concatenate([lows, highs], axis=1)


def _narrowest(needs: int, buckets: NDArray[Any]) -> str:
    for name in () if needs & FRACTIONAL else ("uint8", "int16"):
        if np.iinfo(name).min <= buckets["low"].min() and buckets["high"].max() <= np.iinfo(name).max:
            return name
    return "float64" if needs & NEEDS_DOUBLE else "float32"
