"""Files and in-memory tables as typed Arrow batches."""

from minicolumn.formats.arrays import is_list, whole
from minicolumn.formats.bad_lines import answer_lines
from minicolumn.formats.base import Batch, NotANumberError, Position, Reject, SkippedLine, Want
from minicolumn.formats.cells import Chunk
from minicolumn.formats.list_lines import ITEMS
from minicolumn.formats.lists import open_lists
from minicolumn.formats.memory import is_column
from minicolumn.formats.names import find_column, match_columns
from minicolumn.formats.opening import check_options, is_parquet, open_all, open_source
from minicolumn.formats.paths import expand_paths, fingerprint
from minicolumn.formats.rejects import write_rejects
from minicolumn.formats.source import Source
from minicolumn.read_options import ReadOptions

__all__ = [
    "ITEMS",
    "Batch",
    "Chunk",
    "NotANumberError",
    "Position",
    "ReadOptions",
    "Reject",
    "SkippedLine",
    "Source",
    "Want",
    "answer_lines",
    "check_options",
    "expand_paths",
    "find_column",
    "fingerprint",
    "is_column",
    "is_list",
    "is_parquet",
    "match_columns",
    "open_all",
    "open_lists",
    "open_source",
    "whole",
    "write_rejects",
]
