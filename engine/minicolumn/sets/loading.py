"""A segment of sets in memory, as the search kernel reads it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.arrays import Codes, Integers
from minicolumn.ragged import starts_of
from minicolumn.sets.codec import unpack_all
from minicolumn.sets.elements import sorted_within
from minicolumn.sets.kernels.layout import LINE, MOST_SETS, TILE
from minicolumn.sets.kernels.postings import LAYERS, stack_postings
from minicolumn.sets.postings import cut_evenly
from minicolumn.store.segments import Postings, Segment

_GROUPS_PER_ELEMENT = 8  # of the mean set; so most sets have one element in a group at most
_FEW_VALUES = 512  # are never grouped


def _groups_wanted(segment: Segment) -> int:
    """Give the number of groups to lay out in lines. Tokens have no neighbours, so they get none."""
    details = segment.meta.details
    wanted = _GROUPS_PER_ELEMENT * -(-details["elements"] // segment.row_count)
    if details["text"]:
        return 0
    return int(details["buckets"] if details["buckets"] <= max(2 * wanted, _FEW_VALUES) else wanted)


def needs_codes(segment: Segment) -> bool:
    """Tell whether a count from this segment's postings can be a mere bound."""
    details = segment.meta.details
    return bool(details["crowded"] or (_groups_wanted(segment) or details["buckets"]) < details["values"])


def loaded_size(segment: Segment) -> int:
    """Estimate the bytes that a segment takes once it is loaded."""
    details = segment.meta.details
    lines = -(-segment.meta.distinct // TILE) * _groups_wanted(segment) * (5 if needs_codes(segment) else 3)
    postings = 2 * segment.meta.cells + 48 * segment.meta.postings
    codes = 4 * details["codes"] * needs_codes(segment)
    return int(LINE * lines + postings + codes + 12 * details["values"] + 9 * segment.row_count)


class LoadedSets:
    """The postings stay the roaring bitmaps that were stored. They are ordered by bucket, then by feature."""

    def __init__(
        self,
        segment: Segment,
        postings: Postings,
        starts: Integers,
        values: Sequence[bytes],
        codes: Sequence[bytes],
    ) -> None:
        order = np.argsort(postings.buckets["bucket"], kind="stable")
        buckets, distinct = postings.buckets[order], unpack_all(values)
        first_posting = np.flatnonzero(np.append(buckets["feature"] == 0, True)).astype(np.int32)
        lows = buckets["low"][first_posting[:-1]]
        first_code = np.append(np.searchsorted(distinct, lows), len(distinct))
        tiles, counts = -(-segment.meta.distinct // TILE), buckets["count"].astype(np.int64)
        listed = starts_of(counts)
        addresses = postings.bitmaps.ctypes.data + postings.starts[order]

        crowded = np.zeros(-(-segment.row_count // TILE) * TILE, np.bool_)
        for last in np.flatnonzero(postings.buckets["feature"] == LAYERS - 1):
            bitmap = postings.bitmaps[postings.starts[last] : postings.starts[last + 1]]
            crowded[BitMap.deserialize(bitmap.tobytes()).to_array()] = True
        arrays: dict[str, NDArray[np.generic]] = {
            "starts": starts,  # of each set among the codes
            "values": distinct,
            "bucket_of": _owners(first_code),
            "first_code": first_code.astype(np.int32),
            "first_posting": first_posting,
            "bitmaps": addresses,
            "listed": listed,
            "crowded": np.packbits(crowded, bitorder="little"),  # the sets that the postings cannot count
        }
        self.fields: dict[str, float] = {"tiles": tiles, "value_count": len(distinct), "group_width": np.inf}
        if codes:
            arrays["codes"] = sorted_within(unpack_all(codes).astype(np.int32), starts)
        if wanted := _groups_wanted(segment):
            firsts = cut_evenly(np.diff(listed[first_posting]), wanted)
            edges = np.append(firsts, len(lows))
            left_out = crowded | (np.arange(len(crowded)) >= segment.meta.distinct)
            slots, lines = _stack(addresses, counts, first_posting[edges], -left_out.astype(np.int32), tiles)
            arrays |= {"group_of": _owners(edges), "slots": slots, "lines": lines}
            self.fields |= {"groups": len(firsts), "most_lines": np.diff(slots[:: len(firsts)]).max()}
            if len(firsts) > 1:
                # Lines beat a walk, and are a close bound, once a window spans a few groups.
                self.fields["group_width"] = 2 * float(np.median(np.diff(lows[firsts] / 2)))
        self._arrays = arrays, postings.bitmaps
        self.fields |= {name: array.ctypes.data for name, array in arrays.items()}


def _owners(edges: Integers) -> Codes:
    """Give for each item the number of the range between `edges` that it is in."""
    return np.repeat(np.arange(len(edges) - 1, dtype=np.int32), np.diff(edges))


def _stack(
    addresses: Integers, counts: Integers, firsts: Codes, heights: Codes, tiles: int
) -> tuple[Codes, Integers]:
    """Give where the lines of each (tile, group) start, and the lines."""
    arguments = addresses, counts, firsts, heights
    sizes, scratch = np.zeros((tiles, len(firsts) - 1), np.int32), np.empty(MOST_SETS, np.uint16)
    stack_postings(*arguments, sizes, np.empty((0, LINE // 8), np.int64), scratch)
    slots = starts_of(sizes.ravel()).astype(np.int32)
    room = np.zeros((slots[-1] + 1) * LINE // 8, np.int64)  # with a spare line, to start on a cache line
    lines = room[-room.ctypes.data % LINE // 8 :][: slots[-1] * LINE // 8].reshape(-1, LINE // 8)
    if len(lines):
        stack_postings(*arguments, slots[:-1].reshape(sizes.shape), lines, scratch)
    return slots, lines
