"""The file of records that were set aside."""

import csv
import os
from collections.abc import Sequence

from minicolumn.errors import ArgumentError
from minicolumn.formats.base import Reject
from minicolumn.formulas import escape_formula

_HEADER = "file,line,reason,record\r\n"


def write_rejects(path: str | os.PathLike[str], source_name: str, rejects: Sequence[Reject]) -> None:
    """Append rejected records to a CSV file, which is created with its first record."""
    if not rejects:
        return
    rows = [(source_name, str(record.line), record.reason, record.text) for record in rejects]
    try:
        has_content = os.path.isfile(path) and os.path.getsize(path) > 0
        if has_content:
            with open(path, "rb") as existing:
                if existing.read(len(_HEADER)) != _HEADER.encode():
                    raise ArgumentError(f"{path} holds something else already. Give --rejects another file.")
        with open(path, "a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write("" if has_content else _HEADER)
            # Quoted throughout, or a spreadsheet that splits at semicolons would find formulas inside.
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerows(map(escape_formula, row) for row in rows)
    except OSError as error:
        raise ArgumentError(
            f"{path} cannot be written: {error.strerror}. Give --rejects another file."
        ) from None
