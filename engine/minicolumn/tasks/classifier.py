"""Classifying, explaining and evaluating, for indexes of vectors and of sets."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, LimitError, NotFoundError
from minicolumn.formats import ReadOptions
from minicolumn.formats.arrays import whole
from minicolumn.index import cells
from minicolumn.index.reader import View
from minicolumn.index.schema import listed
from minicolumn.limits import MOST_DETAILS
from minicolumn.native import top_k
from minicolumn.progress import Report
from minicolumn.search.filters import Where
from minicolumn.search.matches import Matches
from minicolumn.search.results import query_names
from minicolumn.search.search import Request, Searcher, search
from minicolumn.tasks.classes import Classes
from minicolumn.tasks.deciding import Absent, Decision, Election, VoteBy, Voters, decide, plan_election
from minicolumn.tasks.evaluating import Evaluator
from minicolumn.tasks.evaluation import Evaluation
from minicolumn.tasks.explanation import Explanation
from minicolumn.tasks.holdout import rows_at
from minicolumn.tasks.index import Index, require_count
from minicolumn.tasks.leaving_out import search_without
from minicolumn.tasks.levels import Levels, Links, read_links
from minicolumn.tasks.rows import id_list


class Classifier(Index):
    @abstractmethod
    def _compare(self, searcher: Any, queries: Any, stored: Any) -> Any:
        """For `explain`: how each row of the table `queries` compares with the same row of `stored`.

        Gives an Arrow table, sorted by its column `pair` (that row's place), with a record for each feature or
        element. Its column `voted` says whether that one counted; the others are up to the kind, and should
        have the same types when the tables have no rows.
        """

    def classify(
        self,
        rows: Any,
        *,
        voters: Voters = None,
        vote_by: VoteBy = None,
        min_votes: float | None = None,
        level: int = 1,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Any = None,
        **matching: Any,
    ) -> Classes:
        """The class of each of `rows` (in memory, or a file), by a vote of its best labelled rows.

        `voters` is their number (15, or what `tune` saved); "top" lets just the rows tied for the most votes
        vote. `vote_by` gives each the weight 1/rank ("rank") or 1/distance² ("distance").
        A query is unknown if it has no match, or if its best row has fewer than `min_votes`.
        `level` 2 answers with the parents of the labels (see `link`), and so on.
        With a Dask `client`, its workers search.
        """

        def work(view: View) -> Classes:
            request = self._on(client, plan_election(view, voters, vote_by, min_votes, where))
            batches = self._decisions(view, request, matching, rows, read, progress)
            return Classes(view.snapshot.schema, Levels.of(view.snapshot), level, batches)

        return self._answer(rows, work)

    def classify_batches(
        self,
        rows: Any,
        *,
        voters: Voters = None,
        vote_by: VoteBy = None,
        min_votes: float | None = None,
        level: int = 1,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Any = None,
        **matching: Any,
    ) -> Iterator[Classes]:
        """Like `classify`, a batch at a time, for input of any length. All batches see one committed state."""
        with self._viewing() as view:
            request = self._on(client, plan_election(view, voters, vote_by, min_votes, where))
            for batch in self._decisions(view, replace(request, once=True), matching, rows, read, progress):
                yield Classes(view.snapshot.schema, Levels.of(view.snapshot), level, [batch])

    def explain(
        self,
        rows: Any = None,
        k: int = 3,
        *,
        like: Any = None,
        voters: Voters = None,
        vote_by: VoteBy = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        **matching: Any,
    ) -> Explanation:
        """For each of `rows`: its k best rows, how each of their features compares, and the class histogram.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        if (rows is None) == (like is None):
            raise ArgumentError("Give either rows to explain, or the ids of stored rows (--like).")
        with self._viewing() as view:
            schema, own, classes = view.snapshot.schema, None, None
            searcher, request = self._search_plan(view, Request(require_count(k, "k")), where, matching)
            most = MOST_DETAILS // (
                min(k, view.snapshot.record.summary["rows"] or 1) * max(len(schema.features), 1)
            )
            if like is None:
                table, names = _joined(self._query_tables(schema, searcher, rows, most + 1, read, None), most)
            else:
                own = view.row_numbers(like := id_list(like))
                table, names = _joined([self._stored_rows(view, like)], most)
            queries = searcher.queries(table)
            if label := schema.roles.label:
                voting = plan_election(view, voters, vote_by, min_votes, where)
                absent = None if own is None else Absent(own=whole(table[label]))
                voted = _found(view, searcher, queries, voting, own, names)
                batch = decide(searcher, voting, voted, absent)
                classes = Classes(schema, Levels.of(view.snapshot), 1, [batch])
            matches = _found(view, searcher, queries, request, own, names)
            real = matches.entries[:, :, top_k.ROW] >= 0
            asked, places = table.take(np.nonzero(real)[0]), matches.entries[:, :, top_k.PLACE][real]
            details = self._compare(searcher, asked, rows_at(view, places) if len(places) else asked)
        hits = searcher.hits_type(matches, k)
        return Explanation(query_names(names, len(table)).to_pylist(), hits, classes, details)

    def evaluate(
        self,
        rows: Any = None,
        labels: Any = None,
        *,
        group: str | None = None,
        sample: int | None = None,
        voters: Voters = None,
        vote_by: VoteBy = None,
        min_votes: float | None = None,
        level: int = 1,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        **matching: Any,
    ) -> Evaluation:
        """How well `classify` does on labelled `rows`, or else on the stored rows, each without itself.

        `group` names a column, such as a subject, whose rows are left out together. `sample` tests only so many
        of the stored rows. `where` picks the stored rows that take part.
        """
        if rows is not None and (group is not None or sample is not None):
            raise ArgumentError("--group and --sample are for testing the stored rows. Leave out the file.")
        if rows is None and labels is not None:
            raise ArgumentError("Give the rows that these labels belong to.")
        with self._viewing() as view:
            snapshot = view.snapshot
            if not snapshot.segments:
                raise ArgumentError(f"The index {self.name!r} has no rows to classify by. Ingest some first.")
            request = plan_election(view, voters, vote_by, min_votes, where)
            searcher = self._searcher(view.snapshot, matching)
            evaluator = Evaluator(view, searcher, request, Levels.of(snapshot).require(level))
            if rows is None:
                return evaluator.on_stored(group, sample, progress)
            carried = [snapshot.schema.roles.label or ""]
            batches = self._query_tables(
                snapshot.schema, searcher, rows, evaluator.batch_rows, read, progress, carried
            )
            return evaluator.on_new((table for table, _ in batches), labels)

    @property
    def links(self) -> dict[Any, list[Any]]:
        """The parents of each label that has any."""
        settings, schema = self._handle.record().settings, self._schema()
        links = settings.get("links", {})
        given = {cells.text_of(parent): parent for parents in links.values() for parent in parents}
        kind = schema.types.get(schema.roles.label or "")
        return {given.get(text, cells.from_text(text, kind)): parents for text, parents in links.items()}

    def link(self, links: Any, *, read: ReadOptions | None = None) -> int:
        """Give labels their parents, in place of any they had, and return the number of levels.

        `links` maps labels to a parent or a list of them; or is (label, parent) pairs; or is a file in which
        each column holds the parents of the one before.
        """
        return self._relink(read_links(links, read), [])

    def unlink(self, labels: Any) -> int:
        """Take away the parents of these labels, and return the number of levels."""
        return self._relink({}, list(map(cells.text_of, id_list(labels))))

    def _decisions(
        self,
        view: View,
        election: Election,
        matching: dict[str, Any],
        rows: Any,
        read: ReadOptions | None,
        progress: Report | None,
    ) -> Iterator[list[Decision]]:
        searcher = self._searcher(view.snapshot, matching)
        for matches in self._matches(view, searcher, election, rows, read, progress):
            yield decide(searcher, election, matches)

    def _relink(self, new: Links, removed: list[str]) -> int:
        with self._handle.writing() as (_, record):
            links = record.settings.get("links", {})
            if absent := [label for label in removed if label not in links]:
                raise NotFoundError(f"The label {listed(absent)} has no parent in the index {self.name!r}.")
            links |= new | {label: [] for label in removed}
            record.settings["links"] = {label: parents for label, parents in links.items() if parents}
            return Levels(record.settings["links"]).count


def _found(
    view: View, searcher: Searcher, queries: Any, request: Request, own: Integers | None, names: Any
) -> Matches:
    if own is None:
        return search(view, searcher, queries, request, names)
    return replace(search_without(view, searcher, queries, request, own), names=names)


def _joined(batches: Iterable[tuple[Any, Any]], most: int) -> tuple[Any, Any]:
    """All queries as one table, and their names."""
    tables, names = [], []
    for table, named in batches:
        tables.append(table)
        names.append(named)
        if sum(map(len, tables)) > most:
            raise LimitError(
                f"With this k, explain takes at most {most:,} queries, since it compares at most "
                f"{MOST_DETAILS:,} features. Give just the rows in question, or a smaller k."
            )
    table = pa.concat_tables(tables, promote_options="default")
    return table, 0 if isinstance(names[0], int) else pa.concat_arrays(names)
