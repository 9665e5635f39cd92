"""Ids, labels and kept cells on their way back from stored text to the types that they came in."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.index import cells
from minicolumn.index.schema import Schema
from minicolumn.index.widths import integer_type

_ARROW_TYPES = {"float": pa.float64(), "bool": pa.bool_()}
_FEW = 32  # cells, for which finding the distinct ones would take longer than it saves


def python_values(texts: pa.Array, schema: Schema, name: str | None, single: bool = False) -> NDArray[Any]:
    """Give a column's cells as they went in. A row's several labels are a list, unless they are `single`."""
    kind = schema.types.get(name or "")
    several = schema.several_labels and name == schema.roles.label and not single

    def value(text: str | None) -> object:
        if several and text is not None:
            return [cells.from_text(label, kind) for label in text.split(cells.SEPARATOR)]
        return cells.from_text(text, kind)

    if len(texts) <= _FEW:
        return cells.to_array([value(text) for text in texts.to_pylist()])
    codes, distinct = cells.to_codes(texts)
    missing = [None] if texts.null_count else []  # last, where the code -1 leads
    return cells.to_array([*map(value, distinct.to_pylist()), *missing])[codes]


def arrow_values(texts: pa.Array, schema: Schema, name: str | None, single: bool = False) -> pa.Array:
    """Give a column's cells as an Arrow array, whose type depends on the index alone."""
    kind = _arrow_type(schema, name or "")
    if schema.several_labels and name == schema.roles.label and not single:
        return pc.split_pattern(texts, cells.SEPARATOR).cast(pa.list_(kind))
    return texts.cast(kind)


def _arrow_type(schema: Schema, name: str) -> pa.DataType:
    kind = "text" if name in schema.mixed else schema.types.get(name, "text")
    return integer_type(schema.widths.get(name)) if kind == "int" else _ARROW_TYPES.get(kind, cells.TEXT)
