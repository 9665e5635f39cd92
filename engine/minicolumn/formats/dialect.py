"""The marks that part and quote cells: where records end, and what cells one has."""

import csv
import functools
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.formats.arrays import Mask, Places
from minicolumn.limits import MOST_LINE_BYTES
from minicolumn.read_options import NO_MARK, ReadOptions

_Bits = NDArray[np.uint64]
_LF, _CR = b"\n\r"
_SPACES = re.compile("[ \t\v\f]+")  # as bytes.split has them; a no-break space may group digits

# The csv module has one limit for the whole process. It is only ever raised here.
csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))


class Ends(NamedTuple):
    offsets: Places  # just after each complete record
    lines: Places  # how many lines end at or before each offset
    is_standard: bool  # nothing is escaped, and each quote stands where RFC 4180 allows one

    @property
    def is_simple(self) -> bool:
        """Whether each record is also one line."""
        return self.is_standard and len(self.lines) > 0 and self.lines[-1] == len(self.lines)


class Record(NamedTuple):
    line: int  # on which it starts, counted from 1
    text: str  # without its line end; bytes that are not UTF-8 are surrogates

    @classmethod
    def of(cls, data: bytes, line: int) -> "Record":
        return cls(line, data.decode(errors="surrogateescape").removesuffix("\n").removesuffix("\r"))


