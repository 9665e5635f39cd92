"""Each ordinary way to save a table gives the clean file's table."""

import bz2
import csv
import gzip
import io
import json
from dataclasses import asdict
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from formats.reading import read
from minicolumn.errors import InputError, NotFoundError
from minicolumn.formats import ReadOptions, open_source

CLEAN = """name,height,income,joined,zip
Zoë,1.75,52000.5,2024-01-15,01234
Ann,,-61000,2024-02-03,99501
Bo,1.8,1234567,2024-03-27,00501
Zoë,1.625,48000,2024-04-04,10001
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]
TABLE = {
    "name": ["Zoë", "Ann", "Bo", "Zoë"],
    "height": [1.75, None, 1.8, 1.625],
    "income": [52000.5, -61000, 1234567, 48000],
    "joined": [datetime(2024, *day, tzinfo=UTC) for day in [(1, 15), (2, 3), (3, 27), (4, 4)]],
    "zip": ["01234", "99501", "00501", "10001"],
}


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def respelled(column, spell, **dialect):
    place = ROWS[0].index(column)
    return written([ROWS[0], *([*r[:place], spell(r[place]), *r[place + 1 :]] for r in ROWS[1:])], **dialect)


def dated(pattern):
    return respelled("joined", lambda cell: date.fromisoformat(cell).strftime(pattern))


def grouped(cell):
    return f"{float(cell):,.2f}"


FORMS = {
    "clean": CLEAN,
    "tabs": written(delimiter="\t"),
    "pipes": written(delimiter="|"),
    "semicolons": written(delimiter=";"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "aligned": "".join("".join(f"{cell or '?':>12}" for cell in row) + " \n" for row in ROWS),
    "decimal commas": written(delimiter=";").replace(".", ","),
    "quoted decimal commas": written([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "thousands commas": respelled("income", grouped),
    "thousands points": respelled("income", grouped, delimiter=";").translate(str.maketrans(".,", ",.")),
    "thousands spaces": respelled("income", lambda cell: grouped(cell).replace(",", "\u202f")),
    "currency": respelled("income", lambda cell: "$" + grouped(cell)),
    "accounting": CLEAN.replace("-61000", "(61000)"),
    "minus sign": CLEAN.replace("-61000", "\u221261000"),
    "exponent": CLEAN.replace("48000", "4.8E+04"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "space before quotes": written(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\nBo", "\n\n  \nBo") + "\n\n",
    "blank rows": CLEAN.replace("\nBo", "\n,,,,\nBo") + ",,,,\n",
    "delimiter at line ends": CLEAN.replace("\n", ",\n"),
    "delimiter at row ends": CLEAN.replace("\n", ",\n").replace("zip,", "zip"),
    "title": "Members, by year\n\n" + CLEAN,
    "padded title": "Members,,,,\nExported,2024-05-01,,,\n,,,,\n" + CLEAN,
    "comments": "# made by a script\n# a, b\n" + CLEAN,
    "sep line": "sep=;\n" + written(delimiter=";"),
    "units row": CLEAN.replace("zip\n", "zip\n,m,EUR,,\n"),
    "dashes for units": CLEAN.replace("zip\n", "zip\n,-,-,,\n"),
    "pandas index": written([["", *ROWS[0]], *([n, *row] for n, row in enumerate(ROWS[1:]))]),
    "R row names": """"name" "height" "income" "joined" "zip"
