"""Running a kind's search over an index's segments, within the memory budget."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from minicolumn.kernels import best
from minicolumn.segments import filters
from minicolumn.segments.filters import Condition
from minicolumn.segments.matches import Best, Integers, Matches
from minicolumn.segments.results import Hits
from minicolumn.segments.view import Members, View, token
from minicolumn.store.segments import SegmentRecord

ALLOWANCE = 1 + 1e-9  # on a radius; lets 0.3 and 0.4 match within 0.1
SLICE = 2048  # queries that are searched together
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
    def run(self, view: View, bundle: Bundle, queries: Any, state: Integers, request: "Request") -> None:
        """Offer the bundle's best rows for at most SLICE queries to `state`, a `Best.state`."""


@dataclass(frozen=True)
class Request:
    k: int
    conditions: tuple[Condition, ...] = ()
    ties: bool = False  # also find all rows that tie with the k-th
    ranks_distance: bool = True  # False ranks vectors by their votes alone
    once: bool = False  # no further call is likely, so load no more than this one needs
    share: tuple[int, int] = (0, 1)  # search only the segments whose id leaves this remainder
    remote: Callable[..., Matches] | None = None  # a cluster's `search`, to run in place of this one


def search(view: View, searcher: Searcher, queries: Any, request: Request, names: Any = 0) -> Matches:
    if request.remote is not None:
        return replace(request.remote(view, searcher, queries, request), names=names)
    k = max(min(request.k, view.snapshot.record.summary["rows"]), 1)
    slices = [queries[first : first + SLICE] for first in range(0, len(queries), SLICE)]
    rooms = [1024 + 32 * len(part) if request.ties else 0 for part in slices]
    states: list[Any] = [None] * len(slices)
    members: dict[int, Members] = {}
    totals = searcher.totals(queries)
    pending = list(range(len(slices)))
    while pending:
        for number in pending:
            limits = totals[number * SLICE : (number + 1) * SLICE] if searcher.counts_misses else None
            states[number] = Best(len(slices[number]), k, rooms[number], limits)
        for bundle in _bundles(view, searcher, request):
            members.update(bundle.members)
            for number in pending:
                searcher.run(view, bundle, slices[number], states[number].state, request)
        # Where ties overflowed their room, search again with enough.
        pending = [
            number for number in pending if request.ties and states[number].ties_needed() > rooms[number]
        ]
        for number in pending:
            rooms[number] = states[number].ties_needed() * 5 // 4

    entries = [state.entries() for state in states] or [np.empty((0, k, best.ENTRY), np.int64)]
    ties = None
    if request.ties:
        found = [state.ties(part) for state, part in zip(states, entries, strict=False)]
        for number, part in enumerate(found):
            part[:, best.TIE_QUERY] += number * SLICE
        ties = np.concatenate([np.empty((0, best.TIE), np.int64), *found])
    joined = entries[0] if len(entries) == 1 else np.concatenate(entries)
    return Matches(view.snapshot, members, joined, ties, totals, names)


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
