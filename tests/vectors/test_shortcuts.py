"""Queries that skip the reader are answered, or refused, exactly as by the reader."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
import twin
from minicolumn.tasks.asking.questions import Questions

numbers = st.sampled_from(
    [
        0,
        1,
        2.5,
        True,
        None,
        float("nan"),
        np.float32(0.1),
        np.int64(3),
        "2",
        "1.500",
        "1e999",
        "9" * 17,
        2**53 + 1,
        np.inf,
        10**400,
    ]
)
texts = st.sampled_from(["red", "red", " red", "NA", "", "1", 1, None, float("nan"), "é", "a\tb"])
FORMS = {
    "lists": lambda rows: [list(row.values()) for row in rows],
    "one list": lambda rows: list(rows[0].values()),
    "dicts": lambda rows: rows,
    "one dict": lambda rows: dict(reversed(rows[0].items())),
    "frame": lambda rows: pd.DataFrame(rows, dtype=object).drop(columns="size").assign(size=1.5),
}


@pytest.fixture(scope="module")
def index():
    with minicolumn.connect(":memory:") as db:
        index = db.create_vectors("t")
        colours = ["red", " red", "NA", "", "1", None, "é", "a\tb"]
        index.add({"weight": [0, 1, 2, 3, 0.1, 2.5, None, 9], "colour": colours, "size": [3, 1] * 4})
        yield index


def outcome(index, rows, **options):
    try:
        return twin.answers(index.query(rows, **options))
    except minicolumn.Error as error:
        return str(error)


@settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(numbers, texts, numbers), min_size=1, max_size=2),
    form=st.sampled_from(list(FORMS)),
)
def test_shortcuts_equal_the_reader(index, rows, form):
    data = FORMS[form]([dict(zip(["weight", "colour", "size"], row, strict=True)) for row in rows])
    assert outcome(index, data) == outcome(index, data, read=minicolumn.ReadOptions())


@pytest.mark.parametrize("form", FORMS)
def test_plain_rows_take_the_shortcut(index, form, monkeypatch):
    monkeypatch.delattr(Questions, "batches")
    assert index.query(FORMS[form]([{"weight": 1, "colour": "red", "size": None}]), k=1).found == [1]


def test_a_long_array_whose_end_needs_the_reader(lite):
    index = lite.create_vectors("t")
    index.add(np.array([[0], [1], [2**60]]))
    queries = np.arange(70_000)[:, None] % 2
    queries[-1] = 2**60  # too large for the shortcut to trust, but exact
    table = index.query(queries, k=1).to_arrow()
    assert table["query"].to_pylist() == list(range(70_000)) and table["id"].to_pylist()[-3:] == [1, 0, 2]
    queries[-1] += 1
    with pytest.raises(minicolumn.InputError, match=r"row 70,?000"):
        index.query(queries)
