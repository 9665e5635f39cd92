"""What calamine does not tell about an xlsx file: how far its sheets reach, number formats and unsaved formulas."""

import functools
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from minicolumn.errors import InputError, LimitError
from minicolumn.formats.streams import check_whole
from minicolumn.limits import MOST_SHEET_CELLS

_CELL = rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]{1,3})(\d{1,9})")'
_FILLED_CELL = re.compile(_CELL + rb"[^>]*(?<!/)>")
_FORMULA = re.compile(
    _CELL + rb"([^>]*)(?<!/)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
_CODE_FORMAT = re.compile(r"0[- 0]*0")


def _column_number(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)


def check_size(name: str, archive: zipfile.ZipFile) -> None:
    """One stray cell in a far corner makes calamine allocate the whole rectangle, and abort the process."""
    check_whole(name, sum(part.file_size for part in archive.infolist()))
    for part in archive.namelist():
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            rows, columns = 0, {b""}
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                rows = max(rows, int(cell[2]))
                columns.add(cell[1])
            letters = max(columns, key=_column_number)
            if rows * _column_number(letters) > MOST_SHEET_CELLS:
                raise LimitError(
                    f"A sheet of {name} reaches to {letters.decode()}{rows}, and the limit is "
                    f"{MOST_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
                )


class SheetXml:
    """One sheet of an xlsx file."""

    def __init__(self, archive: zipfile.ZipFile, title: str) -> None:
        self._archive = archive
        sheet = next(
            sheet for sheet in self._find("xl/workbook.xml", "sheets/{*}sheet") if sheet.get("name") == title
        )
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        targets = {
            each.get("Id"): each.get("Target", "")
            for each in self._find("xl/_rels/workbook.xml.rels", "Relationship")
        }
        self._content = archive.read(
            targets[link][1:] if targets[link].startswith("/") else f"xl/{targets[link]}"
        )

    def _find(self, part: str, path: str) -> list[ElementTree.Element]:
        is_there = part in self._archive.namelist()
        return ElementTree.fromstring(self._archive.read(part)).findall("{*}" + path) if is_there else []

    def check_formulas(self, name: str) -> None:
        """Refuse formulas that a library wrote and no spreadsheet has worked out. They hold nothing, or all 0."""
        formulas = _FORMULA.findall(self._content) if re.search(rb"[<:]f[ >]", self._content) else []
        is_stale = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in self._find("xl/workbook.xml", "calcPr")
        )
        are_zero = is_stale and all(value == b"0" for *_, value in formulas)
        for letters, row, attributes, value in formulas:
            if are_zero or (not value and b't="str"' not in attributes):
                raise InputError(
                    f"{name}, cell {(letters + row).decode()}: the formula has no stored value. "
                    "Open the workbook in a spreadsheet program and save it, which works out the formulas."
                )

    def formatted_cells(self) -> Iterator[tuple[int, int, str]]:
        """Give the row and column, from 0, of each percentage and zero-padded code, with "%" or the code's format."""
        custom = {
            each.get("numFmtId"): each.get("formatCode", "")
            for each in self._find("xl/styles.xml", "numFmts/{*}numFmt")
        }
        styles = {}
        for number, style in enumerate(self._find("xl/styles.xml", "cellXfs/{*}xf")):
            code = custom.get(style.get("numFmtId")) or _BUILT_IN_FORMATS.get(style.get("numFmtId", ""), "")
            bare = re.sub(r'[\\"]', "", code.partition(";")[0])
            if "%" in _LITERALS.sub("", code) or _CODE_FORMAT.fullmatch(bare):
                styles[b"%d" % number] = "%" if "%" in code else bare
        for letters, row, style_number in (
            re.findall(_CELL + rb'[^>]*?\bs="(%b)"' % b"|".join(styles), self._content) if styles else ()
        ):
            yield int(row) - 1, _column_number(letters) - 1, styles[style_number]
