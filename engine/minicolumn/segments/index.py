"""The methods that indexes of vectors and of sets share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from minicolumn.errors import ArgumentError, LimitError, NotFoundError
from minicolumn.limits import MOST_K
from minicolumn.progress import Progress, Report
from minicolumn.readers import NotANumberError, ReadOptions, Source, expand_paths
from minicolumn.roles import Names, Roles
from minicolumn.segments import cells, filters
from minicolumn.segments.columns import Column, describe_columns, preview_columns
from minicolumn.segments.exporting import export_tables
from minicolumn.segments.filters import Where
from minicolumn.segments.ingest import Ingest, Ingested, Paths
from minicolumn.segments.learning import RowLearner
from minicolumn.segments.matches import Matches
from minicolumn.segments.results import Hits, arrow_values
from minicolumn.segments.schema import Schema, bind_queries, listed
from minicolumn.segments.search import Request, Searcher, search
from minicolumn.segments.stored import Stored
from minicolumn.segments.view import Snapshot, View

Result = TypeVar("Result")

_BATCH_ENTRIES = 2**21  # queries times k, at once


class Index(Stored, ABC):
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
        **settings: Any,
    ) -> list[Ingested]:
        """Add the rows of files and folders, committing as it goes. Running it again is always safe.

        An unfinished or grown file is resumed and a finished one is skipped. A file that has changed otherwise
        is upserted if the index has ids, and else needs `append` or `replace`. The index remembers the
        columns' roles. With `rejects`, bad rows are written to that file and the rest carry on.
        """
        learner = RowLearner(self, Roles.of(label, id, keep, ignore, text), settings)
        try:
            return Ingest(learner, read or ReadOptions(), append, replace, rejects, progress).run(files)
        except NotANumberError as error:
            given = [files] if isinstance(files, str | os.PathLike) else files
            raise learner.advice(error, [os.fspath(path) for path in given]) from None

    @property
    def columns(self) -> list[Column]:
        """The role and kind of each column."""
        return describe_columns(self._schema())

    def preview(self, file: Any, *, read: ReadOptions | None = None, **options: Any) -> list[Column]:
        """The roles and kinds that `ingest`, given the same role options, would find in a file's first rows."""
        roles = Roles.of(**{name: options.pop(name) for name in vars(Roles()) if name in options})
        learner = RowLearner(self, roles, options)
        path = expand_paths([os.fspath(file)])[0]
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
        **matching: Any,
    ) -> Any:
        """The k best stored rows for each of `rows` (in memory, or a file), as Hits.

        `like` takes ids of stored rows as the queries. `where` picks the rows that may be found.
        """
        if (rows is None) == (like is None):
            raise ArgumentError("Give either rows to query with, or the ids of stored rows (--like).")

        def work(view: View) -> Hits:
            searcher, request = self._search_plan(view, Request(require_count(k, "k")), where, matching)
            if like is None:
                return searcher.hits_type(
                    Matches.joined(list(self._matches(view, searcher, request, rows, read, progress))), k
                )
            table, names = self._stored_rows(view, like)
            return searcher.hits_type(
                replace(search(view, searcher, searcher.queries(table), request), names=names), k
            )

        return self._answer(rows, work)

    def query_batches(
        self,
        rows: Any,
        k: int = 10,
        *,
        where: Where = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
        **matching: Any,
    ) -> Iterator[Hits]:
        """Like `query`, a batch at a time, for input of any length. All batches see one committed state."""
        with self._viewing() as view:
            searcher, request = self._search_plan(
                view, Request(require_count(k, "k"), once=True), where, matching
            )
            for matches in self._matches(view, searcher, request, rows, read, progress):
                yield searcher.hits_type(matches, matches.entries.shape[1])

    def get(self, ids: Any) -> Any:
        """The stored rows with these ids, in their order, as an Arrow table that starts with the id."""
        with self._viewing() as view:
            table, names = self._stored_rows(view, ids)
            schema = view.snapshot.schema
        table = _as_given(table, schema)
        if schema.roles.id is not None:
            return table.select(
                [schema.roles.id, *(name for name in table.column_names if name != schema.roles.id)]
            )
        return table.add_column(0, "id" if "id" not in table.column_names else "row_number", names)

    def delete(self, ids: Any = None, *, where: Where = None) -> int:
        """Delete the rows with these ids, or those that meet `where`, and give their number."""
        if (ids is None) == (not where):
            raise ArgumentError("Give either the ids of the rows to delete, or a condition (--where).")
        with self._editing() as edit:
            count = 0 if ids is None else edit.delete_rows(edit.view.row_numbers(_listed(ids)))
            conditions = filters.parse(where, edit.snapshot.schema)
            for segment in list(edit.snapshot.segments) if conditions else ():
                if len(positions := np.flatnonzero(filters.passing(edit.view, segment, conditions))):
                    count += edit.delete(segment, positions)
        self._tidy()
        return count

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        where: Where = None,
        file_format: str | None = None,
        progress: Report | None = None,
    ) -> int:
        """Write the live rows in their order, and give their number.

        The format goes by the file's ending: .csv, .jsonl, or else Parquet, which loses nothing.
        """
        with self._viewing() as view:
            tables = (_as_given(table, view.snapshot.schema) for table in self._tables(view, where, progress))
            return export_tables(tables, path, file_format, self._store.backend.address)

    def _tables(self, view: View, where: Where, progress: Report | None) -> Iterator[Any]:
        conditions, stored, done = filters.parse(where, view.snapshot.schema), view.snapshot.segments, 0
        if not stored:
            yield _no_rows(view.snapshot.schema)
        for number, segment in enumerate(stored, 1):
            positions, _ = view.in_row_order(
                segment, np.flatnonzero(filters.passing(view, segment, conditions))
            )
            yield view.table(segment, positions)
            done += len(positions)
            if progress:
                progress(Progress("export", done, number / len(stored)))

    def _stored_rows(self, view: View, ids: Any) -> tuple[Any, Any]:
        """The rows with these ids, and the ids as an Arrow array."""
        keys, schema = _listed(ids), view.snapshot.schema
        wanted = view.row_numbers(keys)
        places = [
            (segment, *view.in_row_order(segment, positions)) for segment, positions in view.locate(wanted)
        ]
        found = np.concatenate([np.empty(0, np.int64), *(rows for *_, rows in places)])
        if absent := [cells.text_of(keys[i]) for i in np.flatnonzero(~np.isin(wanted, found))]:
            raise NotFoundError(f"The index {self.name!r} has no row with the id {listed(absent)}.")
        tables = [view.table(segment, positions) for segment, positions, _ in places] or [_no_rows(schema)]
        table = pa.concat_tables(tables).take(np.searchsorted(found, wanted))
        id_name = schema.roles.id
        return table, pa.array(wanted) if id_name is None else arrow_values(
            cells.whole(table[id_name]), schema, id_name
        )

    def _answer(self, rows: Any, work: Callable[[View], Result]) -> Result:
        """Only what can be read twice may be tried without a transaction first."""
        if isinstance(rows, np.ndarray | list | dict) or hasattr(rows, "shape"):
            return self._read(work)
        with self._viewing() as view:
            return work(view)

    def _search_plan(
        self, view: View, request: Request, where: Where, matching: dict[str, Any]
    ) -> tuple[Searcher, Request]:
        if where:
            request = replace(
                request, conditions=request.conditions + filters.parse(where, view.snapshot.schema)
            )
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
        queries = searcher.direct(rows) if isinstance(rows, np.ndarray) and len(rows) <= size else None
        if queries is not None and progress is None:
            yield search(view, searcher, queries, request)
            return
        for table, names in self._query_tables(view.snapshot.schema, rows, size, read, progress):
            yield replace(search(view, searcher, searcher.queries(table), request), names=names)

    def _query_tables(
        self,
        schema: Schema,
        rows: Any,
        size: int,
        read: ReadOptions | None,
        progress: Report | None,
        carried: Iterable[str] = (),
    ) -> Iterator[tuple[Any, Any]]:
        """At least one table of queries, each with its `Matches.names`."""
        source, id_name = self._open(rows, read or ReadOptions(), schema), schema.roles.id
        binding = bind_queries(
            schema, source, [id_name, *carried], by_position=isinstance(rows, str | os.PathLike)
        )
        choices: dict[str, Any] = {}
        done = 0
        for chunk in source.chunks(size):
            batch = chunk.read(binding.wants(undecided="text"), choices)
            choices |= batch.choices
            table, _ = binding.rows(batch.table)
            named = id_name is not None and id_name in binding.columns
            yield table, cells.whole(batch.table[binding.columns[id_name]]) if id_name and named else done
            done += len(table)
            if progress:
                progress(Progress(source.name, done, chunk.fraction))
        if not done:
            yield _no_rows(binding.schema), 0


def require_count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 1:
        raise ArgumentError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if value > MOST_K:
        raise LimitError(f"{name} is {value:,}; the limit is {MOST_K:,}. To read many rows, use export.")
    return int(value)


def _listed(ids: Any) -> list[Any]:
    if isinstance(ids, str) or not np.iterable(ids):
        return [ids]
    return list(
        ids.to_pylist()
        if hasattr(ids, "to_pylist")
        else ids.ravel().tolist()
        if isinstance(ids, np.ndarray)
        else ids
    )


def _no_rows(schema: Schema) -> Any:
    empty = (
        pa.nulls(0, cells.TEXT if name in schema.carried else pa.null())
        for name in chain(schema.features, schema.carried)
    )
    return pa.Table.from_arrays(list(empty), [*schema.features, *schema.carried])


def _as_given(table: Any, schema: Schema) -> Any:
    """Stored rows with the first source's order of columns, and carried columns in their own types."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {name: arrow_values(columns[name], schema, name) for name in schema.carried}
    return pa.table({name: columns[name] for name in chain(schema.known, columns) if name in columns})
