"""How a query and a stored row compare, feature by feature."""

from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.index import cells
from minicolumn.search.search import ALLOWANCE
from minicolumn.vectors.kernels.counting import REACH, WEIGHT
from minicolumn.vectors.search import VectorSearcher


def compare_features(searcher: VectorSearcher, queries: Any, stored: Any) -> Any:
    """A record for each pair of rows and each feature that is not switched off. Sizes are in its own units."""
    layout, metric, pairs = searcher.layout, searcher.metric, len(queries)
    names = [name for name in layout.schema.features if metric[WEIGHT, layout.numbers[name]]]
    numbers = [layout.numbers[name] for name in names]
    is_number = np.array([layout.schema.kinds.get(name) == "number" for name in names], bool)
    reach = metric[REACH, numbers]
    with np.errstate(over="ignore"):
        gaps = np.abs(layout.columns(queries) - layout.columns(stored))[numbers].T
    voted = gaps <= reach
    gaps, radii = np.where(is_number, gaps, np.nan), np.where(is_number, reach / ALLOWANCE, np.nan)
    return pa.table(
        {
            "pair": np.repeat(np.arange(pairs), len(names)),
            "feature": pa.array(names, cells.TEXT).take(np.tile(np.arange(len(names)), pairs)),
            "query_value": _texts(queries, names),
            "stored_value": _texts(stored, names),
            "voted": voted.ravel(),
            "weight": np.tile(metric[WEIGHT, numbers].astype(np.int64), pairs),
            "gap": _sizes(gaps),
            "radius": _sizes(np.tile(radii, pairs)),
            "missed_by": _sizes(np.where(voted, np.nan, gaps - radii)),
        }
    )


def _texts(table: Any, names: list[str]) -> Any:
    """Cells row by row, as text, since one column has to hold them all."""
    columns = [pa.array([], cells.TEXT), *(_text(table[name], name) for name in names)]
    return pa.concat_arrays(columns).take(
        np.arange(len(names) * len(table)).reshape(len(names), len(table)).T.ravel()
    )


def _text(column: Any, name: str) -> Any:
    if pa.types.is_timestamp(column.type):  # the stored side knows only seconds
        column = pa.array(cells.to_numbers(column))
    return cells.to_text(column, name)[0]


def _sizes(values: Any) -> Any:
    return pa.array(values.ravel(), from_pandas=True)
