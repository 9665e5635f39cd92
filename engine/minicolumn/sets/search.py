"""Driving the search kernel for sets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError, LimitError
from minicolumn.index.reader import View
from minicolumn.limits import MOST_ELEMENTS, MOST_RADII
from minicolumn.native import top_k
from minicolumn.native.heaps import Heaps
from minicolumn.search.results import Hits
from minicolumn.search.search import ALLOWANCE, Bundle, Request, Searcher
from minicolumn.sets.codec import SetLayout, read_blocks, read_starts
from minicolumn.sets.elements import sorted_within
from minicolumn.sets.kernels import search
from minicolumn.sets.kernels.counting import SEGMENT
from minicolumn.sets.loading import LoadedSets, loaded_size, needs_codes
from minicolumn.store import segments
from minicolumn.store.segments import SegmentRecord

_WORTH_A_THREAD = 10_000  # elements of queries times tiles
_BRIEF_ELEMENTS = 1_000  # of one query


class SetHits(Hits):
    @property
    def scores(self) -> Reals:
        """Jaccard similarities; 0 beyond `found`."""
        return np.where(self.rows >= 0, search.TOP - self._entries[:, :, top_k.MINOR], 0).view(np.float64)

    def _measures(self) -> dict[str, NDArray[Any]]:
        return {"score": self.scores}


@dataclass
class Queries:
    """Query q is `values[starts[q] : starts[q + 1]]`, in rising order."""

    values: Reals
    starts: Integers

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, part: slice) -> "Queries":
        first, end, _ = part.indices(len(self))
        return Queries(self.values, self.starts[first : end + 1])


class SetSearcher(Searcher):
    record_type = SEGMENT
    hits_type = SetHits
    batch_rows = 8192

    def __init__(self, layout: SetLayout, matching: Mapping[str, Any]) -> None:
        if unknown := [name for name in matching if name not in ("within", "inhibition", "items")]:
            raise ArgumentError(
                f"An index of sets has no option {unknown[0]!r}. "
                "Give the tolerance with --within, in the elements' own units."
            )
        self.layout = layout
        self.radii = _radii(matching.get("within"))
        self.reaches = self.radii * ALLOWANCE
        if not isinstance(inhibition := matching.get("inhibition", True), int | np.bool_):
            raise ArgumentError(f"inhibition must be True or False, not {inhibition!r:.40}.")
        self.inhibition = bool(inhibition)
        # Lines of queries start with an id only if the stored ones did.
        line_ids = not layout.schema.named and layout.schema.roles.id in layout.schema.columns
        self.source_options = {"items": matching.get("items"), "line_ids": line_ids}
        if layout.kind == "text" and self.radii.any():
            raise ArgumentError("These sets hold text, which pairs only when equal. Leave out --within.")

    def direct(self, data: Any, most: int) -> Queries | None:
        is_plain = type(data) is np.ndarray and data.dtype.kind in "fiu" and data.itemsize <= 8
        if not (
            self.layout.kind == "number"
            and is_plain
            and (data.ndim == 1 or data.shape[:1] <= (most,))
            and data.ndim in (1, 2)
            and 0 < data.size <= MOST_ELEMENTS
        ):
            return None
        values = np.sort(data.astype(np.float64)).ravel()
        # The reader drops NaN, and names what it refuses.
        if not (np.abs(values) < 2.0**53).all():
            return None
        return Queries(values, np.arange(0, data.size + 1, data.shape[-1]))

    def queries(self, table: Any) -> Queries:
        elements = self.layout.elements(table)
        return Queries(elements.values[sorted_within(elements.codes, elements.starts)], elements.starts)

    def totals(self, queries: Queries) -> Integers:
        return np.diff(queries.starts)

    def size(self, segment: SegmentRecord) -> int:
        return loaded_size(segment)

    def fetch(self, view: View, segment: SegmentRecord) -> Callable[[], LoadedSets]:
        postings, starts = segments.read_postings(view.connection, segment), read_starts(view, segment)
        codes = read_blocks(view, segment, "codes") if needs_codes(segment) else []
        return partial(LoadedSets, segment, postings, starts, read_blocks(view, segment, "values"), codes)

    def run(self, view: View, bundle: Bundle, queries: Queries, heaps: Heaps, request: Request) -> None:
        table, sizes = bundle.table, self.totals(queries)
        if not (len(table) and sizes.any()):
            return
        shape = len(self.radii), search.COUNT + 1, sizes.max()
        room = search.work_size(table["most_lines"].max())

        def work() -> None:
            own = np.empty(shape, np.int32), np.empty(room, np.int64)
            search.search(
                bundle.table, queries.values, queries.starts, self.reaches, self.inhibition, heaps.state, *own
            )

        heaps.rewind()
        if (
            len(table) * len(queries) + sizes[0] // _BRIEF_ELEMENTS > 1
            and sizes.sum() * table["tiles"].sum() > _WORTH_A_THREAD
        ):
            view.threads.together(work, heaps.stop, brief=len(queries) == 1 and sizes[0] < _BRIEF_ELEMENTS)
        else:
            work()


def _radii(within: Any) -> Reals:
    """In rising order."""
    try:
        radii = np.sort(np.array(0 if within is None else within, np.float64, ndmin=1))
    except (TypeError, ValueError):
        radii = np.empty(0)
    if radii.ndim != 1 or not len(radii) or not ((radii >= 0) & (radii < 1e300)).all():
        raise ArgumentError(
            f"For sets, --within is one or more finite numbers of at least 0, not {within!r:.80}."
        )
    if len(radii) > MOST_RADII:
        raise LimitError(f"--within has {len(radii):,} radii; the limit is {MOST_RADII}. Give fewer.")
    return radii
