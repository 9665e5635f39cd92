"""Cutting text into chunks of whole records, and going on from where an earlier run stopped."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import xxhash

from minicolumn.errors import InputError, LimitError
from minicolumn.formats.base import CHUNK_BYTES, Advice, Position, Reject, SkippedLine, Wants
from minicolumn.formats.cells import Cells, Chunk, LeftOut, Origin
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.dialect import LINES, Dialect, Record
from minicolumn.formats.encoding import is_undecoded, to_utf8
from minicolumn.formats.source import Source
from minicolumn.formats.streams import GIVE_ENCODING, HEAD_BYTES, Reader, Stream, changed_while_read, reading
from minicolumn.limits import MOST_LINE_BYTES
from minicolumn.read_options import ReadOptions

HEAD_RECORDS = 200
COMMENT = "a comment"
_HELD_BYTES = 2**26  # of a chunk that holds its bytes, and does not refer to a file


class _Span(NamedTuple):
    """Some bytes of a file."""

    path: str
    offset: int
    size: int
    digest: int


@dataclass(frozen=True)
class Piece:
    """Whole records, few enough to be parsed within the processor's cache."""

    origin: Origin
    content: bytes | _Span
    lines_before: int
    count: int  # of records, blank ones included
    is_last: bool = False
    is_simple: bool = False  # each record is one line, with no escape and no stray quote

    def load(self) -> tuple[bytes, bool]:
        """Give the text as UTF-8, and whether all of it is valid."""
        if isinstance(self.content, bytes):
            return to_utf8(self.content, self.origin.options.encoding)
        with reading(self.origin.name), open(self.content.path, "rb") as file:
            file.seek(self.content.offset)
            data = file.read(self.content.size)
        if xxhash.xxh3_64_intdigest(data) != self.content.digest:
            raise changed_while_read(self.origin.name)
        return to_utf8(data, self.origin.options.encoding)

    def lines(self, left_out: LeftOut, comments: tuple[str, ...] = ()) -> Iterator[Record]:
        """Give the lines that are valid text, and neither blank nor comments."""
        data, is_valid = self.load()
        for record in LINES.records(data, self.lines_before):
            if record.text.lstrip().startswith(comments):
                left_out.skipped.append(skipped_line(record, COMMENT))
            elif not is_valid and is_undecoded(record.text):
                left_out.bad.append(self.undecoded(record))
            elif record.text.strip():
                yield record

    def undecoded(self, record: Record) -> Reject:
        return bad_record(
            record, f"this is not valid {self.origin.options.encoding or 'utf-8'}", GIVE_ENCODING[:-1]
        )


def _printable(record: Record) -> str:
    return record.text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def bad_record(record: Record, reason: str, advice: Advice) -> Reject:
    return Reject(record.line, reason, _printable(record), advice)


def skipped_line(record: Record, reason: str) -> SkippedLine:
    return SkippedLine(record.line, reason, _printable(record))


class Parser(ABC):
    """Turns the records of one text format into cells."""

    dialect = LINES
    piece_bytes = 2**20
    growth = 1  # how many times its size the text takes while it is parsed
    content = re.compile(rb"\S")  # what blank records lack

    @abstractmethod
    def parse(self, pieces: Sequence[Piece], wants: Wants, conventions: Conventions) -> Cells: ...

    @abstractmethod
    def looks_whole(self, text: str) -> bool:
        """Tell whether a last record with no line end shows no sign of being half written."""


@dataclass
class TextChunk(Chunk):
    origin: Origin
    parser: Parser
    pieces: list[Piece]
    end: Position
    fraction: float | None
    open_ended: bool = False

    def load(self, wants: Wants, conventions: Conventions) -> Cells:
        return self.parser.parse(self.pieces, wants, conventions)


@dataclass
class _Cursor:
    reader: Reader
    hasher: xxhash.xxh3_128
    offset: int = 0
    line: int = 0

    def position(self) -> Position:
        return Position(self.offset, self.line, self.hasher.hexdigest())


def head_records(
    stream: Stream, options: ReadOptions, dialect: Dialect = LINES, most: int = HEAD_RECORDS
) -> list[Record]:
    """Give the first records of a prepared stream, after any lines to skip. Long ones are fewer."""
    size, skip = 2**16, options.skip or 0
    while True:
        if size > len(stream.head) and not stream.is_short:
            stream.extend_head(size)
        data = stream.head[_after_lines(stream.head[:size], skip) : size]
        if (is_all := stream.is_short and size >= len(stream.head)) and data.count(b"\n") < most:
            break
        offsets = dialect.find_ends(data).offsets
        if is_all or len(offsets) >= (most if size < HEAD_BYTES else 3) or size > MOST_LINE_BYTES:
            if not is_all and not len(offsets):
                raise _too_long(stream.name, skip + 1)
            data = data if is_all and len(offsets) <= most else data[: offsets[:most][-1]]
            break
        size = min(4 * size, MOST_LINE_BYTES + 1)
    return dialect.records(to_utf8(data, options.encoding)[0], skip)[:most]


def _after_lines(data: bytes, lines: int) -> int:
    if not lines:
        return len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    end = next(islice(re.finditer(rb"\r\n?|\n", data), lines - 1, None), None)
    return end.end() if end else len(data)


