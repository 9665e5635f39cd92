"""What a kind of index supplies for its rows to be kept in segments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Codes, Hashes, Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Settings
from minicolumn.store.indexes import Json
from minicolumn.store.segments import Postings, Segment

SEGMENT_ROWS = 65_536  # positions must fit one roaring container
_RUN_SEGMENTS = 64

Dealer = Callable[[pa.Table], Iterator[Integers]]  # lists the rows of each group, in rising order


@dataclass
class Encoded:
    """A segment's features. Its positions hold first each distinct row, and then the rows that repeat one."""

    order: Integers  # the input row at each position
    runs: Integers | None  # distinct row d is repeated at positions runs[d] to runs[d + 1], by rising number
    postings: Postings
    blocks: dict[str, list[bytes]]
    details: Json  # for `SegmentMeta.details`
    text_bytes: int  # of the features that are texts or lists
    digest: object = None  # for `Statistics.add`
    box: Reals | None = None


Encoder = Callable[[Integers, Codes], Encoded]


def with_repeats(placed: Integers, leaders: Integers) -> tuple[Integers, Integers | None]:
    """Give `Encoded.order` and `Encoded.runs`, from each row's first equal row and those firsts by position."""
    repeats = np.flatnonzero(leaders != np.arange(len(leaders)))
    if not len(repeats):
        return placed, None
    position = np.empty(len(leaders), np.uint16)
    position[placed] = np.arange(len(placed))
    repeated = position[leaders[repeats]]
    runs = np.cumsum(np.append(len(placed), np.bincount(repeated, minlength=len(placed))))
    return np.concatenate([placed, repeats[np.argsort(repeated, kind="stable")]]), runs


class Statistics:
    """Whatever a kind derives from all live rows. It hears of each change within one transaction."""

    def add(self, digest: Any) -> None:
        """Take in a new segment, by its `Encoded.digest`."""

    def remove(self, segment: Segment, positions: Integers) -> None:
        """Take out live rows."""

    def save(self, settings: Settings, segments: Sequence[Segment], rebuild: bool) -> Settings:
        """Store what has changed, and give the settings that follow from it."""
        return settings

    def problems(self, segments: Sequence[Segment]) -> Iterator[str]:
        return iter(())


class Codec(ABC):
    """Turns rows into postings and blocks, and back. It is picklable, so that any process can build a segment."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number that each feature has in postings."""
        return {name: number for number, name in enumerate(self.schema.features)}

    @property
    def capacity(self) -> int:
        """The most rows that a new segment takes."""
        return SEGMENT_ROWS

    @property
    def orders_rows(self) -> bool:
        """Whether it puts similar rows into one segment, and so has a `dealer`."""
        return False

    @property
    def run_rows(self) -> int:
        """The most rows that are worth putting in order together."""
        return self.capacity * (_RUN_SEGMENTS if self.orders_rows else 1)

    def normalised(self, rows: pa.Table) -> pa.Table:
        """Give new rows in types that any two tables of the index can be joined in."""
        return rows

    def parts(self, rows: pa.Table, most_rows: int) -> Iterator[Integers]:
        """Share out a table's rows among segments. Each part lists its rows in rising order."""
        return (
            np.arange(first, min(first + most_rows, len(rows))) for first in range(0, len(rows), most_rows)
        )

    def dealer(self, sample: pa.Table, groups: int) -> Dealer | None:
        """Give a function that deals any rows into the same groups of similar ones, which a sample chooses."""
        return None

    def fill(self, segment: Segment) -> int:
        """Tell how much of the capacity a segment's live rows take."""
        return len(segment.live)

    @abstractmethod
    def hashes(self, rows: pa.Table) -> Hashes:
        """Give a hash of each row's features."""

    @abstractmethod
    def encoder(self, table: pa.Table) -> Encoder:
        """Give a function that indexes the features of some of a table's rows, and that threads may share.

        It takes those rows' label codes too, since a row repeats another only if these are equal.
        """

    @abstractmethod
    def decode(
        self, loader: Loader, segment: Segment, distinct: Integers, names: Sequence[str]
    ) -> list[pa.Array]:
        """Give the named features of the distinct rows at some positions."""

    @abstractmethod
    def problems(self, loader: Loader, segment: Segment) -> Iterator[str]:
        """Tell where the postings, and all else that is derived from the values, disagree with them."""

    def statistics(self, loader: Loader, index_id: int, settings: Settings) -> Statistics:
        return Statistics()
