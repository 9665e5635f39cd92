"""Which features set a row apart from its best stored rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.arrays import Integers, Reals
from minicolumn.formats import whole
from minicolumn.index import cells
from minicolumn.index.places import groups
from minicolumn.index.reader import Reader
from minicolumn.search.neighbours import Neighbours
from minicolumn.tasks.cleaning.ruler import Ruler
from minicolumn.tasks.cleaning.surroundings import Surroundings

_MOST_FEATURES = 3
_LEAST_SHARE = 0.25  # of what the worst feature adds


def blame(reader: Reader, ruler: Ruler, table: pa.Table, neighbours: Neighbours) -> tuple[pa.Array, pa.Array]:
    """Give for each row a list of the features most to blame, and a list of phrases that show their cells."""
    around = Surroundings.read(reader, neighbours.places(), neighbours.k, ruler.names)
    asked = ruler.columns(table)
    terms = ruler.terms(asked, ruler.columns(around.table), around.entries)
    worst = np.argsort(-terms, axis=1, kind="stable")[:, :_MOST_FEATURES]
    added = np.take_along_axis(terms, worst, axis=1)
    is_blamed = (added > 0) & (added >= _LEAST_SHARE * added[:, :1])
    rows, features = np.nonzero(is_blamed)[0], worst[is_blamed]

    phrases = np.empty(len(rows), object)
    for feature, chosen in groups(features):
        name, blamed = ruler.names[feature], rows[chosen]
        if reader.schema.kinds.get(name) == "number":
            is_date = reader.schema.widths.get(name) == "time"
            own = _written(asked[feature, blamed], is_date)
            usual = _written(_medians(around.numbers(name, blamed)), is_date)
        else:
            own = whole(table[name]).take(blamed).cast(cells.TEXT)
            usual = around.commonest(name, blamed, np.ones(neighbours.k))[0]
        phrases[chosen] = _phrases(name, own, usual)
    starts: Integers = np.append(0, np.cumsum(is_blamed.sum(axis=1)))
    names = pa.ListArray.from_arrays(starts, pa.array(ruler.names, pa.string()).take(features))
    return names, pa.ListArray.from_arrays(starts, pa.array(phrases, pa.string()))


def _medians(values: Reals) -> Reals:
    """Give the lower median of each row's present values, so that it is one of them."""
    middle = np.maximum(np.count_nonzero(values == values, axis=1) - 1, 0) // 2
    return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), middle])


def _written(values: Reals, is_date: bool) -> pa.Array:
    if is_date:
        seconds = pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)
        return pc.replace_substring(seconds.cast(pa.timestamp("s")).cast(cells.TEXT), " 00:00:00", "")
    return pa.array(
        [f"{value:.12g}" if abs(value) >= 1e5 else f"{value:.6g}" for value in values.tolist()],
        cells.TEXT,
        mask=values != values,
    )


def _phrases(name: str, own: pa.Array, usual: pa.Array) -> list[str]:
    return [
        f"{name} is {cell}, "
        + ("but varies nearby" if cell == other else f"usually {'missing' if other is None else other}")
        for cell, other in zip(own.to_pylist(), usual.to_pylist(), strict=True)
    ]
