"""Cutting text into chunks of whole records, and going on from where an earlier run stopped."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import xxhash

from minicolumn.errors import LimitError, SourceChangedError
from minicolumn.formats.base import CHUNK_BYTES, Chunk, Position, Reject, Want
from minicolumn.formats.cells import BadRecord, CellChunk, Cells, CellSource, Origin
from minicolumn.formats.columns import Conventions
from minicolumn.formats.encoding import is_undecoded, to_utf8
from minicolumn.formats.records import Record, find_ends, split_records
from minicolumn.formats.streams import Reader, Stream, reading
from minicolumn.limits import MOST_LINE_BYTES
from minicolumn.read_options import ReadOptions

HEAD_RECORDS = 200
_HELD_BYTES = 2**26  # of a chunk that holds its bytes
_REFERRED_BYTES = 2**29  # of a chunk that refers to a file


def changed_while_read(name: str) -> SourceChangedError:
    return SourceChangedError(f"{name} changed while it was being read. Run the command again.")


@dataclass(frozen=True)
class Piece:
    """Whole records, few enough to be parsed within the processor's cache."""

    origin: Origin
    content: bytes | tuple[str, int, int, int]  # or the path, offset, size and hash of it
    lines_before: int
    count: int  # of records, blank ones included
    regular: bool  # no quote is out of place
    is_last: bool = False

    def load(self) -> tuple[bytes, bool]:
        """The text as UTF-8, and whether all of it is valid."""
        if isinstance(self.content, bytes):
            data = self.content
        else:
            path, offset, size, digest = self.content
            with reading(self.origin.name), open(path, "rb") as file:
                file.seek(offset)
                data = file.read(size)
            if xxhash.xxh3_64_intdigest(data) != digest:
                raise changed_while_read(self.origin.name)
        return to_utf8(data, self.origin.options.encoding)

    def records(self, delimiter: str | None, bad: list[BadRecord]) -> Iterator[Record]:
        """The records that are not blank. Those that are not text go to `bad`."""
        data, is_valid = self.load()
        for record in split_records(data, delimiter, self.lines_before):
            if not is_valid and is_undecoded(record.text):
                reason = f"this is not valid {self.origin.options.encoding or 'utf-8'}"
                bad.append(bad_record(record, reason, "Pass --encoding with the file's encoding"))
            elif record.text.strip():
                yield record


def bad_record(record: Record, reason: str, fix: str) -> BadRecord:
    text = record.text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return BadRecord(Reject(record.line, reason, text), fix)


class Parser(ABC):
    """Turns the records of one text format into cells."""

    delimiter: str | None = None  # where quotes may hold line ends
    piece_bytes = 2**20
    chunk_bytes = _REFERRED_BYTES

    @abstractmethod
    def parse(
        self, pieces: Sequence[Piece], wants: Mapping[str, Want], conventions: Conventions
    ) -> Cells: ...

    @abstractmethod
    def looks_whole(self, text: str) -> bool:
        """Whether a last record with no line end is likely to parse."""

    def is_blank(self, data: bytes) -> bool:
        return data.isspace()


