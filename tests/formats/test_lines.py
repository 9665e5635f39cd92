"""Which lines are rows, and how the others are reported."""

import pytest

from formats.reading import batches, read
from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats import ReadOptions, open_all, open_source

BODY = "1,10\n2,20\n3,30\n4,40\n"


def skipped(source):
    later = [line for batch in batches(source) for line in batch.skipped]
    return [(line.line, line.reason, line.text) for line in [*source.skipped, *later]]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b\n" + BODY, []),
        ("Survey\n\n# raw\na,b\n" + BODY, [(1, "above the table", "Survey"), (3, "a comment", "# raw")]),
        ("# x,y\n# raw\na,b\n" + BODY, [(1, "a comment", "# x,y"), (2, "a comment", "# raw")]),
        ("% raw\n% x,y\na,b\n" + BODY, [(1, "a comment", "% raw"), (2, "a comment", "% x,y")]),
        ("sep=,\na,b\n" + BODY, [(1, "above the table", "sep=,")]),
        ("a,b\nkg,m/s\n" + BODY, [(2, "units under the header", "kg,m/s")]),
        (
            "a,b\n---,---\n" + BODY + "(4 rows)\n",
            [(2, "a rule under the header", "---,---"), (7, "a count of the rows", "(4 rows)")],
        ),
        ("a,b\n1,10\n2,20\n# later\n3,30\n4,40\n", [(4, "a comment", "# later")]),
        ("a,b\n1,10\n2,20\n3,30\na,b\n4,40\n", [(5, "the header again", "a,b")]),
        (
            '# top\n{"a": 1, "b": 10}\n{"a": 2, "b": 20}\n{"a": 3, "b": 30}\n{"a": 4, "b": 40}\n',
            [(1, "a comment", "# top")],
        ),
    ],
)
def test_a_line_that_is_no_row_is_reported(file, text, lines):
    assert read(file(text)) == {"a": [1, 2, 3, 4], "b": [10, 20, 30, 40]}
    assert skipped(open_source(file(text))) == lines


@pytest.mark.parametrize("first", ["<5,<5", "low,low", "n.d.,n.d."])
def test_a_first_row_of_words_is_not_taken_for_units(file, first):
    path = file(f"a,b\n{first}\n{BODY}")
    with pytest.raises(InputError, match="line 2"):
        read(path)
    assert read(path, "text")["a"] == [first.split(",")[0], "1", "2", "3", "4"]


def test_settings_above_a_header_are_reported(file):
    source = open_source(file("rate,100\nrun,5\na,b,c\n1,2,3\n4,5,6\n7,8,9\n"))
    assert (list(source.columns), [line.text for line in source.skipped]) == (
        ["a", "b", "c"],
        ["rate,100", "run,5"],
    )


def test_rows_that_start_with_a_hash_are_rows(file):
    text = "#ff0000,1\n#00ff00,2\nblue,3\ngrey,4\n"
    assert read(file(text))["2"] == [1, 2, 3, 4]
    assert read(file("colour,n\n" + text))["n"] == [1, 2, 3, 4]


@pytest.mark.parametrize("notes", ["# Station record\n# Use with care\n", "# a, b; c, d\n" * 500])
def test_comments_play_no_part_in_finding_the_layout(file, notes):
    rows = "".join(f" {2001 + n}   {n}   {370.5 + n}   0.25\n" for n in range(5))
    assert [cells[0] for cells in read(file(notes + rows)).values()] == [2001, 0, 370.5, 0.25]


def test_a_sep_line_is_obeyed(file):
    assert read(file("sep=~\na,b~c\n1,5~2\n3,5~4\n")) == {"a,b": [1.5, 3.5], "c": [2, 4]}


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('n\tt\n1\t"Big pipe\n2\tplain\n3\tvalve 3"\n', ['"Big pipe', "plain", 'valve 3"']),
        ('n\tt\n1\tNorth\n2\t"\n3\t"\n', ["North", '"', '"']),
        ('n\tt\n1\t"a\tb"\n2\t"say ""hi"""\n3\t"two\nlines"\n', ["a\tb", 'say "hi"', "two\nlines"]),
        ('n,t\n1,"say \\"hi\\", twice"\n2,b\n3,c\n', ['say "hi", twice', "b", "c"]),
        ("n,t\n1,a\\,b\n2,b\n3,c\n", ["a,b", "b", "c"]),
        ('n,t\n1,"C:\\data\\"\n2,\\\\host\\share\n3,c\n', ["C:\\data\\", "\\\\host\\share", "c"]),
        ("n,t\n1,'a,b'\n2,b\n3,c\n", ["a,b", "b", "c"]),
        ("n,t\n1,'tis\n2,'so'\n3,cats'\n", ["'tis", "'so'", "cats'"]),
    ],
)
def test_quotes_and_escapes(file, text, cells):
    assert read(file(text)) == {"n": [1, 2, 3], "t": cells}


