"""Running a kind's search over an index's segments, within the memory budget."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers
from minicolumn.index.reader import Members, View, token
from minicolumn.native import top_k
from minicolumn.native.heaps import Heaps
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.search.matches import Best, Matches
from minicolumn.search.results import Hits
from minicolumn.store.segments import SegmentRecord

ALLOWANCE = 1 + 1e-9  # on a radius; lets 0.3 and 0.4 match within 0.1
SLICE = 2048  # queries that are searched together
_TIE_ROOM = 2**22  # ties that are in memory at once, unless a single query has more
_MASK_BYTES = 64  # masks are read in whole vectors


class Loaded(Protocol):
    """A segment in the form that a kind's kernel searches."""

    fields: dict[str, int]  # numbers and addresses for its record; it owns the arrays behind them


@dataclass
class Bundle:
    """Segments that are in memory together, with their rows masked."""

    table: NDArray[Any]  # a record for each, of the searcher's `record_type`
    segments: list[SegmentRecord]
    loaded: list[Any]
    members: dict[int, Members]  # by the segment's place in the snapshot
    masks: list[Any]  # only to keep them alive
    kept: bool  # whether the segments stay in the cache afterwards
    # For the searcher's own notes.
    ready: bool = False
    groups: int = 0


class Searcher(ABC):
    """One kind's search, with the options of one call. Queries are anything with a length that slices."""

    record_type: ClassVar[np.dtype[Any]]  # int64 fields, among them `kernels.best.MEMBER_FIELDS`
    hits_type: ClassVar[type[Hits]]
    counts_misses = False  # the major rank is the votes missed, and a row that misses the total is no match
    batch_rows = 65_536  # the most queries to read at once
    source_options: Mapping[str, Any] = {}  # for opening the queries

    def direct(self, data: Any, most: int) -> Any:
        """At most so many queries straight from memory, or None if the data must go through a reader."""
        return None

    @abstractmethod
    def queries(self, table: Any) -> Any:
        """Queries from a table that has the index's features."""

    @abstractmethod
    def totals(self, queries: Any) -> Integers:
        """See `Matches.totals`."""

    @abstractmethod
    def size(self, segment: SegmentRecord) -> int:
        """The bytes that a segment takes once loaded."""

    @abstractmethod
    def fetch(self, view: View, segment: SegmentRecord) -> Callable[[], Loaded]:
        """Read a segment, and give the function that decodes it, which may run on any thread."""

    @abstractmethod
    def run(self, view: View, bundle: Bundle, queries: Any, heaps: Heaps, request: "Request") -> None:
        """Offer the bundle's best rows for at most SLICE queries to the heaps."""


@dataclass(frozen=True)
class Request:
    k: int
    conditions: tuple[Condition, ...] = ()
    ties: bool = False  # also find all rows that tie with the k-th; one may stand for all with its label
    ranks_distance: bool = True  # False ranks vectors by their votes alone
    once: bool = False  # no further call is likely, so load no more than this one needs
    share: tuple[int, int] = (0, 1)  # search only the segments whose id leaves this remainder
    remote: Callable[..., Matches] | None = None  # a cluster's `search`, to run in place of this one


