"""Which elements of a query and of a stored set paired."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals
from minicolumn.errors import LimitError, Option
from minicolumn.index import cells
from minicolumn.limits import MOST_ELEMENTS
from minicolumn.search.measure import ALLOWANCE
from minicolumn.sets.codec import SetCodec

Element = str | float
Link = tuple[int | None, int | None]  # places in the query and in the stored set


def compare_elements(
    codec: SetCodec, radii: Sequence[float], inhibition: bool, queries: pa.Table, stored: pa.Table
) -> pa.Table:
    """Give, for each pair of sets and each radius, a record for each pair of elements and each element left over."""
    kind = codec.kind
    records: list[tuple[int, Element | None, Element | None, float]] = []
    for pair, sides in enumerate(zip(_rising(codec, queries), _rising(codec, stored), strict=True)):
        (ours, our_names), (theirs, their_names) = sides
        first = len(records)
        for radius in radii:
            reach = radius * ALLOWANCE
            if not inhibition:
                _require_few_pairs(np.array(ours), np.array(theirs), reach)
            links = (_one_to_one if inhibition else _all_pairs)(ours, theirs, reach)
            for a, b in links:
                records.append(
                    (pair, None if a is None else our_names[a], None if b is None else their_names[b], radius)
                )
        if kind == "text":  # the order of hashes means nothing to a reader
            records[first:] = sorted(records[first:], key=lambda record: str(record[1] or record[2] or ""))
    element = cells.TEXT if kind == "text" else pa.float64()
    pairs, asked, found, used = (
        pa.array([record[field] for record in records], type_)
        for field, type_ in enumerate([pa.int64(), element, element, pa.float64()])
    )
    voted = np.asarray(asked.is_valid()) & np.asarray(found.is_valid())
    fields = {"pair": pairs, "query_value": asked, "stored_value": found, "voted": voted}
    if kind != "text":
        gaps = np.abs(cells.to_numbers(asked) - cells.to_numbers(found))
        fields |= {"gap": pa.array(gaps, from_pandas=True), "radius": used}
    return pa.table(fields)


def _rising(codec: SetCodec, table: pa.Table) -> Iterator[tuple[list[float], list[Element]]]:
    """Yield each set's values in rising order, and its elements as the user knows them."""
    elements = codec.elements(table)
    for row in range(len(table)):
        codes = np.sort(elements.codes[elements.starts[row] : elements.starts[row + 1]])
        values = elements.values[codes].tolist()
        yield values, values if elements.texts is None else elements.texts.take(codes).to_pylist()


def _require_few_pairs(ours: Reals, theirs: Reals, reach: float) -> None:
    count = np.sum(np.searchsorted(theirs, ours + reach, "right") - np.searchsorted(theirs, ours - reach))
    if count > MOST_ELEMENTS:
        raise LimitError(
            f"Two of these sets have {count:,} pairs, and explain lists {MOST_ELEMENTS:,} at most. "
            "Use inhibition, or a smaller ",
            Option("within"),
            ".",
        )


def _one_to_one(ours: list[float], theirs: list[float], reach: float) -> Iterator[Link]:
    a = b = 0
    while a < len(ours) or b < len(theirs):
        if b == len(theirs) or (a < len(ours) and theirs[b] - ours[a] > reach):
            yield a, None
            a += 1
        elif a == len(ours) or ours[a] - theirs[b] > reach:
            yield None, b
            b += 1
        else:
            yield a, b
            a, b = a + 1, b + 1


def _all_pairs(ours: list[float], theirs: list[float], reach: float) -> Iterator[Link]:
    low = high = 0
    for a, value in enumerate(ours):
        while low < len(theirs) and value - theirs[low] > reach:
            low += 1
        yield from ((None, b) for b in range(high, low))
        high = max(high, low)
        while high < len(theirs) and theirs[high] - value <= reach:
            high += 1
        yield from ((a, b) for b in range(low, high) or [None])
    yield from ((None, b) for b in range(high, len(theirs)))
