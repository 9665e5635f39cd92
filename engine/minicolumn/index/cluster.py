"""Reaching one database from the workers of a Dask cluster.

Dask does all scheduling and retrying. A task that it runs twice does no harm: searches only read, and a
segment belongs to no index until the caller's commit claims it.
"""

import socket
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from minicolumn.errors import ArgumentError, StorageError, import_extra
from minicolumn.index.cache import Cache
from minicolumn.index.handle import Resources
from minicolumn.native.threads import Threads
from minicolumn.store.connection import Store

Result = TypeVar("Result")
Outcome = TypeVar("Outcome", covariant=True)
Client = Any  # a `dask.distributed.Client`, which is optional and ships no types

_CONNECT_WAIT, _WORKER_WAIT = 10, 30  # seconds


class Pending(Protocol[Outcome]):
    """A future of Dask's or of Python's."""

    def result(self) -> Outcome: ...

    def cancel(self) -> object: ...


def cluster_client(address: str) -> Client:
    """Connect to the Dask scheduler at this address, and give a `dask.distributed.Client` for a `with` block."""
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
class Remote:
    """Opens the caller's database on a worker."""

    address: str = field(repr=False)  # Dask may log the repr of a task's arguments
    budget: int
    # Each call connects anew: a worker outlives its callers, and their database may have been replaced.
    call: str = field(default_factory=lambda: uuid.uuid4().hex)

    @contextmanager
    def open(self) -> Iterator[Resources]:
        store = _worker_store(self)
        threads = Threads(import_extra("distributed", "dask").get_worker().state.nthreads)
        try:
            yield Resources(store, _worker_cache(self.budget), threads)
        finally:
            if store.backend.is_local:
                store.close()  # an idle connection would keep SQLite's log beside the file


@lru_cache(maxsize=2)
def _worker_store(remote: Remote) -> Store:
    return Store(remote.address)


@lru_cache(maxsize=1)
def _worker_cache(budget: int) -> Cache:
    return Cache(budget)


class Cluster:
    """One call's use of a Dask client."""

    def __init__(self, resources: Resources, client: Client) -> None:
        distributed = import_extra("distributed", "dask")
        if not isinstance(client, distributed.Client):
            raise ArgumentError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")
        self.client, self.store = client, resources.store
        self._lost = (distributed.KilledWorker, distributed.CancelledError)
        backend = self.store.backend
        self._remote = Remote(backend.address, resources.cache.budget)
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
        """Give the number of threads of each worker."""
        if not (threads := self.client.nthreads()):
            try:
                self.client.wait_for_workers(1, timeout=_WORKER_WAIT)
            except TimeoutError as error:
                raise StorageError(
                    "The Dask cluster has no workers. Start some with `dask worker`."
                ) from error
        return dict(sorted((threads or self.client.nthreads()).items()))

    def submit(
        self, function: Callable[..., Result], *arguments: object, worker: str | None = None
    ) -> Pending[Result]:
        """Call a function with a `Remote` and the arguments, on this worker if it is still there."""
        placement = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
        with warnings.catch_warnings():
            # Queries and input that cannot be split have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"minicolumn-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
            future: Pending[Result] = self.client.submit(
                function, self._remote, *arguments, key=key, **placement
            )
        return future

    def result(self, future: Pending[Result]) -> Result:
        try:
            return future.result()
        except self._lost as error:
            raise StorageError(
                f"The Dask cluster gave up on a task ({type(error).__name__}). Its workers may lack memory; "
                "see their logs. An ingest resumes when it is run again."
            ) from error
