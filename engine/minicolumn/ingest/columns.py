"""Telling users what each column was taken for."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from minicolumn.formats import Source
from minicolumn.formats.arrays import is_list
from minicolumn.index import cells
from minicolumn.index.schema import Schema
from minicolumn.ingest.rows import RowSink

_FEWEST_ROWS = 20  # below this, any column may happen to be distinct
_DISTINCT_SHARE = 0.9


@dataclass(frozen=True)
class Column:
    """The role and kind of one column."""

    name: str  # the column's name
    role: str  # "feature", "label", "target", "id", "kept" or "ignored"
    kind: str | None  # "number" or "text" for a feature, once it has had a present cell
    note: str | None = None  # advice from `preview`, such as that it looks like an id


def describe_columns(schema: Schema) -> list[Column]:
    given = schema.roles
    roles = dict.fromkeys(schema.features, "feature") | dict.fromkeys(given.keep, "kept")
    single = {given.label: "label", given.target: "target", given.id: "id"}
    roles |= {name: role for name, role in single.items() if name is not None}
    names = dict.fromkeys([*schema.known, *schema.features])
    return [Column(name, roles.get(name, "ignored"), schema.kinds.get(name)) for name in names]


def preview_columns(sink: RowSink, source: Source) -> list[Column]:
    plan = sink.plan(source)
    chunk = next(source.chunks(plan.chunk_rows), None)
    if chunk is None:
        return describe_columns(plan.binding.schema)
    rows, learnt = plan.binding.rows(chunk.read(plan.wants(), {}).table)
    values = dict(zip(rows.column_names, rows.columns, strict=True))
    return [
        replace(column, note=_note(values[column.name])) if column.role == "feature" else column
        for column in describe_columns(plan.binding.schema.joined(learnt))
    ]


def _note(column: pa.ChunkedArray) -> str | None:
    if pa.types.is_timestamp(column.type):
        return "dates, as UTC seconds"
    if is_list(column.type) or len(column) < _FEWEST_ROWS:
        return None
    numbers = cells.to_numbers(column)
    could_be = cells.kind_of(column.type) == "text" or (numbers == np.rint(numbers)).all()
    if could_be and len(np.unique(numbers)) >= _DISTINCT_SHARE * len(numbers):
        return "looks like an id: consider the role id, keep or ignore"
    return None
