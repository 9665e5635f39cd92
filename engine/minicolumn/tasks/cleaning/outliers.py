"""Finding the rows that lie farthest from the stored rows that most resemble them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arguments import require_count
from minicolumn.arrays import Integers, Reals
from minicolumn.errors import ArgumentError
from minicolumn.formats import whole
from minicolumn.index.places import Places
from minicolumn.progress import Progress, Report
from minicolumn.results import Result, counted
from minicolumn.search.hits import listed_names
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks import findable
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.cleaning.outliers_blame import blame
from minicolumn.tasks.cleaning.outliers_bounds import may_reach, score_bounds
from minicolumn.tasks.cleaning.ruler import Ruler
from minicolumn.tasks.options import Top

_SAMPLE = 1000  # stored rows that a score is compared with
_FIRST_ROUND, _LARGEST_ROUND = 512, 2**16
_WORTH_A_PASS = 0.005  # the share of the rows whose searches take longer than reading all rows does


class Outliers(Result):
    """Rows with their scores, and the features that are most to blame for each.

    A score is the mean distance to the row's k best stored rows. `percentile` is the share of a sample of
    stored rows that score lower.
    """

    def __init__(self, table: pa.Table) -> None:
        self._table = table  # in which each row has a list of `phrases`

    @classmethod
    def joined(cls, parts: Iterable["Outliers"]) -> "Outliers":
        return cls(pa.concat_tables(part._table for part in parts))

    def __len__(self) -> int:
        return len(self._table)

    @property
    def ids(self) -> NDArray[Any]:
        """The rows' ids. Without an id column, these are row numbers, or the places of given rows from 0."""
        return np.asarray(self._table["id"].to_numpy())

    @property
    def scores(self) -> Reals:
        """The higher, the odder. A score is infinite if the matching options leave the row too few matches."""
        return np.asarray(self._table["score"].to_numpy())

    @property
    def features(self) -> list[list[str]]:
        """For each row, up to three features that add most to its distances, the worst first."""
        return list(self._table["features"].to_pylist())

    def to_arrow(self) -> pa.Table:
        """Give a record for each row: id, score, percentile, features, and the reason in words."""
        return self._table.drop_columns("phrases").append_column(
            "reason", pc.binary_join(self._table["phrases"], "; ")
        )

    def reasons(self) -> pa.Table:
        """Give a record for each feature that is to blame: id, score, percentile, and that feature's reason.

        A row with no feature to blame has one record, with no reason.
        """
        phrases = whole(self._table["phrases"])
        phrases = pc.if_else(pc.equal(phrases.value_lengths(), 0), pa.scalar([None], phrases.type), phrases)
        rows = self._table.select(["id", "score", "percentile"]).take(pc.list_parent_indices(phrases))
        return rows.append_column("reason", phrases.flatten())

    def _shown(self) -> pa.Table:
        return self.reasons()

    def _title(self) -> str:
        return f"The outlier scores of {counted(len(self), 'row')}"


class _Rows(NamedTuple):
    table: pa.Table  # their features
    ids: pa.Array
    own_rows: Integers | None  # their numbers, if they are stored


def outliers(searcher: Searcher, questions: Questions, ruler: Ruler, k: int, top: Top) -> Outliers:
    """Give the `top` rows with the highest scores, the highest first, or all rows in their own order."""
    if isinstance(top, str) and top == "all":
        return Outliers.joined(outliers_batches(searcher, questions, ruler, k))
    top, judge = require_count(top, "top"), _Judge(searcher, ruler, k, questions.rows is None)
    if questions.rows is None:
        places = _oddest_stored(judge, top, questions.progress)
        batches = (judge.stored(places.pick(part)) for part in findable.slices(places.size, judge.batch_rows))
    else:
        table, ids = _oddest_given(judge, questions, top)
        batches = (
            _Rows(table[part], ids[part], None) for part in findable.slices(len(ids), judge.batch_rows)
        )
    return Outliers(pa.concat_tables(map(judge.records, batches)))


def outliers_batches(searcher: Searcher, questions: Questions, ruler: Ruler, k: int) -> Iterator[Outliers]:
    """Yield all rows with their scores, in their own order, a batch at a time."""
    judge, done = _Judge(searcher, ruler, k, questions.rows is None), 0
    if questions.rows is not None:
        yield from (Outliers(judge.records(rows)) for rows in judge.given(questions))
        return
    for places, share in findable.in_row_order(searcher, judge.batch_rows):
        yield Outliers(judge.records(judge.stored(places)))
        done += places.size
        if questions.progress:
            questions.progress(Progress("outliers", done, share))


