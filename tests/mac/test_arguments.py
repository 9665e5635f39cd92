"""What a mac takes, and what it refuses."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import minicolumn


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ([[[1, 2]], [[1, 2], [3, 100]]], "Sequence 1: frame 1 holds 100, but this mac's inputs are 0 to 99"),
        ([[[1, 2], [-1]]], "frame 1 holds -1"),
        ([[[1, 2**70]]], "inputs are 0 to 99"),
        ([[[1, 2.5]]], "2.5, which is not a whole number"),
        ([[[1, float("nan")]]], "nan, which is not a whole number"),
        ([[[1, None]]], "None, which is not"),
        ([[[1, "2"]]], "'2', which is not"),
        ([[[[1, 2]]]], "which is not a whole number"),
        (np.ones((1, 2, 100), bool), "True, which is not"),
        ([[[1, 2], [0, 1, 0, 0]]], "frame 1 lists input 0 twice"),
        ([[[1, 2], []]], "frame 1 is empty"),
        ([[[1, 2]], []], "Sequence 1: it is empty"),
        ([[[1, 2], 3]], "single value where a list belongs"),
        ([[1, 2], [3, 4]], "must be a list of frames"),
        ([{1, 2}], "A set has no order"),
        (["a b"], "Found text"),
        ([["a", 1.5]], "1.5 is among its tokens"),
        ("frames.jsonl", "Give a list of sequences"),
        (None, "Give a list of sequences"),
    ],
)
def test_bad_sequences_are_refused_and_change_nothing(lite, sequences, message):
    mac = lite.create_mac(units=4)
    mac.learn([[[1, 2], [3, 4]]])
    before = mac.info(), mac.edges().tolist()
    for method in (mac.learn, mac.recall, mac.score):
        with pytest.raises(minicolumn.InputError, match=message):
            method(sequences)
    assert (mac.info(), mac.edges().tolist()) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modules": 1}, "modules must be a whole number from 2"),
        ({"units": 2.5}, "units must be"),
        ({"seed": -1}, "seed must be"),
        ({"modules": 1000, "units": 1000}, "at most 65,536"),
        ({"wiring": "paired", "units": 1000}, "at most 65,536"),
        ({"wiring": "sparse"}, "one of paired, full, context"),
        ({"rule": "best"}, "one of reuse, random"),
        ({"wiring": "paired", "inputs": 7}, "Set modules, not inputs"),
        ({"wiring": "context", "rule": "random"}, "Leave out"),
        ({"wiring": "context", "modules": 8}, "16 modules or more"),
        ({"size": 3}, "no setting 'size'"),
    ],
)
def test_bad_settings_create_nothing(lite, settings, message):
    with pytest.raises(minicolumn.ArgumentError, match=message):
        lite.create_mac(**settings)
    assert list(lite) == []


def test_bad_calls(lite):
    frames, tokens = (
        lite.create_mac("frames", wiring="paired"),
        lite.create_mac("tokens", wiring="context", units=8),
    )
    for call, message in [
        (lambda: frames.replay([[4000]], 1), "units are 0 to 3999"),
        (lambda: frames.replay([1, 2], 1), "list of codes"),
        (lambda: frames.recall([[[1]]], -1), "steps must be"),
        (lambda: frames.edges("top"), "projection must be"),
        (lambda: frames.require(units=41), "created with units 40"),
        (lambda: tokens.learn([[[1, 2]]]), "tokens, not of frames"),
        (lambda: tokens.replay([[1, 2]], 1), "Use recall"),
    ]:
        with pytest.raises(minicolumn.Error, match=message):
            call()


def test_any_container_and_order_of_a_frame_gives_the_same_codes(lite):
    lists = [[[1, 5, 9], [2, 3, 70]]]
    forms = [
        lists,
        np.array(lists, np.uint8),
        np.array(lists, float),
        iter([({9, 5, 1}, np.array([70, 2, 3]))]),
    ]
    codes = [lite.create_mac(str(number)).learn(form) for number, form in enumerate(forms)]
    assert codes == [codes[0]] * 4
    assert lite.create_mac(seed=1).learn(lists) != codes[0]


@pytest.mark.parametrize(
    ("settings", "sequence"), [({}, ["a"]), ({}, [[1, 2]]), ({"wiring": "full"}, [[1, 2], [3]])]
)
def test_an_empty_mac_answers(lite, settings, sequence):
    mac = lite.create_mac(units=16, **settings)
    assert (mac.learn([]), mac.recall([]), mac.replay([]), mac.score([]).frames) == ([], [], [], [])
    assert mac.score([]).sequences.tolist() == []
    assert (mac.recall([sequence]), mac.score([sequence]).sequences.tolist()) == ([[]], [0])
    assert (len(mac), mac.edges().shape, mac.info()["room"], mac.check().ok) == (0, (0, 2), None, True)


def test_arrow_lists_are_sequences_and_data_frames_are_not(lite):
    mac = lite.create_mac("tokens", units=64)
    mac.learn(pa.array([["a", "b"]]))
    assert mac.recall([["a"]]) == [["b"]]
    for data in (pl.DataFrame({"x": [1, 2], "y": [3, 4]}), np.array(3)):
        with pytest.raises(minicolumn.InputError, match="list of sequences"):
            mac.learn(data)


def test_lone_inputs_do_not_settle_on_a_wiring_that_loses_them(lite):
    mac = lite.create_mac("lone", units=64)
    with pytest.raises(minicolumn.InputError, match="as tokens"):
        mac.learn([[[3], [9], [4]]])
    mac.learn([[3, 9, 4]])
    assert mac.recall([[3]]) == [[9, 4]]


@pytest.mark.parametrize("values", [[[1, 2, 3]], [[[1, 2], [3, 4]]]])
def test_a_masked_cell_is_not_learned(lite, values):
    mac = lite.create_mac(units=8)
    with pytest.raises(minicolumn.InputError, match=r"Sequence 0: .*None"):
        mac.learn(np.ma.masked_equal(values, 2))
    assert len(mac) == 0
