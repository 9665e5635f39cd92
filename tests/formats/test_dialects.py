"""Random tables in random dialects come back as they were written, or are refused."""

import csv
import io
import random
from collections import Counter
from dataclasses import dataclass

from formats.reading import batches, read
from minicolumn.errors import InputError
from minicolumn.formats import ReadOptions, open_source

WORDS = ["oak", "elm", "fir", "Zoë", "red deer", "x1", "a-b", "it's"]
AWKWARD = [
    *WORDS,
    '5" disk',
    '"',
    '"Big',
    'say "hi"',
    "a,b",
    "a;b",
    "a|b",
    "a\tb",
    "a\nb",
    "a\r\nb",
    "a\n\nb",
]
AWKWARD += [
    "C:\\new",
    "end\\",
    "#tag",
    "# note",
    "'quoted'",
    "<5",
    "1,2\n3,4",
    "sep=;",
    "Total",
    "---",
    "(m)",
]


@dataclass
class Saved:
    """A table, and the lines in which a naive writer saves it."""

    names: list[str]
    rows: list[list]
    marks: dict
    records: list[str]
    ending: str

    @property
    def columns(self):
        return {name: [row[place] for row in self.rows] for place, name in enumerate(self.names)}

    @property
    def wants(self):
        return {name: "verbatim" if name.startswith("text") else "number" for name in self.names}


def saved(chance):
    kinds = ["number", *chance.choices(["number", "text"], k=chance.randint(1, 4))]
    chance.shuffle(kinds)
    words = WORDS + chance.sample(AWKWARD, chance.randint(0, 4))

    def cell(kind):
        if kind == "text":
            return chance.choice(words)
        return chance.choice([chance.randint(-50, 5000), round(chance.uniform(-9, 9), 2)])

    names = [f"{kind}{place}" for place, kind in enumerate(kinds)]
    rows = [[cell(kind) for kind in kinds] for _ in range(chance.choice([1, 2, 3, 5, 12, 70, 260]))]
    delimiter = chance.choice(",,;\t\t| ")
    quote, escape = chance.choice([('"', "")] * 4 + [('"', "\\"), ("'", ""), ("", "\\"), ("", "")])
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    blanks = "\r\n" + delimiter * (not quote and not escape) + "\t" * (delimiter == " ")
    if not quote or delimiter == " ":  # these cannot hold every character
        rows = [["_" if set(str(cell)) & set(blanks) else cell for cell in row] for row in rows]

    def record(cells):
        text = io.StringIO()
        csv.writer(
            text,
            delimiter=delimiter,
            quotechar=quote or None,
            escapechar=escape or None,
            doublequote=not escape,
            quoting=quoting if quote else csv.QUOTE_NONE,
        ).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    marks = {"delimiter": delimiter, "quote": quote or "none", "escape": escape or "none"}
    return Saved(names, rows, marks, [record(row) for row in (names, *rows)], chance.choice(["\n", "\r\n"]))


def outcome(seed, path, *, told):
    """Tell whether a random table is read or refused, and fail if another table is read."""
    chance = random.Random(seed)
    table = saved(chance)
    top = chance.choice([[], [], ["# made by a script, in May", "# a b"], [""]])
    path.write_bytes(table.ending.join([*top, *table.records, *[""] * chance.randint(0, 2)]).encode())
    try:
        source = open_source(path, ReadOptions(**table.marks if told else {}))
        next(source.chunks(1))
        assert list(source.columns) == table.names, path.read_text()
        assert read(source, table.wants, rows=chance.choice([2, 1000])) == table.columns, path.read_text()
    except InputError:
        return "refused"
    return "read"


def test_a_table_in_a_named_dialect_comes_back(tmp_path):
    assert {outcome(seed, tmp_path / "a.csv", told=True) for seed in range(300)} == {"read"}


def test_a_table_in_an_unknown_dialect_comes_back_or_is_refused(tmp_path):
    outcomes = Counter(outcome(seed, tmp_path / "a.csv", told=False) for seed in range(600))
    assert outcomes["read"] > 0.9 * outcomes.total()


def test_each_line_is_a_row_the_header_a_reject_or_reported(tmp_path):
    for seed in range(300):
        chance = random.Random(seed)
        table = saved(chance)
        mark = table.marks["delimiter"]
        odd = [
            "",
            "# a remark of some length here",
            "lone",
            mark.join("abcdefg"),
            table.records[0],
            "(3 rows)",
        ]
        lines = [
            (text, False) for text in chance.sample(["# notes", "", "# more, notes"], chance.randint(0, 2))
        ]
        lines.append((table.records[0], True))
        for place, record in enumerate(table.records[1:]):
            lines.append((record, True))
            lines += [(chance.choice(odd), False)] * (place > 2 and chance.random() < 0.1)
        (tmp_path / "a.csv").write_bytes("".join(text + table.ending for text, _ in lines).encode())

        source = open_source(tmp_path / "a.csv", ReadOptions(**table.marks))
        found = list(batches(source, table.wants, rows=chance.choice([3, 1000]), reject=True))
        left_out = [*source.skipped, *(line for batch in found for line in (*batch.rejects, *batch.skipped))]
        wanted, number = [], 1
        for text, is_table in lines:
            wanted += [number] * (bool(text) and not is_table)
            number += 1 + text.count("\n")
        assert sorted(line.line for line in left_out) == wanted, seed
        assert [list(row.values()) for batch in found for row in batch.table.to_pylist()] == table.rows, seed
