"""Writing tables as Parquet, CSV or JSON Lines."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import ArgumentError, StorageError
from minicolumn.formats.arrays import is_list, whole
from minicolumn.formats.escaping import escape_formulas

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_OTHER_ENDINGS = {".gz", ".zst", ".bz2", ".zip", ".tsv", ".txt", ".json", ".xlsx", ".npy", ".db", ".sqlite"}
_NEEDS_QUOTES = '[",;\t\r\n]'


def export_tables(
    tables: Iterator[Any], path: str | os.PathLike[str], file_format: str | None, database: str
) -> int:
    """Write at least one table to a file that appears whole or not at all. `-` is standard output."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise ArgumentError(f"{path!r:.60} cannot be the path of a file.")
    target = Path(path)
    if file_format is None and target.suffix.lower() in _OTHER_ENDINGS:
        raise ArgumentError(f"Cannot export as {target.suffix}. End the name in .parquet, .csv or .jsonl.")
    file_format = file_format or FORMATS.get(target.suffix.lower(), "parquet")
    if file_format not in FORMATS.values():
        raise ArgumentError(f"Cannot export as {file_format!r}. Choose parquet, csv or jsonl.")
    if os.path.realpath(target) in (database, f"{database}-wal", f"{database}-shm"):
        raise ArgumentError(f"{path} is the database itself. Export to another file.")
    try:
        with _opened(os.fspath(path)) as stream:
            return write_tables(tables, stream, file_format)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        with open(1 if path == "-" else path, "wb", closefd=path != "-") as stream:
            yield stream
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_tables(tables: Iterable[Any], stream: IO[bytes], file_format: str) -> int:
    """Write Arrow tables of one schema as "parquet", "csv" or "jsonl", and give the number of rows.

    CSV escapes text that a spreadsheet would run as a formula. The others keep all text as it is.
    """
    count, tables = 0, iter(tables)
    if file_format == "parquet":
        import pyarrow.parquet as pq

        first = next(tables)
        with pq.ParquetWriter(stream, first.schema, compression="zstd") as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                count += len(table)
        return count
    for number, table in enumerate(tables):
        if file_format == "csv":
            _write_csv(table, stream, header=number == 0)
        else:
            for batch in table.to_batches(4096):
                lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in batch.to_pylist())
                stream.write("".join(lines).encode())
        count += len(table)
    return count


def _write_csv(table: Any, stream: IO[bytes], header: bool) -> None:
    import pyarrow.csv

    if header:
        names = _csv_cells(pa.array(table.column_names, pa.large_string())).to_pylist()
        stream.write((",".join(names) + "\n").encode())
    texts = {
        n: _spreadsheet_text(c) for n, c in enumerate(table.columns) if is_list(c.type) or _is_text(c.type)
    }
    for number, column in texts.items():
        table = table.set_column(number, table.field(number).name, column)
    # Arrow quotes either all text or none of it.
    plain = not any(
        pc.any(pc.match_substring_regex(pc.unique(column), _NEEDS_QUOTES)).as_py()
        for column in texts.values()
    )
    if table.num_columns == 1 and table[0].null_count:  # an empty line would be no row
        table, plain = pa.table([table[0].cast(pa.large_string()).fill_null("")], table.column_names), False
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="none" if plain else "needed", batch_size=8192
    )
    pyarrow.csv.write_csv(table, stream, options)


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _spreadsheet_text(column: Any) -> Any:
    if is_list(column.type):
        column = pa.array(
            [None if row is None else json.dumps(row, ensure_ascii=False) for row in column.to_pylist()],
            pa.large_string(),
        )
    encoded = whole(column).dictionary_encode()
    return escape_formulas(encoded.dictionary).take(encoded.indices)


def _csv_cells(texts: Any) -> Any:
    texts = escape_formulas(texts).cast(pa.string())
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES), quoted, texts)
