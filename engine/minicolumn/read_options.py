"""The flags that overrule what is detected about a file."""

import codecs
from dataclasses import dataclass

from minicolumn.errors import ArgumentError

FILE_FORMATS = ("csv", "jsonl", "json", "parquet", "xlsx", "npy")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left as None is detected."""

    file_format: str | None = None  # one of FILE_FORMATS; "csv" is any delimited text
    delimiter: str | None = None  # a space stands for any run of spaces and tabs
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None  # lines above the table
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    missing: tuple[str, ...] = ()  # further spellings of a missing cell
    sheet: str | None = None  # a name, or a number counted from 1

    def __post_init__(self) -> None:
        # Options come back from JSON with a list here.
        missing = [self.missing] if isinstance(self.missing, str) else self.missing
        object.__setattr__(self, "missing", tuple(str(spelling).strip() for spelling in missing))
        for flag, value, allowed in (
            ("--input-format", self.file_format, FILE_FORMATS),
            ("--decimal", self.decimal, (".", ",")),
            ("--dates", self.dates, ("dmy", "mdy")),
        ):
            if value is not None and value not in allowed:
                raise ArgumentError(f"{flag} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
                raise ArgumentError(
                    f"--delimiter must be one ASCII character, 'tab' or 'space', not {self.delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.skip is not None and self.skip < 0:
            raise ArgumentError(f"--skip counts the lines above the table, so it cannot be {self.skip}.")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)  # also refuses codecs that are not for text
            except (LookupError, ValueError):
                raise ArgumentError(
                    f"--encoding {self.encoding!r} is unknown. Usual ones are utf-8, utf-16 and cp1252."
                ) from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
