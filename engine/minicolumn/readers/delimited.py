"""CSV, TSV and space-separated text.

Arrow parses each piece straight to the wanted types. A column is read again as text only where that
could have let something through, and the csv module takes over only for a piece that is out of shape.
"""

import csv
import functools
import io
import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minicolumn.read_options import ReadOptions
from minicolumn.readers import layout, spelling
from minicolumn.readers.arrays import EXACT_INTEGERS, whole
from minicolumn.readers.base import Want
from minicolumn.readers.cells import BadRecord, Cells, CellSource, Origin
from minicolumn.readers.columns import Conventions, has_fractions, magnitude, present_numbers
from minicolumn.readers.cutting import Parser, Piece, TextSource, bad_record, head_records
from minicolumn.readers.names import check_width, is_place, numbered, unique_names
from minicolumn.readers.records import Record, split_cells, split_records
from minicolumn.readers.streams import Stream

_STRAY_QUOTE = "a quote opens here and does not close at the end of a cell", "Close the quote, or remove it"


@dataclass
class DelimitedParser(Parser):
    delimiter: str = field()
    names: list[str]  # of every cell in a record
    padding: int  # empty cells after those, left by a delimiter at the end of each line
    worded: frozenset[str]  # columns whose first cells are not plain numbers
    ends_in_value: bool  # the last column holds numbers or dates

    def __post_init__(self) -> None:
        # Arrow pays for each column of each piece, so wide tables need long pieces.
        self.piece_bytes = min(max(2**20, len(self.names) * 2**11), 2**25)

    def is_blank(self, data: bytes) -> bool:
        return not re.search(rb'[^\s"%b]' % re.escape(self.delimiter.encode()), data)

    def looks_whole(self, text: str) -> bool:
        piece = Piece(Origin("", ReadOptions()), text.encode(), 0, regular=False)
        rows = self._rows(piece, [])
        last = rows[0][1][-1] if rows else ""
        return bool(rows) and (not self.ends_in_value or spelling.is_value(last) or last in spelling.MISSING)

    def _rows(self, piece: Piece, bad: list[BadRecord]) -> list[tuple[Record, list[str]]]:
        """The records that are neither blank nor out of shape, with their cells."""
        rows, width = [], len(self.names)
        for record in piece.records(self.delimiter, bad):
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
        return rows

    def _rewritten(self, piece: Piece, bad: list[BadRecord]) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(cells + [""] * self.padding for _, cells in self._rows(piece, bad))
        return text.getvalue().encode()

    def _as_it_is(self, piece: Piece) -> bytes | None:
        """The text of a piece, unless it needs rewriting."""
        data, is_valid = piece.load()
        if not (is_valid and piece.regular):
            return None
        if self.delimiter == " " and (
            data.startswith(b" ")
            or any(run in data for run in (b"  ", b"\t", b" \n", b" \r", b"\n ", b"\r "))
        ):
            return None if b'"' in data else b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        return data

    def _has_blank_row(self, data: bytes, table: pa.Table, numeric: Collection[str]) -> bool:
        if not all(table[name].null_count for name in numeric):
            return False
        row = rb'[ \t"\xc2\xa0%b]++(?![^\r\n])' % re.escape(self.delimiter.encode())
        return bool(re.match(row, data) or re.search(b"\n" + row, data) or re.search(b"\r" + row, data))

    def _has_leading_zero(self, data: bytes) -> bool:
        text = np.frombuffer(data, np.uint8)
        is_digit = text - 48 < 10
        starts = (text[:-1] == 48) & is_digit[1:]
        starts[1:] &= ~is_digit[:-2] & ((text[:-2] != 46) | (self.delimiter == "."))
        return bool(starts.any())

    def _read(
        self,
        pieces: Sequence[Piece],
        names: Sequence[str],
        numeric: Collection[str],
        conventions: Conventions,
    ) -> tuple[pa.Table, list[int], list[BadRecord], bool]:
        """The table, each piece's number of rows, the bad records, and whether any cell may be a code."""
        spare = [f"\0{number}" for number in range(self.padding)]
        types = {name: pa.float64() if name in numeric else pa.string() for name in names}
        types |= dict.fromkeys(spare, pa.null())
        read = pyarrow.csv.ReadOptions(column_names=self.names + spare, use_threads=False)
        parse = pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True)
        convert = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[*spelling.MISSING, *conventions.options.missing],
            decimal_point=conventions.decimal or ".",
            check_utf8=False,
        )

        def arrow_read(data: bytes) -> pa.Table:
            read.block_size = len(data) + 2
            # Arrow refuses an empty file, but not an empty line.
            return pyarrow.csv.read_csv(pa.BufferReader(data or b"\n"), read, parse, convert)

        tables: list[pa.Table] = []
        bad: list[BadRecord] = []
        may_have_codes = False
        # Only a column of whole numbers can be one of codes.
        integral = list(numeric)
        for piece in pieces:
            table = None
            if (data := self._as_it_is(piece)) is not None:
                try:
                    table = arrow_read(data)
                except pa.ArrowInvalid as error:
                    if "conversion error to double" in str(error):
                        raise
            if data is None or table is None or self._has_blank_row(data, table, numeric):
                data = self._rewritten(piece, bad)
                table = arrow_read(data)
            while integral and has_fractions(present_numbers(whole(table[integral[-1]]))):
                integral.pop()
            may_have_codes = may_have_codes or (bool(integral) and self._has_leading_zero(data))
            tables.append(table)
        bad.sort(key=lambda record: record.reject.line)
        return pa.concat_tables(tables).combine_chunks(), list(map(len, tables)), bad, may_have_codes

    def parse(self, pieces: Sequence[Piece], wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        names = list(wants) or self.names[:1]
        numeric = dict.fromkeys(
            name for name, want in wants.items() if want in ("number", "infer") and name not in self.worded
        )
        try:
            table, counts, bad, may_have_codes = self._read(pieces, names, numeric, conventions)
        except pa.ArrowInvalid:
            numeric = {}
            table, counts, bad, may_have_codes = self._read(pieces, names, numeric, conventions)
        columns = {name: whole(column) for name, column in zip(names, table.columns, strict=False)}
        ready = set()
        for name in numeric:
            values = present_numbers(columns[name])
            largest = magnitude(values)
            if np.isnan(largest) and wants[name] == "infer":
                columns[name] = pa.nulls(len(table))
            elif largest >= EXACT_INTEGERS or (may_have_codes and not has_fractions(values)):
                continue
            else:
                columns[name] = conventions.without_missing_numbers(columns[name])
                if conventions.decimal is None and has_fractions(values):
                    continue  # 1.234 may be a thousand, and only its spelling can tell
            ready.add(name)
        if doubtful := [name for name in numeric if name not in ready]:
            texts = self._read(pieces, doubtful, (), conventions)[0]
            columns |= {name: whole(texts[name]) for name in doubtful}
        firsts = [0, *accumulate(counts)]

        @functools.lru_cache(maxsize=1)
        def records_of(number: int) -> list[Record]:
            return [record for record, _ in self._rows(pieces[number], [])]

        def place(row: int) -> tuple[int, str]:
            number = bisect_right(firsts, row) - 1
            return records_of(number)[row - firsts[number]][:2]

        return Cells(len(table), columns, place, wants.keys() - ready, ready, bad)


def _is_row_numbers(header: list[str], body: Sequence[layout.Row], expect: Collection[str]) -> bool:
    """Whether the first column is the nameless index that pandas and R write, and nobody asks for it."""
    if (
        header[0]
        or len(header) < 2
        or any(name == "column 1" or (is_place(name) and name != "last") for name in expect)
    ):
        return False
    cells = [row.cells[0] for row in body]
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def open_delimited(stream: Stream, options: ReadOptions, expect: Collection[str]) -> CellSource:
    """A table in a stream of text whose encoding is settled."""
    delimiter = options.delimiter or layout.find_delimiter(head_records(stream, options, None))
    records = head_records(stream, options, delimiter)
    rows = layout.sample_rows(records, delimiter)
    check_width(stream.name, max((len(row.cells) for row in rows[:3]), default=0))
    skip = options.skip
    if skip is None:
        rows = rows[layout.count_titles(rows, expect) :] if rows else rows
        skip = rows[0].line - 1 if rows else 0
    header = options.header
    if header is None and rows:
        header = layout.has_header(rows, expect)
    first = rows[0].cells if rows else []
    body = rows[1:] if header else rows
    is_numbered = len(body) > 1 and all(row.cells[0] == str(number) for number, row in enumerate(body, 1))
    if header and is_numbered and all(len(row.cells) == len(first) + 1 and row.cells[-1] for row in body):
        first = ["", *first]  # R's write.table gives its row numbers no name
    width = len(first)
    while (
        width > 1 and str(width) not in expect and not any(any(row.cells[width - 1 : width]) for row in rows)
    ):
        width -= 1
    names = unique_names(first[:width]) if header else numbered(width)
    decimal = options.decimal or spelling.decimal_mark(layout.sample_columns(body))
    is_plain = spelling.PLAIN_NUMBER[decimal or "."].fullmatch
    missing = spelling.MISSING.union(options.missing)
    worded = frozenset(
        name
        for row in body[:20]
        for name, cell in zip(names, row.cells, strict=False)
        if not is_plain(cell) and cell not in missing
    )
    padding = max(0, len(body[0].cells) - width) if body and not any(body[0].cells[width:]) else 0
    last_cells = [row.cells[width - 1] for row in body[:5] if len(row.cells) >= width]
    parser = DelimitedParser(delimiter, names, padding, worded, any(map(spelling.is_value, last_cells)))
    lines_above = skip
    if header and rows:
        text = next(record.text for record in records if record.line == rows[0].line)
        lines_above = rows[0].line - 1 + sum(1 for _ in split_records(text.encode(errors="replace"), None))
    options = replace(options, delimiter=delimiter, header=header, skip=skip, decimal=decimal)
    hidden = bool(header and rows and _is_row_numbers(first, body, expect))
    origin = Origin(stream.name, options, "row" if options.file_format == "xlsx" else "line")
    source = TextSource(stream, origin, parser, names[hidden:], lines_above)
    source.spelled = True
    return source
