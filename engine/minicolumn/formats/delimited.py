"""CSV, TSV and space-separated text.

Arrow parses the rows, number columns straight to floats. Where its table does not prove that every record of a
piece is a regular row, the piece is screened with array operations, and its odd records are looked at one by one:
each becomes a regular row, a reject or a skipped line. A column whose floats may hide something, such as a
leading zero, is read as text instead.
"""

import contextlib
import functools
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from minicolumn.errors import ReadOption
from minicolumn.formats import notation
from minicolumn.formats.arrays import (
    EXACT_INTEGERS,
    Column,
    Mask,
    Places,
    has_fractions,
    magnitude,
    matching,
    to_matrix,
    whole,
)
from minicolumn.formats.base import NUMERIC, Reject, SkippedLine, Wants
from minicolumn.formats.cells import Cells, LeftOut
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.cutting import COMMENT, Parser, Piece, bad_record, skipped_line
from minicolumn.formats.dialect import Dialect, Ends, Record
from minicolumn.formats.encoding import is_undecoded
from minicolumn.formats.header import PROSE_COMMENT, Shape
from minicolumn.read_options import NO_MARK

TOTALS = re.compile(r'[\s",;|]*(?:grand )?(?:totals?|sum):?"? *[\t,;|]', re.IGNORECASE)
MISQUOTED = "a quote opens here and does not close at the end of a cell"
_AS_TEXT = ("Use ", ReadOption("quote", NO_MARK), " if quote marks are plain text in this file")
QUOTE_ADVICE = ("Close the quote. ", *_AS_TEXT)
_ROW_COUNT = r"\(\d+ rows?(?: affected)?\)"  # as SQL shells end their output
_HALF_VALUE = re.compile(r"[-+]|[-+\d.,]+[eE][-+]?|(?:\d{4}-|\d\d?/)[-+\d/:.T ]*")  # of a number or a date
_UNEVEN_SPACES = (b"  ", b"\t", b"\v", b"\f", b" \n", b" \r", b"\n ", b"\r ")
_CACHED_BYTES = 2**16


class _Rows(NamedTuple):
    """The records of a piece that are rows."""

    regular: bytes  # all of them, as Arrow can parse them
    original: bytes
    ends: Ends  # of every record of the original
    kept: Mask

    def record(self, number: int, piece: Piece) -> Record:
        start, lines = (self.ends.offsets[number - 1], self.ends.lines[number - 1]) if number else (0, 0)
        return Record.of(
            self.original[start : self.ends.offsets[number]], piece.lines_before + int(lines) + 1
        )


