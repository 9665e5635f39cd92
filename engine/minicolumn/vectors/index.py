"""An index of table rows."""

from collections.abc import Generator
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

import pyarrow as pa

from minicolumn.arguments import refuse_given
from minicolumn.conditions.arguments import Where
from minicolumn.formats import ReadOptions, Source, open_source
from minicolumn.index.handle import IndexHandle
from minicolumn.index.index import Index
from minicolumn.index.schema import Schema
from minicolumn.index.settings import MeasureName, VoteBy
from minicolumn.keywords import Default, Options, spelled_out
from minicolumn.progress import Report
from minicolumn.row_index import RowIndex
from minicolumn.store.indexes import Json
from minicolumn.store.sizes import Sizes
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.find import Columns, find, find_batches
from minicolumn.tasks.options import (
    AskingOptions,
    ColumnOptions,
    Estimating,
    Holding,
    HoldingOptions,
    IngestOptions,
    Metric,
    RunningOptions,
    SyncOptions,
    Top,
    VoterOptions,
    Voting,
)
from minicolumn.tasks.request import Request
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.defaults import (
    Feature,
    change_defaults,
    checked_defaults,
    describe_features,
    save_defaults,
)
from minicolumn.vectors.matching import CutOffOptions, Matching, MatchingOptions, Weights
from minicolumn.vectors.measure import VectorHits, measure_for

if TYPE_CHECKING:
    from minicolumn.ingest.columns import Column
    from minicolumn.ingest.commits import Ingested
    from minicolumn.ingest.mirror import Synced
    from minicolumn.ingest.pipeline import Paths
    from minicolumn.tasks.classifying.classes import Classes
    from minicolumn.tasks.cleaning.duplicates import Duplicates
    from minicolumn.tasks.cleaning.outliers import Outliers
    from minicolumn.tasks.evaluating.evaluation import Evaluation
    from minicolumn.tasks.evaluating.of_numbers import NumberEvaluation
    from minicolumn.tasks.explaining.explanation import Explanation
    from minicolumn.tasks.predicting.predict import Estimates
    from minicolumn.tasks.tuning.report import Tuning


class TargetOptions(TypedDict, total=False):
    """Which number is estimated, and whether the voters' amounts are adjusted."""

    target: str | None
    adjust: Annotated[bool, Default(True)]


class QueryOptions(CutOffOptions, AskingOptions, RunningOptions):
    """The keywords of `query`, `fill` and `outliers`."""


class ClassifyOptions(VoterOptions, MatchingOptions, AskingOptions, RunningOptions):
    """The keywords of `classify`."""


class PredictOptions(TargetOptions, MatchingOptions, AskingOptions, RunningOptions, total=False):
    """The keywords of `predict`."""

    voters: int | None
    vote_by: VoteBy | None


class ExplainOptions(TargetOptions, VoterOptions, MatchingOptions, AskingOptions):
    """The keywords of `explain`."""


class EvaluateOptions(HoldingOptions, ExplainOptions, total=False):
    """The keywords of `evaluate`."""

    progress: Report | None


