"""How wide the numbers of a column came, which decides their type on the way back and how filters meet them.

Floats are "float32", "float64", or "either" if they came both ways or nobody recorded how.
Integers are "uint63" if both int64 and uint64 hold them, and otherwise "int64", "uint64" or "wide".
Dates are "time".
"""

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats.arrays import is_list, whole
from minicolumn.index.cells import WIDE_INTEGER, Cells

# Of the Arrow types, by their ids, whose values do not matter.
WIDTHS = {pa.float32().id: "float32", pa.float64().id: "float64", pa.timestamp("s").id: "time"}
_INTEGER_TYPES = {"uint64": pa.uint64(), "wide": WIDE_INTEGER}


def width_of(column: Cells) -> str | None:
    """Give the width of a column's numbers, or None if it has none."""
    kind = column.type
    if column.null_count == len(column):
        return None
    if width := WIDTHS.get(kind.id):
        return width
    if is_list(kind):
        return width_of(whole(column).flatten())
    if not (pa.types.is_integer(kind) or kind == WIDE_INTEGER):
        return None
    low, high = pc.min_max(column).as_py().values()
    if low >= 0:
        return "uint63" if high < 2**63 else "uint64" if high < 2**64 else "wide"
    return "int64" if low >= -(2**63) and high < 2**63 else "wide"


def widened(first: str, second: str) -> str:
    """Give the width of a column that has come in two widths."""
    if first in (second, "uint63"):
        return second
    if second == "uint63":
        return first
    return "wide" if {first, second} <= {"int64", "uint64", "wide"} else "either"


def integer_type(width: str | None) -> pa.DataType:
    """Give the Arrow type that holds every integer of a column."""
    return _INTEGER_TYPES.get(width or "", pa.int64())