"1" "Zoë" 1.75 52000.5 2024-01-15 "01234"
"2" "Ann" NA -61000 2024-02-03 "99501"
"3" "Bo" 1.8 1234567 2024-03-27 "00501"
"4" "Zoë" 1.625 48000 2024-04-04 "10001"
""",
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%d %b %Y"),
    "utc times": dated("%Y-%m-%dT00:00:00Z"),
    "offsets": dated("%Y-%m-%d 05:30:00+05:30"),
    "twelve hours": dated("%m/%d/%Y 12:00 AM"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "utf-16 in gzip": gzip.compress(CLEAN.encode("utf-16")),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    **{f"missing {s}": CLEAN.replace(",,", f",{s},") for s in ("NA", "?", " ? ", "n/a", "NULL", "NaN", "-")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_text_gives_the_clean_table(file, form):
    path = file(FORMS[form])
    source = open_source(path)
    assert read(source) == TABLE
    stored = json.loads(json.dumps(asdict(source.options)))
    assert read(path, **stored) == TABLE


@pytest.mark.parametrize("title", ["", "Members\n\n", "sep=,\n"])
def test_a_file_with_no_header_has_numbered_columns(file, title):
    source = open_source(file(title + written(ROWS[1:])))
    assert not source.named
    assert read(source) == dict(zip("12345", TABLE.values(), strict=True))


def test_parquet_gives_the_clean_table(tmp_path):
    pd.DataFrame(TABLE, index=[7, 3, 9, 1]).to_parquet(tmp_path / "table")
    assert read(tmp_path / "table") == TABLE


@pytest.mark.parametrize("indent", ["lines", None, 2])
def test_json_gives_the_clean_table(file, indent):
    records = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]
    del records[1]["height"]
    records[2]["NAME"] = records[2].pop("name")
    if indent == "lines":
        text = "# members\n" + "".join(json.dumps(record, default=str) + "\n" for record in records)
    else:
        text = json.dumps(records, default=str, indent=indent)
    assert read(file(text, "table.json")) == TABLE


def test_json_strings_are_dates_or_measurements_only_if_all_of_them_are(file):
    lines = ['{"day": "13/04/2026", "x": "1.5", "code": "12", "zip": "01.5", "t": "2026-01-01"}']
    lines += ['{"day": "03/04/2026", "x": "2", "code": "7", "zip": "2", "t": "soon"}']
    assert read(file("\n".join(lines))) == {
        "day": [datetime(2026, 4, day, tzinfo=UTC) for day in (13, 3)],
        "x": [1.5, 2],
        "code": ["12", "7"],
        "zip": ["01.5", "2"],
        "t": ["2026-01-01", "soon"],
    }


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell for cell in row])
    book.save(path)
    return path


def test_a_workbook_gives_the_clean_table_of_its_one_sheet_with_a_table(tmp_path):
    rows = [
        [],
        [None, "Members"],
        [],
        [None, *TABLE],
        *([None, *row] for row in zip(*TABLE.values(), strict=True)),
    ]
    source = open_source(workbook(tmp_path / "a.xlsx", cover=[["About"]], members=rows))
    assert read(source) == TABLE
    assert source.options.sheet == "members"


def test_several_sheets_with_tables_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["a", "b"], [1, 2]], two=[["a", "b"], [3, 4], [5, 6], ["x", 7]])
    with pytest.raises(InputError, match="sheet="):
        open_source(path)
    with pytest.raises(NotFoundError, match="three"):
        open_source(path, ReadOptions(sheet="three"))
    assert read(path, sheet="ONE") == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="row 4, column 'a'"):
        read(path, sheet="2")


def test_windows_text_whose_first_accent_comes_late(file):
    path = file(("name,x\n" + "plain,1\n" * 150_000 + "Zürich,2\n").encode("cp1252"))
    assert read(path, rows=65536)["name"][-1] == "Zürich"


@pytest.mark.parametrize("text", ["город,x\n", "city,x\n"])
def test_another_code_page_is_asked_for_and_not_garbled(file, text):
    path = file((text + "Москва и Нижний Новгород" + ",1\n").encode("cp1251"))
    with pytest.raises(InputError, match="encoding="):
        read(path)
    assert next(iter(read(path, encoding="cp1251").values()))[0].startswith("Москва")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        (b"PAR1\x15 and nothing more", "cannot be read"),
        (b"PK\x03\x04 and nothing more", "not a workbook"),
        (b"\x93NUMPY\x01", "not a whole .npy"),
        (b"SQLite format 3\0", "SQLite database"),
        (b'[\n{"a": 1},', "not valid JSON"),
        (CLEAN.encode("utf-16")[:-1], "cannot be decoded"),
        ("a,b\né,1\n".encode() + b"\xff,2\n", "line 3: this is not valid utf-8"),
    ],
)
def test_a_broken_file_is_named(file, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(file(content))
