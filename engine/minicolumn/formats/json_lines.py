"""JSON Lines."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats.arrays import (
    EXACT_INTEGERS,
    Column,
    Mask,
    from_values,
    is_list,
    magnitude,
    omitted_keys,
    to_mask,
    to_numpy,
    whole,
)
from minicolumn.formats.base import NUMERIC, Reject, Wants
from minicolumn.formats.cells import Cells, LeftOut, Origin
from minicolumn.formats.conventions import Conventions, shown
from minicolumn.formats.cutting import Parser, Piece, TextSource, bad_record, head_records
from minicolumn.formats.dialect import Record
from minicolumn.formats.encoding import is_undecoded
from minicolumn.formats.names import check_width, match_columns, numbered
from minicolumn.formats.streams import GIVE_ENCODING, HEAD_BYTES, Stream
from minicolumn.limits import MOST_NESTING
from minicolumn.read_options import ReadOptions

COMMENTS = ("#", "//")
_SAMPLE = 200
_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}


def decoded(text: str) -> Any:
    """Give the value in a JSON text, or None if it is broken."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Give {"a": {"b": 1}} as {"a.b": 1}."""
    if dict not in map(type, record.values()) and not prefix:
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        is_nested = isinstance(value, dict) and prefix.count(".") < MOST_NESTING
        flat |= flattened(value, f"{prefix}{key}.") if is_nested else {prefix + key: value}
    return flat


@dataclass
class JsonParser(Parser):
    """Arrow parses lines that have the types of the first ones. The json module takes each line as it comes."""

    names: list[str]
    named: bool  # lines are objects, not arrays
    is_list: bool  # a bare array is one cell, not one row
    types: Mapping[str, pa.DataType]  # of every key, where the first lines are flat and agree on them

    def __post_init__(self) -> None:
        self.growth = 2 if self.types else 8

    def looks_whole(self, text: str) -> bool:
        return isinstance(decoded(text), dict | list)

    def parse(self, pieces: Sequence[Piece], wants: Wants, conventions: Conventions) -> Cells:
        by_line = functools.cache(lambda: self._parse_lines(pieces, wants))
        if self.types and (table := self._parse_typed(pieces, wants)):
            columns = {name: Column(whole(table[name])) for name in wants}
            omitted = self._omitted(pieces, table) if "id" in wants.values() else {}
            if omitted is not None:
                return Cells(len(table), columns, lambda row: by_line().place(row), LeftOut(), omitted)
        return by_line()

    def _omitted(self, pieces: Sequence[Piece], table: pa.Table) -> dict[str, Mask] | None:
        """Tell which of a table's nulls are keys that were left out, or None if only the lines can tell."""
        gaps = [name for name in table.column_names if table[name].null_count]
        data = b"".join(piece.load()[0] for piece in pieces) if gaps else b""
        if b"null" not in data:
            return {name: to_mask(whole(table[name]).is_null()) for name in gaps}
        is_whole = all(data.count(json.dumps(name).encode() + b":") == len(table) for name in gaps)
        return {} if is_whole else None

    def _parse_typed(self, pieces: Sequence[Piece], wants: Wants) -> pa.Table | None:
        """Give the pieces as a table, unless that would differ from what their lines hold one by one."""
        import pyarrow.json

        numeric = [
            name for name, kind in self.types.items() if kind == pa.int64() and wants.get(name) in NUMERIC
        ]
        schema = pa.schema(dict(self.types) | dict.fromkeys(numeric, pa.float64()))
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        tables = []
        for piece in pieces:
            data, is_valid = piece.load()
            if not is_valid or not data.startswith(b"{") or data.count(b"\n{") != piece.count - 1:
                return None
            try:
                table = pyarrow.json.read_json(
                    pa.BufferReader(data), pyarrow.json.ReadOptions(False, len(data) + 1), options
                )
            except pa.ArrowInvalid:
                return None
            if len(table) != piece.count:
                return None
            tables.append(table.select(list(wants)))
        table = pa.concat_tables(tables).combine_chunks()
        cells = (
            whole(column).flatten() if is_list(column.type) else whole(column) for column in table.columns
        )
        is_rounded = any(
            magnitude(to_numpy(each)) >= EXACT_INTEGERS for each in cells if each.type == pa.float64()
        )
        return None if is_rounded else table

    def _parse_lines(self, pieces: Sequence[Piece], wants: Wants) -> Cells:
        records, rows, left_out, known = [], [], LeftOut(), set(self.names)
        for record in (record for piece in pieces for record in piece.lines(left_out, COMMENTS)):
            if isinstance(row := self._row(record, known), Reject):
                left_out.bad.append(row)
            else:
                records.append(record)
                rows.append(row)
        columns = {name: from_values([row.get(name) for row in rows]) for name in wants}
        omitted = omitted_keys(rows, {name: name for name in wants}) if "id" in wants.values() else {}
        return Cells(len(rows), columns, records.__getitem__, left_out, omitted)

    def _row(self, record: Record, known: set[str]) -> dict[str, Any] | Reject:
        value = decoded(record.text.lstrip("\ufeff"))
        if not isinstance(value, dict if self.named else list):
            advice = ("Correct it, or give ", ReadOption("file_format"), " if this is not JSON Lines")
            return bad_record(record, f"this is not a JSON {'object' if self.named else 'array'}", advice)
        if isinstance(value, list):
            cells = [value] if self.is_list else value
            if len(cells) == len(self.names):
                return dict(zip(self.names, cells, strict=True))
            return bad_record(
                record, f"the row has {len(cells)} cells, and the table {len(self.names)}", ("Correct it",)
            )
        row = flattened(value)
        if known.issuperset(row):
            return row
        nulls = [key for key, cell in row.items() if cell is None]
        blanked = {*match_columns(self.names, nulls).values()}
        blanked |= {name for key in nulls for name in self.names if name.startswith(f"{key}.")}
        row = {key: cell for key, cell in row.items() if cell is not None}
        columns = match_columns(self.names, row)
        if new := [key for key in row if key not in columns]:
            reason = f"the key {shown(new[0])} is in none of the first lines"
            return bad_record(record, reason, ("Add it to the first line, with null as its value",))
        return dict.fromkeys(blanked) | {columns[key]: cell for key, cell in row.items()}


