"""Reading many stored rows in the order of their numbers, in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags
from minicolumn.index.reader import Reader
from minicolumn.store.segments import Segment


def in_row_order(reader: Reader, wanted: Callable[[Segment], Flags]) -> Iterator[tuple[pa.Table, float]]:
    """Yield the rows at the `wanted` positions of all segments, each table with the share that is then done."""
    for number, segment in enumerate(reader.segments):
        places = reader.places(number, np.flatnonzero(wanted(segment))).in_row_order()
        if places.size:
            yield reader.take(places), (number + 1) / len(reader.segments)
