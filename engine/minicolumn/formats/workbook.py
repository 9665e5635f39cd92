"""Excel workbooks. A sheet is turned into CSV, so that it reads like any other table."""

import csv
import functools
import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

from minicolumn.errors import InputError, LimitError, NotFoundError, import_extra
from minicolumn.formats.arrays import spell
from minicolumn.formats.names import find_column
from minicolumn.formats.streams import Stream, check_whole
from minicolumn.limits import MOST_SHEET_CELLS
from minicolumn.read_options import ReadOptions

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """One stray cell in a far corner makes calamine allocate the whole rectangle, and abort the process."""
    check_whole(name, sum(part.file_size for part in archive.infolist()))
    for part in archive.namelist():
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            rows, letters = 0, b""
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                rows = max(rows, int(cell[2]))
                if len(cell[1]) > len(letters) or (len(cell[1]) == len(letters) and cell[1] > letters):
                    letters = cell[1]
            columns = functools.reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)
            if rows * columns > MOST_SHEET_CELLS:
                raise LimitError(
                    f"A sheet of {name} reaches to {letters.decode()}{rows}, and the limit is "
                    f"{MOST_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
                )


def _choose_sheet(name: str, workbook: Any, asked: str | None) -> str:
    sheets: list[str] = workbook.sheet_names
    if asked is not None:
        if (sheet := find_column(sheets, asked)) is None:
            raise NotFoundError(f"{name} has no sheet {asked!r}. Pass --sheet with one of {sheets}.")
        return sheet
    if len(sheets) == 1:
        return sheets[0]
    # A cover or a page of notes is not a table.
    tables = [title for title in sheets if _is_table(workbook, title)]
    if len(tables) > 1:
        raise InputError(f"{name} has several sheets with a table. Pass --sheet with one of {tables}.")
    return (tables or sheets)[0]


def _is_table(workbook: Any, title: str) -> bool:
    sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
    return bool(sheet.height > 1 and sheet.width > 1)


def _filled_rows(sheet: Any, merged: list[Any]) -> list[list[Any]]:
    """A cell that is merged downwards, as pandas does with a repeated label, belongs to each of its rows."""
    rows: list[list[Any]] = sheet.to_python()
    top, left = sheet.start or (0, 0)
    has_cells = [any(cell != "" for cell in row) for row in rows]
    for (first, column), (last, _) in merged:
        if top < first < top + len(rows) and 0 <= column - left < sheet.width:  # not in the header
            for number in range(first - top + 1, min(last - top + 1, len(rows))):
                if has_cells[number]:
                    rows[number][column - left] = rows[first - top][column - left]
    return rows


def sheet_as_text(stream: Stream, options: ReadOptions) -> tuple[Stream, ReadOptions]:
    calamine = import_extra("python_calamine", "xlsx")
    content = io.BytesIO(stream.read_all())
    text = io.StringIO()
    try:
        if zipfile.is_zipfile(content):
            _check_size(stream.name, zipfile.ZipFile(content))
        content.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(content)
        title = _choose_sheet(stream.name, workbook, options.sheet)
        try:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:  # in .ods
            sheet, merged = workbook.get_sheet_by_name(title, load_merged_cells=False), []
        text.write("\n" * (sheet.start[0] if sheet.start else 0))  # so that a line's number is its row's
        rows = _filled_rows(sheet, merged)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(
            f"{stream.name} is not a workbook that can be read ({error}). "
            "Save it again as xlsx or CSV, or unpack it if it is a zip archive."
        ) from None

    def written(cell: Any) -> str | None:
        is_marked = isinstance(cell, float) and options.decimal == ","
        return (spell(cell) or "").replace(".", ",") if is_marked else spell(cell)

    csv.writer(text).writerows(map(written, row) for row in rows)
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row)
    decimal = options.decimal or ("." if has_fractions else None)
    sheet_stream = Stream.made_from(stream, text.getvalue().encode())
    return sheet_stream, replace(options, sheet=title, delimiter=",", encoding="utf-8", decimal=decimal)
