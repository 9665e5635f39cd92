"""The guard and the atomic writer that every file we write goes through."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from minicolumn.errors import ArgumentError, StorageError
from minicolumn.formats.paths import fingerprint

_SIDE_FILES = ("-wal", "-shm", "-journal")
# How a SQLite database, its log (in either byte order) and its journal begin.
_SQLITE_MARKS = (
    b"SQLite format 3\0",
    b"\x37\x7f\x06\x82",
    b"\x37\x7f\x06\x83",
    b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",
)
_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_ANOTHER = "The output needs a file of its own, so give another name."


@dataclass(frozen=True)
class Protected:
    """What an output must leave alone, besides any SQLite file."""

    database: str = ""  # the address of the database in use, which need not exist yet
    files: tuple[tuple[str, str], ...] = ()  # the path and fingerprint of each input; "" for one not yet read


def check_output(path: str | os.PathLike[str], protected: Protected) -> str:
    """Refuse a path at which writing would cost a database or an input, and give any other as text."""
    if not isinstance(path, str | os.PathLike) or not (name := os.fspath(path)) or "\0" in name:
        raise ArgumentError(f"{path!r:.60} cannot be the path of a file.")
    if "://" in name:
        raise ArgumentError("The output must be a file, but a URL was given in its place.")
    if name == "-":
        return name
    target = os.path.realpath(name)
    with failures_of_writing(name):
        if any(_is_same_file(target, protected.database + ending) for ending in ("", *_SIDE_FILES)):
            raise ArgumentError(f"{name} is the database itself. {_ANOTHER}")
        if _belongs_to_sqlite(target):
            raise ArgumentError(f"{name} is a SQLite database, or a part of one. {_ANOTHER}")
        if os.path.isfile(target) and _is_input(target, protected):
            raise ArgumentError(f"{name} is a file that an index is read from. {_ANOTHER}")
    return name


@contextmanager
def replacing(path: str | os.PathLike[str], protected: Protected) -> Iterator[IO[bytes]]:
    """Give a stream for a file that appears whole or not at all. `-` is standard output."""
    name = check_output(path, protected)
    with failures_of_writing(name):
        if name == "-" or name.startswith(_OPEN_FILES) or (os.path.exists(name) and not os.path.isfile(name)):
            with open(1 if name == "-" else name, "ab", closefd=name != "-") as stream:
                yield stream
            return
        target = Path(os.path.realpath(name))
        if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
        try:
            with partial.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            check_output(name, protected)  # a long export leaves time for a database to appear there
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def failures_of_writing(name: str) -> Iterator[None]:
    """Turn the system's errors into one that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot write {name}: {error.strerror or error}.") from error


def _is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return one == other


def _belongs_to_sqlite(target: str) -> bool:
    owners = [target.removesuffix(ending) for ending in _SIDE_FILES if target.endswith(ending)]
    return any(map(_is_sqlite, [*owners, target]))


def _is_sqlite(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    # A database in use is known without opening it: closing it again would drop this process's locks on it.
    if any(os.path.exists(path + ending) for ending in _SIDE_FILES):
        return True
    with open(path, "rb") as file:
        return file.read(16).startswith(_SQLITE_MARKS)


def _is_input(target: str, protected: Protected) -> bool:
    """Whether this is an input, under any name, or holds the content that an input has lost by a move."""
    if any(_is_same_file(target, path) for path, _ in protected.files):
        return True
    if not any(content for _, content in protected.files) or not os.path.getsize(target):
        return False
    held = fingerprint(target)
    homes = [path for path, content in protected.files if content == held]
    # An export can equal its input byte for byte, and may be replaced while the input is in its place.
    return bool(homes) and not any(os.path.isfile(path) and fingerprint(path) == held for path in homes)
