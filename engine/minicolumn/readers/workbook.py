"""Excel workbooks. A sheet is turned into CSV, so that it reads exactly as its export would."""

import csv
import io
import zipfile
from dataclasses import replace
from typing import Any

from minicolumn.errors import InputError, NotFoundError, import_extra
from minicolumn.read_options import ReadOptions
from minicolumn.readers.arrays import spell
from minicolumn.readers.names import find_column
from minicolumn.readers.streams import Stream, check_whole


def _choose_sheet(name: str, workbook: Any, asked: str | None) -> str:
    sheets: list[str] = workbook.sheet_names
    if asked is not None:
        if (sheet := find_column(sheets, asked)) is None:
            raise NotFoundError(f"{name} has no sheet {asked!r}. Pass --sheet with one of {sheets}.")
        return sheet
    if len(sheets) == 1:
        return sheets[0]
    # A cover or a page of notes is not a table.
    tables = [title for title in sheets if min(_shape(workbook.get_sheet_by_name(title))) > 1]
    if len(tables) > 1:
        raise InputError(f"{name} has several sheets with a table. Pass --sheet with one of {tables}.")
    return (tables or sheets)[0]


def _shape(sheet: Any) -> tuple[int, int]:
    return sheet.height, sheet.width


def sheet_as_text(stream: Stream, options: ReadOptions) -> tuple[Stream, ReadOptions]:
    calamine = import_extra("python_calamine", "xlsx")
    content = io.BytesIO(stream.read_all())
    text = io.StringIO()
    try:
        if zipfile.is_zipfile(content):
            check_whole(stream.name, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        content.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(content)
        title = _choose_sheet(stream.name, workbook, options.sheet)
        sheet = workbook.get_sheet_by_name(title)
        text.write("\n" * (sheet.start[0] if sheet.start else 0))  # so that a line's number is its row's
        rows = sheet.to_python()
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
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
