"""The stored rows as their own test set: each is held out alone, or together with its group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import find_column, is_list, whole
from minicolumn.index import cells
from minicolumn.index.places import Places
from minicolumn.index.schema import require_column
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.search.searcher import Searcher


@dataclass
class Held:
    """Rows that can be searched for together."""

    places: Places
    fold: int | None  # that their groups are in, or None if each row is held out alone
    others: tuple[Condition, ...]  # what the rows outside that fold meet

    @property
    def exclude(self) -> Integers | None:
        """For each row, the stored one that its search must not find."""
        return self.places.rows if self.fold is None else None


class Holdout:
    """Takes the rows that a searcher can find. It goes a segment at a time, unless `places` is asked for."""

    def __init__(self, searcher: Searcher, group: str | None, most_folds: int) -> None:
        self.reader, self._filter = searcher.reader, searcher.filter
        self._count = sum(places.size for places in self._by_segment())
        if self._count < 2:
            raise ArgumentError(
                f"Holding rows out takes at least two that have an answer, and the index {self.reader.name!r} has "
                f"{self._count} to use. Ingest more, or widen ", Option("where"), ".",
            )  # fmt: skip
        self.protocol = "leave-one-out"
        self.group = None if group is None else self._group_column(str(group))
        self._folds: dict[int | None, tuple[Condition, ...]] = {None: ()}
        if self.group is not None:
            self._split(self.group, most_folds)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def rows(self) -> Integers:
        """The numbers of all rows, in rising order."""
        rows = np.concatenate([places.rows for places in self._by_segment()])
        rows.sort()
        return rows

    @cached_property
    def places(self) -> Places:
        """All rows, in the order of `rows`."""
        return Places.joined(list(self._by_segment())).in_row_order()

    def sample(self, count: int) -> Integers:
        """Give the places in `rows` of at most `count` rows in random order, the same ones each time."""
        return np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)

    def groups_and_folds(self, places: Places) -> tuple[Integers, Integers]:
        """Give the number of each row's group, and that of the group's fold."""
        groups = pc.index_in(self._group_texts(places), self._values).to_numpy().astype(np.int64)
        return groups, self._fold_of_group[groups]

    def members(self, fold: int | None) -> Iterator[Places]:
        """Yield the rows of a fold, a segment at a time."""
        return self._by_segment(self._folds[fold])

    def batches(self, rows: Integers | None, size: int) -> Iterator[Held]:
        """Yield the rows with these numbers, or else all, in batches of at most `size`."""
        for fold, others in self._folds.items():
            waiting: list[Places] = []
            for places in self.members(fold):
                waiting.append(places if rows is None else places.pick(np.isin(places.rows, rows)))
                while sum(each.size for each in waiting) >= size:
                    joined = Places.joined(waiting) if len(waiting) > 1 else waiting[0]
                    yield Held(joined.pick(slice(size)), fold, others)
                    waiting = [joined.pick(slice(size, None))]
            if (rest := Places.joined(waiting)).size:
                yield Held(rest, fold, others)

    def _by_segment(self, unless: tuple[Condition, ...] = ()) -> Iterator[Places]:
        for number, segment in enumerate(self.reader.segments):
            flags = filters.passing(self.reader, segment, self._filter)
            if unless:
                flags = flags & ~filters.passing(self.reader, segment, unless)
            if flags.any():
                yield self.reader.places(number, np.flatnonzero(flags))

    def _group_column(self, name: str) -> str:
        schema = self.reader.schema
        if find_column(schema.roles.ignore, name):
            raise ArgumentError(
                f"The column {name!r} was not stored. Ingest with ",
                Option("keep", name),
                " in place of ",
                Option("ignore"),
                ".",
            )
        return require_column([*schema.carried, *schema.features], name, "the index")

    def _group_texts(self, places: Places) -> pa.Array:
        column = whole(self.reader.take(places, [self.group or ""])[0])
        if is_list(column.type) or self.group == self.reader.schema.roles.label:
            raise ArgumentError(
                f"Rows cannot be grouped by {self.group!r}. Name a kept column, such as a subject."
            )
        return cells.to_text(column, self.group or "")[0]

    def _split(self, name: str, most_folds: int) -> None:
        """Deal the groups into folds, in the order of their first rows, so that the segments play no part."""
        values, first_rows, missing = [], [], 0
        for places in map(Places.in_row_order, self._by_segment()):
            codes, texts = cells.to_codes(self._group_texts(places))
            missing += int((codes < 0).sum())
            values.append(texts)
            first_rows.append(places.rows[np.unique(codes, return_index=True)[1]])
        if missing:
            raise ArgumentError(
                f"{missing:,} rows have no {name!r}, so their group is unknown. Fill those cells, or leave the rows "
                "out with ", Option("where"), ".",
            )  # fmt: skip
        self._values = pa.concat_arrays(values).take(np.argsort(np.concatenate(first_rows))).unique()
        groups = len(self._values)
        if groups < 2:
            raise ArgumentError(
                f"All rows have the same {name!r}. ", Option("group"), " needs at least two groups."
            )
        count = min(groups, most_folds)
        self._fold_of_group = np.random.default_rng(0).permutation(groups) % count
        self._folds = {
            fold: (
                filters.outside(name, tuple(self._values.filter(self._fold_of_group == fold).to_pylist())),
            )
            for fold in range(count)
        }
        scheme = "leave-one-group-out" if count == groups else f"{count} folds of groups"
        self.protocol = f"{scheme} by {name} ({groups:,} groups)"
