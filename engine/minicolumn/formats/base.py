"""The records that readers hand to their callers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from minicolumn.arrays import Flags
from minicolumn.errors import InputError, Part

# How a column is to be read:
#   number    float64, float32 if the source has that, or a UTC timestamp; missing cells are null or NaN
#   text      string (perhaps dictionary-encoded); NA spellings are null
#   infer     number or text, whichever the cells are; the null type if no cell is present
#   verbatim  an id, label or kept column: NA spellings stay text, and a typed source keeps its type
#   id        verbatim, and an empty cell is a bad one
Want = Literal["number", "text", "infer", "verbatim", "id"]
NUMERIC = ("number", "infer")  # the wants that may give numbers
Wants = Mapping[str, Want]  # by the name of the column
Choices = Mapping[str, str]  # what cells have settled, such as that the day comes before the month
Omitted = Mapping[str, Flags]  # for some columns, the records that lack their key, as against having null
Advice = tuple[Part, ...]
CHUNK_BYTES = 2**27


class NotANumberError(InputError):
    """A cell of a number column is not a number."""

    def __init__(self, *parts: Part, column: str = "") -> None:
        super().__init__(*parts)
        self.column = column


@dataclass(frozen=True)
class Position:
    """How far a source has been read. It is committed with the rows before it."""

    offset: int = 0  # bytes of decompressed text, or records where the format has no lines
    line: int = 0  # lines or records before the offset, for messages
    digest: str = ""  # identifies everything before the offset


@dataclass(frozen=True)
class Reject:
    """A record that was left out."""

    line: int
    reason: str
    text: str
    advice: Advice = field(default=("Correct the row",), compare=False)  # for the error, if it stops the read


@dataclass(frozen=True)
class SkippedLine:
    """A line that has content but is no row of the table, such as a title or a comment."""

    line: int  # its number, counted from 1
    reason: str  # why it was skipped, such as "a comment"
    text: str  # the line itself


@dataclass
class Batch:
    table: pa.Table  # the wanted columns, in the order they were asked for
    rejects: list[Reject] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)  # to be handed to later reads of the source
    open_row: bool = False  # the table's last row is the chunk's open-ended record
    skipped: list[SkippedLine] = field(default_factory=list)
    omitted: Omitted = field(default_factory=dict)  # sure to be complete only if an id is wanted
