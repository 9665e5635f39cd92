"""Ingest and search on the workers of a Dask cluster, with the code that one machine runs.

Dask does all scheduling and retrying. A task that it runs twice does no harm: searches only read, and a
commit goes through only if its file's position is still the one that the chunk follows.
"""

import socket
import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from minicolumn.errors import ArgumentError, DamageError, StorageError, import_extra
from minicolumn.kernels import best
from minicolumn.kernels.threads import Threads
from minicolumn.readers import Reject
from minicolumn.roles import Roles
from minicolumn.segments.bookmarks import Start
from minicolumn.segments.cache import Cache
from minicolumn.segments.learner import Learner
from minicolumn.segments.learning import RowLearner
from minicolumn.segments.matches import Integers, Matches
from minicolumn.segments.memory import Memory
from minicolumn.segments.search import Request, Searcher, search
from minicolumn.segments.steps import Prepared, Runner, Step, commit, prepare
from minicolumn.segments.view import Snapshot, View
from minicolumn.store.connection import Store

_CONNECT_WAIT, _WORKER_WAIT = 10, 30  # seconds


def cluster_client(address: str) -> Any:
    """A `dask.distributed.Client` of the scheduler at this address, for a `with` block."""
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`."
        ) from error


@dataclass(frozen=True)
class _Handle:
    """How a worker opens an index. Dask logs the repr of a failed task's arguments."""

    address: str = field(repr=False)
    budget: int
    index_type: Any
    name: str
    unsaved: dict[str, Any] | None = field(repr=False)

    def open(self) -> Any:
        threads = import_extra("distributed", "dask").get_worker().state.nthreads
        index = _opened(self.address, self.budget, threads, self.index_type, self.name)
        index._unsaved = self.unsaved
        return index


@lru_cache(maxsize=4)
def _database(address: str, budget: int) -> tuple[Store, Cache]:
    return Store(address), Cache(budget)


@lru_cache(maxsize=4)
def _opened(address: str, budget: int, threads: int, index_type: Any, name: str) -> Any:
    return index_type(*_database(address, budget), Threads(threads), name)


class Cluster:
    """One call's use of a client."""

    def __init__(self, index: Memory, client: Any) -> None:
        distributed = import_extra("distributed", "dask")
        if not isinstance(client, distributed.Client):
            raise ArgumentError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")
        self.client, self.store = client, index._store
        self.lost = (distributed.KilledWorker, distributed.CancelledError)
        backend = self.store.backend
        self.handle = _Handle(backend.address, index._cache.budget, type(index), index.name, index._unsaved)
        if backend.in_memory:
            raise ArgumentError(
                "Workers cannot reach a database in memory. Use PostgreSQL, or a SQLite file."
            )
        self.workers()
        if backend.is_local and set(client.run(socket.gethostname, on_error="ignore").values()) - {
            socket.gethostname()
        }:
            raise ArgumentError(
                "Some workers run on other hosts, and a SQLite file cannot be shared between hosts: its locks "
                "and its log do not work over a network. Use a PostgreSQL URL."
            )

    def workers(self) -> dict[str, int]:
        """The threads of each worker."""
        if not (threads := self.client.nthreads()):
            try:
                self.client.wait_for_workers(1, timeout=_WORKER_WAIT)
            except TimeoutError as error:
                raise StorageError(
                    "The Dask cluster has no workers. Start some with `dask worker`."
                ) from error
        return dict(sorted((threads or self.client.nthreads()).items()))

    def submit(self, function: Callable[..., Any], *arguments: Any, **placement: Any) -> Any:
        with warnings.catch_warnings():
            # Queries and input that cannot be split have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"minicolumn-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
            return self.client.submit(function, *arguments, key=key, **placement)

    def result(self, future: Any) -> Any:
        try:
            return future.result()
        except self.lost as error:
            raise StorageError(
                f"The Dask cluster gave up on a task ({type(error).__name__}). Its workers may lack memory; "
                "see their logs. An ingest resumes when it is run again."
            ) from error

    def search(self, view: View, searcher: Searcher, queries: Any, request: Request) -> Matches:
        """Each worker searches the same share of the segments at every call, so they stay in its cache."""
        snapshot, workers = view.snapshot, self.workers()
        task = _Search(
            replace(snapshot, memo={}), self.store.backend.export_snapshot(view.connection), searcher, queries
        )
        futures = [
            self.submit(
                _search,
                self.handle,
                task,
                replace(request, remote=None, once=False, share=(number, len(workers))),
                workers=[worker],
                allow_other_workers=True,
            )
            for number, worker in enumerate(workers)
        ]
        parts = [self.result(future) for future in futures]
        entries = np.concatenate([entries for entries, _ in parts], axis=1)
        keys = [
            entries[:, :, rank].view(np.uint64) for rank in (best.ROW, best.MINOR, best.MAJOR)
        ]  # -1 goes last
        entries = np.take_along_axis(entries, np.lexsort(keys)[:, :, None], axis=1)
        ties = np.concatenate([ties for _, ties in parts]) if request.ties else None
        matches = Matches(snapshot, {}, entries, ties, searcher.totals(queries)).shortened(
            parts[0][0].shape[1]
        )
        # A tied class vote needs the sizes of the classes, and so the labels of all rows.
        hit = (
            set(np.unique(matches.entries[:, :, best.PLACE] >> 32).tolist())
            if snapshot.schema.carried
            else set()
        )
        members = {n: view.members(s) for n, s in enumerate(snapshot.segments) if request.ties or n in hit}
        return replace(matches, members=members)


@dataclass(repr=False)
class _Search:
    snapshot: Snapshot
    shared: str | None  # the database's name for the caller's transaction, where it has one
    searcher: Searcher
    queries: Any


def _search(handle: _Handle, task: _Search, request: Request) -> tuple[Integers, Integers | None]:
    index = handle.open()
    with index._store.reading(task.shared) as connection:
        view = View(task.snapshot, index._cache, index._threads, connection)
        try:
            matches = search(view, task.searcher, task.queries, request)
        except DamageError:
            if index._find(connection).stamp == task.snapshot.record.stamp:
                raise
            raise StorageError(
                "A writer rewrote part of the index during the query, and SQLite cannot show workers the "
                "state before. Run the query again, or use PostgreSQL."
            ) from None
    return matches.entries, matches.ties


class ClusterRunner(Runner):
    """Workers prepare chunks side by side. The worker that holds the next one in order then commits it."""

    def __init__(self, learner: Learner[Any], client: Any) -> None:
        super().__init__(learner)
        self.cluster = Cluster(learner.memory, client)
        self.width = 3 * sum(self.cluster.workers().values())

    def prepare(self, *arguments: Any) -> Any:
        return self.cluster.submit(_prepare, _Chunk(arguments))

    def rejects(self, future: Any) -> list[Reject]:
        return list(self.cluster.result(self.cluster.submit(_rejects, future, priority=1)))

    def commit(self, step: Step, future: Any) -> tuple[Start, int, list[Reject]]:
        if step.start.path is None:  # a stream has no position to tell a repeated commit by
            return commit(self.learner, step, self.cluster.result(future))
        done: tuple[Start, int, list[Reject]] = self.cluster.result(
            self.cluster.submit(_commit, self.cluster.handle, step, future, priority=1)
        )
        return done


@dataclass(repr=False)
class _Chunk:
    arguments: tuple[Any, ...]


def _prepare(chunk: _Chunk) -> Prepared:
    return prepare(*chunk.arguments)


def _rejects(prepared: Prepared) -> list[Reject]:
    return prepared.rejects


def _commit(handle: _Handle, step: Step, prepared: Prepared) -> tuple[Start, int, list[Reject]]:
    learner = RowLearner(handle.open(), Roles())
    done = commit(learner, step, prepared)
    learner.committed()
    return done
