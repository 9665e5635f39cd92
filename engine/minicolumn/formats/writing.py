"""Writing tables as Parquet, CSV or JSON Lines."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import ArgumentError
from minicolumn.formats.outputs import Protected, replacing
from minicolumn.formulas import FORMULA
from minicolumn.record_text import NEEDS_QUOTES, csv_cell, csv_line, json_line

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_OTHER_ENDINGS = {".gz", ".zst", ".bz2", ".zip", ".tsv", ".txt", ".json", ".xlsx", ".npy", ".db", ".sqlite"}
_BATCH_CELLS = 2**21
_FEWEST_BATCH_ROWS = 256
_FEW_ROWS = 20  # that Python writes before Arrow has got started
_TEXT = pa.large_string()
_PLAIN_TYPES = {pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string(), _TEXT}


def export_tables(
    tables: Iterable[pa.Table],
    path: str | os.PathLike[str],
    file_format: str | None,
    protected: Protected,
) -> int:
    """Write at least one table to a file that appears whole or not at all. `-` is standard output."""
    with replacing(path, protected) as stream:
        ending = Path(path).suffix.lower()
        if file_format is None and ending in _OTHER_ENDINGS:
            raise ArgumentError(f"Cannot export as {ending}. End the name in .parquet, .csv or .jsonl.")
        return write_tables(tables, stream, file_format or FORMATS.get(ending, "parquet"))


def write_tables(tables: Iterable[pa.Table], stream: IO[bytes], file_format: str) -> int:
    """Write Arrow tables of one schema as "parquet", "csv" or "jsonl", and give the number of rows.

    CSV escapes text that a spreadsheet would run as a formula. The others keep all text as it is.
    """
    if file_format not in FORMATS.values():
        raise ArgumentError(f"Cannot export as {file_format!r}. Choose parquet, csv or jsonl.")
    count, tables = 0, iter(tables)
    if file_format == "parquet":
        import pyarrow.parquet as pq

        first = next(tables)
        # A column that outgrows a small dictionary, as measurements soon do, is written far faster without one.
        with pq.ParquetWriter(
            stream, first.schema, compression="zstd", dictionary_pagesize_limit=2**14
        ) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                count += len(table)
        return count
    for number, table in enumerate(tables):
        if file_format == "csv" and number == 0:
            stream.write(csv_line(table.column_names).encode())
        for batch in table.to_batches(max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // max(table.num_columns, 1))):
            stream.write(_csv_lines(batch) if file_format == "csv" else _json_lines(batch))
        stream.flush()  # a program at the other end of a pipe may be waiting for these
        count += len(table)
    return count


def _csv_lines(batch: pa.RecordBatch) -> bytes:
    """Give what `csv_line` would for each row, but a column at a time."""
    if len(batch) <= _FEW_ROWS and _PLAIN_TYPES.issuperset(batch.schema.types):
        return "".join(
            map(csv_line, zip(*(column.to_pylist() for column in batch.columns), strict=True))
        ).encode()
    comma, line_end = pa.array([",", "\n"], _TEXT)
    lines = pc.binary_join_element_wise(*map(_csv_cells, batch.columns), comma, null_handling="replace")
    if batch.num_columns == 1:
        lines = pc.replace_substring_regex(lines, "^$", '""')
    (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), line_end)
    return bytes(text.as_buffer()) + b"\n" if len(lines) else b""


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return pa.array(map(csv_cell, column.to_pylist()), _TEXT)
    texts = column.cast(_TEXT)
    if pa.types.is_primitive(column.type):
        return texts
    distinct = texts.dictionary_encode()
    cells = distinct.dictionary
    is_special = pc.match_substring_regex(cells, f"{NEEDS_QUOTES}|{FORMULA}")
    written = pa.array(map(csv_cell, cells.filter(is_special).to_pylist()), _TEXT)
    return pc.replace_with_mask(cells, is_special, written).take(distinct.indices)


def _json_lines(batch: pa.RecordBatch) -> bytes:
    columns = [_json_values(column) for column in batch.columns]
    return "".join(map(json_line, pa.record_batch(columns, batch.schema.names).to_pylist())).encode()


def _json_values(column: pa.Array) -> pa.Array:
    """Give times and short floats the digits that they have in CSV, which Python's own types would change."""
    if pa.types.is_float32(column.type):
        return column.cast(_TEXT).cast(pa.float64())
    return column.cast(_TEXT) if pa.types.is_temporal(column.type) else column
