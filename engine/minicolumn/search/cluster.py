"""Ingest and search on the workers of a Dask cluster, with the code that one machine runs.

Dask does all scheduling and retrying. A task that it runs twice does no harm: searches only read, and a
segment belongs to no index until the caller's commit claims it.
"""

import secrets
import socket
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, DamageError, StorageError, import_extra
from minicolumn.index.cache import Cache
from minicolumn.index.handle import IndexHandle
from minicolumn.index.reader import Snapshot, View
from minicolumn.ingest.learner import Learner
from minicolumn.ingest.steps import Prepared, Runner, prepare
from minicolumn.native import top_k
from minicolumn.native.threads import Threads
from minicolumn.search.matches import Matches
from minicolumn.search.search import Request, Searcher, search
from minicolumn.store import indexes, segments
from minicolumn.store.connection import Store

_CONNECT_WAIT, _WORKER_WAIT = 10, 30  # seconds


def cluster_client(address: str) -> Any:
    """A `dask.distributed.Client` of the scheduler at this address, for a `with` block."""
    if not address.strip():
        raise ArgumentError("The scheduler's address is empty. Give the one that `dask scheduler` prints.")
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`."
        ) from error


@dataclass(frozen=True)
class _Handle:
    """How a worker opens the database. Dask may log the repr of a task's arguments."""

    address: str = field(repr=False)
    budget: int
    # Each call connects anew: a worker outlives its callers, and their database may have been replaced.
    call: str = field(default_factory=lambda: uuid.uuid4().hex)

    @contextmanager
    def open(self) -> Iterator[Store]:
        store = _worker_store(self)
        try:
            yield store
        finally:
            if store.backend.is_local:
                store.close()  # an idle connection would keep SQLite's log beside the file


@lru_cache(maxsize=2)
def _worker_store(handle: _Handle) -> Store:
    return Store(handle.address)


@lru_cache(maxsize=1)
def _worker_cache(budget: int) -> Cache:
    return Cache(budget)


class Cluster:
    """One call's use of a client."""

    def __init__(self, index: IndexHandle, client: Any) -> None:
        distributed = import_extra("distributed", "dask")
        if not isinstance(client, distributed.Client):
            raise ArgumentError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")
        self.client, self.store = client, index.store
        self.lost = (distributed.KilledWorker, distributed.CancelledError)
        backend = self.store.backend
        self.handle = _Handle(backend.address, index.resources.cache.budget)
        if backend.in_memory:
            raise ArgumentError(
                "Workers cannot reach a database in memory. Use PostgreSQL, or a SQLite file."
            )
        self.workers()
        hosts = client.run(socket.gethostname, on_error="ignore").values() if backend.is_local else ()
        if any(host != socket.gethostname() for host in hosts):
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
        # Unsigned, so that the -1 of empty entries goes last.
        keys = [entries[:, :, rank].view(np.uint64) for rank in (top_k.ROW, top_k.MINOR, top_k.MAJOR)]
        entries = np.take_along_axis(entries, np.lexsort(keys)[:, :, None], axis=1)
        ties = np.concatenate([ties for _, ties in parts]) if request.ties else None
        matches = Matches(snapshot, {}, entries, ties, searcher.totals(queries)).shortened(
            parts[0][0].shape[1]
        )
        # A tied class vote needs the sizes of the classes, and so the labels of all rows.
        hit = set(np.unique(matches.entries[:, :, top_k.PLACE] >> 32)) if snapshot.schema.carried else set()
        members = {n: view.members(s) for n, s in enumerate(snapshot.segments) if request.ties or n in hit}
        return replace(matches, members=members)


@dataclass(repr=False)
class _Search:
    snapshot: Snapshot
    shared: str | None  # the database's name for the caller's transaction, where it has one
    searcher: Searcher
    queries: Any


def _search(handle: _Handle, task: _Search, request: Request) -> tuple[Integers, Integers | None]:
    cache, record = _worker_cache(handle.budget), task.snapshot.record
    threads = Threads(import_extra("distributed", "dask").get_worker().state.nthreads)
    with handle.open() as store, store.reading(task.shared) as connection:
        view = View(task.snapshot, cache, threads, connection)
        try:
            matches = search(view, task.searcher, task.queries, request)
        except DamageError:
            if (now := indexes.find(connection, record.name)) and now.stamp == record.stamp:
                raise
            raise StorageError(
                "A writer rewrote part of the index during the query, and SQLite cannot show workers the "
                "state before. Run the query again, or use PostgreSQL."
            ) from None
    return matches.entries, matches.ties


class ClusterRunner(Runner):
    """Workers build segments and write them side by side. The caller's commits, in order, then only claim them."""

    def __init__(self, learner: Learner[Any], client: Any) -> None:
        super().__init__(learner)
        self.cluster = Cluster(learner.handle, client)
        self.width = 3 * sum(self.cluster.workers().values())
        self.owner = -1 - secrets.randbits(62)

    def prepare(self, *arguments: Any) -> Any:
        return self.cluster.submit(_prepare, self.cluster.handle, self.owner, _Chunk(arguments))

    def result(self, future: Any) -> Any:
        return self.cluster.result(future)

    def close(self) -> None:
        # What this cannot remove, or a killed run leaves, goes with the next `compact`.
        with suppress(StorageError):
            if self.cluster.store.revision() is not None:
                with self.cluster.store.writing(str(self.owner)) as connection:
                    segments.remove_staged(connection, self.owner)


@dataclass(repr=False)
class _Chunk:
    arguments: tuple[Any, ...]


def _prepare(handle: _Handle, owner: int, chunk: _Chunk) -> Prepared:
    prepared = prepare(*chunk.arguments)
    if prepared.content is not None:
        lock = uuid.uuid4().hex  # that nobody else wants
        with handle.open() as store, store.writing(lock) as connection:
            for built in prepared.content[0]:
                built.stage(connection, owner)
    return prepared
