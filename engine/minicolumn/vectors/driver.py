"""Driving the search of `kernels.recognition`: loading what it needs, and sharing its steps among threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import Heaps
from minicolumn.native.mailbox import Mailbox, mailbox_of
from minicolumn.native.records import dtype_of
from minicolumn.native.threads import Threads
from minicolumn.native.top_k import MINOR_BITS
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.store.segments import Segment
from minicolumn.vectors.backlog import NO_BACKLOG, Backlog
from minicolumn.vectors.kernels import layout, recognition, teams
from minicolumn.vectors.kernels.layout import CODES, L1, UNIONS, VALUES
from minicolumn.vectors.kernels.recognition import CATCH_UP, HELP, LOCATE, SEED, SWEEP
from minicolumn.vectors.loading import LoadedSegment, loaded_size
from minicolumn.vectors.values import StoredValues

_WORTH_A_THREAD = 200_000  # cells of strips that take as long to sieve as a thread takes to wake
_WORTH_A_HELPER = 40_000  # and as it takes to join, if it stands by
_SEEDED_STRIPS = 300  # take about as long to sieve as a query takes to seed
_COUNTING_GAIN = 4  # over sieving
_SCRATCH_BYTES = 2**24  # far more than one pair of the widest table needs; few searches touch it all
_FEW_QUERIES = 4  # take so little time that Ctrl-C can wait for them
_FEWEST_MEMBERS = 64  # for whom a team can pay
_WORTH_TEAMS = 4_000_000  # features of tiles to count, which take a few milliseconds
_HOME = np.dtype(dtype_of(layout.Home).descr[:4])
_ONLY = np.zeros(1, np.int64)  # the order of a single query
_ROWS_A_QUERY = 8192  # whose values take as long to load as those of one query's candidates do to read

_Arguments = tuple[
    NDArray[np.void], int, Reals, Reals, int, Integers,
    Integers, Integers, Integers, Integers, int, Integers, NDArray[np.uint8],
]  # fmt: skip


class _Scratch(threading.local):
    """Each thread keeps its scratch memory, since fresh pages can cost as much as a batch of queries does."""

    def __init__(self) -> None:
        self.memory = np.empty(_SCRATCH_BYTES, np.uint8)


_SCRATCH = _Scratch()


@dataclass(frozen=True)
class PostingsForm(SegmentForm):
    """Segments with their codes, and with room for the other `parts` of a `LoadedSegment`."""

    features: int
    parts: int = UNIONS
    record_type = layout.BUNDLED

    def size(self, segment: Segment) -> int:
        return loaded_size(segment, self.features, self.parts)

    def fetch(self, loader: Loader, segment: Segment) -> Callable[[], LoadedSegment]:
        return partial(LoadedSegment, segment, self.features, loader.postings(segment), self.parts)

    def made(self, loaded: object) -> bool:
        return isinstance(loaded, LoadedSegment) and loaded.room == self.parts

    def smaller(self) -> "PostingsForm | None":
        return None if self.parts == CODES else PostingsForm(self.features, self.parts - 1)


@dataclass(frozen=True)
class Driver:
    features: int
    metric: Reals
    ranking: int

    @property
    def form(self) -> SegmentForm:
        return PostingsForm(self.features)

    def run(self, loader: Loader, bundle: Bundle, queries: Reals, heaps: Heaps, once: bool) -> None:
        """Offer the bundle's best rows to the heaps. With `once`, load no more than these queries need."""
        if not len(bundle.table):
            return
        parts = min(VALUES if self.ranking >= L1 else UNIONS, bundle.loaded[0].room)
        if bundle.parts < parts:
            rows = sum(segment.meta.distinct for segment in bundle.segments)
            if bundle.kept and not (once and _ROWS_A_QUERY * len(queries) < rows):
                _load(loader, bundle, parts)
        search = _Search(self, bundle, queries, heaps, loader.threads)
        if search.parts >= VALUES:
            search.sweep(search.seed(NO_BACKLOG), NO_BACKLOG)
            return
        backlog = Backlog(loader, bundle.segments, queries, heaps)
        left = search.seed(backlog.state)
        backlog.work_off(search.catch_up, is_repeated=True)
        while True:
            search.sweep(left, backlog.state)
            if not backlog.work_off(search.catch_up):
                return


