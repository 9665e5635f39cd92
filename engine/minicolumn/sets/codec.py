"""How sets are kept in a segment: postings, each set's elements as codes, and the value or token behind a code."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Codes, Hashes, Integers, Reals
from minicolumn.formats import whole
from minicolumn.index import cells, packing
from minicolumn.index.codec import SEGMENT_ROWS, Codec, Encoded, Encoder, with_repeats
from minicolumn.index.loader import Loader
from minicolumn.index.posting_checks import posting_problems
from minicolumn.index.reader import Reader
from minicolumn.index.tables import rows_of
from minicolumn.native.hashing import hash_rows
from minicolumn.ragged import places_of, starts_of
from minicolumn.sets.elements import Elements, list_lengths, sorted_within
from minicolumn.sets.kernels.postings import LAYERS
from minicolumn.sets.postings import make_postings
from minicolumn.store.segments import Segment

BLOCK = 2**14  # codes, values or tokens; so that reading one set does not decode them all
_ELEMENTS_PER_ROW = 96  # a segment takes this many for each row of its capacity, or one longer set
_TOKEN = "token"
_SAMPLE = 2048


class SetCodec(Codec):
    """Sets take their positions in order of length, which lets a search pass over whole tiles."""

    @property
    def kind(self) -> str | None:
        """The kind of the elements: "number", "text", or None while all sets are empty."""
        return self.schema.kinds.get(self.schema.features[0]) if self.schema.features else None

    def elements(self, rows: pa.Table) -> Elements:
        """Give the sets of a table."""
        return Elements.of(rows[self._column_name(rows)])

    def normalised(self, rows: pa.Table) -> pa.Table:
        name = self._column_name(rows)
        column = whole(rows[name])
        starts, kind = starts_of(list_lengths(column)), cells.kind_of(column.type)
        if kind is None:
            column = pa.nulls(len(rows))
        else:
            items = column.flatten()
            items = items.cast(cells.TEXT) if kind == "text" else pa.array(cells.to_numbers(items))
            column = pa.LargeListArray.from_arrays(starts, items)
        return rows.set_column(rows.column_names.index(name), name, column)

    def hashes(self, rows: pa.Table) -> Hashes:
        elements = self.elements(rows)
        of_value = np.zeros(len(elements.values), np.uint64)
        hash_rows(np.array([elements.values]), np.ones(1, np.uint64), of_value)
        # A sum, because a set has no order.
        sums = np.append(np.uint64(0), np.cumsum(of_value[elements.codes], dtype=np.uint64))
        return np.diff(sums[elements.starts])

    def parts(self, rows: pa.Table, most_rows: int) -> Iterator[Integers]:
        starts, first = starts_of(list_lengths(rows[self.schema.features[0]])), 0
        while first < len(rows):
            fitting = np.searchsorted(starts, starts[first] + _ELEMENTS_PER_ROW * SEGMENT_ROWS, "right") - 1
            count = min(max(int(fitting) - first, 1), most_rows)
            yield np.arange(first, first + count)
            first += count

    def fill(self, segment: Segment) -> int:
        live, details = len(segment.live), segment.meta.details
        elements = min(details["elements"], live * details["longest"])  # the live sets have no more
        return int(max(live, -(-elements // _ELEMENTS_PER_ROW)))

    def encoder(self, table: pa.Table) -> Encoder:
        return lambda rows, labels: self._encode(rows_of(table, rows), labels)

    def _encode(self, rows: pa.Table, labels: Codes) -> Encoded:
        elements = self.elements(rows)
        leaders = elements.first_equal(labels)
        distinct = np.unique(leaders)
        distinct = distinct[np.argsort(np.diff(elements.starts)[distinct], kind="stable")]
        order, runs = with_repeats(distinct, leaders)
        elements = elements.take(order)
        starts, postings = elements.starts[: len(distinct) + 1], make_postings(elements)
        blocks = {"lengths": [packing.pack(np.diff(starts))]}
        for name, numbers in (("codes", elements.codes[: starts[-1]]), ("values", elements.values)):
            blocks[name] = packing.pack_blocks(np.array([numbers], np.float64), BLOCK)[0]
        if elements.texts is not None:
            parts = (elements.texts.slice(first, BLOCK) for first in range(0, len(elements.texts), BLOCK))
            blocks["texts"] = [packing.pack_texts({_TOKEN: part}, np.arange(len(part))) for part in parts]
        features = postings.buckets["feature"]
        details = {
            "elements": len(elements.codes),
            "longest": int(starts[-1] - starts[-2]),
            "codes": int(starts[-1]),
            "values": len(elements.values),
            "buckets": int(np.count_nonzero(features == 0)),
            "crowded": bool((features == LAYERS - 1).any()),
            "text": elements.texts is not None,
        }
        return Encoded(order, runs, postings, blocks, details, rows[self.schema.features[0]].nbytes)

    def decode(
        self, loader: Loader, segment: Segment, distinct: Integers, names: Sequence[str]
    ) -> list[pa.Array]:
        places, starts = places_of(read_starts(loader, segment), distinct)
        kind = {"text": cells.TEXT, "number": pa.float64(), None: pa.null()}[self.kind]
        items = pa.nulls(0, kind)
        if len(places):
            codes = np.asarray(_take(loader, segment, "codes", places), np.int64)
            items = _take(loader, segment, "texts" if self.kind == "text" else "values", codes)
        return [pa.LargeListArray.from_arrays(starts, items)]

    def problems(self, loader: Loader, segment: Segment) -> Iterator[str]:
        details, starts = segment.meta.details, read_starts(loader, segment)
        codes, values = (unpack_all(read_blocks(loader, segment, name)) for name in ("codes", "values"))
        if len(starts) - 1 != segment.meta.distinct or not starts[-1] == len(codes) == details["codes"]:
            yield f"segment {segment.id} does not hold the {details['codes']} codes that its record counts"
            return
        if details["text"]:
            texts = _take(loader, segment, "texts", np.arange(len(values)))
            if not np.array_equal(cells.to_numbers(texts), values):
                yield f"the tokens of segment {segment.id} disagree with its values"
        postings = loader.postings(segment)
        highs = postings.buckets["high"][postings.buckets["feature"] == 0]
        places, starts = places_of(starts, loader.numbering(segment).distinct(np.arange(segment.row_count)))
        rising = sorted_within(codes.astype(np.int32)[places], starts)
        positions = np.repeat(np.arange(segment.row_count), np.diff(starts))
        keys = positions << 32 | np.searchsorted(highs, values)[rising]
        places = np.arange(len(keys))
        repeats = places - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, places, 0))
        layers = (np.flatnonzero(repeats == layer) for layer in range(LAYERS))
        yield from posting_problems(
            segment, postings, ((positions[own], values[rising[own]]) for own in layers)
        )

    def _column_name(self, rows: pa.Table) -> str:
        """Give the name of the column of elements. An index with no rows yet takes the first."""
        return str(self.schema.features[0] if self.schema.features else rows.column_names[0])


def some_tokens(reader: Reader) -> list[str]:
    """Give a fair sample of the first segment's tokens, which lie in the order of their hashes."""
    segment = next((segment for segment in reader.segments if segment.meta.details["text"]), None)
    if segment is None:
        return []
    places = np.arange(min(segment.meta.details["values"], _SAMPLE))
    return list(_take(reader.loader, segment, "texts", places).to_pylist())


