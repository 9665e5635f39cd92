"""The file of records that were set aside."""

import os
from collections.abc import Sequence

from minicolumn.errors import ArgumentError, Option
from minicolumn.formats.base import Reject
from minicolumn.formats.outputs import Protected, check_output
from minicolumn.record_text import csv_line

_HEADER = csv_line(["file", "line", "reason", "record"])
_ANOTHER = ("Give ", Option("rejects"), " another file.")


def check_rejects(path: str | os.PathLike[str], protected: Protected) -> None:
    """Refuse, before anything is ingested, a path that is neither new nor an earlier file of rejects."""
    name = check_output(path, protected)
    if name == "-":
        raise ArgumentError("Bad rows cannot go to standard output. ", *_ANOTHER)
    write_rejects(name, "", [])


def write_rejects(path: str | os.PathLike[str], source_name: str, rejects: Sequence[Reject]) -> None:
    """Append rejected records to a CSV file, which is created with its first record."""
    lines = "".join(csv_line([source_name, record.line, record.reason, record.text]) for record in rejects)
    try:
        has_content = os.path.isfile(path) and os.path.getsize(path) > 0
        if has_content:
            with open(path, encoding="utf-8", errors="replace") as existing:
                if existing.readline(len(_HEADER)) != _HEADER:
                    raise ArgumentError(f"{path} holds something else already. ", *_ANOTHER)
        if lines:
            with open(path, "a", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(lines if has_content else _HEADER + lines)
                file.flush()
                if os.path.isfile(path):
                    os.fsync(file.fileno())  # the commit that follows moves past these rows for good
    except OSError as error:
        raise ArgumentError(f"{path} cannot be written: {error.strerror}. ", *_ANOTHER) from None
