"""The stored rows as their own test set: each is held out alone, with its group, or with all of the latest rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arguments import refuse_given
from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import is_list, whole
from minicolumn.index import cells
from minicolumn.index.places import Places
from minicolumn.search import filters
from minicolumn.search.filters import Condition
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.options import Holding
from minicolumn.tasks.voting.amounts import Amounts, stored_column

_LATEST = 0.25  # the share of the rows that a split in time tests


@dataclass
class Held:
    """Rows that can be searched for together."""

    places: Places
    fold: int | None  # that their groups are in, or None if each row is held out alone
    others: tuple[Condition, ...]  # what the rows outside that fold meet

    @property
    def own(self) -> Places | None:
        """The rows, if each has to be left out of its own search."""
        return self.places if self.fold is None else None

    @property
    def exclude(self) -> Integers | None:
        """For each row, the stored one that its search must not find."""
        return self.places.rows if self.fold is None else None


class Holdout:
    """Takes the rows that a searcher can find. It goes a segment at a time, unless `places` is asked for.

    Its length is the number of rows that can be tested.
    """

    def __init__(self, searcher: Searcher, holding: Holding, most_folds: int = 100) -> None:
        """Each fold of groups is a search with its own filter, so their number is limited."""
        self.reader, self._searcher = searcher.reader, searcher
        self._count = findable.count(searcher)
        if self._count < 2:
            raise ArgumentError(
                f"Holding rows out takes at least two that have an answer, and the index {self.reader.name!r} has "
                f"{self._count} to use. Ingest more, or widen ", Option("where"), ".",
            )  # fmt: skip
        self.protocol = "leave-one-out"
        self.group = None if holding.group is None else stored_column(self.reader.schema, str(holding.group))
        self._folds: dict[int | None, tuple[Condition, ...]] = {None: ()}
        if self.group is not None:
            refuse_given("beside groups", split_by=holding.split_by)
            self._split(self.group, most_folds)
        self.earlier: tuple[Condition, ...] = ()  # what the rows before a split in time meet
        self._time = (
            None if holding.split_by is None else Amounts.of(self.reader, str(holding.split_by), dates=True)
        )
        if self._time is not None:
            self._split_in_time(self._time)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def rows(self) -> Integers:
        """The numbers of all rows, in rising order."""
        return findable.row_numbers(self._searcher)

    @cached_property
    def places(self) -> Places:
        """All rows, in the order of `rows`."""
        return Places.joined(list(self._by_segment())).in_row_order()

    def sample(self, count: int) -> Integers:
        """Give the places in `rows` of at most `count` testable rows in random order, the same ones each time."""
        chosen = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        if not self.earlier:
            return chosen
        return np.searchsorted(self.rows, np.sort(Places.joined(list(self.members(0))).rows)[chosen])

    def groups(self, places: Places) -> Integers | None:
        """Give each row a number that related rows share: those of one group, or of one time."""
        if self._time is not None:
            return np.unique(self._time.at(self.reader, places), return_inverse=True)[1]
        return None if self.group is None else self._group_numbers(places)

    def folds(self, places: Places) -> Integers:
        """Give the fold of each row's group."""
        return np.asarray(self._fold_of_group[self._group_numbers(places)])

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
        reader = self.reader
        for places in findable.in_stored_order(self._searcher):
            if unless:
                flags = filters.passing(reader, reader.segments[places.segments[0]], unless)
                places = places.pick(~flags[places.positions])
            if places.size:
                yield places

    def _split_in_time(self, column: Amounts) -> None:
        """Test the latest quarter of the rows, as nearly as rows of one time can stay together."""
        times = np.concatenate([column.at(self.reader, places) for places in self._by_segment()])
        if missing := int(np.isnan(times).sum()):
            raise ArgumentError(
                f"{missing:,} rows have no {column.name!r}, so they cannot be put in order. Fill those cells, or "
                "leave the rows out with ", Option("where"), ".",
            )  # fmt: skip
        distinct, counts = np.unique(times, return_counts=True)
        if len(distinct) < 2:
            raise ArgumentError(f"All rows have the same {column.name!r}, so none is later than another.")
        first = distinct[1 + np.abs(counts.cumsum()[:-1] - (1 - _LATEST) * len(times)).argmin()]
        self.earlier = (column.below(float(first)),)
        self._folds = {0: self.earlier}
        self._count = sum(places.size for places in self.members(0))
        earlier = len(times) - self._count
        self.protocol = (
            f"the latest {self._count:,} rows by {column.name}, against the {earlier:,} earlier ones"
        )

    def _group_numbers(self, places: Places) -> Integers:
        return np.asarray(pc.index_in(self._group_texts(places), self._values), np.int64)

    def _group_texts(self, places: Places) -> pa.Array:
        column, roles = whole(self.reader.take(places, [self.group or ""])[0]), self.reader.schema.roles
        if is_list(column.type) or self.group in (roles.label, roles.target):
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
        members = (self._values.filter(self._fold_of_group == fold).to_pylist() for fold in range(count))
        self._folds = {fold: (filters.outside(name, tuple(values)),) for fold, values in enumerate(members)}
        scheme = "leave-one-group-out" if count == groups else f"{count} folds of groups"
        self.protocol = f"{scheme} by {name} ({groups:,} groups)"
