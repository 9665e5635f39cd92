"""What all plots share: users' text stays text, and the file's ending picks the format."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minicolumn.errors import ArgumentError, StorageError, import_extra


@contextmanager
def drawing(path: str | os.PathLike[str], size: tuple[float, float]) -> Iterator[Any]:
    """A matplotlib figure, which is saved when the block ends."""
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ArgumentError(f"Cannot draw to {os.fspath(path)!r}. End its name in .png, .svg or .pdf.")
    matplotlib, figures = import_extra("matplotlib", "plot"), import_extra("matplotlib.figure", "plot")
    # A dollar sign in a label is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figures.Figure(figsize=size, dpi=120, layout="compressed")
        yield figure
        try:
            figure.savefig(path, bbox_inches="tight")
        except OSError as error:
            raise StorageError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def short(text: str, longest: int) -> str:
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[: longest + 1])
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
