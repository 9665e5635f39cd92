"""The picture of an index's density: how many patterns each column connects to."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from minicolumn.errors import ArgumentError, Option
from minicolumn.plots.figures import drawing, short

if TYPE_CHECKING:
    from minicolumn.formats.outputs import Protected

_BARS = 40


def draw_connectivity(
    path: str | os.PathLike[str],
    name: str,
    connectivity: Sequence[float],
    sizes: ArrayLike,
    protected: "Protected | None",
) -> None:
    """Draw the density of the index `name`, whose `connectivity` is its C, D, F and N.

    Each row of `sizes` has a segment's number of rows, a posting's length, and how many postings have that
    length. A posting stands for a column that holds the same share of all rows as it does of its segment's.
    """
    if not np.size(sizes):
        raise ArgumentError(
            f"The index {name!r} has no postings to draw. Name one with rows of vectors or sets in ",
            Option("name"),
            ".",
        )
    columns, density, size, patterns = connectivity
    rows, counts, postings = np.array(sizes, np.float64).T
    lengths, weights = counts * patterns / rows, postings * rows / patterns
    is_skewed = lengths.max() > 100 * lengths.min()
    edges = (np.geomspace if is_skewed else np.linspace)(lengths.min(), lengths.max() + 1, _BARS + 1)
    if lengths.min() < 1.5 or np.ptp(lengths) < _BARS:
        edges = np.unique(np.ceil(edges))  # a bar between two whole numbers would look like a gap
        edges[0] = np.floor(lengths.min())
    with drawing(path, (7, 4), protected) as figure:
        axes = figure.subplots()
        axes.hist(lengths, edges.tolist(), weights=weights, color="C0", edgecolor="white", linewidth=0.5)
        axes.axvline(density, color="C1", label=f"mean density D = {density:,.1f}")
        if is_skewed:
            axes.set_xscale("log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter("")
        axes.set(xlabel="Patterns that a column connects to", ylabel="Columns")
        axes.set_title(f"{short(name, 40)}: C = {columns:,}, F = {size:,.1f}, N = {patterns:,}")
        axes.legend(frameon=False)
