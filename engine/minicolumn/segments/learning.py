"""Rows on their way into segments, from files and from memory."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import InputError
from minicolumn.progress import Progress, Report
from minicolumn.readers import NotANumberError, ReadOptions, Source, Want, open_source
from minicolumn.roles import Roles
from minicolumn.segments.edit import Edit
from minicolumn.segments.history import History
from minicolumn.segments.ingest import Learner, Plan, StaleError
from minicolumn.segments.layout import Built, Layout, build
from minicolumn.segments.schema import Binding, Schema, bind_rows

if TYPE_CHECKING:
    from minicolumn.segments.index import Index

Segments = tuple[list[Built], Schema]  # and what their rows taught


@dataclass(frozen=True)
class RowPlan(Plan):
    before: Schema  # as stored when the plan was made
    binding: Binding
    layout_type: type[Layout]

    @property
    def chunk_rows(self) -> int:
        return self.layout_type(self.binding.schema).capacity

    def wants(self) -> dict[str, Want]:
        return self.binding.wants()

    def prepare(self, table: Any, supplied: Mapping[str, Any] | None = None) -> Segments:
        rows, learnt = self.binding.rows(table, supplied)
        layout = self.layout_type(self.binding.schema)
        pieces = (rows.slice(first, layout.capacity) for first in range(0, len(rows), layout.capacity))
        return [build(layout, piece) for piece in pieces], learnt


class RowLearner(Learner[Edit]):
    def __init__(self, index: "Index", asked: Roles, source_options: Mapping[str, Any] | None = None) -> None:
        self.memory = self.index = index
        self.asked, self.source_options = asked, source_options or {}

    def open(self, path: Any, options: ReadOptions) -> Source:
        schema = self.index._schema()
        expected = Schema(self.asked).known + schema.known
        return self.index._open(path, options, replace(schema, columns=expected), **self.source_options)

    def plan(self, source: Source, supplied: list[str] | None = None) -> RowPlan:
        schema = self.index._schema()
        return RowPlan(schema, bind_rows(schema, self.asked, source, supplied), self.index.layout_type)

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int, Edit]]:
        with self.index._editing() as edit:
            yield edit.connection, edit.record.id, edit

    def add(self, writer: Edit, plan: Any, prepared: Segments) -> range:
        stored, planned = writer.snapshot.schema, plan.binding.schema
        if not any((stored.roles, stored.features) == (s.roles, s.features) for s in (plan.before, planned)):
            raise StaleError
        built, learnt = prepared
        writer.adopt(plan.layout_type(planned.joined(stored).joined(learnt)))
        ranges = [writer.append(segment) for segment in built]
        return range(ranges[0].start, ranges[-1].stop)

    def forget(self, writer: Edit, rows: range) -> None:
        writer.delete_rows(np.arange(rows.start, rows.stop))

    def upserts(self) -> bool:
        return self.index._schema().roles.id is not None

    def committed(self) -> None:
        self.index._tidy()

    def add_rows(self, data: Any, labels: Any, ids: Any, progress: Report | None) -> int:
        """Add rows from memory in one transaction, so that a failure adds none."""
        source, roles = self.open(data, ReadOptions()), self.index._schema().roles
        given = {"label": labels, "id": ids}
        names = {role: getattr(roles, role) or role for role, values in given.items() if values is not None}
        supplied = {name: _column(given[role], f"{role}s") for role, name in names.items()}
        self.asked = Roles.of(**names)
        done = 0
        with self.index._editing() as edit:
            schema = edit.snapshot.schema
            plan = RowPlan(
                schema, bind_rows(schema, self.asked, source, list(supplied)), self.index.layout_type
            )

            def tables() -> Iterator[tuple[Any, dict[str, Any]]]:
                first = 0
                for chunk in source.chunks(plan.chunk_rows):
                    table = chunk.read(plan.wants(), {}).table
                    _require_lengths(supplied, first + len(table), complete=False)
                    yield table, {name: column.slice(first, len(table)) for name, column in supplied.items()}
                    first += len(table)
                _require_lengths(supplied, first, complete=True)

            small = source.rows is not None and source.rows <= plan.chunk_rows
            for prepared in (map if small else self.index._threads.map)(
                lambda pair: plan.prepare(*pair), tables()
            ):
                done += len(self.add(edit, plan, prepared))
                if progress:
                    progress(Progress(source.name, done, done / source.rows if source.rows else None))
        self.committed()
        return done

    def advice(self, error: NotANumberError, files: list[str]) -> NotANumberError | InputError:
        """Add the way out for a column that proves to be text after its numbers were committed."""
        index, schema = self.index, self.index._schema()
        name = next((name for name in schema.features if name.casefold() == error.column.casefold()), "")
        if schema.kinds.get(name) != "number":
            return error
        earlier = dict.fromkeys(record.path for record in History(index).records())
        words = ["minicolumn", "ingest", index._store.label, *earlier, *files, "--index", f"{index.name}_2"]
        words += ["--sets"] if index.kind == "sets" else []
        for role, columns in vars(replace(schema.roles, text=(*schema.roles.text, name))).items():
            for column in [columns] if isinstance(columns, str) else columns or ():
                words += [f"--{role}", column]
        return InputError(
            f"{error}\nNumbers of {name!r} are stored already. If it is text, rebuild the index: {shlex.join(words)}"
        )


def _column(values: Any, name: str) -> Any:
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(f"Give {name} as a list or array with one entry for each row.")
    if isinstance(values, np.ndarray) and values.ndim == 2:
        values = values[:, 0] if values.shape[1] == 1 else values.tolist()
    chunk = next(open_source({name: values}).chunks(2**62), None)
    return [] if chunk is None else chunk.read({name: "verbatim"}, {}).table[0]


def _require_lengths(supplied: Mapping[str, Any], rows: int, complete: bool) -> None:
    for name, column in supplied.items():
        if len(column) < rows or (complete and len(column) > rows):
            raise InputError(
                f"There are {len(column):,} values for {name!r}, but {'' if complete else 'at least '}{rows:,} rows."
            )
