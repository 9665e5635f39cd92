"""Running a task on the committed state of an index."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

from minicolumn.conditions.arguments import reusable
from minicolumn.index.cluster import Cluster
from minicolumn.index.index import Index
from minicolumn.index.reader import Reader
from minicolumn.keywords import Options
from minicolumn.search import filters
from minicolumn.search.local import LOCAL, LocalExecutor
from minicolumn.search.measure import AnyMeasure
from minicolumn.search.query import Executor
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")
Measuring = Callable[[Reader], AnyMeasure]  # makes the measure that a call's options ask for

_LOCAL_ONCE = LocalExecutor(once=True)


class Request:
    """One call's measure, `where` and `client`, which become a `Searcher` for each state that the call reads."""

    def __init__(self, index: Index, measuring: Measuring, options: Options) -> None:
        self._index, self._measuring, self._where = index, measuring, reusable(options.get("where"))
        self._executor: Executor = LOCAL
        if (client := options.get("client")) is not None:
            from minicolumn.search.dask import DaskExecutor

            self._executor = DaskExecutor(Cluster(index.handle.resources, client))

    def answer(
        self,
        task: Callable[[Searcher, Questions, *Arguments], Answer],
        questions: Questions,
        *arguments: *Arguments,
    ) -> Answer:
        """Do a task on the committed state."""
        if questions.is_repeatable:
            return self._index.read(lambda reader: task(self._searcher(reader), questions, *arguments))
        with self.searching() as searcher:
            return task(searcher, questions, *arguments)

    def stream(
        self,
        task: Callable[[Searcher, Questions, *Arguments], Iterator[Answer]],
        questions: Questions,
        *arguments: *Arguments,
    ) -> Generator[Answer, None, None]:
        """Yield the batches of a task, all from one committed state.

        Standard input may stay open for days, so whatever arrives there is answered from the latest state.
        """
        index, executor = self._index, _LOCAL_ONCE if self._executor is LOCAL else self._executor
        if not questions.is_standard_input:
            with index.reader() as reader:
                yield from task(self._searcher(reader, executor), questions, *arguments)
            return

        def answers(asked: Questions) -> list[Answer]:
            return index.read(lambda reader: list(task(self._searcher(reader, executor), asked, *arguments)))

        answers(Questions(questions.opener, []))  # a bad option fails at once
        for answer in questions.arrivals(index.settings().schema, index.cache.budget, answers):
            yield answer
            executor = self._executor

    def again(self, work: Callable[[Searcher], Answer]) -> Answer:
        """Search as the call did, once it has returned."""
        return self._index.read(lambda reader: work(self._searcher(reader)))

    @contextmanager
    def searching(self) -> Iterator[Searcher]:
        """Open the committed state, for work that cannot be started again."""
        with self._index.reader() as reader:
            yield self._searcher(reader)

    def _searcher(self, reader: Reader, executor: Executor | None = None) -> Searcher:
        measure = self._measuring(reader)
        return Searcher(reader, measure, filters.resolve(self._where, reader), executor or self._executor)