def _packed(marks: Mask) -> _Bits:
    """Give 64 marks to a word, so that each step of logic covers them all."""
    packed = np.packbits(marks, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")


def _at(marks: _Bits, places: Places) -> Mask:
    return np.unpackbits(marks.view(np.uint8), bitorder="little").view(bool)[places]


def _within_pairs(marks: _Bits) -> _Bits:
    """Set each bit up to which the number of marks is odd. This is a running XOR."""
    for shift in (1, 2, 4, 8, 16, 32):
        marks = marks ^ (marks << np.uint64(shift))
    marks[1:] ^= -np.bitwise_xor.accumulate(marks[:-1] >> 63)
    return marks


@dataclass(frozen=True)
class Dialect:
    """A delimiter, a quote and an escape. Each is empty where there is none."""

    delimiter: str = ""  # a space stands for any run of spaces and tabs
    quote: str = ""
    escape: str = ""

    @classmethod
    def given(cls, options: ReadOptions, delimiter: str) -> "Dialect":
        """Give the dialect that the options name. Cells are in double quotes unless they say otherwise."""
        quote, escape = (mark.replace(NO_MARK, "") for mark in (options.quote or '"', options.escape or ""))
        return cls(delimiter, quote, escape)

    @functools.cached_property
    def _quoted_cell(self) -> str:
        """A pattern. A quote opens a cell only at its start: the one in `5" disk` is text."""
        quote, escape, start = map(re.escape, (self.quote, self.escape, self.delimiter))
        opening = rf"(?<![^\n\r \t]){quote}" if self.delimiter == " " else rf"(?<![^\n\r{start}]) *+{quote}"
        escaped = rf"|{escape}[\s\S]" if escape else ""
        return f"{opening}(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+{quote}?"

    def has_marks(self, text: str) -> bool:
        """Tell whether a text has any quote or escape."""
        return bool((self.quote and self.quote in text) or (self.escape and self.escape in text))

    def find_ends(self, data: bytes) -> Ends:
        """Find the line ends of `data` that are neither escaped nor inside quotes."""
        text = np.frombuffer(data, np.uint8)
        breaks = np.flatnonzero(text == _LF)
        if b"\r" in data:
            # A carriage return at the very end may yet be followed by a line feed.
            returns = np.flatnonzero(text[:-1] == _CR)
            breaks = np.sort(np.append(breaks, returns[text[returns + 1] != _LF]), kind="stable")
        has_escapes = bool(self.escape) and self.escape.encode() in data
        if not len(breaks) or not (has_escapes or (self.quote and self.quote.encode() in data)):
            return Ends(breaks + 1, np.arange(1, len(breaks) + 1), True)
        if has_escapes:
            data = re.sub(re.escape(self.escape.encode()) + rb"[\s\S]", b"__", data)
            text = np.frombuffer(data, np.uint8)
        is_end, is_standard = text[breaks] != ord("_"), not has_escapes
        if self.quote:
            is_quoted, are_at_edges = self._quoted_breaks(data, breaks)
            is_end, is_standard = is_end & ~is_quoted, is_standard and are_at_edges
        ends = np.flatnonzero(is_end)
        return Ends(breaks[ends] + 1, ends + 1, is_standard)

    def are_quoted(self, text: NDArray[np.uint8], places: Places) -> Mask:
        """Tell which places of a text in standard quotes are inside them."""
        return _at(_within_pairs(_packed(text == ord(self.quote))), places)

    def _quoted_breaks(self, data: bytes, breaks: Places) -> tuple[Mask, bool]:
        """Tell which line ends are inside quotes, and whether all quotes stand at the edges of cells."""
        text = np.frombuffer(data, np.uint8, breaks[-1] + 1)
        quotes = _packed(text == ord(self.quote))
        quoted = _within_pairs(quotes)
        beside = (quotes << 1) | (quotes >> 1)
        beside[1:] |= quotes[:-1] >> 63
        beside[:-1] |= quotes[1:] << 63
        strays = beside & ~(quoted | quotes)
        for border in f"{self.delimiter}\n\r".encode():
            if strays.any():
                strays &= ~_packed(text == border)
        if not strays.any():
            return _at(quoted, breaks), True
        cells = re.finditer(self._quoted_cell.encode(), data)
        edges = np.array([edge for cell in cells for edge in cell.span()], np.intp)
        return edges.searchsorted(breaks, "right") % 2 == 1, False

    def records(self, data: bytes, lines_before: int = 0) -> list[Record]:
        """Give every record of UTF-8 `data`, blank ones too."""
        if not any(mark.encode() in data for mark in self.quote + self.escape):
            lines = [line.decode(errors="surrogateescape") for line in data.splitlines()]
            return list(map(Record, count(lines_before + 1), lines))
        ends = self.find_ends(data)
        starts, firsts = [0, *ends.offsets.tolist(), len(data)], [0, *ends.lines.tolist()]
        return [
            Record.of(data[start:end], lines_before + first + 1)
            for (start, end), first in zip(pairwise(starts), firsts, strict=True)
            if start < end
        ]

    def split(self, text: str) -> list[str] | None:
        """Give the trimmed cells of one record, or None if a quote does not close at the end of a cell."""
        is_spaced = self.delimiter == " "
        if not self.has_marks(text):
            cells = _SPACES.split(text.strip(" \t\v\f")) if is_spaced else text.split(self.delimiter)
            may_be_padded = " " in text or not text.isprintable()
            return list(map(str.strip, cells)) if may_be_padded else cells
        if is_spaced:
            quoted = self._quoted_cell if self.quote else "(?!)"
            text = re.sub(f"({quoted})|[\t\v\f]", lambda found: found[1] or " ", text.strip())
        elif self.quote and self.quote + " " in text:
            text = re.sub(f"({self._quoted_cell})(?: ++(?!{re.escape(self.quote)}))?", r"\1", text)
        if self.escape:  # before any other character it is text, as in \N or C:\data
            marks = "\r\n" + self.delimiter + self.quote + self.escape
            pairs = re.escape(self.escape) + r"([\s\S]?)"
            text = re.sub(
                pairs, lambda pair: pair[0] if pair[1] and pair[1] in marks else self.escape + pair[0], text
            )
        try:
            return list(map(str.strip, next(csv.reader([text], _csv_dialect(self)))))
        except csv.Error:
            return None

    def widths(self, text: str) -> list[int]:
        """Count the cells of each record of a text whose lines end in line feeds. A misquoted record has none."""
        is_plain = not self.has_marks(text)
        data = text.encode(errors="surrogateescape")
        if not is_plain and self.quote and text.count(self.quote) % 2 == 0:
            is_plain = self.find_ends(data + b"\n").is_standard
            text = "".join(text.split(self.quote)[::2])  # without what is in quotes
        if is_plain and self.delimiter != " ":
            return [line.count(self.delimiter) + 1 for line in text.split("\n")]
        return [len(self.split(record.text) or ()) for record in self.records(data)]

    def join(self, cells: Iterable[str]) -> bytes:
        """Write one record as regularly as this dialect can."""
        text = io.StringIO()
        csv.writer(text, _csv_dialect(self)).writerow(cells)
        return text.getvalue().encode()


@functools.cache
def _csv_dialect(marks: Dialect) -> Any:
    """Give the csv module's own form of a dialect, which it need not check again for each record."""
    return csv.reader(
        [],
        delimiter=marks.delimiter,
        quotechar=marks.quote or None,
        escapechar=marks.escape or None,
        quoting=csv.QUOTE_ALL if marks.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    ).dialect


LINES = Dialect()
