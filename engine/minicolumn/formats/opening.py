"""The one way in: tell what kind of thing the data is, and open it."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Any

from minicolumn.errors import ArgumentError, InputError, ReadOption
from minicolumn.formats.cells import Origin
from minicolumn.formats.cutting import head_records
from minicolumn.formats.delimited_source import open_delimited
from minicolumn.formats.encoding import prepare_text
from minicolumn.formats.json_document import frame_records, is_columns, load_json
from minicolumn.formats.json_lines import COMMENTS, JsonLinesSource, decoded
from minicolumn.formats.libsvm_file import LibsvmSource
from minicolumn.formats.memory import open_array, open_memory
from minicolumn.formats.open_pipe import open_input
from minicolumn.formats.paths import expand_paths
from minicolumn.formats.source import Source
from minicolumn.formats.streams import Stream
from minicolumn.formats.tables import load_npy
from minicolumn.read_options import FILE_FORMATS, ReadOptions

DETECT = ReadOptions()
_BINARY = {b"PAR1\x15": "parquet", b"\x93NUMPY": "npy", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_OTHER_FILES = {
    (b"SQLite format 3",): "an SQLite database",
    (b"\xfd7zXZ",): "packed with xz",
    (b"%PDF-",): "a PDF document",
    (b"\x89PNG", b"\xff\xd8\xff"): "an image",
    (b"ARROW1",): "an Arrow file",
    (b"\x89HDF",): "an HDF5 file",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a Python pickle",
    (b"RDX3\n", b"X\n\x00\x00\x00"): "R's own data file",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "a web page",
    (b"<?xml",): "an XML document",
    (b"version https://git-lfs",): "a pointer to a file that `git lfs pull` fetches",
}
_FIRST_LINES = 20
_TOP = re.compile(rb"(?:\xef\xbb\xbf|\s|(?:[%#]|//)[^\r\n]*+)*+")  # blank lines and comments
_LIBSVM_LINE = re.compile(r"\s*[-+\d.,eE]+(?:\s+qid:\d+)?((?:\s+(?:0|[1-9]\d*):[-+\d.eE]+)*+)\s*(?:#.*)?")
# The formats that can use each option. None stands for rows in memory.
_USERS: dict[str, Collection[str | None]] = {
    "delimiter": {"csv"},
    "quote": {"csv"},
    "escape": {"csv"},
    "encoding": {"csv", "jsonl", "json", "arff", "libsvm"},
    "header": {"csv", "xlsx"},
    "row_names": {"csv"},
    "skip": {"csv", "xlsx", "jsonl"},
    "sheet": {"xlsx"},
    **dict.fromkeys(["decimal", "dates"], {*FILE_FORMATS, None} - {"libsvm"}),
}


def _text_format(stream: Stream, options: ReadOptions, as_lists: bool) -> str:
    top = found[0] if (found := _TOP.match(stream.head)) else b""
    if re.match(rb"(?i)@relation\s", stream.head[len(top) : len(top) + 10]):
        return "arff"
    records = head_records(stream, options, most=_FIRST_LINES + top.count(b"\n"))
    lines = [text for record in records if (text := record.text.strip()) and not text.startswith(COMMENTS)]
    extensions = os.path.basename(stream.name).lower().split(".")[1:]
    if {"jsonl", "ndjson"} & {*extensions} and any(re.match(r"[\[{].", line) for line in lines[:2]):
        return "jsonl"
    if not lines or (options.delimiter and "json" not in extensions):
        return "csv"
    if not lines[0].startswith(("{", "[")):
        is_libsvm = {"svm", "libsvm", "svmlight"} & {*extensions} or _is_libsvm(lines)
        return "libsvm" if is_libsvm and not as_lists else "csv"
    first = decoded(lines[0])
    if isinstance(first, list) and len(lines) == 1 and first and isinstance(first[0], dict | list):
        return "json"
    if len(lines) == 1 and frame_records(stream.name, first) is not None:
        return "json"
    if len(lines) == 1 and "json" in extensions and is_columns(first) and not as_lists:
        return "json"
    if isinstance(first, dict | list):
        return "jsonl"
    if len(lines) > 1 and lines[0].startswith("{") and isinstance(decoded(lines[1]), dict):
        return "jsonl"  # whose first line is broken
    return "json" if re.match(r'\[\s*([\[{]|$)|\{\s*("|$)', lines[0]) else "csv"


def _is_libsvm(lines: Sequence[str]) -> bool:
    pairs = [match[1] for match in takewhile(bool, map(_LIBSVM_LINE.fullmatch, lines)) if match]
    are_times = all(re.fullmatch(r"[12]?\d:[0-5]\d", pair) for line in pairs for pair in line.split())
    return len(pairs) >= min(len(lines), 3) and not are_times


def _settled(stream: Stream, options: ReadOptions, as_lists: bool = False) -> ReadOptions:
    """Give the options with the format and any encoding that the content shows."""
    file_format = options.file_format or next(
        (name for mark, name in _BINARY.items() if stream.head.startswith(mark)), None
    )
    if file_format in _BINARY.values():
        return replace(options, file_format=file_format)
    for marks, kind in _OTHER_FILES.items():
        if stream.head.startswith(marks):
            raise InputError(f"{stream.name} is {kind}, which cannot be read as a table. Use CSV or Parquet.")
    options = replace(options, encoding=prepare_text(stream, options.encoding))
    return replace(options, file_format=file_format or _text_format(stream, options, as_lists))


def _unusable(options: ReadOptions, file_format: str | None) -> set[str]:
    return {
        name
        for name, users in _USERS.items()
        if getattr(options, name) is not None and file_format not in users
    }


def _refuse(unused: Collection[str], what: str) -> None:
    if unused:
        raise ArgumentError(ReadOption(min(unused)), f" does not apply to {what}. Leave it out.")


def check_options(paths: Sequence[str], options: ReadOptions) -> None:
    """Refuse an option that none of these files can use. Each file is opened with those that it can."""
    unused, formats = _unusable(options, ""), set()
    for path in paths:
        if not unused or path == "-" or not os.path.isfile(path):  # a pipe is checked when it is opened
            return
        formats.add(file_format := _settled(Stream.of(path), options).file_format or "")
        unused &= _unusable(options, file_format)
    if paths:
        _refuse(
            unused,
            f"{paths[0] if len(paths) == 1 else 'these files'}, whose format is {' or '.join(sorted(formats))}",
        )


def memory_origin(options: ReadOptions) -> Origin:
    _refuse(_unusable(options, None) | ({"file_format"} if options.file_format else set()), "rows in memory")
    return Origin("the data", options)


def is_parquet(path: str) -> bool:
    """Tell whether a file is Parquet. A pipe never is, since a look would use it up."""
    return path != "-" and os.path.isfile(path) and _BINARY.get(Stream.of(path).head[:5]) == "parquet"


def open_stream(
    location: str | os.PathLike[str], options: ReadOptions, *, as_lists: bool = False
) -> tuple[Stream, ReadOptions]:
    """Give a file's stream, with its format and encoding settled by its content. A workbook becomes text."""
    stream = location if isinstance(location, Stream) else Stream.of(os.fspath(location))
    options = _settled(stream, options, as_lists)
    if unusable := _unusable(options, options.file_format):
        _refuse(() if stream.path else unusable, f"{stream.name}, whose format is {options.file_format}")
        options = ReadOptions(
            **{name: value for name, value in asdict(options).items() if name not in unusable}
        )
    if options.file_format == "xlsx":
        from minicolumn.formats.workbook import sheet_as_text

        return sheet_as_text(stream, options)
    return stream, options


