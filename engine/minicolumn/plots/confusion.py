"""The picture of a confusion matrix."""

import os

import numpy as np

from minicolumn.arrays import Integers
from minicolumn.formats.outputs import Protected
from minicolumn.plots.figures import drawing, short

_LONGEST_NAME = 24


def draw_confusion(
    path: str | os.PathLike[str],
    title: str,
    labels: list[str],
    counts: Integers,
    protected: Protected | None = None,
) -> None:
    """`counts` has a row and a column for each label, then columns for other answers and for unknown."""
    names = [short(label, _LONGEST_NAME) for label in labels]
    shown = np.append(np.ones(len(labels), bool), counts[:, -2:].any(axis=0))
    answers = [name for name, show in zip([*names, "(other)", "(unknown)"], shown, strict=True) if show]
    counts = counts[:, shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cell = max(0.12 + 0.075 * len(str(counts.max())), 3 / len(answers))
    margin = 1.2 + 0.08 * max(map(len, answers))
    size = (cell * len(answers) + margin + 0.8, cell * len(names) + margin)
    with drawing(path, size, protected) as figure:
        axes = figure.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        if max(map(len, answers)) > 9 * cell:
            axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right", rotation_mode="anchor")
        else:
            axes.set_xticks(range(len(answers)), answers)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.set_title("\n".join(short(line, 70) for line in title.split("\n", 1)), fontsize=11)
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)
        figure.colorbar(image, label="Share of the true class", format=lambda share, _: f"{share:.0%}")
