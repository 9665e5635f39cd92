"""Learning and searching, as indexes of vectors and of sets share them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from minicolumn.errors import ArgumentError, LimitError
from minicolumn.formats import NotANumberError, ReadOptions, Source, expand_paths
from minicolumn.formats.arrays import whole
from minicolumn.index.reader import Snapshot, View
from minicolumn.index.schema import Schema
from minicolumn.ingest.binding import bind_queries
from minicolumn.ingest.columns import Column, describe_columns, preview_columns
from minicolumn.ingest.learning import RowLearner
from minicolumn.ingest.pipeline import Ingest, Ingested, Paths, listed_paths
from minicolumn.ingest.rebuilding import with_rebuild_command
from minicolumn.ingest.steps import Runner
from minicolumn.limits import MOST_K
from minicolumn.progress import Progress, Report
from minicolumn.roles import Names, Roles
from minicolumn.search import filters
from minicolumn.search.cluster import Cluster, ClusterRunner
from minicolumn.search.filters import Where
from minicolumn.search.matches import Matches
from minicolumn.search.results import Hits
from minicolumn.search.search import Request, Searcher, search
from minicolumn.tasks.rows import Rows, no_rows

Result = TypeVar("Result")
AnyRequest = TypeVar("AnyRequest", bound=Request)

_BATCH_ENTRIES = 2**21  # queries times k, at once


class Index(Rows, ABC):
    @abstractmethod
    def _open(self, data: Any, options: ReadOptions, schema: Schema, **settings: Any) -> Source:
        """A source of rows or of queries."""

    @abstractmethod
    def _searcher(self, snapshot: Snapshot, matching: dict[str, Any]) -> Searcher:
        """The search that a call's matching options (such as `radius`) ask for."""

    def ingest(
        self,
        files: Paths,
        *,
        label: str | None = None,
        id: str | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        read: ReadOptions | None = None,
        append: bool = False,
        replace: bool = False,
        rejects: str | os.PathLike[str] | None = None,
        progress: Report | None = None,
        client: Any = None,
        **settings: Any,
    ) -> list[Ingested]:
        """Add the rows of files and folders, committing as it goes. Running it again is always safe.

        An unfinished or grown file is resumed and a finished one is skipped. A file that has changed otherwise
        is upserted if the index has ids, and else needs `append` or `replace`. `replace` also reloads a file
        that has lost rows. The index remembers the columns' roles, and takes those of an export. With
        `rejects`, bad rows are written to that file and the rest carry on. With a Dask `client`, its
        workers read the files and write the segments.
        """
        learner = RowLearner(self, Roles.of(label, id, keep, ignore, text), settings)
        paths, read = listed_paths(files), read or ReadOptions()
        try:
            runner = Runner if client is None else partial(ClusterRunner, client=client)
            return Ingest(learner, read, append, replace, rejects, progress, runner).run(paths)
        except NotANumberError as error:
            raise with_rebuild_command(error, self, paths, read, settings) from None

    @property
    def columns(self) -> list[Column]:
        """The role and kind of each column."""
        return describe_columns(self._schema())

    def preview(self, file: Any, *, read: ReadOptions | None = None, **options: Any) -> list[Column]:
        """The roles and kinds that `ingest`, given the same role options, would find in a file's first rows."""
        roles = Roles.of(**{name: options.pop(name) for name in vars(Roles()) if name in options})
        learner = RowLearner(self, roles, options)
        path = expand_paths(listed_paths([file]))[0]
        return preview_columns(learner, learner.open(path, read or ReadOptions()))

    def add(self, rows: Any, labels: Any = None, ids: Any = None, progress: Report | None = None) -> int:
        """Add rows from memory, all or none, committed on return. A known id replaces its row.

        Labels and ids are columns of `rows`, or given here. A row's label may be a list of labels.
        """
        return RowLearner(self, Roles()).add_rows(rows, labels, ids, progress)

    def query(
        self,
        rows: Any = None,
        k: int = 10,
        *,
        like: Any = None,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Any = None,
        **matching: Any,
    ) -> Any:
        """The k best stored rows for each of `rows` (in memory, or a file), as Hits.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        With a Dask `client`, its workers search.
        """
        if (rows is None) == (like is None):
            raise ArgumentError("Give either rows to query with, or the ids of stored rows (--like).")
        asked = self._on(client, Request(require_count(k, "k")))

        def work(view: View) -> Hits:
            searcher, request = self._search_plan(view, asked, where, matching)
            if like is None:
                batches = self._matches(view, searcher, request, rows, read, progress)
                return searcher.hits_type(Matches.joined(list(batches)), k)
            table, names = self._stored_rows(view, like)
            return searcher.hits_type(search(view, searcher, searcher.queries(table), request, names), k)

        return self._answer(rows, work)

    def query_batches(
        self,
        rows: Any,
        k: int = 10,
        *,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        client: Any = None,
        **matching: Any,
    ) -> Iterator[Hits]:
        """Like `query`, a batch at a time, for input of any length. All batches see one committed state."""
        asked = self._on(client, Request(require_count(k, "k"), once=True))
        with self._viewing() as view:
            searcher, request = self._search_plan(view, asked, where, matching)
            for matches in self._matches(view, searcher, request, rows, read, progress):
                yield searcher.hits_type(matches, matches.entries.shape[1])

    def _on(self, client: Any, request: AnyRequest) -> AnyRequest:
        return request if client is None else replace(request, remote=Cluster(self._handle, client).search)

    def _answer(self, rows: Any, work: Callable[[View], Result]) -> Result:
        """Only what can be read twice may be tried without a transaction first."""
        if isinstance(rows, np.ndarray | list | dict) or hasattr(rows, "shape"):
            return self._read(work)
        with self._viewing() as view:
            return work(view)

    def _search_plan(
        self, view: View, request: Request, where: Where, matching: dict[str, Any]
    ) -> tuple[Searcher, Request]:
        if conditions := filters.resolve(where, view):
            request = replace(request, conditions=request.conditions + conditions)
        return self._searcher(view.snapshot, matching), request

    def _matches(
        self,
        view: View,
        searcher: Searcher,
        request: Request,
        rows: Any,
        read: ReadOptions | None,
        progress: Report | None,
    ) -> Iterator[Matches]:
        """At least one batch."""
        size = max(min(searcher.batch_rows, _BATCH_ENTRIES // request.k), 1)
        done = 0
        for part in _slices(rows, size) if read is None and progress is None else ():
            if (queries := searcher.direct(part, size)) is None:
                break
            yield search(view, searcher, queries, request, done)
            done += len(queries)
            if part is rows or done == len(rows):
                return
        for table, names in self._query_tables(view.snapshot.schema, searcher, rows, size, read, progress):
            if done:  # an array, of which a late part needed the reader
                table, names = table[max(done - names, 0) :], max(done, names)
            yield search(view, searcher, searcher.queries(table), request, names)

    def _query_tables(
        self,
        schema: Schema,
        searcher: Searcher,
        rows: Any,
        size: int,
        read: ReadOptions | None,
        progress: Report | None,
        carried: Iterable[str] = (),
    ) -> Iterator[tuple[Any, Any]]:
        """At least one table of queries, each with its `Matches.names`."""
        source = self._open(rows, read or ReadOptions(), schema, **searcher.source_options)
        if source.rows == 0 and not source.columns:  # an empty list has no columns to match
            yield no_rows(schema), 0
            return
        is_file = isinstance(rows, str | os.PathLike)
        binding = bind_queries(schema, source, [schema.roles.id, *carried], by_position=is_file)
        choices: dict[str, Any] = {}
        done = 0
        for chunk in source.chunks(size):
            batch = chunk.read(binding.wants(undecided="text"), choices)
            choices |= batch.choices
            table, _ = binding.rows(batch.table)
            yield table, done if binding.id_column is None else whole(batch.table[binding.id_column])
            done += len(table)
            if progress:
                progress(Progress(source.name, done, chunk.fraction))
        if not done:
            yield no_rows(binding.schema), 0


def _slices(rows: Any, size: int) -> Iterable[Any]:
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and len(rows) > size:
        return (rows[first : first + size] for first in range(0, len(rows), size))
    return (rows,)


def require_count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 1:
        raise ArgumentError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if value > MOST_K:
        raise LimitError(f"{name} is {value:,}; the limit is {MOST_K:,}. To read many rows, use export.")
    return int(value)
