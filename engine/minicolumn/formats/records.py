"""Where the records of a text end, and what cells one of them has."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.limits import MOST_LINE_BYTES

_LF, _CR, _QUOTE = b'\n\r"'
_SPACES = re.compile("[ \t\v\f]+")  # as bytes.split has them; a no-break space may group digits

# The csv module has one limit for the whole process. It is only ever raised here.
csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))


class Ends(NamedTuple):
    offsets: NDArray[np.intp]  # just after each complete record
    lines: NDArray[np.intp]  # how many lines end at or before each offset
    regular: bool  # every quote stands where RFC 4180 allows one


def find_ends(data: bytes, delimiter: str | None) -> Ends:
    """The line ends of `data` that are not inside quotes. Without a delimiter, quotes mean nothing."""
    text = np.frombuffer(data, np.uint8)
    is_end = text == _LF
    if b"\r" in data:
        # A carriage return at the very end may yet be followed by a line feed.
        is_end[:-1] |= (text[:-1] == _CR) & ~is_end[1:]
    breaks = np.flatnonzero(is_end)
    if delimiter is None or b'"' not in data or not len(breaks):
        return Ends(breaks + 1, np.arange(1, len(breaks) + 1), True)
    quotes = np.flatnonzero(text[: breaks[-1]] == _QUOTE)
    borders = np.zeros(256, bool)
    borders[[_LF, _CR, _QUOTE, ord(delimiter)]] = True
    opening, closing = quotes[::2], quotes[1::2]
    regular = bool(borders[text[opening[opening > 0] - 1]].all() and borders[text[closing + 1]].all())
    if not regular:
        # A quote opens a cell only at its start: the one in `5" disk` is text.
        start = re.escape(delimiter.encode())
        padding = b"" if delimiter == " " else b" *+"
        quoted = re.finditer(rb'(?<![^\n\r%b])%b"(?:[^"]++|"")*+"?' % (start, padding), data)
        quotes = np.array([edge for cell in quoted for edge in cell.span()], np.intp)
    outside = np.flatnonzero(quotes.searchsorted(breaks, "right") % 2 == 0)
    return Ends(breaks[outside] + 1, outside + 1, regular)


class Record(NamedTuple):
    line: int  # on which it starts, counted from 1
    text: str  # without its line end; bytes that are not UTF-8 are surrogates
    closed: bool  # False where a quote opens and never closes


def split_records(data: bytes, delimiter: str | None, lines_before: int = 0) -> Iterator[Record]:
    """Every record of UTF-8 `data`, blank ones too."""
    data = data if data.endswith(b"\n") else data + b"\n"
    ends = find_ends(data, delimiter)
    start, line = 0, lines_before + 1
    for end, lines in zip([*ends.offsets.tolist(), None], [*ends.lines.tolist(), 0], strict=True):
        if start < len(data):
            yield Record(
                line, data[start:end].decode(errors="surrogateescape").rstrip("\r\n"), end is not None
            )
        start, line = end or 0, lines_before + lines + 1


def split_cells(text: str, delimiter: str) -> list[str]:
    """The cells of one record, trimmed. Raises csv.Error where a stray quote has swallowed a line end."""
    if '"' not in text:
        cells = _SPACES.split(text.strip(" \t\v\f")) if delimiter == " " else text.split(delimiter)
        return [cell.strip() for cell in cells]
    if delimiter == " ":
        text = text.strip().replace("\t", " ")
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict="\n" in text))
    return [cell.strip() for cell in cells]
