import gzip
import json

import numpy as np
import openpyxl
import pytest

from formats.reading import batches, read
from minicolumn import limits
from minicolumn.errors import LimitError
from minicolumn.formats import open_lists, open_source, streams


def test_too_many_columns(file):
    for data in (file("1," * limits.MOST_COLUMNS + "1\n"), np.zeros((1, limits.MOST_COLUMNS + 1))):
        with pytest.raises(LimitError, match="columns"):
            open_source(data)


def test_a_list_may_be_longer_than_a_row(file):
    (items,) = read(open_lists(file("1," * 2 * limits.MOST_COLUMNS + "1\n")))["items"]
    assert len(items) == 2 * limits.MOST_COLUMNS + 1


def test_a_cell_at_and_over_the_limit(file):
    path = file(f"t,n\n{'x' * limits.MOST_CELL_BYTES},1\n{'x' * (limits.MOST_CELL_BYTES + 1)},2\n")
    with pytest.raises(LimitError, match="line 3, column 't'"):
        read(path)
    (batch,) = batches(open_source(path), reject=True)
    assert batch.table["n"].to_pylist() == [1]


@pytest.mark.parametrize(("start", "line"), [(b"", 1), (b"a,b\n" + b"1,2\n" * 300 + b'3,"', 302)])
def test_an_endless_line_in_a_small_archive(file, start, line):
    # Unpacked, this would be two gigabytes.
    path = file(gzip.compress(start) + gzip.compress(b"x" * 2**22) * 512)
    with pytest.raises(LimitError, match=f"line {line}: the record is longer"):
        read(path)


def test_input_that_is_read_whole(file, monkeypatch):
    monkeypatch.setattr(streams, "MOST_WHOLE_BYTES", 1000)
    with pytest.raises(LimitError, match="read whole"):
        open_source(file(gzip.compress(json.dumps([{"a": 1}] * 1000).encode())))
    with pytest.raises(LimitError, match="read whole"):
        open_lists(file("id,item\n" + "1,a\n" * 1000), id="id")


def test_a_stray_cell_in_a_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LimitError, match="XFD1048576"):
        open_source(tmp_path / "a.xlsx")


def test_deep_nesting(file):
    with pytest.raises(LimitError, match="nested"):
        read(open_lists(file("[" * 500 + "]" * 500 + "\n", "a.jsonl")))
