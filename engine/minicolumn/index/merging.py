"""Carrying out the merges that the policy asks for, each in a transaction of its own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from minicolumn.errors import StorageError
from minicolumn.index.budget import run_bytes
from minicolumn.index.codec import Codec
from minicolumn.index.index import Index
from minicolumn.index.merge_policy import Size, next_merge
from minicolumn.index.reader import Snapshot
from minicolumn.store.segments import Segment


class Merge(NamedTuple):
    """Segments to rewrite together."""

    numbers: Sequence[int]  # their places in the snapshot
    run: str | None = None  # that the new ones belong to, unless they make a new run


def tidy(index: Index, small_only: bool = False) -> None:
    """Do the merges that are due after a write; with `small_only`, those that make a single segment."""
    most_bytes = run_bytes(index.cache.budget)
    # The caller's own change is committed, so it must not look failed. A later write will merge.
    with suppress(StorageError):
        while index.latest is not None and _due(index.latest, most_bytes, small_only):
            with index.writer() as writer:
                if (merge := _due(writer.reader.snapshot, most_bytes, small_only)) is None:
                    return
                writer.merge(*merge)


def size_of(codec: Codec, stored: Sequence[Segment], most_bytes: int) -> Size:
    """Tell what the live rows of some segments take, if one merge may hold so many bytes."""
    rows = sum(codec.fill(segment) for segment in stored)
    # Nobody knows how long the texts in a segment of format 1 are, but one segment of them has fitted before.
    memory = sum(
        codec.fill(each) / codec.capacity if each.live_bytes is None else each.live_bytes / most_bytes
        for each in stored
    )
    return Size(rows / codec.capacity, max(memory, rows / codec.run_rows))


def _due(snapshot: Snapshot, most_bytes: int, small_only: bool) -> Merge | None:
    stored, runs = snapshot.segments, dict[str, list[int]]()
    for number, segment in enumerate(stored):
        runs.setdefault(segment.meta.run, []).append(number)
    members = list(runs.values())
    sizes = [size_of(snapshot.codec, [stored[number] for number in run], most_bytes) for run in members]
    if small_only:
        sizes = [Size(size.segments, max(size)) for size in sizes]
    if chosen := next_merge(sizes):
        return Merge([number for place in chosen for number in members[place]])
    for run, size in zip(members, sizes, strict=True):
        if wasteful := [number for number in run if 2 * len(stored[number].live) < stored[number].row_count]:
            is_sparse = size.memory <= 1 and 2 * size.segments < len(run)
            return Merge(run if is_sparse else wasteful[:1], stored[run[0]].meta.run)
    return None
