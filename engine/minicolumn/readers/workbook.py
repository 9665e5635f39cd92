"""Excel workbooks. A sheet is turned into CSV, so that it reads exactly as its export would."""

import csv
import functools
import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

from minicolumn.errors import InputError, LimitError, NotFoundError, import_extra
from minicolumn.limits import MOST_SHEET_CELLS
from minicolumn.read_options import ReadOptions
from minicolumn.readers.arrays import spell
from minicolumn.readers.names import find_column
from minicolumn.readers.streams import Stream, check_whole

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
    tables = [title for title in sheets if min(_shape(_sheet(workbook, title))) > 1]
    if len(tables) > 1:
        raise InputError(f"{name} has several sheets with a table. Pass --sheet with one of {tables}.")
    return (tables or sheets)[0]


def _sheet(workbook: Any, title: str) -> Any:
    return workbook.get_sheet_by_name(title, load_merged_cells=False)


def _shape(sheet: Any) -> tuple[int, int]:
    return sheet.height, sheet.width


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
        sheet = _sheet(workbook, title)
        text.write("\n" * (sheet.start[0] if sheet.start else 0))  # so that a line's number is its row's
        rows = sheet.to_python()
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