def read_starts(loader: Loader, segment: Segment) -> Integers:
    """Read where each distinct set starts among the codes."""
    return starts_of(packing.unpack(loader.blocks(segment, "lengths")[0])[0].astype(np.int64))


def read_blocks(loader: Loader, segment: Segment, name: str) -> list[bytes]:
    """Read all blocks of "codes" or of "values"."""
    return loader.blocks(segment, name, range(max(-(-segment.meta.details[name] // BLOCK), 1)))


def unpack_all(blocks: Sequence[bytes]) -> Reals:
    return np.concatenate([packing.unpack(block)[0] for block in blocks])


def _take(loader: Loader, segment: Segment, name: str, places: Integers) -> pa.Array:
    """Give some of the codes, values or texts as an Arrow array, from only the blocks that hold them."""
    homes, offsets = np.divmod(places, BLOCK)
    is_needed = np.bincount(homes) > 0
    blocks = loader.blocks(segment, name, np.flatnonzero(is_needed).tolist())
    if name == "texts":
        read = pa.concat_arrays([packing.unpack_texts(block)[_TOKEN].cast(cells.TEXT) for block in blocks])
    else:
        read = pa.array(unpack_all(blocks))
    return read.take(BLOCK * starts_of(is_needed)[homes] + offsets)
