"""Driving the search of `kernels.recognition`: loading what it needs, and sharing its steps among threads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from minicolumn.arrays import Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.native.heaps import Heaps
from minicolumn.native.mailbox import Mailbox, mailbox_of
from minicolumn.native.records import field_of
from minicolumn.native.threads import Threads
from minicolumn.native.top_k import MINOR_BITS
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.store.segments import Segment
from minicolumn.vectors.backlog import NO_BACKLOG, Backlog
from minicolumn.vectors.kernels import layout, recognition, teams
from minicolumn.vectors.kernels.jobs import Task
from minicolumn.vectors.kernels.layout import CODES, L1, UNIONS, VALUES
from minicolumn.vectors.kernels.recognition import CATCH_UP, HELP, LOCATE, SEED, SWEEP
from minicolumn.vectors.loading import LoadedSegment, loaded_size
from minicolumn.vectors.scratch import SCRATCH
from minicolumn.vectors.values import StoredValues

_WORTH_A_THREAD = 200_000  # cells of strips that take as long to sieve as a thread takes to wake
_WORTH_A_HELPER = 40_000  # and as it takes to join, if it stands by
_SEEDED_STRIPS = 300  # take about as long to sieve as a query takes to seed
_COUNTING_GAIN = 4  # over sieving
_FEW_QUERIES = 4  # take so little time that Ctrl-C can wait for them
_FEWEST_MEMBERS = 64  # for whom a team can pay
_WORTH_TEAMS = 4_000_000  # features of tiles to count, which take a few milliseconds
_RANK, _IS_CROWDED, _STRIPS_LEFT = (
    field_of(layout.Home, name) for name in ("rank", "is_crowded", "strips_left")
)
_KEY = field_of(layout.Progress, "key")
_ONLY = np.zeros(1, np.int64)  # the order of a single query
_ROWS_A_QUERY = 8192  # whose values take as long to load as those of one query's candidates do to read

_NO_TASK = Task(
    np.empty(0, layout.BUNDLED), 0, np.empty((0, 0)), np.empty((0, 0)), 0,
    _ONLY, _ONLY[None, None], _ONLY[None], _ONLY, _ONLY, 0, _ONLY, 0,
)  # fmt: skip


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
        if bundle.parts >= VALUES:
            search = _Search(self, bundle, queries, heaps, loader.threads, NO_BACKLOG)
            search.sweep(search.seed())
            return
        backlog = Backlog(loader, bundle.segments, queries, heaps)
        search = _Search(self, bundle, queries, heaps, loader.threads, backlog.state)
        left = search.seed()
        backlog.work_off(search.catch_up, is_repeated=True)
        while True:
            search.sweep(left)
            if not backlog.work_off(search.catch_up):
                return


class _Search:
    """The steps of one search. It holds every array that they read, so none is freed under a thread."""

    def __init__(
        self,
        driver: Driver,
        bundle: Bundle,
        queries: Reals,
        heaps: Heaps,
        threads: Threads,
        backlog: Integers,
    ) -> None:
        count, segments = len(queries), len(bundle.table)
        self._features, self._heaps, self._threads = driver.features, heaps, threads
        self._owners, self._mailbox = (list(bundle.loaded), bundle.masks), mailbox_of(threads.count)
        self._is_few = count <= _FEW_QUERIES
        self._task = Task(
            bundle.table,
            bundle.parts,
            queries,
            driver.metric,
            driver.ranking,
            heaps.state,
            np.empty((count, segments, layout.PROGRESS_BYTES // 8), np.int64),
            np.empty((count, layout.HOME_BYTES // 8), np.int64),
            _ONLY if count == 1 else np.empty(count, np.int64),
            np.arange(segments),
            # Few segments would not keep all threads busy to the end, so each takes a share of the queries.
            -(-count // (1 if segments >= 6 * threads.count else threads.count)),
            backlog,
            _WORTH_A_HELPER // (driver.features + 16) + 1,
        )

    def seed(self) -> int:
        """Get each query a bar, and tell about how many strips all have left."""
        task = self._task
        if not (strips := _SEEDED_STRIPS * (len(task.queries) - 1)):
            self._heaps.rewind()
            return self._work(LOCATE | SEED)
        self._take(LOCATE, strips // 8)
        task.turns[:] = task.homes[:, _RANK].argsort()
        return self._take(SEED, strips)

    def sweep(self, strips: int) -> None:
        if not strips:
            return
        task, heaps = self._task, self._heaps
        keys = task.progress[0, :, _KEY] if len(task.queries) == 1 else task.progress[:, :, _KEY].min(axis=0)
        task.order[:] = keys.argsort()
        heaps.rewind()
        if self._is_few:
            items = len(task.queries) * len(task.order)
            if helpers := min(strips // task.few_strips, items - 1):
                self._mailbox.staff(helpers, partial(_help, self._mailbox))
            self._work(SWEEP | HELP if helpers else SWEEP)
            return
        if self._needs_teams():
            self._threads.together(self._sweep_in_teams, heaps.stop, brief=False)
        self._take(SWEEP, strips // (_COUNTING_GAIN if task.parts == UNIONS and task.ranking < L1 else 1))

    def catch_up(self, backlog: Integers) -> None:
        recognition.search(
            CATCH_UP, self._task._replace(backlog=backlog), SCRATCH.memory, self._mailbox.words
        )

    def _needs_teams(self) -> bool:
        """Tell whether teams would save enough to be worth a kernel of their own."""
        task, heaps = self._task, self._heaps
        if (
            task.ranking >= L1
            or heaps.has_cut_off
            or self._features < layout.PLAN_BLOCK
            or task.share < _FEWEST_MEMBERS
        ):
            return False
        bars = heaps.bars()
        counts = (task.homes[:, _IS_CROWDED] == 0) | (bars >> MINOR_BITS > 0)  # others go by distance alone
        tiles = task.homes[:, _STRIPS_LEFT] // teams.STRIPS_A_TILE * counts
        segments = np.count_nonzero(task.progress[:, :, _KEY] <= bars[:, None], axis=1)
        return bool(tiles @ segments * self._features >= _WORTH_TEAMS)

    def _sweep_in_teams(self) -> None:
        teams.sweep_in_teams(self._task, SCRATCH.memory)

    def _take(self, step: int, strips: int) -> int:
        self._heaps.rewind()
        if strips * (self._features + 16) < _WORTH_A_THREAD or (self._threads.count == 1 and self._is_few):
            return self._work(step)
        left: list[int] = []
        self._threads.together(lambda: left.append(self._work(step)), self._heaps.stop, brief=self._is_few)
        return sum(left)

    def _work(self, step: int) -> int:
        return recognition.search(step, self._task, SCRATCH.memory, self._mailbox.words)


def _help(mailbox: Mailbox) -> None:
    recognition.search(HELP, _NO_TASK, SCRATCH.memory, mailbox.words)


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
