"""A stored column read as numbers: a target, a feature, or a label or kept column that holds numbers or dates."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.conditions.criteria import Bound, Span
from minicolumn.conditions.logic import ColumnTest, Condition, present
from minicolumn.conditions.scales import Numbers, Scale
from minicolumn.errors import ArgumentError, Option
from minicolumn.formats import find_column
from minicolumn.index import cells
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.index.schema import Schema, require_column
from minicolumn.search import filters
from minicolumn.tasks.rows import stored_columns

_PLAIN = Numbers((".",))
_FINITE = (
    Bound(Decimal("-1e308"), is_low=True, closed=True),
    Bound(Decimal("1e308"), is_low=False, closed=True),
)


@dataclass(frozen=True)
class Amounts:
    """Reads one column. Dates are UTC seconds, and a cell that holds no number counts as missing."""

    name: str
    scale: Scale | None  # for a column that is stored as text
    is_kept: bool = False  # so that its cells were not checked as they came

    @classmethod
    def of(cls, reader: Reader, name: str, dates: bool = False) -> "Amounts":
        """Find the column that a user means. One that is stored as text may hold `dates` on request."""
        schema = reader.schema
        name = stored_column(schema, name)
        if name == schema.roles.target:
            return cls(name, _PLAIN)
        if schema.kinds.get(name) == "number":
            return cls(name, None)
        if name in schema.carried and not (name == schema.roles.label and schema.several_labels):
            content = filters.content(reader, name)
            if content.kind in ("numbers", "truth values") or (dates and content.kind == "dates"):
                return cls(name, content.scale, is_kept=True)
        raise ArgumentError(f"The column {name!r} holds no numbers{' or dates' * dates}. Name one that does.")

    @property
    def present(self) -> Condition:
        """The condition that a row has an amount."""
        return ColumnTest(self.name, Span(_FINITE, self.scale)) if self.is_kept else present(self.name)

    def below(self, limit: float) -> Condition:
        """Give the condition that a row's amount is less than this."""
        return ColumnTest(
            self.name, Span((Bound(Decimal(repr(limit)), is_low=False, closed=False),), self.scale)
        )

    def at(self, reader: Reader, places: Places) -> Reals:
        """Give the amounts of some stored rows."""
        return self.read(reader.take(places, [self.name])[0])

    def read(self, column: cells.Cells) -> Reals:
        """Give the amounts in a column that has the form in which this one is stored."""
        if self.scale is None:
            return cells.to_numbers(column)
        codes, texts = cells.to_codes(column)
        amounts = np.append(self.scale.rough(texts), np.nan)
        return np.where(np.isinf(amounts), np.nan, amounts)[codes]


def stored_column(schema: Schema, name: str) -> str:
    """Give the stored column that a user means by this name."""
    if find_column(schema.roles.ignore, name) and not name.isdigit():
        raise ArgumentError(
            f"The column {name!r} was not stored. Ingest with ", Option("keep", name), " in place of ",
            Option("ignore"), ".",
        )  # fmt: skip
    return require_column(stored_columns(schema), name, "the index")
