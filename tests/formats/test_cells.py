"""What the cells of a text file mean."""

import pickle
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from formats.reading import batches, read
from minicolumn.errors import InputError
from minicolumn.formats import NotANumberError, open_source


@pytest.fixture(params=[0, 300], ids=["first", "after the sample"])
def column(request, file):
    """Reads some cells as a column, alone or so far down that they meet the typed parser."""

    def read_column(cells, want="infer", delimiter=",", **flags):
        rows = [f'x{delimiter}"{cell}"\n' for cell in [""] * request.param + cells]
        return read(file(f"k{delimiter}c\n" + "".join(rows)), {"c": want}, header=True, **flags)["c"][
            request.param :
        ]

    return read_column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2.5 ", "NA", "+3", "1e3"], [1, 2.5, None, 3, 1000]),
        (["0.1234567890123456789", "1e300"], [0.1234567890123456789, 1e300]),
        (["9007199254740992", "18014398509481984"], [2**53, 2**54]),
        (["007", "12"], ["007", "12"]),
        (["007.5", "012"], [7.5, 12]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["TRUE", "false", ""], [1, 0, None]),
        (["45%", "5.5 %"], [45, 5.5]),
        (["red", "NA", "?", "none", "-"], ["red", None, None, "none", "-"]),
        (["red", "green", "blue", "4"], ["red", "green", "blue", "4"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["03/04/2026", "13/04/2026"], [datetime(2026, 4, day, tzinfo=UTC) for day in (3, 13)]),
        (["2026-04-03", "2026-04-03T02:00:00.000000001+02:00"], [datetime(2026, 4, 3, tzinfo=UTC)] * 2),
    ],
)
def test_inferred_values(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    ("cells", "want", "message"),
    [
        (["1", "2", "two"], "infer", "'two' is not a number.*text='c'.*missing='two'.*rejects="),
        ([*map(str, range(12)), *["unknown"] * 50], "infer", "'unknown' is not a number"),
        (["two"], "number", "'two' is not a number"),
        (["12", "007"], "number", "'007' is a code"),
        (["1", "9007199254740993"], "infer", "'9007199254740993' has more digits"),
        (["1", "-inf"], "number", "'-inf' is not a finite"),
        (["1", "1e999"], "infer", "'1e999' is not a finite"),
        (["1,234", "12"], "infer", "'1,234' is ambiguous.*decimal="),
        (["1.5", "2.5", "3,5"], "infer", "'3,5' is not a number where the decimal mark is"),
        (["03/04/2026"], "infer", "'03/04/2026' is ambiguous.*dates="),
        (["2026-01-01", "2026-01-02", "2026-02-30"], "infer", "'2026-02-30' is not a date"),
        (["1 kg", "2.5 kg", "3 kg", "4 kg"], "infer", "'1 kg' is a number with a unit"),
    ],
)
def test_a_refused_cell_is_named(column, cells, want, message):
    with pytest.raises(InputError, match=rf"table.csv, line \d+, column 'c': {message}"):
        column(cells, want)


def test_flags_settle_what_cells_do_not(column):
    assert column(["1,234"], decimal=",") == [1.234]
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["03/04/2026"], dates="mdy") == [datetime(2026, 3, 4, tzinfo=UTC)]
    assert column(["1", "unknown", "-999.0"], missing=("unknown", "-999")) == [1, None, None]
    assert column(["1", "-999.0"], missing=("-999",)) == [1, None]
    assert column(["1", "inf"], missing=("inf",)) == [1, None]


def test_a_point_before_three_digits_is_in_doubt_only_among_semicolons(column):
    assert column(["1.234", "950"]) == [1.234, 950]
    assert column(["1.234", "0.5"], delimiter=";") == [1.234, 0.5]
    with pytest.raises(InputError, match=r"'1\.234' is ambiguous"):
        column(["1.234", "950"], delimiter=";")


def test_text_and_verbatim_columns_keep_their_spelling(column):
    assert column(["1.0", "NA", ""], "text") == ["1.0", None, None]
    assert column(["1.0", "NA", "None", ""], "verbatim") == ["1.0", "NA", "None", None]


def test_a_column_with_no_cell_has_no_kind(file):
    (batch,) = batches(open_source(file("a,b,c,d\n1,,NA,\n")), {"d": "text", "c": "number", "b": "infer"})
    assert batch.table.schema == pa.schema({"d": pa.string(), "c": pa.float64(), "b": pa.null()})


def test_what_one_chunk_or_column_settles_holds_for_the_others(file):
    path = file("a,b\n" + "1,1/1/2026\n" * 299 + '"2,5",13/1/2026\n"1,234",03/04/2026\n')
    assert [cells[-1] for cells in read(path, rows=300).values()] == [1.234, datetime(2026, 4, 3, tzinfo=UTC)]
    assert read(file("a,b\n03/04/2026,12/31/2026\n"))["a"] == [datetime(2026, 3, 4, tzinfo=UTC)]


def test_a_word_among_numbers_carries_its_column_to_another_process(file):
    with pytest.raises(NotANumberError) as caught:
        read(file('a,my col\n"x\ny",1\n\nz,oops\n'), {"my col": "number"})
    assert "line 5" in str(caught.value)
    assert "text='my col'" in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).column == "my col"


def test_bad_records_are_set_aside_with_their_lines(file):
    path = file("a,b\n1,2\n3\n4,x\n5,6\n7,8,9\ninf,1\n2,3\nTotal,\n")
    with pytest.raises(InputError, match="line 3: the row has 1 cell"):
        read(path)
    (batch,) = batches(open_source(path), reject=True)
    assert batch.table.to_pydict() == {"a": [1, 5, 2], "b": [2, 6, 3]}
    assert [(r.line, r.text) for r in batch.rejects] == [
        (3, "3"),
        (4, "4,x"),
        (6, "7,8,9"),
        (7, "inf,1"),
        (9, "Total,"),
    ]


def test_an_ambiguity_is_not_rejected_away(file):
    with pytest.raises(InputError, match="ambiguous"):
        list(batches(open_source(file("a,b\n03/04/2026,1\n")), reject=True))


@pytest.mark.parametrize("rest", ['1,"open\n2,b\n', '1,"open\n2,"b"\n3,"c"\n'])
def test_a_stray_quote_does_not_swallow_rows(file, rest):
    with pytest.raises(InputError, match="line 4: a quote opens"):
        read(file("n,t\n8,a\n9,a\n" + rest))


def test_a_row_of_totals_is_no_data_but_a_category_called_total_is(file):
    with pytest.raises(InputError, match=r"line 4.*totals"):
        read(file("kind,n\na,1\nb,2\nTotal,3\n"))
    assert read(file("kind,n\na,1\nb,2\ntotal,7\n"))["n"] == [1, 2, 7]


def test_json_lines_name_their_bad_records(file):
    source = open_source(
        file('{"a": {"b": 1}}\n{broken\n[1]\n{"a": {"b": "x"}}\n{"a": {"b": 2}}\n', "t.jsonl")
    )
    (batch,) = batches(source, "number", reject=True)
    assert batch.table.to_pydict() == {"a.b": [1, 2]}
    assert [record.line for record in batch.rejects] == [2, 3, 4]


def test_a_json_key_that_first_appears_late_is_not_dropped(file):
    line = '{"a": "%s"}\n' % ("x" * 1000)
    with pytest.raises(InputError, match="line 1101: the key 'b'"):
        read(file(line * 1100 + '{"a": "x", "b": 1}\n', "t.jsonl"))
