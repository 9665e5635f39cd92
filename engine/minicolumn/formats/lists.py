"""The one way in for sets and sequences: sources with a column of lists."""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.errors import InputError, NotFoundError, Option, ReadOption
from minicolumn.formats.arrays import Column, from_lengths, whole
from minicolumn.formats.cells import Origin
from minicolumn.formats.cutting import head_records
from minicolumn.formats.delimited_source import open_delimited
from minicolumn.formats.header import PROSE_COMMENT, sample_columns, sample_rows
from minicolumn.formats.json_document import load_json
from minicolumn.formats.json_lines import JsonLinesSource
from minicolumn.formats.list_lines import ITEMS, is_wordy, open_list_lines
from minicolumn.formats.long_table import gather_lists
from minicolumn.formats.memory import is_from, open_memory, to_column
from minicolumn.formats.names import find_column, is_place, match_columns
from minicolumn.formats.notation import is_number, is_value
from minicolumn.formats.opening import DETECT, memory_origin, open_stream, open_table
from minicolumn.formats.sniffing import find_dialect
from minicolumn.formats.source import Source
from minicolumn.formats.streams import Stream
from minicolumn.formats.tables import TableSource, holds_lists, load_npy
from minicolumn.read_options import ReadOptions


def _choose_items(source: Source, items: str | None, id: str | None, expect: Collection[str]) -> str:
    names = ", ".join(map(repr, source.columns[:12]))
    if items is not None:
        if found := find_column(source.columns, items):
            return found
        if items not in expect:
            raise NotFoundError(
                f"{source.name} has no column {items!r}. Give ", Option("items"), f" one of {names}."
            )
    claimed = {id, *(find_column(source.columns, name) for name in expect if name != ITEMS)}
    others = [name for name in source.columns if name != id]
    for candidates in (source.list_columns, others):
        for choice in (candidates, [name for name in candidates if name not in claimed]):
            if len(choice) == 1 and (candidates is source.list_columns or not source.list_columns):
                return choice[0]
    raise InputError(
        f"It is not clear which column of {source.name} holds the items. Give ",
        Option("items"),
        f" one of {names}.",
    )


def _from_table(source: Source, items: str | None, id: str | None, expect: Collection[str]) -> Source:
    if not source.columns:
        return _from_column(source.origin, Column(pa.nulls(0)))
    if not source.named and list(source.columns) == [ITEMS]:
        _refuse_items(source.name, items, expect)
    id = None if id is None else find_column(source.columns, id)
    items = _choose_items(source, items, id, expect)
    if items not in source.list_columns:
        return gather_lists(source, items, id)
    source.origin = replace(source.origin, items=items)
    return source


def _refuse_items(name: str, items: str | None, expect: Collection[str]) -> None:
    """Refuse a column's name for bare lists, unless the caller merely remembers it from other input."""
    if items not in (None, ITEMS, *expect):
        raise NotFoundError(
            f"{name} has no column {items!r}, but bare lists. Leave out ", Option("items"), "."
        )


def _from_column(origin: Origin, column: Column) -> Source:
    if len(column.array) and not holds_lists(column.array.type):  # the items of one list
        column = column._replace(array=from_lengths([len(column.array)], whole(column.array)))
    return TableSource.of(replace(origin, items=ITEMS, unit="list"), {ITEMS: column}, named=False)


def _as_column(data: Any) -> Column | None:
    """Give bare lists as one column, or None for a table with named columns."""
    if isinstance(data, Mapping | pa.Table | pa.RecordBatch | pa.RecordBatchReader) or hasattr(
        data, "columns"
    ):
        return None
    if isinstance(data, np.ndarray) and (data.dtype.names or not data.ndim):
        return None
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return None
    if is_from("pandas", "Series", data) and data.index.inferred_type == "string":
        return None if len(set(map(np.isscalar, data))) > 1 else to_column(data)
    if isinstance(data, set | frozenset):
        return to_column([data])
    return to_column(data) if isinstance(data, Iterable) and not isinstance(data, bytes) else None


