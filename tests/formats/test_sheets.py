"""A sheet reads as its CSV export does."""

import zipfile
from datetime import datetime, time

import openpyxl
import pytest

from formats.reading import read
from minicolumn.errors import InputError


def saved(path, cells, number_format="General"):
    book = openpyxl.Workbook()
    book.active.append(["n", "x"])
    for row, cell in enumerate(cells, 2):
        book.active.append([row, cell])
        book.active.cell(row, 2).number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "number_format", "exported"),
    [
        ([0.45, 0.07], "0%", ["45%", "7%"]),
        ([0.1234, -1], "0.0%;[Red]-0.0%", ["12.34%", "-100%"]),
        ([45, 7], '0"%"', ["45%", "7%"]),
        ([2134, 10001], "00000", ["02134", "10001"]),
        ([21340001, 100010002], "00000\\-0000", ["02134-0001", "10001-0002"]),
        ([1234.5, 7], "#,##0.00", ["1234.5", "7"]),
        ([True, False], "General", ["TRUE", "FALSE"]),
        (["#N/A", 3], "General", ["#N/A", "3"]),
        ([time(9, 30), time(10)], "h:mm", ["09:30:00", "10:00:00"]),
        ([datetime(2026, 4, 3), datetime(2026, 4, 4, 12)], "dd/mm/yy", ["2026-04-03", "2026-04-04 12:00"]),
        (["C:\\\\new", "'it''s'"], "@", ["C:\\\\new", "'it''s'"]),
    ],
)
def test_a_formatted_column(tmp_path, file, cells, number_format, exported):
    export = file("n,x\n" + "".join(f"{row},{text}\n" for row, text in enumerate(exported, 2)))
    assert read(saved(tmp_path / "a.xlsx", cells, number_format)) == read(export, quote='"', escape="none")


def test_a_formula_is_refused_until_it_has_a_value(tmp_path):
    with pytest.raises(InputError, match="cell B3: the formula has no stored value"):
        read(saved(tmp_path / "a.xlsx", [1, "=B2*2"]))
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v />", b"<v>2</v>").replace(b"<v></v>", b"<v>2</v>"))
    assert read(tmp_path / "b.xlsx")["x"] == [1, 2]
