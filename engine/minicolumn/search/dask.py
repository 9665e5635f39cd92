"""Running a query on the workers of a Dask cluster, each of which searches its share of the segments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from minicolumn.errors import DamageError, StorageError
from minicolumn.index.cluster import Cluster, Remote
from minicolumn.index.loader import Loader
from minicolumn.index.reader import Reader, Snapshot
from minicolumn.search.bundles import Share
from minicolumn.search.local import LocalExecutor, search
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.query import Query
from minicolumn.store import indexes


@dataclass(repr=False)  # Dask may log the repr of a task's arguments
class _Task:
    snapshot: Snapshot
    shared: str | None  # the database's name for the caller's transaction, where it has one
    query: Query


@dataclass(frozen=True)
class DaskExecutor:
    """Each worker searches the same share of the segments at every call, so that they stay in its cache."""

    cluster: Cluster

    def run(self, reader: Reader, query: Query) -> Iterator[Neighbours]:
        cluster, workers = self.cluster, self.cluster.workers()
        shared = cluster.store.backend.export_snapshot(reader.loader.connection)
        task = _Task(replace(reader.snapshot, memos={}), shared, query)
        futures = [
            cluster.submit(_search, task, Share(number, len(workers)), worker=worker)
            for number, worker in enumerate(workers)
        ]
        yield Neighbours.merged([cluster.result(future) for future in futures])


def _search(remote: Remote, task: _Task, share: Share) -> Neighbours:
    record = task.snapshot.record
    with remote.open() as resources, resources.store.reading(task.shared) as connection:
        reader = Reader(task.snapshot, Loader(resources.cache, resources.threads, connection))
        try:
            return search(reader, task.query, LocalExecutor(share=share))
        except DamageError:
            if (now := indexes.find(connection, record.name)) and now.stamp == record.stamp:
                raise
            raise StorageError(
                "A writer rewrote part of the index during the query, and SQLite cannot show workers the "
                "state before. Run the query again, or use PostgreSQL."
            ) from None
