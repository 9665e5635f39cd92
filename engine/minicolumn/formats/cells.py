"""From the cells of a chunk to the batch that was asked for. Every format goes through here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags
from minicolumn.errors import InputError, Option, Part
from minicolumn.formats import embeddings, notation
from minicolumn.formats.arrays import Column, is_list
from minicolumn.formats.base import (
    NUMERIC,
    Batch,
    Choices,
    NotANumberError,
    Position,
    Reject,
    SkippedLine,
    Want,
    Wants,
)
from minicolumn.formats.conventions import Conventions, Converted, Flaw, shown
from minicolumn.formats.conversion import convert, convert_lists
from minicolumn.formats.text_columns import marked_cells
from minicolumn.read_options import ReadOptions

_OR_REJECT = (" To set such rows aside and carry on, ingest with ", Option("rejects", "rejects.csv"), ".")


@dataclass(frozen=True)
class Origin:
    """What a chunk has to know of its source."""

    name: str
    options: ReadOptions
    path: str | None = None  # absolute; None where the source cannot be read twice or resumed
    unit: str = "row"  # what its records are counted in
    items: str | None = None  # the column whose lists are read element by element
    lengths: Mapping[str, int] = field(default_factory=dict)  # of the lists that stand for several columns


@dataclass
class LeftOut:
    """The records of a chunk that have content and give no row."""

    bad: list[Reject] = field(default_factory=list)
    skipped: list[SkippedLine] = field(default_factory=list)


@dataclass
class Cells:
    """The wanted columns of a chunk as the format gives them."""

    rows: int
    columns: dict[str, Column]
    place: Callable[[int], tuple[int, str]]  # gives the line and the text of a row
    left_out: LeftOut
    omitted: dict[str, Flags] = field(default_factory=dict)  # as for a batch


class Chunk(ABC):
    """Some consecutive records, not yet parsed. A format only has to say what their cells are."""

    origin: Origin
    end: Position  # where the next chunk starts
    fraction: float | None  # the share of the source that is read once this chunk is, if known
    # The last record may be half written: it has no line end. `end` then lies before that record,
    # so that a later run reads it again.
    open_ended: bool = False

    @abstractmethod
    def load(self, wants: Wants, conventions: Conventions) -> Cells: ...

    def read(self, wants: Wants, choices: Choices, *, reject: bool = False) -> Batch:
        """Parse the wanted columns. A bad record raises InputError, or with `reject` is set aside."""
        conventions = Conventions(self.origin.options, choices)
        cells, flaws = self._load_spread(wants, conventions)
        pending = {name: want for name, want in wants.items() if not cells.columns[name].checked}
        columns = self._convert(cells, wants if self.origin.options.missing else pending, conventions)
        flaws += [(name, flaw) for name, column in columns.items() for flaw in column.flaws]
        rejects = list(cells.left_out.bad)
        if (rejects and not reject) or any(not (reject and flaw.rejectable) for _, flaw in flaws):
            raise self._first_error(cells, flaws, reject)
        arrays = [(columns.get(name) or cells.columns[name]).array for name in wants]
        table = pa.Table.from_arrays(arrays or [pa.nulls(cells.rows)], list(wants) or [""])
        omitted = {name: flags for name, flags in cells.omitted.items() if name in wants}
        if flaws:
            faults = {
                row: (name, flaw, n) for name, flaw in flaws[::-1] for n, row in enumerate(flaw.rows.tolist())
            }
            is_sound = ~np.isin(np.arange(cells.rows), list(faults))
            table, omitted = (
                table.filter(is_sound),
                {name: flags[is_sound] for name, flags in omitted.items()},
            )
            for row, (name, flaw, number) in sorted(faults.items()):
                line, text = cells.place(row)
                rejects.append(Reject(line, f"column {shown(name)}: {flaw.reason(number)}", text))
        rejects.sort(key=lambda record: record.line)
        skipped = cells.left_out.skipped
        is_last_left_out = any(lines and lines[-1].line > self.end.line for lines in (rejects, skipped))
        open_row = self.open_ended and table.num_rows > 0 and not is_last_left_out
        return Batch(
            table if wants else table.select([]), rejects, conventions.choices, open_row, skipped, omitted
        )

    def _load_spread(self, wants: Wants, conventions: Conventions) -> tuple[Cells, list[tuple[str, Flaw]]]:
        """Load the cells, and take the columns that are elements of lists out of those."""
        if not self.origin.lengths:
            return self.load(wants, conventions), []
        places: dict[str, dict[str, int]] = {}
        for name, length in self.origin.lengths.items():
            if chosen := {
                each: n for n, each in enumerate(embeddings.element_names(name, length)) if each in wants
            }:
                places[name] = chosen
        elements = {each for chosen in places.values() for each in chosen}
        stored: dict[str, Want] = dict.fromkeys(places, "verbatim")
        cells = self.load(
            stored | {name: want for name, want in wants.items() if name not in elements}, conventions
        )
        flaws = []
        for name, chosen in places.items():
            columns, found = embeddings.spread(
                cells.columns[name], self.origin.lengths[name], list(chosen.values())
            )
            for each, column in zip(chosen, columns, strict=True):
                cells.columns[each] = column._replace(checked=column.checked and wants[each] in NUMERIC)
            if name in cells.omitted:
                cells.omitted |= dict.fromkeys(chosen, cells.omitted[name])
            flaws += [(name, flaw) for flaw in found]
        return cells, flaws

    def _convert(self, cells: Cells, wants: Wants, conventions: Conventions) -> dict[str, Converted]:
        if conventions.decimal is None:
            numeric = (cells.columns[name] for name, want in wants.items() if want in NUMERIC)
            texts = (column.array for column in numeric if column.untyped)
            samples = (
                marked_cells(array.flatten(recursive=True) if is_list(array.type) else array)
                for array in texts
            )
            if mark := notation.decimal_mark(samples):
                conventions.choices["decimal"] = mark

        def converted(name: str) -> Converted:
            method = convert_lists if name == self.origin.items else convert
            return method(cells.columns[name], wants[name], conventions)

        columns = {name: converted(name) for name in wants}
        # A later column may have settled what an earlier one left open.
        doubted = [
            name for name, column in columns.items() if not all(flaw.rejectable for flaw in column.flaws)
        ]
        return columns | {name: converted(name) for name in doubted}

    def _first_error(self, cells: Cells, flaws: list[tuple[str, Flaw]], reject: bool) -> InputError:
        """Describe the problem that comes first in the input."""
        records = cells.left_out.bad
        bad_rows = len(records) + len({row for _, flaw in flaws for row in flaw.rows.tolist()})
        is_file = self.origin.options.file_format is not None
        # Setting rows aside is no answer where it would take most of them.
        is_rare = 2 * bad_rows <= max(cells.rows + len(records), self.end.line * self.open_ended)
        or_reject: Sequence[Part] = _OR_REJECT if is_file and is_rare else ()
        record = None if reject else min(records, key=lambda record: record.line, default=None)
        if stopping := [pair for pair in flaws if not (reject and pair[1].rejectable)]:
            name, flaw = min(stopping, key=lambda pair: pair[1].rows[0])
            line = cells.place(int(flaw.rows[0]))[0]
            if record is None or line < record.line:
                cause = (
                    f"{self.origin.name}, {self.origin.unit} {line}, column {shown(name)}: {flaw.reason(0)}. "
                )
                parts = (cause, *flaw.advice_for(name), ".", *(or_reject if flaw.rejectable else ()))
                return (
                    NotANumberError(*parts, column=name)
                    if flaw.error is NotANumberError
                    else flaw.error(*parts)
                )
        assert record is not None
        unit = "row" if self.origin.options.file_format == "xlsx" else "line"
        cause = f"{self.origin.name}, {unit} {record.line}: {record.reason}. "
        return InputError(cause, *record.advice, ".", *or_reject)
