"""How a record is written as a line of CSV or of JSON Lines. It needs no pyarrow, which is slow to import."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from minicolumn.errors import ArgumentError
from minicolumn.formulas import escape_formula

# Also semicolons and tabs, or a spreadsheet that splits at those would find formulas inside a cell.
NEEDS_QUOTES = '[",;\t\r\n]'

_INFINITE = (math.inf, -math.inf)
_needs_quotes = re.compile(NEEDS_QUOTES).search
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def format_records(records: Iterable[Mapping[str, object]], names: Sequence[str], file_format: str) -> str:
    """Give the text that `write_tables` would write for these records as "csv" or "jsonl"."""
    if file_format == "jsonl":
        return "".join(map(json_line, records))
    if file_format != "csv":
        raise ArgumentError(f"Cannot write records as {file_format!r}. Choose csv or jsonl.")
    return csv_line(names) + "".join(csv_line(map(record.get, names)) for record in records)


def json_line(record: Mapping[str, object]) -> str:
    """Give one line of JSON, with null for NaN and infinity, which JSON does not have."""
    finite = {name: None if value != value or value in _INFINITE else value for name, value in record.items()}
    return _as_json(finite) + "\n"


def csv_line(values: Iterable[object]) -> str:
    """Give one line of CSV. It is never empty, since readers skip an empty line."""
    return (",".join(map(csv_cell, values)) or '""') + "\n"


def csv_cell(value: object) -> str:
    """Give a value as a cell: quoted only where it must be, and never a formula."""
    if value is None:
        return ""
    if isinstance(value, float):
        return _real(value)
    text = escape_formula(_as_json(value) if isinstance(value, bool | list | tuple | dict) else str(value))
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _real(value: float) -> str:
    """Give the shortest digits that read back, laid out as Arrow does it for whole columns."""
    if not math.isfinite(value):
        return str(value)
    if 1e-4 <= abs(value) < 1e10:  # the usual case, in which Python's own digits are laid out alike
        return str(value).removesuffix(".0")
    digits = Decimal(str(value)).normalize()
    return format(digits, "f" if -6 <= digits.adjusted() < 10 else "e")
