"""What indexes of vectors and of sets offer alike. Each method is a thin call of a task."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar, TypeVarTuple, cast

import pyarrow as pa

from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import NotANumberError, ReadOptions, check_options, expand_paths
from minicolumn.index import cells, checking, compacting
from minicolumn.index.checked import Checked
from minicolumn.index.cluster import Client, Cluster
from minicolumn.index.handle import describe
from minicolumn.index.index import Index
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Label
from minicolumn.ingest.adding import add_rows
from minicolumn.ingest.columns import Column, describe_columns, preview_columns
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.dask import dask_runner
from minicolumn.ingest.pipeline import Ingest, Paths, listed_paths
from minicolumn.ingest.rebuilding import with_rebuild_advice
from minicolumn.ingest.rows import Opener, RowSink
from minicolumn.ingest.snapshots import mirror_files
from minicolumn.progress import Report
from minicolumn.search import filters
from minicolumn.search.dask import DaskExecutor
from minicolumn.search.filters import Reusable, Where, reusable
from minicolumn.search.local import LocalExecutor
from minicolumn.search.measure import AnyMeasure
from minicolumn.search.query import Executor
from minicolumn.search.searcher import Searcher
from minicolumn.store.indexes import Json
from minicolumn.store.sizes import Sizes, stored_bytes
from minicolumn.tasks import links as linking
from minicolumn.tasks import rows as stored_rows
from minicolumn.tasks.classes import Classes
from minicolumn.tasks.classify import classify, classify_batches
from minicolumn.tasks.deciding import Voting
from minicolumn.tasks.questions import Questions

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
Measuring = Callable[[Reader], AnyMeasure]  # makes the measure that a call's options ask for

_LOCAL, _LOCAL_ONCE = LocalExecutor(), LocalExecutor(once=True)


class RowIndex:
    """The methods that need no matching options. `Vectors` and `Sets` add those that do."""

    def __init__(self, index: Index, opener: Opener) -> None:
        self.name, self._index, self._opener = index.handle.name, index, opener

    def __repr__(self) -> str:
        return repr(self._index.handle)

    def __len__(self) -> int:
        return int(self._index.handle.record().summary["rows"])

    def __bool__(self) -> bool:
        return True

    def info(self) -> Json:
        """Give the index's name and kind, its number of rows, and other figures about it."""
        return describe(self._index.handle.record())

    @property
    def columns(self) -> list[Column]:
        """The role and kind of each column."""
        return describe_columns(self._index.settings().schema)

    def add(
        self,
        rows: Any,
        labels: Any = None,
        ids: Any = None,
        progress: Report | None = None,
        *,
        targets: Any = None,
    ) -> int:
        """Add rows from memory, all or none, and give their number once they are committed.

        Labels, targets and ids are columns of `rows`, or are given here. A row's label may be a list of labels.
        A known id replaces its row, but keeps the label, target and kept cells that the new row does not mention.
        """
        return add_rows(
            self._index, self._opener, rows, {"label": labels, "id": ids, "target": targets}, progress
        )

    def get(self, ids: Any) -> pa.Table:
        """Give the stored rows with these ids, in their order, as an Arrow table that starts with the id."""
        with self._index.reader() as reader:
            return stored_rows.get(reader, ids)

    def delete(
        self, ids: Any = None, *, where: Where = None, dry_run: bool = False, all: bool = False
    ) -> int:
        """Delete the rows with these ids, or those that meet `where`, and give their number.

        A `dry_run` only counts them. A condition that every row meets is refused unless `all` is true, and
        `all` alone deletes every row.
        """
        return stored_rows.delete(self._index, ids, reusable(where), dry_run, all)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        where: Where = None,
        file_format: str | None = None,
        progress: Report | None = None,
    ) -> int:
        """Write the stored rows to a file in their order, and give their number.

        The format goes by the file's ending: .csv, .jsonl, or else Parquet. Parquet loses nothing: it also
        holds the columns' roles and kinds, tuned defaults and links, and a new index takes them from it.
        """
        protected = self._index.handle.protected()
        with self._index.reader(fresh=True) as reader:  # which leaves the cache to searches
            tables = stored_rows.stored_tables(
                reader, reusable(where), self._index.cache.budget // 2, progress
            )
            return stored_rows.export(reader, tables, path, file_format, protected)

    @property
    def links(self) -> dict[Label | None, list[Label]]:
        """The parents of each label that has any."""
        return linking.given_links(self._index.settings())

    def link(self, links: Any, *, read: ReadOptions | None = None) -> int:
        """Give labels their parents, in place of any they had, and return the number of levels.

        `links` is a dict from labels to a parent or a list of parents. It may also be a list of (label, parent)
        pairs, or a file in which each column holds the parents of the one before.
        """
        return linking.relink(self._index, linking.read_links(links, read), [])

    def unlink(self, labels: Any) -> int:
        """Take away the parents of these labels, and return the number of levels."""
        return linking.relink(self._index, {}, list(map(cells.text_of, stored_rows.id_list(labels))))

    def check(self, repair: bool = False, progress: Report | None = None) -> Checked:
        """Look for damage: verify the checksums, ids and counts, and compare the postings with the values.

        With `repair`, rebuild from the stored values whatever is wrong and can be derived from them.
        """
        return checking.check(self._index, repair, progress)

    def compact(self, progress: Report | None = None) -> None:
        """Put all rows in order, remove all traces of deleted rows, and give free space back to the disk."""
        compacting.compact(self._index, progress)
        self._index.handle.store.vacuum()

    def _sizes(self, measuring: Measuring) -> Sizes:
        with self._index.reader() as reader:
            loaded = sum(map(measuring(reader).form.size, reader.segments))
            # Beside its searched form, a row has a number, and a code for each id, label or kept cell.
            beside = (8 + 4 * len(reader.schema.carried)) * sum(each.row_count for each in reader.segments)
            return Sizes(stored_bytes(reader.loader.connection, reader.snapshot.record), loaded + beside)

    def _ingest(
        self, ingest: Ingest, files: Paths, client: Client, mirror: bool, force: bool, *own_options: Option
    ) -> list[Ingested]:
        """Run an ingest, here or on a cluster. Advice on how to run it again includes the kind's `own_options`."""
        if mirror:
            return [mirror_files(ingest, files, force, client is not None)]
        if force:
            raise ArgumentError(Option("force", True), " has no effect without ", Option("mirror", True), ".")
        paths, resources = listed_paths(files), self._index.handle.resources
        try:
            with (
                nullcontext() if client is None else dask_runner(Cluster(resources, client)) as ingest.runner
            ):
                return ingest.run(paths)
        except NotANumberError as error:
            asked = cast(RowSink, ingest.sink).asked
            raise with_rebuild_advice(error, self._index, asked, paths, ingest.options, own_options) from None

    def _preview(self, sink: RowSink, file: Any, read: ReadOptions | None) -> list[Column]:
        paths, read = expand_paths(listed_paths([file])), read or ReadOptions()
        check_options(paths, read)
        return preview_columns(sink, sink.open(paths[0], read))

    def _answer(
        self,
        measuring: Measuring,
        where: Where | Reusable,
        client: Client,
        task: Callable[[Searcher, Questions, *Arguments], Result],
        questions: Questions,
        *arguments: *Arguments,
    ) -> Result:
        """Do a task on the committed state."""
        executor, condition = self._executor(client, _LOCAL), reusable(where)

        def work(reader: Reader) -> Result:
            return task(_searcher(reader, measuring, condition, executor), questions, *arguments)

        if questions.is_repeatable:
            return self._index.read(work)
        with self._index.reader() as reader:
            return work(reader)

    def _stream(
        self,
        measuring: Measuring,
        where: Where | Reusable,
        client: Client,
        task: Callable[[Searcher, Questions, *Arguments], Iterator[Result]],
        questions: Questions,
        *arguments: *Arguments,
    ) -> Generator[Result, None, None]:
        """Yield the batches of a task, all from one committed state.

        Standard input may stay open for days, so whatever arrives there is answered from the latest state.
        """
        executor, condition = self._executor(client, _LOCAL_ONCE), reusable(where)
        if questions.is_standard_input:

            def answers(asked: Questions, reader: Reader) -> list[Result]:
                return list(task(_searcher(reader, measuring, condition, executor), asked, *arguments))

            self._index.read(partial(answers, Questions(self._opener, [])))  # a bad option fails at once
            for arrival in questions.arrivals(self._index.settings().schema, self._index.cache.budget):
                yield from self._index.read(partial(answers, arrival))
                executor = self._executor(client, _LOCAL)
            return
        with self._index.reader() as reader:
            yield from task(_searcher(reader, measuring, condition, executor), questions, *arguments)

    def _classify(
        self,
        measuring: Measuring,
        where: Where,
        client: Client,
        questions: Questions,
        voting: Voting,
        level: int,
    ) -> Classes:
        again = partial(self._search_again, measuring, condition := reusable(where), client)
        return self._answer(measuring, condition, client, classify, questions, voting, level, again)

    def _classify_batches(
        self,
        measuring: Measuring,
        where: Where,
        client: Client,
        questions: Questions,
        voting: Voting,
        level: int,
    ) -> Generator[Classes, None, None]:
        again = partial(self._search_again, measuring, condition := reusable(where), client)
        return self._stream(measuring, condition, client, classify_batches, questions, voting, level, again)

    def _search_again(
        self, measuring: Measuring, where: Reusable, client: Client, work: Callable[[Searcher], Result]
    ) -> Result:
        """Search as a call did, once that call has returned."""
        executor = self._executor(client, _LOCAL)
        return self._index.read(lambda reader: work(_searcher(reader, measuring, where, executor)))

    def _executor(self, client: Client, local: LocalExecutor) -> Executor:
        return local if client is None else DaskExecutor(Cluster(self._index.handle.resources, client))


def _searcher(reader: Reader, measuring: Measuring, where: Reusable, executor: Executor) -> Searcher:
    return Searcher(reader, measuring(reader), filters.resolve(where, reader), executor)
