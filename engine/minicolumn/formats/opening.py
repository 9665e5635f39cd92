"""The one way in: tell what kind of thing the data is, and open it."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from minicolumn.errors import ArgumentError, InputError, ReadOption
from minicolumn.formats.base import Source
from minicolumn.formats.cells import CellSource, Origin
from minicolumn.formats.cutting import head_records
from minicolumn.formats.delimited_source import open_delimited
from minicolumn.formats.encoding import prepare_text
from minicolumn.formats.json_document import frame_records, load_json
from minicolumn.formats.json_lines import decoded, is_comment, open_json_lines
from minicolumn.formats.memory import from_rows, open_array, open_memory
from minicolumn.formats.paths import expand_paths
from minicolumn.formats.streams import Stream
from minicolumn.formats.tables import TableSource, load_npy
from minicolumn.read_options import ReadOptions

DETECT = ReadOptions()
IN_MEMORY = "the data"
_FORMATS = {b"PAR1\x15": "parquet", b"\x93NUMPY": "npy", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_OTHER_FILES = {
    b"SQLite format 3": "an SQLite database",
    b"\xfd7zXZ": "packed with xz",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"ARROW1": "an Arrow file",
    b"\x89HDF": "an HDF5 file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"RDX3\n": "R's own data file",
    b"X\n\x00\x00\x00": "R's own data file",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b"version https://git-lfs": "a pointer to a file that `git lfs pull` fetches",
}


def _text_format(stream: Stream, options: ReadOptions) -> str:
    lines = [
        record.text.strip() for record in head_records(stream, options, None) if not is_comment(record.text)
    ]
    if not lines or options.delimiter or not lines[0].startswith(("{", "[")):
        return "csv"
    if re.search(r"\.(jsonl|ndjson)\b", os.path.basename(stream.name), re.IGNORECASE) and len(lines[0]) > 1:
        return "jsonl"
    first = decoded(lines[0])
    if isinstance(first, list) and len(lines) == 1 and first and isinstance(first[0], dict | list):
        return "json"
    if len(lines) == 1 and frame_records(stream.name, first) is not None:
        return "json"
    if isinstance(first, dict | list):
        return "jsonl"
    if len(lines) > 1 and lines[0].startswith("{") and isinstance(decoded(lines[1]), dict):
        return "jsonl"  # whose first line is broken
    return "json" if re.match(r'\[\s*([\[{]|$)|\{\s*("|$)', lines[0]) else "csv"


def _marked_format(stream: Stream) -> str | None:
    return next((name for mark, name in _FORMATS.items() if stream.head.startswith(mark)), None)


def is_parquet(path: str) -> bool:
    """Never true of a pipe, which a look would use up."""
    return path != "-" and os.path.isfile(path) and _marked_format(Stream.of(path)) == "parquet"


def open_stream(location: str | os.PathLike[str], options: ReadOptions) -> tuple[Stream, ReadOptions]:
    """A file's stream, with its format and encoding settled by its content. A workbook becomes text."""
    stream = Stream.of(os.fspath(location))
    options = replace(options, file_format=options.file_format or _marked_format(stream))
    if options.file_format == "xlsx":
        from minicolumn.formats.workbook import sheet_as_text

        return sheet_as_text(stream, options)
    if options.file_format in ("parquet", "npy"):
        return stream, options
    for mark, kind in _OTHER_FILES.items():
        if stream.head.startswith(mark):
            raise InputError(f"{stream.name} is {kind}, which cannot be read as a table. Use CSV or Parquet.")
    options = replace(options, encoding=prepare_text(stream, options.encoding))
    return stream, replace(options, file_format=options.file_format or _text_format(stream, options))


def open_table(stream: Stream, options: ReadOptions, expect: Collection[str]) -> CellSource:
    origin = Origin(stream.name, options, "row")
    if options.file_format == "parquet":
        from minicolumn.formats.parquet import ParquetSource  # slow to import

        return ParquetSource(stream, origin)
    if options.file_format == "npy":
        file = stream.path if stream.is_plain else io.BytesIO(stream.read_all())
        return open_array(origin, load_npy(stream.name, file), stream.path)
    if options.file_format == "json":
        return TableSource(origin, from_rows(origin, load_json(stream, options)), stream.path)
    if options.file_format == "jsonl":
        return open_json_lines(stream, options)
    return open_delimited(stream, options, expect)


def open_source(data: Any, options: ReadOptions = DETECT, *, expect: Collection[str] = ()) -> Source:
    """Open a path, "-" for standard input, or a table in memory.

    `expect` holds column names that the caller knows. They help to tell a header from a first row.
    """
    expect = frozenset(map(str, expect))
    if isinstance(data, str | os.PathLike):
        return open_table(*open_stream(data, options), expect)
    return open_memory(Origin(IN_MEMORY, options, "row"), data, expect)


def check_options(paths: Sequence[str], options: ReadOptions) -> None:
    """Refuse an option that none of these files can use."""
    unused = {field.name for field in fields(options) if getattr(options, field.name) != field.default}
    unused -= {"file_format", "decimal", "dates", "missing"}
    for path in paths:
        if not unused or not os.path.isfile(path):
            return
        kind = options.file_format or _marked_format(Stream.of(path))
        unused -= (
            {"header", "skip", "sheet"}
            if kind == "xlsx"
            else set()
            if kind in ("parquet", "npy")
            else unused - {"sheet"}
        )
    if unused and paths:
        raise ArgumentError(ReadOption(min(unused)), f" does not apply to {paths[0]}. Leave it out.")


def open_all(
    data: Any, opener: Callable[[Any], Source] = open_source, options: ReadOptions = DETECT
) -> Iterator[Source]:
    """Open each data file of a folder in turn. Anything else is one source."""
    if not isinstance(data, str | os.PathLike):
        return map(opener, [data])
    paths = expand_paths(data)
    check_options(paths, options)
    return map(opener, paths)
