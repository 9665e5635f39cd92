"""How sets are kept in a segment: postings, each set's elements as codes, and the value or token behind a code."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells, packing
from minicolumn.index.checking import posting_problems
from minicolumn.index.codec import SEGMENT_ROWS, Encoded, Layout, Positions, with_repeats
from minicolumn.index.reader import View
from minicolumn.ragged import places_of, starts_of
from minicolumn.sets.elements import Elements, list_lengths, sorted_within
from minicolumn.sets.kernels.postings import LAYERS
from minicolumn.sets.postings import make_postings
from minicolumn.store import segments
from minicolumn.store.segments import SegmentRecord

BLOCK = 2**14  # codes, values or tokens; so that reading one set does not decode them all
_ELEMENTS_PER_ROW = 96  # a segment takes this many for each row of its capacity, or one longer set
_TOKEN = "token"
_SAMPLE = 2048


class SetLayout(Layout):
    """Sets take their positions in order of length, which lets a search pass over whole tiles."""

    @property
    def kind(self) -> str | None:
        """Of the elements: "number", "text", or None while all sets are empty."""
        return self.schema.kinds.get(self.schema.features[0]) if self.schema.features else None

    def elements(self, rows: Any) -> Elements:
        return Elements.of(rows[self.schema.features[0] if self.schema.features else 0])

    def pieces(self, rows: Any) -> Iterator[Any]:
        starts, first = starts_of(list_lengths(rows[self.schema.features[0]])), 0
        while first < len(rows):
            fitting = np.searchsorted(starts, starts[first] + _ELEMENTS_PER_ROW * SEGMENT_ROWS, "right") - 1
            count = min(max(int(fitting) - first, 1), self.capacity)
            yield rows.slice(first, count)
            first += count

    def fill(self, segment: SegmentRecord) -> tuple[int, int]:
        live, notes = len(segment.live), segment.layout
        elements = min(notes["elements"], live * notes["longest"])  # the live sets have no more
        weight = max(live, -(-elements // _ELEMENTS_PER_ROW))
        return -(-weight * segment.row_count // live), weight

    def encode(self, rows: Any, labels: NDArray[np.int32]) -> Encoded:
        elements = self.elements(rows)
        leaders = elements.first_equal(labels)
        patterns = np.unique(leaders)
        patterns = patterns[np.argsort(np.diff(elements.starts)[patterns], kind="stable")]
        order, runs = with_repeats(patterns, leaders)
        elements = elements.take(order)
        starts, postings = elements.starts[: len(patterns) + 1], make_postings(elements)
        blocks = {"lengths": [packing.pack(np.diff(starts))]}
        for name, numbers in (("codes", elements.codes[: starts[-1]]), ("values", elements.values)):
            blocks[name] = packing.pack_blocks(np.array([numbers], np.float64), BLOCK)[0]
        if elements.texts is not None:
            parts = (elements.texts.slice(first, BLOCK) for first in range(0, len(elements.texts), BLOCK))
            blocks["texts"] = [packing.pack_texts({_TOKEN: part}, np.arange(len(part))) for part in parts]
        features = postings.buckets["feature"]
        notes = {
            "postings": len(features),
            "cells": int(postings.buckets["count"].sum()),
            "elements": len(elements.codes),
            "longest": int(starts[-1] - starts[-2]),
            "codes": int(starts[-1]),
            "values": len(elements.values),
            "buckets": int(np.count_nonzero(features == 0)),
            "crowded": bool((features == LAYERS - 1).any()),
            "text": elements.texts is not None,
        }
        return Encoded(order, runs, postings, blocks, notes)

    def decode(
        self, view: View, segment: SegmentRecord, patterns: Positions, names: Sequence[str]
    ) -> list[Any]:
        places, starts = places_of(read_starts(view, segment), patterns)
        kind = {"text": cells.TEXT, "number": pa.float64(), None: pa.null()}[self.kind]
        items = pa.nulls(0, kind)
        if len(places):
            codes = np.asarray(_take(view, segment, "codes", places), np.int64)
            items = _take(view, segment, "texts" if self.kind == "text" else "values", codes)
        return [pa.LargeListArray.from_arrays(starts, items)]

    def some_tokens(self, view: View) -> list[str]:
        """A fair sample of the first segment's, since they lie in the order of their hashes."""
        segment = next((segment for segment in view.snapshot.segments if segment.layout["text"]), None)
        if segment is None:
            return []
        return list(
            _take(view, segment, "texts", np.arange(min(segment.layout["values"], _SAMPLE))).to_pylist()
        )

    def problems(self, view: View, segment: SegmentRecord) -> Iterator[str]:
        notes, starts = segment.layout, read_starts(view, segment)
        codes, values = (unpack_all(read_blocks(view, segment, name)) for name in ("codes", "values"))
        if (len(starts) - 1, starts[-1], len(codes)) != (notes["patterns"], notes["codes"], notes["codes"]):
            yield f"segment {segment.id} does not hold the {notes['codes']} codes that its record counts"
            return
        if notes["text"]:
            texts = _take(view, segment, "texts", np.arange(len(values)))
            if not np.array_equal(cells.to_numbers(texts), values):
                yield f"the tokens of segment {segment.id} disagree with its values"
        postings = segments.read_postings(view.connection, segment)
        highs = postings.buckets["high"][postings.buckets["feature"] == 0]
        places, starts = places_of(starts, view.members(segment).patterns)
        rising = sorted_within(codes.astype(np.int32)[places], starts)
        positions = np.repeat(np.arange(segment.row_count), np.diff(starts))
        keys = positions << 32 | np.searchsorted(highs, values)[rising]
        places = np.arange(len(keys))
        repeats = places - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, places, 0))
        layers = (np.flatnonzero(repeats == layer) for layer in range(LAYERS))
        yield from posting_problems(
            segment, postings, ((positions[own], values[rising[own]]) for own in layers)
        )


def read_starts(view: View, segment: SegmentRecord) -> Integers:
    return starts_of(packing.unpack(view.blocks(segment, "lengths")[0])[0].astype(np.int64))


def read_blocks(view: View, segment: SegmentRecord, name: str) -> list[bytes]:
    """All blocks of "codes" or of "values"."""
    return view.blocks(segment, name, range(max(-(-segment.layout[name] // BLOCK), 1)))


def unpack_all(blocks: Sequence[bytes]) -> Reals:
    return np.concatenate([packing.unpack(block)[0] for block in blocks])


def _take(view: View, segment: SegmentRecord, name: str, places: Integers) -> Any:
    """Some of the codes, values or texts as an Arrow array, from only the blocks that hold them."""
    homes, offsets = np.divmod(places, BLOCK)
    is_needed = np.bincount(homes) > 0
    blocks = view.blocks(segment, name, np.flatnonzero(is_needed).tolist())
    if name == "texts":
        read = pa.concat_arrays([packing.unpack_texts(block)[_TOKEN].cast(cells.TEXT) for block in blocks])
    else:
        read = pa.array(unpack_all(blocks))
    return read.take(BLOCK * starts_of(is_needed)[homes] + offsets)
