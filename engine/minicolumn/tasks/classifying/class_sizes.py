"""The classes of an index, and how many live rows each has."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Integers
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.store.segments import Segment
from minicolumn.tasks.classifying.labels import split_labels
from minicolumn.tasks.classifying.levels import Levels


@dataclass
class LabelCounts:
    """Label texts with the number of rows that have each. A text may be listed several times."""

    texts: pa.Array
    counts: Integers

    @classmethod
    def of(cls, column: pa.Array) -> "LabelCounts":
        codes, texts = cells.to_codes(column)
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        return cls(texts.filter(counts > 0), counts[counts > 0])

    @classmethod
    def joined(cls, parts: list["LabelCounts"]) -> "LabelCounts":
        texts = pa.concat_arrays([pa.array([], cells.TEXT), *(part.texts for part in parts)])
        return cls(texts, np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)]))

    @property
    def nbytes(self) -> int:
        return int(self.texts.nbytes + self.counts.nbytes)

    def raised(self, levels: Levels, steps: int) -> "LabelCounts":
        """Count rows under each class so many levels up. A row with several labels counts for each."""
        if not steps and not pc.any(pc.match_substring(self.texts, cells.SEPARATOR)).as_py():
            return self
        rows, labels = split_labels(levels.raised(self.texts, steps) if steps else self.texts)
        return LabelCounts(labels, self.counts[rows])

    def of_classes(self, classes: pa.Array) -> Integers:
        """Give the number of rows for each of some distinct texts."""
        places = pc.index_in(self.texts, classes).fill_null(len(classes)).to_numpy()
        return np.bincount(places, self.counts, len(classes) + 1)[:-1].astype(np.int64)


class ClassSizes:
    """Holds each segment's counts, so a commit costs only the counting of the segments that it changed."""

    def __init__(self, reader: Reader, conditions: tuple[Condition, ...]) -> None:
        self._levels, label = Levels.of(reader), reader.schema.roles.label
        digests = tuple(condition.digest for condition in conditions)
        self._parts = [
            reader.loader.cached(
                segment,
                ("labels", segment.live_digest, digests),
                partial(_counted, reader, segment, label, conditions),
            )
            for segment in reader.segments
            if label is not None
        ]
        self._by_level: dict[int, LabelCounts] = {}

    @classmethod
    def of(cls, reader: Reader, conditions: tuple[Condition, ...] = ()) -> "ClassSizes":
        """Count the rows that meet some conditions."""
        labelled = filters.present(reader.schema.roles.label or "")
        conditions = tuple(condition for condition in conditions if condition != labelled)
        key = "class sizes", *(condition.digest for condition in conditions)
        return reader.memo(key, partial(cls, reader, conditions))

    def at(self, steps: int) -> LabelCounts:
        """Give the counts of the classes so many levels above the labels."""
        if steps not in self._by_level:
            self._by_level[steps] = LabelCounts.joined(self._parts).raised(self._levels, steps)
        return self._by_level[steps]


def _counted(reader: Reader, segment: Segment, label: str, conditions: tuple[Condition, ...]) -> LabelCounts:
    parts, first = [], 0
    live = filters.passing(reader, segment, conditions)
    for page in reader.pages(segment, label):
        parts.append(LabelCounts.of(page if live.all() else page.filter(live[first : first + len(page)])))
        first += len(page)
    return LabelCounts.joined(parts)
