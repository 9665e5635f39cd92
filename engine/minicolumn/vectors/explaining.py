"""How a query and a stored row compare, feature by feature."""

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals
from minicolumn.index import cells
from minicolumn.index.settings import MeasureName
from minicolumn.search.measure import ALLOWANCE
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.kernels.layout import REACH, SCALE, WEIGHT


def compare_features(
    codec: VectorCodec, metric: Reals, measure: MeasureName, queries: pa.Table, stored: pa.Table
) -> pa.Table:
    """Give a record for each pair of rows and each feature that is not switched off. Sizes are in its own units."""
    pairs = len(queries)
    names = [name for name in codec.schema.features if metric[WEIGHT, codec.numbers[name]]]
    numbers = [codec.numbers[name] for name in names]
    is_number = np.array([codec.schema.kinds.get(name) == "number" for name in names], bool)
    asked = codec.columns(queries)[numbers].T
    (reach, scales, weights) = metric[[REACH, SCALE, WEIGHT]][:, numbers]
    with np.errstate(over="ignore"):
        gaps = np.abs(asked - codec.columns(stored)[numbers].T)
    fields = {
        "pair": np.repeat(np.arange(pairs), len(names)),
        "feature": pa.array(names, cells.TEXT).take(np.tile(np.arange(len(names)), pairs)),
        "query_value": _texts(queries, names),
        "stored_value": _texts(stored, names),
    }
    sizes = np.where(is_number, gaps, np.nan)
    if measure != "votes":
        with np.errstate(all="ignore"):
            terms = weights * (gaps * scales) ** 2 if measure == "l2" else gaps * scales
        terms = np.where(terms == terms, terms, weights * ((gaps != 0) & (asked == asked)))
        return pa.table(
            fields | {"weight": np.tile(weights, pairs), "gap": _sizes(sizes), "adds": terms.ravel()}
        )
    voted, radii = gaps <= reach, np.where(is_number, reach / ALLOWANCE, np.nan)
    fields |= {
        "voted": voted.ravel(),
        "weight": np.tile(weights.astype(np.int64), pairs),
        "gap": _sizes(sizes),
        "radius": _sizes(np.tile(radii, pairs)),
        "missed_by": _sizes(np.where(voted, np.nan, sizes - radii)),
    }
    return pa.table(fields)


def _texts(table: pa.Table, names: list[str]) -> pa.Array:
    """Give cells row by row, as text, since one column has to hold them all."""
    columns = [pa.array([], cells.TEXT), *(_text(table[name], name) for name in names)]
    return pa.concat_arrays(columns).take(
        np.arange(len(names) * len(table)).reshape(len(names), len(table)).T.ravel()
    )


def _text(column: pa.ChunkedArray, name: str) -> pa.Array:
    if pa.types.is_timestamp(column.type):  # the stored side knows only seconds
        column = pa.array(cells.to_numbers(column))
    return cells.to_text(column, name)[0]


def _sizes(values: Reals) -> pa.Array:
    return pa.array(values.ravel(), from_pandas=True)
