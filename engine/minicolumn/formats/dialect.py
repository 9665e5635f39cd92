"""The marks that part and quote cells: where records end, and what cells one has."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.limits import MOST_LINE_BYTES
from minicolumn.read_options import NO_MARK, ReadOptions

_LF, _CR = b"\n\r"
_SPACES = re.compile("[ \t\v\f]+")  # as bytes.split has them; a no-break space may group digits
_NO_QUOTES = np.empty(0, np.intp)

# The csv module has one limit for the whole process. It is only ever raised here.
csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))


class Ends(NamedTuple):
    offsets: NDArray[np.intp]  # just after each complete record
    lines: NDArray[np.intp]  # how many lines end at or before each offset
    quotes: NDArray[np.intp] | None  # where they stand, if each stands where RFC 4180 allows one


class Record(NamedTuple):
    line: int  # on which it starts, counted from 1
    text: str  # without its line end; bytes that are not UTF-8 are surrogates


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

    def find_ends(self, data: bytes) -> Ends:
        """Find the line ends of `data` that are neither escaped nor inside quotes."""
        text = np.frombuffer(data, np.uint8)
        is_end = text == _LF
        if b"\r" in data:
            # A carriage return at the very end may yet be followed by a line feed.
            is_end[:-1] |= (text[:-1] == _CR) & ~is_end[1:]
        breaks = np.flatnonzero(is_end)
        has_escapes = bool(self.escape) and self.escape.encode() in data
        if not len(breaks) or not (has_escapes or (self.quote and self.quote.encode() in data)):
            return Ends(breaks + 1, np.arange(1, len(breaks) + 1), _NO_QUOTES)
        if has_escapes:
            data = re.sub(re.escape(self.escape.encode()) + rb"[\s\S]", b"__", data)
            text = np.frombuffer(data, np.uint8)
        edges = quotes = np.flatnonzero(text[: breaks[-1]] == ord(self.quote)) if self.quote else _NO_QUOTES
        borders = np.zeros(256, bool)
        borders[list(f"\n\r{self.quote}{self.delimiter}".encode())] = True
        opening, closing = quotes[::2], quotes[1::2]
        is_regular = borders[text[opening[opening > 0] - 1]].all() and borders[text[closing + 1]].all()
        if not is_regular:
            cells = re.finditer(self._quoted_cell.encode(), data)
            edges = np.array([edge for cell in cells for edge in cell.span()], np.intp)
        outside = np.flatnonzero((edges.searchsorted(breaks, "right") % 2 == 0) & (text[breaks] != ord("_")))
        return Ends(breaks[outside] + 1, outside + 1, quotes if is_regular else None)

    def records(self, data: bytes, lines_before: int = 0) -> Iterator[Record]:
        """Give every record of UTF-8 `data`, blank ones too."""
        ends = self.find_ends(data)
        start, line = 0, lines_before + 1
        for end, lines in zip([*ends.offsets.tolist(), len(data)], [*ends.lines.tolist(), 0], strict=True):
            if start < end:
                yield Record(
                    line,
                    data[start:end].decode(errors="surrogateescape").removesuffix("\n").removesuffix("\r"),
                )
            start, line = end, lines_before + lines + 1

    def split(self, text: str) -> list[str] | None:
        """Give the trimmed cells of one record, or None if a quote does not close at the end of a cell."""
        is_spaced = self.delimiter == " "
        if not (self.quote and self.quote in text) and not (self.escape and self.escape in text):
            cells = _SPACES.split(text.strip(" \t\v\f")) if is_spaced else text.split(self.delimiter)
            return list(map(str.strip, cells))
        if is_spaced:
            quoted = self._quoted_cell if self.quote else "(?!)"
            text = re.sub(f"({quoted})|[\t\v\f]", lambda found: found[1] or " ", text.strip())
        elif self.quote and self.quote + " " in text:
            text = re.sub(f"({self._quoted_cell}) *", r"\1", text)
        if self.escape:  # before any other character it is text, as in \N or C:\data
            marks = "\r\n" + self.delimiter + self.quote + self.escape
            pairs = re.escape(self.escape) + r"([\s\S]?)"
            text = re.sub(
                pairs, lambda pair: pair[0] if pair[1] and pair[1] in marks else self.escape + pair[0], text
            )
        try:
            return list(map(str.strip, next(csv.reader([text], self._csv, skipinitialspace=True))))
        except csv.Error:
            return None

    def join(self, cells: Iterable[str]) -> bytes:
        """Write one record as regularly as this dialect can."""
        text = io.StringIO()
        csv.writer(text, self._csv).writerow(cells)
        return text.getvalue().encode()

    @functools.cached_property
    def _csv(self) -> type[csv.Dialect]:
        class Marks(csv.excel):
            delimiter, quotechar, escapechar = self.delimiter, self.quote or None, self.escape or None
            quoting = csv.QUOTE_ALL if self.quote else csv.QUOTE_NONE
            strict = True

        return Marks

    def __reduce__(self) -> tuple[type["Dialect"], tuple[str, str, str]]:
        return Dialect, (self.delimiter, self.quote, self.escape)


LINES = Dialect()
