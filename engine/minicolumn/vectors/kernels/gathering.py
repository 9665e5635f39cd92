"""Picking rows from columns that lie in many pieces."""

from minicolumn.arrays import Integers, Reals
from minicolumn.native.compiler import kernel
from minicolumn.native.simd import float32s, float64s


@kernel
def gather(
    addresses: Integers, widths: Integers, features: Integers, pieces: Integers, places: Integers, out: Reals
) -> None:
    """Copy cell `places[i]` of piece `pieces[i]` of each column to `out[features[column], i]`.

    `addresses` is (column, piece), and a column holds floats of `widths[column]` bytes.
    """
    for column in range(len(features)):
        feature = features[column]
        if widths[column] == 4:
            for row in range(len(places)):
                out[feature, row] = float32s(addresses[column, pieces[row]])[places[row]]
        else:
            for row in range(len(places)):
                out[feature, row] = float64s(addresses[column, pieces[row]])[places[row]]
