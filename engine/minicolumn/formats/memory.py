"""Tables that are in memory already: arrays, lists, dicts and data frames."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.formats.arrays import LIST_VALUES, Column, from_numpy, from_values, omitted_keys
from minicolumn.formats.cells import Origin
from minicolumn.formats.names import check_width, numbered, unique_names
from minicolumn.formats.source import Source
from minicolumn.formats.tables import ArraySource, TableSource


def is_from(library: str, kind: str, data: object) -> bool:
    """Tell what isinstance would, without importing the library."""
    return any(base.__name__ == kind and base.__module__.startswith(library) for base in type(data).__mro__)


def is_column(values: object) -> bool:
    return isinstance(values, (*LIST_VALUES, pa.Array, pa.ChunkedArray)) or hasattr(values, "to_list")


def to_column(values: Any) -> Column:
    """Give any sequence of cells as a column."""
    if is_from("pandas", "Series", values) or is_from("pandas", "Index", values):
        try:
            values = values.to_numpy() if isinstance(values.dtype, np.dtype) else pa.array(values.array)
        except (pa.ArrowException, TypeError):
            values = values.tolist()
    elif is_from("polars", "Series", values):
        values = values.to_arrow()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return Column(values)
    return from_numpy(values) if isinstance(values, np.ndarray) else from_values(list(values))


def from_columns(
    origin: Origin, names: list[str], columns: Iterable[Any], *, named: bool = True
) -> TableSource:
    check_width(origin.name, len(names))
    converted = dict(zip(unique_names(names), map(to_column, columns), strict=True))
    lengths = {len(column.array): name for name, column in converted.items()}
    if len(lengths) > 1:
        sizes = " and ".join(f"column {name!r} has {length}" for length, name in list(lengths.items())[:2])
        raise InputError(f"In {origin.name}, {sizes} cells. Give all columns the same length.")
    return TableSource.of(origin, converted, named=named)


def from_rows(origin: Origin, rows: Sequence[Any]) -> Source:
    """Gather rows that are all dicts or all sequences, or else the cells of one row."""
    if rows and is_from("pandas", "Series", rows[0]):
        rows = [row.to_dict() if hasattr(row, "to_dict") else row for row in rows]
    if rows and hasattr(rows[0], "_asdict"):
        rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if all(isinstance(row, Mapping) for row in rows):
        keys = list({key: None for row in rows for key in row})
        source = from_columns(origin, list(map(str, keys)), ([row.get(key) for row in rows] for key in keys))
        if any(len(row) < len(keys) for row in rows):
            source.omitted = omitted_keys(
                rows, dict(zip(unique_names(list(map(str, keys))), keys, strict=True))
            )
        return source
    if not any(is_column(row) or isinstance(row, Mapping) for row in rows):
        rows = [rows]
    for number, row in enumerate(rows, 1):
        if not is_column(row) or isinstance(row, set | frozenset) or len(row) != len(rows[0]):
            raise InputError(
                f"{origin.name}, row {number}: every row must be a list as long as the first, or every row a "
                "dict. Use None for a missing cell, or a set index for lists of any length."
            )
    return from_columns(origin, numbered(len(rows[0])), zip(*rows, strict=True), named=False)


def open_array(origin: Origin, array: NDArray[Any]) -> Source:
    if fields := array.dtype.names:
        return ArraySource(origin, array.reshape(-1), list(fields), named=True)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(
            f"{origin.name} is an array of {array.dtype} with shape {array.shape}. "
            "A table needs real numbers or text in the shape (rows, columns)."
        )
    if array.ndim == 1 and (array.dtype == object or not len(array)):
        return from_rows(origin, array.tolist())
    if array.ndim == 1:
        array = (array if np.ma.isMaskedArray(array) else np.asarray(array)).reshape(1, -1)
    elif isinstance(array, np.matrix):
        array = np.asarray(array)
    check_width(origin.name, array.shape[1])
    return ArraySource(origin, array, numbered(array.shape[1]), named=False)


def _pandas_names(labels: Any, expect: Collection[str]) -> tuple[list[str], bool]:
    """pandas numbers nameless columns from 0. Those are names only if the caller knows them as such."""
    names = [str(label) for label in labels.tolist()]
    is_default = labels.dtype.kind == "i" and names == ["0", *numbered(len(names) - 1)]
    if is_default and "0" not in expect and not 0 < len(expect) < len(names):
        return numbered(len(names)), False
    return names, True


def _open_frame(origin: Origin, frame: Any, expect: Collection[str]) -> Source:
    asked = [name for name in frame.index.names if name in expect and name not in frame.columns]
    if asked:
        frame = frame.reset_index(asked)
    names, named = _pandas_names(frame.columns, expect)
    kinds = set(frame.dtypes.tolist())
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "biuf":
        return ArraySource(origin, frame.to_numpy(), unique_names(names), named=named)
    return from_columns(origin, names, (cells for _, cells in frame.items()), named=named)


def _open_dict(origin: Origin, data: Mapping[Any, Any], expect: Collection[str]) -> Source:
    """Open a dict of columns, or of the cells of one row."""
    # A flat list under a name whose elements the caller knows is one cell, not a column.
    is_cell = (
        f"{name}.0" in expect and len(cells) and not is_column(cells[0]) and cells[0] is not None
        for name, cells in data.items()
        if isinstance(cells, list | tuple | np.ndarray)
    )
    if data and all(map(is_column, data.values())) and not any(is_cell):
        return from_columns(origin, list(map(str, data)), data.values())
    return from_rows(origin, [data])


def open_memory(origin: Origin, data: Any, expect: Collection[str]) -> Source:
    if isinstance(data, Source):  # an SQL table, which only its transaction can open
        return data
    if is_from("pandas", "DataFrame", data):
        return _open_frame(origin, data, expect)
    if is_from("pandas", "Series", data):
        names, named = _pandas_names(data.index, expect)
        return from_columns(origin, names, ([cell] for cell in data.tolist()), named=named)
    if is_from("polars", "LazyFrame", data) or is_from("polars", "DataFrame", data):
        return TableSource(origin, data.lazy().collect().to_arrow())
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return TableSource(
            origin, pa.Table.from_batches([data]) if isinstance(data, pa.RecordBatch) else data
        )
    if isinstance(data, Mapping):
        return _open_dict(origin, data, expect)
    if hasattr(data, "toarray"):
        raise InputError(f"{origin.name} is a sparse matrix. Pass its .toarray(), or use a set index.")
    if hasattr(data, "__array__"):
        return open_array(origin, np.asanyarray(data))
    if not isinstance(data, Iterable) or isinstance(data, bytes | set | frozenset) or hasattr(data, "read"):
        raise InputError(
            f"A {type(data).__name__} is not a table. Pass a path, an array, a data frame or a list of rows."
        )
    return from_rows(origin, list(data))
