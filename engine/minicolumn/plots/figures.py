"""What all plots share: users' text stays text, and the file's ending picks the format."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from minicolumn.errors import ArgumentError, import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from minicolumn.formats.outputs import Protected


@contextmanager
def drawing(
    path: str | os.PathLike[str], size: tuple[float, float], protected: "Protected | None"
) -> Iterator["Figure"]:
    """Give a matplotlib figure, which is saved when the block ends."""
    from minicolumn.formats.outputs import Protected, replacing

    protected = protected or Protected()
    ending = os.path.splitext(path)[1].lower()
    if ending not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ArgumentError(
            "The name of the plot's file must say its format. End its name in .png, .svg or .pdf."
        )
    matplotlib, figures = import_extra("matplotlib", "plot"), import_extra("matplotlib.figure", "plot")
    # A dollar sign in a label is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figures.Figure(figsize=size, dpi=120, layout="compressed")
        yield figure
        with replacing(path, protected) as stream:
            figure.savefig(stream, format=ending[1:], bbox_inches="tight")


def titled(title: str) -> str:
    """Give a title of two lines, neither of which is too long."""
    return "\n".join(short(line, 100) for line in title.split("\n", 1))


def short(text: str, longest: int) -> str:
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[: longest + 1])
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
