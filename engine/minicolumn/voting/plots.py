"""The picture of a confusion matrix."""

import os
import warnings

import numpy as np

from minicolumn.errors import ArgumentError, import_extra
from minicolumn.segments.matches import Integers

_LONGEST_NAME = 24


def draw_confusion(path: str | os.PathLike[str], title: str, labels: list[str], counts: Integers) -> None:
    """`counts` has a row and a column for each label, then columns for other answers and for unknown."""
    matplotlib, figures = import_extra("matplotlib", "plot"), import_extra("matplotlib.figure", "plot")
    names = [_short(label) for label in labels]
    shown = np.append(np.ones(len(labels), bool), counts[:, -2:].any(axis=0))
    answers = [name for name, show in zip([*names, "(other)", "(unknown)"], shown, strict=True) if show]
    counts = counts[:, shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cell = max(0.12 + 0.075 * len(str(counts.max())), 3 / len(answers))
    margin = 1.2 + 0.08 * max(map(len, answers))
    # Labels are users' text, so a dollar sign is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        size = (cell * len(answers) + margin + 0.8, cell * len(names) + margin)
        figure = figures.Figure(figsize=size, dpi=120, layout="compressed")
        axes = figure.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(answers)), answers, **(slant if max(map(len, answers)) > 9 * cell else {}))
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.set_title("\n".join(_short(line, 70) for line in title.split("\n", 1)), fontsize=11)
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)
        figure.colorbar(image, label="Share of the true class", format=lambda share, _: f"{share:.0%}")
        ending = os.path.splitext(path)[1][1:].lower()
        if ending not in ("png", "svg", "pdf", "jpg", "jpeg"):
            raise ArgumentError(f"Cannot draw to {os.fspath(path)!r}. End its name in .png, .svg or .pdf.")
        figure.savefig(path, bbox_inches="tight")


def _short(text: str, longest: int = _LONGEST_NAME) -> str:
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[: longest + 1])
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
