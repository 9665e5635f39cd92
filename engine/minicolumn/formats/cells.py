"""From the cells of a chunk to the batch that was asked for. Every format goes through here."""

import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError, LimitError
from minicolumn.formats import spelled, spelling, typed
from minicolumn.formats.arrays import blank_out, from_lengths, from_numpy, is_list, to_mask, to_numpy
from minicolumn.formats.base import Batch, Chunk, NotANumberError, Reject, Source, Want
from minicolumn.formats.columns import Conventions, Converted, Flaw, matching, may_contain, shown, without
from minicolumn.formats.names import check_width
from minicolumn.limits import MOST_CELL_BYTES
from minicolumn.read_options import ReadOptions

_SHORTEN = "Shorten it, or pass --ignore {column}"
_OR_REJECT = "With ingest, --rejects FILE sets such rows aside and carries on."


@dataclass(frozen=True)
class Origin:
    """What a chunk has to know of its source."""

    name: str
    options: ReadOptions
    unit: str = "line"  # what its records are counted in
    items: str | None = None  # the column whose lists are read element by element


@dataclass(frozen=True)
class BadRecord:
    """A record that has no cells to speak of."""

    reject: Reject
    fix: str


@dataclass
class Cells:
    """The wanted columns of a chunk as the format gives them."""

    rows: int
    columns: dict[str, pa.Array]
    place: Callable[[int], tuple[int, str]]  # the line and the text of a row
    spelled: set[str] = field(default_factory=set)  # columns of text that is yet to be interpreted
    ready: set[str] = field(default_factory=set)  # columns that are as wanted already
    bad: list[BadRecord] = field(default_factory=list)


class CellChunk(Chunk):
    """A chunk that only has to say what its cells are."""

    origin: Origin

    @abstractmethod
    def load(self, wants: Mapping[str, Want], conventions: Conventions) -> Cells: ...

    def read(self, wants: Mapping[str, Want], choices: Mapping[str, Any], *, reject: bool = False) -> Batch:
        conventions = Conventions(self.origin.options, choices)
        cells = self.load(wants, conventions)
        columns = self._convert(cells, wants, conventions)
        flaws = [(name, flaw) for name, column in columns.items() for flaw in column.flaws]
        self._raise_first(cells, [pair for pair in flaws if not (reject and pair[1].rejectable)], reject)
        reasons: dict[int, str] = {}
        for name, flaw in flaws:
            for row in flaw.rows.tolist():
                reasons.setdefault(row, f"column {shown(name)}: {flaw.reason(row)}")
        table = pa.Table.from_arrays([column.array for column in columns.values()], names=list(columns))
        if not columns:
            table = pa.Table.from_arrays([pa.nulls(cells.rows)], names=[""])
        rejects = [record.reject for record in cells.bad]
        if reasons:
            kept = np.ones(cells.rows, bool)
            kept[list(reasons)] = False
            table = table.filter(from_numpy(kept))
            for row in sorted(reasons):
                line, text = cells.place(row)
                rejects.append(Reject(line, reasons[row], text))
        rejects.sort(key=lambda record: record.line)
        is_last_rejected = bool(rejects) and rejects[-1].line > self.end.line
        open_row = self.open_ended and table.num_rows > 0 and not is_last_rejected
        return Batch(table if columns else table.select([]), rejects, conventions.choices, open_row)

    def _convert(
        self, cells: Cells, wants: Mapping[str, Want], conventions: Conventions
    ) -> dict[str, Converted]:
        if conventions.decimal is None:
            numeric = (name for name in cells.spelled if wants[name] in ("number", "infer"))
            if mark := spelling.decimal_mark(_marked_cells(cells.columns[name]) for name in numeric):
                conventions.choices["decimal"] = mark

        def convert(name: str) -> Converted:
            array = cells.columns[name]
            if name in cells.ready:
                return Converted(array)
            is_spelled = name in cells.spelled
            if wants[name] == "id":
                return _convert_ids(array, conventions, is_spelled)
            if name == self.origin.items:
                return _convert_lists(array, wants[name], conventions, is_spelled)
            return _convert_cells(array, wants[name], conventions, is_spelled, spelling.MISSING)

        columns = {name: convert(name) for name in wants}
        # A later column may have settled what an earlier one left open.
        doubted = [name for name in wants if any(not flaw.rejectable for flaw in columns[name].flaws)]
        return columns | {name: convert(name) for name in doubted}

    def _raise_first(self, cells: Cells, flaws: list[tuple[str, Flaw]], reject: bool) -> None:
        """Report the problem that comes first in the input, if there is any."""
        where = f"{self.origin.name}, {self.origin.unit}"
        record = cells.bad[0] if cells.bad and not reject else None
        if flaws:
            name, flaw = min(flaws, key=lambda pair: pair[1].rows[0])
            row = int(flaw.rows[0])
            line = cells.place(row)[0]
            if record is None or line < record.reject.line:
                fix = flaw.fix.format(column=shlex.quote(name) if name.isprintable() else shown(name))
                message = f"{where} {line}, column {shown(name)}: {flaw.reason(row)}. {fix}."
                if flaw.rejectable:
                    message += f" {_OR_REJECT}"
                if flaw.not_a_number:
                    raise NotANumberError(message, name)
                raise LimitError(message) if flaw.fix == _SHORTEN else InputError(message)
        if record is not None:
            raise InputError(
                f"{self.origin.name}, line {record.reject.line}: {record.reject.reason}. {record.fix}. {_OR_REJECT}"
            )