class DuplicatesOptions(CutOffOptions, RunningOptions, total=False):
    """The keywords of `duplicates`."""

    where: Where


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

    @spelled_out
    def ingest(
        self, files: "Paths", *, target: str | None = None, **options: Unpack[IngestOptions]
    ) -> list["Ingested"]:
        """Add the rows of files and folders, committing as it goes. Running it again is always safe.

        An unfinished or grown file is resumed and a finished one is skipped. A file that has changed otherwise
        is upserted if the index has ids, and else needs `append` or `replace`. `replace` also reloads a file
        that has lost rows. The index remembers the columns' roles, and takes those of an export. With
        `rejects`, bad rows are written to that file and the rest carry on. With a Dask `client`, its
        workers read the files and write the segments.

        With `mirror`, the index afterwards holds the rows of these files and no others, and the one result is
        a `Synced`. It takes `force` to remove more than half of the rows.
        """
        return self._storing(_open, options, target).ingest(files)

    @spelled_out
    def sync(
        self, table: str | None = None, *, target: str | None = None, **options: Unpack[SyncOptions]
    ) -> "Synced":
        """Make the index equal to a table or view of its own database, or of the one at `source`.

        Only rows that changed are written. `id` defaults to the table's primary key. A later call needs no
        arguments, because the index remembers the table, the roles, `read`, and `source` without its password.
        It takes `force` to remove more than half of the rows. A `dry_run` only counts the changes.
        """
        return self._storing(_open, options, target).sync(table)

    @spelled_out
    def preview(
        self, file: Any, *, target: str | None = None, **options: Unpack[ColumnOptions]
    ) -> list["Column"]:
        """Give the roles and kinds that `ingest`, with the same options, would find in a file's first rows."""
        return self._storing(_open, options, target).preview(file)

    @spelled_out
    def query(
        self,
        rows: Any = None,
        k: int = 10,
        *,
        like: Any = None,
        columns: Columns = None,
        **options: Unpack[QueryOptions],
    ) -> VectorHits:
        """Find the k best stored rows for each of `rows`, which are in memory, in a file or in a folder.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        `columns` is "all" or a list of the stored columns to return beside the id, label and kept cells.
        A row beyond `max_distance`, or with fewer than `min_votes`, is no match. With a Dask `client`, its
        workers search.
        """
        questions = Questions.of(_open, rows, options, like).required()
        return self._request(Matching.of(options), options).answer(find, questions, k, VectorHits, columns)

    @spelled_out
    def query_batches(
        self, rows: Any, k: int = 10, *, columns: Columns = None, **options: Unpack[QueryOptions]
    ) -> Generator[VectorHits, None, None]:
        """Do what `query` does a batch at a time, for input of any length.

        All batches see one committed state. The exception is "-" for standard input, whose lines are answered
        as they arrive, each from the latest state.
        """
        request = self._request(Matching.of(options), options)
        return request.stream(find_batches, Questions.of(_open, rows, options), k, VectorHits, columns)

    @spelled_out
    def classify(self, rows: Any, *, level: int = 1, **options: Unpack[ClassifyOptions]) -> "Classes":
        """Give each of `rows` a class, which is chosen among its best labelled rows, the voters.

        `voters` is their number (15, or what `tune` saved); "top" takes just the rows tied for the most votes.
        `vote_by` gives each the weight 1/rank ("rank"), 1/√rank ("sqrt_rank") or 1/distance² ("distance").
        Either of the two sets a tuned blend aside. A query is unknown if it has no match, or if its best row
        has fewer than `min_votes`. `level` 2 answers with the parents of the labels (see `link`), and so on.
        `positive` is a label whose probability is found in the same search. With a `threshold`, it is the
        answer wherever that probability is at least so high, and nowhere else.
        """
        from minicolumn.tasks.classifying.classify import classify

        request = self._request(Matching.for_voters(options), options)
        questions = Questions.of(_open, rows, options)
        return request.answer(classify, questions, Voting.of(options), level, request.again)

    @spelled_out
    def classify_batches(
        self, rows: Any, *, level: int = 1, **options: Unpack[ClassifyOptions]
    ) -> Generator["Classes", None, None]:
        """Do what `classify` does a batch at a time, for input of any length. All batches see one committed state."""
        from minicolumn.tasks.classifying.classify import classify_batches

        request = self._request(Matching.for_voters(options), options)
        questions = Questions.of(_open, rows, options)
        return request.stream(classify_batches, questions, Voting.of(options), level, request.again)

    @spelled_out
    def predict(self, rows: Any, *, ranges: bool = True, **options: Unpack[PredictOptions]) -> "Estimates":
        """Estimate a number for each of `rows`, with the range that holds four of five true values.

        The number is the index's target, or `target`: any stored column of numbers, which then plays no part in
        the match. It is the weighted mean over the best rows (64 by "sqrt_rank", or what `tune` saved), after
        each has been adjusted for how it differs from the query. `adjust=False` takes their plain mean.
        `ranges=False` spares the test on 1,000 stored rows that the first range after a change takes.
        """
        from minicolumn.tasks.predicting.predict import predict

        request, questions = self._request(Matching.of(options), options), Questions.of(_open, rows, options)
        return request.answer(predict, questions, Voting.of(options), Estimating.of(options), ranges)

    @spelled_out
    def predict_batches(
        self, rows: Any, *, ranges: bool = True, **options: Unpack[PredictOptions]
    ) -> Generator["Estimates", None, None]:
        """Do what `predict` does a batch at a time, for input of any length. All batches see one committed state."""
        from minicolumn.tasks.predicting.predict import predict_batches

        request, questions = self._request(Matching.of(options), options), Questions.of(_open, rows, options)
        return request.stream(predict_batches, questions, Voting.of(options), Estimating.of(options), ranges)

    @spelled_out
    def explain(
        self, rows: Any = None, k: int = 3, *, like: Any = None, **options: Unpack[ExplainOptions]
    ) -> "Explanation[VectorHits]":
        """Show for each of `rows` its k best rows and how their features compare, with its class or its estimate.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        from minicolumn.tasks.explaining.explain import explain, explain_estimates

        questions, voting = Questions.of(_open, rows, options, like).required(), Voting.of(options)
        request = self._request(Matching.for_voters(options), options)
        if (estimating := self._estimating(options)) is None:
            return request.answer(explain, questions, k, voting, VectorHits)
        return request.answer(explain_estimates, questions, k, voting, estimating, VectorHits)

    @spelled_out
    def evaluate(
        self, rows: Any = None, labels: Any = None, *, level: int = 1, **options: Unpack[EvaluateOptions]
    ) -> "Evaluation | NumberEvaluation":
        """Measure how well `rows` are answered, or else the stored rows, each without itself.

        It tests `predict` if the index has a target or `target` names a column, and `classify` otherwise.
        `labels` has the true labels or numbers, unless they are a column of `rows`. `group` names a column, such
        as a subject, whose rows are left out together. `split_by` names a column of dates or numbers, and tests
        the latest quarter of the rows against the earlier ones. `sample` tests only so many of the stored rows.
        `where` picks the stored rows that take part. Of two classes, the rarer is `positive` by default.
        """
        from minicolumn.tasks.evaluating.of_classes import evaluate_classes
        from minicolumn.tasks.evaluating.of_numbers import evaluate_numbers

        questions, voting = Questions.of(_open, rows, options), Voting.of(options)
        request, holding = self._request(Matching.for_voters(options), options), Holding.of(options)
        if (estimating := self._estimating(options)) is None:
            return request.answer(evaluate_classes, questions, labels, holding, voting, level)
        refuse_given("on numbers", level=None if level == 1 else level)
        return request.answer(evaluate_numbers, questions, labels, holding, voting, estimating)

    @spelled_out
    def fill(self, rows: Any = None, k: int = 32, **options: Unpack[QueryOptions]) -> pa.Table:
        """Give `rows`, or else the stored rows, with each missing feature filled in from the k best stored rows.

        A number is their weighted mean, moved along their trend and kept within their range. A text is their
        commonest. The measure is "l1" unless told otherwise, and what `tune` saved plays no part. A row that
        the cut-offs leave with no match stays as it is. The index does not change.
        """
        from minicolumn.tasks.cleaning.fill import fill
        from minicolumn.vectors.cleaning import Cleaning

        cleaning, questions = Cleaning.for_fill(options), Questions.of(_open, rows, options)
        return Request(self._index, cleaning.measure, options).answer(cleaning.task(fill), questions, k)

    @spelled_out
    def fill_batches(
        self, rows: Any = None, k: int = 32, **options: Unpack[QueryOptions]
    ) -> Generator[pa.Table, None, None]:
        """Do what `fill` does a batch at a time, for input of any length. All batches see one committed state."""
        from minicolumn.tasks.cleaning.fill import fill_batches
        from minicolumn.vectors.cleaning import Cleaning

        cleaning, questions = Cleaning.for_fill(options), Questions.of(_open, rows, options)
        return Request(self._index, cleaning.measure, options).stream(
            cleaning.task(fill_batches), questions, k
        )

    @spelled_out
    def outliers(
        self, rows: Any = None, k: int = 20, *, top: Top = 50, **options: Unpack[QueryOptions]
    ) -> "Outliers":
        """Find the `top` of `rows`, or else of the stored rows, that lie farthest from their k best stored rows.

        With `top="all"`, every row is scored, in its own order. By default the distance is L2, with each number
        weighed by the gap that is usual between neighbours. Any matching option but `weights` gives the plain
        distance. What `tune` saved plays no part. `where` picks the stored rows that take part.
        """
        from minicolumn.tasks.cleaning.outliers import outliers
        from minicolumn.vectors.cleaning import Cleaning

        cleaning, questions = Cleaning.for_outliers(options), Questions.of(_open, rows, options)
        return Request(self._index, cleaning.measure, options).answer(
            cleaning.task(outliers), questions, k, top
        )

    @spelled_out
    def outliers_batches(
        self, rows: Any = None, k: int = 20, **options: Unpack[QueryOptions]
    ) -> Generator["Outliers", None, None]:
        """Do what `outliers` does with `top="all"` a batch at a time. All batches see one committed state."""
        from minicolumn.tasks.cleaning.outliers import outliers_batches
        from minicolumn.vectors.cleaning import Cleaning

        cleaning, questions = Cleaning.for_outliers(options), Questions.of(_open, rows, options)
        return Request(self._index, cleaning.measure, options).stream(
            cleaning.task(outliers_batches), questions, k
        )

    @spelled_out
    def duplicates(self, k: int = 10, **options: Unpack[DuplicatesOptions]) -> "Duplicates":
        """Find the stored rows that are the same or nearly so. Each is paired with its k best matches at most.

        A pair needs `min_votes` equal features, or has to lie within `max_distance`. With neither, identical
        rows are pairs, and so are rows that share far more features than this table's rows do by chance.
        `radius` and `within` let numbers differ. What `tune` saved plays no part.
        """
        from minicolumn.vectors.cleaning import Cleaning

        cleaning = Cleaning.for_duplicates(options)
        with Request(self._index, cleaning.measure, options).searching() as searcher:
            return cleaning.duplicates(searcher, k, options.get("progress"))

    @spelled_out
    def tune(
        self,
        *,
        metric: Metric | None = None,
        measure: MeasureName | None = None,
        adjust: bool = True,
        where: Where = None,
        save: bool = True,
        progress: Report | None = None,
        **options: Unpack[HoldingOptions],
    ) -> "Tuning":
        """Pick the measure, weights, voters and adjustments by holding out stored rows, and save them as defaults.

        `metric` is "accuracy", "balanced" or "auc" for labels, and "rmse" or "mae" for a target. By default it is
        the first of these, or "auc" if one of two classes has under a quarter of the rows. `measure` allows only
        that one, and `adjust=False` allows no curves and no blend. The plain defaults stay unless others do
        better. `group`, `split_by`, `sample` and `where` are as in `evaluate`; by default the sample is 1,000 to
        8,000 rows, fewer in a larger index.
        """
        from minicolumn.tasks.tuning.tuner import Aim, tune

        with self._request(Matching.of({"measure": measure}), {"where": where}).searching() as searcher:
            tuning, defaults = tune(searcher, Holding.of(options), Aim(metric, measure, adjust), progress)
        if save:
            save_defaults(self._index, defaults, list(tuning.weights))
        return tuning

    @spelled_out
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
        given = {"measure": measure, "radius": radius, "weights": weights}
        if reset or any(option is not None for option in given.values()):
            change_defaults(self._index, Matching.of(given), reset)
        settings = self._index.settings()
        return settings.defaults.shown(settings.schema)

    def dump_defaults(self) -> Json:
        """Give all that `tune` saved, the curves included, as values that JSON can hold."""
        return deepcopy(self._index.settings().defaults.dump())

    def load_defaults(self, dumped: Json) -> None:
        """Take on the defaults that `dump_defaults` gave for an index with the same features and answer."""
        save_defaults(self._index, checked_defaults(dumped, self._index.settings().schema))

    def _request(self, matching: Matching, options: Options) -> Request:
        return Request(self._index, partial(measure_for, matching), options)

    def _estimating(self, options: Options) -> Estimating | None:
        """Give the options for estimating, if it is a number that a call is about."""
        estimating = Estimating.of(options)
        if estimating.target is not None or self._index.settings().schema.roles.target is not None:
            return estimating
        refuse_given("on classes", adjust=None if estimating.adjust else False)
        return None


def _open(data: Any, options: ReadOptions, schema: Schema) -> Source:
    return open_source(data, options, expect=schema.known)
