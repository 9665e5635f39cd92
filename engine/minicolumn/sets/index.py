"""An index of sets."""

from collections.abc import Generator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from minicolumn.arguments import refuse_given, require_size
from minicolumn.conditions.arguments import Where
from minicolumn.errors import Option
from minicolumn.index.handle import IndexHandle
from minicolumn.index.index import Index
from minicolumn.keywords import Default, Options, spelled_out
from minicolumn.progress import Report
from minicolumn.read_options import ReadOptions
from minicolumn.row_index import RowIndex
from minicolumn.sets.codec import SetCodec
from minicolumn.sets.measure import Jaccard, Radii, SetHits
from minicolumn.sets.opening import SetOpener
from minicolumn.store.sizes import Sizes
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.find import Columns, find, find_batches
from minicolumn.tasks.options import (
    AskingOptions,
    ColumnOptions,
    Holding,
    HoldingOptions,
    IngestOptions,
    RunningOptions,
    SyncOptions,
    VoterOptions,
    Voting,
)
from minicolumn.tasks.request import Request

if TYPE_CHECKING:
    from minicolumn.ingest.columns import Column
    from minicolumn.ingest.commits import Ingested
    from minicolumn.ingest.mirror import Synced
    from minicolumn.ingest.pipeline import Paths
    from minicolumn.tasks.classifying.classes import Classes
    from minicolumn.tasks.cleaning.duplicates import Duplicates
    from minicolumn.tasks.evaluating.evaluation import Evaluation
    from minicolumn.tasks.explaining.explanation import Explanation


class MatchingOptions(TypedDict, total=False):
    """The keywords that the docstring of `Sets` describes."""

    within: Radii | None
    inhibition: Annotated[bool, Default(True)]
    items: str | None


class QueryOptions(MatchingOptions, AskingOptions, RunningOptions, total=False):
    """The keywords of `query`."""

    min_score: float | None


class ExplainOptions(VoterOptions, MatchingOptions, AskingOptions):
    """The keywords of `explain`."""


class ClassifyOptions(ExplainOptions, RunningOptions):
    """The keywords of `classify`."""


class EvaluateOptions(HoldingOptions, ExplainOptions, total=False):
    """The keywords of `evaluate`."""

    progress: Report | None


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

    @spelled_out
    def ingest(
        self, files: "Paths", *, items: str | None = None, **options: Unpack[IngestOptions]
    ) -> list["Ingested"]:
        """Add the sets of files and folders, as `Vectors.ingest` adds rows."""
        as_sets = Option("sets", True) if items is None else Option("items", items)
        return self._storing(SetOpener(self._index, items), options).ingest(files, as_sets)

    @spelled_out
    def sync(
        self, table: str | None = None, *, items: str | None = None, **options: Unpack[SyncOptions]
    ) -> "Synced":
        """Make the index equal to a table or view, as `Vectors.sync` does."""
        return self._storing(SetOpener(self._index, items), options).sync(table)

    @spelled_out
    def preview(
        self, file: Any, *, items: str | None = None, **options: Unpack[ColumnOptions]
    ) -> list["Column"]:
        """Give the roles and kinds that `ingest`, with the same options, would find in a file's first rows."""
        return self._storing(SetOpener(self._index, items), options).preview(file)

    @spelled_out
    def query(
        self,
        rows: Any = None,
        k: int = 10,
        *,
        like: Any = None,
        columns: Columns = None,
        **options: Unpack[QueryOptions],
    ) -> SetHits:
        """Find the k best stored sets for each of `rows`, which are in memory, in a file or in a folder.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        `columns` is "all" or a list of the stored columns to return beside the id, label and kept cells.
        With a Dask `client`, its workers search. A set that scores below `min_score` is no match.
        """
        questions = self._questions(rows, options, like).required()
        return self._request(options).answer(find, questions, k, SetHits, columns)

    @spelled_out
    def query_batches(
        self, rows: Any, k: int = 10, *, columns: Columns = None, **options: Unpack[QueryOptions]
    ) -> Generator[SetHits, None, None]:
        """Do what `query` does a batch at a time, for input of any length.

        All batches see one committed state. The exception is "-" for standard input, whose lines are answered
        as they arrive, each from the latest state.
        """
        return self._request(options).stream(
            find_batches, self._questions(rows, options), k, SetHits, columns
        )

    @spelled_out
    def classify(self, rows: Any, *, level: int = 1, **options: Unpack[ClassifyOptions]) -> "Classes":
        """Give each set a class, as `Vectors.classify` does. `min_votes` is the least score of its best set."""
        from minicolumn.tasks.classifying.classify import classify

        request, questions = self._request(options), self._questions(rows, options)
        return request.answer(classify, questions, Voting.of(options), level, request.again)

    @spelled_out
    def classify_batches(
        self, rows: Any, *, level: int = 1, **options: Unpack[ClassifyOptions]
    ) -> Generator["Classes", None, None]:
        """Do what `classify` does a batch at a time, for input of any length. All batches see one committed state."""
        from minicolumn.tasks.classifying.classify import classify_batches

        request, questions = self._request(options), self._questions(rows, options)
        return request.stream(classify_batches, questions, Voting.of(options), level, request.again)

    @spelled_out
    def explain(
        self, rows: Any = None, k: int = 3, *, like: Any = None, **options: Unpack[ExplainOptions]
    ) -> "Explanation[SetHits]":
        """Show for each of `rows` its k best rows, how their elements compare, and the class histogram.

        `like` takes ids of stored rows instead, and explains each as if it were not stored.
        """
        from minicolumn.tasks.explaining.explain import explain

        questions = self._questions(rows, options, like).required()
        return self._request(options).answer(explain, questions, k, Voting.of(options), SetHits)

    @spelled_out
    def duplicates(
        self,
        k: int = 10,
        *,
        min_score: float = 0.8,
        within: Radii | None = None,
        where: Where = None,
        **options: Unpack[RunningOptions],
    ) -> "Duplicates":
        """Find the pairs of stored sets that score at least `min_score`, at most k for each set."""
        from minicolumn.tasks.cleaning.duplicates import duplicates

        matching = {"min_score": require_size(min_score, "min_score"), "within": within, "where": where}
        with self._request({**options, **matching}).searching() as searcher:
            return duplicates(searcher, k, options.get("progress"))

    @spelled_out
    def evaluate(
        self, rows: Any = None, labels: Any = None, *, level: int = 1, **options: Unpack[EvaluateOptions]
    ) -> "Evaluation":
        """Measure how well `classify` does, as `Vectors.evaluate` does."""
        from minicolumn.tasks.evaluating.of_classes import evaluate_classes

        request, questions = self._request(options), self._questions(rows, options)
        return request.answer(
            evaluate_classes, questions, labels, Holding.of(options), Voting.of(options), level
        )

    def _request(self, options: Options) -> Request:
        matching = options.get("within"), options.get("inhibition", True), options.get("min_score")
        return Request(self._index, partial(Jaccard, *matching), options)

    def _questions(self, rows: Any, options: Options, like: Any = None) -> Questions:
        items = options.get("items")
        if rows is None:
            refuse_given("on stored sets", items=items)
        questions = Questions.of(SetOpener(self._index, items, asking=True), rows, options, like)
        if items is not None and questions.read is None:
            questions.read = ReadOptions()  # only a reader can tell whether the rows have that column
        return questions
