"""Ranking sets by their Jaccard similarity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa

from minicolumn.arguments import require_size
from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError, LimitError, Option
from minicolumn.index.loader import Loader
from minicolumn.index.reader import Reader
from minicolumn.limits import MOST_ELEMENTS, MOST_RADII
from minicolumn.native.heaps import Heaps
from minicolumn.ragged import starts_of
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.search.hits import Hits
from minicolumn.search.measure import ALLOWANCE, Measure, Scores
from minicolumn.search.neighbours import Neighbours
from minicolumn.sets.codec import SetCodec, read_blocks, read_starts
from minicolumn.sets.elements import sorted_within
from minicolumn.sets.explaining import compare_elements
from minicolumn.sets.kernels import search
from minicolumn.sets.kernels.layout import SEGMENT, scratch_bytes
from minicolumn.sets.loading import LoadedSets, loaded_size, needs_codes
from minicolumn.store.segments import Segment

Radii = float | Sequence[float]

_WORTH_A_THREAD = 10_000  # elements of queries times tiles
_FEW_ELEMENTS = 2_000
_SEARCH_STEPS = 20  # to find the window of one element
_BRIEF_ELEMENTS = 20_000_000  # a search that meets no more takes a fraction of a second at worst


class SetHits(Hits):
    """The best sets for each query, best first."""

    @property
    def scores(self) -> Reals:
        """The Jaccard similarity of each hit. Beyond `found` it is 0."""
        return cast(Reals, self._scores["score"])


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


class _Form(SegmentForm):
    """Loads a segment as `LoadedSets`."""

    record_type = SEGMENT

    def size(self, segment: Segment) -> int:
        return loaded_size(segment)

    def fetch(self, loader: Loader, segment: Segment) -> Callable[[], LoadedSets]:
        postings, starts = loader.postings(segment), read_starts(loader, segment)
        codes = read_blocks(loader, segment, "codes") if needs_codes(segment) else []
        return partial(LoadedSets, segment, postings, starts, read_blocks(loader, segment, "values"), codes)


class Jaccard(Measure[Queries]):
    """The minor rank is the bits of the score, taken from `search.TOP`."""

    form = _Form()
    batch_rows = 8192

    def __init__(
        self, within: Radii | None, inhibition: bool, min_score: float | None, reader: Reader
    ) -> None:
        self.codec, self.radii = cast(SetCodec, reader.codec), _radii(within)
        self.reaches = self.radii * ALLOWANCE
        if not isinstance(inhibition, int | np.bool_):
            raise ArgumentError(f"inhibition must be True or False, not {inhibition!r:.40}.")
        self.inhibition = bool(inhibition)
        if self.codec.kind == "text" and self.radii.any():
            raise ArgumentError(
                "These sets hold text, which pairs only when equal. Leave out ", Option("within"), "."
            )
        if min_score is not None:
            self.minor_limit = search.TOP - int(
                np.float64(require_size(min_score, "min_score") + 0.0).view(np.int64)
            )

    def plain_probes(self, data: Any, most: int) -> Queries | None:
        if self.codec.kind != "number":
            return None
        queries = _from_lists(data) if type(data) is list else _from_array(data)
        # The reader drops NaN, and names what it refuses.
        is_plain = queries and len(queries) <= most and (np.abs(queries.values) < 2.0**53).all()
        return queries if is_plain else None

    def probes(self, table: pa.Table) -> Queries:
        elements = self.codec.elements(table)
        return Queries(elements.values[sorted_within(elements.codes, elements.starts)], elements.starts)

    def totals(self, probes: Queries) -> Integers:
        return np.diff(probes.starts)

    def scores(self, neighbours: Neighbours) -> Scores:
        return {"score": np.where(neighbours.found, search.TOP - neighbours.best.minor, 0).view(np.float64)}

    def compare(self, asked: pa.Table, stored: pa.Table) -> pa.Table:
        return compare_elements(self.codec, self.radii.tolist(), self.inhibition, asked, stored)

    def run(self, loader: Loader, bundle: Bundle, probes: Queries, heaps: Heaps, once: bool) -> None:
        table, sizes = bundle.table, self.totals(probes)
        if not (len(table) and sizes.any()):
            return
        longest, most_lines = int(sizes.max()), int(table["most_lines"].max())
        limit = min(self.minor_limit, search.TOP)
        request = search.Request(
            probes.values, probes.starts, self.reaches, self.inhibition, limit, longest, most_lines
        )
        room = scratch_bytes(most_lines, len(self.radii), longest)

        # `work` keeps the bundle alive for its threads, and the bundle owns all that its table points to.
        def work() -> None:
            search.search(bundle.table, request, heaps.state, np.empty(room, np.uint8))

        heaps.rewind()
        asked, stored = int(sizes.sum()), sum(each.meta.details["elements"] for each in bundle.segments)
        # The caller cannot hear Ctrl-C while it runs the kernel itself.
        is_brief = (
            len(self.radii) * (len(probes) * stored + _SEARCH_STEPS * asked * len(table)) < _BRIEF_ELEMENTS
        )
        if is_brief and (len(table) * len(probes) == 1 or asked * table["tiles"].sum() <= _WORTH_A_THREAD):
            work()
        else:
            loader.threads.together(work, heaps.stop, brief=is_brief)


def _from_array(data: object) -> Queries | None:
    """Take a plain array of numbers, with a set in each row."""
    if type(data) is not np.ndarray or data.dtype.kind not in "fiu" or data.itemsize > 8:
        return None
    if data.ndim not in (1, 2) or not 0 < data.size <= MOST_ELEMENTS:
        return None
    return Queries(np.sort(data.astype(np.float64)).ravel(), np.arange(0, data.size + 1, data.shape[-1]))


def _from_lists(rows: list[Any]) -> Queries | None:
    """Take a few short lists of numbers, for which a reader would cost several times the search."""
    if len(rows) > _FEW_ELEMENTS or set(map(type, rows)) != {list} or sum(map(len, rows)) > _FEW_ELEMENTS:
        return None
    if not set(map(type, chain.from_iterable(rows))) <= {int, float}:
        return None
    try:
        values = np.fromiter(chain.from_iterable(map(sorted, rows)), np.float64)
    except OverflowError:
        return None
    return Queries(values, starts_of(list(map(len, rows))))


def _radii(within: Radii | None) -> Reals:
    """Give the radii in rising order."""
    try:
        radii = np.sort(np.array(0 if within is None else within, np.float64, ndmin=1))
    except (TypeError, ValueError):
        radii = np.empty(0)
    if radii.ndim != 1 or not len(radii) or not ((radii >= 0) & (radii < 1e300)).all():
        raise ArgumentError(
            "For sets, ",
            Option("within"),
            f" is one or more finite numbers of at least 0, not {within!r:.80}.",
        )
    if len(radii) > MOST_RADII:
        raise LimitError(
            Option("within"), f" has {len(radii):,} radii; the limit is {MOST_RADII}. Give fewer."
        )
    return radii
