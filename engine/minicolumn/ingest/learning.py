"""Rows on their way into segments, from files and from memory."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import InputError
from minicolumn.formats import ReadOptions, Source, Want, open_source
from minicolumn.formats.memory import is_column
from minicolumn.index import cells
from minicolumn.index.codec import Built, Layout, build
from minicolumn.index.schema import Schema
from minicolumn.index.writer import Edit, locate_range
from minicolumn.ingest.binding import Binding, bind_rows
from minicolumn.ingest.heritage import Heritage
from minicolumn.ingest.learner import Learner, Plan, StaleError
from minicolumn.progress import Progress, Report
from minicolumn.roles import Roles

if TYPE_CHECKING:
    from minicolumn.tasks.index import Index

Segments = tuple[list[Built], Schema]  # and what their rows taught


@dataclass(frozen=True)
class RowPlan(Plan):
    before: Schema  # as stored when the plan was made
    binding: Binding
    layout_type: type[Layout]
    last_column: str | None = None  # of each line, in delimited text
    settings: dict[str, Any] = field(default_factory=dict)  # that an export hands down

    @property
    def chunk_rows(self) -> int:
        return self.layout_type(self.binding.schema).capacity

    def wants(self) -> dict[str, Want]:
        wants, id_column = self.binding.wants(), self.binding.id_column
        return wants if id_column is None else wants | {id_column: "id"}

    def trailing_id(self, table: Any) -> str | None:
        id_column, last = self.binding.id_column, table[-1:].to_pylist()[0]
        # A line of an id and its items also ends in the id while it has no item yet.
        if id_column is not None and (id_column == self.last_column or last.get(self.last_column) == []):
            return cells.text_of(last[id_column])
        return None

    def prepare(self, table: Any, supplied: Mapping[str, Any] | None = None) -> Segments:
        rows, learnt = self.binding.rows(table, supplied)
        layout = self.layout_type(self.binding.schema)
        return [build(layout, piece) for piece in layout.pieces(rows)], learnt


class RowLearner(Learner[Edit]):
    def __init__(self, index: "Index", asked: Roles, source_options: Mapping[str, Any] | None = None) -> None:
        self.handle, self.index = index._handle, index
        self.asked, self.source_options = asked, source_options or {}

    def open(self, path: Any, options: ReadOptions) -> Source:
        schema = self.index._schema()
        expected = Schema(self.asked).known + schema.known
        roles = replace(schema.roles, id=schema.roles.id or self.asked.id)  # it groups a long table of sets
        schema = replace(schema, roles=roles, columns=expected)
        return self.index._open(path, options, schema, **self.source_options)

    def plan(self, source: Source) -> RowPlan:
        before = schema = self.index._schema()
        asked, settings = self.asked, {}
        if not before.features:
            heritage = Heritage.of(source, self.index.kind, before.roles.extended(asked, fresh=True))
            if heritage is not None:
                schema, asked, settings = heritage.schema, Roles(), heritage.settings
        binding = bind_rows(schema, asked, source)
        last_column = source.columns[-1] if source.options.file_format == "csv" else None
        return RowPlan(before, binding, self.index.layout_type, last_column, settings)

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int, Edit]]:
        with self.index._editing() as edit:
            yield edit.connection, edit.record.id, edit

    def add(self, writer: Edit, plan: Any, prepared: Segments) -> range:
        stored, planned = writer.snapshot.schema, plan.binding.schema
        if not any((stored.roles, stored.features) == (s.roles, s.features) for s in (plan.before, planned)):
            raise StaleError
        built, learnt = prepared
        if not stored.features:
            writer.record.settings.update(plan.settings)
        writer.adopt(plan.layout_type(planned.joined(stored).joined(learnt)))
        ranges = [writer.append(segment) for segment in built]
        return range(ranges[0].start, ranges[-1].stop)

    def finish(self, writer: Edit, plan: Any) -> None:
        """A first file with no rows still gives the index its roles."""
        stored = writer.snapshot.schema
        if not stored.features and stored.roles == plan.before.roles:
            writer.adopt(plan.layout_type(Schema(plan.binding.schema.roles)))

    def forget(self, writer: Edit, rows: range) -> None:
        for segment, positions in locate_range(writer.view, rows):
            writer.delete(segment, positions)

    def row_of(self, writer: Edit, key: str) -> int | None:
        row = int(writer.view.row_numbers([key])[0]) if writer.snapshot.segments else -1
        return None if row < 0 else row

    def holds(self, rows: range) -> bool:
        with self.index._viewing() as view:
            return sum(len(positions) for _, positions in locate_range(view, rows)) == len(rows)

    def upserts(self) -> bool:
        return self.index._schema().roles.id is not None

    def committed(self) -> None:
        self.index._tidy()

    def add_rows(self, data: Any, labels: Any, ids: Any, progress: Report | None) -> int:
        """Add rows from memory in one transaction, so that a failure adds none."""
        source, roles = self.open(data, ReadOptions()), self.index._schema().roles
        given = {"label": labels, "id": ids}
        names = {role: getattr(roles, role) or role for role, values in given.items() if values is not None}
        supplied = {name: supplied_column(given[role], f"{role}s") for role, name in names.items()}
        self.asked = Roles.of(**names)
        if source.rows == 0 and not source.columns:  # an empty list has no columns to match
            require_lengths(supplied, 0, complete=True)
            return 0
        done = 0
        with self.index._editing() as edit:
            schema = edit.snapshot.schema
            binding = bind_rows(schema, self.asked, source, list(supplied))
            plan = RowPlan(schema, binding, self.index.layout_type)

            def tables() -> Iterator[tuple[Any, dict[str, Any]]]:
                first = 0
                for chunk in source.chunks(plan.chunk_rows):
                    table = chunk.read(plan.wants(), {}).table
                    require_lengths(supplied, first + len(table), complete=False)
                    yield table, {name: column.slice(first, len(table)) for name, column in supplied.items()}
                    first += len(table)
                require_lengths(supplied, first, complete=True)

            small = source.rows is not None and source.rows <= plan.chunk_rows
            mapped = map if small else self.index._threads.map
            for prepared in mapped(lambda pair: plan.prepare(*pair), tables()):
                done += len(self.add(edit, plan, prepared))
                if progress:
                    progress(Progress(source.name, done, done / source.rows if source.rows else None))
        self.committed()
        return done


def supplied_column(values: Any, name: str) -> Any:
    if len(getattr(values, "shape", ())) == 2 and (values := np.asarray(values)).ndim == 2:
        values = values[:, 0] if values.shape[1] == 1 else values.tolist()
    if isinstance(values, str | bytes | Mapping | Set) or not np.iterable(values):
        raise InputError(f"Give {name} as a list or array with one entry for each row, in their order.")
    if not is_column(values):
        values = list(values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "U":
        values = values.tolist()  # the reader would take these for cells of a text file, and trim them
    chunk = next(open_source({name: values}).chunks(2**62), None)
    return [] if chunk is None else chunk.read({name: "verbatim"}, {}).table[0]


def require_lengths(supplied: Mapping[str, Any], rows: int, complete: bool) -> None:
    for name, column in supplied.items():
        if len(column) < rows or (complete and len(column) > rows):
            raise InputError(
                f"There are {len(column):,} values for {name!r}, but {'' if complete else 'at least '}{rows:,} rows."
            )
