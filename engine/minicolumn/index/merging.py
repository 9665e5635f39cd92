"""Carrying out the merges that the policy asks for, each in a transaction of its own."""

from contextlib import suppress

from minicolumn.errors import StorageError
from minicolumn.index.index import Index
from minicolumn.index.merge_policy import next_merge
from minicolumn.index.reader import Snapshot
from minicolumn.progress import Progress, Report


def tidy(index: Index) -> None:
    """Do the merges that are due after a write."""
    # The caller's own change is committed, so it must not look failed. A later write will merge.
    with suppress(StorageError):
        while index.latest is not None and _next_merge(index.latest, thorough=False):
            if not _merge_once(index, thorough=False):
                break


def compact(index: Index, progress: Report | None) -> None:
    """Merge until no deleted row is stored, and no segments are left that would fit one."""
    merged = 0
    while rows := _merge_once(index, thorough=True):
        merged += rows
        if progress:
            progress(Progress("compact", merged, None))


def _merge_once(index: Index, thorough: bool) -> int:
    with index.writer() as writer:
        run = _next_merge(writer.reader.snapshot, thorough)
        if run:
            writer.merge(run)
    return writer.reader.segments[run.start].row_count if run else 0


def _next_merge(snapshot: Snapshot, thorough: bool) -> range | None:
    sizes = [snapshot.codec.fill(segment) for segment in snapshot.segments]
    return next_merge(sizes, snapshot.codec.capacity, thorough)