def record_keys(name: str, records: Iterable[Any]) -> list[str]:
    """Give keys in order of first appearance. One that a later record writes in another case counts once."""
    keys: dict[str, None] = {}
    for record in records:
        if isinstance(record, dict) and not record.keys() <= keys.keys():
            same = match_columns(list(keys), record)
            if is_undecoded("".join(record)):
                raise InputError(f"{name} has a key that is not valid text. ", *GIVE_ENCODING)
            keys |= dict.fromkeys(key for key in record if key not in same)
            check_width(name, len(keys))
    return list(keys)


def _type_of(cells: Sequence[Any]) -> pa.DataType | None:
    """Give the one type of some JSON values, if they have one."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {list}:
        inner = _type_of([each for cell in cells if cell for each in cell if not isinstance(each, list)])
        return inner and pa.list_(inner)
    return pa.float64() if kinds == {int, float} else _TYPES.get(kinds.pop()) if len(kinds) == 1 else None


class JsonLinesSource(TextSource):
    """`bare_list` names the one column of a file in which each line is a list."""

    def __init__(self, stream: Stream, options: ReadOptions, bare_list: str | None = None) -> None:
        texts = [line.text for line in head_records(stream, options, most=HEAD_BYTES)]
        lines = [value for value in map(decoded, texts) if isinstance(value, dict | list)]
        if not lines and not bare_list and texts and texts[0].strip():
            raise InputError(
                f"{stream.name} has no line that is a JSON object or array. Correct it, or give ",
                ReadOption("file_format"),
                ".",
            )
        named = isinstance(lines[0], dict) if lines else not bare_list
        self._records = [flattened(line) for line in lines if named and isinstance(line, dict)]
        if named:
            names = record_keys(stream.name, self._records)
        else:
            names = [bare_list] if bare_list else numbered(len(lines[0]))
        check_width(stream.name, len(names))
        # Arrow takes longer to set up than a short file takes to read.
        types = {name: _type_of(self._cells(name)) for name in names if named and len(stream.head) > 2**14}
        parser = JsonParser(names, named, bool(bare_list), {} if None in types.values() else types)
        origin = Origin(stream.name, replace(options, header=named), stream.path, "line")
        super().__init__(stream, origin, parser, names, options.skip or 0)
        lists = {key for record in self._records for key, cell in record.items() if type(cell) is list}
        self.list_columns = [name for name in names if name in lists or (bare_list and not named)]

    def allow_keys(self, names: Sequence[str]) -> None:
        """Add columns that none of the first lines has."""
        parser = self._parser
        assert isinstance(parser, JsonParser)
        self.columns = [*self.columns, *names]
        self._parser = replace(parser, names=[*parser.names, *names], types={})

    def _cells(self, name: str) -> list[Any]:
        return list(
            islice((record[name] for record in self._records if record.get(name) is not None), _SAMPLE)
        )

    def first_cells(self, name: str) -> pa.Array:
        return from_values(self._cells(name)).array