def open_table(stream: Stream, options: ReadOptions, expect: Collection[str]) -> Source:
    """Open a stream whose format is settled. A format's module is imported here if its library is slow to import."""
    origin = Origin(stream.name, options, stream.path)
    match options.file_format:
        case "parquet":
            from minicolumn.formats.parquet import ParquetSource

            return ParquetSource(stream, origin)
        case "arff":
            from minicolumn.formats.arff_file import open_arff

            return open_arff(stream, options)
        case "libsvm":
            return LibsvmSource(stream, origin, expect)
        case "npy":
            file = stream.path if stream.path and stream.is_plain else io.BytesIO(stream.read_all())
            return open_array(origin, load_npy(stream.name, file))
        case "json":
            return open_memory(origin, load_json(stream, options), expect)
        case "jsonl":
            return JsonLinesSource(stream, options)
    return open_delimited(stream, options, expect)


def open_source(data: Any, options: ReadOptions = DETECT, *, expect: Collection[str] = ()) -> Source:
    """Open a path, "-" for standard input, or a table in memory.

    `expect` holds column names that the caller knows. They help to tell a header from a first row, and a
    column of lists that they name stays one column.
    """
    expect = frozenset(map(str, expect))
    if isinstance(data, str | os.PathLike):
        source = open_table(*open_stream(data, options), expect)
    else:
        source = open_memory(memory_origin(options), data, expect)
    source.spread_lists(expect)
    return source


def open_all(
    data: Any, opener: Callable[[Any], Source] = open_source, options: ReadOptions = DETECT
) -> Iterator[Source]:
    """Open each data file of a folder in turn. Anything else is one source."""
    if not isinstance(data, str | os.PathLike):
        return map(opener, [data])
    if data == "-":
        return open_input(opener, options)
    paths = expand_paths(data)
    check_options(paths, options)
    return map(opener, paths)
