"""With - as its input, a command answers each line before the next one is written."""

import gzip
import json
import os
import select
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minicolumn
from minicolumn.tasks.asking import plain_rows


class Pipe:
    """Stands in for standard input. A read that waits for more than was sent fails the test, as it ends the pipe."""

    def __init__(self, monkeypatch):
        reading, writing = os.pipe()
        self.reader, self.writer = os.fdopen(reading), os.fdopen(writing, "wb", 0)
        monkeypatch.setattr(sys, "stdin", self.reader)

    def answer(self, answers, text):
        self.writer.write(text.encode())
        guard = threading.Timer(120, self.writer.close)
        guard.start()
        try:
            return next(answers)
        finally:
            guard.cancel()
            assert not self.writer.closed


@pytest.fixture
def pipe(monkeypatch):
    pipe = Pipe(monkeypatch)
    with pipe.reader, pipe.writer:
        yield pipe


def animals(db):
    index = db.create_vectors(id="id", label="kind")
    index.add({"id": ["a", "b"], "x": [1, 30], "fur": ["red", "grey"], "kind": ["cat", "dog"]})
    index.query({"x": 1})  # compiling must not count as waiting
    return index


def best(hits):
    return [(answer["query"], answer["hits"][0]["id"]) for answer in hits.by_query()]


@pytest.mark.parametrize(
    "lines",
    [
        ["x,fur\n1,red\n", "30,grey\n", '"1",\r\n'],
        ["fur;x\nred;1,5\n", "grey;29,5\n", "red;0,5\n"],
        ["x,fur\n1.5,red\n", "29.125,grey\n", "0.5,red\n"],
        ["1,red\n", "30,grey\n", "1,NA\n"],
        ['{"x": 1}\n', '{"fur": "grey"}\n', '{"X": "1", "fur": null}\n'],
        ['[1, "red"]\n', '\n[30, "grey"]\n', "[1, null]\n"],
    ],
)
def test_each_line_is_answered_as_it_comes(lite, pipe, lines):
    answers = animals(lite).query_batches("-", 1)
    assert [best(pipe.answer(answers, line)) for line in lines] == [[(0, "a")], [(1, "b")], [(2, "a")]]
    pipe.writer.close()
    assert not list(answers)


def test_an_open_pipe_sees_new_rows_and_holds_no_transaction(db, url, pipe):
    answers = animals(db).query_batches("-", 1)
    assert best(pipe.answer(answers, "id,x,fur\nq1,20,grey\n")) == [("q1", "b")]
    with minicolumn.connect(url, lock_timeout=5) as other:
        other.index().add({"id": "c", "x": 20, "fur": "grey", "kind": "fox"})
        other.index().delete("a")
        other.compact()  # which waits for readers
    assert best(pipe.answer(answers, "q2,20,grey\n")) == [("q2", "c")]


def test_a_bad_line_is_named_by_its_number(lite, pipe):
    answers = animals(lite).query_batches("-", 1)
    pipe.answer(answers, "x,fur\n1,red\n")
    pipe.answer(answers, "1,red\n")
    with pytest.raises(minicolumn.InputError, match="standard input, line 4, column 'x'"):
        pipe.answer(answers, "many,red\n")


@pytest.mark.parametrize(
    "lines",
    [
        ['{"x": \n{"paws": 4}\n{"x": 1}\n', '{"x": "many"}\n{"x": 30}\n{"paws": 4}\n\nx\n', '{"x": 1}\n'],
        ["x,fur\n1\n1,2,3\n1,red\n", 'many,red\n30,grey\ninf,red\n\n"1"2,red\n', "1,red\n"],
    ],
)
def test_bad_lines_can_be_reported_between_the_answers(lite, pipe, lines):
    answers, seen = animals(lite).query_batches("-", 1), []
    with minicolumn.reporting_bad_lines(lambda error: seen.append(str(error))):
        for text in lines:
            seen += best(pipe.answer(answers, text))
    assert [type(each) for each in seen] == [str, str, tuple, str, tuple, str, str, tuple]
    assert [seen[2], seen[4], seen[7]] == [(0, "a"), (1, "b"), (2, "a")]
    first = 4 if lines[0].startswith("{") else 5
    assert all(f"line {first + later}" in seen[place] for place, later in [(3, 0), (5, 2), (6, 4)])


def test_json_lines_answer_a_bad_line_with_its_error(shell):
    text = "x,y\n1,2\nmany,2\n3,5\n"
    for command in ("query a.db - --nested", "classify a.db - --format jsonl"):
        first, bad, last = map(json.loads, shell(command, 1, text).stdout.splitlines())
        assert (first["query"], last["query"]) == (0, 1)
        assert bad["error"].startswith("standard input, line 3, column 'x'")
    assert not shell("query a.db -", 1, text).stdout


def test_an_empty_object_is_a_query_that_matches_nothing(lite, pipe):
    answers = animals(lite).query_batches("-", 1)
    assert [pipe.answer(answers, line).found.tolist() for line in ("{}\n", '{"x": 1}\n', "{}\n")] == [
        [0],
        [1],
        [0],
    ]


