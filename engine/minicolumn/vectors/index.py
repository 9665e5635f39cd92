"""An index of table rows."""

import os
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pyarrow as pa

from minicolumn.arguments import own_options
from minicolumn.formats import ReadOptions, Source, open_source
from minicolumn.index.cluster import Client
from minicolumn.index.handle import IndexHandle
from minicolumn.index.index import Index
from minicolumn.index.schema import Schema
from minicolumn.index.settings import MeasureName, VoteBy
from minicolumn.ingest.columns import Column
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.mirror import Synced
from minicolumn.ingest.pipeline import Ingest, Paths
from minicolumn.ingest.rows import RowSink
from minicolumn.ingest.sync import Sync
from minicolumn.progress import Report
from minicolumn.roles import Names, Roles
from minicolumn.row_index import Measuring, RowIndex
from minicolumn.search.filters import Where
from minicolumn.store.indexes import Json
from minicolumn.store.sizes import Sizes
from minicolumn.tasks.classes import Classes
from minicolumn.tasks.classify import classify, classify_batches
from minicolumn.tasks.deciding import Voters, Voting
from minicolumn.tasks.duplicates import Duplicates
from minicolumn.tasks.evaluate import TestSet, evaluate
from minicolumn.tasks.evaluation import Evaluation
from minicolumn.tasks.explain import explain
from minicolumn.tasks.explanation import Explanation
from minicolumn.tasks.fill import fill, fill_batches
from minicolumn.tasks.find import Columns, find, find_batches
from minicolumn.tasks.outliers import Outliers, Top, outliers, outliers_batches
from minicolumn.tasks.questions import Questions
from minicolumn.vectors.cleaning import Cleaning
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.defaults import (
    Feature,
    change_defaults,
    describe_features,
    save_defaults,
    shown_defaults,
)
from minicolumn.vectors.matching import Matching, Weights, Within
from minicolumn.vectors.measure import VectorHits, measure_for
from minicolumn.vectors.tuning import Tuning, tune


