"""What every reader offers: a source is cut into chunks, and a chunk is parsed into a typed batch.

Cutting is sequential and cheap. Parsing is a pure function of a picklable chunk, so threads or
cluster workers can do it in any order while commits keep the order of the input.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from minicolumn.errors import InputError
from minicolumn.formats import embeddings
from minicolumn.formats.base import CHUNK_BYTES, Position, SkippedLine
from minicolumn.formats.cells import Chunk, Origin
from minicolumn.formats.conventions import shown
from minicolumn.formats.names import check_width, find_column, folded, match_columns


class Source(ABC):
    """A file, standard input or an in-memory table."""

    metadata: Mapping[bytes, bytes] = {}  # of a Parquet file
    skipped: Sequence[SkippedLine] = ()  # the lines above the first row, other than the header
    untyped = False  # every cell is text that may stand for a number or a date, as in a CSV file
    list_columns: Sequence[str] = ()

    def __init__(self, origin: Origin, columns: Sequence[str], rows: int | None, *, named: bool) -> None:
        check_width(origin.name, len(columns))
        self.origin, self.name, self.path = origin, origin.name, origin.path
        self.options = origin.options  # with what was detected; passed back, they read the source alike
        self.columns = columns  # "1", "2", ... where the source has no names
        self.named = named  # False where columns are known by position alone
        self.rows = rows  # where known without reading

    @property
    def items(self) -> str | None:
        """The list column of a source from `open_lists`."""
        return self.origin.items

    @abstractmethod
    def chunks(
        self, rows: int, start: Position | None = None, most_bytes: int = CHUNK_BYTES
    ) -> Iterator[Chunk]:
        """Cut the records after `start` into chunks of `rows` records.

        The last has fewer, and so has one with blank lines, or whose cells reach about `most_bytes`.
        """

    @abstractmethod
    def continues(self, position: Position) -> bool:
        """Tell whether this source begins with exactly what was read up to `position`."""

    def first_cells(self, name: str) -> pa.Array:
        """Give some of the first cells of one of the `list_columns`."""
        raise NotImplementedError

    def spread_lists(self, expect: Collection[str]) -> None:
        """Turn each column of number lists of one length into that many columns, unless the caller names it."""
        if not self.list_columns:
            return
        places = [int(name) for name in expect if name.isdecimal() and name not in self.list_columns]
        if len(places) > len(self.columns):  # these are the columns of an index without names
            places = []
        ends = [find_column(self.columns, name) for name in expect if folded(name) in ("first", "last")]
        named = {*match_columns(self.columns, expect).values(), *ends}
        columns: list[str] = []
        lengths, taken = {}, set(self.columns)
        for place, name in enumerate(self.columns, 1):
            is_free = name in self.list_columns and name not in named and place not in places
            length = embeddings.common_length(self.first_cells(name)) if is_free else 0
            if not length and is_free and f"{name}.0" not in taken:  # the first rows may have no list
                length = sum(each.rpartition(".")[0] == name for each in expect)
            check_width(self.name, len(columns) + length)
            elements = embeddings.element_names(name, length)
            if elements and taken.isdisjoint(elements):
                if length > 1 and any(place < later <= len(self.columns) for later in places):
                    raise InputError(
                        f"Column {shown(name)} of {self.name} holds lists and becomes {length:,} columns, so the "
                        "number of a column after it is ambiguous. Give that column by its name."
                    )
                lengths[name] = length
            columns += elements if name in lengths else [name]
        self.columns, self.origin = columns, replace(self.origin, lengths=lengths)
