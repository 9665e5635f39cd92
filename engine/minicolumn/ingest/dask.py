"""Preparing chunks on the workers of a Dask cluster.

Workers build segments and write them side by side. The caller's commits, in order, then only claim them.
"""

import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from minicolumn.errors import StorageError
from minicolumn.index.building import build_all
from minicolumn.index.cluster import Cluster, Pending, Remote
from minicolumn.ingest.preparing import Job, Prepared
from minicolumn.ingest.rows import NewRows, RowPlan
from minicolumn.store import segments


class DaskRunner:
    """Runs the jobs of one ingest. The segments that they stage belong to `owner` until they are claimed."""

    segments_a_chunk = 8  # a worker puts a chunk in order by itself

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.width = 3 * sum(cluster.workers().values())
        self.owner = -1 - secrets.randbits(62)

    def begin(self, job: Job, is_awaited: bool) -> Pending[Prepared]:
        return self._cluster.submit(_prepare, self.owner, job)

    def result(self, future: Pending[Prepared]) -> Prepared:
        return self._cluster.result(future)


@contextmanager
def dask_runner(cluster: Cluster) -> Iterator[DaskRunner]:
    """Give a runner, and afterwards remove what it staged in vain. What is left goes with the next `compact`."""
    runner = DaskRunner(cluster)
    try:
        yield runner
    finally:
        with suppress(StorageError):
            if cluster.store.revision() is not None:
                with cluster.store.writing(str(runner.owner)) as connection:
                    segments.remove_staged(connection, runner.owner)


def _prepare(remote: Remote, owner: int, job: Job) -> Prepared:
    prepared, plan = job.run(), job.plan
    if isinstance(rows := prepared.content, NewRows) and isinstance(plan, RowPlan):
        with remote.open() as resources:
            built = list(build_all(plan.codec, [rows.table], map))
            with resources.store.writing(uuid.uuid4().hex) as connection:  # a lock that nobody else wants
                for each in built:
                    each.stage(connection, owner)
        prepared.content = replace(rows, table=None, staged=built)
    return prepared
