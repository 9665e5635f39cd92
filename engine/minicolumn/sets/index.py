"""An index of sets."""

import os
from collections.abc import Generator
from functools import partial
from typing import Any, Literal

from minicolumn.arguments import own_options, refuse_given, require_size
from minicolumn.errors import Option
from minicolumn.formats import ReadOptions
from minicolumn.index.cluster import Client
from minicolumn.index.handle import IndexHandle
from minicolumn.index.index import Index
from minicolumn.index.settings import Label, VoteBy
from minicolumn.ingest.columns import Column
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.mirror import Synced
from minicolumn.ingest.pipeline import Ingest, Paths
from minicolumn.ingest.rows import RowSink
from minicolumn.ingest.sync import Sync
from minicolumn.progress import Report
from minicolumn.roles import Names, Roles
from minicolumn.row_index import RowIndex
from minicolumn.search.filters import Where
from minicolumn.sets.codec import SetCodec
from minicolumn.sets.measure import Jaccard, Radii, SetHits
from minicolumn.sets.opening import SetOpener
from minicolumn.store.sizes import Sizes
from minicolumn.tasks.classes import Classes
from minicolumn.tasks.deciding import Voters, Voting
from minicolumn.tasks.duplicates import Duplicates, duplicates
from minicolumn.tasks.evaluation import Evaluation
from minicolumn.tasks.explain import explain
from minicolumn.tasks.explanation import Explanation
from minicolumn.tasks.find import Columns, find, find_batches
from minicolumn.tasks.holdout import Holding
from minicolumn.tasks.questions import Questions
from minicolumn.tasks.testing import TestSet
from minicolumn.tasks.testing_classes import evaluate_classes


