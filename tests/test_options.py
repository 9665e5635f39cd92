"""No option is accepted and then ignored."""

import inspect
import os

import pytest

import minicolumn
from minicolumn import ArgumentError, ReadOptions

SEMICOLONS = ReadOptions(delimiter=";")


@pytest.fixture
def index(lite):
    index = lite.create_vectors("t", keep="note")
    index.add([{"x": 1, "y": 2, "note": "a"}, {"x": 3, "y": 5, "note": "b"}])
    return index


@pytest.mark.parametrize(
    "call, named",
    [
        (lambda index: index.query(like=[0], read=SEMICOLONS), "read="),
        (lambda index: index.query([1, 2], radius=2, within=1), "radius="),
        (lambda index: index.query([1, 2], weights={"x": 2, "X": 3}), "two values"),
        (lambda index: index.query([1, 2], inhibition=False), "inhibition="),
        (lambda index: index.explain([1, 2], voters=3), "voters="),
        (lambda index: index.link({"a": "b"}, read=SEMICOLONS), "read="),
        (lambda index: index.ingest("-", replace=True), "replace=True"),
    ],
)
def test_an_option_without_effect_is_refused(index, call, named):
    with pytest.raises(ArgumentError, match=named):
        call(index)


def test_replace_is_refused_on_a_named_pipe(index, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ArgumentError, match="stream"):
        index.ingest(tmp_path / "pipe", replace=True)


def test_reading_options_that_a_finished_file_was_not_read_with(lite, tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,-9\n3,4\n")
    index, unknown = lite.create_vectors(), ReadOptions(missing=("-9",))
    index.ingest(path)
    assert index.ingest(path, read=ReadOptions(delimiter=","))[0].rows == 0
    with pytest.raises(minicolumn.SourceChangedError, match="replace=True"):
        index.ingest(path, read=unknown)
    index.ingest(path, read=unknown, replace=True)
    assert index.ingest(path, read=unknown)[0].rows == 0 and index.get([2])["y"].to_pylist() == [None]


def test_open_or_create_obeys_or_refuses_its_keywords(lite, index):
    new = lite.open_or_create("new", label="kind", keep=["note"])
    new.add([{"x": 1, "kind": "a", "note": "b"}])
    assert [feature.name for feature in new.features] == ["x"]
    assert len(lite.open_or_create("new", label="kind")) == 1
    lite.create_mac("m", units=8)
    for name, kind, keywords in [
        ("t", None, {"label": "y"}),
        ("t", None, {"lable": "y"}),
        ("other", None, {"items": "y"}),
        ("m", "mac", {"units": 9}),
        ("m", "mac", {"label": "y"}),
    ]:
        with pytest.raises(ArgumentError):
            lite.open_or_create(name, kind, **keywords)


def test_scores_have_a_column_for_every_class(lite):
    index = lite.create_vectors()
    index.add([[0.0]] * 20 + [[9.0]] * 20 + [[5.0]], labels=[10] * 20 + [2] * 20 + [7])
    index.delete([40])
    for answer in (
        index.classify([[9.0]]),
        *index.classify_batches([[9.0]]),
        index.classify([[9.0]], where="label = 2"),
    ):
        assert answer.classes.tolist() == [2, 10] and answer.scores.tolist() == [[1, 0]]


def test_a_mistyped_keyword_is_named_with_the_right_one(index):
    for call in (index.query, index.classify_batches, index.fill, index.defaults):
        with pytest.raises(ArgumentError, match=r"no option weigths=.* Did you mean weights="):
            call(weigths={"x": 2})


@pytest.mark.parametrize("kind", ["vectors", "sets"])
def test_the_defaults_that_signatures_show_are_the_real_ones(lite, kind):
    index, rows = lite.open_or_create("t", kind), [[n, n % 5, n % 3] for n in range(30)]
    index.add(rows, labels=[n % 2 for n in range(30)])
    calls = {"query": [rows], "classify": [rows], "explain": [rows], "evaluate": [], "duplicates": []}
    for name, arguments in calls.items():
        call = inspect.signature(method := getattr(index, name)).bind(*arguments)
        call.apply_defaults()
        assert "where" in call.kwargs
        assert method(*call.args, **call.kwargs).to_arrow() == method(*arguments).to_arrow()


def test_the_top_voters_have_no_ranks_to_weigh(lite):
    index = lite.create_vectors()
    index.add([[1], [2]], labels=["a", "b"])
    with pytest.raises(ArgumentError, match="vote_by="):
        index.classify([1], voters="top", vote_by="sqrt_rank")
