"""Standard input that stays open, so that each line is answered before the next one is written."""

import io
import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from typing import IO, cast

from minicolumn.errors import InputError
from minicolumn.formats.bad_lines import REPORT
from minicolumn.formats.json_lines import decoded
from minicolumn.formats.source import Source
from minicolumn.formats.streams import HEAD_BYTES, STANDARD_INPUT, Joined, Reader, Stream
from minicolumn.read_options import ReadOptions

_MANY_LINES = 32  # in one read: the writer is sending a file, and is not waiting for an answer
_PATIENCE = 0.05  # seconds, for such a writer's next block
_CONTENT = re.compile(rb"^(?!\W*sep=)[ \t]*[^\s#%/]", re.MULTILINE)  # no blank line, comment or Excel's sep=
_JSON_START = re.compile(rb'\s*\{ *["}]')
_MARKS = re.compile(rb"[,;|\t\[{]|\S +\S")


class _Pipe:
    """Gives what has arrived, and waits only if that is nothing."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._unread = cast(io.BufferedReader, file), io.BytesIO()
        self._is_busy = self.has_ended = False

    def read(self, size: int) -> bytes:
        if (data := self._unread.read(size)) or self.has_ended or not size:
            return data
        data = self._file.read1(size)
        self.has_ended, self._is_busy = not data, data.count(b"\n") >= _MANY_LINES
        return data

    def put_back(self, data: bytes) -> None:
        self._unread = io.BytesIO(data + self._unread.read())

    def is_silent(self, patience: float = 0) -> bool:
        """Tell whether a read would have to wait."""
        if self.has_ended or self._unread.tell() < len(self._unread.getvalue()):
            return False
        return not select.select([self._file], [], [], _PATIENCE if self._is_busy else patience)[0]


class _OpenStream(Stream):
    """A stream whose format is told from the lines that have come so far."""

    is_open = True

    def __init__(self, head: bytes, pipe: _Pipe) -> None:
        super().__init__(STANDARD_INPUT, None, io.BytesIO(head))
        self._pipe = pipe

    def open(self) -> Reader:
        if not self.is_open:
            return super().open()
        self._pipe.put_back(self.head)
        return self._pipe

    def is_silent(self) -> bool:
        return self.is_open and self._pipe.is_silent()

    def fraction(self, offset: int) -> None:
        return None


def open_input(opener: Callable[[Stream], Source], options: ReadOptions) -> Iterator[Source]:
    """Open standard input. If its writer pauses after whole lines of text, a chunk ends at each pause."""
    if not _can_pause(sys.stdin.buffer) or options.encoding not in (None, "utf-8"):
        yield opener(Stream.of("-"))
        return
    pipe = _Pipe(sys.stdin.buffer)
    while True:
        stream = _next_stream(pipe, options.skip or 0)
        if (report := REPORT.get()) and stream.is_open and _JSON_START.match(stream.head):
            if opened := _open_json(stream.head, pipe, opener, report):
                yield opened
                return
            continue
        source = opener(stream)
        # Lists of one item each do not show what parts items, so the lines after them are judged afresh.
        is_unsettled = source.items and not (options.header or options.skip or _MARKS.search(stream.head))
        if not (stream.is_open and is_unsettled):
            yield source
            return
        stream.is_open = False
        yield source


def _open_json(
    head: bytes, pipe: _Pipe, opener: Callable[[Stream], Source], report: Callable[[InputError], None]
) -> Source | None:
    """Open JSON Lines by their first line alone. If that is bad, report it and leave a blank line in its place."""
    end = head.index(b"\n", len(head) - len(head.lstrip()))
    first, line = head[: end + 1], head.count(b"\n", 0, end) + 1
    pipe.put_back(head[end + 1 :])
    try:
        if decoded(first.decode()) is None:
            raise InputError(f"{STANDARD_INPUT}, line {line}: this is not valid JSON. Correct it.")
        return opener(_OpenStream(first, pipe))
    except InputError as error:
        report(error)
        pipe.put_back(b"\n" * line)
        return None


def _can_pause(file: IO[bytes]) -> bool:
    try:
        return os.name == "posix" and file.fileno() >= 0 and not file.seekable()
    except (OSError, ValueError):  # a stand-in for standard input, as in a notebook
        return False


def _next_stream(pipe: _Pipe, skip: int) -> Stream:
    """Read until the writer pauses after a row. Input that ends first, or fills a head, is like any file."""
    head = bytearray()
    while len(head) < HEAD_BYTES and (block := pipe.read(HEAD_BYTES)):
        head += block
        is_paused = len(head) < HEAD_BYTES and head.endswith(b"\n") and pipe.is_silent(_PATIENCE / 5)
        if is_paused and _has_row(bytes(head), skip):
            return _OpenStream(bytes(head), pipe)
    return Stream(
        STANDARD_INPUT, None, Joined(bytes(head), io.BytesIO() if pipe.has_ended else sys.stdin.buffer)
    )


def _has_row(head: bytes, skip: int) -> bool:
    """Tell whether this is UTF-8 text with a line that may be a row or a header."""
    is_text = b"\0" not in head and head.decode(errors="ignore").encode() == head
    return is_text and bool(_CONTENT.search(head.split(b"\n", skip)[-1]))
