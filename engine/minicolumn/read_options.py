"""The options that overrule what is detected about a file."""

import codecs
from dataclasses import dataclass

from minicolumn.errors import ArgumentError, ReadOption

FILE_FORMATS = ("csv", "jsonl", "json", "parquet", "xlsx", "npy", "arff", "libsvm")
NO_MARK = "none"  # as a quote or an escape
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Says how to read a file. Whatever is left as None is detected."""

    file_format: str | None = (
        None  # csv (any delimited text), jsonl, json, parquet, xlsx, npy, arff or libsvm
    )
    delimiter: str | None = None  # the mark between cells; a space stands for any run of spaces and tabs
    encoding: str | None = None  # the encoding of the text, such as "utf-8" or "cp1252"
    header: bool | None = None  # whether the first line names the columns
    skip: int | None = None  # the number of lines above the table
    decimal: str | None = None  # the decimal mark: "." or ","
    dates: str | None = None  # "dmy" if 03/04/2026 has the day first, or "mdy" if the month
    missing: tuple[str, ...] = ()  # further spellings of a missing cell
    sheet: str | None = None  # a worksheet's name, or its number counted from 1
    quote: str | None = None  # the mark around cells, or "none" where quote marks are plain text
    escape: str | None = None  # the mark before a quote or delimiter that is plain text, or "none"
    row_names: bool | None = None  # whether it is the first column that a short header leaves out

    def __post_init__(self) -> None:
        # Options come back from JSON with a list here.
        missing = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(str(cell).strip() for cell in missing))
        for name, allowed in (
            ("file_format", FILE_FORMATS),
            ("decimal", (".", ",")),
            ("dates", ("dmy", "mdy")),
        ):
            if getattr(self, name) not in (None, *allowed):
                raise self._unusable(name, f"one of {', '.join(map(repr, allowed))}")
        if self.skip is not None and self.skip < 0:
            raise self._unusable("skip", "the number of lines above the table")
        self._check_marks()
        if self.encoding is not None:
            try:
                "".encode(self.encoding)  # also refuses codecs that are not for text
            except (LookupError, ValueError):
                raise self._unusable("encoding", "an encoding such as utf-8, utf-16 or cp1252") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)

    def _check_marks(self) -> None:
        taken = "\r\n\0"
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _DELIMITER_NAMES.get(self.delimiter, self.delimiter))
            if not _is_mark(self.delimiter, taken + '"'):
                raise self._unusable("delimiter", "one ASCII character, 'tab' or 'space'")
        taken += " \t" + (self.delimiter or ",;|")
        if self.quote not in (None, NO_MARK) and not _is_mark(self.quote, taken):
            raise self._unusable("quote", "one ASCII character other than the delimiter, or 'none'")
        taken += "" if self.quote == NO_MARK else self.quote or '"'
        if self.escape not in (None, NO_MARK) and not _is_mark(self.escape, taken):
            raise self._unusable(
                "escape", "one ASCII character other than the delimiter and the quote, or 'none'"
            )

    def _unusable(self, name: str, wanted: str) -> ArgumentError:
        return ArgumentError(ReadOption(name), f" must be {wanted}, not {getattr(self, name)!r}.")


def _is_mark(mark: str, taken: str) -> bool:
    return len(mark) == 1 and mark.isascii() and mark not in taken
