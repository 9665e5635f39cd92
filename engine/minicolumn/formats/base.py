"""What every reader offers: a source is cut into chunks, and a chunk is parsed into a typed batch.

Cutting is sequential and cheap. Parsing is a pure function of a picklable chunk, so threads or
cluster workers can do it in any order while commits keep the order of the input.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from minicolumn.errors import InputError, Part
from minicolumn.read_options import ReadOptions

# How a column is to be read:
#   number    float64, float32 if the source has that, or a UTC timestamp; missing cells are null or NaN
#   text      string (perhaps dictionary-encoded); NA spellings are null
#   infer     number or text, whichever the cells are; the null type if no cell is present
#   verbatim  an id, label or kept column: NA spellings stay text, and a typed source keeps its type
#   id        verbatim, and an empty cell is a bad one
Want = Literal["number", "text", "infer", "verbatim", "id"]

Choices = Mapping[str, str]  # what cells have settled, such as that the day comes before the month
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


class Chunk(ABC):
    """Some consecutive records, not yet parsed."""

    end: Position  # where the next chunk starts
    fraction: float | None  # the share of the source that is read once this chunk is, if known
    # The last record may be half written: it has no line end. `end` then lies before that record,
    # so that a later run reads it again.
    open_ended: bool = False

    @abstractmethod
    def read(self, wants: Mapping[str, Want], choices: Choices, *, reject: bool = False) -> Batch:
        """Parse the wanted columns. A bad record raises InputError, or with `reject` is set aside."""


class Source(ABC):
    """A file, standard input or an in-memory table."""

    name: str  # for messages
    path: str | None  # absolute; None where the source cannot be read twice or resumed
    columns: Sequence[str]  # "1", "2", ... where the source has no names
    named: bool  # False where columns are known by position alone
    rows: int | None  # where known without reading
    options: ReadOptions  # with what was detected filled in; passed back, they read the source alike
    items: str | None = None  # the list column of a source from `open_lists`
    metadata: Mapping[bytes, bytes] = {}  # of a Parquet file
    skipped: Sequence[SkippedLine] = ()  # the lines above the first row, other than the header

    @abstractmethod
    def chunks(
        self, rows: int, start: Position | None = None, most_bytes: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        """Cut the records after `start` into chunks of `rows` records.

        The last has fewer, and so has one with blank lines, or whose cells reach about `most_bytes`.
        """

    def continues(self, position: Position) -> bool:
        """Tell whether this source begins with exactly what was read up to `position`."""
        return False