@pytest.mark.parametrize("encoding", ["iso2022_jp", "utf-7", "hz", "shift_jis", "utf-16-le", "gb18030"])
def test_a_given_encoding_is_obeyed(file, encoding):
    path = file("x,name\n1,山\n2,川\n".encode(encoding))
    assert read(path, encoding=encoding) == {"x": [1, 2], "name": ["山", "川"]}


@pytest.mark.parametrize("option", [{"sheet": "2"}, {"delimiter": ";"}, {"header": False}, {"quote": "'"}])
def test_an_option_that_cannot_apply_is_refused(file, option):
    options = ReadOptions(**option)
    with pytest.raises(ArgumentError, match=f"{next(iter(option))}=.*does not apply"):
        open_all(file('{"a": 1}\n', "a.jsonl"), options=options)
    with pytest.raises(ArgumentError, match="does not apply to rows in memory"):
        open_source([[1]], options)


def test_an_option_applies_to_those_files_of_a_folder_that_can_use_it(file, tmp_path):
    file('{"a": 1, "b": 2}\n', "a.jsonl"), file("a:b\n3:4\n", "b.csv")
    options = ReadOptions(delimiter=":")
    sources = open_all(tmp_path, lambda path: open_source(path, options), options)
    assert list(map(read, sources)) == [{"a": [1], "b": [2]}, {"a": [3], "b": [4]}]


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize(
    ("header", "odd"),
    [("a,b", ","), ("a,b", '"",""'), ("a,b", "a,b"), ("2020,b", "2020,b"), (",b", ",b"), ("a,b", " , ")],
)
def test_a_line_that_arrow_could_parse_is_still_no_row(file, quote, header, odd):
    rows = [f"{quote}{n}{quote},{quote}w{n}{quote}\n" for n in range(300)]
    source = open_source(file("".join([header, "\n", *rows, odd, "\n", *rows])), ReadOptions(header=True))
    wants = {source.columns[0]: "number", "b": "text"}
    assert read(source, wants)["b"] == [f"w{n}" for n in range(300)] * 2


@pytest.mark.parametrize("cell", ['"a"b', '"a" "b"'])
@pytest.mark.parametrize("padding", range(60, 68))
def test_a_stray_quote_is_found_wherever_it_stands(file, cell, padding):
    path = file("n,t\n" + '1,"x"\n' * 300 + f"2,{'y' * padding}\n3,{cell}\n4,z\n")
    with pytest.raises(InputError, match="line 303: a quote opens"):
        read(path)


def test_a_code_is_told_from_the_zeros_of_times(file):
    rows = "".join(f"{n + 10},2026-01-02 03:04:05\n" for n in range(300))
    assert read(file("n,t\n" + rows))["n"][-1] == 309
    assert read(file("n,t\n" + rows + "07,2026-01-02 03:04:05\n"))["n"][-1] == "07"


@pytest.mark.parametrize(
    "text", ['"a,b"\n"1,4"\n"2,7"\n', "1::4::5\n2::7::5\n3::9::5\n", '"a;b"\n"x;y"\n"z;y"\n']
)
def test_whole_rows_are_not_taken_for_one_column(file, text):
    with pytest.raises(InputError, match=r"equally often.*delimiter=','"):
        read(file(text))
    assert len(read(file(text), "text", delimiter=",", header=False)["1"]) == 3


@pytest.mark.parametrize(
    "text", ['"1,5"\n"2,5"\n"3,5"\n', '"Oak, Al"\n"Elm, Bo"\n"Fir, Cy"\n', "a::b\nc::d\ne::f\n"]
)
def test_a_lone_column_may_hold_marks(file, text):
    assert len(read(file(text), header=False)["1"]) == 3


def test_hive_parts_cells_with_a_control_character(file):
    assert read(file("1\x01a,b\n2\x01c,d\n3\x01a,b\n")) == {"1": [1, 2, 3], "2": ["a,b", "c,d", "a,b"]}


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_json_object_of_columns_is_a_table(file, gap):
    path = file(f'{{{gap}"a": [1, 2],{gap}"b": [3, 4]}}', "a.json")
    assert read(path) == {"a": [1, 2], "b": [3, 4]}
    assert read(path, expect=["a.0", "a.1", "b.0", "b.1"]) == {"a.0": [1], "a.1": [2], "b.0": [3], "b.1": [4]}


def test_a_cell_after_the_closing_delimiter_is_not_dropped(file):
    with pytest.raises(InputError, match="line 302: the row has 3 cells"):
        read(file("a,b,\n" + "1,2,\n" * 300 + "3,4,NA\n"))
