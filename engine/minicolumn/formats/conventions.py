"""What converting one column takes and gives."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.errors import InputError, Option, Part, ReadOption
from minicolumn.formats.arrays import Mask, blank_out, to_mask, to_numpy
from minicolumn.formats.base import Advice, Choices
from minicolumn.formats.notation import PLAIN_NUMBER
from minicolumn.read_options import ReadOptions

TIMESTAMP = pa.timestamp("us", "UTC")
# As the value of an option in advice, these stand for the name of the column and for the cell at fault.
THIS_COLUMN, THIS_CELL = object(), object()
AS_TEXT: Advice = ("Use ", Option("text", THIS_COLUMN), " to compare the column as text")
IGNORE = Option("ignore", THIS_COLUMN)
ROUNDED = "has more digits than a float64 holds", (*AS_TEXT, ", or ", IGNORE, " if it is no feature")
INFINITE = "is not a finite number", ("Use ", ReadOption("missing", "inf"), " to read it as no value")


def shown(cell: object) -> str:
    """Give a cell for a message: short, quoted and free of control characters."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass
class Flaw:
    """Some cells of a column cannot be read as wanted."""

    cells: pa.Array
    places: NDArray[np.intp]  # of the bad ones among `cells`
    rows: NDArray[np.intp]  # that they are in, which differ from their places where the cells are in lists
    problem: str
    advice: Advice
    error: type[InputError]
    rejectable: bool  # False where the doubt is about the column, and leaving rows out is no answer

    def reason(self, number: int) -> str:
        """Say what is wrong with one of the bad cells."""
        cell = self.cells[self.places[number]].as_py()
        return f"{'the cell' if cell is None else shown(cell) if isinstance(cell, str | list) else cell} {self.problem}"

    def advice_for(self, column: str) -> list[Part]:
        values = {THIS_COLUMN: column, THIS_CELL: self.cells[self.places[0]].as_py()}
        return [
            type(part)(part.name, values.get(part.value, part.value)) if isinstance(part, Option) else part
            for part in self.advice
        ]


def flawed(
    cells: pa.Array,
    bad: Mask,
    problem: str,
    advice: Advice,
    error: type[InputError] = InputError,
    *,
    rejectable: bool = True,
) -> list[Flaw]:
    """Give the flaw of the `bad` cells, or nothing if there are none."""
    places = np.flatnonzero(bad)
    return [Flaw(cells, places, places, problem, advice, error, rejectable)] if len(places) else []


@dataclass
class Converted:
    array: pa.Array
    flaws: list[Flaw] = field(default_factory=list)


class Conventions:
    """The read options, and what cells have settled that the options left open."""

    def __init__(self, options: ReadOptions, choices: Choices) -> None:
        self.options = options
        self.choices = dict(choices)

    @property
    def decimal(self) -> str | None:
        return self.options.decimal or self.choices.get("decimal")

    @property
    def dates(self) -> str | None:
        return self.options.dates or self.choices.get("dates")

    def without_missing_numbers(self, numbers: pa.Array) -> pa.Array:
        """Blank the numbers that stand for no value, so that -999 also covers -999.0 and typed sources."""
        if not self.options.missing or not pa.types.is_floating(numbers.type):
            return numbers
        cells = (cell.replace(",", ".") for cell in self.options.missing)
        values = to_numpy(numbers)
        missing = np.array([float(cell) for cell in cells if PLAIN_NUMBER["."].fullmatch(cell)], values.dtype)
        return blank_out(numbers, np.isin(values, missing))


def without(texts: pa.Array, unwanted: frozenset[str]) -> pa.Array:
    """Give the strings with nulls in place of the unwanted ones."""
    return blank_out(texts, to_mask(pc.is_in(texts, value_set=pa.array(unwanted, pa.string()))))
