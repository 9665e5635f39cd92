"""Finding the pairs of stored rows that are the same or nearly so, and the groups that they form."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arguments import require_count
from minicolumn.arrays import Flags, Integers
from minicolumn.errors import LimitError, Option
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.progress import Progress, Report
from minicolumn.results import Result, counted
from minicolumn.search.measure import Scores
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.cleaning.duplicates_originals import Originals
from minicolumn.tasks.rows import NO_FEATURES

# Tells which pairs hold, from some rows' features, which of those rows asked, and what each found.
Confirm = Callable[[pa.Table, Integers, Places], Flags]

_PAIR_BYTES = 128  # while the pairs are sorted and grouped
_FEWEST_PAIRS = 2**16  # that any budget has room for


class Pairs(NamedTuple):
    """Rows by number, what each found, and how well they match."""

    asked: Integers
    found: Integers
    scores: Scores

    @classmethod
    def joined(cls, parts: list["Pairs"]) -> "Pairs":
        asked, found, scores = zip(*parts, strict=True)
        joined = {name: np.concatenate([each[name] for each in scores]) for name in scores[0]}
        return cls(np.concatenate(asked), np.concatenate(found), joined)

    def pick(self, which: Integers | Flags) -> "Pairs":
        scores: dict[str, Any] = {name: values[which] for name, values in self.scores.items()}
        return Pairs(self.asked[which], self.found[which], scores)


class Duplicates(Result):
    """Pairs of stored rows that are the same or nearly so, listed group by group.

    Rows that are linked by pairs form a group, which is named by the id of its first row. A row that is
    identical to earlier ones is paired only with the first of those.
    """

    def __init__(self, reader: Reader, pairs: Pairs, min_votes: float | None = None) -> None:
        self._min_votes = min_votes
        ends = np.minimum(pairs.asked, pairs.found), np.maximum(pairs.asked, pairs.found)
        rows, members = np.unique(np.concatenate(ends), return_inverse=True)
        earlier, later = members.reshape(2, -1)
        self._ids = findable.ids_of(reader, reader.locate(rows))
        self._firsts = _firsts(len(rows), earlier, later)
        # Two rows that have found each other are listed once, with the scores that the earlier one gave.
        order = np.lexsort([pairs.asked > pairs.found, later, earlier, self._firsts[earlier]])
        order = order[(np.diff(earlier[order], prepend=-1) != 0) | (np.diff(later[order], prepend=-1) != 0)]
        self._earlier, self._later, self._scores = earlier[order], later[order], pairs.pick(order).scores

    def __len__(self) -> int:
        return len(self._earlier)

    @property
    def min_votes(self) -> float | None:
        """The votes that a pair of different rows needed, as given or as chosen; None if there was no such limit."""
        return self._min_votes

    @property
    def group_count(self) -> int:
        """The number of groups."""
        return int(np.count_nonzero(~self._is_extra))

    @property
    def extra_ids(self) -> NDArray[Any]:
        """The ids of all rows but the first of each group. Deleting these leaves one row of each."""
        return np.asarray(self._ids.filter(self._is_extra).to_numpy(zero_copy_only=False))

    def to_arrow(self) -> pa.Table:
        """Give a record for each pair: id, other_id, how well they match, and group. `id` is the earlier row."""
        ids = {"id": self._ids.take(self._earlier), "other_id": self._ids.take(self._later)}
        return pa.table({**ids, **self._scores, "group": self._ids.take(self._firsts[self._earlier])})

    def groups(self) -> pa.Table:
        """Give a record for each row that has a duplicate: id, group, and the group's size."""
        order = np.argsort(self._firsts, kind="stable")
        firsts = self._firsts[order]
        return pa.table(
            {
                "id": self._ids.take(order),
                "group": self._ids.take(firsts),
                "size": np.bincount(firsts)[firsts],
            }
        )

    @cached_property
    def _is_extra(self) -> Flags:
        return np.asarray(self._firsts != np.arange(len(self._firsts)))

    def _title(self) -> str:
        return f"{counted(len(self), 'pair')} of duplicates in {counted(self.group_count, 'group')}"


def duplicates(searcher: Searcher, k: int, progress: Report | None) -> Duplicates:
    """Pair each stored row with its k best rows among those that the measure's cut-offs admit."""
    k, originals = require_count(k, "k"), Originals.of(searcher, list(searcher.reader.schema.features))
    near = near_pairs(originals.searcher, k, progress)
    return Duplicates(searcher.reader, Pairs.joined([copy_pairs(originals), *near]))


def copy_pairs(originals: Originals) -> Pairs:
    """Pair each copy with its original, if such a row matches itself."""
    searcher = originals.searcher
    rows, of_copy = np.unique(originals.copied, return_inverse=True)
    places, size, parts = searcher.reader.locate(rows), _batch_rows(searcher, 1), []
    # No row matches better than an identical one, so the best scores are those of a copy.
    for part in map(places.pick, findable.slices(places.size, size)):
        best = _search(searcher, searcher.reader.take(part, searcher.reader.schema.features), 1, None)
        parts.append(_pairs(searcher, part, best, np.ones((part.size, 1), bool)))
    own = Pairs.joined(parts).pick(of_copy)
    return own._replace(found=originals.copies).pick(own.found >= 0)


def near_pairs(
    searcher: Searcher, k: int, progress: Report | None, confirm: Confirm | None = None
) -> Iterator[Pairs]:
    """Yield each of the rows that a searcher can find with its k best matches."""
    reader, count, done = searcher.reader, findable.count(searcher), 0
    room = max(reader.loader.cache.budget // _PAIR_BYTES, _FEWEST_PAIRS)
    for places in findable.in_stored_order(searcher, _batch_rows(searcher, k)):
        table = reader.take(places, reader.schema.features)
        best = _search(searcher, table, k, places.rows)
        pairs = _pairs(searcher, places, best, best.found)
        if confirm and len(pairs.asked):
            pairs = pairs.pick(
                confirm(table, np.nonzero(best.found)[0], best.places().pick(best.found.ravel()))
            )
        done, room = done + places.size, room - len(pairs.asked)
        if room < 0:
            raise LimitError(
                f"The first {done:,} of {count:,} rows already have more pairs than the memory budget holds. "
                "Ask for a closer match, or give a smaller ", Option("k"), " or more ", Option("memory"), ".",
            )  # fmt: skip
        yield pairs
        if progress:
            progress(Progress("duplicates", done, done / count))


def _batch_rows(searcher: Searcher, k: int) -> int:
    return min(searcher.batch_rows(k), findable.rows_at_once(searcher.reader, 1 + k // 4))


def _search(searcher: Searcher, table: pa.Table, k: int, exclude: Integers | None) -> Neighbours:
    return searcher.nearest(searcher.measure.probes(table if table.num_columns else NO_FEATURES), k, exclude)


def _pairs(searcher: Searcher, asked: Places, best: Neighbours, chosen: Flags) -> Pairs:
    scores: dict[str, Any] = {name: values[chosen] for name, values in searcher.measure.scores(best).items()}
    return Pairs(asked.rows[np.nonzero(chosen)[0]], best.best.rows[chosen], scores)


def _firsts(count: int, ones: Integers, others: Integers) -> Integers:
    """Give each of `count` members the lowest member that a chain of these pairs leads to."""
    firsts = np.arange(count)
    while len(ones):
        np.minimum.at(firsts, np.maximum(ones, others), np.minimum(ones, others))
        while not np.array_equal(firsts, further := firsts[firsts]):
            firsts = further
        apart = firsts[ones] != firsts[others]
        ones, others = firsts[ones[apart]], firsts[others[apart]]
    return firsts