class _Judge:
    """Scores the rows of one call."""

    def __init__(self, searcher: Searcher, ruler: Ruler, k: int, of_stored: bool) -> None:
        self.searcher, self.reader, self.ruler = searcher, searcher.reader, ruler
        self._count = findable.count(searcher)
        if self._count < 2:
            raise ArgumentError(
                f"Telling odd rows from usual ones takes at least two stored rows, and the index "
                f"{self.reader.name!r} has {self._count} to use."
            )
        self.k = min(require_count(k, "k"), self._count - of_stored)
        self.batch_rows = findable.batch_rows(searcher, self.k)

    def stored(self, places: Places) -> _Rows:
        table = self.reader.take(places, self.reader.schema.features)
        return _Rows(table, findable.ids_of(self.reader, places), places.rows)

    def given(self, questions: Questions) -> Iterator[_Rows]:
        for batch in questions.batches(self.reader, self.batch_rows):
            yield _Rows(batch.table, whole(listed_names(batch.names, len(batch.table))), None)

    def scores(self, table: pa.Table) -> Reals:
        return self._mean_distances(self._neighbours(table, None))

    def stored_scores(self, places: Places) -> Reals:
        parts = findable.with_best_others(self.searcher, places, min(self.k, self._count - 1))
        return np.concatenate([self._mean_distances(neighbours) for _, neighbours in parts])

    def records(self, rows: _Rows) -> pa.Table:
        neighbours = self._neighbours(rows.table, rows.own_rows)
        scores = self._mean_distances(neighbours)
        features, phrases = blame(self.reader, self.ruler, rows.table, neighbours)
        percentiles = (100 * np.searchsorted(self._usual, scores) / len(self._usual)).round(1)
        return pa.table(
            {
                "id": rows.ids,
                "score": scores,
                "percentile": percentiles,
                "features": features,
                "phrases": phrases,
            }
        )

    @property
    def _usual(self) -> Reals:
        """The scores of a sample of the stored rows, in rising order."""
        searcher = self.searcher
        key = "outlier scores", searcher.measure, searcher.filter, self.k
        return self.reader.memo(key, lambda: np.sort(self.stored_scores(findable.sample(searcher, _SAMPLE))))

    def _neighbours(self, table: pa.Table, own_rows: Integers | None) -> Neighbours:
        return self.searcher.nearest(self.searcher.measure.probes(table), self.k, own_rows)

    def _mean_distances(self, neighbours: Neighbours) -> Reals:
        return np.asarray(self.searcher.measure.scores(neighbours)["distance"].mean(axis=1))


def _oddest_given(judge: _Judge, questions: Questions, top: int) -> tuple[pa.Table, pa.Array]:
    """Give the features and ids of the given rows that score highest. Of equal scores, the earlier row's wins."""
    tables, ids, scores = [], [], np.empty(0)
    for rows in judge.given(questions):
        tables.append(judge.reader.codec.normalised(rows.table.select(judge.reader.schema.features)))
        ids.append(rows.ids)
        scores = np.append(scores, judge.scores(rows.table))
        kept = np.argsort(-scores, kind="stable")[:top]
        tables = [pa.concat_tables(tables, promote_options="permissive").take(kept)]
        ids, scores = [pa.concat_arrays(ids).take(kept)], scores[kept]
    return tables[0], ids[0]


def _oddest_stored(judge: _Judge, top: int, progress: Report | None) -> Places:
    """Find the stored rows that score highest. Those whose bounds are too low need no search."""
    places, bounds = score_bounds(judge.searcher, judge.ruler, judge.k)
    order = np.argsort(-bounds, kind="stable")
    best, scores, done, size = np.empty(0, np.int64), np.empty(0), 0, max(_FIRST_ROUND, top)
    while done < (end := len(order) if len(best) < top else np.count_nonzero(bounds >= scores[-1])):
        tried = np.sort(order[done : min(done + size, end)])
        done += len(tried)
        if len(best) == top and len(tried) > max(len(order) * _WORTH_A_PASS, _FIRST_ROUND):
            tried = may_reach(judge.searcher, judge.ruler, judge.k, tried, scores[-1])
        best, scores = np.append(best, tried), np.append(scores, judge.stored_scores(places.pick(tried)))
        kept = np.lexsort([places.rows[best], -scores])[:top]
        best, scores = best[kept], scores[kept]
        size = max(min(2 * size, _LARGEST_ROUND), top)
        if progress:
            progress(Progress("outliers", done, done / end))
    return places.pick(best)