class _Slice(NamedTuple):
    first: int
    end: int
    room: int  # for ties

    def widened(self, ties: int) -> list["_Slice"]:
        """The same queries with room for so many ties, in several parts if that is much."""
        count, room = self.end - self.first, ties * 5 // 4
        size = min(max(count * _TIE_ROOM // (4 * room), 1), count)
        firsts = range(self.first, self.end, size)
        return [_Slice(first, min(first + size, self.end), -(-room * size // count)) for first in firsts]


def search(
    view: View,
    searcher: Searcher,
    queries: Any,
    request: Request,
    names: Any = 0,
    sift_ties: Callable[[Integers], Integers] | None = None,
) -> Matches:
    """`sift_ties` sees the ties while each still stands for identical rows, and gives those to keep."""
    if request.remote is not None:
        return replace(request.remote(view, searcher, queries, request), names=names)
    k, count = max(min(request.k, view.snapshot.record.summary["rows"]), 1), len(queries)
    members: dict[int, Members] = {}
    totals = searcher.totals(queries)
    matches = Matches(
        view.snapshot, members, np.empty((count, k, top_k.ENTRY), np.int64), None, totals, names
    )
    usual_room = (1024 + 32 * min(count, SLICE)) * request.ties
    pending = deque(_Slice(first, min(first + SLICE, count), usual_room) for first in range(0, count, SLICE))
    found = []
    while pending:
        states: dict[_Slice, Best] = {}
        room = 0
        while pending and (not states or room + pending[0].room <= _TIE_ROOM):
            part = pending.popleft()
            bars = (totals[part.first : part.end] << top_k.MINOR_BITS) - 1 if searcher.counts_misses else None
            states[part], room = Best(part.end - part.first, k, part.room, bars, None), room + part.room
        for bundle in _bundles(view, searcher, request):
            members.update(bundle.members)
            for part, state in states.items():
                searcher.run(view, bundle, queries[part.first : part.end], state, request)
        for part, state in states.items():
            if request.ties and state.ties_needed() > part.room:
                pending += part.widened(state.ties_needed())
                continue
            matches.entries[part.first : part.end] = entries = state.entries()
            if request.ties:
                ties = state.tied_with(entries)
                ties[:, top_k.TIE_QUERY] += part.first
                ties = sift_ties(ties) if sift_ties else ties
                found.append(matches.by_label(ties) if len(ties) > 32 * len(entries) else ties)
    if request.ties:
        matches.ties = np.concatenate([np.empty((0, top_k.TIE), np.int64), *found])
    return matches


def _bundles(view: View, searcher: Searcher, request: Request) -> Iterator[Bundle]:
    cache, key = view.cache, (view.snapshot.record.stamp, request.conditions, request.share)
    if (kept := cache.bundles.get(key)) is not None:
        yield kept
        return
    stored = view.snapshot.segments
    mine = [n for n, segment in enumerate(stored) if segment.id % request.share[1] == request.share[0]]
    sizes = {number: searcher.size(stored[number]) for number in mine}
    if sum(sizes.values()) <= cache.budget:
        bundle = _bundle(view, searcher, request, mine, keep=True)
        cache.keep_bundle(key, bundle)
        yield bundle
        return
    # Evicting the oldest would evict each segment just before its next turn. So those in the cache stay,
    # and the others pass through a window.
    window = max(cache.budget // 4, *sizes.values())
    cache.make_room(window)
    resident = [number for number in mine if cache.get((token(stored[number]), "search")) is not None]
    if resident:
        yield _bundle(view, searcher, request, resident, keep=True)
    groups: list[list[int]] = [[]]
    for number in sorted(set(mine) - set(resident)):
        if sum(sizes[other] for other in groups[-1]) + sizes[number] > window:
            groups.append([])
        groups[-1].append(number)
    for group in groups:
        keep = cache.used + sum(sizes[number] for number in group) + window <= cache.budget * 9 // 10
        bundle = _bundle(view, searcher, request, group, keep)
        yield bundle
        bundle.loaded.clear()  # free it before the next one is read


def _bundle(view: View, searcher: Searcher, request: Request, numbers: Sequence[int], keep: bool) -> Bundle:
    stored = view.snapshot.segments
    members = {number: view.members(stored[number]) for number in numbers}
    allowed = {number: filters.passing(view, stored[number], request.conditions) for number in numbers}
    numbers = [number for number in numbers if allowed[number].any()]
    loaded = {number: view.cache.get((token(stored[number]), "search")) for number in numbers}
    absent = [number for number in numbers if loaded[number] is None]
    decoders = (searcher.fetch(view, stored[number]) for number in absent)
    for number, decoded in zip(absent, view.threads.map(lambda decode: decode(), decoders), strict=True):
        loaded[number] = decoded
        if keep:
            view.cache.put((token(stored[number]), "search"), decoded, searcher.size(stored[number]))

    table, masks = np.zeros(len(numbers), searcher.record_type), []
    for record, number in zip(table, numbers, strict=True):
        runs, patterns = members[number].runs, stored[number].layout["patterns"]
        searchable = allowed[number][:patterns].copy()
        searchable[members[number].patterns[patterns:][allowed[number][patterns:]]] = True
        masks += [_packed(allowed[number]), _packed(searchable)]
        fields = {"number": number, "first_row": stored[number].first_row, "patterns": patterns}
        fields |= {"rows": members[number].rows.ctypes.data, "runs": 0 if runs is None else runs.ctypes.data}
        fields |= {"allowed": masks[-2].ctypes.data, "searchable": masks[-1].ctypes.data}
        for name, value in (fields | loaded[number].fields).items():
            record[name] = value
    return Bundle(table, [stored[number] for number in numbers], list(loaded.values()), members, masks, keep)


def _packed(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    bits = np.zeros(-(-len(flags) // (8 * _MASK_BYTES)) * _MASK_BYTES, np.uint8)
    bits[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return bits