@dataclass
class DelimitedParser(Parser):
    dialect: Dialect = field()
    names: list[str]  # of every cell in a record
    shape: Shape
    padding: int = 0  # empty cells after those, left by a delimiter at the end of each line
    worded: frozenset[str] = frozenset()  # columns whose first cells are not plain numbers
    may_have_totals: bool = False  # a last row that starts with "Total" would be unlike the others
    trusts_quotes: bool = False  # the user has said what quote marks mean
    header: str = ""  # the line, which recurs in files that were joined end to end

    def __post_init__(self) -> None:
        # Arrow pays for each column of each piece, so wide tables need long pieces.
        self.piece_bytes = min(max(2**21, len(self.names) * 2**13), 2**25)
        self._spare = [f"\0{number}" for number in range(self.padding)]
        marks = re.escape(self.dialect.delimiter).encode()
        empty = (
            b"|" + re.escape(self.dialect.quote * 2).encode() + rb"(?![^\s%b])" % marks
            if self.dialect.quote
            else b""
        )
        self.content = re.compile(rb"^(?:[\s%b]%b)*+." % (marks, empty))

    def looks_whole(self, text: str) -> bool:
        cells = self._judge(Record(0, text))
        if not isinstance(cells, list):
            return not isinstance(cells, Reject)
        ends_in_value = len(self.names) - 1 in self.shape.value_places
        return not (
            ends_in_value
            and cells[-1]
            and _HALF_VALUE.fullmatch(cells[-1])
            and not notation.is_value(cells[-1])
        )

    def _judge(self, record: Record) -> list[str] | Reject | SkippedLine | None:
        """Give the cells of a record, or what it is if it is no row. A blank one gives None."""
        text, width = record.text.lstrip("\ufeff").strip(), len(self.names)
        cells = self.dialect.split(record.text)
        if cells is not None and not any(cells):
            return None
        if text == self.header:
            return skipped_line(record, "the header again")
        if cells is None or not self.shape.fits(cells):
            if re.fullmatch(_ROW_COUNT, text):
                return skipped_line(record, "a count of the rows")
            is_table_wide = cells is not None and len(cells) == width > 1 and cells[0] != "#"
            if PROSE_COMMENT.match(text) and not is_table_wide and not re.search("[\r\n]", text):
                return skipped_line(record, COMMENT)
        if cells is None:
            is_escaped = not self.dialect.escape and "\\" + self.dialect.quote in text
            escape = (
                "Use ",
                ReadOption("escape", "\\"),
                " if a backslash makes the quote after it plain text",
            )
            return bad_record(record, MISQUOTED, escape if is_escaped else QUOTE_ADVICE)
        if self._joins_rows(record.text):
            trust = (", or ", ReadOption("quote", self.dialect.quote), " if cells may hold line ends")
            return bad_record(record, "a quote joins lines that could each be a row", (*_AS_TEXT, *trust))
        if len(cells) < width or any(cells[width:]):
            reason = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, and the table {width}"
            misread = ReadOption("delimiter"), " or ", ReadOption("skip"), " if the table was misread"
            return bad_record(record, reason, ("Correct the row, or give ", *misread))
        return cells[:width]

    def _joins_rows(self, text: str) -> bool:
        """Tell whether the lines of a record may be rows with inch or ditto marks, and no one row at all."""
        lines = re.split("[\r\n]+", text)
        is_telling = self.dialect.delimiter == "\t" or self.shape.value_places
        if (
            len(lines) < 2
            or self.trusts_quotes
            or not self.dialect.quote
            or not is_telling
            or self.shape.width < 2
        ):
            return False
        unquoted = replace(self.dialect, quote="")
        return all(self.shape.fits(unquoted.split(line) or []) for line in lines)

    def _screen(self, data: bytes, ends: Ends) -> Mask:
        """Tell which records may be other than regular rows."""
        dialect, text = self.dialect, np.frombuffer(data, np.uint8)
        bounds, usual = np.append(0, ends.offsets), len(self.names) + self.padding - 1

        def count(places: Places) -> Places:
            return np.diff(places.searchsorted(bounds))

        is_delimiter = text == ord(dialect.delimiter)
        counts = count(delimiters := np.flatnonzero(is_delimiter))
        is_odd: Mask = counts != usual
        if not ends.is_standard:
            for mark in dialect.escape + dialect.quote:
                is_odd |= count(np.flatnonzero(text == ord(mark))) > 0
        elif dialect.quote and dialect.quote.encode() in data:
            is_odd = counts - count(delimiters[dialect.are_quoted(text, delimiters)]) != usual
            is_odd |= (np.diff(ends.lines, prepend=0) > 1) & (counts >= 2 * usual)
        tails = ends.offsets - 1 - (text.take(ends.offsets - 2, mode="clip") == ord("\r"))
        for back in range(1, self.padding + 1):
            is_odd |= ~is_delimiter.take(tails - back, mode="clip")
        # Blank rows, comments and the like may have as many cells as a row. Their first byte gives them away.
        marks, header = dialect.delimiter + dialect.quote, self.header[:30]
        firsts = np.zeros(256, bool)
        firsts[list(f" \t\r\n\u00a0\ufeff#({marks}".encode() + header.encode()[:1])] = True
        if len(chosen := np.flatnonzero(firsts[text[bounds[:-1]]])):
            records = pa.Array.from_buffers(
                pa.large_string(), len(counts), [None, pa.py_buffer(bounds), pa.py_buffer(data)]
            )
            starts = "|".join(["#", _ROW_COUNT, *[rf"\Q{header.partition(chr(92))[0]}\E"] * bool(header)])
            blank = "".join(rf"\x{ord(mark):02x}" for mark in marks)
            is_odd[chosen] |= matching(
                records.take(chosen), rf"^[\s\x{{a0}}\x{{feff}}]*(?:[\s\x{{a0}}{blank}]*$|{starts})"
            )
        return is_odd

    def _load(self, piece: Piece) -> tuple[bytes, bool, bool]:
        """Give a piece's text, whether it is valid, and whether runs of spaces are left between its cells."""
        data, is_valid = piece.load()
        if self.dialect.delimiter != " " or not (
            data[:1] == b" " or any(run in data for run in _UNEVEN_SPACES)
        ):
            return data, is_valid, False
        if any(mark.encode() in data for mark in self.dialect.quote + self.dialect.escape):
            return data, is_valid, True
        return b"\n".join([*(b" ".join(line.split()) for line in data.splitlines()), b""]), is_valid, False

    def _rows(self, piece: Piece, left_out: LeftOut) -> _Rows:
        data, is_valid, is_uneven = self._load(piece)
        data = data if data.endswith(b"\n") else data + b"\n"
        ends = self.dialect.find_ends(data)
        is_closed = len(ends.offsets) > 0 and ends.offsets[-1] == len(data)
        if not is_closed:
            ends = Ends(np.append(ends.offsets, len(data)), np.append(ends.lines, 0), False)
        rows = _Rows(data, data, ends, np.ones(len(ends.offsets), bool))
        is_odd = self._screen(data, ends) if is_valid and not is_uneven else rows.kept
        rewritten: dict[int, bytes] = {}
        for number in np.flatnonzero(is_odd).tolist():
            record = rows.record(number, piece)
            found = (
                piece.undecoded(record) if not is_valid and is_undecoded(record.text) else self._judge(record)
            )
            rows.kept[number] = isinstance(found, list)
            rewritten[number] = (
                self.dialect.join(found + [""] * self.padding) if isinstance(found, list) else b""
            )
            if isinstance(found, Reject):
                left_out.bad.append(found)
            elif isinstance(found, SkippedLine):
                left_out.skipped.append(found)
        if piece.is_last and self.may_have_totals and rows.kept.any():
            last = int(np.flatnonzero(rows.kept)[-1])
            if TOTALS.match((record := rows.record(last, piece)).text):
                rows.kept[last], rewritten[last] = False, b""
                left_out.bad.append(bad_record(record, "this looks like a row of totals", ("Delete it",)))
        parts, done = [], 0
        for number, text in sorted(rewritten.items()):
            parts += [data[done : ends.offsets[number - 1] if number else 0], text]
            done = ends.offsets[number]
        return rows._replace(regular=b"".join([*parts, data[done:]]))

    def _arrow(
        self, types: Mapping[str, pa.DataType], conventions: Conventions
    ) -> Callable[[bytes], pa.Table]:
        """Give the function that parses regular rows. A word among floats makes it raise ArrowInvalid."""
        types = {**types, **dict.fromkeys(self._spare, pa.binary())}
        read = pyarrow.csv.ReadOptions(column_names=self.names + self._spare, use_threads=False)
        quote, escape = self.dialect.quote, self.dialect.escape
        parse = pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter, escape_char=escape or False)
        convert = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[*notation.MISSING, *notation.NO_NUMBER, *conventions.options.missing],
            decimal_point=conventions.decimal or ".",
            check_utf8=False,
        )

        def table_of(data: bytes) -> pa.Table:
            read.block_size = len(data) + 2
            parse.quote_char = quote if quote and quote.encode() in data else False  # which is quicker
            return pyarrow.csv.read_csv(
                pa.BufferReader(data or b"\n"), read, parse, convert
            )  # it refuses b""

        return table_of

    def _table(
        self, piece: Piece, arrow: Callable[[bytes], pa.Table], numeric: Sequence[str], left_out: LeftOut
    ) -> tuple[bytes, pa.Table]:
        """Give the rows of a piece as text and as a table."""
        data, table = b"", None
        if piece.is_simple and numeric:
            data, is_valid, is_uneven = self._load(piece)
            if is_valid and not is_uneven and b"#" not in data and not self._ends_in_totals(piece, data):
                with contextlib.suppress(pa.ArrowInvalid):
                    table = arrow(data)
        # Arrow has counted the cells, and no blank row or repeated header has a number under a word.
        witnesses = (name for name in numeric if not (self.header and notation.is_number(name)))
        if (
            table is not None
            and any(not table[name].null_count for name in witnesses)
            and not any(pc.sum(pc.binary_length(table[name])).as_py() for name in self._spare)
        ):
            return data, table
        regular = self._rows(piece, left_out).regular
        return regular, table if table is not None and regular == data else arrow(regular)

    def _ends_in_totals(self, piece: Piece, data: bytes) -> bool:
        if not (piece.is_last and self.may_have_totals):
            return False
        data = data.rstrip()
        return bool(TOTALS.match(data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :].decode()))

    def _has_leading_zero(self, data: bytes) -> bool:
        """Tell whether any cell may start with a zero and another digit, other than a time or a date."""
        text = np.frombuffer(data, np.uint8)
        for start in range(0, len(text), _CACHED_BYTES):
            part = text[start : start + _CACHED_BYTES + 2]
            starts = part[:-2] <= ord(self.dialect.quote or " ")  # also line ends and spaces
            starts |= part[:-2] == ord(self.dialect.delimiter)
            starts &= part[1:-1] == ord("0")
            starts &= part[2:] - ord("0") < 10
            if starts.any():
                after = text.take(start + 3 + np.flatnonzero(starts), mode="clip")
                if after.tobytes().strip(b":/-".replace(self.dialect.delimiter.encode(), b"")):
                    return True
        return data.startswith(b"0") and data[1:2].isdigit()

    def _read(
        self, pieces: Sequence[Piece], numeric: list[str], textual: list[str], conventions: Conventions
    ) -> Cells:
        """Read the text columns, and those number columns whose floats say all that their text does."""
        values = np.empty((len(numeric), sum(piece.count for piece in pieces)))
        texts, firsts, left_out = [], [0], LeftOut()
        largest, is_fractional = np.full(len(numeric), np.nan), np.zeros(len(numeric), bool)
        has_zero = has_point = False
        types = dict.fromkeys(numeric, pa.float64()) | dict.fromkeys(textual, pa.string())
        arrow = self._arrow(types or {self.names[0]: pa.string()}, conventions)
        for piece in pieces:
            data, table = self._table(piece, arrow, numeric, left_out)
            firsts.append(firsts[-1] + len(table))
            texts.append(table.select(textual))
            if numeric and len(table):
                part = to_matrix(table.select(range(len(numeric))))
                values[:, firsts[-2] : firsts[-1]] = part
                largest = np.fmax(largest, magnitude(part))
                is_fractional |= has_fractions(part[:, :32])  # such a column cannot be one of codes
                has_zero = has_zero or (not is_fractional.all() and self._has_leading_zero(data))
                has_point |= conventions.decimal is None and b"." in data  # 1.234 may be a thousand
        values = values[:, : firsts[-1]]
        is_sure = largest < EXACT_INTEGERS  # which a column with no value at all is not
        if has_zero or has_point:
            is_sure &= ~np.where([has_fractions(row) for row in values], has_point, has_zero)
        columns = {
            numeric[row]: Column(pa.array(values[row]), checked=True)
            for row in np.flatnonzero(is_sure).tolist()
        }
        for name, cells in zip(textual, pa.concat_tables(texts).columns, strict=True):
            columns[name] = Column(whole(cells), untyped=True)

        @functools.lru_cache(maxsize=1)
        def rows_of(number: int) -> tuple[_Rows, Places]:
            rows = self._rows(pieces[number], LeftOut())
            return rows, np.flatnonzero(rows.kept)

        def place(row: int) -> Record:
            number = bisect_right(firsts, row) - 1
            rows, records = rows_of(number)
            return rows.record(records[row - firsts[number]], pieces[number])

        return Cells(firsts[-1], columns, place, left_out)

    def parse(self, pieces: Sequence[Piece], wants: Wants, conventions: Conventions) -> Cells:
        numeric = {name: None for name, want in wants.items() if want in NUMERIC and name not in self.worded}
        try:
            cells = self._read(
                pieces, list(numeric), [name for name in wants if name not in numeric], conventions
            )
        except pa.ArrowInvalid:
            return self._read(pieces, [], list(wants), conventions)
        if unsure := [name for name in numeric if name not in cells.columns]:
            cells.columns |= self._read(pieces, [], unsure, conventions).columns
        return cells
