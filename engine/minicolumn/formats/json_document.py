"""JSON files that hold a whole table: an array of records, or a frame as pandas writes it."""

import json
from typing import Any

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats.encoding import to_utf8
from minicolumn.formats.json_lines import flattened, record_keys
from minicolumn.formats.names import match_columns
from minicolumn.formats.streams import Stream
from minicolumn.read_options import ReadOptions

_MOST_PARTS = 20  # an object of more objects that are all alike is a table, not one nested record


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def is_columns(document: Any) -> bool:
    """Tell whether this is an object of several lists that have one length, as a dict of columns is saved."""
    if not isinstance(document, dict) or len(document) < 2 or not _all_are(list, list(document.values())):
        return False
    return len(set(map(len, document.values()))) == 1


def frame_records(name: str, document: Any) -> list[dict[str, Any]] | None:
    """Give the rows of an object that is a whole table, without their row numbers, or None for one record."""
    if not isinstance(document, dict) or not document:
        return None
    data, parts = document.get("data"), list(document.values())
    if document.keys() == {"schema", "data"} and _all_are(dict, data):
        return [{key: cell for key, cell in row.items() if key != "index"} for row in document["data"]]
    if document.keys() - {"index"} == {"columns", "data"} and _all_are(list, data):
        names, rows = document["columns"], document["data"]
        if isinstance(names, list) and all(len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if not _all_are(dict, parts) or not parts[0] or any(part.keys() != parts[0].keys() for part in parts):
        return None
    if all(map(str.isdecimal, parts[0])):
        return [{column: part[row] for column, part in document.items()} for row in parts[0]]
    if all(map(str.isdecimal, document)):
        return parts
    if len(parts) > 1 and max(len(parts), len(parts[0])) > _MOST_PARTS:
        raise InputError(
            f"{name} is one object of objects, which does not show whether those are rows or columns. "
            'Save it with to_json(orient="records"), or use ',
            ReadOption("file_format", "jsonl"),
            " if it is one row.",
        )
    return None


def load_json(stream: Stream, options: ReadOptions, *, as_lists: bool = False) -> Any:
    """Load a whole JSON document as a list of flat records or of lists, or as a dict of columns."""
    text = to_utf8(stream.read_all(), options.encoding)[0]
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{stream.name} is not valid JSON ({error}). Correct it, or give ",
            ReadOption("file_format"),
            " if it is not JSON.",
        ) from None
    records = frame_records(stream.name, document)
    if records is None and not as_lists and is_columns(document):
        return document
    if records is None:
        records = [document] if isinstance(document, dict) else document
    if not isinstance(records, list):
        raise InputError(f"{stream.name} holds a single JSON value. It should hold an array of records.")
    if not all(isinstance(record, dict) for record in records):
        return records
    records = [flattened(record) for record in records]
    keys = record_keys(stream.name, records)
    return [{key: record[own] for own, key in match_columns(keys, record).items()} for record in records]
