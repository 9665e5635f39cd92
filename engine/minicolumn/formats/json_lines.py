"""JSON Lines."""

import codecs
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from minicolumn.errors import InputError
from minicolumn.formats.arrays import from_values
from minicolumn.formats.base import Want
from minicolumn.formats.cells import BadRecord, Cells, CellSource, Origin
from minicolumn.formats.columns import Conventions, shown
from minicolumn.formats.cutting import Parser, Piece, TextSource, bad_record, head_records
from minicolumn.formats.encoding import is_undecoded, to_utf8
from minicolumn.formats.names import check_width, match_columns, numbered
from minicolumn.formats.records import Record, split_records
from minicolumn.formats.streams import Stream
from minicolumn.limits import MOST_NESTING
from minicolumn.read_options import ReadOptions

_BROKEN = object()


def decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _BROKEN


def is_comment(line: str) -> bool:
    return not line.strip() or line.startswith(("#", "//"))


def is_json_line(text: str) -> bool:
    return isinstance(decoded(text), dict | list)


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    if dict not in map(type, record.values()) and not prefix:
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        is_nested = isinstance(value, dict) and prefix.count(".") < MOST_NESTING
        flat |= flattened(value, f"{prefix}{key}.") if is_nested else {prefix + key: value}
    return flat


@dataclass
class JsonParser(Parser):
    names: list[str]
    named: bool  # lines are objects, not arrays
    is_list: bool  # a bare array is one cell, not one row
    chunk_bytes = 2**24  # as Python objects these take ten times as much

    def looks_whole(self, text: str) -> bool:
        return is_json_line(text)

    def _row(self, record: Record, known: set[str]) -> dict[str, Any] | BadRecord:
        value = decoded(record.text)
        if not isinstance(value, dict if self.named else list):
            reason = f"this is not a JSON {'object' if self.named else 'array'}"
            return bad_record(record, reason, "Correct it, or pass --input-format if this is not JSON Lines")
        if isinstance(value, list):
            cells = [value] if self.is_list else value
            if len(cells) == len(self.names):
                return dict(zip(self.names, cells, strict=True))
            return bad_record(
                record, f"the row has {len(cells)} cells, and the table {len(self.names)}", "Correct it"
            )
        row = flattened(value)
        if known.issuperset(row):
            return row
        row = {key: cell for key, cell in row.items() if cell is not None}
        columns = match_columns(self.names, row)
        if new := [key for key in row if key not in columns]:
            reason = f"the key {shown(new[0])} is in none of the first lines"
            return bad_record(record, reason, "Add it to the first line, with null as its value")
        return {columns[key]: cell for key, cell in row.items()}

    def parse(self, pieces: Sequence[Piece], wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        records: list[Record] = []
        rows: list[dict[str, Any]] = []
        bad: list[BadRecord] = []
        known = set(self.names)
        for piece in pieces:
            for record in piece.records(None, bad):
                if is_comment(record.text):
                    continue
                row = self._row(record, known)
                if isinstance(row, BadRecord):
                    bad.append(row)
                else:
                    records.append(record)
                    rows.append(row)
        loaded = {name: from_values([row.get(name) for row in rows]) for name in wants}
        columns = {name: array for name, (array, _) in loaded.items()}
        spelled = {name for name, (_, is_spelled) in loaded.items() if is_spelled}
        return Cells(len(rows), columns, lambda row: records[row][:2], spelled, bad=bad)


def head_values(stream: Stream, options: ReadOptions) -> list[Any]:
    """The objects and arrays on the lines of a stream's head."""
    head_records(stream, options, None)  # lengthens the head where lines are long
    text = to_utf8(stream.head.removeprefix(codecs.BOM_UTF8), options.encoding)[0]
    lines = (record.text for record in split_records(text, None) if record.line > (options.skip or 0))
    values = (decoded(line) for line in lines if line)
    return [flattened(v) if isinstance(v, dict) else v for v in values if isinstance(v, dict | list)]


def record_keys(name: str, records: Iterable[Any]) -> list[str]:
    """Keys in order of first appearance. One that a later record spells in another case counts once."""
    keys: dict[str, None] = {}
    for record in records:
        if isinstance(record, dict) and not record.keys() <= keys.keys():
            same = match_columns(list(keys), record)
            if is_undecoded("".join(record)):
                raise InputError(f"{name} has a key that is not valid text. Correct it, or pass --encoding.")
            keys |= dict.fromkeys(key for key in record if key not in same)
            check_width(name, len(keys))
    return list(keys)


def open_json_lines(stream: Stream, options: ReadOptions, bare_list: str | None = None) -> CellSource:
    """`bare_list` names the one column of a file in which each line is a list."""
    values = head_values(stream, options)
    named = isinstance(values[0], dict) if values else not bare_list
    names = (
        record_keys(stream.name, values) if named else [bare_list] if bare_list else numbered(len(values[0]))
    )
    check_width(stream.name, len(names))
    origin = Origin(stream.name, replace(options, header=named))
    source = TextSource(stream, origin, JsonParser(names, named, bool(bare_list)), names, options.skip or 0)
    records = (value for value in values if isinstance(value, dict))
    lists = {key for record in records for key, cell in record.items() if isinstance(cell, list)}
    source.list_columns = [name for name in names if name in lists or not named]
    return source
