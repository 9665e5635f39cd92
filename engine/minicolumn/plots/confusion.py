"""The picture of a confusion matrix."""

import os
from typing import TYPE_CHECKING

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.formats.outputs import Protected
from minicolumn.plots.figures import drawing, short, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_LONGEST_NAME = 24


def draw_confusion(
    path: str | os.PathLike[str],
    title: str,
    labels: list[str],
    counts: Integers,
    protected: Protected | None = None,
) -> None:
    """`counts` has a row and a column for each label, then columns for other answers and for unknown."""
    columns = len(labels) + int(counts[:, -2:].any(axis=0).sum())
    cell = max(0.12 + 0.075 * len(str(counts.max())), 3 / columns)
    margin = 1.2 + 0.08 * min(max(map(len, labels)), _LONGEST_NAME)
    with drawing(path, (cell * columns + margin + 0.8, cell * len(labels) + margin), protected) as figure:
        axes = figure.subplots()
        image = fill_confusion(axes, labels, counts, cell)
        axes.set_title(titled(title), fontsize=11)
        figure.colorbar(image, label="Share of the true class", format=lambda share, _: f"{share:.0%}")


def fill_confusion(axes: "Axes", labels: list[str], counts: Integers, cell: float) -> "AxesImage":
    """Draw the matrix into some axes, in which a cell is about so many inches wide."""
    names = [short(label, _LONGEST_NAME) for label in labels]
    shown = np.append(np.ones(len(labels), bool), counts[:, -2:].any(axis=0))
    answers = [name for name, show in zip([*names, "(other)", "(unknown)"], shown, strict=True) if show]
    counts = counts[:, shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if max(map(len, answers)) > 9 * cell:
        axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(answers)), answers)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted class", ylabel="True class")
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)
    return image
