"""A few table rows as lists of cells, with no reader. A reader would take far longer than one search does.

Each function gives None for whatever needs judgement or a message. That is left to the reader.
"""

from collections.abc import Mapping
from typing import Any

from minicolumn.formats import Chunk, Want, notation
from minicolumn.formats.cutting import TextChunk
from minicolumn.formats.delimited import TOTALS, DelimitedParser
from minicolumn.formats.json_lines import JsonParser, decoded
from minicolumn.index.schema import Schema

Row = list[Any]  # a user's cells, in the order of the index's features

MOST_ROWS = 32  # that are quicker to go through cell by cell
_is_number = notation.PLAIN_NUMBER["."].fullmatch


def from_memory(data: Any, schema: Schema) -> list[Row] | None:
    """Give the rows of a dict, a list, a list of those, or a small pandas frame."""
    may_be_partial = True
    if type(data).__name__ == "DataFrame" and hasattr(data, "iloc") and len(data) <= MOST_ROWS:
        names, may_be_partial = data.columns.tolist(), False
        if len(set(names)) < len(names) or data.index.names != [None]:
            return None
        rows = [data.iloc[0].tolist()] if len(data) == 1 else data.to_numpy(object).tolist()
        if names == list(schema.features) and rows:
            return [_with_numbers(row, schema) for row in rows]
        data = [dict(zip(names, row, strict=True)) for row in rows]
    if type(data) is dict or (type(data) is list and data and type(data[0]) not in (list, tuple, dict)):
        data = [data]
    if type(data) is not list or not 0 < len(data) <= MOST_ROWS:
        return None
    features = schema.features
    if all(type(row) in (list, tuple) and len(row) == len(features) for row in data):
        return list(map(list, data))
    if all(type(row) is dict and _is_plain(row, schema, may_be_partial) for row in data):
        return [_with_numbers(list(map(row.get, schema.features)), schema) for row in data]
    return None


def _with_numbers(cells: Row, schema: Schema) -> Row:
    """Read the numbers that came as text, as those of a web form do."""
    for place in (
        [place for place, cell in enumerate(cells) if type(cell) is str] if str in map(type, cells) else ()
    ):
        if schema.kinds.get(schema.features[place]) == "number" and _is_number(cells[place]):
            cells[place] = float(cells[place])
    return cells


def _is_plain(row: dict[str, Any], schema: Schema, may_be_partial: bool) -> bool:
    """Tell whether a dict's names need no matching, and whether it is without an id to name its query."""
    present = sum(map(row.__contains__, schema.features))
    if present < len(schema.features) and not (may_be_partial and present == len(row) > 0):
        return False
    return schema.roles.id is None or present == len(row)


def from_text(
    chunk: Chunk, wants: Mapping[str, Want], choices: Mapping[str, str]
) -> list[dict[str, Any]] | None:
    """Give the wanted cells of a few lines of CSV or JSON Lines, by the source's names for their columns."""
    if not isinstance(chunk, TextChunk) or sum(piece.count for piece in chunk.pieces) > MOST_ROWS:
        return None
    parser, options, records = chunk.parser, chunk.origin.options, []
    # It is for the reader to settle the decimal mark, since 1.234 may be a thousand and more.
    has_points = (options.decimal or choices.get("decimal")) == "."
    for piece in chunk.pieces:
        data, is_valid = piece.load()
        if not is_valid or options.missing or chunk.origin.lengths:
            return None
        for line in data.decode().removesuffix("\n").split("\n"):
            if isinstance(parser, JsonParser):
                record = _from_json(line, parser)
            elif isinstance(parser, DelimitedParser):
                record = _from_csv(line, parser, wants, has_points)
            else:
                return None
            if not record:
                return None
            records.append(record)
    return records


def _from_json(line: str, parser: JsonParser) -> dict[str, Any] | None:
    value = decoded(line)
    if parser.named:
        return value if type(value) is dict and value.keys() <= set(parser.names) else None
    is_row = type(value) is list and len(value) == len(parser.names)
    return dict(zip(parser.names, value, strict=True)) if is_row else None


def _from_csv(
    line: str, parser: DelimitedParser, wants: Mapping[str, Want], has_points: bool
) -> dict[str, Any] | None:
    text = line.strip()
    cells = parser.dialect.split(line.removesuffix("\r")) if "\r" not in text else None
    may_be_no_row = text == parser.header or text[:1] in "#(\ufeff" or TOTALS.match(text)
    if may_be_no_row or not cells or len(cells) != len(parser.names) or not any(cells):
        return None
    record: dict[str, Any] = {}
    for name, cell in zip(parser.names, cells, strict=True):
        want = wants.get(name)
        if cell in notation.MISSING:
            record[name] = None
        elif want != "number":
            record[name] = cell
        elif _is_number(cell) and (has_points or "." not in cell):
            record[name] = float(cell)
        else:
            return None
    return record
