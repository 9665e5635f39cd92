"""Files and in-memory tables as typed Arrow batches."""

from minicolumn.read_options import ReadOptions
from minicolumn.readers.base import Batch, Chunk, NotANumberError, Position, Reject, Source, Want
from minicolumn.readers.escaping import escape_formulas
from minicolumn.readers.lists import open_lists
from minicolumn.readers.names import find_column, match_columns
from minicolumn.readers.opening import is_parquet, open_source
from minicolumn.readers.paths import expand_paths, fingerprint
from minicolumn.readers.rejects import write_rejects

__all__ = [
    "Batch",
    "Chunk",
    "NotANumberError",
    "Position",
    "ReadOptions",
    "Reject",
    "Source",
    "Want",
    "escape_formulas",
    "expand_paths",
    "find_column",
    "fingerprint",
    "is_parquet",
    "match_columns",
    "open_lists",
    "open_source",
    "write_rejects",
]
