"""Lists from a table that has no list column: an item a row under an id, or a list written in one cell."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError
from minicolumn.formats.arrays import Column, from_lengths, from_values, to_mask, to_numpy, whole
from minicolumn.formats.base import Want
from minicolumn.formats.cells import LeftOut
from minicolumn.formats.json_lines import decoded
from minicolumn.formats.list_lines import item_delimiter, item_marks, split_lists
from minicolumn.formats.source import Source
from minicolumn.formats.streams import check_whole
from minicolumn.formats.tables import TableSource
from minicolumn.formats.typed_columns import as_text
from minicolumn.read_options import ReadOptions


def _read_whole(source: Source, left_out: LeftOut) -> dict[str, Column]:
    wants: dict[str, Want] = dict.fromkeys(source.columns, "verbatim")
    tables, size = [], 0
    for chunk in source.chunks(2**18):
        batch = chunk.read(wants, {}, reject=True)
        tables.append(batch.table)
        left_out.bad += batch.rejects
        left_out.skipped += batch.skipped
        size += batch.table.nbytes
        check_whole(source.name, size)
    columns = {}
    for name in source.columns:
        parts = [whole(table[name]) for table in tables] or [pa.nulls(0)]
        kinds = {part.type for part in parts} - {pa.null()}
        if len(kinds) > 1:  # JSON and Python values may change their type along the way
            parts, kinds = list(map(as_text, parts)), {pa.string()}
        columns[name] = Column(
            pa.concat_arrays([part.cast(*kinds or [pa.null()]) for part in parts]), source.untyped
        )
    return columns


def _lists_in_cells(cells: pa.Array) -> Column | None:
    """Give cells such as "a b c" or "[1.5, 2]" as lists, unless all are single items."""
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
    if not any(delimiter in text for text in sample):
        return None
    return Column(split_lists(cells, item_marks(ReadOptions(), delimiter)), untyped=True)


def gather_lists(source: Source, items: str, id: str | None) -> TableSource:
    """Make one row of those that share an id, in order of first appearance. The table is read whole."""
    left_out = LeftOut()
    columns = _read_whole(source, left_out)
    cells = columns[items].array
    groups = np.arange(len(cells))
    if id is not None and len(cells):
        if (ids := columns[id].array).null_count:
            row = int(np.argmax(to_mask(ids.is_null())))
            raise InputError(
                f"{source.name}, record {row + 1}: column {id!r} is empty. Give every item an id."
            )
        groups = to_numpy(ids.dictionary_encode().indices)
    counts = np.bincount(groups)
    if len(counts) < len(cells):
        order = np.argsort(groups, kind="stable")
        firsts, lists = order[np.cumsum(counts) - counts], from_lengths(counts, cells.take(order))
        columns = {
            name: column._replace(array=lists if name == items else column.array.take(firsts))
            for name, column in columns.items()
        }
    elif id is None or len(counts) > 1:  # beside an id, a lone "whole milk" is taken for one item
        columns[items] = _lists_in_cells(cells) or columns[items]
    gathered = TableSource.of(replace(source.origin, items=items, unit="list"), columns, named=source.named)
    gathered.skipped, gathered.left_out = source.skipped, left_out
    return gathered