class CellSource(Source):
    """A source of CellChunks."""

    spelled = False  # every cell is text that has yet to be interpreted, as in a CSV file
    list_columns: Sequence[str] = ()

    def __init__(
        self, origin: Origin, columns: Sequence[str], rows: int | None, *, named: bool, path: str | None
    ) -> None:
        check_width(origin.name, len(columns))
        self.name, self.options, self.items, self.origin = origin.name, origin.options, origin.items, origin
        self.columns, self.rows, self.named, self.path = columns, rows, named, path


def _marked_cells(array: pa.Array) -> list[str]:
    """Enough of the cells with a point or a comma to tell which is the decimal mark."""
    while is_list(array.type):
        array = array.flatten()
    if not pa.types.is_string(array.type) or not any(may_contain(array, mark) for mark in ".,"):
        return []
    marked = array.filter(from_numpy(matching(array, "[.,]")))
    # 1,234 settles nothing, so the other cells go first.
    telling = marked.filter(from_numpy(~matching(marked, r"^\s*-?[1-9]\d?\d?[.,]\d{3}\s*$")))
    return [cell.strip() for cell in telling.unique().slice(0, 200).to_pylist()]


def _too_long(texts: pa.Array) -> list[Flaw]:
    if texts.nbytes <= MOST_CELL_BYTES:
        return []
    sizes = to_numpy(pc.binary_length(texts), np.int32)
    rows = np.flatnonzero(sizes > MOST_CELL_BYTES)

    def reason(row: int) -> str:
        return f"the cell has {sizes[row]:,} bytes, and the limit is {MOST_CELL_BYTES:,}"

    return [Flaw(rows, reason, _SHORTEN)] if len(rows) else []


def _convert_cells(
    array: pa.Array, want: Want, conventions: Conventions, is_spelled: bool, missing_words: frozenset[str]
) -> Converted:
    array = typed.simplified(array)
    if want == "verbatim" and not pa.types.is_string(array.type):
        return Converted(typed.without_nan(array))
    if array.null_count == len(array):
        kinds = {"number": pa.float64(), "infer": pa.null()}
        return Converted(pa.nulls(len(array), kinds.get(want, pa.string())))
    if is_list(array.type):
        rows = np.flatnonzero(to_mask(array.is_valid()))
        fix = "Pass --keep {column} or --ignore {column}, or --sets to index the lists"
        return Converted(array, [Flaw(rows, lambda _: "a list cannot be a feature", fix, rejectable=False)])
    numbers = None
    if want in ("number", "infer"):
        numbers = typed.as_numbers(array, conventions, infer=want == "infer")
    if numbers is None:
        if pa.types.is_decimal(array.type):
            is_spelled, conventions = True, Conventions(replace(conventions.options, decimal="."), {})
        array = typed.as_text(array)
        if flaws := _too_long(array):
            long_cells = np.isin(np.arange(len(array)), flaws[0].rows)
            rest = _convert_cells(blank_out(array, long_cells), want, conventions, is_spelled, missing_words)
            return Converted(rest.array, flaws + rest.flaws)
        if is_spelled or want == "number":
            array = pc.utf8_trim_whitespace(array)
        if want == "number" or (want == "infer" and is_spelled):
            numbers = spelled.read_numbers(array, conventions, infer=want == "infer")
        elif want == "infer" and conventions.options.file_format in ("jsonl", "json"):
            # JSON has no type for dates, so ISO 8601 is how it holds them.
            numbers = spelled.read_iso_dates(array, conventions)
    if numbers is not None:
        if pa.types.is_float64(numbers.array.type):
            numbers.array = conventions.without_missing_numbers(numbers.array)
        return numbers
    absent = frozenset(["", "\\N"] if is_spelled else [])  # \N is how databases write NULL
    if want != "verbatim":
        absent = absent.union(conventions.options.missing, missing_words if is_spelled else ())
    return Converted(without(array, absent) if absent else array)


def _convert_ids(array: pa.Array, conventions: Conventions, is_spelled: bool) -> Converted:
    ids = _convert_cells(array, "verbatim", conventions, is_spelled, frozenset())
    if ids.array.null_count and not ids.flaws:
        rows = np.flatnonzero(~to_mask(ids.array.is_valid()))
        ids.flaws.append(Flaw(rows, lambda _: "the id is missing", "Give each row an id"))
    return ids


def _convert_lists(array: pa.Array, want: Want, conventions: Conventions, is_spelled: bool) -> Converted:
    """Lists with their elements converted, and missing elements left out."""
    if not is_list(array.type):
        array = from_lengths(np.ones(len(array), np.int32), array)
    lengths = pc.list_value_length(array).cast(pa.int64())
    owners = np.repeat(np.arange(len(array)), to_numpy(lengths, np.int64) * to_mask(lengths.is_valid()))
    elements = array.flatten()
    if is_list(elements.type):
        inner = _convert_lists(elements, want, conventions, is_spelled)
    else:
        # "NA" and "None" are tokens like any other.
        inner = _convert_cells(elements, want, conventions, is_spelled, frozenset())
    elements = typed.without_nan(inner.array)

    def of_lists(flaw: Flaw) -> Flaw:
        rows, firsts = np.unique(owners[flaw.rows], return_index=True)
        return replace(
            flaw, rows=rows, reason=lambda row: flaw.reason(flaw.rows[firsts[rows.searchsorted(row)]])
        )

    kept = owners[to_mask(elements.is_valid())] if elements.null_count else owners
    lists = from_lengths(np.bincount(kept, minlength=len(array)), elements.drop_null())
    return Converted(lists, [of_lists(flaw) for flaw in inner.flaws])