class Vectors(RowIndex):
    """Rows of numbers and text. A stored row gets a vote from each feature that is near the query's.

    Searching methods take these matching options:

    - `measure`: "votes" ranks by most votes and then by least L1 distance; "l1" and "l2" by that distance alone.
    - `scale`: False measures gaps in the features' own units and not in spreads. It needs "l1" or "l2".
    - `radius`: how near, in spreads of each feature (1, or what `tune` saved).
    - `within`: how near in the features' own units, as one number or as one for each named feature.
    - `weights`: numbers by feature name, which multiply its vote and its distance; 0 switches it off. Under
      "votes" they are whole.
    """

    kind: Literal["vectors"] = "vectors"

    def __init__(self, handle: IndexHandle) -> None:
        super().__init__(Index(handle, VectorCodec), _open)

    @property
    def features(self) -> list[Feature]:
        """The features, in the order of the columns that they first came in."""
        return describe_features(self._index.settings())

    def sizes(self) -> Sizes:
        """Tell about how many bytes the index takes on disk, and in memory when all of it is loaded."""
        return self._sizes(partial(measure_for, Matching()))

    @own_options
    def ingest(
        self,
        files: Paths,
        *,
        label: str | None = None,
        target: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        read: ReadOptions | None = None,
        append: bool = False,
        replace: bool = False,
        mirror: bool = False,
        force: bool = False,
        rejects: str | os.PathLike[str] | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> list[Ingested]:
        """Add the rows of files and folders, committing as it goes. Running it again is always safe.

        An unfinished or grown file is resumed and a finished one is skipped. A file that has changed otherwise
        is upserted if the index has ids, and else needs `append` or `replace`. `replace` also reloads a file
        that has lost rows. The index remembers the columns' roles, and takes those of an export. With
        `rejects`, bad rows are written to that file and the rest carry on. With a Dask `client`, its
        workers read the files and write the segments.

        With `mirror`, the index afterwards holds the rows of these files and no others, and the one result is
        a `Synced`. It takes `force` to remove more than half of the rows.
        """
        sink = RowSink(self._index, self._opener, Roles.of(label, id, keep, ignore, text, target))
        ingest = Ingest(sink, read or ReadOptions(), append, replace, rejects, progress)
        return self._ingest(ingest, files, client, mirror, force)

    @own_options
    def sync(
        self,
        table: str | None = None,
        *,
        source: str | os.PathLike[str] | None = None,
        id: str | None = None,
        label: str | None = None,
        target: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        read: ReadOptions | None = None,
        force: bool = False,
        dry_run: bool = False,
        progress: Report | None = None,
    ) -> Synced:
        """Make the index equal to a table or view of its own database, or of the one at `source`.

        Only rows that changed are written. `id` defaults to the table's primary key. A later call needs no
        arguments, because the index remembers the table, the roles, `read`, and `source` without its password.
        It takes `force` to remove more than half of the rows. A `dry_run` only counts the changes.
        """
        sink = RowSink(self._index, self._opener, Roles.of(label, id, keep, ignore, text, target))
        return Sync(sink, table, source, read, force, dry_run, progress).run()

    @own_options
    def preview(
        self,
        file: Any,
        *,
        label: str | None = None,
        target: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        read: ReadOptions | None = None,
    ) -> list[Column]:
        """Give the roles and kinds that `ingest`, with the same options, would find in a file's first rows."""
        return self._preview(
            RowSink(self._index, self._opener, Roles.of(label, id, keep, ignore, text, target)), file, read
        )

    @own_options
    def query(
        self,
        rows: Any = None,
        k: int = 10,
        *,
        like: Any = None,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        columns: Columns = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> VectorHits:
        """Find the k best stored rows for each of `rows`, which are in memory, in a file or in a folder.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        `columns` is "all" or a list of the stored columns to return beside the id, label and kept cells.
        A row beyond `max_distance`, or with fewer than `min_votes`, is no match. With a Dask `client`, its
        workers search.
        """
        questions = Questions(self._opener, rows, like, read, progress).required()
        matching = Matching.of(radius, within, weights, measure, scale, max_distance, min_votes)
        return self._answer(
            partial(measure_for, matching), where, client, find, questions, k, VectorHits, columns
        )

    @own_options
    def query_batches(
        self,
        rows: Any,
        k: int = 10,
        *,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        columns: Columns = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[VectorHits, None, None]:
        """Do what `query` does a batch at a time, for input of any length.

        All batches see one committed state. The exception is "-" for standard input, whose lines are answered
        as they arrive, each from the latest state.
        """
        questions = Questions(self._opener, rows, None, read, progress)
        matching = Matching.of(radius, within, weights, measure, scale, max_distance, min_votes)
        return self._stream(
            partial(measure_for, matching), where, client, find_batches, questions, k, VectorHits, columns
        )

    @own_options
    def classify(
        self,
        rows: Any,
        *,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        level: int = 1,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Classes:
        """Give each of `rows` a class, by a vote of its best labelled rows.

        `voters` is their number (15, or what `tune` saved); "top" lets just the rows tied for the most votes
        vote. `vote_by` gives each the weight 1/rank ("rank") or 1/distance² ("distance").
        A query is unknown if it has no match, or if its best row has fewer than `min_votes`.
        `level` 2 answers with the parents of the labels (see `link`), and so on.
        """
        questions, voting = (
            Questions(self._opener, rows, None, read, progress),
            Voting(voters, vote_by, min_votes),
        )
        return self._answer(
            _measuring(Matching.of(radius, within, weights, measure, scale), voting),
            where,
            client,
            classify,
            questions,
            voting,
            level,
        )

    @own_options
    def classify_batches(
        self,
        rows: Any,
        *,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        level: int = 1,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[Classes, None, None]:
        """Do what `classify` does a batch at a time, for input of any length. All batches see one committed state."""
        questions, voting = (
            Questions(self._opener, rows, None, read, progress),
            Voting(voters, vote_by, min_votes),
        )
        return self._stream(
            _measuring(Matching.of(radius, within, weights, measure, scale), voting),
            where,
            client,
            classify_batches,
            questions,
            voting,
            level,
        )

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
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
    ) -> Explanation[VectorHits]:
        """Show for each of `rows` its k best rows, how their features compare, and the class histogram.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        questions, voting = (
            Questions(self._opener, rows, like, read).required(),
            Voting(voters, vote_by, min_votes),
        )
        return self._answer(
            _measuring(Matching.of(radius, within, weights, measure, scale), voting),
            where,
            None,
            explain,
            questions,
            k,
            voting,
            VectorHits,
        )

    @own_options
    def evaluate(
        self,
        rows: Any = None,
        labels: Any = None,
        *,
        group: str | None = None,
        sample: int | None = None,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        level: int = 1,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
    ) -> Evaluation:
        """Measure how well `classify` does on labelled `rows`, or else on the stored rows, each without itself.

        `group` names a column, such as a subject, whose rows are left out together. `sample` tests only so many
        of the stored rows. `where` picks the stored rows that take part.
        """
        questions, voting = (
            Questions(self._opener, rows, None, read, progress),
            Voting(voters, vote_by, min_votes),
        )
        tests = TestSet(labels, group, sample)
        return self._answer(
            _measuring(Matching.of(radius, within, weights, measure, scale), voting),
            where,
            None,
            evaluate,
            questions,
            tests,
            voting,
            level,
        )

    @own_options
    def fill(
        self,
        rows: Any = None,
        k: int = 32,
        *,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> pa.Table:
        """Give `rows`, or else the stored rows, with each missing feature filled in from the k best stored rows.

        A number is their weighted mean, moved along their trend and kept within their range. A text is their
        commonest. The measure is "l1" unless told otherwise, and what `tune` saved plays no part. A row that
        the cut-offs leave with no match stays as it is. The index does not change.
        """
        questions = Questions(self._opener, rows, None, read, progress).or_stored()
        how = Cleaning.for_fill(Matching.of(radius, within, weights, measure, scale, max_distance, min_votes))
        return self._answer(how.measure, where, client, how.task(fill), questions, k)

    @own_options
    def fill_batches(
        self,
        rows: Any = None,
        k: int = 32,
        *,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[pa.Table, None, None]:
        """Do what `fill` does a batch at a time, for input of any length. All batches see one committed state."""
        questions = Questions(self._opener, rows, None, read, progress).or_stored()
        how = Cleaning.for_fill(Matching.of(radius, within, weights, measure, scale, max_distance, min_votes))
        return self._stream(how.measure, where, client, how.task(fill_batches), questions, k)

    @own_options
    def outliers(
        self,
        rows: Any = None,
        k: int = 20,
        *,
        top: Top = 50,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Outliers:
        """Find the `top` of `rows`, or else of the stored rows, that lie farthest from their k best stored rows.

        With `top="all"`, every row is scored, in its own order. By default the distance is L2, with each number
        weighed by the gap that is usual between neighbours. Any matching option but `weights` gives the plain
        distance. What `tune` saved plays no part. `where` picks the stored rows that take part.
        """
        questions = Questions(self._opener, rows, None, read, progress).or_stored()
        how = Cleaning.for_outliers(
            Matching.of(radius, within, weights, measure, scale, max_distance, min_votes)
        )
        return self._answer(how.measure, where, client, how.task(outliers), questions, k, top)

    @own_options
    def outliers_batches(
        self,
        rows: Any = None,
        k: int = 20,
        *,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[Outliers, None, None]:
        """Do what `outliers` does with `top="all"` a batch at a time. All batches see one committed state."""
        questions = Questions(self._opener, rows, None, read, progress).or_stored()
        how = Cleaning.for_outliers(
            Matching.of(radius, within, weights, measure, scale, max_distance, min_votes)
        )
        return self._stream(how.measure, where, client, how.task(outliers_batches), questions, k)

    @own_options
    def duplicates(
        self,
        k: int = 10,
        *,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        max_distance: float | None = None,
        min_votes: float | None = None,
        where: Where = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Duplicates:
        """Find the stored rows that are the same or nearly so. Each is paired with its k best matches at most.

        A pair needs `min_votes` equal features, or has to lie within `max_distance`. With neither, identical
        rows are pairs, and so are rows that share far more features than this table's rows do by chance.
        `radius` and `within` let numbers differ. What `tune` saved plays no part.
        """
        questions = Questions(self._opener, progress=progress)
        how = Cleaning.for_duplicates(
            Matching.of(radius, within, weights, measure, scale, max_distance, min_votes)
        )
        return self._answer(how.measure, where, client, how.duplicates, questions, k)

    def tune(
        self,
        *,
        group: str | None = None,
        sample: int | None = None,
        where: Where = None,
        save: bool = True,
        progress: Report | None = None,
    ) -> Tuning:
        """Pick the radius, voters and weights by holding out stored rows, and save them as the defaults.

        It starts from the plain defaults, and ends with them unless the gain is beyond noise. `group`, `sample`
        and `where` are as in `evaluate`; by default the sample is 1,000 to 16,000 rows, fewer in a larger index.
        """
        questions = Questions(self._opener, progress=progress)
        tuning = self._answer(partial(measure_for, Matching()), where, None, tune, questions, group, sample)
        if save:
            save_defaults(self._index, tuning.defaults(), list(tuning.weights))
        return tuning

    def defaults(
        self,
        *,
        measure: MeasureName | None = None,
        radius: float | None = None,
        weights: Weights | None = None,
        reset: bool = False,
    ) -> Json:
        """Give the options that apply where a call gives none, after saving any that are given here.

        Features that `weights` does not name keep their weights. `reset` first goes back to the plain defaults,
        which undoes `tune`.
        """
        if reset or any(option is not None for option in (measure, radius, weights)):
            change_defaults(self._index, Matching.of(radius, None, weights, measure), reset)
        return shown_defaults(self._index.settings())


def _open(data: Any, options: ReadOptions, schema: Schema) -> Source:
    return open_source(data, options, expect=schema.known)


def _measuring(matching: Matching, voting: Voting) -> Measuring:
    """Give the measure for a vote on classes, whose `min_votes` judges the best row alone."""
    if voting.min_votes is not None:
        matching = replace(matching, needs_votes=True)
    return partial(measure_for, matching)
