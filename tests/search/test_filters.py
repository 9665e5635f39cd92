"""Conditions pick the rows that plain Python picks, for queries, exports and deletes."""

import datetime
import operator

import numpy as np
import pyarrow.parquet
import pytest

import minicolumn
import states
import twin

TESTS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda cell, values: cell in values,
    "not in": lambda cell, values: cell not in values,
}
FEATURES = ["tenths0", "small1", "names2"]


def random_condition(rng, table):
    name, sign = rng.choice(list(table)), rng.choice(list(TESTS))
    present = [cell for cell in table[name] if cell is not None]
    values = [present[place] for place in rng.integers(len(present), size=3)]
    return str(name), str(sign), values if sign.endswith("in") else values[0]


def typed(name, sign, value):
    return f"{name} {sign} {', '.join(map(str, value)) if isinstance(value, list) else value}"


def test_queries_exports_and_deletes_equal_brute_force(db, tmp_path):
    rng = np.random.default_rng(0)
    table = twin.random_table(rng, ["tenths", "small", "names", "names", "tenths", "small"], 600, missing=0.1)
    table["key"] = list(range(600))
    index = db.create_vectors(id="key", label="names3", keep=["tenths4", "small5"])
    with states.segments_of(256):
        index.add(table)
    stored, live = {name: table[name] for name in FEATURES}, np.ones(600, bool)
    for turn in range(60):
        conditions = [random_condition(rng, table) for _ in range(1 + turn % 2)]
        allowed = live.copy()
        for name, sign, value in conditions:
            allowed &= [cell is not None and TESTS[sign](cell, value) for cell in table[name]]
        where = conditions if turn % 3 else " and ".join(typed(*condition) for condition in conditions)
        twin.assert_exact(index, stored, twin.take(stored, range(4)), 7, allowed, where)
        assert index.export(tmp_path / "out.parquet", where=where) == allowed.sum()
        exported = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
        assert exported == twin.take(table, np.flatnonzero(allowed))
        if allowed.sum() < 25:
            assert index.delete(where=where) == allowed.sum()
            live &= ~allowed
    assert 0 < len(index) == live.sum() < 600


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.csv"
    path.write_text(
        "code,unit price,sold,genre,note,seen\n"
        "007,1.50,2026-01-02,rock and roll,9,2026-01-02 08:00\n"
        '7,2,2026-03-04,"a,b",10,2026-01-02T07:00:00\n'
        "9007199254740993,,2026-05-06,it's,n/a,\n"
    )
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors(id="code", label="genre", keep=["note", "seen"])
        index.ingest(path)
        yield index


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("id = 7", [1]),
        ("code=007", [0]),
        ("id > 9007199254740992", [2]),
        ("UNIT PRICE == 1.5", [0]),
        ("'unit price' <> 1.5", [1]),
        ("sold >= 2026-03-04 AND sold < 2026-05-01", [1]),
        (("sold", ">", datetime.date(2026, 4, 1)), [2]),
        (["sold", ">", np.datetime64("2026-04-01")], [2]),
        ("seen > 2026-01-02T07:30", [0]),
        ("label = 'rock and roll'", [0]),
        ("genre not in (it's, 'a,b')", [0]),
        ('genre in ["a,b", "rock and roll"]', [0, 1]),
        ("note < 10", [0]),
        ({"genre": ["a,b", "it's"], "note": 10}, [1]),
        ({"genre": []}, []),
    ],
)
def test_ways_to_write_a_condition(shop, where, expected):
    hits = shop.query([{"unit price": 2, "sold": "2026-03-04"}], within=1e9, where=where)
    assert sorted(hits.rows[0, : hits.found[0]]) == expected


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("genre", "Write COL = VALUE"),
        ("genre !=", "A value belongs"),
        ("genre != rock and roll", "needs quotes"),
        ("gnere != a", "no column 'gnere'"),
        ("unit price != cheap", "holds numbers"),
        (("genre", "!=", None), "no value"),
        (("genre", "~", "a"), "Cannot read"),
        (5, "Cannot read"),
        ("", "Give either"),
    ],
)
def test_a_doubtful_condition_deletes_nothing(shop, where, words):
    with pytest.raises(minicolumn.Error, match=words):
        shop.delete(where=where)
    assert len(shop) == 3


def test_row_numbers_truth_values_and_several_labels(lite):
    index = lite.create_vectors(keep=["new", "price"])
    rows = {"x": [True, False, True], "new": [True, False, None], "price": [1.5, 2.0, 3.0]}
    index.add(rows, labels=[["a", "b"], ["b"], ["c"]])
    cases = {"id >= 1": [1, 2], "new = True": [0], "x = false": [1], "price in 1.50, 2.0": [0, 1]}
    for where, expected in (cases | {"label = b": [0, 1], "label != a": [1, 2]}).items():
        hits = index.query([[1]], within=1, where=where)
        assert sorted(hits.ids[0, : hits.found[0]]) == expected, where


def test_a_rare_filter_still_finds_its_best_rows(lite):
    rows, index = states.random_rows(20_000), lite.create_vectors()
    index.add(rows, labels=np.arange(20_000) % 5000)
    stored = {str(number + 1): column for number, column in enumerate(rows.T)}
    allowed = np.arange(20_000) % 5000 == 17
    twin.assert_exact(index, stored, twin.take(stored, range(20)), 3, allowed, "label = 17")
