"""Tables that fit the terminal."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import click

import minicolumn
from minicolumn import printable

__all__ = ["Record", "fits", "format_table", "printable", "width"]

Record = Mapping[str, Any]  # users' cells, of any type


def width() -> int:
    """Tell how long a line of standard output may be."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def format_table(
    records: Sequence[Record], names: Sequence[str], blanks: Mapping[str, str] | None = None
) -> str:
    return minicolumn.format_table(records, names, blanks, width(), partial(click.style, bold=True))


def fits(records: Sequence[Record], names: Sequence[str]) -> bool:
    """Tell whether a table of these fields can be shown in one piece."""
    rule = minicolumn.format_table(records, names).split("\n")[1]
    return len(rule) <= width()
