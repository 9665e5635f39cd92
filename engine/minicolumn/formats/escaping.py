"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats.arrays import from_numpy
from minicolumn.formats.columns import matching
from minicolumn.formats.typed import simplified
from minicolumn.formulas import FORMULA, SIGNED_NUMBER


def escape_formulas(array: pa.Array) -> pa.Array:
    """`escape_formula` for a whole column."""
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array(map(escape_formulas, array.chunks)) if array.num_chunks else array
    texts = simplified(array)
    if not pa.types.is_string(texts.type):
        return array
    risky = matching(texts, FORMULA)
    if not risky.any():
        return texts
    risky &= ~matching(texts, SIGNED_NUMBER)
    return pc.if_else(from_numpy(risky), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