class Sets(RowIndex):
    """Peak lists, baskets or tokens: sets of any length, ranked by Jaccard similarity.

    With M pairs of elements between a query X and a stored set Y, the score is M / (|X| + |Y| - M).
    Numbers keep their repeats, and repeated text counts once. Searching methods take these matching options:

    - `within`: how near two numbers must be to pair (0). With a list of radii, M is the mean of theirs.
    - `inhibition`: whether an element can be in only one pair (True). Without, the score is pairs / (|X| + |Y|).
    - `items`: the column that holds the elements, where it is not the index's own. `ingest` takes it too.
    """

    kind: Literal["sets"] = "sets"

    def __init__(self, handle: IndexHandle) -> None:
        index = Index(handle, SetCodec)
        super().__init__(index, SetOpener(index))

    def sizes(self) -> Sizes:
        """Tell about how many bytes the index takes on disk, and in memory when all of it is loaded."""
        return self._sizes(partial(Jaccard, None, True, None))

    @own_options
    def ingest(
        self,
        files: Paths,
        *,
        label: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        items: str | None = None,
        read: ReadOptions | None = None,
        append: bool = False,
        replace: bool = False,
        mirror: bool = False,
        force: bool = False,
        rejects: str | os.PathLike[str] | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> list[Ingested]:
        """Add the sets of files and folders, as `Vectors.ingest` adds rows."""
        sink = RowSink(self._index, SetOpener(self._index, items), Roles.of(label, id, keep, ignore, text))
        ingest = Ingest(sink, read or ReadOptions(), append, replace, rejects, progress)
        return self._ingest(
            ingest,
            files,
            client,
            mirror,
            force,
            Option("sets", True) if items is None else Option("items", items),
        )

    @own_options
    def sync(
        self,
        table: str | None = None,
        *,
        source: str | os.PathLike[str] | None = None,
        id: str | None = None,
        label: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        items: str | None = None,
        read: ReadOptions | None = None,
        force: bool = False,
        dry_run: bool = False,
        progress: Report | None = None,
    ) -> Synced:
        """Make the index equal to a table or view, as `Vectors.sync` does."""
        sink = RowSink(self._index, SetOpener(self._index, items), Roles.of(label, id, keep, ignore, text))
        return Sync(sink, table, source, read, force, dry_run, progress).run()

    @own_options
    def preview(
        self,
        file: Any,
        *,
        label: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        items: str | None = None,
        read: ReadOptions | None = None,
    ) -> list[Column]:
        """Give the roles and kinds that `ingest`, with the same options, would find in a file's first rows."""
        return self._preview(
            RowSink(self._index, SetOpener(self._index, items), Roles.of(label, id, keep, ignore, text)),
            file,
            read,
        )

    @own_options
    def query(
        self,
        rows: Any = None,
        k: int = 10,
        *,
        like: Any = None,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        min_score: float | None = None,
        where: Where = None,
        columns: Columns = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> SetHits:
        """Find the k best stored sets for each of `rows`, which are in memory, in a file or in a folder.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        `columns` is "all" or a list of the stored columns to return beside the id, label and kept cells.
        With a Dask `client`, its workers search. A set that scores below `min_score` is no match.
        """
        questions = self._questions(items, rows, like, read, progress).required()
        return self._answer(
            partial(Jaccard, within, inhibition, min_score),
            where,
            client,
            find,
            questions,
            k,
            SetHits,
            columns,
        )

    @own_options
    def query_batches(
        self,
        rows: Any,
        k: int = 10,
        *,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        min_score: float | None = None,
        where: Where = None,
        columns: Columns = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[SetHits, None, None]:
        """Do what `query` does a batch at a time, for input of any length.

        All batches see one committed state. The exception is "-" for standard input, whose lines are answered
        as they arrive, each from the latest state.
        """
        questions = self._questions(items, rows, None, read, progress)
        return self._stream(
            partial(Jaccard, within, inhibition, min_score),
            where,
            client,
            find_batches,
            questions,
            k,
            SetHits,
            columns,
        )

    @own_options
    def classify(
        self,
        rows: Any,
        *,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        level: int = 1,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Classes:
        """Give each set a class, as `Vectors.classify` does. `min_votes` is the least score of its best set."""
        questions = self._questions(items, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        measuring = partial(Jaccard, within, inhibition, None)
        return self._classify(measuring, where, client, questions, voting, level)

    @own_options
    def classify_batches(
        self,
        rows: Any,
        *,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        level: int = 1,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[Classes, None, None]:
        """Do what `classify` does a batch at a time, for input of any length. All batches see one committed state."""
        questions = self._questions(items, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        measuring = partial(Jaccard, within, inhibition, None)
        return self._classify_batches(measuring, where, client, questions, voting, level)

    @own_options
    def explain(
        self,
        rows: Any = None,
        k: int = 3,
        *,
        like: Any = None,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
    ) -> Explanation[SetHits]:
        """Show for each of `rows` its k best rows, how their elements compare, and the class histogram.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        questions = self._questions(items, rows, like, read).required()
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        return self._answer(
            partial(Jaccard, within, inhibition, None), where, None, explain, questions, k, voting, SetHits
        )

    @own_options
    def duplicates(
        self,
        k: int = 10,
        *,
        min_score: float = 0.8,
        within: Radii | None = None,
        where: Where = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Duplicates:
        """Find the pairs of stored sets that score at least `min_score`, at most k for each set."""
        measuring = partial(Jaccard, within, True, require_size(min_score, "min_score"))
        return self._answer(
            measuring, where, client, duplicates, Questions(self._opener, progress=progress), k
        )

    @own_options
    def evaluate(
        self,
        rows: Any = None,
        labels: Any = None,
        *,
        group: str | None = None,
        split_by: str | None = None,
        sample: int | None = None,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        level: int = 1,
        within: Radii | None = None,
        inhibition: bool = True,
        items: str | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
    ) -> Evaluation:
        """Measure how well `classify` does, as `Vectors.evaluate` does."""
        questions = self._questions(items, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        tests = TestSet(labels, Holding(group, split_by, sample))
        return self._answer(
            partial(Jaccard, within, inhibition, None),
            where,
            None,
            evaluate_classes,
            questions,
            tests,
            voting,
            level,
        )

    def _questions(
        self,
        items: str | None,
        rows: Any,
        like: Any,
        read: ReadOptions | None,
        progress: Report | None = None,
    ) -> Questions:
        if rows is None:
            refuse_given("on stored sets", items=items)
        if items is not None:
            read = read or ReadOptions()  # only a reader can tell whether the rows have that column
        return Questions(SetOpener(self._index, items, asking=True), rows, like, read, progress)