def _from_text(
    stream: Stream,
    options: ReadOptions,
    items: str | None,
    id: str | None,
    expect: Collection[str],
    line_ids: bool,
    tokens: Sequence[str],
) -> Source:
    """Text is a table if the options or its first line name its columns, and otherwise one list a line."""
    records = head_records(stream, options)
    dialect = find_dialect(records, options)
    rows = sample_rows(records, dialect)
    rows = [row for row in rows if not PROSE_COMMENT.match(row.text)] or rows
    if not rows:
        return open_list_lines(stream, options, id, line_ids, tokens)
    widths = [len(row.cells) for row in rows]
    names = [name for name in (items, id, *expect) if name is not None and not is_place(name)]
    if dialect.delimiter == " " and widths[0] > 1 and ITEMS in expect:  # among words, it is just a word
        names = [name for name in names if name != ITEMS]
    is_named = options.header is not False and any(
        4 * widths.count(len(row.cells)) >= 3 * len(rows) and match_columns(row.cells, names)
        for row in rows[: 1 + (widths[0] == 1)]
    )
    is_placed = (items is not None and is_place(items)) or (
        id is not None and is_place(id) and id not in ("1", "first")
    )
    firsts = [row.cells[0] for row in rows]
    is_long = line_ids and id is not None and set(widths) == {2} and len(set(firsts)) < len(firsts)
    is_long = is_long and not is_wordy([row.cells[1] for row in rows])
    if is_placed or is_long or is_named:
        table = open_delimited(stream, options, {*expect, *names})
        return _from_table(table, items, "1" if is_long and not table.named and not is_placed else id, expect)
    _refuse_items(stream.name, items, expect)
    may_be_table = (
        options.header is None
        and len(set(widths)) == 1
        and len(rows) > 2
        and not any(map(is_value, rows[0].cells))
    )
    if may_be_table and any(all(map(is_number, column)) for column in sample_columns(rows[1:])):
        raise InputError(
            f"{stream.name} looks like a table with a header. Name its columns with ",
            Option("id"),
            " and ",
            Option("items"),
            ". For one list a line, use ",
            ReadOption("header", True),
            " to skip the first line or ",
            ReadOption("header", False),
            " to read it.",
        )
    return open_list_lines(stream, options, id, line_ids, tokens)


def open_lists(
    data: Any,
    options: ReadOptions = DETECT,
    *,
    items: str | None = None,
    id: str | None = None,
    expect: Collection[str] = (),
    line_ids: bool = True,
    tokens: Sequence[str] = (),
) -> Source:
    """Open a path, "-" or data in memory as rows that each have a list. `items` of the source names it.

    An `items` that is also in `expect` is one that the caller remembers, and this source may lack it.
    Without `line_ids`, no line starts with an id, and `id` is only a name in a header.
    Lines are parted into items like `tokens`, a sample of those already stored.
    """
    expect = frozenset(map(str, expect))
    if isinstance(data, str | os.PathLike):
        stream, options = open_stream(data, options, as_lists=True)
        origin = Origin(stream.name, options, stream.path)
        if options.file_format == "json":
            data = load_json(stream, options, as_lists=True)
        elif options.file_format == "npy":
            data = load_npy(stream.name, io.BytesIO(stream.read_all()))
        elif options.file_format == "jsonl":
            return _from_table(JsonLinesSource(stream, options, ITEMS), items, id, expect)
        elif options.file_format in ("parquet", "arff", "libsvm"):
            return _from_table(open_table(stream, options, expect), items, id, expect)
        else:
            return _from_text(stream, options, items, id, expect, line_ids, tokens)
    else:
        origin = memory_origin(options)
        if isinstance(data, tuple | Iterator) and not isinstance(data, pa.RecordBatchReader):
            data = list(data)
    if column := _as_column(data):
        _refuse_items(origin.name, items, expect)
        return _from_column(origin, column)
    source = open_memory(origin, data, {*expect, *filter(None, (items, id))})
    return _from_table(source, items, id, expect)
