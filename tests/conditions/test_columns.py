"""Values are compared by what a column holds."""

import operator

import numpy as np
import pandas as pd
import pytest

import minicolumn

CASES = [
    (["9", "10", "1.50", "n/a", None], {"c < 10": [0, 2], "not c < 10": [1], "c = 1.5": [2], "c = '1.5'": []}),
    (["9", "10", "1.50", "n/a"], {"c != n/a": [0, 1, 2], "c > '9'": [1], "c < inf": [0, 1, 2], "c like '1%'": [1, 2]}),
    (["9", "10", "free"], {"c = free": [2], "c > $9": "no number", "c < a": "no number", "c != l0": "holds numbers"}),
    (["9", "10"], {"c < 2024-01-01": "no number", "c != 2024-01-01": "holds numbers", "c < '1,900'": "no number"}),
    (["007", "7", "7.0"], {"c = 7": [1, 2], "c = 007": [0], "c <= 7": [0, 1, 2]}),
    (["9007199254740993", "9007199254740992"], {"c = 9007199254740993": [0], "c < 9007199254740993": [1]}),
    (["$1,200.50", "$900", "(12)"], {"c > 1000": [0], "c < 0": [2], "c = 900": [1]}),
    (["1,5", "1.200", "12"], {"c > 100": [1], "c = 1.5": [0]}),
    (["1,200", "900"], {"c > 1000": "two ways", "c = '1,200'": [0]}),
    (["09:30:00", "9:45:00", "10:00:00"], {"c < 10:00:00": [0, 1], "c > 9:40": "no number"}),
    (["2024-01-31", "2024-02-01 00:00", "2024-02-01T01:00+02:00"], {"c < 2024-02-01": [0, 2], "c = '2024-02-01'": [1]}),
    (["2024-01-31", "2024-02-30", "2024-03-01"], {"c > 2024-02-01": [2], "not c > 2024-02-01": [0]}),
    (["2024-01-31"], dict.fromkeys(["c < 2024-2-1", "c < 2024/02/01", "c < yesterday", "c > 2023"], "no ISO date")),
    (["2024-01-31"], {"c != 2024/01/31": "holds dates", "c = 2024-01-32": "holds dates", "c like '2024-%'": [0]}),
    (["12/31/2023", "02/01/2024"], {"c > 2024-01-15": [1], "c = 2024-02-01": [1], "c = 02/01/2024": [1]}),
    (["31 Dec 2023", "02/01/2024", "13/01/2024"], {"c < 2024-01-10": [0, 1]}),
    (["01/02/2024", "03/04/2024"], {"c < 2024-01-10": "two ways"}),
    (["True", "FALSE", "true", None], {"c = true": [0, 2], "c != 'TRUE'": [1], "c = 0": [1], "c is not true": [1, 3]}),
    (["True", "False"], {"c != ture": "holds truth values", "c != 2": "holds truth values", "c > false": [0]}),
    (["1", "0"], {"c = true": [0], "c is false": [1]}),
    (["yes", "no"], {"c != true": "no truth values", "c != yes": [1]}),
    (["b", "B", "é", "10"], {"c < a": [1, 3], "c > z": [2], "c > 9": [3], "c > '9'": [0, 1, 2], "c = 10.0": []}),
    (["2024-01", "2024-11"], {"c >= 2024-03": [1], "c > 2023": "holds no numbers", "c > '2024-05-01'": [1]}),
    ([None, None], {"c > 1": [], "c != a": [], "c is null": [0, 1]}),
]  # fmt: skip


def assert_picks(pick, cases):
    for where, expected in cases.items():
        if isinstance(expected, str):
            with pytest.raises(minicolumn.ArgumentError, match=expected):
                pick(where)
        else:
            assert pick(where) == expected, where


@pytest.mark.parametrize(("cells", "cases"), CASES)
def test_kept_cells_of_a_text_file(picker, cells, cases):
    assert_picks(picker({"c": cells}, keep="c"), cases)


@pytest.mark.parametrize("role", ["id", "text"])
def test_names_that_look_like_numbers_stay_apart(picker, role):
    assert_picks(picker({"c": ["3.1", "3.10", "12"]}, **{role: "c"}), {"c = 3.1": [0], "c < 4": [0, 1]})


def test_a_class_is_found_in_each_spelling_that_it_came_in(picker):
    pick = picker({"c": ["1", "cat", "dog"]}, {"c": ["1.0", "eel"]}, label="c")
    assert pick("c = 1.0") == pick({"c": "1.0"}) == pick("c = 1") == [0, 3]


def test_a_feature_of_dates_is_not_compared_with_a_year(picker):
    cases = dict.fromkeys(["c > 2024", "c > 20240115", "c > 2024-02", "c < today"], "holds dates")
    assert_picks(
        picker({"c": ["2024-01-01", "2024-03-01"]}), cases | {"c > 1705000000": [1], "c = 2024-01-01": [0]}
    )


def test_typed_cells(picker):
    columns = {
        "big": np.array([1, 2**63, 2**63 + 1], np.uint64),
        "ok": [True, False, None],
        "f": [0.1, 2.0, np.inf],
    }
    cases = {
        "big = 9223372036854775809": [2],
        "big > 9223372036854775808": [2],
        "big in 1.0, 1.5, 1e99": [0],
        "big like '9%'": [1, 2],
        "big != one": "no number",
        "ok = True or ok is null": [0, 2],
        "ok != 1": [1],
        "f in 0.10, 2e0": [0, 1],
        "f <= 0.10000000000000001": [0],
        "f = inf": [2],
    }
    assert_picks(picker(columns, in_file=False, keep=list(columns)), cases)


def test_times_a_nanosecond_apart(picker):
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta([100, 200, 300])
    pick = picker({"t": times}, in_file=False, id="t")
    assert pick({"t": times[1]}) == pick("t = 2026-01-01T01:00:00.000000200+01:00") == [1]
    assert pick(("t", ">", times[1])) == [2]


@pytest.mark.parametrize("role", [None, "keep", "label"])
@pytest.mark.parametrize("later", [None, np.float64])
def test_float32_cells_meet_the_numbers_that_they_show_as(picker, role, later):
    shown = [1.1, 1.2, 1.3, 0.1, 0.7, 3e-5]
    batches = [{"c": np.array(shown, kind)} for kind in (np.float32, later) if kind]
    pick = picker(*batches, in_file=False, **({role: "c"} if role else {}))
    for sign, compare in {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}.items():
        for value in shown:
            met = getattr(operator, compare)(np.array(shown * len(batches)), value)
            assert pick(f"c {sign} {value}") == np.flatnonzero(met).tolist(), (sign, value)


def test_float64_cells_are_not_rounded(picker):
    assert picker({"c": [1.1, float(np.float32(1.1))]}, in_file=False)("c = 1.1") == [0]


def test_one_label_of_several_must_meet_a_test(picker):
    pick = picker({"c": [[1, 9], [5], None, [1]]}, in_file=False, label="c")
    assert_picks(
        pick, {"c between 4 and 6": [1], "c = 1 and c = 9": [0], "not c > 6": [1, 3], "c is null": [2]}
    )


def test_text_that_is_not_unicode(picker):
    assert picker({"c": ["a\udcff", "b"]}, in_file=False, keep="c")("c = 'a\udcff'") == [0]
