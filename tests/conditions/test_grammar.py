"""The ways to write a condition, and the text that is refused."""

import pickle

import pytest

import minicolumn
from minicolumn.conditions.arguments import read_where
from minicolumn.search import filters

FILMS = {
    "title": ["Life is Good", "O'Neil", "R&D", "Up (2009)", "hard rock", "null", "n", 'say "hi"'],
    "state": ["OR", "IN", "WA", "OR", None, "C++", "not known", "WA"],
    "n": range(8),
    "length (cm)": range(8),
    "time in bed": range(8),
    "is new": range(8),
    "R and D": range(8),
    "not": range(8),
}


@pytest.fixture
def pick(picker):
    return picker(FILMS, keep=["title", "state"])


def test_ways_to_write(pick):
    cases = {
        "title = Life is Good": [0],
        "title = O'Neil or title = 'O''Neil'": [1],
        'title = "say ""hi"""': [7],
        "title=R&D & n=2": [2],
        "(title = Up (2009))": [3],
        "title in 'rock, hard', hard rock": [4],
        "title = null": [5],
        "title = n": [6],
        "title = soft rock": [],
        "state in OR,IN and n < 3": [0, 1],
        "state = OR or state = C++": [0, 3, 5],
        "state != not known && n > 4": [5, 7],
        "state in ('WA',)": [2, 7],
        "state in ()": [],
        "state not in [] and n between 3 and 5": [3, 5],
        "(n<2)&(n>0)": [1],
        "not(n>0)or(n>6)": [0, 7],
        "NOT state IS NOT\nNULL": [4],
        "length (cm) > 6": [7],
        '`time in bed` = 1 or "time in bed" = 2': [1, 2],
        "is new in(1)": [1],
        "R and D not  between 1 and 7": [0],
        "not = 3": [3],
        "title like %ROCK": [4],
    }
    assert {where: pick(where) for where in cases} == cases


def test_triples_have_every_operator(pick):
    assert pick(("state", "is", None)) == [4]
    assert pick([("state", "IS NOT", None), ("n", "between", (3, 5))]) == [3, 5]
    assert pick([("title", "not like", "%o%"), "n < 3 or n > 6"]) == [2, 7]


def test_refusals_name_the_place_or_the_value(pick):
    cases = {
        "state !== OR": "at character 9, '='. A value",
        "n < = 10": "at character 5, '='",
        "n => 1": "at character 4, '>'",
        "n > 1,900": "at character 6, ','",
        "n > 1 and < 5": "at character 11, '<'. A column",
        "state != 'OR": 'at character 10, "\'". That quote',
        "state != 'OR';": "at character 14, ';'",
        "state != 'OR' 'WA'": "at character 15",
        "state != OR, n > 2": "at character 12",
        "state in OR,,WA": "at character 13",
        "state != 'OR' || 'WA'": "at character 15",
        "state != WA and IN": "at its end. Write COL",
        "(n > 1": "at its end. A bracket",
        "n > 1)": "at character 6",
        "n between 1": "lacks its `and`",
        "state is 'OR'": "Write COL",
        "state is not WA": "Only null",
        " ": "A column's name",
        "state != WA;": "No row has 'WA;'",
        "state = WA limit 5": "looks like SQL",
        "state != WA -- old": "looks like SQL",
        "state =! WA": "looks like SQL",
        "state != WA'": "looks like SQL",
        "state != \u2018WA\u2019": "looks like SQL",
        "state != upper(title)": "looks like SQL",
        "state != WA an n is null": "looks like SQL",
        "state not in (select state from t)": "looks like SQL",
        "state not in WA OR": "A column's name",
        "state not in WA IN": "looks like SQL",
        "state not in WA NY": "not one plain word",
        "not state = W A": "not one plain word",
        "state != title": "two columns",
        "state != NULL": "`is null`",
        "n != null": "`is null`",
        "n > 1 + 2": "no number",
        "n like '1%'": "is for text",
        "title not like R% escape !": "Put it in quotes",
        "title like 'R' escape '!!'": "one character",
        "title like 'R!' escape '!'": "ends in its escape",
        "1 = 1": "no column '1'",
        "lower(state) = wa": "no column",
        " or ".join(["n = 1"] * 2001): "more than 2,000 comparisons",
        "not " * 5000 + "n = 1": "nested more than 100",
        "title like '" + "%" * 1001 + "'": "longer than 1,000",
        "n" + " a" * 200_000: "the condition at its end",
    }
    for where, words in cases.items():
        with pytest.raises(minicolumn.Error) as refusal:
            pick(where)
        assert words in str(refusal.value), where[:80]


@pytest.mark.parametrize(
    "where", [("n", "is", 1), ("n", "between", 1), ("n", "between", {1, 2}), ("n", "<", [1])]
)
def test_triples_that_make_no_sense(where):
    with pytest.raises(minicolumn.Error):
        read_where(where)


def test_an_empty_index_still_refuses_bad_text(lite):
    with pytest.raises(minicolumn.ArgumentError, match="at character 5"):
        lite.create_vectors().delete(where="a !== b")


def test_conditions_can_be_hashed_and_pickled():
    condition = filters.outside("a", ("1", "2"))
    copy = pickle.loads(pickle.dumps(condition))
    assert {condition: 1}[copy] == 1
    assert copy.digest == condition.digest != filters.present("a").digest