@dataclass
class TextChunk(CellChunk):
    origin: Origin
    parser: Parser
    pieces: list[Piece]
    end: Position
    fraction: float | None
    open_ended: bool = False

    def load(self, wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        return self.parser.parse(self.pieces, wants, conventions)


@dataclass
class _Cursor:
    reader: Reader
    hasher: xxhash.xxh3_128
    offset: int = 0
    line: int = 0

    def position(self) -> Position:
        return Position(self.offset, self.line, self.hasher.hexdigest())


def head_records(stream: Stream, options: ReadOptions, delimiter: str | None) -> list[Record]:
    """The first records of a prepared stream: enough to tell its layout, after any lines to skip."""
    while True:
        data = stream.head.removeprefix(codecs.BOM_UTF8)
        offsets = find_ends(data, delimiter).offsets
        start = _after_lines(data, options.skip or 0)
        offsets = offsets[offsets > start]
        if len(offsets) >= 3 or stream.is_short or len(stream.head) > MOST_LINE_BYTES:
            break
        stream.extend_head(min(4 * len(stream.head), MOST_LINE_BYTES + 1))
    if len(offsets) > HEAD_RECORDS:
        data = data[: offsets[HEAD_RECORDS - 1]]
    elif not stream.is_short:
        if not len(offsets):
            raise _too_long(stream.name, (options.skip or 0) + 1)
        data = data[: offsets[-1]]
    return list(split_records(to_utf8(data[start:], options.encoding)[0], delimiter, options.skip or 0))


def _after_lines(data: bytes, lines: int) -> int:
    if not lines:
        return 0
    offsets = find_ends(data, None).offsets
    return int(offsets[lines - 1]) if lines <= len(offsets) else len(data)


def _too_long(name: str, line: int) -> LimitError:
    return LimitError(
        f"{name}, line {line}: the record is longer than the limit of {MOST_LINE_BYTES:,} bytes. "
        "Check for a quote that never closes, and that the file has one record a line."
    )


class TextSource(CellSource):
    """Text with one record a line, after `lines_above` lines of title and header."""

    def __init__(
        self, stream: Stream, origin: Origin, parser: Parser, columns: Sequence[str], lines_above: int
    ) -> None:
        super().__init__(origin, columns, None, named=bool(origin.options.header), path=stream.path)
        self._stream, self._parser = stream, parser
        mark = len(codecs.BOM_UTF8) if stream.head.startswith(codecs.BOM_UTF8) else 0
        self._first = Position(max(mark, _after_lines(stream.head, lines_above)), lines_above)
        self._checked: _Cursor | None = None  # left by `continues`, so that nothing is hashed twice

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
            cursor = self._advance(self._first)
        elif cursor is None or cursor.position() != start:
            cursor = self._advance(start)
            if cursor.position() != start:
                raise changed_while_read(self.name)
        with reading(self.name):
            yield from self._cut(cursor, rows, most_bytes)

    def _cut(self, cursor: _Cursor, rows: int, most_bytes: int) -> Iterator[Chunk]:
        parser, stream = self._parser, self._stream
        path = stream.path if stream.is_plain and not stream.is_short else None
        most_bytes = min(most_bytes, parser.chunk_bytes, _REFERRED_BYTES if path else _HELD_BYTES)
        pieces: list[Piece] = []
        count, size, rest = 0, 0, b""

        def chunk(pieces: list[Piece], *, open_ended: bool = False) -> Chunk:
            fraction = stream.fraction(cursor.offset + len(rest) * open_ended)
            return TextChunk(self.origin, parser, pieces, cursor.position(), fraction, open_ended)

        while block := cursor.reader.read(max(parser.piece_bytes, len(rest))):
            data = rest + block
            ends = find_ends(data, parser.delimiter)
            if (ends.offsets[0] if len(ends.offsets) else len(data)) > MOST_LINE_BYTES:
                raise _too_long(self.name, cursor.line + 1)
            done, start, first_line = 0, 0, cursor.line
            while done < len(ends.offsets):
                taken = min(rows - count, len(ends.offsets) - done)
                done += taken
                part = data[start : ends.offsets[done - 1]]
                if not parser.is_blank(part):
                    content = (
                        (path, cursor.offset, len(part), xxhash.xxh3_64_intdigest(part)) if path else part
                    )
                    pieces.append(Piece(self.origin, content, cursor.line, taken, ends.regular))
                    count, size = count + taken, size + len(part)
                cursor.hasher.update(part)
                cursor.offset += len(part)
                cursor.line = first_line + int(ends.lines[done - 1])
                start += len(part)
                if count == rows or size >= most_bytes:
                    yield chunk(pieces)
                    pieces, count, size = [], 0, 0
            rest = data[start:]
        if rest and not parser.is_blank(rest):
            last = Piece(self.origin, rest, cursor.line, 1, regular=False, is_last=True)
            # A record that will fail goes alone, so that those before it can be committed.
            if pieces and not parser.looks_whole(last.load()[0].decode(errors="replace").rstrip("\r")):
                yield chunk(pieces)
                pieces = []
            yield chunk([*pieces, last], open_ended=True)
        elif pieces:
            yield chunk([*pieces[:-1], replace(pieces[-1], is_last=True)])
