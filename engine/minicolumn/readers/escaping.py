"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.readers.arrays import from_numpy
from minicolumn.readers.columns import matching
from minicolumn.readers.typed import simplified

_FORMULA = r"^(?:[\t\r]|\s*[-=+@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?$"


def escape_formulas(array: pa.Array) -> pa.Array:
    """Put an apostrophe before text that starts like a formula. A number such as -1 is left alone."""
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array(map(escape_formulas, array.chunks)) if array.num_chunks else array
    texts = simplified(array)
    if not pa.types.is_string(texts.type):
        return array
    risky = matching(texts, _FORMULA)
    if not risky.any():
        return texts
    risky &= ~matching(texts, _NUMBER)
    return pc.if_else(from_numpy(risky), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
