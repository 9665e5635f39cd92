"""What a column that is stored as text holds: numbers, dates, truth values or words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from minicolumn.conditions.scales import Moments, Numbers, Scale
from minicolumn.formats import notation


@dataclass(frozen=True)
class Content:
    """What most of a column's distinct cells are."""

    kind: Literal["nothing", "words", "numbers", "dates", "truth values"]
    scale: Scale | None = None  # reads the cells, if they are no words


def content_of(sample: Sequence[str]) -> Content:
    """Tell what a column holds, from some of its distinct cells."""
    cells = [cell for cell in map(str.strip, sample) if cell.lower() not in notation.NO_NUMBER]
    if not cells:
        return Content("nothing")
    numbers = list(filter(notation.is_number, cells))
    truths = [cell for cell in cells if cell.lower() in notation.TRUTH]
    if truths and 2 * len(truths + numbers) > len(cells) and set(numbers) <= {"0", "1"}:
        return Content("truth values", Numbers((".",)))
    if 2 * len(numbers) > len(cells):
        return Content("numbers", Numbers(_conventions(numbers, notation.plain_number, (".", ","))))
    dates = list(filter(notation.is_date, cells))
    if 2 * len(dates) > len(cells):
        return Content("dates", Moments(_conventions(dates, notation.microseconds, ("dmy", "mdy"))))
    return Content("words")


def _conventions(
    cells: Sequence[str], read: Callable[[str, str], object], both: tuple[str, ...]
) -> tuple[str, ...]:
    """Give the convention under which all cells can be read, or both if the cells do not decide."""
    return tuple(way for way in both if all(read(cell, way) is not None for cell in cells)) or both
