"""Tokens, against a twin that keeps every sequence."""

from collections import Counter

import numpy as np
import pytest

import minicolumn


def twin_completion(sequences, order, prompt):
    """Of the stored continuations, always the end or else the token that was seen first."""
    rests = [sequence[len(prompt) :] for sequence in sequences if sequence[: len(prompt)] == prompt]
    return min(rests, key=lambda rest: [order[token] for token in rest])


def twin_runs(sequence):
    """For each token and the end: the runs of 1, 2, 3, 5 and 8 tokens that it ends, and the whole beginning."""
    padded = ("^",) * 7 + (*sequence, "$")
    return [
        ([padded[end - n : end] for n in (1, 2, 3, 5, 8)], padded[:end]) for end in range(8, len(padded) + 1)
    ]


@pytest.mark.parametrize("words", [30, 10_000])
def test_every_stored_beginning_is_completed_to_an_end(lite, sentences, words):
    sequences, mac = sentences(3000, words), lite.create_mac()
    mac.learn(sequences)
    order = {token: number for number, token in enumerate(dict.fromkeys(t for s in sequences for t in s))}
    prompts = [sequence[: 1 + number % 5] for number, sequence in enumerate(sequences[:300])]
    recalled = mac.recall(prompts)
    assert recalled == [twin_completion(sequences, order, prompt) for prompt in prompts]
    assert all(each.ended and each.familiarity == 1 for each in recalled)


def test_familiarity_is_a_weighted_mean_of_sightings(lite, sentences):
    stored, new, mac = sentences(500, 30), sentences(200, 33), lite.create_mac()
    mac.learn(stored + stored[:100])
    steps = [twin_runs(sequence) for sequence in set(map(tuple, stored))]
    sightings = Counter(run for own in steps for run in {run for runs, _ in own for run in runs})
    beginnings = {beginning for own in steps for _, beginning in own}

    def familiarity(runs, beginning):
        shares = [min(sightings[run], 4) / 4 for run in runs]
        return 1 if beginning in beginnings else np.average(shares, weights=[1, 20, 12, 4, 4])

    tested = stored[:50] + new
    for sequence, got in zip(tested, mac.score(tested).frames, strict=True):
        *tokens, last, end = (familiarity(*step) for step in twin_runs(sequence))
        assert got.tolist() == pytest.approx([*tokens, min(last, end)])


def test_a_step_that_was_seen_once_is_less_familiar_than_a_common_one(lite):
    mac = lite.create_mac(units=128)
    mac.learn([[user, "open", "read", "close"] for user in "abcde"] + [["f", "open", "fail", "close"]])
    common, rare, unseen = mac.score(
        [["z", "open", step, "close"] for step in ("read", "fail", "close")]
    ).frames
    assert common[2] > rare[2] > unseen[2]


def test_a_nearly_full_mac_still_completes_and_flags(lite, rng):
    stored, new = np.split(rng.integers(3000, size=(5100, 15)), [4900])
    mac = lite.create_mac(units=256)
    mac.learn(stored)
    assert mac.info()["nearly_full"]
    assert (
        np.mean([a == b for a, b in zip(mac.recall(stored[:, :3]), stored[:, 3:].tolist(), strict=True)])
        > 0.97
    )
    assert mac.score(new).sequences.mean() < 0.1


def test_a_token_with_thousands_of_successors_is_completed(lite):
    mac = lite.create_mac()
    mac.learn([["GET", f"/{page}", "200"] for page in range(6000)])
    assert mac.recall([["GET"], ["GET", "/5999"]]) == [["/0", "200"], ["200"]]


def test_prompts_that_are_no_stored_beginning(lite):
    mac = lite.create_mac(units=64)
    mac.learn([["the", "cat", "sat", "on", "the", "mat"], ["the", "end"]])
    inside, garbled, unknown, short = mac.recall([["sat", "on"], ["a", "cat", "sat"], ["dog"], ["cat"]], 2)
    assert (inside, inside.ended) == (["the", "mat"], True)
    assert (garbled, garbled.ended) == (["on", "the"], False)
    assert 0 < garbled.familiarity < 0.5
    assert (unknown, unknown.ended, short, short.ended) == ([], False, [], False)


def test_a_sequence_that_another_continues_is_recalled_as_an_end(lite):
    mac = lite.create_mac(modules=50, units=20)
    mac.learn([list("abcd"), list("ab")])
    ended, going = mac.recall([list("ab"), list("abc")])
    assert (ended, ended.ended, going) == ([], True, ["d"])


def test_tokens_come_back_as_they_went_in(db):
    tokens = ["007", 7, "", "NA", "=1+1", "naïve\0", "two words", 2**70, "\ud800"]
    db.create_mac("m", units=64).learn([["start", *tokens]])
    with minicolumn.connect(db._store.backend.address) as other:
        assert other["m"].recall([["start"], ["start", "007", "7"]]) == [tokens, tokens[2:]]


def test_completions_are_a_list_and_a_result(lite):
    mac = lite.create_mac(units=64)
    mac.learn([[1, 2, 3]])
    found = mac.recall([[1], [9]])
    assert found == [[2, 3], []] and found.to_pandas()["ended"].tolist() == [True, False]
    mac.learn([["<b>", 2]])
    assert found.to_arrow()["tokens"].to_pylist() == [[2, 3], []] and lite.write_table("t", found) == 2
    assert mac.recall([[1]]).to_arrow().to_pylist() == [
        {"query": 0, "familiarity": 1, "ended": True, "tokens": ["2", "3"]}
    ]
    assert repr(found).startswith("What follows 2 prompts") and "2, 3" in found._repr_html_()
