import pytest

from formats.reading import read
from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats import ReadOptions, open_source


@pytest.mark.parametrize(
    ("text", "expect", "columns"),
    [
        ("colour,size\nred,big\nblue,big\n", (), ["colour", "size"]),
        ("red,big\nblue,big\nred,small\n", (), ["1", "2"]),
        ("red,big\nblue,small\n", ("1", "2"), ["1", "2"]),
        ("red,big\n", ("colour", "size"), ["1", "2"]),
        ("Colour,SIZE\nred,big\n", ("colour", "size"), ["Colour", "SIZE"]),
        ("y,1\nn,2\ny,3\n", ("y", "x"), ["1", "2"]),
        ("1,2,3\n4,5,6\n", ("1", "2", "3"), ["1", "2", "3"]),
        ("5,red\n", (), ["1", "2"]),
        ("5,6,\n", ("a", "b", "c"), ["1", "2", "3"]),
        ("a,b\n", (), ["a", "b"]),
        ("x\n1\n2\n", (), ["x"]),
        ("land,2019,2020,2021\nfr,1.5,2.5,3.5\nde,0.5,1.5,2.5\n", (), ["land", "2019", "2020", "2021"]),
        ("land,2019\nfr,1\nde,2\n", ("land",), ["land", "2019"]),
        (",0,1\n0,5,6\n1,7,8\n", (), ["0", "1"]),
        (",a,b\n0,5,6\n1,7,8\n", ("3",), ["column 1", "a", "b"]),
        (",a\nfirst,5\nsecond,7\n", (), ["column 1", "a"]),
        ("x,x,,x (2),y\n1,2,3,4,5\n", (), ["x", "x (3)", "column 3", "x (2)", "y"]),
        ('"two\nlines",b\n1,2\n', (), ["two\nlines", "b"]),
    ],
)
def test_the_header(file, text, expect, columns):
    source = open_source(file(text), expect=expect)
    assert list(source.columns) == columns
    rows = text.count("\n") - source.named - text.startswith('"two')
    assert len(read(source)[columns[0]]) == rows


@pytest.mark.parametrize(
    ("text", "last_row"),
    [
        ("city\nNew York\nSan Jose\n", ["San Jose"]),
        ("name value\na 1\nb 2\n", ["b", 2]),
        ("Title\nx y\n1 2\n3 4\n", [3, 4]),
        ("1,5 2,5\n3,5 4,5\n", [3.5, 4.5]),
        ("1,5;2,5\n3,5;4,5\n", [3.5, 4.5]),
        ("1, 2, 3\n4, 5, 6\n", [4, 5, 6]),
        ("a;b;c\nx;y;1,5\nx;z;2,5\nx;z;3,5\n", ["x", "z", 3.5]),
        ("id,list\na,1 2 3\nb,4 5 6\nc,7 8 9\n", ["c", "7 8 9"]),
        ("id,note\n1,a;b\n2,c;d\n", [2, "c;d"]),
        ('size,n\n5" disk,1\n3" disk,2\n', ['3" disk', 2]),
        ('a,b\n1,"x\n""y"", z"\n', [1, 'x\n"y", z']),
        ('"a b" c\n"x  y" 1\n"z  w"  2\n', ["z  w", 2]),
        ("id\ttags\n" + "7\t1|2|3|4|5\n" * 9, [7, "1|2|3|4|5"]),
        ("1,a|b|c\n2,d|e\n3,f|g|h\n", [3, "f|g|h"]),
        ("a;b\n\0;1,5\nx;2,5\n", ["x", 2.5]),
        ("tag,n\n#one,1\n#two,2\n", ["#two", 2]),
    ],
)
def test_the_delimiter(file, text, last_row):
    assert [cells[-1] for cells in read(file(text)).values()] == last_row


def test_flags_overrule_detection(file):
    path = file("junk, more junk\n1:2\n3:4\n")
    assert read(path, skip=1, delimiter=":", header=True) == {"1": [3], "2": [4]}
    assert read(file("a\tb\nc\td\n"), delimiter="tab", header=False) == {"1": ["a", "c"], "2": ["b", "d"]}
    assert read(file("[1]\n[2]\n"), file_format="csv", header=False) == {"1": ["[1]", "[2]"]}


@pytest.mark.parametrize("text", ["1,2\n3,4,5\n6,7,8\n9,1,2\n", "a,b,c\n1,2\n3,4\n5,6\n"])
def test_a_first_row_of_another_width_is_not_taken_for_a_title(file, text):
    with pytest.raises(InputError, match="line 2"):
        read(file(text))


def test_many_blank_lines_at_the_start_are_not_an_empty_table(file):
    assert read(file("\n" * 500 + "a,b\n1,2\n")) == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    "flags",
    [
        {"file_format": "doc"},
        {"delimiter": "ab"},
        {"encoding": "hex"},
        {"skip": -1},
        {"decimal": ";"},
        {"dates": "x"},
    ],
)
def test_an_unusable_flag_is_refused(flags):
    with pytest.raises(ArgumentError, match=next(iter(flags))):
        ReadOptions(**flags)
