"""Lists from a table that has no list column: an item a row under an id, or a list spelled in one cell."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError
from minicolumn.formats import typed
from minicolumn.formats.arrays import from_lengths, from_numpy, from_values, to_numpy, whole
from minicolumn.formats.base import Want
from minicolumn.formats.cells import BadRecord, CellSource
from minicolumn.formats.json_lines import decoded
from minicolumn.formats.list_lines import item_delimiter, split_lists
from minicolumn.formats.streams import check_whole
from minicolumn.formats.tables import Column, Table, TableSource


def _read_whole(source: CellSource) -> tuple[dict[str, pa.Array], list[BadRecord]]:
    wants: dict[str, Want] = dict.fromkeys(source.columns, "verbatim")
    tables, bad, size = [], [], 0
    for chunk in source.chunks(2**18):
        batch = chunk.read(wants, {}, reject=True)
        tables.append(batch.table)
        bad += [BadRecord(record, "Correct the row") for record in batch.rejects]
        size += batch.table.nbytes
        check_whole(source.name, size)
    columns = {}
    for name in source.columns:
        parts = [whole(table[name]) for table in tables] or [pa.nulls(0)]
        kinds = {part.type for part in parts} - {pa.null()}
        if len(kinds) > 1:  # JSON and Python values may change their type along the way
            parts, kinds = [typed.as_text(part) for part in parts], {pa.string()}
        columns[name] = pa.concat_arrays([part.cast(*kinds or [pa.null()]) for part in parts])
    return columns, bad


def _lists_in_cells(cells: pa.Array) -> Column | None:
    """Cells such as "a b c" or "[1.5, 2]" as lists, unless all are single items."""
    if not pa.types.is_string(cells.type):
        return None
    sample = cells.drop_null().slice(0, 200).to_pylist()
    if sample and all(isinstance(decoded(text), list) for text in sample):
        values = [decoded(text or "[]") for text in cells.to_pylist()]
        if all(isinstance(value, list) for value in values):
            return from_values(values)
    if sample and all(text.startswith(("[", "{")) for text in sample):  # as Python and PostgreSQL print lists
        cells = pc.replace_substring_regex(cells, r"^[\[{]'?|'?[\]}]$", "")
        cells = pc.replace_substring_regex(cells, r"', '", ",")
        sample = cells.drop_null().slice(0, 200).to_pylist()
    delimiter = item_delimiter(sample)
    return (split_lists(cells, delimiter), True) if any(delimiter in text for text in sample) else None


def gather_lists(source: CellSource, items: str, id: str | None) -> TableSource:
    """Rows that share an id become one, in order of first appearance. The table is read whole."""
    columns, bad = _read_whole(source)
    spelled = set(columns) if source.spelled else set()
    counts = np.ones(len(columns[items]), np.intp)
    if id is not None and len(counts):
        if columns[id].null_count:
            row = int(np.argmax(to_numpy(columns[id].is_null().cast(pa.uint8()), np.uint8)))
            raise InputError(
                f"{source.name}, record {row + 1}: column {id!r} is empty. Give every item an id."
            )
        groups = to_numpy(columns[id].dictionary_encode().indices, np.int32)
        counts = np.bincount(groups)
    is_grouped = len(counts) < len(columns[items])
    # One row cannot show whether "whole milk" is one item or two; beside an id it is taken for one.
    may_be_lists = not is_grouped and (id is None or len(counts) > 1)
    if may_be_lists and (lists := _lists_in_cells(columns[items])):
        columns[items] = lists[0]
        spelled = spelled | {items} if lists[1] else spelled - {items}
    elif is_grouped:
        order = np.argsort(groups, kind="stable")
        firsts = from_numpy(order[np.cumsum(counts) - counts])
        elements = from_lengths(counts, columns[items].take(from_numpy(order)))
        columns = {name: elements if name == items else cells.take(firsts) for name, cells in columns.items()}
    content = pa.Table.from_arrays(list(columns.values()), names=list(columns))
    table = Table(content, list(columns), source.named, frozenset(spelled), bad)
    return TableSource(replace(source.origin, items=items, unit="list"), table, source.path)
