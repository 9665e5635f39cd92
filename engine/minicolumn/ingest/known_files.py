"""Recognising the files that an index was read from, after a move, a rename or a copy."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from pathlib import PurePath

import xxhash

from minicolumn.formats import fingerprint
from minicolumn.ingest.bookmarks import FileState, Records, Start
from minicolumn.store.sources import SourceRecord

_HEAD_BYTES = 16_384


class KnownFiles:
    """Finds records by path, by content and by their first bytes."""

    def __init__(self, records: Sequence[SourceRecord]) -> None:
        self._records = records
        # For two folders, the time of the oldest file that the second lacks.
        self._first_lacking: dict[tuple[PurePath, PurePath, bool], float] = {}
        self._undated = [record for record in records if record.progress.get("modified") is None]
        self.related = Records(records).related
        self._by_head: defaultdict[int, dict[str, list[SourceRecord]]] = defaultdict(dict)
        for record in records:
            if record.progress["rows"]:
                size, digest = record.progress["head"]
                self._by_head[size].setdefault(digest, []).append(record)

    def alike(self, path: str) -> Iterator[SourceRecord]:
        """Yield the records of files that began as this one does."""
        head = _first_bytes(path)
        for size, by_digest in self._by_head.items():
            yield from by_digest.get(xxhash.xxh3_64_hexdigest(head[:size]), ())

    def is_latest(self, record: SourceRecord) -> bool:
        return record.id >= self._records[-1].id

    def is_same_file(self, record: SourceRecord, found: Start) -> bool:
        """Tell whether a file with a record's content is its file or a true copy, and was not written anew."""
        state = FileState(**record.progress)
        shared = self._shared_names(record, found)
        if state.modified == found.state.modified and (state.inode == found.state.inode or shared):
            return True
        return shared > 0 and self._is_in_copied_folder(record, found, shared)

    def was_moved(self, record: SourceRecord, found: Start) -> bool:
        """Tell the same of a file that has left its path. Its name and its folder's may then stand for its time."""
        return (
            record.progress.get("modified") is None
            or self.is_same_file(record, found)
            or self._shared_names(record, found) > 1
        )

    def was_passed_over(self, repeat: Start) -> bool:
        """Tell whether a repeat of another file is older than a file that release 0.1.0 has ingested.

        That release passed over repeats, and kept no record of them. Applied now, one would undo later files.
        """
        path = repeat.path or ""
        for record in reversed(self._undated):
            beside = replace(record, path=os.path.join(os.path.dirname(path), os.path.basename(record.path)))
            found = next(filter(has_head, (record, beside)), None) if record.progress["rows"] else None
            if found and (os.stat(found.path).st_mtime_ns, found.path) > (repeat.state.modified, path):
                return True
        return False

    def _is_in_copied_folder(self, record: SourceRecord, found: Start, shared: int) -> bool:
        """Tell whether a file's folder also holds the files that the record's folder had when it was written.

        That is a copy, as `cp -r` makes. A folder of new changes would lack some of them, or have other contents.
        """
        old, new = (PurePath(path).parents[shared - 1] for path in (record.path, found.path or ""))
        key = old, new, has_head(record)
        if key not in self._first_lacking:
            own = [each for each in self._records if PurePath(each.path).is_relative_to(old)]
            self._first_lacking[key] = min(
                (
                    each.progress.get("modified") or 0
                    for each in (filter(has_head, own) if key[2] else own)
                    if not has_head(replace(each, path=str(new / PurePath(each.path).relative_to(old))))
                ),
                default=math.inf,
            )
        return (found.state.modified or 0) < self._first_lacking[key]

    def _shared_names(self, record: SourceRecord, found: Start) -> int:
        """Count the last parts that two paths share, unless files of other content have had those too."""
        old, new = (PurePath(path).parts[::-1] for path in (record.path, found.path or ""))
        shared = old[: len(list(takewhile(bool, map(str.__eq__, old, new))))]
        return len(shared) if self._contents_by_ending[shared] <= {record.fingerprint} else 0

    @cached_property
    def _contents_by_ending(self) -> defaultdict[tuple[str, ...], set[str]]:
        contents = defaultdict[tuple[str, ...], set[str]](set)
        for record in self._records:
            names = PurePath(record.path).parts[::-1]
            for count in range(1, len(names) + 1):
                contents[names[:count]].add(record.fingerprint)
        return contents


def blank_start(path: str) -> Start:
    """Give the start of a file of which nothing is known yet."""
    content, status = fingerprint(path), os.stat(path)
    state = FileState({}, head_of(path), modified=status.st_mtime_ns, inode=status.st_ino)
    return Start(stored_path(path), content, state)


def stored_path(path: str) -> str:
    """Give a path as text, which a name that is not UTF-8 would not survive unescaped."""
    return os.fsencode(os.path.realpath(path)).decode(errors="backslashreplace")


def head_of(path: str, size: int = _HEAD_BYTES) -> tuple[int, str]:
    """Give the length and the hash of a file's first bytes."""
    head = _first_bytes(path)[:size]
    return len(head), xxhash.xxh3_64_hexdigest(head)


def has_head(record: SourceRecord) -> bool:
    """Tell whether a record's path still holds a file that begins as the ingested one did."""
    size, digest = record.progress["head"]
    return bool(head_of(record.path, size)[1] == digest)


def _first_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""