def _too_long(name: str, line: int) -> LimitError:
    return LimitError(
        f"{name}, line {line}: the record is longer than the limit of {MOST_LINE_BYTES:,} bytes. "
        "Check for a quote that never closes, and that the file has one record a line."
    )


class TextSource(Source):
    """Text with one record a line, after `lines_above` lines. Those that are not `header` lines are reported."""

    # Stops a read from the top. An ingest that is under way has settled the matter, and goes on.
    doubt: InputError | None = None

    def __init__(
        self,
        stream: Stream,
        origin: Origin,
        parser: Parser,
        columns: Sequence[str],
        lines_above: int,
        header: Collection[int] = (),
    ) -> None:
        super().__init__(origin, columns, None, named=bool(origin.options.header))
        self._stream, self._parser = stream, parser
        self._first = Position(_after_lines(stream.head, lines_above), lines_above)
        self._checked: _Cursor | None = None  # left by `continues`, so that nothing is hashed twice
        above = (
            stream.head[_after_lines(stream.head, 0) : self._first.offset]
            if lines_above > len(header)
            else b""
        )
        self.skipped = [
            skipped_line(record, _reason_to_skip(record, header))
            for record in LINES.records(to_utf8(above, origin.options.encoding)[0])
            if record.line not in header and parser.content.search(record.text.encode(errors="replace"))
        ]

    def _advance(self, position: Position) -> _Cursor:
        cursor = _Cursor(self._stream.open(), xxhash.xxh3_128(), line=position.line)
        with reading(self.name):
            while block := cursor.reader.read(min(2**20, position.offset - cursor.offset)):
                cursor.hasher.update(block)
                cursor.offset += len(block)
        return cursor

    def continues(self, position: Position) -> bool:
        if self.path is None or not position.offset:
            return self.path is not None
        self._checked = self._advance(position)
        return self._checked.position() == position

    def chunks(
        self, rows: int, start: Position | None = None, most_bytes: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        cursor, self._checked = self._checked, None
        if start is None or start.offset <= self._first.offset:
            if self.doubt:
                raise self.doubt
            cursor = self._advance(self._first)
        elif cursor is None or cursor.position() != start:
            cursor = self._advance(start)
            if cursor.position() != start:
                raise changed_while_read(self.name)
        rows = max(1, min(rows, most_bytes // (8 * len(self.columns) or 1)))
        with reading(self.name):
            yield from self._cut(cursor, rows, max(1, most_bytes // self._parser.growth))

    def _cut(self, cursor: _Cursor, rows: int, most_bytes: int) -> Iterator[Chunk]:
        parser, stream = self._parser, self._stream
        path = stream.path if stream.is_plain and not stream.is_short else None
        most_bytes = most_bytes if path else min(most_bytes, _HELD_BYTES)
        pieces: list[Piece] = []
        count, size, rest = 0, 0, b""

        def chunk(pieces: list[Piece], *, open_ended: bool = False) -> Chunk:
            fraction = stream.fraction(cursor.offset + len(rest) * open_ended)
            return TextChunk(self.origin, parser, pieces, cursor.position(), fraction, open_ended)

        while block := cursor.reader.read(
            asked := max(min(parser.piece_bytes, most_bytes // 4 + 1), len(rest))
        ):
            data = rest + block
            ends = parser.dialect.find_ends(data)
            if (ends.offsets[0] if len(ends.offsets) else len(data)) > MOST_LINE_BYTES:
                raise _too_long(self.name, cursor.line + 1)
            done, start, first_line = 0, 0, cursor.line
            while done < len(ends.offsets):
                taken = min(rows - count, len(ends.offsets) - done)
                done += taken
                part = memoryview(data)[start : ends.offsets[done - 1]]
                start += len(part)
                if parser.content.search(part):
                    content = (
                        _Span(path, cursor.offset, len(part), xxhash.xxh3_64_intdigest(part))
                        if path
                        else bytes(part)
                    )
                    is_last = len(block) < asked and not stream.is_open
                    is_last = is_last and not parser.content.search(memoryview(data)[start:])
                    pieces.append(Piece(self.origin, content, cursor.line, taken, is_last, ends.is_simple))
                    count, size = count + taken, size + len(part)
                cursor.hasher.update(part)
                cursor.offset += len(part)
                cursor.line = first_line + int(ends.lines[done - 1])
                if count == rows or size >= most_bytes:
                    yield chunk(pieces)
                    pieces, count, size = [], 0, 0
            rest = data[start:]
            if pieces and stream.is_silent():
                yield chunk(pieces)
                pieces, count, size = [], 0, 0
        if parser.content.search(rest):
            last = Piece(self.origin, rest, cursor.line, 1, is_last=True)
            # A record that will fail goes alone, so that those before it can be committed.
            if pieces and not parser.looks_whole(last.load()[0].decode(errors="replace").rstrip("\r")):
                yield chunk(pieces)
                pieces = []
            yield chunk([*pieces, last], open_ended=True)
        elif pieces:
            yield chunk([*pieces[:-1], replace(pieces[-1], is_last=True)])


def _reason_to_skip(record: Record, header: Collection[int]) -> str:
    if record.text.lstrip().startswith(("#", "%", "//")):
        return COMMENT
    if not header or record.line < min(header):
        return "above the table"
    return "a rule under the header" if "---" in record.text else "units under the header"
