"""An index of table rows."""

import os
from collections.abc import Generator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pyarrow as pa

from minicolumn.arguments import own_options, refuse_given
from minicolumn.formats import ReadOptions, Source, open_source
from minicolumn.index.cluster import Client
from minicolumn.index.handle import IndexHandle
from minicolumn.index.index import Index
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Label, MeasureName, VoteBy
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
from minicolumn.tasks.deciding import Voters, Voting
from minicolumn.tasks.duplicates import Duplicates
from minicolumn.tasks.estimating import Estimating
from minicolumn.tasks.evaluation import Evaluation
from minicolumn.tasks.explain import explain, explain_estimates
from minicolumn.tasks.explanation import Explanation
from minicolumn.tasks.fill import fill, fill_batches
from minicolumn.tasks.find import Columns, find, find_batches
from minicolumn.tasks.holdout import Holding
from minicolumn.tasks.metrics import Metric
from minicolumn.tasks.outliers import Outliers, Top, outliers, outliers_batches
from minicolumn.tasks.predict import Estimates, predict, predict_batches
from minicolumn.tasks.questions import Questions
from minicolumn.tasks.testing import TestSet
from minicolumn.tasks.testing_classes import evaluate_classes
from minicolumn.tasks.testing_numbers import NumberEvaluation, evaluate_numbers
from minicolumn.tasks.tuning.report import Tuning
from minicolumn.tasks.tuning.tuner import Aim, tune
from minicolumn.vectors.cleaning import Cleaning
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.defaults import (
    Feature,
    change_defaults,
    checked_defaults,
    describe_features,
    save_defaults,
)
from minicolumn.vectors.matching import Matching, Weights, Within
from minicolumn.vectors.measure import VectorHits, measure_for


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
        positive: Label | None = None,
        threshold: float | None = None,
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
        """Give each of `rows` a class, which is chosen among its best labelled rows, the voters.

        `voters` is their number (15, or what `tune` saved); "top" takes just the rows tied for the most votes.
        `vote_by` gives each the weight 1/rank ("rank"), 1/√rank ("sqrt_rank") or 1/distance² ("distance").
        Either of the two sets a tuned blend aside. A query is unknown if it has no match, or if its best row
        has fewer than `min_votes`. `level` 2 answers with the parents of the labels (see `link`), and so on.
        `positive` is a label whose probability is found in the same search. With a `threshold`, it is the
        answer wherever that probability is at least so high, and nowhere else.
        """
        questions = Questions(self._opener, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        measuring = _measuring(Matching.of(radius, within, weights, measure, scale), voting)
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
        questions = Questions(self._opener, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        measuring = _measuring(Matching.of(radius, within, weights, measure, scale), voting)
        return self._classify_batches(measuring, where, client, questions, voting, level)

    @own_options
    def predict(
        self,
        rows: Any,
        *,
        target: str | None = None,
        voters: int | None = None,
        vote_by: VoteBy | None = None,
        adjust: bool = True,
        ranges: bool = True,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Estimates:
        """Estimate a number for each of `rows`, with the range that holds four of five true values.

        The number is the index's target, or `target`: any stored column of numbers, which then plays no part in
        the match. It is the weighted mean over the best rows (64 by "sqrt_rank", or what `tune` saved), after
        each has been adjusted for how it differs from the query. `adjust=False` takes their plain mean.
        `ranges=False` spares the test on 1,000 stored rows that the first range after a change takes.
        """
        questions = Questions(self._opener, rows, None, read, progress, optional=target)
        measuring = partial(measure_for, Matching.of(radius, within, weights, measure, scale))
        options = Voting(voters, vote_by), Estimating(target, adjust), ranges
        return self._answer(measuring, where, client, predict, questions, *options)

    @own_options
    def predict_batches(
        self,
        rows: Any,
        *,
        target: str | None = None,
        voters: int | None = None,
        vote_by: VoteBy | None = None,
        adjust: bool = True,
        ranges: bool = True,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Client = None,
    ) -> Generator[Estimates, None, None]:
        """Do what `predict` does a batch at a time, for input of any length. All batches see one committed state."""
        questions = Questions(self._opener, rows, None, read, progress, optional=target)
        measuring = partial(measure_for, Matching.of(radius, within, weights, measure, scale))
        options = Voting(voters, vote_by), Estimating(target, adjust), ranges
        return self._stream(measuring, where, client, predict_batches, questions, *options)

    @own_options
    def explain(
        self,
        rows: Any = None,
        k: int = 3,
        *,
        like: Any = None,
        target: str | None = None,
        adjust: bool = True,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
    ) -> Explanation[VectorHits]:
        """Show for each of `rows` its k best rows and how their features compare, with its class or its estimate.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        questions = Questions(self._opener, rows, like, read).required()
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        measuring = _measuring(Matching.of(radius, within, weights, measure, scale), voting)
        if (options := self._estimating(target, adjust)) is None:
            return self._answer(measuring, where, None, explain, questions, k, voting, VectorHits)
        return self._answer(
            measuring, where, None, explain_estimates, questions, k, voting, options, VectorHits
        )

    @own_options
    def evaluate(
        self,
        rows: Any = None,
        labels: Any = None,
        *,
        target: str | None = None,
        adjust: bool = True,
        group: str | None = None,
        split_by: str | None = None,
        sample: int | None = None,
        voters: Voters | None = None,
        vote_by: VoteBy | None = None,
        min_votes: float | None = None,
        positive: Label | None = None,
        threshold: float | None = None,
        level: int = 1,
        measure: MeasureName | None = None,
        scale: bool = True,
        radius: float | None = None,
        within: Within | None = None,
        weights: Weights | None = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
    ) -> Evaluation | NumberEvaluation:
        """Measure how well `rows` are answered, or else the stored rows, each without itself.

        It tests `predict` if the index has a target or `target` names a column, and `classify` otherwise.
        `labels` has the true labels or numbers, unless they are a column of `rows`. `group` names a column, such
        as a subject, whose rows are left out together. `split_by` names a column of dates or numbers, and tests
        the latest quarter of the rows against the earlier ones. `sample` tests only so many of the stored rows.
        `where` picks the stored rows that take part. Of two classes, the rarer is `positive` by default.
        """
        questions = Questions(self._opener, rows, None, read, progress)
        voting = Voting(voters, vote_by, min_votes, positive, threshold)
        tests = TestSet(labels, Holding(group, split_by, sample))
        measuring = _measuring(Matching.of(radius, within, weights, measure, scale), voting)
        if (options := self._estimating(target, adjust)) is None:
            return self._answer(measuring, where, None, evaluate_classes, questions, tests, voting, level)
        refuse_given("on numbers", level=None if level == 1 else level)
        return self._answer(measuring, where, None, evaluate_numbers, questions, tests, voting, options)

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
        metric: Metric | None = None,
        measure: MeasureName | None = None,
        adjust: bool = True,
        group: str | None = None,
        split_by: str | None = None,
        sample: int | None = None,
        where: Where = None,
        save: bool = True,
        progress: Report | None = None,
    ) -> Tuning:
        """Pick the measure, weights, voters and adjustments by holding out stored rows, and save them as defaults.

        `metric` is "accuracy", "balanced" or "auc" for labels, and "rmse" or "mae" for a target. By default it is
        the first of these, or "auc" if one of two classes has under a quarter of the rows. `measure` allows only
        that one, and `adjust=False` allows no curves and no blend. The plain defaults stay unless others do
        better. `group`, `split_by`, `sample` and `where` are as in `evaluate`; by default the sample is 1,000 to
        8,000 rows, fewer in a larger index.
        """
        questions, measuring = (
            Questions(self._opener, progress=progress),
            partial(measure_for, Matching.of(measure=measure)),
        )
        options = Holding(group, split_by, sample), Aim(metric, measure, adjust)
        tuning, defaults = self._answer(measuring, where, None, tune, questions, *options)
        if save:
            save_defaults(self._index, defaults, list(tuning.weights))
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

        Features that `weights` does not name keep their weights. Saving an option removes any adjustments that
        `tune` fitted. `reset` first goes back to the plain defaults, which undoes all of `tune`.
        """
        if reset or any(option is not None for option in (measure, radius, weights)):
            change_defaults(self._index, Matching.of(radius, None, weights, measure), reset)
        settings = self._index.settings()
        return settings.defaults.shown(settings.schema)

    def dump_defaults(self) -> Json:
        """Give all that `tune` saved, the curves included, as values that JSON can hold."""
        return deepcopy(self._index.settings().defaults.dump())

    def load_defaults(self, dumped: Json) -> None:
        """Take on the defaults that `dump_defaults` gave for an index with the same features and answer."""
        save_defaults(self._index, checked_defaults(dumped, self._index.settings().schema))

    def _estimating(self, target: str | None, adjust: bool) -> Estimating | None:
        """Give the options for estimating, if it is a number that a call is about."""
        if target is not None or self._index.settings().schema.roles.target is not None:
            return Estimating(target, adjust)
        refuse_given("on classes", adjust=None if adjust else adjust)
        return None


def _open(data: Any, options: ReadOptions, schema: Schema) -> Source:
    return open_source(data, options, expect=schema.known)


def _measuring(matching: Matching, voting: Voting) -> Measuring:
    """Give the measure for choosing classes, whose `min_votes` judges the best row alone."""
    if voting.min_votes is not None:
        matching = replace(matching, needs_votes=True)
    return partial(measure_for, matching)