def test_a_point_is_not_taken_for_the_decimal_mark_until_a_line_shows_it(lite, pipe):
    index = animals(lite)
    answers = index.query_batches("-", 1)
    assert best(pipe.answer(answers, "x;fur\n1;red\n")) == [(0, "a")]
    with pytest.raises(minicolumn.InputError, match=r"'1\.234' is ambiguous"):
        pipe.answer(answers, "1.234;red\n")


def test_a_bad_option_is_refused_before_any_line(lite, pipe):
    with pytest.raises(minicolumn.NotFoundError, match="no column 'paws'"):
        pipe.answer(animals(lite).query_batches("-", columns=["paws"]), "")


def test_sets_whose_first_line_has_one_item(lite, pipe):
    index = lite.create_sets()
    index.add([["milk"], ["milk", "bread"], ["tea", "jam"]])
    index.query([["tea"]])  # compiling must not count as waiting
    answers = index.query_batches("-", 1)
    lines = ["milk\n", "milk,bread\n", "jam,tea\n"]
    assert [best(pipe.answer(answers, line)) for line in lines] == [[(0, 0)], [(1, 1)], [(2, 2)]]


def test_a_mac_goes_on_after_a_bad_prompt(lite, pipe):
    mac, errors = lite.create_mac(modules=16, units=64), []
    mac.learn([["a", "b", "c"]])
    with minicolumn.reporting_bad_lines(errors.append):
        answers = mac.recall_batches("-")
        pipe.answer(answers, '["a"]\n')
        answer = pipe.answer(answers, '["a", \n["a", "b"]\n')
    assert (len(errors), answer["query"].to_pylist(), answer["tokens"].to_pylist()) == (1, [1], [["c"]])


def test_a_mac_answers_each_prompt(lite, pipe):
    mac = lite.create_mac(modules=16, units=64)
    mac.learn([["a", "b", "c"], ["x", "y", "z"]])
    answers = mac.recall_batches("-")
    assert [pipe.answer(answers, line)["tokens"].to_pylist() for line in ("a b\n", "x y\n")] == [
        [["c"]],
        [["z"]],
    ]


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16")]
)
@pytest.mark.parametrize("pause", [0, 0.1])
def test_a_file_in_a_pipe_is_read_whole_however_it_is_timed(lite, pipe, encode, pause):
    index, data = animals(lite), encode("# a comment\nx,fur\n" + f"1,{'red':400}\n30,grey\n" * 3000)

    def send():
        with pipe.writer:
            for part in (data[:12], data[12:24], data[24:27], data[27:]):
                pipe.writer.write(part)
                threading.Event().wait(pause)

    threading.Thread(target=send).start()
    assert [id for hits in index.query_batches("-", 1) for id in hits.ids[:, 0]] == ["a", "b"] * 3000


numbers = st.sampled_from(
    ["1", "30", " 2.5", "1e1", "007", "", "NA", "-", "$3", '"1,000"', "inf", "9" * 17, "x"]
)
texts = st.sampled_from(["red", " grey ", '"red"', '"a,b"', "", "NA", "1", "\\N", "#", "Total", "fur", '"'])


def test_lines_that_skip_the_reader_are_answered_as_by_the_reader(lite, tmp_path):
    index = animals(lite)

    def outcome(text, by_reader):
        (tmp_path / "in").write_text(text)
        with pytest.MonkeyPatch.context() as patch, open(tmp_path / "in") as file:
            patch.setattr(sys, "stdin", file)
            if by_reader:
                patch.setattr(plain_rows, "MOST_ROWS", 0)
            try:
                return [hits.to_arrow() for hits in index.query_batches("-", radius=9)]
            except minicolumn.Error as error:
                return str(error)

    @settings(max_examples=150)
    @given(st.lists(st.tuples(texts, numbers, texts), min_size=1, max_size=2), st.booleans())
    def check(rows, as_json):
        if as_json:
            records = ({"id": id, "x": float(x) if x[:1].isdigit() else x, "fur": fur} for id, x, fur in rows)
            text = "".join(json.dumps(record) + "\n" for record in records)
        else:
            text = "fur,x,id\n" + "".join(",".join(row) + "\n" for row in rows)
        assert outcome(text, False) == outcome(text, True)

    check()


@pytest.mark.parametrize(
    "command, answers",
    [
        (
            "query --nested -k 1 --within 0",
            ['{"query": 0, "hits": [{"rank": 1, "id": "a"', '{"query": 1, "hits": []}'],
        ),
        ("classify --format jsonl --within 0", ['{"query": 0, "label": "cat"', '{"query": 1, "label": null']),
    ],
)
def test_another_program_keeps_the_command_open(shell, command, answers):
    name, *flags = command.split()
    line = [sys.executable, "-m", "minicolumn_cli", name, Path("a.db").resolve(), "-", *flags]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for question, answer in zip([b'{"x": 1, "y": 2}\n', b'{"y": 99}\n'], answers, strict=True):
            process.stdin.write(question)
            assert select.select([process.stdout], [], [], 120)[0]
            assert process.stdout.readline().decode().startswith(answer)
    assert process.returncode == 0
