"""Random conditions pick the rows that SQLite picks, and a typo is refused or means what it says."""

import csv
import random
import re
import sqlite3

import pytest

import minicolumn
import states

WORDS = [
    "cat",
    "Cat",
    "dog",
    "eel",
    "O'Neil",
    "a,b",
    "tmp_1",
    "tmpx1",
    "50%",
    "rock and roll",
    "é",
    "É",
    "a\\b",
]
CELLS = {
    "n": range(-3, 12),
    "x": [step / 4 for step in range(-6, 30)],
    "word": WORDS,
    "kind": WORDS[:5],
    "note": WORDS,
    "price": [0.1, 1.5, 2, 9, 10, 100.25, -7, 1e-05, 1e20],
    "day": [f"2024-{month:02}-{day:02}" for month in (1, 2, 11) for day in (1, 9, 28)],
    "ok": [True, False],
}
TEXTS, ROWS = ("word", "kind", "note"), 400
PATTERNS = ["c%", "%O%", "_at", "tmp_1", "tmp!_%", "%!%", "%", "", "é", "a\\%", "%'%", "___", "d.g", "%A%B"]


@pytest.fixture(scope="module", params=["from a file", "typed"])
def pair(request, tmp_path_factory):
    """The same rows in an index of several segments, and in a table of SQLite."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("pair")
    rows = [
        {"sku": sku}
        | {name: None if rng.random() < 0.15 else rng.choice(cells) for name, cells in CELLS.items()}
        for sku in range(ROWS)
    ]
    sql = sqlite3.connect(":memory:")
    sql.execute(
        "create table t (sku int, n int, x real, word text, kind text, note text, price real, day text, ok int)"
    )
    sql.executemany(f"insert into t values ({', '.join('?' * 9)})", [list(row.values()) for row in rows])
    with minicolumn.connect(":memory:") as db, states.segments_of(128, run=4):
        index = db.create_vectors(id="sku", label="kind", keep=["note", "price", "day", "ok"])
        if request.param == "typed":
            index.add([row | {"always": 1} for row in rows])
        else:
            with open(folder / "t.csv", "w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([[*rows[0], "always"], *([*row.values(), 1] for row in rows)])
            index.ingest(folder / "t.csv")
        index.delete(range(0, ROWS, 17))
        sql.execute("delete from t where sku % 17 = 0")
        yield index, sql
    sql.close()


def ours(index, where):
    hits = index.query([{"n": None, "x": None, "word": None, "always": 1}], k=ROWS, where=where)
    return sorted(hits.rows[0, : hits.found[0]].tolist())


def theirs(sql, where):
    return [row[0] for row in sql.execute(f"select sku from t where {where}\norder by sku")]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def literal(rng, name):
    value = rng.choice(CELLS.get(name, range(ROWS)))
    if isinstance(value, str):
        return quoted(value + rng.choice(["", "", "", "s" * (name != "day")]))
    if isinstance(value, bool):
        return rng.choice([str(value), str(value).lower(), str(int(value))])
    return repr(rng.choice([value, value, float(value), value + 0.5]) if name != "sku" else value)


def predicate(rng):
    name, no = rng.choice(["sku", *CELLS]), rng.choice(["", "not "])
    form = rng.choice(["sign", "sign", "in", "between", "is", "like" if name in TEXTS else "sign"])
    if form == "in":
        return f"{name} {no}in ({', '.join(literal(rng, name) for _ in range(rng.randint(1, 4)))})"
    if form == "between":
        return f"{name} {no}between {literal(rng, name)} and {literal(rng, name)}"
    if form == "is":
        return f"{name} is {no}{rng.choice(['null', 'true', 'false']) if name == 'ok' else 'NULL'}"
    if form == "like":
        pattern = rng.choice(PATTERNS)
        return f"{name} {no}like {quoted(pattern)}" + " escape '!'" * ("!" in pattern)
    space = rng.choice([" ", " ", ""])
    return space.join([name, rng.choice(["=", "==", "!=", "<>", "<", "<=", ">", ">="]), literal(rng, name)])


def condition(rng, depth):
    form = rng.choice(["and", "or", "AND", "OR", "not", "()", "one"]) if depth else "one"
    if form == "one":
        return predicate(rng)
    inner = condition(rng, depth - 1)
    return {"not": f"not {inner}", "()": f"({inner})"}.get(
        form
    ) or f"{inner} {form} {condition(rng, depth - 1)}"


def test_random_conditions_pick_the_rows_that_sqlite_picks(pair):
    index, sql, rng, sizes = *pair, random.Random(1), set()
    for _ in range(500):
        where = condition(rng, rng.randint(0, 4))
        expected = theirs(sql, where)
        assert ours(index, where) == expected, where
        sizes.add(len(expected))
    assert len(sizes) > 100


TOKEN = re.compile(r"'(?:[^']|'')*'|<=|>=|<>|!=|==|[=<>(),]|[^\s=<>(),!']+|\S")
NOT_THE_SAME_TEXT = re.compile(r"(?<![\d.e-])-?0\d|sku.*(\d[.e]|[+.]\d)")  # 007 is not 7, nor is the id 7.0
KEYWORDS = {"and", "or", "not", "in", "is", "like", "between", "escape"}


def as_the_manual_says(where):
    """Spell in SQL what the manual adds to it, and where the manual has text compare otherwise."""
    out, name = [], None
    tokens = ["and" if token == "&" else token for token in TOKEN.findall(where.replace(",)", ")"))]
    while tokens:
        token = tokens.pop(0)
        if token.lower() in ("sku", *CELLS) and not (out and re.fullmatch("[=<>!]+", out[-1])):
            name = token.lower()
        elif token.lower() in KEYWORDS or token in "(),!" or re.fullmatch("[=<>!]+", token):
            pass
        elif name in (*TEXTS, "day") and token[0] != "'" and token.lower() != "null":
            while tokens and tokens[0].lower() not in ("and", "or", ")", ","):
                token += tokens.pop(0)
            token = quoted(token)
        out.append(token)
    return " ".join(out)


def test_a_condition_with_one_character_changed_is_refused_or_means_what_it_says(pair):
    index, sql, rng, accepted = *pair, random.Random(2), 0
    for _ in range(2500):
        where = condition(rng, rng.randint(0, 2))
        place, new = rng.randrange(len(where)), rng.choice(" '\"(),=<>!-+.;%*&|$_019aenotx")
        before, old, after = where[:place], where[place], where[place + 1 :]
        typo = before + rng.choice([new, new + old, ""]) + after
        try:
            picked = ours(index, typo)
        except minicolumn.Error:
            continue
        accepted += 1
        if index.get(1)["sku"].type != "int64" and NOT_THE_SAME_TEXT.search(typo):
            continue
        assert picked == theirs(sql, as_the_manual_says(typo)), typo
    assert 200 < accepted < 1500
