"""Making an index equal to some files or a pipe."""

import os
from contextlib import closing
from dataclasses import asdict, replace
from itertools import pairwise
from typing import cast

import numpy as np
import sqlalchemy as sa

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import check_options
from minicolumn.index.budget import run_bytes
from minicolumn.ingest.bookmarks import Ranges, Start
from minicolumn.ingest.comparing import State
from minicolumn.ingest.known_files import blank_start
from minicolumn.ingest.mirror import Mirror, Synced, with_retries
from minicolumn.ingest.pipeline import Ingest, Paths, listed_paths
from minicolumn.ingest.rows import RowSink
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord


def mirror_files(ingest: Ingest, files: Paths, force: bool, has_client: bool) -> Synced:
    """Make the index hold the rows of these files and no others."""
    for name, given in (("append", ingest.append), ("replace", ingest.replace), ("client", has_client)):
        if given:
            raise ArgumentError(
                Option(name), " cannot be used with ", Option("mirror", True), ". Leave it out."
            )
    sink, paths = cast(RowSink, ingest.sink), ingest.inputs(listed_paths(files))
    check_options(paths, ingest.options)
    may_repeat = ingest.rejects is None and all(map(_is_file, paths))
    return with_retries(lambda: _attempt(ingest, sink, paths, force), sink, may_repeat)


def _attempt(ingest: Ingest, sink: RowSink, paths: list[str], force: bool) -> Synced:
    with closing(Mirror(sink, ingest.progress, run_bytes(sink.index.cache.budget))) as mirror:
        starts: list[Start | None] = []
        ends, name = [], ""
        for path in paths:
            start = blank_start(path) if _is_file(path) else None
            source = sink.open(path, ingest.options)
            if source.columns:  # an empty file or pipe has not even a header
                mirror.rows.planned(source)
                mirror.compare(source, ingest.rejects)
            starts.append(
                start and replace(start, state=replace(start.state, options=asdict(source.options)))
            )
            ends.append(mirror.rows_read)
            name = source.name
        changes = mirror.decide(
            name if len(paths) == 1 else f"The snapshot of {len(paths):,} files", force, may_repeat_ids=True
        )
        owned = _ranges_by_file(changes.numbers, ends)

        def remember(connection: sa.Connection, record: IndexRecord, state: State | None) -> None:
            """Record the files as ingested, so that no output replaces one and no ingest adds one again."""
            if state is not None:
                sources.remove(connection, sources.every(connection, record.id))
                for start, rows in zip(starts, owned, strict=True):
                    if start is not None:
                        start.saved(connection, record.id, replace(start.state, rows=rows, finished=True))

        mirror.commit(changes, remember)
        return mirror.result


def _ranges_by_file(numbers: Integers, ends: list[int]) -> list[Ranges]:
    """Cover each file's rows with few ranges. These may span deleted rows, but none of another file."""
    files = np.repeat(np.arange(len(ends)), np.diff([0, *ends]))[numbers >= 0]
    numbers = numbers[numbers >= 0]
    order = np.argsort(numbers, kind="stable")
    files, numbers = files[order], numbers[order]
    firsts = np.flatnonzero(np.diff(files, prepend=-1)).tolist()
    owned: list[Ranges] = [[] for _ in ends]
    for first, end in pairwise([*firsts, len(files)]):
        owned[files[first]].append((int(numbers[first]), int(numbers[end - 1]) + 1))
    return owned


def _is_file(path: str) -> bool:
    return path != "-" and os.path.isfile(path)
