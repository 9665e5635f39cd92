"""Excel workbooks. A sheet is turned into CSV, so that it reads like any other table."""

import csv
import io
import zipfile
import zlib
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

from minicolumn.errors import InputError, NotFoundError, ReadOption, import_extra
from minicolumn.formats.arrays import EXACT_INTEGERS
from minicolumn.formats.names import find_column
from minicolumn.formats.sheet_xml import SheetXml, check_size
from minicolumn.formats.streams import Stream
from minicolumn.read_options import ReadOptions

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, RuntimeError, KeyError, ValueError, EOFError)
Range = tuple[tuple[int, int], tuple[int, int]]


def _choose_sheet(name: str, workbook: "CalamineWorkbook", asked: str | None) -> str:
    titles = workbook.sheet_names
    if asked is not None:
        if (title := find_column(titles, asked)) is None:
            raise NotFoundError(
                f"{name} has no sheet {asked!r}. Give ", ReadOption("sheet"), f" one of {titles}."
            )
        return title
    sheets = (
        workbook.get_sheet_by_name(title, load_merged_cells=False) for title in titles if len(titles) > 1
    )
    sizes = {sheet.name: (sheet.height, sheet.width) for sheet in sheets}
    # A cover or a page of notes is not a table.
    tables = [title for title, size in sizes.items() if min(size) > 1] or [
        title for title, size in sizes.items() if size[0]
    ]
    if len(tables) > 1:
        raise InputError(
            f"{name} has a table on each of the sheets {tables}. Choose one, as with ",
            ReadOption("sheet", tables[0]),
            ".",
        )
    return (tables or titles)[0]


def _cell_text(cell: object, decimal: str, number_format: str = "") -> str:
    """Write a cell as a CSV export does, but with all its digits."""
    if type(cell) is not float and type(cell) is not int:
        return str(cell).lower() if isinstance(cell, bool) else str(cell)
    if number_format == "%":
        return f"{Decimal(repr(cell)).scaleb(2):f}%".replace(".", decimal)
    if cell != int(cell) or abs(cell) > EXACT_INTEGERS:
        return repr(cell).replace(".", decimal)
    digits = str(int(cell)).zfill(number_format.count("0"))
    return (
        number_format.replace("0", "{}").format(*digits)
        if cell >= 0 and len(digits) == number_format.count("0")
        else digits
    )


def _sheet_rows(
    sheet: "CalamineSheet", merged: list[Range], xml: SheetXml | None, decimal: str
) -> list[list[str]]:
    cells = sheet.to_python()
    top, left = sheet.start or (0, 0)
    rows = [[_cell_text(cell, decimal) for cell in row] for row in cells]
    for row, column, number_format in xml.formatted_cells() if xml else ():
        if 0 <= row - top < len(rows) and 0 <= column - left < sheet.width:
            rows[row - top][column - left] = _cell_text(
                cells[row - top][column - left], decimal, number_format
            )
    # A cell that is merged downwards, as pandas does with a repeated label, belongs to each of its rows.
    has_cells = list(map(any, rows))
    for (first, column), (last, _) in merged:
        if top < first < top + len(rows) and 0 <= column - left < sheet.width:  # not in the header
            for number in filter(
                has_cells.__getitem__, range(first - top + 1, min(last - top + 1, len(rows)))
            ):
                rows[number][column - left] = rows[first - top][column - left]
    return rows


def sheet_as_text(stream: Stream, options: ReadOptions) -> tuple[Stream, ReadOptions]:
    calamine = import_extra("python_calamine", "xlsx")
    content = stream.read_all()
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else None
        if archive:
            check_size(stream.name, archive)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        title = _choose_sheet(stream.name, workbook, options.sheet)
        if xml := SheetXml(archive, title) if archive and "xl/workbook.xml" in archive.namelist() else None:
            xml.check_formulas(stream.name)
        is_ods = archive is not None and "content.xml" in archive.namelist()  # which tells of no merged cells
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=not is_ods)
        rows = _sheet_rows(sheet, [] if is_ods else sheet.merged_cell_ranges, xml, options.decimal or ".")
    except InputError:
        raise
    except (calamine.CalamineError, *_DAMAGE) as error:
        raise InputError(
            f"{stream.name} is not a workbook that can be read ({error}). "
            "Save it again as xlsx or CSV, or unpack it if it is a zip archive."
        ) from None
    text = io.StringIO()
    text.write("\n" * (sheet.start or (0, 0))[0])  # so that a line's number is its row's
    csv.writer(text).writerows(rows)
    has_fractions = (
        any(isinstance(cell, float) and not cell.is_integer() for row in sheet.iter_rows() for cell in row)
        if rows
        else False
    )
    decimal = options.decimal or ("." if has_fractions else None)
    options = replace(
        options, sheet=title, delimiter=",", quote='"', escape="none", encoding="utf-8", decimal=decimal
    )
    return Stream.made_from(stream, text.getvalue().encode()), options
