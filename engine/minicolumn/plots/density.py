"""The picture of an index's density: how many patterns each column connects to."""

import os

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import ArgumentError
from minicolumn.plots.figures import drawing, short
from minicolumn.store import segments
from minicolumn.store.indexes import IndexRecord

_BARS = 40


def draw_density(connection: sa.Connection, record: IndexRecord, path: str | os.PathLike[str]) -> None:
    """A posting stands for a column that holds the same share of all rows as it does of its segment's."""
    if not record.summary.get("C"):
        raise ArgumentError(
            f"The index {record.name!r} has no postings to draw. Choose one with rows of vectors or sets (--index)."
        )
    columns, density, size, patterns = (record.summary[name] for name in "CDFN")
    rows, counts, postings = np.array(segments.posting_sizes(connection, record.id), np.float64).T
    lengths, weights = counts * patterns / rows, postings * rows / patterns
    is_skewed = lengths.max() > 100 * lengths.min()
    edges = (np.geomspace if is_skewed else np.linspace)(lengths.min(), lengths.max() + 1, _BARS + 1)
    if lengths.min() < 1.5 or np.ptp(lengths) < _BARS:
        edges = np.unique(np.ceil(edges))  # a bar between two whole numbers would look like a gap
        edges[0] = np.floor(lengths.min())
    with drawing(path, (7, 4)) as figure:
        axes = figure.subplots()
        axes.hist(lengths, edges, weights=weights, color="C0", edgecolor="white", linewidth=0.5)
        axes.axvline(density, color="C1", label=f"mean density D = {density:,.1f}")
        if is_skewed:
            axes.set_xscale("log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter("")
        axes.set(xlabel="Patterns that a column connects to", ylabel="Columns")
        axes.set_title(f"{short(record.name, 40)}: C = {columns:,}, F = {size:,.1f}, N = {patterns:,}")
        axes.legend(frameon=False)
