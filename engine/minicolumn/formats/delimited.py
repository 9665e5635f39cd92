"""CSV, TSV and space-separated text.

Arrow parses each piece straight to the wanted types. A column is read again as text only where that
could have let something through, and the csv module takes over only for a piece that is out of shape.
"""

import csv
import functools
import io
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minicolumn.formats import spelling
from minicolumn.formats.arrays import EXACT_INTEGERS, from_matrix, whole
from minicolumn.formats.base import Want
from minicolumn.formats.cells import BadRecord, Cells, Origin
from minicolumn.formats.columns import Conventions, has_fractions, magnitude
from minicolumn.formats.cutting import Parser, Piece, bad_record
from minicolumn.formats.records import Record, split_cells
from minicolumn.read_options import ReadOptions

_UNEVEN_SPACES = (b"  ", b"\t", b"\v", b"\f", b" \n", b" \r", b"\n ", b"\r ")
_CACHED_BYTES = 2**16
TOTALS = re.compile(r'[\s",;|]*(?:grand )?(?:totals?|sum):?"? *[\t,;|]', re.IGNORECASE)
_ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)")  # as SQL shells end their output
_STRAY_QUOTE = "a quote opens here and does not close at the end of a cell", "Close the quote, or remove it"


@dataclass
class DelimitedParser(Parser):
    delimiter: str = field()
    names: list[str]  # of every cell in a record
    padding: int  # empty cells after those, left by a delimiter at the end of each line
    worded: frozenset[str]  # columns whose first cells are not plain numbers
    ends_in_value: bool  # the last column holds numbers or dates
    may_have_totals: bool  # a last row that starts with "Total" would be unlike the others
    header: str = ""  # the line, which recurs in files that were joined end to end

    def __post_init__(self) -> None:
        # Arrow pays for each column of each piece, so wide tables need long pieces.
        self.piece_bytes = min(max(2**20, len(self.names) * 2**15), 2**25)

    def is_blank(self, data: bytes) -> bool:
        return not self.names or not re.search(rb'[^\s"%b]' % re.escape(self.delimiter.encode()), data)

    def looks_whole(self, text: str) -> bool:
        piece = Piece(Origin("", ReadOptions()), text.encode(), 0, 1, regular=False, is_last=True)
        rows = self._rows(piece, [])
        last = rows[0][1][-1] if rows else ""
        return bool(rows) and (not self.ends_in_value or spelling.is_value(last) or last in spelling.MISSING)

    def _rows(self, piece: Piece, bad: list[BadRecord]) -> list[tuple[Record, list[str]]]:
        """The records that are neither blank nor out of shape, with their cells."""
        rows, width = [], len(self.names)
        for record in piece.records(self.delimiter, bad):
            if (text := record.text.lstrip("\ufeff").strip()) == self.header or _ROW_COUNT.fullmatch(text):
                continue
            try:
                cells = split_cells(record.text, self.delimiter) if record.closed else None
            except csv.Error:
                cells = None
            if cells is None:
                bad.append(bad_record(record, *_STRAY_QUOTE))
            elif any(cells[width:]) or (len(cells) < width and any(cells)):
                reason = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, and the table {width}"
                fix = "Correct the row, or pass --delimiter or --skip if the table was misread"
                bad.append(bad_record(record, reason, fix))
            elif any(cells):
                rows.append((record, cells[:width]))
        if piece.is_last and rows and self._is_totals(rows[-1][0].text):
            bad.append(bad_record(rows.pop()[0], "this looks like a row of totals", "Delete it"))
        return rows

    def _is_totals(self, last_line: str) -> bool:
        return self.may_have_totals and bool(TOTALS.match(last_line))

    def _rewritten(self, piece: Piece, bad: list[BadRecord]) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(cells + [""] * self.padding for _, cells in self._rows(piece, bad))
        return text.getvalue().encode()

    def _as_it_is(self, piece: Piece, all_text: bool) -> bytes | None:
        """The text of a piece, unless it needs rewriting."""
        data, is_valid = piece.load()
        if not (is_valid and piece.regular):
            return None
        if all_text and self.header and self.header.encode() in data:  # among numbers, Arrow objects to it
            return None
        if piece.is_last:
            end = data[-64 * len(self.names) :].rstrip(b' \r\n"' + self.delimiter.encode())
            if self._is_totals(end.rpartition(b"\n")[2].decode(errors="replace")):
                return None
        if self.delimiter == " " and (data.startswith(b" ") or any(run in data for run in _UNEVEN_SPACES)):
            return None if b'"' in data else b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        return data

    def _has_blank_row(self, data: bytes, table: pa.Table, numeric: int) -> bool:
        if not all(table.column(place).null_count for place in range(numeric)):
            return False
        row = rb'[ \t"\xc2\xa0%b]++(?![^\r\n])' % re.escape(self.delimiter.encode())
        return bool(re.match(row, data) or re.search(b"\n" + row, data) or re.search(b"\r" + row, data))

    def _has_leading_zero(self, data: bytes) -> bool:
        """Whether any cell may start with a zero and another digit."""
        text = np.frombuffer(data, np.uint8)
        for start in range(0, len(text), _CACHED_BYTES):
            part = text[start : start + _CACHED_BYTES + 2]
            starts = part[:-2] <= ord('"')  # also line ends and spaces
            starts |= part[:-2] == ord(self.delimiter)
            starts &= part[1:-1] == ord("0")
            starts &= part[2:] - ord("0") < 10
            if starts.any():
                return True
        return data.startswith(b"0") and data[1:2].isdigit()

    def _tables(
        self,
        pieces: Sequence[Piece],
        numeric: Sequence[str],
        textual: Sequence[str],
        conventions: Conventions,
        bad: list[BadRecord],
    ) -> Iterator[tuple[bytes, pa.Table]]:
        """Each piece and its table, number columns first. Raises ArrowInvalid for a word among numbers."""
        spare = [f"\0{number}" for number in range(self.padding)]
        types = dict.fromkeys(numeric, pa.float64()) | dict.fromkeys(textual, pa.string())
        types |= dict.fromkeys(spare, pa.null())
        read = pyarrow.csv.ReadOptions(column_names=self.names + spare, use_threads=False)
        parse = pyarrow.csv.ParseOptions(delimiter=self.delimiter)
        convert = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[*spelling.MISSING, *conventions.options.missing],
            decimal_point=conventions.decimal or ".",
            check_utf8=False,
        )

        def arrow_read(data: bytes) -> pa.Table:
            read.block_size, parse.newlines_in_values = len(data) + 2, b'"' in data
            # Arrow refuses an empty file, but not an empty line.
            return pyarrow.csv.read_csv(pa.BufferReader(data or b"\n"), read, parse, convert)

        for piece in pieces:
            table = None
            if (data := self._as_it_is(piece, all_text=not numeric)) is not None:
                try:
                    table = arrow_read(data)
                except pa.ArrowInvalid as error:
                    if "conversion error to double" in str(error):
                        raise
            if data is None or table is None or self._has_blank_row(data, table, len(numeric)):
                data = self._rewritten(piece, bad)
                table = arrow_read(data)
            yield data, table

    def _read(
        self, pieces: Sequence[Piece], numeric: list[str], textual: list[str], conventions: Conventions
    ) -> tuple[Cells, list[str]]:
        """The cells, and the number columns whose spelling has to be looked at after all."""
        values = np.empty((len(numeric), sum(piece.count for piece in pieces)))
        texts: list[pa.Table] = []
        bad: list[BadRecord] = []
        firsts = [0]
        has_zero = has_point = False
        is_fractional = np.zeros(len(numeric), bool)  # such a column cannot be one of codes
        for data, table in self._tables(pieces, numeric, textual, conventions, bad):
            firsts.append(firsts[-1] + len(table))
            texts.append(table.select(textual))
            if numeric and len(table):
                part = values[:, firsts[-2] : firsts[-1]]
                batch = table.select(range(len(numeric))).combine_chunks().to_batches()[0]
                part[:] = np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T
                is_fractional |= has_fractions(part[:, :32])
                has_zero = has_zero or (not is_fractional.all() and self._has_leading_zero(data))
                has_point = has_point or b"." in data
        values = values[:, : firsts[-1]]
        is_doubtful = ~(magnitude(values) < EXACT_INTEGERS)  # also a column with no value at all
        is_mark_open = has_point and conventions.decimal is None  # 1.234 may yet be a thousand
        if has_zero or is_mark_open:
            is_fractional = has_fractions(values)
            is_doubtful |= np.where(is_fractional, is_mark_open, has_zero)
        numbers = from_matrix(numeric, values, ~is_doubtful)
        numbers = {name: conventions.without_missing_numbers(array) for name, array in numbers.items()}
        columns = dict(zip(textual, map(whole, pa.concat_tables(texts).columns), strict=True))

        @functools.lru_cache(maxsize=1)
        def records_of(number: int) -> list[Record]:
            return [record for record, _ in self._rows(pieces[number], [])]

        def place(row: int) -> tuple[int, str]:
            number = bisect_right(firsts, row) - 1
            return records_of(number)[row - firsts[number]][:2]

        bad.sort(key=lambda record: record.reject.line)
        cells = Cells(firsts[-1], columns | numbers, place, set(), set(numbers), bad)
        return cells, [name for name in numeric if name not in numbers]

    def parse(self, pieces: Sequence[Piece], wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        is_numeric = {
            name: want in ("number", "infer") and name not in self.worded for name, want in wants.items()
        }
        numeric = [name for name in wants if is_numeric[name]]
        textual = [name for name in wants if not is_numeric[name]] if wants else self.names[:1]
        try:
            cells, doubtful = self._read(pieces, numeric, textual, conventions)
        except pa.ArrowInvalid:
            cells, doubtful = self._read(pieces, [], list(wants), conventions)
        if doubtful:
            cells.columns |= self._read(pieces, [], doubtful, conventions)[0].columns
        cells.spelled = wants.keys() - cells.ready
        return cells