class _Search:
    """The steps of one search. It holds every array that they read, so none is freed under a thread."""

    def __init__(
        self, driver: Driver, bundle: Bundle, queries: Reals, heaps: Heaps, threads: Threads
    ) -> None:
        self.parts, self._driver, self._queries, self._heaps = bundle.parts, driver, queries, heaps
        self._table, self._owners, self._threads = bundle.table, (list(bundle.loaded), bundle.masks), threads
        self._progress = np.empty((len(queries), len(bundle.table), layout.PROGRESS_BYTES // 8), np.int64)
        self._homes = np.empty((len(queries), layout.HOME_BYTES // 8), np.int64)
        self._turns = self._order = _ONLY
        self._share, self._mailbox = 1, mailbox_of(threads.count)

    def seed(self, backlog: Integers) -> int:
        """Get each query a bar, and tell about how many strips all have left."""
        strips = _SEEDED_STRIPS * (len(self._queries) - 1)
        if not strips:
            return self._take(LOCATE | SEED, strips, backlog)
        self._take(LOCATE, strips // 8, backlog)
        self._turns = self._homes[:, 0].argsort()  # by `Home.rank`
        return self._take(SEED, strips, backlog)

    def sweep(self, strips: int, backlog: Integers) -> None:
        if not strips:
            return
        keys, threads = self._progress[:, :, 0], self._threads.count
        self._order = (keys.min(axis=0) if len(keys) > 1 else keys[0]).argsort()
        # Few segments would not keep all threads busy to the end, so each takes a share of the queries.
        self._share = -(-len(keys) // (1 if len(self._order) >= 6 * threads else threads))
        if len(keys) >= _FEWEST_MEMBERS and self._needs_teams():
            self._heaps.rewind()
            self._threads.together(
                lambda: teams.sweep_in_teams(*self._arguments(backlog)), self._heaps.stop, brief=False
            )
        if len(keys) > _FEW_QUERIES:
            is_counted = self.parts == UNIONS and self._driver.ranking < L1
            self._take(SWEEP, strips // (_COUNTING_GAIN if is_counted else 1), backlog)
            return
        helpers = min(
            strips * (self._driver.features + 16) // _WORTH_A_HELPER, len(keys) * len(self._order) - 1
        )
        if helpers:
            self._mailbox.staff(helpers, partial(_help, self._mailbox))
        self._heaps.rewind()
        self._work(SWEEP | HELP if helpers else SWEEP, backlog)

    def catch_up(self, backlog: Integers) -> None:
        self._work(CATCH_UP, backlog)

    def _needs_teams(self) -> bool:
        """Tell whether teams would save enough to be worth a kernel of their own."""
        driver, heaps = self._driver, self._heaps
        if driver.ranking >= L1 or heaps.has_cut_off or driver.features < layout.PLAN_BLOCK:
            return False
        homes = self._homes[:, :4].view(_HOME)[:, 0]
        bars = heaps.bars()
        tiles = homes["strips_left"] // teams.STRIPS_A_TILE * (bars >> MINOR_BITS >= homes["is_crowded"])
        segments = np.count_nonzero(self._progress[:, :, 0] <= bars[:, None], axis=1)
        return bool(tiles @ segments * driver.features >= _WORTH_TEAMS)

    def _take(self, step: int, strips: int, backlog: Integers) -> int:
        self._heaps.rewind()
        if strips * (self._driver.features + 16) < _WORTH_A_THREAD or (
            self._threads.count == 1 and len(self._queries) <= _FEW_QUERIES
        ):
            return self._work(step, backlog)
        left: list[int] = []
        self._threads.together(
            lambda: left.append(self._work(step, backlog)),
            self._heaps.stop,
            brief=len(self._queries) <= _FEW_QUERIES,
        )
        return sum(left)

    def _work(self, step: int, backlog: Integers) -> int:
        return recognition.search(step, *self._arguments(backlog), self._mailbox.words)

    def _arguments(self, backlog: Integers) -> _Arguments:
        driver = self._driver
        return (
            self._table, self.parts, self._queries, driver.metric, driver.ranking, self._heaps.state,
            self._progress, self._homes, self._turns, self._order, self._share, backlog, _SCRATCH.memory,
        )  # fmt: skip


def _help(mailbox: Mailbox) -> None:
    """Help with the sweeps that are posted. Only the types of the other arguments matter."""
    table, reals, row = np.empty(0, layout.BUNDLED), np.empty((0, 0)), _ONLY
    recognition.search(
        HELP,
        table,
        0,
        reals,
        reals,
        0,
        row,
        row[None, None],
        row[None],
        row,
        row,
        0,
        row,
        _SCRATCH.memory,
        mailbox.words,
    )


def _load(loader: Loader, bundle: Bundle, parts: int) -> None:
    """Give each segment its parts. Blocks are read on this thread, and unpacked on the others."""
    jobs = (
        partial(loaded.complete, parts, StoredValues(segment).read(loader) if loaded.values is None else [])
        for segment, loaded in zip(bundle.segments, bundle.loaded, strict=True)
        if loaded.parts < parts
    )
    for _ in loader.threads.map(lambda job: job(), jobs):
        pass
    bundle.parts = parts
