"""The bytes of a file or a pipe, unpacked."""

import contextlib
import errno
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from minicolumn.errors import InputError, LimitError, NotFoundError, ReadOption, SourceChangedError
from minicolumn.limits import MOST_WHOLE_BYTES

HEAD_BYTES = 2**20
STANDARD_INPUT = "standard input"
GIVE_ENCODING = ("Name the file's encoding with ", ReadOption("encoding"), ".")
_CODECS = {rb"\x1f\x8b\x08": "gzip", rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": "zstd", rb"BZh\d1AY": "bz2"}


class Reader(Protocol):
    def read(self, size: int, /) -> bytes: ...


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the failures of reading into errors that name the source."""
    try:
        yield
    except FileNotFoundError:
        raise NotFoundError(f"There is no file {name}. Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"{name} cannot be decoded ({error}). ", *GIVE_ENCODING) from None
    except MemoryError:  # Arrow's is also an ArrowException, but says nothing about the file
        raise
    except (OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None) == errno.ENOMEM or re.search(
            "bad_alloc|[Oo]ut of memory", str(error)
        ):
            raise MemoryError(str(error)) from None
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).strip()
        raise InputError(
            f"{name} cannot be read: {cause.rstrip('.')}. Check that it is a whole file that you may read."
        ) from None


class Joined(io.BufferedIOBase):
    """Bytes that were read ahead, and then the rest of their reader."""

    def __init__(self, head: bytes, rest: Reader) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None
        data = self._head.read(size)
        return data if len(data) == size else data + self._rest.read(size - len(data))


def _recoded(reader: Reader, encoding: str) -> Reader:
    recoded: Reader = pa.transcoding_input_stream(pa.PythonFile(reader, "r"), encoding, "utf-8")
    return recoded


class Stream:
    """A file, a pipe or bytes in memory. `head` shows how it starts without using it up."""

    is_open = False  # its writer may pause, and wait for an answer to what it has sent

    def __init__(self, name: str, path: str | None, raw: Reader | None = None) -> None:
        self.name, self.path = name, path
        self._recode: str | None = None
        with reading(name):
            self._raw: pa.NativeFile = raw or pa.OSFile(os.fsencode(path or ""))  # as it was last opened
            magic = self._raw.read(8)
            self._codec = next((codec for mark, codec in _CODECS.items() if re.match(mark, magic)), None)
            self._rest: Reader | None = self._unpacked(Joined(magic, self._raw))
        self.head = b""
        self.extend_head(HEAD_BYTES)

    @classmethod
    def of(cls, location: str) -> "Stream":
        if location == "-":
            return cls(STANDARD_INPUT, None, sys.stdin.buffer)
        if os.path.isdir(location):
            raise InputError(f"{location} is a folder. Name a file in it.")
        if os.path.isfile(location) and not location.startswith(("/dev/fd/", "/dev/stdin", "/proc/self/fd/")):
            return cls(location, os.path.abspath(location))
        with reading(location):
            return cls(location, None, io.BufferedReader(_Pipe(location)))

    @classmethod
    def made_from(cls, original: "Stream", content: bytes) -> "Stream":
        """Make a stream of text that stands for another stream, under its name and path."""
        stream = cls(original.name, None, io.BytesIO())
        stream.path, stream.head = original.path, content
        return stream

    def __fspath__(self) -> str:
        """Let a stream that is open already go wherever a path may."""
        return self.path or "-"

    def is_silent(self) -> bool:
        """Tell whether all that has been sent so far has been read."""
        return False

    @property
    def is_plain(self) -> bool:
        """Whether offsets in this stream are offsets in a file."""
        return self.path is not None and self._codec is None and self._recode is None

    def _unpacked(self, raw: Reader) -> Reader:
        reader: Reader = pa.CompressedInputStream(raw, self._codec) if self._codec else raw
        return _recoded(reader, self._recode) if self._recode else reader

    def recode(self, encoding: str) -> None:
        """From now on, give UTF-8."""
        assert self._rest is not None
        self._recode = encoding
        self._rest, self.head = _recoded(Joined(self.head, self._rest), encoding), b""
        self.extend_head(HEAD_BYTES)

    def extend_head(self, size: int) -> None:
        assert self._rest is not None
        with reading(self.name):
            self.head += self._rest.read(size - len(self.head))
        self.is_short = len(self.head) < size  # the head is all of it

    def open(self) -> Reader:
        """Give a reader at the start. A pipe has only one."""
        if self.is_short:
            return io.BytesIO(self.head)
        if self._rest is not None:
            reader, self._rest = Joined(self.head, self._rest), None
            return reader
        if self.path is None:
            raise InputError(f"{self.name} cannot be read twice. Save it to a file first.")
        with reading(self.name):
            self._raw = pa.OSFile(os.fsencode(self.path))
        return self._unpacked(self._raw)

    def fraction(self, offset: int) -> float | None:
        """Give the share that lies before `offset`, which the latest reader has just passed."""
        if self.is_short:
            return offset / max(len(self.head), 1)
        if self.path is None:
            return None
        return float(min(1.0, (offset if self.is_plain else self._raw.tell()) / self._raw.size()))

    def read_all(self) -> bytes:
        reader, content = self.open(), io.BytesIO()
        with reading(self.name):
            while block := reader.read(HEAD_BYTES):
                content.write(block)
                check_whole(self.name, content.tell())
        return content.getvalue()


class _Pipe(io.FileIO):
    """A pipe that closes without a warning when its source is dropped."""

    def __del__(self) -> None:
        self.close()


def changed_while_read(name: str) -> SourceChangedError:
    return SourceChangedError(f"{name} changed while it was being read. Read it again.")


def check_whole(name: str, size: int) -> None:
    if size > MOST_WHOLE_BYTES:
        raise LimitError(
            f"{name} has to be read whole, and is over the limit of {MOST_WHOLE_BYTES:,} bytes for that. "
            "Split it, or save it as a file with one record a line or as plain Parquet."
        )
